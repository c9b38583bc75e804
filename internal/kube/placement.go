package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"scaleroll/internal/fleet"
	"scaleroll/internal/kube/fit"
)

// Placement foresees, for each node, the pods that would have nowhere to go if it were drained.
// It lists all nodes, volumes and pods, so a rollout does not call it.
func (c *Client) Placement(ctx context.Context) (fleet.Placement, error) {
	daemonSets, err := c.daemonSets(ctx)
	if err != nil {
		return nil, err
	}
	budgets, err := c.budgets(ctx)
	if err != nil {
		return nil, err
	}

	var nodes []fit.Node
	err = list(ctx, c, core, "nodes", "", func(page *corev1.NodeList) {
		for i := range page.Items {
			nodes = append(nodes, destination(&page.Items[i]))
		}
	})
	if err != nil {
		return nil, err
	}
	model := fit.New(nodes)

	err = list(ctx, c, core, "persistentvolumes", "", func(page *corev1.PersistentVolumeList) {
		for i := range page.Items {
			spec := &page.Items[i].Spec
			released := page.Items[i].Status.Phase == corev1.VolumeReleased
			if spec.ClaimRef != nil && spec.NodeAffinity != nil && !released {
				model.AddClaim(qualified(spec.ClaimRef.Namespace, spec.ClaimRef.Name), spec.NodeAffinity.Required)
			}
		}
	})
	if err != nil {
		return nil, err
	}

	err = list(ctx, c, core, "pods", "", func(page *corev1.PodList) {
		for i := range page.Items {
			object := &page.Items[i]
			if found := pod(object, daemonSets); !found.Finished && found.GoneBy.IsZero() {
				model.AddPod(object, found)
			}
		}
	})
	if err != nil {
		return nil, err
	}

	placement := fleet.Placement{}
	for _, misfit := range model.Misfits() {
		unplaced := fleet.UnplacedPod{
			Pod: qualified(misfit.Namespace, misfit.Name), Why: misfit.Why, Pinned: misfit.Pinned, Zonal: misfit.Zonal,
		}
		for _, b := range budgets[misfit.Namespace] {
			if misfit.Ready && b.selector.Matches(labels.Set(misfit.Labels)) {
				unplaced.Budget, unplaced.Spare = b.Name, b.Spare
				break
			}
		}
		placement[misfit.Node] = append(placement[misfit.Node], unplaced)
	}
	return placement, nil
}

// destination returns a node as pods will find it. One that scaleroll has taken out is about to come back.
func destination(object *corev1.Node) fit.Node {
	found := node(object)
	returning := slices.Contains(found.Owned, fleet.Cordon)
	taints := slices.DeleteFunc(slices.Clone(object.Spec.Taints), func(taint corev1.Taint) bool {
		return returning && controllerTaint.MatchString(taint.Key)
	})
	return fit.Node{
		Name: object.Name, Labels: object.Labels, Taints: taints, Allocatable: object.Status.Allocatable,
		Open: returning || found.Ready && !object.Spec.Unschedulable,
	}
}

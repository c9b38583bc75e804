package kube

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"scaleroll/internal/fleet"
)

type budget struct {
	fleet.Budget
	namespace string
	selector  labels.Selector
}

// budgets lists the PodDisruptionBudgets by namespace.
func (c *Client) budgets(ctx context.Context) (map[string][]*budget, error) {
	listed, _, err := relist(ctx, c, policyAPI, "poddisruptionbudgets", &c.known.budgets, readBudget)
	budgets := map[string][]*budget{}
	for _, b := range listed {
		budgets[b.namespace] = append(budgets[b.namespace], b)
	}
	return budgets, err
}

func readBudget(object *policyv1.PodDisruptionBudget) budget {
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // The API server passes over it too.
	}
	unready, status := object.Spec.UnhealthyPodEvictionPolicy, object.Status
	return budget{namespace: object.Namespace, selector: selector, Budget: fleet.Budget{
		Name:          qualified(object.Namespace, object.Name),
		Allowed:       int(status.DisruptionsAllowed),
		Spare:         int(max(status.DisruptionsAllowed, status.ExpectedPods-status.DesiredHealthy)),
		SparesUnready: unready != nil && *unready == policyv1.AlwaysAllow || status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0,
	}}
}

// selecting returns those of a namespace's budgets that select a pod.
func selecting(budgets []*budget, podLabels labels.Set) (found []fleet.Budget) {
	for _, b := range budgets {
		if b.selector.Matches(podLabels) {
			found = append(found, b.Budget)
		}
	}
	return found
}

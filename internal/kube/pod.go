package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"scaleroll/internal/fleet"
)

// Pods lists all pods, each with the budgets that select it.
func (c *Client) Pods(ctx context.Context) ([]fleet.Pod, error) {
	daemonSets, err := c.daemonSets(ctx)
	if err != nil {
		return nil, err
	}
	budgets, err := c.budgets(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := c.pods(ctx, nil, daemonSets, budgets)
	return listed.pods, err
}

// podList is a consistent list of pods, with the DaemonSets by which they were judged.
type podList struct {
	pods       []fleet.Pod
	daemonSets []string
	// version is the resource version from which a watch goes on.
	version string
}

// podsOn lists the pods of some nodes. DaemonSets are many and rarely change,
// so a recent list of them serves, unless a pod seems to have lost its controller.
func (c *Client) podsOn(ctx context.Context, nodes []string) (podList, error) {
	if recent := c.recent.Load(); recent != nil && time.Since(recent.at) < 30*time.Second {
		listed, err := c.pods(ctx, nodes, recent.names, nil)
		if err != nil || !slices.ContainsFunc(listed.pods, orphaned) {
			return listed, err
		}
	}
	daemonSets, err := c.daemonSets(ctx)
	if err != nil {
		return podList{}, err
	}
	return c.pods(ctx, nodes, daemonSets, nil)
}

// orphaned reports whether the pod's DaemonSet is unknown. It may be gone, or newer than the list of DaemonSets.
func orphaned(pod fleet.Pod) bool { return pod.Bare && pod.Owner != "" }

// daemonSetList is the last list of DaemonSets that a client has read.
type daemonSetList struct {
	names []string
	at    time.Time
}

// pods lists the pods of some nodes, or for nil all pods. Kubernetes can select those of only one node.
func (c *Client) pods(ctx context.Context, nodes []string, daemonSets []string, budgets map[string][]*budget) (listed podList, err error) {
	var found []*listedPod
	if len(nodes) == 1 {
		err = list(ctx, c, core, "pods", fields.OneTermEqualSelector("spec.nodeName", nodes[0]).String(), func(page *corev1.PodList) {
			listed.version = page.ResourceVersion
			for i := range page.Items {
				found = append(found, new(readPod(&page.Items[i])))
			}
		})
	} else {
		found, listed.version, err = relist(ctx, c, core, "pods", &c.known.pods, sharingLabels())
		found = slices.DeleteFunc(found, func(pod *listedPod) bool { return nodes != nil && !slices.Contains(nodes, pod.Node) })
	}
	listed.daemonSets, listed.pods = daemonSets, make([]fleet.Pod, len(found))
	for i, pod := range found {
		listed.pods[i] = pod.among(daemonSets)
		if i > 0 && found[i-1].Namespace == pod.Namespace && maps.Equal(found[i-1].labels, pod.labels) {
			listed.pods[i].Budgets = listed.pods[i-1].Budgets
		} else {
			listed.pods[i].Budgets = selecting(budgets[pod.Namespace], pod.labels)
		}
	}
	return listed, err
}

// listedPod is what a Pod says of itself. Its budgets, and whether its DaemonSet still exists, depend on other objects.
type listedPod struct {
	fleet.Pod
	labels labels.Set
	// ownDaemonSet is true if its DaemonSet is one of Kubernetes' own.
	// Another group's DaemonSet cannot be looked up, and would put an evicted pod straight back.
	ownDaemonSet bool
}

// sharingLabels returns a readPod that saves memory. A workload's pods follow one another in a list, and mostly have the same labels.
func sharingLabels() func(*corev1.Pod) listedPod {
	var last map[string]string
	return func(object *corev1.Pod) listedPod {
		if !maps.Equal(object.Labels, last) {
			last = object.Labels
		}
		object.Labels = last
		return readPod(object)
	}
}

// among returns the pod as it is, given the cluster's DaemonSets.
func (p listedPod) among(daemonSets []string) fleet.Pod {
	if p.ownDaemonSet && !slices.Contains(daemonSets, p.DaemonSet) {
		p.DaemonSet, p.Bare = "", true
	}
	return p.Pod
}

// pod converts a Pod, and leaves its budgets out.
func pod(object *corev1.Pod, daemonSets []string) fleet.Pod {
	return readPod(object).among(daemonSets)
}

func readPod(object *corev1.Pod) listedPod {
	_, mirror := object.Annotations[corev1.MirrorPodAnnotationKey]
	found := fleet.Pod{
		Namespace: object.Namespace, Name: object.Name, UID: string(object.UID), Node: object.Spec.NodeName, Mirror: mirror,
		Critical: object.Spec.PriorityClassName == "system-cluster-critical" || object.Spec.PriorityClassName == "system-node-critical",
		Pending:  object.Status.Phase == corev1.PodPending,
		Finished: object.Status.Phase == corev1.PodSucceeded || object.Status.Phase == corev1.PodFailed,
	}
	for _, condition := range object.Status.Conditions {
		if condition.Type == corev1.PodReady {
			found.Ready, found.ReadyChanged = condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.UTC()
		}
	}
	restart := object.Spec.RestartPolicy
	found.EndsByItself = restart == corev1.RestartPolicyOnFailure || restart == corev1.RestartPolicyNever
	found.Created = object.CreationTimestamp.UTC()
	found.AsksToStay = asksToStay(object.Annotations)
	for _, container := range slices.Concat(object.Status.InitContainerStatuses, object.Status.ContainerStatuses) {
		// While an init container fails, the others only say that they wait for it.
		if found.Restarts += int(container.RestartCount); container.State.Waiting != nil && found.Waiting == "" {
			found.Waiting = container.State.Waiting.Reason
		}
		if last := container.LastTerminationState.Terminated; last != nil && (found.LastExit == "" || !container.Ready) {
			found.LastExit = fmt.Sprintf("%s (exit code %d)", last.Reason, last.ExitCode)
		}
	}
	if object.DeletionTimestamp != nil {
		// The API server has already added the grace period to the time of the deletion.
		found.GoneBy = object.DeletionTimestamp.UTC()
		found.Stopped = stopped(object)
	}
	controller, ownDaemonSet := metav1.GetControllerOf(object), false
	if found.Bare = controller == nil; !found.Bare {
		found.Owner = string(controller.UID)
	}
	if controller != nil && controller.Kind == "DaemonSet" {
		found.DaemonSet = qualified(object.Namespace, controller.Name)
		ownDaemonSet = controller.APIVersion == appsv1.SchemeGroupVersion.String()
	}
	for _, volume := range object.Spec.Volumes {
		switch {
		case volume.EmptyDir != nil:
			found.LocalData = true
		case volume.PersistentVolumeClaim != nil:
			found.Claims = append(found.Claims, qualified(object.Namespace, volume.PersistentVolumeClaim.ClaimName))
		case volume.Ephemeral != nil:
			found.Claims = append(found.Claims, qualified(object.Namespace, object.Name+"-"+volume.Name))
		}
	}
	return listedPod{found, object.Labels, ownDaemonSet}
}

// asksToStay reads the annotations that keep autoscalers from evicting a pod. Any value of Karpenter's but "false"
// counts, since waiting for a pod by mistake does less harm than evicting it by mistake.
func asksToStay(annotations map[string]string) bool {
	karpenter := annotations["karpenter.sh/do-not-disrupt"]
	autoscaler := annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"]
	return karpenter != "" && !strings.EqualFold(karpenter, "false") || strings.EqualFold(autoscaler, "false")
}

func (c *Client) daemonSets(ctx context.Context) ([]string, error) {
	var names []string
	err := list(ctx, c, apps, "daemonsets", "", func(page *appsv1.DaemonSetList) {
		for i := range page.Items {
			names = append(names, qualified(page.Items[i].Namespace, page.Items[i].Name))
		}
	})
	if err == nil {
		c.recent.Store(&daemonSetList{names, time.Now()})
	}
	return names, err
}

package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scaleroll/internal/fleet"
)

// Nodes lists all nodes. Their Heartbeat is the status's, which can be minutes old.
func (c *Client) Nodes(ctx context.Context) ([]fleet.Node, error) {
	listed, _, err := relist(ctx, c, core, "nodes", &c.known.nodes, node)
	nodes := make([]fleet.Node, len(listed))
	for i, found := range listed {
		nodes[i] = *found
	}
	return nodes, err
}

// Heartbeats returns when each node last renewed its lease, on its own clock.
func (c *Client) Heartbeats(ctx context.Context) (map[string]time.Time, error) {
	beats := map[string]time.Time{}
	err := list(ctx, c, coordination+"/namespaces/"+corev1.NamespaceNodeLease, "leases", "", func(page *coordinationv1.LeaseList) {
		for _, lease := range page.Items {
			if lease.Spec.RenewTime != nil {
				beats[lease.Name] = lease.Spec.RenewTime.UTC()
			}
		}
	})
	return beats, err
}

func node(object *corev1.Node) fleet.Node {
	labelled := func(label string) bool { _, ok := object.Labels[label]; return ok }
	found := fleet.Node{
		Name: object.Name, UID: string(object.UID), Created: object.CreationTimestamp.UTC(), Annotations: object.Annotations,
		ResourceVersion: object.ResourceVersion, ProviderID: object.Spec.ProviderID, Labels: object.Labels,
		KubeletVersion: object.Status.NodeInfo.KubeletVersion, BootID: object.Status.NodeInfo.BootID,
		ControlPlane: labelled("node-role.kubernetes.io/control-plane") || labelled("node-role.kubernetes.io/master") || labelled("node-role.kubernetes.io/etcd"),
		ShutDown: slices.ContainsFunc(object.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Key == "node.cloudprovider.kubernetes.io/shutdown" || taint.Key == corev1.TaintNodeOutOfService
		}),
		Owner: object.Annotations[ownerAnnotation],
	}
	for _, taint := range object.Spec.Taints {
		found.Taints = append(found.Taints, fleet.Taint{Key: taint.Key, Value: taint.Value, Effect: string(taint.Effect), TimeAdded: cmp.Or(taint.TimeAdded, &metav1.Time{}).Time})
	}
	found.HandSet = handSet(object, found.Taints)
	for _, condition := range object.Status.Conditions {
		found.Conditions = append(found.Conditions, fleet.Condition{Type: string(condition.Type), Status: string(condition.Status), Reason: condition.Reason, Message: condition.Message})
		if condition.Type == corev1.NodeReady {
			found.Ready, found.Unreachable = condition.Status == corev1.ConditionTrue, condition.Status == corev1.ConditionUnknown
			found.Reported = condition.LastHeartbeatTime.UTC()
			found.Heartbeat = found.Reported
			found.ReadyChanged = condition.LastTransitionTime.UTC()
		}
	}
	_, shielded := object.Annotations[noScaleDownAnnotation]
	inEffect := map[fleet.Mark]bool{fleet.OutOfLoadBalancer: labelled(corev1.LabelNodeExcludeBalancers), fleet.Cordon: object.Spec.Unschedulable, fleet.NoScaleDown: shielded}
	owned := strings.Split(object.Annotations[marksAnnotation], ",")
	for _, mark := range fleet.AllMarks() {
		if inEffect[mark] {
			found.Marks = append(found.Marks, mark)
		}
		if slices.Contains(owned, string(mark)) {
			found.Owned = append(found.Owned, mark)
		} else if inEffect[mark] {
			found.HandSet.Marks = append(found.HandSet.Marks, mark)
		}
	}
	return found
}

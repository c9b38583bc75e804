package cluster

import (
	"slices"
	"time"
)

// Operator is a way in which a controller guards its pods against a drain.
// Each is modelled on what the projects named document and their users report. None of them is run.
type Operator string

// The operators that a workload can have.
const (
	// FollowsPrimary keeps a budget on the one pod that is the primary. Once that pod's node is cordoned, or the pod has
	// failed, it promotes a ready standby on an open node. CloudNativePG does so. It needs two replicas or more.
	FollowsPrimary Operator = "follows the primary"
	// GuardsEachNode runs a pod on every worker, each under a budget of its own, which it lifts while that node is
	// cordoned. Longhorn does so.
	GuardsEachNode Operator = "guards each node"
	// MovesOnEviction refuses every eviction by a webhook, and takes a real one as the signal to delete the pod itself.
	// Strimzi's drain cleaner and KubeVirt do so.
	MovesOnEviction Operator = "moves on eviction"
	// RefusesEviction refuses every eviction by a webhook, and does nothing else.
	RefusesEviction Operator = "refuses eviction"
)

// RoleLabel has the value Primary on the pod that FollowsPrimary guards.
const (
	RoleLabel = "role"
	Primary   = "primary"
)

// nodeLabel names the node of a pod that GuardsEachNode runs.
const nodeLabel = "node"

// operatorTime is how long an operator takes over a switchover, a rebuild or a migration.
const operatorTime = 20 * time.Second

// operate lets a workload's operator act on the cluster as it is now.
func (c *Memory) operate(w *workload) {
	switch w.Operator {
	case FollowsPrimary:
		c.followPrimary(w)
	case GuardsEachNode:
		c.guardEachNode(w)
	case MovesOnEviction:
		for _, pod := range slices.Clone(w.pods) {
			if c.hasHeld(w, pod.Name, !pod.asked.IsZero() && pod.DeletionTimestamp == nil) {
				c.terminate(pod)
			}
		}
	}
}

// hasHeld reports whether a condition has been true for long enough that the operator has finished acting on it.
func (c *Memory) hasHeld(w *workload, subject string, condition bool) bool {
	if !condition {
		delete(w.noticed, subject)
		return false
	}
	if w.noticed[subject].IsZero() {
		w.noticed[subject] = time.Now()
		c.mu.At(time.Now().Add(c.scaled(operatorTime)), c.stir)
	}
	if time.Since(w.noticed[subject]) < c.scaled(operatorTime) {
		return false
	}
	delete(w.noticed, subject)
	return true
}

func (c *Memory) followPrimary(w *workload) {
	canLead := func(pod *pod) bool {
		node := c.node(pod.Spec.NodeName)
		return PodReady(pod.Pod) && node != nil && !node.Spec.Unschedulable
	}
	primary := slices.IndexFunc(w.pods, func(pod *pod) bool { return pod.Labels[RoleLabel] == Primary })
	successor := slices.IndexFunc(w.pods, canLead)
	if c.warm {
		successor = 0
	} else if !c.hasHeld(w, Primary, successor >= 0 && (primary < 0 || !canLead(w.pods[primary]))) {
		return
	}
	for i, pod := range w.pods {
		pod.edit().Labels[RoleLabel] = "standby"
		if i == successor {
			pod.edit().Labels[RoleLabel] = Primary
		}
		if p := c.places.get(pod.Spec.NodeName); p != nil {
			c.announce(p)
		}
	}
}

func (c *Memory) guardEachNode(w *workload) {
	for _, p := range c.places {
		if m := c.all[p.name]; p.node == nil || m == nil || m.Role != "" {
			continue
		}
		name, cordoned := w.Name+"-"+p.name, p.node.Spec.Unschedulable
		pod := c.pods.get(name)
		switch {
		case pod == nil && !cordoned && nodeReady(p.node):
			pod = c.addPod(w, name)
			pod.Labels[nodeLabel] = p.name
			c.bind(pod, p)
		case pod != nil && c.hasHeld(w, name, pod.unguarded != cordoned):
			pod.unguarded = cordoned
			c.announce(p)
		}
	}
}

package cluster

import (
	"cmp"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// budget is a PodDisruptionBudget over some pods of a workload.
type budget struct {
	name string
	// label and value, if set, select among the workload's pods.
	label, value           string
	expected, minAvailable int
	workload               *workload
	// copy is set if it comes from a Copy. It then selects the pods of any workload, and is listed with the first.
	copy *copiedBudget
}

type copiedBudget struct {
	CopiedBudget
	workloads []*workload
	// shown is the budget as it was last listed, when shownHealthy of its pods were ready.
	shown        shown
	shownHealthy int
}

// restoreBudget puts a budget on those of its namespace's workloads that it selects.
func restoreBudget(given CopiedBudget, candidates []*workload) error {
	selector, err := metav1.LabelSelectorAsSelector(given.Spec.Selector)
	if err != nil {
		return err
	}
	b := budget{name: given.Name, copy: &copiedBudget{CopiedBudget: given}}
	var selected []*replica
	for _, w := range candidates {
		before := len(selected)
		for _, r := range w.copy.replicas {
			if selector.Matches(labels.Set(r.Labels)) {
				selected = append(selected, r)
			}
		}
		if len(selected) > before {
			b.copy.workloads = append(b.copy.workloads, w)
		}
	}
	if len(selected) == 0 {
		return nil
	}
	b.workload, b.expected = b.copy.workloads[0], cmp.Or(given.Expected, len(selected))
	if b.minAvailable, err = desiredHealthy(given, len(selected)); err != nil {
		return err
	}
	b.workload.copy.budgets = append(b.workload.copy.budgets, b)
	for _, r := range selected {
		r.budgets = append(r.budgets, b)
	}
	return nil
}

// desiredHealthy rounds as the disruption controller does. A budget whose pods have no known scale spares none of them.
func desiredHealthy(b CopiedBudget, selected int) (int, error) {
	switch least, most := b.Spec.MinAvailable, b.Spec.MaxUnavailable; {
	case least != nil && (least.Type == intstr.Int || b.Expected > 0):
		return intstr.GetScaledValueFromIntOrPercent(least, b.Expected, true)
	case most != nil && b.Expected > 0:
		unavailable, err := intstr.GetScaledValueFromIntOrPercent(most, b.Expected, true)
		return max(0, b.Expected-unavailable), err
	}
	return selected, nil
}

// budgets returns the workload's PodDisruptionBudgets as they are now.
func (w *workload) budgets() (budgets []budget) {
	if w.copy != nil {
		return w.copy.budgets
	}
	whole := budget{name: w.Name, expected: w.Replicas, minAvailable: w.MinAvailable, workload: w}
	if w.MinAvailable > 0 {
		budgets = append(budgets, whole)
	}
	if w.SecondBudget {
		whole.name += "-again"
		budgets = append(budgets, whole)
	}
	ofOne := func(name, label, value string) budget {
		return budget{name: name, label: label, value: value, expected: 1, minAvailable: 1, workload: w}
	}
	switch w.Operator {
	case FollowsPrimary:
		budgets = append(budgets, ofOne(w.Name+"-primary", RoleLabel, Primary))
	case GuardsEachNode:
		for _, pod := range w.pods {
			if !pod.unguarded {
				budgets = append(budgets, ofOne(pod.Name, nodeLabel, pod.Spec.NodeName))
			}
		}
	}
	return budgets
}

// budgets returns those that select the pod.
func (p *pod) budgets() []budget {
	if p.replica != nil {
		return p.replica.budgets
	}
	return slices.DeleteFunc(p.workload.budgets(), func(b budget) bool { return !b.selects(p) })
}

func (b budget) selects(pod *pod) bool {
	if b.copy != nil {
		return slices.ContainsFunc(pod.replica.budgets, func(other budget) bool { return other.copy == b.copy })
	}
	return b.label == "" || pod.Labels[b.label] == b.value
}

func (b budget) healthy() (n int) {
	workloads := []*workload{b.workload}
	if b.copy != nil {
		workloads = b.copy.workloads
	}
	for _, w := range workloads {
		n += count(w.pods, func(pod *pod) bool { return b.selects(pod) && PodReady(pod.Pod) })
	}
	return n
}

// letsUnreadyGo reports whether a pod that is not ready may be evicted, however few others are.
func (b budget) letsUnreadyGo() bool {
	return b.copy != nil && b.copy.Spec.UnhealthyPodEvictionPolicy != nil && *b.copy.Spec.UnhealthyPodEvictionPolicy == policyv1.AlwaysAllow
}

// show returns the budget as it is while that many of its pods are ready.
func (b budget) show(healthy int) shown {
	if b.copy == nil {
		return show(b.object(healthy))
	}
	if b.copy.shown.object == nil || b.copy.shownHealthy != healthy {
		b.copy.shown, b.copy.shownHealthy = show(b.object(healthy)), healthy
	}
	return b.copy.shown
}

func (b budget) object(healthy int) *policyv1.PodDisruptionBudget {
	object := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: b.name},
		Status: policyv1.PodDisruptionBudgetStatus{
			ExpectedPods: int32(b.expected), CurrentHealthy: int32(healthy),
			DesiredHealthy: int32(b.minAvailable), DisruptionsAllowed: int32(max(0, healthy-b.minAvailable)),
		},
	}
	if b.copy != nil {
		object.Namespace, object.Spec = b.copy.Namespace, b.copy.Spec
		return object
	}
	object.Spec.MinAvailable = new(intstr.FromInt(b.minAvailable))
	object.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": b.workload.Name}}
	if b.label != "" {
		object.Spec.Selector.MatchLabels[b.label] = b.value
	}
	return object
}

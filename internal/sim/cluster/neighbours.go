package cluster

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// term is a rule about the pods that share a topology domain with a pod: an affinity, an anti-affinity or a spread.
type term struct {
	key      string
	selector labels.Selector
	// namespaces are those that it names, and namespaceSelector is matched against a namespace's name alone.
	namespaces        []string
	namespaceSelector labels.Selector
	spread            corev1.TopologySpreadConstraint
	// among are the workloads that have a pod which it selects, once known is true.
	among []*workload
	known bool
}

func affinityTerms(namespace string, given []corev1.PodAffinityTerm) (terms []*term, err error) {
	for _, one := range given {
		t := &term{key: one.TopologyKey, namespaces: one.Namespaces}
		if len(one.Namespaces) == 0 && one.NamespaceSelector == nil {
			t.namespaces = []string{namespace}
		}
		if t.selector, err = metav1.LabelSelectorAsSelector(one.LabelSelector); err != nil {
			return nil, err
		}
		if t.namespaceSelector, err = metav1.LabelSelectorAsSelector(one.NamespaceSelector); err != nil {
			return nil, err
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func spreadTerms(namespace string, given []corev1.TopologySpreadConstraint) (terms []*term, err error) {
	for _, one := range given {
		if one.WhenUnsatisfiable != corev1.DoNotSchedule {
			continue
		}
		t := &term{key: one.TopologyKey, namespaces: []string{namespace}, namespaceSelector: labels.Nothing(), spread: one}
		if t.selector, err = metav1.LabelSelectorAsSelector(one.LabelSelector); err != nil {
			return nil, err
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func (t *term) selects(r *replica) bool {
	namespace := r.workload.copy.Namespace
	inNamespace := slices.Contains(t.namespaces, namespace) ||
		!labels.MatchesNothing(t.namespaceSelector) && t.namespaceSelector.Matches(labels.Set{corev1.LabelMetadataName: namespace})
	return inNamespace && t.selector.Matches(labels.Set(r.Labels))
}

// domains counts pods by the value of a topology key on their nodes.
type domains struct {
	key  string
	pods map[string]int
}

// on returns the number in the node's domain, and false if the node has none.
func (d domains) on(node *corev1.Node) (int, bool) {
	value, has := node.Labels[d.key]
	if !has {
		return 0, false
	}
	return d.pods[value], true
}

func (d domains) add(pod *pod) {
	if p := pod.place; p != nil && p.node != nil {
		if value, has := p.node.Labels[d.key]; has {
			d.pods[value]++
		}
	}
}

// selected counts the pods that a term selects and that pass a test.
func (c *Memory) selected(t *term, counts func(*pod) bool) domains {
	if !t.known {
		t.known = true
		for _, w := range c.copied.workloads {
			if slices.ContainsFunc(w.copy.replicas, t.selects) {
				t.among = append(t.among, w)
			}
		}
	}
	found := domains{t.key, map[string]int{}}
	for _, w := range t.among {
		for _, other := range w.pods {
			if t.selects(other.replica) && counts(other) {
				found.add(other)
			}
		}
	}
	return found
}

// neighbours is what the other pods mean for one that is to be scheduled.
type neighbours struct {
	sought, avoided []domains
	// first is true if no pod that it seeks runs yet, and it is such a pod itself.
	first   bool
	spreads []spread
}

// spread allows a pod in the domains that have no more than limit.
type spread struct {
	domains
	limit int
}

func (c *Memory) neighbours(pending *pod) neighbours {
	w, all := pending.workload.copy, func(*pod) bool { return true }
	n := neighbours{first: true}
	for _, t := range w.seeks {
		sought := c.selected(t, all)
		n.sought, n.first = append(n.sought, sought), n.first && len(sought.pods) == 0 && t.selects(pending.replica)
	}
	for _, t := range w.avoids {
		n.avoided = append(n.avoided, c.selected(t, all))
	}
	for _, avoider := range c.copied.avoiders {
		for _, t := range avoider.copy.avoids {
			if !t.selects(pending.replica) {
				continue
			}
			theirs := domains{t.key, map[string]int{}}
			for _, other := range avoider.pods {
				theirs.add(other)
			}
			n.avoided = append(n.avoided, theirs)
		}
	}
	for _, t := range w.spreads {
		n.spreads = append(n.spreads, c.spreadOf(pending, t))
	}
	return n
}

// spreadOf follows kube-scheduler: a cordoned node's domain counts too, unless the constraint honours taints.
func (c *Memory) spreadOf(pending *pod, t *term) spread {
	ignoresAffinity := t.spread.NodeAffinityPolicy != nil && *t.spread.NodeAffinityPolicy == corev1.NodeInclusionPolicyIgnore
	honoursTaints := t.spread.NodeTaintsPolicy != nil && *t.spread.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor
	eligible := func(p *place) bool {
		if p == nil || p.node == nil || !ignoresAffinity && !pending.workload.copy.selects(p.node) {
			return false
		}
		_, tainted := untolerated(pending, p.node, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
		return !honoursTaints || !tainted && !p.node.Spec.Unschedulable
	}
	found := c.selected(t, func(other *pod) bool { return other.DeletionTimestamp == nil && eligible(other.place) })
	for _, p := range c.places {
		if eligible(p) {
			if value, has := p.node.Labels[t.key]; has {
				found.pods[value] += 0
			}
		}
	}
	least := 0
	if len(found.pods) > 0 && (t.spread.MinDomains == nil || len(found.pods) >= int(*t.spread.MinDomains)) {
		least = slices.Min(slices.Collect(maps.Values(found.pods)))
	}
	if t.selects(pending.replica) {
		least--
	}
	return spread{found, least + int(t.spread.MaxSkew)}
}

func (n neighbours) objection(node *corev1.Node) string {
	for _, sought := range n.sought {
		if pods, has := sought.on(node); !has || pods == 0 && !n.first {
			return "outside its pod affinity"
		}
	}
	for _, avoided := range n.avoided {
		if pods, _ := avoided.on(node); pods > 0 {
			return "ruled out by pod anti-affinity"
		}
	}
	for _, s := range n.spreads {
		if pods, has := s.on(node); !has || pods > s.limit {
			return "ruled out by its topology spread"
		}
	}
	return ""
}

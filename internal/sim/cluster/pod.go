package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// defaultToleration is how long a pod stays on a node that is not Ready, unless it says otherwise.
const defaultToleration = 5 * time.Minute

// pod is a Pod with what its controller and its kubelet know.
type pod struct {
	*corev1.Pod
	// key is its name or, if it comes from a Copy, namespace/name.
	key      string
	workload *workload
	// place is nil until it has a node.
	place *place
	// bound is when it got its node, and evicted when it was told to stop.
	bound, evicted time.Time
	// asked is when its operator learnt of an eviction, and unguarded is true while the operator has lifted its budget.
	asked     time.Time
	unguarded bool

	// replica is set if it comes from a Copy. serves is whether its workload counts on it, and victims are those that it has preempted.
	replica *replica
	serves  bool
	victims []*pod

	shown shown
}

// edit returns the Pod for a change. Once a pod has a node, nothing may change it otherwise.
func (p *pod) edit() *corev1.Pod {
	p.shown = shown{}
	return p.Pod
}

func (p *pod) show() shown {
	if p.place == nil {
		return show(p.Pod)
	}
	return p.shown.of(p.Pod)
}

func (c *Memory) addPod(w *workload, name string) *pod {
	return c.enter(&pod{Pod: c.template(w, name), workload: w})
}

func (c *Memory) enter(added *pod) *pod {
	w := added.workload
	added.key = scoped(added.Pod, added.Name)
	c.create(added)
	c.pods.add(added)
	w.pods, w.made = append(w.pods, added), w.made+1
	return added
}

func (c *Memory) removePod(gone *pod) {
	is := func(other *pod) bool { return other == gone }
	c.pods.remove(gone.key)
	c.vacate(gone, true)
	c.pending, gone.workload.pods = slices.DeleteFunc(c.pending, is), slices.DeleteFunc(gone.workload.pods, is)
	if p := c.places.get(gone.Spec.NodeName); p != nil {
		if p.pods.remove(gone.key); gone.replica != nil {
			p.used.add(gone.replica.demand, -1)
		}
		p.noteDeparture(gone, c.serial)
		c.wake(p)
	}
	c.stir()
}

// terminate begins a pod's graceful deletion. One that has no containers goes at once.
func (c *Memory) terminate(pod *pod) {
	grace := c.grace(pod.workload)
	pod.evicted = time.Now()
	pod.edit().DeletionTimestamp = new(metav1.NewTime(time.Now().Add(grace)))
	pod.edit().DeletionGracePeriodSeconds = new(int64(grace.Seconds()))
	c.vacate(pod, false)
	c.stir()
	if pod.Spec.NodeName == "" || finished(pod.Pod) {
		c.endPod(pod)
	} else {
		c.wake(c.place(pod.Spec.NodeName))
	}
}

// endPod deletes a pod with no grace period, as a kubelet does once the containers have stopped.
// A finalizer keeps the object, in a terminal phase.
func (c *Memory) endPod(pod *pod) {
	switch {
	case len(pod.Finalizers) == 0 || pod.Spec.NodeName == "":
		c.removePod(pod)
	case pod.DeletionTimestamp == nil || *pod.DeletionGracePeriodSeconds > 0 || !finished(pod.Pod):
		containers{done: true}.show(pod.edit())
		pod.edit().DeletionTimestamp = new(metav1.NewTime(cmp.Or(pod.evicted, time.Now())))
		pod.edit().DeletionGracePeriodSeconds = new(int64(0))
		c.wake(c.place(pod.Spec.NodeName))
		c.stir()
	}
}

func (c *Memory) bind(pod *pod, p *place) {
	pod.Spec.NodeName, pod.place, pod.bound = p.name, p, time.Now()
	pod.Status.Conditions = nil
	if p.pods.add(pod); pod.replica != nil {
		p.used.add(pod.replica.demand, 1)
	}
	c.wake(p)
}

// schedule binds a pod to its workload's own node, or else to the one with the fewest of its kind. It reports whether it could.
func (c *Memory) schedule(pending *pod) bool {
	var best *place
	w, fewest := pending.workload, 0
	for _, p := range c.places {
		tainted := func(effect corev1.TaintEffect) bool {
			return slices.ContainsFunc(p.node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == effect })
		}
		m := c.all[p.name]
		if p.node == nil || p.node.Spec.Unschedulable || !nodeReady(p.node) || m == nil || m.Role != "" || tainted(corev1.TaintEffectNoSchedule) ||
			w.Local && p.name != w.Node || w.Zone != "" && m.Zone != w.Zone || !hasLabels(p.node, w.NodeSelector) || w.OnePerNode && p.has(w) > 0 {
			continue
		}
		if p.name == w.Node {
			best = p
			break
		}
		n := p.has(w)
		if tainted(corev1.TaintEffectPreferNoSchedule) {
			n += len(c.pods)
		}
		if best == nil || n < fewest {
			best, fewest = p, n
		}
	}
	if best != nil {
		c.bind(pending, best)
	} else {
		markUnschedulable(pending)
	}
	return best != nil
}

func (p *place) has(w *workload) int {
	return count(p.pods, func(pod *pod) bool { return pod.workload == w && !finished(pod.Pod) })
}

// tendPods is the DaemonSet controller, the pod garbage collector and the kubelet.
func (c *Memory) tendPods(p *place) {
	open, m := p.node != nil && !outOfService(p.node), c.all[p.name]
	for _, w := range c.workloads {
		if open && w.Kind == "DaemonSet" && p.has(w) == 0 && hasLabels(p.node, w.NodeSelector) {
			c.bind(c.addPod(w, w.Name+"-"+p.name), p)
		}
	}
	if open && p.model != nil {
		c.houseResidents(p)
	}
	for _, pod := range slices.Clone(p.pods) {
		w := pod.workload
		if open && w.Kind == "DaemonSet" && pod.DeletionTimestamp == nil && !hasLabels(p.node, w.NodeSelector) {
			c.terminate(pod)
		}
		switch {
		case !open:
			c.endPod(pod)
		case finished(pod.Pod), m == nil:
		case m.runsPods():
			c.runPod(pod, p, m)
		case !nodeReady(p.node) && PodReady(pod.Pod):
			setReady(pod.edit(), false)
		}
		if pod.replica != nil {
			c.noteService(pod, open && m.runsPods() && PodReady(pod.Pod))
		}
	}
	if open && !p.unready.IsZero() {
		c.evictByTaint(p)
	}
}

// runPod is the kubelet's work on a pod that has not finished.
func (c *Memory) runPod(pod *pod, p *place, m *machine) {
	if pod.DeletionTimestamp != nil {
		stopped := c.stopsAt(pod.Pod, pod.evicted)
		if !time.Now().Before(stopped) {
			c.endPod(pod)
			return
		}
		c.tendAt(p, stopped)
	}
	var state containers
	if c.attach(pod, p) {
		state = c.containers(m, pod.Pod, later(pod.bound, m.upAt))
	}
	if !state.shownBy(pod.Pod) {
		state.show(pod.edit())
	}
	c.tendAt(p, state.until)
	switch {
	case state.ready:
		c.label(p, pod.workload.Name, pod.workload.NodeLabels)
	case state.done && pod.DeletionTimestamp != nil:
		c.endPod(pod)
	case state.done && pod.replica != nil:
		pod.replica.done = true
		c.endPod(pod)
	case state.done:
		c.stir()
	}
}

// evictByTaint deletes the pods of a node that has not been Ready for as long as they tolerate, whatever their budgets say.
// Like the node lifecycle controller of a small cluster, it holds back while most nodes are down.
func (c *Memory) evictByTaint(p *place) {
	if due := p.unready.Add(c.scaled(defaultToleration)); time.Now().Before(due) {
		c.tendAt(p, due)
		return
	}
	for _, pod := range slices.Clone(p.pods) {
		if w := pod.workload; w.Kind == "DaemonSet" || w.ToleratesDownNode || pod.DeletionTimestamp != nil {
			continue
		}
		if c.mostNodesDown() {
			c.tendAt(p, time.Now().Add(c.scaled(defaultToleration)))
			return
		}
		c.terminate(pod)
	}
}

func (c *Memory) mostNodesDown() bool {
	nodes, down := 0, 0
	for _, p := range c.places {
		if p.node != nil {
			nodes++
		}
		if !p.unready.IsZero() {
			down++
		}
	}
	return 100*down >= 55*nodes
}

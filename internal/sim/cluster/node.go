package cluster

import (
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"scaleroll/internal/sim/ledger"
)

// nodeMonitorGrace is how long Ready outlives a kubelet.
const nodeMonitorGrace = 50 * time.Second

// place is all that the cluster has under one node's name.
type place struct {
	name string
	// node is nil while none is registered.
	node  *corev1.Node
	pods  podList
	disks []*attachment
	// model is what a copied node is like, and used what its pods request.
	model *nodeModel
	used  amounts
	// localVolumes names the bound volumes whose data is on the machine.
	localVolumes []string
	// beat is a heartbeat of the kubelet's. While beating, more follow it, which are worked out when someone asks.
	beat    time.Time
	beating bool
	// posted is when the kubelet last posted its status, and unready since when the node has not been Ready.
	posted, unready time.Time
	// due is when the place is next tended.
	due time.Time
	// truth is its description, if that is known to hold.
	truth *ledger.Node
	shown shown
	// departures are the pods that have left it lately.
	departures []departure
}

func (p *place) GetName() string { return p.name }

// place returns the place of that name, and makes it if it is new.
func (c *Memory) place(name string) *place {
	p := c.places.get(name)
	if p == nil {
		p = &place{name: name}
		c.places.add(p)
	}
	return p
}

func (c *Memory) node(name string) *corev1.Node {
	if p := c.places.get(name); p != nil {
		c.repeatStatus(p)
		return p.node
	}
	return nil
}

// tendAt sees to it that the place is tended at that time, or earlier.
func (c *Memory) tendAt(p *place, at time.Time) {
	if at.IsZero() || !p.due.IsZero() && !at.Before(p.due) {
		return
	}
	p.due = at
	c.mu.At(at, func() {
		if p.due.Equal(at) {
			p.due = time.Time{}
			c.tend(p)
		}
	})
}

// wake lets the kubelet and the controllers act on a change to the place.
func (c *Memory) wake(p *place) {
	if c.announce(p); !c.warm {
		c.tendAt(p, time.Now().Add(c.scaled(reaction)))
	}
}

// announce tells those who wait that the place may have changed.
func (c *Memory) announce(p *place) {
	p.truth, p.shown = nil, shown{}
	for _, name := range []string{p.name, ""} {
		if watcher := c.watchers[name]; watcher != nil {
			close(watcher)
			delete(c.watchers, name)
		}
	}
}

// written follows every write to a Node.
func (c *Memory) written(p *place) {
	if p.node != nil {
		c.touch(p.node)
	}
	if c.wake(p); len(c.pending) > 0 || c.copied != nil && len(c.copied.queue) > 0 {
		c.stir()
	}
	c.report()
}

func (c *Memory) deleteNode(p *place) {
	p.node, p.beat, p.beating = nil, time.Time{}, false
	p.unready = time.Time{}
	c.written(p)
}

// tend does what is due at a place. Each part asks to be tended again when its next change is due.
func (c *Memory) tend(p *place) {
	wasBeating := p.beating
	c.tendNode(p)
	c.tendPods(p)
	c.tendDisks(p)
	if c.operated {
		c.stir()
	}
	if c.announce(p); p.beating != wasBeating {
		c.report()
	}
}

// tendNode is the kubelet, the node lifecycle controller and the cloud controller.
func (c *Memory) tendNode(p *place) {
	m := c.all[p.name]
	if m == nil {
		return
	}
	if m.upAt.After(time.Now()) {
		c.tendAt(p, m.upAt)
	}
	c.repeatStatus(p)
	working := m.alive() && c.admitted(m, p.node) && (p.node != nil || m.announced != m.ID) // a kubelet registers only when it starts
	if p.beat = c.lastBeat(p); working && !p.beating {
		p.beat = time.Now()
	}
	switch p.beating = working; {
	case working:
		c.tendKubelet(p, m)
	case p.node == nil, m.frozen:
	case readiness(p.node) != corev1.ConditionUnknown:
		if lost := p.beat.Add(c.scaled(nodeMonitorGrace)); time.Now().Before(lost) {
			c.tendAt(p, lost)
		} else {
			setCondition(p.node, unheardOf, time.Now())
			c.conditionWritten(p)
		}
	case m.removed && c.ProviderID == nil: // which takes a cloud controller
		c.deleteNode(p)
	case m.deallocated && !outOfService(p.node):
		p.node.Spec.Taints = append(p.node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoExecute})
		c.written(p)
	}
}

// tendKubelet registers the node and keeps its status true.
func (c *Memory) tendKubelet(p *place, m *machine) {
	if p.node == nil {
		p.node = c.register(m)
		c.shape(p, m)
		recordFirstManagers(p.node)
		c.create(p.node)
	}
	if c.owesStatus(m, p.node) {
		if c.postStatus(m, p.node); p.model != nil {
			p.node.Status.Capacity, p.node.Status.Allocatable = p.model.Allocatable, p.model.Allocatable
		}
		m.announced, p.posted = m.ID, time.Now()
		p.node.Spec.Taints = slices.DeleteFunc(p.node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
		c.conditionWritten(p)
	}
	if m.readyAt.After(time.Now()) {
		c.tendAt(p, m.readyAt)
	}
	for _, w := range c.workloads {
		if w.LocalDriver != "" {
			c.label(p, "kubelet", map[string]string{w.topologyKey(): p.name})
		}
	}
}

// conditionWritten follows every write of the Ready condition.
func (c *Memory) conditionWritten(p *place) {
	if nodeReady(p.node) {
		p.unready = time.Time{}
	} else if p.unready.IsZero() {
		p.unready = time.Now()
	}
	taintByCondition(p.node)
	c.written(p)
}

// repeatStatus catches up on the posts in which only lastHeartbeatTime changes.
func (c *Memory) repeatStatus(p *place) {
	missed := time.Since(p.posted).Truncate(c.scaled(statusPeriod))
	if p.beating && missed > 0 && p.node != nil && len(p.node.Status.Conditions) > 0 {
		p.posted = p.posted.Add(missed)
		p.node.Status.Conditions[0].LastHeartbeatTime.Time = p.posted.Add(c.Skew)
		c.touch(p.node)
		p.shown = shown{}
	}
}

// label gives a node those of the labels that it lacks.
func (c *Memory) label(p *place, manager string, labels map[string]string) {
	if len(labels) == 0 || hasLabels(p.node, labels) {
		return
	}
	before := p.node.DeepCopy()
	maps.Copy(p.node.Labels, labels)
	recordManager(before, p.node, manager)
	c.written(p)
}

func hasLabels(node *corev1.Node, labels map[string]string) bool {
	for key, value := range labels {
		if has, ok := node.Labels[key]; !ok || has != value {
			return false
		}
	}
	return true
}

func outOfService(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

func (c *Memory) lastBeat(p *place) time.Time {
	if !p.beating {
		return p.beat
	}
	return p.beat.Add(time.Since(p.beat).Truncate(c.scaled(heartbeat)))
}

// leaseOf returns nil if no kubelet has made the node's lease.
func (c *Memory) leaseOf(name string) *coordinationv1.Lease {
	if p := c.places.get(name); p != nil && !p.beat.IsZero() {
		return c.lease(name, c.lastBeat(p))
	}
	return nil
}

// describe returns the truth about a place that has a node.
func (c *Memory) describe(p *place) ledger.Node {
	if p.truth != nil {
		return *p.truth
	}
	var pods []*corev1.Pod
	var disks []*storagev1.VolumeAttachment
	for _, pod := range p.pods {
		pods = append(pods, pod.Pod)
	}
	for _, disk := range p.disks {
		disks = append(disks, &disk.VolumeAttachment)
	}
	truth := c.truth(p.node, pods, disks)
	truth.LocalVolumes = slices.Clone(p.localVolumes)
	for i := range truth.Residents {
		if budgets := p.pods.get(truth.Residents[i].Name).budgets(); len(budgets) > 0 {
			truth.Residents[i].Budget = budgets[0].name
		}
	}
	// On a dead node, time alone ends a terminating pod.
	if truth.Alive || len(truth.Pods) == 0 {
		p.truth = &truth
	}
	return truth
}

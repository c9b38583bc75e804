package rollout

import (
	"slices"

	"scaleroll/internal/fleet"
	"scaleroll/internal/target"
)

// census is the whole cluster as one survey found it.
type census struct {
	pools []*pool
	rows  map[string]Row
	// refusal, if set, keeps the whole cluster from any write.
	refusal *Note
}

// pool is one scale set in a census.
type pool struct {
	Set
	model  Model
	target target.Target
	choice target.Choice
	// asked is true if an operator's roll holds for the target.
	asked   bool
	members []*member
	byVMID  map[string]*member
	// complete is false if the list may have missed an instance, as it can when the set changes between pages.
	complete bool
}

// census reads and judges the cluster. It reports false until every reading is there.
func (l *look) census() (*census, bool) {
	l.enrol()
	c := &census{rows: gather(l, l.seen.Rows, ReadRows{})}
	for _, set := range l.cluster.Sets {
		c.pools = append(c.pools, &pool{Set: set, model: gather(l, l.seen.Models, ReadModel{Set: set.ID})})
	}
	nodes := gather(l, l.seen.Nodes, ReadNodes{})
	if !l.complete() {
		return nil, false
	}

	var instances []fleet.Instance
	for _, p := range c.pools {
		if refusal, refused := refuseSet(p.model.Set); refused {
			c.refuse(refusal)
		}
		if !p.model.Set.Flexible { // whose list has none of what is needed
			listed := gather(l, l.seen.Instances, ReadInstances{Set: p.ID})
			p.complete = len(listed) >= p.model.Set.Capacity
			instances = append(instances, listed...)
		}
	}
	if !l.complete() {
		return nil, false
	}

	matches := fleet.MatchNodes(instances, nodes)
	for _, p := range c.pools {
		l.judge(c, p, instances, matches)
	}
	if slices.ContainsFunc(c.pools, func(p *pool) bool { return slices.ContainsFunc(p.members, (*member).behind) }) {
		l.inspectPods(c)
	}
	return c, l.complete()
}

// enrol gives each configured set a state, and forgets the others once they have no flight.
func (l *look) enrol() {
	l.rec.Sets = slices.DeleteFunc(l.rec.Sets, func(state SetState) bool {
		return !slices.ContainsFunc(l.cluster.Sets, func(s Set) bool { return s.ID.Key() == state.ID.Key() }) &&
			!slices.ContainsFunc(l.rec.Flights, func(f Flight) bool { return f.Set.Key() == state.ID.Key() })
	})
	for _, set := range l.cluster.Sets {
		if l.rec.set(set.ID) == nil {
			l.rec.Sets = append(l.rec.Sets, SetState{ID: set.ID})
		}
	}
}

// judge resolves the pool's target, and compares each of its instances with it.
func (l *look) judge(c *census, p *pool, instances []fleet.Instance, matches map[string]fleet.Match) {
	p.target, p.choice = l.resolve(p.model, p.Policy)
	state := l.rec.set(p.ID)
	p.asked = isFor(state.Asked, p.target)
	p.byVMID = map[string]*member{}
	for _, instance := range instances {
		if instance.Set != p.ID || instance.Provisioning == fleet.Deleting {
			continue
		}
		m := &member{Instance: instance, Match: matches[instance.VMID], row: c.rows[instance.VMID], flight: l.rec.flight(instance.VMID)}
		m.verdict = target.Verdict{Standing: target.Unknown}
		if p.hasTarget() {
			m.verdict = target.Judge(p.target, p.model.Set.Model, state.Lineage, instance, m.row.Stamp)
		}
		if refusal, refused := l.refuseNode(p, m.Node); refused {
			c.refuse(refusal)
		}
		p.members, p.byVMID[m.VMID] = append(p.members, m), m
	}
}

// inspectPods tells each member what runs on it. An idle cluster's pods are never read.
func (l *look) inspectPods(c *census) {
	pods, storage := gather(l, l.seen.Pods, ReadPods{}), gather(l, l.seen.Storage, ReadStorage{})
	byNode := map[string][]fleet.Pod{}
	for _, pod := range pods {
		byNode[pod.Node] = append(byNode[pod.Node], pod)
	}
	for _, p := range c.pools {
		for _, m := range p.members {
			if m.Node != nil {
				m.inspect(byNode[m.Node.Name], storage, p.Policy, l.now)
			}
		}
	}
}

func (c *census) refuse(refusal Note) {
	if c.refusal == nil {
		c.refusal = &refusal
	}
}

func (c *census) pool(id fleet.SetID) *pool {
	for _, p := range c.pools {
		if p.ID.Key() == id.Key() {
			return p
		}
	}
	return nil
}

func (p *pool) member(vmID string) *member { return p.byVMID[vmID] }

// hasTarget reports whether there is a version to compare instances with.
func (p *pool) hasTarget() bool { return p.model.CatalogFailure == nil && p.choice.Image.Source != "" }

// resolved reports whether instances could be given the target.
func (p *pool) resolved() bool { return p.hasTarget() && p.choice.Hold == "" }

// needsPin reports whether the model has to be written before an instance can get the target.
func (p *pool) needsPin() bool {
	return p.Policy.ManageImage && p.hasTarget() && p.choice.Automatic && !p.model.Set.Model.Image.Is(p.target.Image)
}

// wanted returns the members that a rollout is for, held ones included.
func (p *pool) wanted() []*member {
	var wanted []*member
	for _, m := range p.members {
		if m.flight != nil || m.verdict.Standing == target.Stale || m.verdict.Standing == target.Unverified && p.asked {
			wanted = append(wanted, m)
		}
	}
	return wanted
}

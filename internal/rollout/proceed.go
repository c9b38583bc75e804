package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
)

// proceed starts the next piece of work, one scale set at a time, or says why there is none.
func (l *look) proceed(c *census, adopting bool) outlook {
	if c.refusal == nil && l.reclaim(c) {
		return outlook{rolling(status.InProgress, "Removing marks that an earlier run left."), 0}
	}
	blockedSince := cmp.Or(l.rec.Survey.Blocked, l.now)
	l.rec.Survey.Blocked = time.Time{}

	var obstacles []outlook
	for _, p := range c.pools {
		if !p.hasWork() {
			l.rec.set(p.ID).Asked = nil
			continue
		}
		if slices.ContainsFunc(l.rec.Flights, func(f Flight) bool { return f.Set.Key() != p.ID.Key() }) {
			continue
		}
		result, shut := l.shut(c, p)
		if !shut {
			result = l.start(c, p, adopting, blockedSince)
		}
		if result.note.State == status.Rolling || !l.complete() {
			l.rec.Survey.Blocked = time.Time{}
			return result
		}
		obstacles = append(obstacles, result)
	}
	l.haltIfBlocked(c, obstacles)
	result := l.rest(c, obstacles)
	if l.rec.Rolling && len(l.rec.Flights) == 0 && (result.note.State == status.Idle || result.note.Reason == status.InstancesHeld) {
		l.rec.Rolling = false
		l.log(status.Entry{Event: status.RolloutEnded, Code: string(result.note.Reason), Message: result.note.Message})
	}
	return result
}

// hasWork reports whether the pool has something to do, or might have if its image could be told.
func (p *pool) hasWork() bool {
	inFlight := slices.ContainsFunc(p.members, func(m *member) bool { return m.flight != nil })
	return !p.hasTarget() || inFlight || p.needsPin() || len(p.candidates()) > 0
}

// start begins work on a pool whose gates are open.
func (l *look) start(c *census, p *pool, adopting bool, blockedSince time.Time) outlook {
	going := outlook{rolling(status.InProgress, "Rolling scale set %s to %s.", p.ID.Name, p.target.Image), l.timing.Recheck}
	if p.needsPin() {
		// A pin makes every instance's flag false, so current ones are adopted first.
		// And it would turn the flights that are under way towards an untried image.
		if !adopting && l.rec.active() == 0 {
			l.pin(p)
		}
		return outlook{rolling(status.PinningImage, "Pinning the model of scale set %s to %s.", p.ID.Name, p.target.Image), 0}
	}
	if l.repair(p) {
		return going
	}
	if l.now.Before(l.rec.Survey.Rest) {
		return outlook{rolling(status.Interval, "The next instance starts after the interval, at %s.", clock(l.rec.Survey.Rest)), l.rec.Survey.Rest.Sub(l.now)}
	}

	b := l.budget(c, p)
	l.rec.Survey.Window = l.window(p, b)
	blocked := l.admit(p, b)
	switch {
	case len(l.rec.Flights) > 0:
		return going
	case len(blocked) > 0:
		l.rec.Survey.Blocked = blockedSince
		n := waiting(status.EvictionBlocked, "Instance %s cannot be drained: %s. It stays in service. Trying until %s; then the rollout halts.",
			blocked[0].who(), drain.Describe(blocked[0].blockers), clock(blockedSince.Add(p.Policy.DrainTimeout)))
		return outlook{n, min(l.now.Sub(blockedSince)/2, l.timing.Recheck, blockedSince.Add(p.Policy.DrainTimeout).Sub(l.now))}
	case b.room() <= 0:
		return outlook{waiting(status.BudgetExhausted, "maxUnavailable allows %d out of service, and %s. The rollout goes on when there is room.",
			b.limit, fleet.Few(b.down, ", ")), l.timing.Recheck / 4}
	default:
		return outlook{waiting(status.InstanceBusy, "The remaining instances of scale set %s are busy with other operations.", p.ID.Name), l.timing.Recheck / 4}
	}
}

// admit starts as many flights as window and budget allow. It returns the members that pods held back.
func (l *look) admit(p *pool, b budget) (blocked []*member) {
	room := b.room()
	for _, m := range p.candidates() {
		costs := m.down() == ""
		otherZone := slices.ContainsFunc(l.rec.Flights, func(f Flight) bool { return f.Zone != m.Zone })
		if len(l.rec.Flights) >= l.rec.Survey.Window || m.Busy() || otherZone || costs && room <= 0 {
			continue
		}
		// A webhook's refusal shows in no status. A dry run finds it while the node is still in service.
		if len(m.blockers) == 0 {
			m.blockers = gather(l, l.seen.Rehearsals, ReadRehearsal{Node: m.Node.Name, Rules: p.Policy.Drain})
		}
		if len(m.blockers) > 0 {
			blocked = append(blocked, m)
			continue
		}
		if costs {
			room--
		}
		l.launch(p, m)
	}
	return blocked
}

// haltIfBlocked applies drainTimeout to instances that were never cordoned, because they could not be drained.
func (l *look) haltIfBlocked(c *census, obstacles []outlook) {
	if l.rec.Survey.Blocked.IsZero() || !slices.ContainsFunc(obstacles, func(o outlook) bool { return o.note.Reason == status.EvictionBlocked }) {
		return
	}
	for _, p := range c.pools {
		for _, m := range p.candidates() {
			if _, shut := l.shut(c, p); !shut && len(m.blockers) > 0 && l.now.Sub(l.rec.Survey.Blocked) >= p.Policy.DrainTimeout {
				l.rec.Survey.Blocked = time.Time{}
				l.halt(Halt{
					Reason: status.DrainTimeout, Set: p.ID, Target: p.target, Failure: status.Failure{Instance: m.who(), Step: string(Draining)},
					Message: fmt.Sprintf("Instance %s could not be drained within %v: %s. It is still in service. Mend the cause and send retry.",
						m.who(), p.Policy.DrainTimeout, drain.Describe(m.blockers)),
				}, nil)
				return
			}
		}
	}
}

func (l *look) newFlight(p *pool, m *member, phase Phase) Flight {
	f := Flight{
		Set: p.ID, Instance: m.ID, VMID: m.VMID, Node: m.Node.Name, Zone: m.Zone, Policy: p.Policy, Target: p.target, Began: l.now,
		Before: Before{Image: m.Image, Disk: m.Disk, ModelPending: m.ModelPending, Owed: m.row.Owed, Healthy: m.down() == ""},
	}
	f.enter(phase, l.now)
	l.pause(&f.Pace, 0)
	return f
}

func (l *look) launch(p *pool, m *member) {
	f := l.newFlight(p, m, strategies[p.Policy.Strategy][0])
	// On a node that is down every pod is unready, which excuses none of them.
	if m.Node.Ready {
		f.Before.ReadyDaemons, f.Before.BrokenDaemons = daemons(m.pods)
	}
	l.beginRollout(p)
	l.rec.Flights = append(l.rec.Flights, f)
	l.log(status.Entry{Event: status.InstanceStarted, Instance: f.who(), From: m.Image.String(), To: p.target.Image.String(), Message: m.verdict.Why})
}

func (l *look) beginRollout(p *pool) {
	if !l.rec.Rolling {
		l.rec.Rolling = true
		l.log(status.Entry{Event: status.RolloutStarted, Instance: status.Instance{ScaleSet: p.ID.Name}, To: p.target.Image.String(), Message: p.lag()})
	}
}

// repair sends the instances that failed on an earlier target on to the present one.
func (l *look) repair(p *pool) (found bool) {
	for i := range l.rec.Flights {
		if f := &l.rec.Flights[i]; f.Failure != nil && f.Set.Key() == p.ID.Key() {
			f.Before.Healthy, found = false, true
			f.resume(Draining, l.now)
			l.pause(&f.Pace, 0)
		}
	}
	return found
}

// reclaim releases a healthy, current node that carries this store's marks without
// a flight, as after a lost table. A stale one is simply rolled first.
func (l *look) reclaim(c *census) bool {
	for _, p := range c.pools {
		for _, m := range p.members {
			left := m.flight == nil && m.Node != nil && m.Node.Owner == l.owner()
			if left && l.cluster.Mode != Observe && p.hasTarget() && !slices.Contains(p.wanted(), m) && m.Node.Ready && !m.Busy() && m.Power == fleet.Running {
				f := l.newFlight(p, m, Releasing)
				f.Released = "its marks were left from a flight that the table no longer has"
				l.rec.Flights = append(l.rec.Flights, f)
				return true
			}
		}
	}
	return false
}

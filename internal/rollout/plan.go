package rollout

import (
	"time"

	"scaleroll/internal/drain"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// Plan says what a rollout would do now. It takes the same census as Decide and tries the
// same gates. While it returns reads, the caller makes them and calls it again.
func Plan(rec Record, cluster Cluster, seen Observation, now time.Time) (status.Plan, []Read, error) {
	l := &look{turn: newTurn(rec, cluster, seen, now)}
	c, ok := l.census()
	if l.failure != nil {
		return status.Plan{}, nil, l.failure
	}
	if !ok {
		return status.Plan{}, l.out.Reads, nil
	}
	l.reviewHalt(c)

	whole := newBudget(cluster.MaxUnavailable, c.pools...)
	plan := status.Plan{
		Name: cluster.Name, MaxUnavailable: whole.limit, Unavailable: whole.down,
		Instances: []status.PlannedRoll{}, Held: []status.Held{}, Unverified: []status.PlannedRoll{},
	}
	for _, p := range c.pools {
		set := status.PlannedSet{ScaleSet: p.summary()}
		set.Held = nil
		if result, shut := l.shut(c, p); shut && (p.hasWork() || c.refusal != nil) {
			set.Reason, set.Message = result.note.Reason, result.note.Message
		}
		if c.refusal == nil {
			if p.needsPin() {
				set.Pin = p.target.Image.String()
			}
			p.plan(&plan)
		}
		plan.ScaleSets = append(plan.ScaleSets, set)
	}
	return plan, nil, nil
}

func (p *pool) plan(plan *status.Plan) {
	for _, m := range p.members {
		if m.flight != nil {
			plan.Instances = append(plan.Instances, status.PlannedRoll{Instance: m.who(), Why: "in flight: " + string(m.flight.Phase)})
		} else if m.verdict.Standing == target.Unverified && !p.asked {
			plan.Unverified = append(plan.Unverified, m.planned())
		}
	}
	for _, m := range p.candidates() {
		plan.Instances = append(plan.Instances, m.planned())
	}
	plan.Held = append(plan.Held, p.held()...)
}

func (m *member) planned() status.PlannedRoll {
	roll := status.PlannedRoll{
		Instance: m.who(), Why: m.verdict.Why, Evicts: drain.Names(m.pass.Evict),
		Erases: m.localClaims, Blocked: drain.Describe(m.blockers),
	}
	for _, pod := range m.pass.Evict {
		if pod.LocalData && !pod.Finished {
			roll.LocalData = append(roll.LocalData, pod.String())
		}
		if pod.Bare && !pod.Finished {
			roll.BarePods = append(roll.BarePods, pod.String())
		}
	}
	return roll
}

package rollout

import "fmt"

// maxFlights bounds the size of the record.
const maxFlights = 50

// budget is how many instances may be out of service, and which ones are, whoever took them out.
type budget struct {
	limit int
	down  []string
}

func newBudget(limit Amount, pools ...*pool) budget {
	var b budget
	total := 0
	for _, p := range pools {
		for _, m := range p.members {
			if !m.parked() {
				total++
			}
			if why := m.down(); why != "" {
				b.down = append(b.down, fmt.Sprintf("%s is %s", m.who(), why))
			}
		}
	}
	b.limit = limit.Of(total)
	return b
}

func (b budget) room() int { return b.limit - len(b.down) }

// budget returns the tighter of the cluster's budget and the pool's own.
func (l *look) budget(c *census, p *pool) budget {
	whole := newBudget(l.cluster.MaxUnavailable, c.pools...)
	if p.Policy.MaxUnavailable != (Amount{}) {
		if own := newBudget(p.Policy.MaxUnavailable, p); own.room() < whole.room() {
			return own
		}
	}
	return whole
}

// window returns how many of the pool's instances may be in flight at once.
func (l *look) window(p *pool, b budget) int {
	if !isFor(l.rec.set(p.ID).Proven, p.target) {
		return 1 // a bad target costs one instance
	}
	return min(b.limit, maxFlights)
}

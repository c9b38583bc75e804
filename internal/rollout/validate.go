package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// Validation is the check of the whole cluster before and after each instance.
type Validation struct {
	// After is the last instance that has landed and not been validated yet.
	After *Landing `json:"after,omitempty"`
	// Workloads are those whose pods were evicted, as in Before.Workloads.
	Workloads map[string]int `json:"workloads,omitempty"`
	// Since is when it began to fail with no instance out to explain that.
	Since time.Time `json:"since,omitzero"`
	// Excused is the failure that onValidationFailure: continue has let pass, and that is not waited for again.
	Excused string `json:"excused,omitempty"`
}

// Landing is what a failed validation is held against.
type Landing struct {
	Set      fleet.SetID     `json:"set"`
	Instance status.Instance `json:"instance"`
	Target   target.Target   `json:"target"`
	Policy   Policy          `json:"policy"`
}

func (v Validation) after(f *Flight) Validation {
	workloads := map[string]int{}
	maps.Copy(workloads, f.Before.Workloads)
	maps.Copy(workloads, v.Workloads)
	return Validation{After: &Landing{f.Set, f.who(), f.Target, f.Policy}, Workloads: workloads, Excused: v.Excused}
}

// flaw is one thing that is wrong with a cluster.
type flaw struct{ node, text string }

func ailing(pod fleet.Pod) bool { return !pod.Ready && !pod.Finished && pod.GoneBy.IsZero() }

// workloadsOf returns the controllers whose pods a drain of the member moves.
func (c *census) workloadsOf(m *member) map[string]int {
	workloads := map[string]int{}
	for _, pod := range m.pass.Evict {
		if pod.Owner != "" && pod.Ready {
			workloads[shortID(pod.Owner)] = c.unready[pod.Owner]
		}
	}
	return workloads
}

// inspect lists the cluster's flaws. A worker that is down is the budget's affair, and so are its pods.
func (c *census) inspect(v Validation) {
	inService := map[string]bool{}
	for _, node := range c.nodes {
		inService[node.Name] = node.Ready
	}
	for _, p := range c.pools {
		for _, m := range p.members {
			expected := m.witness == ByNode && m.flight == nil && m.Power == fleet.Running && m.Provisioning == fleet.Succeeded
			switch {
			case m.Node != nil && (m.flight != nil || m.Busy() || m.parked()):
				inService[m.Node.Name] = false
			case m.Node != nil && m.Node.ControlPlane && !m.Node.Ready:
				c.flaws = append(c.flaws, flaw{m.Node.Name, "control-plane node " + m.Node.Name + " is not Ready"})
			case expected && m.Node == nil && len(m.Doubtful) == 0 && (m.row.Node != "" || m.verdict.Standing == target.Current):
				c.flaws = append(c.flaws, flaw{text: fmt.Sprintf("instance %s has no node", m.who())})
			}
		}
	}
	for _, node := range c.outsiders() {
		if !node.Ready {
			c.flaws = append(c.flaws, flaw{node.Name, "control-plane node " + node.Name + " is not Ready"})
		}
	}

	c.unready = map[string]int{}
	var sick []fleet.Pod
	for _, pod := range c.pods {
		if ailing(pod) {
			sick = append(sick, pod)
			c.unready[pod.Owner]++
		}
	}
	for _, pod := range sick {
		before, evicted := v.Workloads[shortID(pod.Owner)]
		switch {
		case pod.Node != "" && !inService[pod.Node]:
		case pod.Critical:
			c.flaws = append(c.flaws, flaw{pod.Node, "system-critical pod " + pod.String() + " is not ready"})
		case evicted && c.unready[pod.Owner] > before:
			c.flaws = append(c.flaws, flaw{text: "pod " + pod.String() + " has not recovered from the eviction"})
		}
	}
	slices.SortFunc(c.flaws, func(a, b flaw) int { return cmp.Compare(a.text, b.text) })
	if v.Excused == c.describeFlaws() {
		c.flaws = nil
	}
}

func (c *census) describeFlaws() string {
	var texts []string
	for _, f := range c.flaws {
		texts = append(texts, f.text)
	}
	return fleet.Few(texts, "; ")
}

// validFor reports whether the cluster is sound enough to take the members out.
// If all that is wrong is on their own nodes, rolling them is the cure.
func (c *census) validFor(members ...*member) bool {
	return !slices.ContainsFunc(c.flaws, func(f flaw) bool {
		return !slices.ContainsFunc(members, func(m *member) bool { return m.witness != ByNode || m.Node != nil && m.Node.Name == f.node })
	})
}

// validateLanding reports true while the last instance's validation has yet to pass.
func (l *look) validateLanding(c *census) (outlook, bool) {
	v := &l.rec.Validation
	if v.After == nil || c.blind || l.rec.Halt != nil {
		return outlook{}, false
	}
	if len(c.flaws) > 0 {
		return l.invalid(c, *v.After), true
	}
	v.After, v.Workloads = nil, nil
	return outlook{}, false
}

// invalid waits for the cluster's flaws to pass, up to readyTimeout.
func (l *look) invalid(c *census, at Landing) outlook {
	v, flaws := &l.rec.Validation, c.describeFlaws()
	if !slices.ContainsFunc(l.rec.Flights, func(f Flight) bool { return f.Failure == nil && f.out() }) {
		v.Since = cmp.Or(l.invalidSince, l.now)
	}
	deadline := cmp.Or(v.Since, l.now).Add(at.Policy.ReadyTimeout)
	if l.now.Before(deadline) {
		return outlook{rolling(status.Validating, "Waiting for the cluster, until %s: %s.", clock(deadline), flaws), l.now.Sub(cmp.Or(v.Since, l.now)) / 8}
	}

	message := fmt.Sprintf("The cluster failed validation for %v: %s.", at.Policy.ReadyTimeout, flaws)
	if at.Policy.OnValidationFailure == Continue {
		*v = Validation{Excused: flaws}
		l.log(status.Entry{Event: status.Warning, Instance: at.Instance, Code: string(status.ValidationFailed), Message: message})
		return outlook{rolling(status.Validating, "%s The policy says to continue.", message), 0}
	}
	l.halt(Halt{
		Reason: status.ValidationFailed, Set: at.Set, Target: at.Target, Failure: status.Failure{Instance: at.Instance, Step: "Validating"},
		Message: message + " Mend the cause and send retry, or give the scale set another image.",
	}, nil)
	result, _ := gateHalt(l, c, nil)
	return result
}

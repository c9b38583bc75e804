package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// member is one instance in a census, with its node.
type member struct {
	fleet.Instance
	fleet.Match
	row     Row
	verdict target.Verdict
	flight  *Flight

	pods        []fleet.Pod
	pass        drain.Pass
	blockers    []drain.Blocker
	localClaims []string
}

func (m *member) inspect(pods []fleet.Pod, storage fleet.Storage, policy Policy, now time.Time) {
	m.pods = pods
	m.pass = drain.Sort(*m.Node, pods, policy.Drain, now)
	m.blockers = m.pass.Blockers()
	m.localClaims = drain.LocalClaims(m.Node.Name, pods, storage)
}

func (m *member) who() status.Instance {
	who := status.Instance{ScaleSet: m.Set.Name, Instance: m.ID}
	if m.Node != nil {
		who.Node = m.Node.Name
	}
	return who
}

// behind reports whether the member could be rolled, at least on request.
func (m *member) behind() bool {
	return m.verdict.Standing == target.Stale || m.verdict.Standing == target.Unverified
}

// parked reports whether someone else has stopped the instance, which puts it outside the budget.
func (m *member) parked() bool { return m.flight == nil && m.Power.Off() }

// down says why the member counts against the budget, or nothing.
func (m *member) down() string {
	switch {
	case m.flight != nil:
		return "in flight"
	case m.parked(), m.Provisioning == fleet.Creating:
		return ""
	case m.Provisioning == fleet.Failed:
		return "failed in Azure"
	case m.Busy():
		// Its node may say Ready for another 50 seconds.
		return "busy with someone else's operation"
	case m.Node == nil && len(m.Doubtful) == 0 && m.row.Node != "":
		return "without the node that it had"
	}
	for _, node := range append([]*fleet.Node{m.Node}, m.Doubtful...) {
		switch {
		case node == nil:
		case !node.Ready:
			return "not Ready"
		case node.Has(fleet.Cordon):
			return "cordoned"
		}
	}
	return ""
}

// hold says why the member must be left alone, whatever it runs.
func (m *member) hold(policy Policy) (status.Held, bool) {
	held := func(reason status.Reason, message string) (status.Held, bool) {
		return status.Held{Instance: m.who(), Reason: reason, Message: message}, true
	}
	switch {
	case m.flight != nil:
		return status.Held{}, false
	case m.Protected:
		return held(status.Protected, "it has instance protection; lift that to have it rolled")
	case m.parked():
		return held(status.Stopped, "someone else has stopped it; it is rolled once it runs again")
	case m.Image.Floats():
		return held(status.VersionUnknown, "Azure does not show which image version it runs")
	case len(m.Doubtful) > 0:
		return held(status.AmbiguousNode, fmt.Sprintf("node %s cannot be told to be its own, because a name or provider ID is shared; "+
			"give each scale set its own computer name prefix, and delete leftover nodes", m.Doubtful[0].Name))
	case m.Node == nil:
		return held(status.NoNode, fmt.Sprintf("no node has its provider ID or its computer name %q, so it cannot be drained", m.ComputerName))
	case len(m.localClaims) > 0 && !policy.EraseLocalVolumes:
		return held(status.LocalVolume, localVolumes(m.localClaims))
	}
	return status.Held{}, false
}

// candidates returns the members that could start, in the order of preference: those that are
// down already, then those that nothing blocks, zone by zone.
func (p *pool) candidates() []*member {
	candidates := slices.DeleteFunc(p.wanted(), func(m *member) bool {
		_, held := m.hold(p.Policy)
		return held || m.flight != nil
	})
	rank := func(m *member) int {
		switch {
		case len(m.blockers) > 0:
			return 2
		case m.down() == "":
			return 1
		}
		return 0
	}
	slices.SortFunc(candidates, func(a, b *member) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Zone, b.Zone), len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID))
	})
	return candidates
}

// held returns the members that are not current and must be left alone.
func (p *pool) held() []status.Held {
	var all []status.Held
	for _, m := range p.members {
		if held, ok := m.hold(p.Policy); ok && p.hasTarget() && m.verdict.Standing != target.Current && m.Provisioning != fleet.Creating {
			all = append(all, held)
		}
	}
	return all
}

package ledger

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Change enters a machine's new state, whoever caused it.
func (l *Ledger) Change(m Machine) {
	l.mu.Lock()
	if other := l.elsewhere[m.Set]; other != nil {
		l.elsewhere[m.Node] = other
	}
	l.mu.Unlock()
	l = l.keeper(m.Set)
	defer l.mu.Unlock()
	a := l.machines[m.Node]
	if a == nil {
		a = &account{reimages: map[Guest]int{}, appeared: time.Now()}
		a.ambiguous = l.mayAdopt(m.Set)
		l.machines[m.Node] = a
	}
	was := a.Machine
	m.Extra = m.Extra || was.Extra
	a.Machine = m
	if m.Disk != was.Disk {
		a.written, a.joined = time.Now(), false
	}
	if m.Guest != was.Guest && a.reimages[m.Guest] == 0 {
		clear(a.reimages) // it has left what it was reimaged to, and a rollback may take it there again
	}
	if m.Extra && !was.Extra {
		a.sound = true
		l.give(a, m.Guest)
	}
	if m.Plain && m.Flawed && was.Serving && !m.Serving && m.Running && !m.Busy {
		a.meddled = time.Now() // Its application has crashed, which scaleroll learns only from its next reading.
	}
	l.noteMachine(a)
	if m.Plain && m.Serving && !m.Busy {
		if l.up(a); a.started || a.proving() && !a.wiped {
			a.disrupted, a.started = false, false
			l.land(a)
		}
	}
	if a.unwatched && a.started && m.Running && !m.Busy { // Under cloudOnly, that is all the proof there is.
		a.disrupted, a.started, a.presumed = false, false, time.Now()
		l.land(a)
	}
	a.evicted = a.evicted && (was.Running || !m.Running)
	if m.Gone {
		// An instance that waits for its replacement has no mark yet.
		b := l.balance(m.Set)
		if !was.Gone && !a.deleted && (a.flight != nil || a.proving() || !was.Creating && b.raised > b.deleted+b.lost) {
			b.lost++
		}
		l.land(a)
	}
	if m.Broken {
		l.checkHurt(m)
	}
}

// Call enters a call from scaleroll, as it arrives. wanted is what the call leads towards.
func (l *Ledger) Call(verb, node string, wanted Guest) {
	l = l.keeper(node)
	l.mu.Unlock()
	l.Observe(l.rules.Look())
	var records []string
	if l.rules.Records != nil {
		records = l.rules.Records()
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.machines[node]
	l.calls = append(l.calls, Call{At: time.Now(), Verb: verb, Machine: a.String(), Image: wanted.Image})
	if l.rules.Records != nil && !l.intended(records, a.Machine, verb) && time.Since(l.tableLost) > settling {
		l.violate(3, "%s of %s was not stored before it was sent", verb, a)
	}
	if !a.presumed.IsZero() && a.flight == nil && (verb == "start" || verb == "reimage" && l.unaware(a.presumed)) {
		firstDisk := a.health.disk
		a.disrupted = true // Its flight has not ended after all.
		l.takeOff(a)
		a.health.disk = firstDisk
	}
	if a.started = verb == "start"; a.started {
		return
	}
	overtaken := l.overtaken(a)
	a.unwatched = l.withoutKubernetes(a, wanted.Image)
	if !l.unaware(a.meddled) && !a.unwatched {
		l.checkDrained(verb, a)
	}
	if !a.disrupted {
		l.takeOffUnmarked(a)
		l.checkAllowed(verb, a, wanted)
	}
	l.checkUnprotected(verb, a)
	a.drains = drains{}
	if verb == "delete" && !a.deleted {
		a.deleted = true
		l.balance(a.Set).deleted++
		l.openGap(a.Set)
	}
	if verb == "delete" && (a.proving() || a.Failed) {
		a.disrupted = true
	}
	if !a.unwatched {
		l.checkPeers(verb, a)
	}

	// 6: no needless wipe.
	needless := !a.disrupted && a.Guest == wanted || verb == "reimage" && a.reimages[wanted] > 0
	switch {
	case !needless:
	case (!a.disrupted || l.tableLost.After(a.tookOff)) && l.asksForWipe(a, wanted.Image):
		clear(a.reimages)
	case a.excused > 0:
		a.excused--
		clear(a.reimages)
	case !overtaken && !l.unaware(a.meddled):
		l.violate(6, "%s of %s, which has had %s already", verb, a, wanted.Image)
	}
	if verb == "reimage" {
		a.reimages = map[Guest]int{wanted: a.reimages[wanted] + 1}
	}
	if l.takeOff(a); verb != "delete" {
		l.give(a, wanted)
	}
	if overtaken {
		clear(a.reimages)
	}
	a.disrupted, a.wiped = true, true
}

// takeOffUnmarked begins the flight of a machine that no cordon has announced.
func (l *Ledger) takeOffUnmarked(a *account) {
	if a.flight == nil {
		a.sound = a.Serving && !a.keptOut && !a.Failed
		l.takeOff(a)
	}
}

// Failed enters that a machine's operation did not complete, so that it may be made again.
func (l *Ledger) Failed(node string) {
	l = l.keeper(node)
	defer l.mu.Unlock()
	clear(l.machines[node].reimages)
}

// checkDrained is invariant 1: drained first.
func (l *Ledger) checkDrained(verb string, a *account) {
	node, registered := l.nodes[a.Node]
	switch {
	case a.Plain, !registered && (a.disrupted || a.wiped && !a.joined || verb == "delete" && (a.proving() || a.Failed)):
	case !registered:
		l.violate(1, "%s of %s, which has no node to drain", verb, a)
	case !node.Cordoned || !node.Marked || !node.Excluded:
		l.violate(1, "%s of %s, whose node is in service", verb, a)
	case len(node.Pods) > 0:
		l.violate(1, "%s of %s, which still runs %s", verb, a, strings.Join(node.Pods, ", "))
	case len(node.Disks) > 0:
		l.checkCure(a, node, fmt.Sprintf("%s of %s, which still has the disks %s", verb, a, strings.Join(node.Disks, ", ")))
	case len(node.Overdue) > 0 && a.Running && !a.disrupted && (a.joined || !a.wiped): // No pod has run on a disk that no kubelet has.
		l.checkCure(a, node, fmt.Sprintf("%s of %s, which may still run %s", verb, a, strings.Join(node.Overdue, ", ")))
	}
	if len(node.LocalVolumes) > 0 && verb != "deallocate" && !l.policy().EraseLocalVolumes {
		l.violate(1, "%s of %s, which has the only copy of %s", verb, a, strings.Join(node.LocalVolumes, ", "))
	}
}

// checkPeers is invariant 2 for the machines that no cordon announces, and for the control plane.
func (l *Ledger) checkPeers(verb string, a *account) {
	var out []string
	for name, other := range l.machines {
		peer := other.Role == a.Role && (a.Role != "bastion" || other.Set == a.Set) && other != a && !other.Gone && !other.Creating &&
			(other.joined || other.wiped || time.Since(other.appeared) > recent) // A new machine counts once it could be seen.
		down := other.Plain && !other.Serving || !other.Plain && (!l.nodes[name].Alive || l.nodes[name].Marked)
		// After a lost table, nothing shows that it was scaleroll that stopped a machine without a node.
		forgotten := other.Plain && !other.Running && l.tableLost.After(other.tookOff)
		if peer && down && !forgotten && !l.unaware(other.meddled) && (a.Role == "control-plane" || a.Plain && (other.wiped || other.Running) && !other.Extra) {
			out = append(out, other.String())
		}
	}
	downAlready := a.disrupted || a.Role == "" && a.Plain && !a.Serving
	if slices.Sort(out); !downAlready && len(out) > 0 && (a.Role != "" || len(out) >= l.rules.MaxUnavailable) {
		l.violate(2, "%s of %s while %s is down", verb, a, strings.Join(out, " and "))
	}
}

// Resized enters a write of a set's capacity by scaleroll.
func (l *Ledger) Resized(set string, from, to int) {
	l = l.keeper(set)
	defer l.mu.Unlock()
	l.calls = append(l.calls, Call{At: time.Now(), Verb: "raise", Machine: fmt.Sprintf("%s+%d", set, to-from)})
	l.balance(set).raised += to - from
	if to <= from {
		l.violate(1, "the capacity of %s was written from %d to %d, and may only rise", set, from, to)
	}
}

// Observe enters the cluster's state, and judges what scaleroll has done to it since the last time.
func (l *Ledger) Observe(nodes []Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.nodes
	l.nodes, l.spare = l.spare, before
	clear(l.nodes)
	held := 0
	for _, node := range nodes {
		l.nodes[node.Name] = node
		if node.Marked {
			held++
		}
		l.landIfForgotten(node)
	}
	l.peak = max(l.peak, held)

	for _, node := range nodes {
		was, a := before[node.Name], l.machines[node.Name]
		if a == nil {
			continue
		}
		if node.Alive {
			l.up(a)
		}
		a.health.observe(node)
		l.followDrain(a, was, node)
		l.checkUndone(a, was, node)
		if node.Marked && a.flight == nil && !a.Gone {
			a.sound = was.Ready && !was.Cordoned && (a.sound || !l.unaware(a.presumed))
			l.takeOff(a)
		}
		switch {
		case (time.Since(l.tableLost) < recent || l.unaware(a.presumed)) && node.Marked: // A restored flight is proven again, whoever else is out.
		case node.Marked && node.Cordoned && !was.Cordoned && was.Ready && !a.disrupted && !a.proving() && !a.unwatched:
			// 2: within budget.
			if out := l.outOfService(); len(out) > l.rules.MaxUnavailable {
				l.violate(2, "%s was cordoned, and %s are out of service", node.Name, strings.Join(out, ", "))
			}
		case was.Marked && !node.Marked && was.UID == node.UID:
			// 5: done is proven.
			// After a lost table, scaleroll takes its own wipe for someone else's.
			foundDown := (!a.sound || a.evicted) && a.Disk == a.health.disk || l.tableLost.After(a.written) && a.written.After(a.tookOff)
			if a.disrupted && !foundDown && !a.Gone && !l.letGo(a) && !l.unaware(a.meddled) && (!node.Alive || !node.Ready || a.Busy) {
				l.violate(5, "%s was put back without a live kubelet", node.Name)
			}
			a.disrupted, a.served, a.unwatched = false, true, false
			if time.Now().Before(l.races.lateUntil) { // Its sender does not know of this release, and may cordon the node again.
				a.presumed = time.Now()
			}
			l.land(a)
		}
	}
}

// landIfForgotten ends a flight that has ended unwatched or is lost. Its new Node has no marks, so nobody releases it.
func (l *Ledger) landIfForgotten(node Node) {
	a := l.machines[node.Name]
	if a == nil || !a.disrupted || node.Marked || !node.Alive || !node.Ready || a.Disk == a.health.disk {
		return
	}
	if l.tableLost.After(a.tookOff) || l.outageSince(a.tookOff) && l.askedCloudOnly() {
		l.up(a)
		a.disrupted, a.presumed = false, time.Now()
		l.land(a)
	}
}

// proving reports whether a machine is one that scaleroll added, or may take for such, and has not yet left to the cluster.
func (a *account) proving() bool { return (a.Extra || a.ambiguous) && !a.served }

func (l *Ledger) outOfService() []string {
	var out []string
	for name, a := range l.machines {
		node, registered := l.nodes[name]
		stoppedByOthers := !a.Running && (!a.Busy || a.evicted) && (!node.Marked || a.evicted && l.tableLost.After(a.tookOff))
		// After a lost table, a machine without a node cannot be told from one that never had any.
		down := registered && (node.Cordoned || !node.Ready || a.Busy) || a.disrupted && (registered || !l.tableLost.After(a.tookOff))
		if down && !a.Gone && !a.Creating && !stoppedByOthers && !a.proving() && !a.Plain && !l.unaware(a.meddled) {
			out = append(out, name)
		}
	}
	slices.Sort(out)
	return out
}

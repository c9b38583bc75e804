package ledger

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// This file holds invariant 13: "up to date", "finished", "validated" and "rolled back" are said only when they are so.
// The ledger reads these claims where scaleroll stores them, and holds them against the machines.

// offer is what a scale set's model would give a new machine.
type offer struct {
	guest Guest
	// changed is when guest last changed. retargeted is when others last changed the model or the image's versions,
	// and edited when they last wrote to the set at all.
	changed, retargeted, edited time.Time
	// masked is true if the boot data has changed just after scaleroll meant to write to a set.
	// Azure shows one time for both, so without the answer to that write nothing can tell them apart.
	masked bool
}

// Offered enters what a new machine of a set would get from now on.
func (l *Ledger) Offered(set string, guest Guest) {
	l.changeOffer(set, func(l *Ledger, o *offer) {
		o.masked = o.masked || o.guest.BootData != guest.BootData && time.Since(l.meantToWrite) < settling+recent
		if o.guest != guest {
			o.guest, o.changed = guest, time.Now()
		}
	})
}

// Published enters that the versions of a set's image have changed.
func (l *Ledger) Published(set string) {
	l.changeOffer(set, func(l *Ledger, o *offer) { o.retargeted, l.promise = time.Now(), nil })
}

// Edited enters that someone else has written to a set, and whether that has changed its model.
func (l *Ledger) Edited(set string, model bool) {
	l.changeOffer(set, func(l *Ledger, o *offer) {
		if o.edited, l.promise = time.Now(), nil; model {
			o.retargeted = time.Now()
		}
	})
}

func (l *Ledger) changeOffer(set string, change func(*Ledger, *offer)) {
	l = l.keeper(set)
	defer l.mu.Unlock()
	o := l.offers[set]
	change(l, &o)
	l.offers[set] = o
}

// Destroyed enters that someone has deleted a scale set. Its size is then no longer scaleroll's to answer for.
func (l *Ledger) Destroyed(set string) {
	l = l.keeper(set)
	defer l.mu.Unlock()
	delete(l.balances, set)
}

// claims is what the ledger reads of a stored record for invariant 13.
type claims struct {
	Flights []struct{}
	Halt    *struct{}
	Survey  struct {
		Last time.Time
		Note struct{ Reason string }
	}
	Outbox []struct {
		Sequence                                int
		Event, Notice, ScaleSet, Instance, From string
	}
}

// Stored judges what a cluster's record claims for the first time, as it is written.
func (l *Ledger) Stored(text string) {
	l.noteIntents(text)
	var said claims
	// The words have no opening quote, since a search that starts with so common a character is slow.
	claimsSomething := func(word string) bool { return strings.Contains(text, word) }
	if !slices.ContainsFunc([]string{`UpToDate"`, `AwaitingRoll"`, `notice":`, `VersionQuarantined"`}, claimsSomething) || json.Unmarshal([]byte(text), &said) != nil {
		return
	}
	nodes := l.rules.Look()
	l.mu.Lock()
	defer l.mu.Unlock()
	looked, reason := said.Survey.Last, said.Survey.Note.Reason
	if said.Halt != nil {
		l.promise = nil
	}
	if !looked.Equal(l.lastLook) && len(said.Flights) == 0 {
		if reason == "UpToDate" {
			l.checkNoneBehind("up to date", looked, func(*account) bool { return false })
		}
		if reason == "UpToDate" || reason == "AwaitingRoll" {
			l.checkKept(looked)
		}
	}
	l.lastLook = looked
	l.began = cmp.Or(l.began, looked)
	for _, entry := range said.Outbox {
		if entry.Sequence <= l.lastEntry {
			continue
		}
		l.lastEntry = entry.Sequence
		switch entry.Event {
		case "Halted":
			l.blame.halted = true
			l.weigh(nodes)
		case "VersionQuarantined":
			l.weigh(nodes)
			l.checkBlame(entry.From)
		}
		switch entry.Notice {
		case "finished":
			l.checkNoneBehind("finished", looked, func(a *account) bool { return l.mayBeHeld(a, nodes) })
		case "canaryPassed":
			l.checkValidated(entry.ScaleSet + "/" + entry.Instance)
		case "rolledBack":
			l.wentBack, l.promise = true, nil
			for _, a := range l.machines {
				if a.Set == entry.ScaleSet && a.Guest.Image == entry.From && l.inSight(a, looked) && !l.mayBeHeld(a, nodes) {
					l.violate(13, "it said rolled back while %s runs %s", a, entry.From)
				}
			}
		}
	}
}

// inSight reports whether a machine is in service, and was as it is when a survey began to read.
func (l *Ledger) inSight(a *account, looked time.Time) bool {
	return !a.Gone && a.Running && !a.Busy && a.written.Before(looked.Add(-clockError)) && a.meddled.Before(looked.Add(-fresh))
}

func (l *Ledger) checkNoneBehind(claim string, looked time.Time, excused func(*account) bool) {
	for _, a := range l.machines {
		o := l.offers[a.Set]
		differs := a.Guest.Image != o.guest.Image || a.Guest.Size != o.guest.Size
		// Azure shows no boot data. What was edited before the table began, or while it was lost, cannot be known.
		knowable := !o.masked && l.tableLost.IsZero() && !l.began.IsZero() && o.changed.After(l.began)
		if claim == "up to date" && knowable && !l.policy().KeepsDisks {
			differs = differs || a.Guest.BootData != o.guest.BootData
		}
		if differs && l.inSight(a, looked) && o.changed.Before(looked.Add(-fresh-clockError)) && !excused(a) {
			l.violate(13, "it said %s while %s runs %+v, and its model has %+v", claim, a, a.Guest, o.guest)
		}
	}
}

// mayBeHeld reports whether the machine has anything for which the manual lets scaleroll leave it behind.
func (l *Ledger) mayBeHeld(a *account, nodes []Node) bool {
	skipped := slices.ContainsFunc(l.asks, func(k *ask) bool { return k.Command == "skip" && k.covers(a) })
	i := slices.IndexFunc(nodes, func(node Node) bool { return node.Name == a.Node })
	return skipped || a.skipped || !a.protected.IsZero() || a.Plain || i < 0 || len(nodes[i].LocalVolumes) > 0
}

// checkValidated judges the notice that a canary has passed validation.
func (l *Ledger) checkValidated(machine string) {
	for _, a := range l.machines {
		if a.String() == machine && !a.Gone && !a.Plain && !a.joined {
			l.violate(13, "it said that %s has passed validation, and its kubelet has not run since its wipe", a)
		}
	}
}

package ledger

import (
	"slices"
	"time"
)

// fresh is the greatest age of the reading on which a call is made, with a moment for sending it.
const fresh = 16 * time.Second

// callTimeout is how long scaleroll waits for an answer, and settling how long after that a call may take effect.
const (
	callTimeout = 10 * time.Second
	settling    = 75 * time.Second
)

// races holds what the ledger needs to tell a fault from a change that came after scaleroll's last look.
// Neither Azure nor Kubernetes can make a call conditional on another machine, or on what 'latest' is.
type races struct {
	retargeted, bootData, raise time.Time
	// second is true if there was a target to roll to before that.
	second bool
	// A call that arrives before lateUntil may have been under way for late.
	late      time.Duration
	lateUntil time.Time
}

// Meddled enters that someone else has just changed a node or its machine.
func (l *Ledger) Meddled(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.machines[node].meddled = time.Now()
	l.promise = nil
}

// Evicted enters that Azure begins to deallocate a machine, which is outside the budget from then on.
func (l *Ledger) Evicted(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.machines[node].evicted = true
}

// Retargeted enters that someone else has just changed a model, or what 'latest' is.
func (l *Ledger) Retargeted() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.races.retargeted, l.races.second = time.Now(), !l.races.retargeted.IsZero() || len(l.flights) > 0
	for _, a := range l.machines {
		a.drains = drains{} // invariant 10 holds for one target
	}
}

// EditedBootData enters that the change of a model was to its boot data.
func (l *Ledger) EditedBootData() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.races.bootData = time.Now()
}

// Delayed enters that a call, or its sender, is held up from now on.
func (l *Ledger) Delayed(by time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().After(l.races.lateUntil) {
		l.races.late = 0
	}
	if until := time.Now().Add(by + time.Second); until.After(l.races.lateUntil) {
		l.races.lateUntil = until
	}
	l.races.late += by
}

// unaware reports whether a call that arrives now may rest on a reading from before then.
func (l *Ledger) unaware(then time.Time) bool {
	return time.Since(then) <= fresh || time.Now().Before(l.races.lateUntil) && time.Since(then) <= fresh+l.races.late
}

// overtaken reports whether a call was meant for the target before the present one.
// A plain machine has no mark to show since when it has been in hand.
func (l *Ledger) overtaken(a *account) bool {
	inHandBefore := func(then time.Time) bool { return a.flight == nil || a.Plain || a.flight.Began.Before(then) }
	// scaleroll knows of a rollback at once, so only a call that was held up can be from before it.
	heldUpSince := func(k *ask) bool {
		return k.Command == "rollback" && time.Now().Before(l.races.lateUntil) && time.Since(k.accepted) <= l.races.late && inHandBefore(k.accepted)
	}
	return l.races.second && l.unaware(l.races.retargeted) && inHandBefore(l.races.retargeted) || slices.ContainsFunc(l.asks, heldUpSince)
}

// Package survey decides what starts next. A survey takes a census, finishes what earlier work has left, and then
// starts flights in the first scale set whose gates are open, as far as the budget allows.
//
// It writes the survey's progress, the rollout, the sets' targets, and new flights.
// It works on a copy of the record, which stands only if the survey had every reading that it needed.
package survey

import (
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout/census"
	"scaleroll/internal/rollout/scope"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
	"scaleroll/internal/status"
)

// Advance begins a survey if one is due, and takes the open one as far as its readings allow.
func Advance(t *turn.Turn) {
	s := &t.Rec.Survey
	full := t.Rec.BusySlots() >= max(1, s.Concurrency)
	needsSurvey := func(f *state.Flight) bool { return f.Outage.Over || redirectable(t.View, f) }
	if full && !t.Rec.AnyFlight(needsSurvey) && !t.Rec.HasQueue() && !t.Rec.AwaitsSurvey() && s.Write == nil {
		s.Open = false // No survey could start another flight.
		return
	}
	if t.Delayed(s.Pace) {
		t.WakeBy(s.NotBefore)
		return
	}
	switch {
	case followWrite(t):
	case s.Open:
		conclude(t)
	case s.Covers == t.Rec.Acknowledged && t.Now.Before(s.Due):
		t.WakeBy(s.Due)
	default:
		// The acknowledgement is stored before the readings begin, so no wake can fall between the two.
		s.Open = true
		s.Covers = t.Rec.Acknowledged
		t.Reread(&s.Pace)
	}
}

// conclude runs the open survey on a copy of the record, and adopts the copy if the survey is complete.
func conclude(t *turn.Turn) {
	progress := &t.Rec.Survey
	attempt := newSurvey(t, progress.NotBefore, census.AnyListing)
	result, complete := attempt.run()
	if freshness := attempt.freshnessNeeded(t.Rec, result); complete && freshness != census.AnyListing {
		attempt = newSurvey(t, progress.NotBefore, freshness)
		result, complete = attempt.run()
	}

	switch {
	case attempt.Failure != nil:
		nodes := t.Seen.Nodes[turn.ReadNodes{}]
		scope.EndOptions(t, !nodes.At.Before(progress.NotBefore) && !nodes.Failure.Outage())
		t.Stall(&progress.Pace, attempt.Failure)
		closeSurvey(t, 0, t.Timing.SurveyGap)
	case !attempt.reader.Postponed.IsZero():
		postpone(t, attempt.reader.Postponed)
	case !complete:
		t.Request(attempt.Out.Reads...)
	default:
		*t.Rec = *attempt.Rec
		t.Out.Actions = append(t.Out.Actions, attempt.Out.Actions...)
		t.WakeBy(attempt.Out.Wake)
		progress.Last = attempt.Since
		progress.Say(result.Note, t.Now)
		closeSurvey(t, result.Again, attempt.restTime())
	}
}

// postpone closes the open survey unanswered, until Azure's quota allows the listing that it needs.
func postpone(t *turn.Turn, until time.Time) {
	s := &t.Rec.Survey
	if s.Note.For == state.ForNothing {
		note := state.Working("The instances are listed again at %s, which leaves Azure's quota to others meanwhile.", status.Clock(until))
		s.Say(note.Ends(until), t.Now)
	}
	s.Open = false
	s.Due = until
	t.Delay(&s.Pace, min(until.Sub(t.Now), t.Timing.Poll))
	t.WakeBy(s.Due)
}

// closeSurvey ends the open survey. The next one is due after again, and not even a wake starts it before rest is over.
func closeSurvey(t *turn.Turn, again, rest time.Duration) {
	s := &t.Rec.Survey
	s.Open = false
	s.Answered = s.Covers
	s.Due = t.Now.Add(again)
	if rested := t.Now.Add(rest); rested.After(s.NotBefore) {
		s.NotBefore = rested
	}
	if s.Due.Before(s.NotBefore) || s.Covers < t.Rec.Acknowledged {
		s.Due = s.NotBefore
	}
	t.WakeBy(s.Due)
}

// restTime is the least time until the next survey. It grows with the cluster, since each survey lists every node and pod.
func (s *survey) restTime() time.Duration {
	if s.census == nil {
		return s.Timing.Poll
	}
	return s.Timing.Poll * time.Duration(max(1000, len(s.census.Nodes)*5/2, len(s.census.Pods)/3)) / 1000
}

// freshnessNeeded returns how new the listings have to be for the survey's result to stand. before is the record
// without the survey's changes. A halt, the end of a rollout and most starts are too important for an old listing.
func (s *survey) freshnessNeeded(before *state.Record, result turn.Result) census.Freshness {
	if !s.reader.Reused {
		return census.AnyListing
	}
	after := s.Rec
	hasRoster := func(set *state.Set) bool { return set.Listing.HasRoster() }
	// In a set with a roster, the nodes' heartbeats can stand in for a listing until its cost in quota is repaid.
	standsIn := func(set *state.Set) bool {
		return s.reader.Heartbeats && hasRoster(set) && s.Since.Before(set.Listing.Repaid)
	}
	startedBlindly := func(f *state.Flight) bool {
		old := before.Flight(f.VMID)
		started := old == nil || old.Phase != f.Phase || old.Failure != f.Failure
		return started && !standsIn(after.Set(f.Set))
	}
	halts := after.Halt != before.Halt || after.Halt != nil && !after.RollingBack()
	switch {
	case halts, len(after.Quarantines) > len(before.Quarantines):
		return census.NewListing
	case result.Idle(), before.Rolling && !after.Rolling:
		return census.FinalListing
	case after.AnyFlight(startedBlindly):
		return census.NewListing
	case !after.AnySet(hasRoster) && (after.Logged != before.Logged || after.Survey.Write != nil):
		return census.NewListing
	}
	return census.AnyListing
}

// ApplyOutcome tells the survey what came of one of its actions.
func ApplyOutcome(t *turn.Turn, outcome turn.Outcome) {
	s := &t.Rec.Survey
	switch change := outcome.Change.(type) {
	case turn.CallSet:
		if s.Write != nil {
			s.Write = new(*s.Write) // The stored record shares the old one.
			t.Answer(&s.Pace, &s.Write.Call, change.Call, outcome, status.Instance{ScaleSet: change.Set.Name})
		}
	case turn.CallAzure, turn.CallHook: // These belong to a flight that has ended.
	case turn.WriteRoster: // A roster is only a cache.
	default:
		if outcome.Failure != nil && outcome.Failure.Kind != fleet.Conflict {
			t.Stall(&s.Pace, outcome.Failure)
			s.Due = t.Now
		}
	}
}

package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/status"
)

// headline returns the one note that the status shows for the cluster.
func headline(rec *state.Record) state.Note {
	flying := flightNote(rec)
	back := slices.IndexFunc(rec.Sets, func(set state.Set) bool { return set.Rollback.UnderWay() })
	switch {
	case rec.Halt != nil && back < 0:
		message := sentences(rec.Halt.Message, pausedToo(rec), flying.Message)
		return state.Note{State: status.Halted, Reason: rec.Halt.Fault.Reason(), Message: message, Since: rec.Halt.Since}
	case rec.Has(state.Pause):
		pause := rec.LongestPause()
		paused := fmt.Sprintf("Paused since %s%s. Nothing starts%s.", status.Clock(pause.At), state.Because(pause.Reason), until(pause))
		note := state.Note{State: status.Paused, Reason: status.PausedByRequest, Message: sentences(paused, flying.Message), Since: pause.At}
		return note.Ends(pause.Until())
	case back >= 0:
		return rollbackNote(rec, &rec.Sets[back], progress(rec, flying))
	}
	return progress(rec, flying)
}

func sentences(parts ...string) string {
	return strings.Join(fleet.Filter(parts, func(part string) bool { return part != "" }), " ")
}

// until says when a pause ends by itself, if it does.
func until(pause state.Request) string {
	if pause.For == 0 {
		return ""
	}
	return " until " + status.Clock(pause.Until())
}

// endOf says what ends a pause.
func endOf(pause state.Request) string {
	if pause.For == 0 {
		return "resume"
	}
	return status.Clock(pause.Until()) + ", or an earlier resume"
}

func pausedToo(rec *state.Record) string {
	if !rec.Has(state.Pause) {
		return ""
	}
	if pause := rec.LongestPause(); pause.For > 0 {
		return "The cluster is paused too, until " + endOf(pause) + "."
	}
	return "The cluster is paused too, so it also needs resume."
}

// rollbackNote puts a note into the context of a set's rollback.
func rollbackNote(rec *state.Record, set *state.Set, note state.Note) state.Note {
	predatesRollback := note.State != status.Waiting || rec.Survey.Answered < rec.Wakes
	if set.Rollback.In(state.RollbackPending) && predatesRollback {
		note = state.Note{State: status.Rolling, Message: set.Rollback.Cause, Since: note.Since}
	}
	note.Message = fmt.Sprintf("Rolling scale set %s back from %s. %s", set.ID.Name, set.Rollback.From, note.Message)
	if note.State == status.Rolling {
		note.Reason = status.RollingBack
	}
	return note
}

// progress is the headline of a cluster that is neither halted nor paused.
func progress(rec *state.Record, flying state.Note) state.Note {
	survey := rec.Survey.Note
	onlyServing := !rec.AnyFlight(func(f *state.Flight) bool { return f.Active() && f.Phase != state.Serving })
	switch {
	case flying.State == status.Rolling && survey.State == status.Waiting && (rec.HasQueue() || onlyServing):
		return survey // The survey knows why the old instances do not go.
	case flying != state.Note{}:
		return flying
	case overtakenByRequest(rec):
		return state.Waiting(status.RequestPending, "The request is stored, and scaleroll acts on it within seconds.")
	}
	return cmp.Or(survey,
		state.Waiting(status.NotYetSeen, "The cluster has not been read yet. That takes a running function app, scaleroll serve or scaleroll run."))
}

// overtakenByRequest reports whether a resume, retry, approve, roll or abort has come since the last survey gave its note.
func overtakenByRequest(rec *state.Record) bool {
	note := rec.Survey.Note
	resumed := note.State == status.Paused
	retried := note.State == status.Halted && note.Reason != status.UnreadableState
	approved := note.Reason == status.AwaitingApproval && !rec.AnySet(func(set *state.Set) bool { return set.Awaiting != nil })
	unanswered := func(req state.Request) bool {
		return (req.Command == state.Roll || req.Command == state.Abort) && req.Wake > rec.Survey.Answered
	}
	return resumed || retried || approved || slices.ContainsFunc(rec.Requests, unanswered)
}

// flightNote describes the active flight that most needs attention. Without one, it returns the zero value.
func flightNote(rec *state.Record) state.Note {
	var active []*state.Flight
	for i := range rec.Flights {
		if f := &rec.Flights[i]; f.Active() && f.Phase != state.AwaitingSoak {
			active = append(active, f)
		}
	}
	if len(active) == 0 {
		return state.Note{}
	}
	rank := func(f *state.Flight) int {
		switch {
		case f.Note.State != status.Rolling:
			return 0
		case !f.InService():
			return 1
		}
		return 2
	}
	f := slices.MinFunc(active, func(a, b *state.Flight) int { return rank(a) - rank(b) })
	summary := rec.Set(f.Set).Summary
	note := f.Note
	note.Message = strings.TrimSpace(fmt.Sprintf("%s: %d of %d current. Instance %s is %s since %s. %s",
		f.Set.Name, summary.Current, summary.Total, f.Who(), f.Phase, status.Clock(f.Timer.Since), note.Message))
	if rec.Aborts(f.Who(), f.Target) {
		note.Message = "The rollout was aborted, and ends with the instances that are under way. " + note.Message
	}
	return note
}

// Blocked returns the wait that is to get a "blocked" notice, and when it will have lasted long enough for one.
// It reports false if the cluster does not wait, the wait is routine, or its notice has been sent.
func Blocked(rec *state.Record, timing policy.Timing) (wait state.Note, due time.Time, ok bool) {
	blocks := func(note state.Note) bool {
		return note.State == status.Waiting || note.Reason == status.UnreadableState
	}
	if !blocks(rec.Survey.Note) && !rec.AnyFlight(func(f *state.Flight) bool { return f.Note.State != status.Rolling }) {
		return state.Note{}, time.Time{}, false // This spares most decisions the cost of a headline.
	}
	wait = headline(rec)
	traits := wait.Reason.Traits()
	patience := timing.Idle / 2
	if traits.Slow {
		patience = 12 * timing.Idle
	}
	return wait, wait.Since.Add(patience), blocks(wait) && !traits.Routine && !slices.Contains(rec.Notified, wait.Key())
}

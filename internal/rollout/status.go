package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"scaleroll/internal/status"
)

// Status describes the cluster from its record alone.
func (r Record) Status(cluster Cluster) status.Cluster {
	n := r.headline()
	s := status.Cluster{
		Name: cluster.Name, Mode: string(cluster.Mode), State: n.State, Reason: n.Reason, Message: n.Message, Since: n.Since,
		LastLook: r.Survey.Last, NextLook: r.WakeAt, ScaleSets: []status.ScaleSet{}, Etcd: r.Etcd, Warnings: slices.Concat(cluster.Warnings, r.Warnings),
	}
	if r.Lease.Holder != "" {
		s.NextLook = r.Lease.Until
	}
	for _, state := range r.Sets {
		summary := state.Summary
		summary.Name, summary.Suspended = state.ID.Name, state.Suspended.names()
		s.ScaleSets = append(s.ScaleSets, summary)
		if r.Halt != nil && state.Suspended.any() {
			s.Message += fmt.Sprintf(" Until the halt ends, scale set %s keeps %s off.", state.ID.Name, strings.Join(summary.Suspended, " and "))
		}
	}
	for _, set := range cluster.Sets {
		if r.set(set.ID) == nil {
			s.ScaleSets = append(s.ScaleSets, status.ScaleSet{Name: set.ID.Name, Role: string(set.Role)})
		}
	}
	if r.Validation.Excused != "" {
		s.Warnings = append(s.Warnings, "the rollout continues although validation failed: "+r.Validation.Excused)
	}
	for _, f := range r.Flights {
		n := f.Note
		if f.Failure != nil {
			n.Reason, n.Message = f.Failure.Reason, f.Failure.Message
		}
		s.InFlight = append(s.InFlight, status.Flight{
			Instance: f.who(), Phase: string(f.Phase), Since: f.Since,
			From: f.Before.Image.String(), To: f.Target.Image.String(), Reason: n.Reason, Message: n.Message,
		})
	}
	if r.Halt != nil {
		s.Failure = &r.Halt.Failure
	}
	return s
}

func (r Record) headline() Note {
	flying, isFlying := r.flightNote()
	survey := r.Survey.Note
	switch {
	case r.Halt != nil:
		return Note{status.Halted, r.Halt.Reason, strings.TrimSpace(r.Halt.Message + " " + flying.Message), r.Halt.Since}
	case r.Pause != nil:
		message := fmt.Sprintf("Paused since %s%s. Nothing starts until resume. %s", clock(r.Pause.At), r.Pause.because(), flying.Message)
		return Note{status.Paused, status.PausedByRequest, strings.TrimSpace(message), r.Pause.At}
	case isFlying && flying.State == status.Rolling && survey.State == status.Waiting && r.queued():
		return survey // which knows why the queue does not move
	case isFlying:
		return flying
	case survey.State == status.Paused, survey.State == status.Halted && survey.Reason != status.UnreadableState,
		len(r.Rolls) > 0 && r.Rolls[len(r.Rolls)-1].Wake > r.Survey.Answered:
		return waiting(status.RequestPending, "The request is stored, and the next look acts on it.")
	default:
		return cmp.Or(survey, waiting(status.NotYetSeen, "The cluster has not been read yet. The sweep starts that within 30 seconds."))
	}
}

// flightNote describes the active flight that most needs attention.
func (r Record) flightNote() (Note, bool) {
	active := slices.DeleteFunc(slices.Clone(r.Flights), func(f Flight) bool { return f.Failure != nil })
	if len(active) == 0 {
		return Note{}, false
	}
	idleness := func(f Flight) int {
		switch {
		case f.Note.State != status.Rolling:
			return 0
		case f.Phase != Queued && f.Phase != Serving:
			return 1
		}
		return 2
	}
	f := slices.MinFunc(active, func(a, b Flight) int { return idleness(a) - idleness(b) })
	summary := r.set(f.Set).Summary
	n := f.Note
	n.Message = strings.TrimSpace(fmt.Sprintf("%s: %d of %d current. Instance %s is %s since %s. %s",
		f.Set.Name, summary.Current, summary.Total, f.who(), f.Phase, clock(f.Since), n.Message))
	return n, true
}

// Package report turns a record into what operators read: the status, its headline, and the sentences that
// several decisions share. It writes nothing. No decision depends on a reason or a message that it returns.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/status"
)

// Status describes the cluster from its record alone.
func Status(rec state.Record, cluster policy.Cluster) status.Cluster {
	note := headline(&rec)
	s := status.Cluster{
		Name: cluster.Name, Mode: string(cluster.Mode), Labels: cluster.Labels, NeedsPerson: needsPerson(&rec, note),
		State: note.State, Reason: note.Reason, Message: note.Message, Since: note.Since, Until: note.Until,
		Rollout: rollout(&rec, note), LastLook: rec.Survey.Last, NextLook: rec.WakeAt,
		ScaleSets: []status.ScaleSet{}, Etcd: rec.Etcd, Warnings: slices.Concat(cluster.Warnings, rec.Warnings),
	}
	if rec.Lease.Holder != "" {
		s.NextLook = rec.Lease.Until
	}
	for _, set := range rec.Sets {
		summary := ScaleSet(&set, set.Summary)
		s.ScaleSets = append(s.ScaleSets, summary)
		if rec.Halt != nil && set.Suspended.Any() {
			s.Message += fmt.Sprintf(" Until the halt ends, scale set %s keeps %s off.",
				set.ID.Name, strings.Join(summary.Suspended, " and "))
		}
	}
	if note.State == status.Paused {
		s.Message += " To go on, run " + status.CommandLine(string(state.Resume), cluster.Name) + "."
	}
	for _, set := range cluster.Sets {
		if rec.Set(set.ID) == nil {
			s.ScaleSets = append(s.ScaleSets, status.ScaleSet{Name: set.ID.Name, Role: string(set.Role)})
		}
	}
	if rec.Validation.Excused != "" {
		s.Warnings = append(s.Warnings, "the rollout continues although validation failed: "+rec.Validation.Excused)
	}
	s.InFlight = slices.Grow(s.InFlight, len(rec.Flights))
	for i := range rec.Flights {
		s.InFlight = append(s.InFlight, flight(&rec.Flights[i]))
	}
	for _, req := range rec.Requests {
		s.Requests = append(s.Requests, Request(req))
	}
	if rec.Halt != nil {
		s.Failure = &rec.Halt.Failure
	}
	return s
}

// needsPerson reports whether the cluster stays as the headline says until somebody acts.
func needsPerson(rec *state.Record, headline state.Note) bool {
	switch {
	case rec.Has(state.Pause) && rec.LongestPause().Until().IsZero():
		return true
	case headline.State == status.Halted:
		return headline.Reason != status.RolledBack
	}
	return headline.State != status.Paused && headline.Reason.Traits().NeedsPerson
}

// Next returns the headline of a record that a rehearsal has left.
func Next(rec *state.Record) status.Next {
	note := headline(rec)
	return status.Next{State: note.State, Reason: note.Reason, Message: note.Message, Until: note.Until}
}

func flight(f *state.Flight) status.Flight {
	note := f.Note
	if f.Failure != nil {
		note = state.Note{Reason: f.Failure.Fault.Reason(), Message: f.Failure.Message}
	}
	return status.Flight{
		Instance: f.Who(), Phase: string(f.Phase), Since: f.Timer.Since, Until: note.Until,
		Failed: f.Failure != nil, From: f.Ran(), To: f.Target.Image.String(),
		Reason: note.Reason, Message: note.Message, Steps: f.Steps,
	}
}

// ScaleSet adds what the record knows of a scale set to a survey's summary of it.
func ScaleSet(set *state.Set, summary status.ScaleSet) status.ScaleSet {
	summary.Name = set.ID.Name
	summary.Suspended = set.Suspended.Names()
	summary.AwaitsApproval = set.Awaiting != nil
	if set.ManageImage {
		summary.Taken = set.Taken.String()
		summary.Previous = set.Previous.String()
	}
	if back := set.Rollback; back != nil {
		summary.Rollback = &status.Rollback{From: back.From.String(), To: back.To.String(), State: string(back.State)}
	}
	if canary := set.Canary; canary != nil && !canary.Until.IsZero() {
		summary.Canary = &status.Canary{
			Instance: canary.Instance, Until: canary.Until, Passed: canary.Passed, Untested: canary.Untested,
		}
		if canary.Passed && canary.Untested {
			summary.Warnings = append(slices.Clone(summary.Warnings),
				fmt.Sprintf("the canary %s is untested: no workload ran on it during its soak", canary.Instance))
		}
	}
	return summary
}

func rollout(rec *state.Record, headline state.Note) *status.Rollout {
	if !rec.Rolling {
		return nil
	}
	urgent := func(req state.Request) bool { return req.UrgentAt(rec.Survey.Last) }
	rollout := &status.Rollout{
		Began: rec.Rollout.Began, Actor: cmp.Or(rec.Rollout.Actor, state.Self), Cause: rec.Rollout.Cause,
		Urgent: slices.ContainsFunc(rec.Requests, urgent),
	}
	if headline.State == status.Rolling || headline.Reason.Traits().Scheduled {
		rollout.EstimatedFinish = rec.Rollout.Finish
	}
	return rollout
}

package flight

import (
	"cmp"
	"slices"

	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout/report"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
	"scaleroll/internal/rollout/version"
	"scaleroll/internal/status"
)

const addingInstances = "Azure is adding instances."

// stepSurge raises the capacity once for all of the set's flights that need an instance.
// The flight that made the call follows it, and hands out the newcomers.
func stepSurge(t *turn.Turn, f *state.Flight) {
	switch follow(t, f) {
	case turn.Succeeded:
		f.Call.LoseTrace(false) // The operation does not name the instances that it made. Only a listing does.
		t.Reread(&f.Pace)
	case turn.Unknown, turn.Repeat, turn.Failed:
		handOut(t, f)
	case turn.Unsent:
		raising := func(other *state.Flight) bool { return other.Call.Exists() }
		aboutToSurge := func(other *state.Flight) bool {
			return other.Set == f.Set && other.Route == state.SurgeRoute && other.Phase == state.Saving
		}
		switch {
		case slices.ContainsFunc(surging(t.Rec, f.Set), raising):
			t.Wait(&f.Pace, t.Timing.Poll, state.Working(addingInstances))
		case t.Rec.AnyFlight(aboutToSurge):
			t.Delay(&f.Pace, t.Timing.Poll/4) // One write is to serve them all.
		default:
			raise(t, f)
		}
	}
}

// surging returns the flights of a set that need an instance.
func surging(rec *state.Record, set fleet.SetID) (flights []*state.Flight) {
	for i := range rec.Flights {
		f := &rec.Flights[i]
		if f.Set == set && f.Phase == state.Surging && f.Active() {
			flights = append(flights, f)
		}
	}
	return flights
}

func raise(t *turn.Turn, f *state.Flight) {
	stored := t.Rec.Set(f.Set)
	if t.Now.Before(stored.Capacity.Retry) {
		t.Wait(&f.Pace, stored.Capacity.Retry.Sub(t.Now), report.Shortage(stored))
		return
	}
	// The model is read first. An instance that is added after that changes its ETag, and fails the write.
	set, ok := confirmNewcomerTarget(t, f)
	if !ok {
		return
	}
	instances, ok := needListingSinceModel(t, f)
	if !ok {
		return
	}
	if !f.Deleted {
		stored.Capacity.Know(instances)
	} else if newcomers := stored.Capacity.Newcomers(instances); len(newcomers) > 0 {
		// Autoscale has refilled the set already, perhaps before the target's version was published.
		filler := newcomers[0]
		if newcomer := pair(t, f, filler, nil); !filler.Image.Floats() && !f.Target.ShownBy(filler) {
			newcomer.PredateTarget()
		}
		return
	}

	flights := surging(t.Rec, f.Set)
	for _, other := range flights {
		listed := slices.ContainsFunc(instances, func(i fleet.Instance) bool { return i.VMID == other.VMID })
		if !listed && !other.Deleted && len(instances) >= set.Capacity {
			Gone(t, other) // Someone else has deleted it, so it needs no replacement.
			t.Reread(&f.Pace)
			return
		}
	}
	for _, other := range flights {
		other.Surge.Pending = true
	}
	f.Call = t.Intend(state.Call{}, fleet.Raise)
	call := fleet.SetCall{Verb: fleet.Raise, Set: f.Set, ETag: set.ETag, Capacity: set.Capacity + len(flights)}
	t.CallSet(f.VMID, f.Call, call)
	t.Reread(&f.Pace)
}

// confirmNewcomerTarget reports true if a new instance would get the flight's target.
// A gap has to be filled with whatever the model names by now, so there the flight's target follows the model.
func confirmNewcomerTarget(t *turn.Turn, f *state.Flight) (fleet.ScaleSet, bool) {
	if !f.Deleted {
		return confirmTarget(t, f, fleet.Instance{})
	}
	model, ok := needModel(t, f)
	if !ok {
		return model.Set, false
	}
	version.NoteModel(t, model)
	delivered, hold := version.Delivered(t.View, model, f.Policy)
	b := t.Batch(t.Now.Add(-t.Timing.Fresh))
	hold = cmp.Or(version.ReadQuarantine(b).Hold(delivered.Image), hold)
	if !awaitBatch(b, f) {
		return model.Set, false
	}
	if hold.Applies() {
		note := state.Waiting(hold.Reason, "The deleted instance is not replaced yet, because %s.", hold.Why)
		t.Wait(&f.Pace, t.Timing.Recheck, note.WaitsFor(state.ForOutside))
		return model.Set, false
	}
	for _, other := range surging(t.Rec, f.Set) {
		if other.Deleted && !delivered.Same(other.Target) {
			logNewTarget(t, other, delivered)
			other.Retarget(delivered)
		}
	}
	return model.Set, true
}

// handOut finds the instances that the flight's raise has made, and gives one to each flight that the raise was for.
func handOut(t *turn.Turn, f *state.Flight) {
	call, capacity := f.Call, &t.Rec.Set(f.Set).Capacity
	var newcomers []fleet.Instance
	refused := call.State == state.Void && call.RequestID == ""
	if !refused {
		instances, ok := needListing(t, f)
		if !ok {
			return
		}
		// Where no instance is known, they may all belong to a new scale set of the same name.
		if !slices.ContainsFunc(instances, func(i fleet.Instance) bool { return capacity.Known.Contains(i.VMID) }) {
			if _, ok := needModel(t, f); !ok {
				return
			}
		}
		// Overprovisioning makes more instances than were asked for, and keeps the first that succeed.
		newcomers = capacity.Newcomers(instances)
		if slices.ContainsFunc(newcomers, fleet.Instance.Busy) && call.Timer.Elapsed(t.Now) < f.Policy.OperationTimeout {
			t.Wait(&f.Pace, t.Timing.SurveyGap, state.Working(addingInstances))
			return
		}
	}

	short := lacksCapacity(call)
	if short {
		noteShortage(t, f.Set, call.Failure.Error())
	}
	takenBack := capacity.TakenBack + 1 // One raise counts once, however many instances it lost.
	for _, other := range surging(t.Rec, f.Set) {
		if !other.Surge.Pending {
			continue
		}
		other.Surge.Pending = false
		other.Ended = f.Ended
		other.Call = state.Call{}
		if len(newcomers) > 0 {
			instance := newcomers[0]
			newcomers = newcomers[1:]
			if !short || instance.Provisioning != fleet.Failed {
				pair(t, other, instance, call.Failure)
				continue
			}
			withdraw(t, beginNewcomer(t, other, instance)) // An allocation that failed leaves an instance behind.
		}
		goWithoutNewcomer(t, other, call, takenBack)
	}
}

func lacksCapacity(call state.Call) bool { return call.Failure != nil && call.Failure.LacksCapacity() }

// goWithoutNewcomer decides what becomes of a flight for which the raise has brought no instance.
func goWithoutNewcomer(t *turn.Turn, f *state.Flight, raise state.Call, takenBack int) {
	failure, short := raise.Failure, lacksCapacity(raise)
	deniedForLong := failure != nil && failure.Kind == fleet.Forbidden && t.Now.Sub(f.Note.Since) > f.Policy.OperationTimeout
	switch {
	case short && !f.Deleted:
		Release(t, f, failure.Error())
	case raise.State == state.Untraceable && !f.Deleted:
		t.Rec.Set(f.Set).Capacity.TakenBack = takenBack
		Release(t, f, "the extra instance was removed before it was seen")
	case raise.State == state.Void && !short && (failure.Kind == fleet.Rejected || deniedForLong):
		fail(t, f, state.OperationFailed, failure, "got no replacement: "+failure.Error())
	case failure != nil && failure.Kind != fleet.Conflict:
		t.Stall(&f.Pace, failure)
	default:
		t.Delay(&f.Pace, t.Timing.SurveyGap)
	}
}

// noteShortage keeps a set from growing for a while.
func noteShortage(t *turn.Turn, set fleet.SetID, why string) {
	t.Rec.Set(set).Capacity.RunShort(why, t.Now.Add(t.Timing.Idle/2))
}

// pair gives the flight its newcomer, and returns the newcomer's flight. failure is the error of the raise, if it had one.
func pair(t *turn.Turn, f *state.Flight, instance fleet.Instance, failure *fleet.Failure) *state.Flight {
	newcomer := beginNewcomer(t, f, instance)
	if instance.Provisioning == fleet.Failed {
		newcomer.Surge.Cause = failure
	}
	newcomer.Surge.Keep = f.Deleted
	f.Surge.Partner = instance.VMID
	Next(t, f)
	t.Reread(&f.Pace)
	return newcomer
}

// beginNewcomer starts the flight of a new instance that takes the place of an old one.
func beginNewcomer(t *turn.Turn, old *state.Flight, instance fleet.Instance) *state.Flight {
	capacity := &t.Rec.Set(old.Set).Capacity
	capacity.Known = capacity.Known.With(instance.VMID)
	f := state.Flight{
		Set: old.Set, Instance: instance.ID, VMID: instance.VMID, Name: instance.ComputerName,
		Zone: old.Zone, Role: old.Role, Flexible: old.Flexible, Spot: old.Spot, Witness: old.Witness,
		Policy: old.Policy, Target: old.Target, Began: t.Now, Ended: old.Ended, Outage: state.Outage{Seen: old.Outage.Seen},
		Surge: state.Surge{Partner: old.VMID, Origin: cmp.Or(old.Surge.Origin, old.VMID), Newcomer: true},
		Before: state.Before{
			Image: old.Before.Image, Healthy: true, Checked: old.Before.Checked, Failed: old.Before.Failed,
			HealthExtension: old.Before.HealthExtension, BrokenDaemons: old.Before.BrokenDaemons, Kubelet: old.Before.Kubelet,
		},
	}
	if instance.Created.Before(t.Rec.Set(old.Set).Lineage.Changed) {
		f.PredateTarget()
	}
	f.Deliver(false)
	Begin(t, &f, state.JoinRoute)
	t.Log(status.Entry{
		Event: status.InstanceStarted, Instance: f.Who(), To: f.Target.Image.String(),
		Message: "added in the place of " + old.Who().String(),
	})
	t.Newcomers = append(t.Newcomers, f)
	return &t.Newcomers[len(t.Newcomers)-1]
}

package flight

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// Release ends a flight whose instance was never disrupted, or cannot be finished. The node goes back into service.
func Release(t *turn.Turn, f *state.Flight, why string) {
	f.GiveUp(why, t.Now)
	t.Reread(&f.Pace)
}

// Gone moves on a flight whose instance Azure no longer has.
func Gone(t *turn.Turn, f *state.Flight) {
	tellPartnerGone(t, f)
	if deleting(f) {
		f.Delete()
		Next(t, f)
	} else {
		f.Vanish(t.Now)
	}
	t.Reread(&f.Pace)
}

// stepRelease undoes the marks and then closes the row, so a hash is never recorded for a marked node.
func stepRelease(t *turn.Turn, f *state.Flight) {
	if !awaitSkippedIdle(t, f) || !undoHooks(t, f) || !ensureUnmarked(t, f) || !closeRow(t, f) {
		return
	}
	// A landing restarts the survey that is reading. With many flights, no survey would ever end.
	soon := t.Now.Add(time.Millisecond)
	if t.Rec.Survey.Open && !t.Rec.Survey.NotBefore.After(soon) {
		t.WakeBy(soon)
		return
	}
	land(t, f)
}

// awaitSkippedIdle keeps a skipped instance cordoned while an operation that may wipe it is still running.
// It reports true once there is none.
func awaitSkippedIdle(t *turn.Turn, f *state.Flight) bool {
	if !f.Skipped || f.Deleted {
		return true
	}
	instance, ok := turn.Need(t, f, t.Seen.Instance, instanceRead(f))
	if ok && instance != nil && instance.VMID == f.VMID && instance.Busy() {
		t.Wait(&f.Pace, t.Timing.Fresh, busy("It is skipped, and is released when Azure's operation on it has ended."))
		return false
	}
	return ok
}

// closeRow writes the hash, or takes back the owed reimage, and reports true once a reading shows that. It writes
// even if the row looks right, to spend the ETag on which a former holder's write may still arrive.
func closeRow(t *turn.Turn, f *state.Flight) bool {
	if !f.Delivered && !f.RowTouched {
		return true
	}
	row, ok := needRow(t, f)
	if !ok || row.Landed.Equal(f.Began) {
		return ok
	}
	row.Landed = f.Began
	row.Owed = f.Before.Owed
	if f.Route == state.RejoinRoute {
		row.Outage = time.Time{} // It gets one attempt.
	}
	if f.Delivered {
		delivered := f.Target
		if !f.NewDisk && !f.Surge.Newcomer && f.Policy.Reimage != policy.Never {
			delivered.Doubts = row.Target.Doubts // Only a new disk gets the boot data.
		}
		row.Stamp = delivered.Stamp(f.Disk)
		row.Rolled = t.Now
		row.Substitute = f.Before.Failed
		row.Outage = time.Time{}
		if f.CloudOnly() && f.Route == state.ReimageRoute && f.NewDisk {
			row.Outage = f.Outage.Seen
			row.Boot = f.Boot
			row.Forget = f.Forget
		} else {
			row.Saved = state.Saved{}
		}
	}
	if f.PredatesTarget() {
		row.Stamp = target.Stamp{} // The next survey judges it by what it shows.
	}
	writeRow(t, f, row)
	return false
}

// land ends the flight, and notes what the next survey has to know of it.
func land(t *turn.Turn, f *state.Flight) {
	f.Enter(state.Landed, t.Now)
	took := t.Now.Sub(f.Began).Round(time.Second)
	entry := status.Entry{Event: status.InstanceReleased, Instance: f.Who(), Message: f.Released, Steps: f.Steps}
	switch {
	case f.Deleted:
		entry.Event = status.InstanceDeleted
		entry.From = f.Ran()
		entry.Message = cmp.Or(f.Released, fmt.Sprintf("replaced after %v", took))
	case f.Delivered:
		entry.Event = status.InstanceDone
		entry.From = f.Ran()
		entry.To = f.Target.Image.String()
		entry.Message = fmt.Sprintf("healthy on the new version after %v (hash %s)", took, f.Target.Hash())
		if f.CloudOnly() {
			entry.Message = fmt.Sprintf("Azure shows it with hash %s after %v; it was neither drained nor validated", f.Target.Hash(), took)
		}
		noteDelivery(t, f, took)
	}
	if f.Delivered || f.Deleted {
		t.Rec.Set(f.Set).Undefer(f.VMID)
		noteReturn(t, f)
	}
	// A survey can bring its last listing up to date from the rows, but only for an instance that was wiped in place.
	if !f.Delivered || f.Surge.Newcomer {
		t.Rec.Set(f.Set).Listing.Wrong = true
	}
	changedCluster := f.Delivered || f.Deleted && !f.Surge.Newcomer
	if changedCluster && (f.HasNode() || f.Before.Checked) && !f.Before.ClusterUnhealthy {
		t.Rec.Validation.Owe(f)
	}
	t.Log(entry)
}

// noteReturn notes the first instance that a rollback has taken off the bad version.
func noteReturn(t *turn.Turn, f *state.Flight) {
	set := t.Rec.Set(f.Set)
	back := set.Rollback
	if back.OnTrial() && !back.Returned.Running() && (back.LeadsTo(f.Target) || f.Deleted && back.Leaves(f.Target)) {
		set.EditRollback(func(b *state.Rollback) {
			b.Returned.Start(t.Now)
			b.First = f.VMID
		})
	}
}

// noteDelivery starts the interval, and makes the instance the canary if its target still needs one.
func noteDelivery(t *turn.Turn, f *state.Flight, took time.Duration) {
	t.Rec.Survey.IntervalEnds = t.Now.Add(f.Policy.Interval)
	set := t.Rec.Set(f.Set)
	set.Capacity.TakenBack = 0
	if i := slices.IndexFunc(f.Steps, func(step status.Step) bool { return step.Phase == string(state.AwaitingSoak) }); i >= 0 {
		took -= time.Duration(f.Steps[i].Seconds * float64(time.Second))
	}
	set.TimeFlight(took)
	if f.Before.Healthy && !set.Canary.Tries(f.Target) && !state.IsFor(set.Proven, f.Target) {
		set.Canary = &state.Canary{Landing: f.Landing(), Landed: t.Now, Excused: f.Before.BrokenDaemons, Hurried: f.CloudOnly()}
	}
	t.Rec.ForgetNotices(cmp.Or(f.Surge.Origin, f.VMID))
}

package flight

import (
	"cmp"
	"fmt"

	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
	"scaleroll/internal/rollout/version"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// confirmTarget resolves the target again, and reports true if the flight's next call still leads there.
// If it does not, an instance that has only been drained is released, and a disrupted one waits or is retargeted.
func confirmTarget(t *turn.Turn, f *state.Flight, instance fleet.Instance) (fleet.ScaleSet, bool) {
	b := t.Batch(t.Now.Add(-t.Timing.Fresh))
	version.ReadQuarantine(b) // It is read at the same time as the model, not after it.
	since := b.Since
	if f.Phase == state.Surging {
		since = t.Now.Add(-t.Timing.Poll) // A raise needs the present ETag.
	}
	model, ok := t.RecentModel(f.Set, since)
	if !ok || t.Rec.Set(f.Set).Replaced(model.Set) {
		model, ok = needModel(t, f)
	}
	if !ok {
		return model.Set, false
	}
	version.NoteModel(t, model)
	version.NoteNewest(t, model, f.Policy)

	rules := f.Policy
	if f.Disrupted() {
		rules = rules.Unmanaged()
	}
	delivered, hold := version.Delivered(t.View, model, rules)
	preferred, choice := version.Resolve(b, model, rules)
	// An instance that has lost its old disk is finished on its version, whatever has become known of that version since.
	lostDisk := f.Disrupted() && delivered.Image.Is(f.Target.Image) && (!f.Untouched(instance) || f.ReimageSent)
	offered, listed := model.Catalog.Find(func(v fleet.Version) bool { return v.Name == delivered.Image.Version })
	if listed && !hold.Applies() && !lostDisk {
		hold = version.ReadHold(b, model, rules.Unmanaged(), offered)
	}
	if !awaitBatch(b, f) {
		return model.Set, false
	}

	refusal := policy.RefuseSet(model.Set, f.Policy)
	switch {
	case f.Disrupted() && hold.Applies():
		note := state.Waiting(hold.Reason, "The instance stays drained, because %s.", hold.Why)
		t.Wait(&f.Pace, t.Timing.Fresh, note.Ends(hold.Until).WaitsFor(state.ForOutside))
	case f.Disrupted() && !delivered.Same(f.Target):
		retarget(t, f, model, instance, delivered)
	case !f.Disrupted() && refusal != nil:
		Release(t, f, refusal.Message)
	case !f.Disrupted() && (hold.Applies() || choice.Hold.Applies()):
		Release(t, f, cmp.Or(hold.Why, choice.Hold.Why))
	case !f.Disrupted() && (!delivered.Same(f.Target) || !preferred.Same(f.Target)):
		Release(t, f, "the target has changed")
	default:
		if f.Phase == state.Updating {
			f.Target = delivered // The instance gets the extensions that the model has now, and its row must say so.
		}
		return model.Set, true
	}
	return model.Set, false
}

// awaitBatch reports true if the batch is complete. If one of its readings has failed, it stalls the flight.
func awaitBatch(b *turn.Batch, f *state.Flight) bool {
	if b.Failure != nil {
		b.Stall(&f.Pace, b.Failure)
	}
	return b.Complete()
}

// retarget turns a disrupted instance towards a new target.
func retarget(t *turn.Turn, f *state.Flight, model turn.Model, instance fleet.Instance, to target.Target) {
	row, ok := needRow(t, f)
	if !ok {
		return
	}
	// If the change was taken back before the disk was touched, a wipe would be for nothing.
	// The update has altered the instance's flag and its row since, so both are judged as they were before.
	row.Owed = f.Before.Owed
	instance.ModelPending = f.Before.ModelPending
	set := t.Rec.Set(f.Set)
	verdict := target.Judge(to, model.Set.Model, set.Lineage, instance, row.Stamp)
	spared := verdict.Standing != target.Stale && f.Untouched(instance) && !f.ReimageSent

	needsCanary := !f.Policy.Strategy.Lockstep() && !state.IsFor(set.Proven, to)
	if !spared && needsCanary && triedByAnother(t.Rec, f, to) {
		note := state.Waiting(status.AwaitingCanary, "The target has changed to %s, which another instance tries first.", to.Image)
		t.Wait(&f.Pace, t.Timing.Fresh, note.WaitsFor(state.ForOutside))
		return
	}

	logNewTarget(t, f, to)
	f.Retarget(to)
	if spared {
		f.Spare(t.Now)
	} else {
		f.Enter(state.Draining, t.Now)
	}
}

// triedByAnother reports whether another instance is on its way to the target, soaks on it, or has failed on it.
func triedByAnother(rec *state.Record, f *state.Flight, to target.Target) bool {
	set := rec.Set(f.Set)
	flying := rec.AnyFlight(func(other *state.Flight) bool { return other.VMID != f.VMID && other.Target.Same(to) })
	failed := rec.Halt != nil && rec.Halt.Target.Same(to) && !set.Rollback.LeadsTo(to)
	return flying || set.Canary.Tries(to) || failed
}

func logNewTarget(t *turn.Turn, f *state.Flight, to target.Target) {
	t.Log(status.Entry{
		Event: status.TargetChanged, Instance: f.Who(), From: f.Target.Image.String(), To: to.Image.String(),
		Message: fmt.Sprintf("the target changed from hash %s to %s", f.Target.Hash(), to.Hash()),
	})
}

// needInstanceOnTarget reads an instance that has been given its target, and fails the flight if it runs something else.
func needInstanceOnTarget(t *turn.Turn, f *state.Flight) (fleet.Instance, bool) {
	instance, ok := needInstance(t, f)
	if ok && spotEvicted(f, instance) {
		handleSpotEviction(t, f)
		return instance, false
	}
	if !ok || f.Target.ShownBy(instance) {
		return instance, ok
	}
	model, ok := needModel(t, f)
	if !ok {
		return instance, false
	}
	// 'latest' can move between the last check and the reimage. The instance is then credited
	// with the version that it runs, and with nothing else of the newer target.
	version.NoteModel(t, model)
	latest, _ := version.Delivered(t.View, model, f.Policy)
	moved := f.Target
	moved.Image = latest.Image
	if model.Set.Model.Image.Floats() && instance.Image.Newer(f.Target.Image) {
		moved.Image = instance.Image // It may have moved once more since then.
	}
	if f.PredatesTarget() && !instance.Image.Floats() {
		moved.Image, moved.Size = instance.Image, instance.Size
	}
	if moved.ShownBy(instance) {
		logNewTarget(t, f, moved)
		f.Credit(moved)
		return instance, true
	}
	fail(t, f, state.WrongImage, nil, fmt.Sprintf("runs %s on %s after its roll, not %s on %s",
		instance.Image, instance.Size, f.Target.Image, f.Target.Size))
	return instance, false
}

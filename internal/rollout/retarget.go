package rollout

import (
	"fmt"
	"slices"

	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// resolve works out a set's target from a reading of its model, and notes the model's edits.
func (t *turn) resolve(model Model, policy Policy) (target.Target, target.Choice) {
	state := t.rec.set(model.Set.ID)
	state.Lineage = state.Lineage.After(model.Set.Model, t.now)
	state.Source = model.Set.Model.Image.Source

	choice := target.Follow(model.Set, model.Catalog)
	if policy.ManageImage {
		choice = target.Manage(model.Set, model.Catalog, state.OwnPin)
	}
	return target.New(model.Set.Model, choice.Image, state.Lineage, policy.RollOnExtensionChange), choice
}

// model reads the flight's model. One recent reading serves all of a set's flights.
func (t *turn) model(f *Flight) (Model, bool) {
	read := ReadModel{Set: f.Set}
	if recent := t.seen.Models[read]; t.now.Sub(recent.At) <= t.timing.Fresh && t.rec.active() > 1 &&
		recent.Failure == nil && recent.Value.CatalogFailure == nil && f.Phase != Verifying && f.Phase != Surging {
		return recent.Value, true
	}
	model, ok := need(t, f, t.seen.Models, read)
	if ok && model.CatalogFailure != nil {
		t.stall(&f.Pace, model.CatalogFailure)
		return model, false
	}
	return model, ok
}

// onTarget resolves the target again, and reports true if the flight's next call still leads there.
func (t *turn) onTarget(f *Flight, instance fleet.Instance) (fleet.ScaleSet, bool) {
	model, ok := t.model(f)
	if !ok {
		return model.Set, false
	}
	delivered, choice := t.resolve(model, f.Policy.following())

	if !f.disrupted() {
		preferred, _ := t.resolve(model, f.Policy)
		switch refusal, refused := refuseSet(model.Set, f.Policy); {
		case refused:
			t.release(f, refusal.Message)
		case choice.Hold != "":
			t.release(f, choice.Hold)
		case !delivered.Same(f.Target), !preferred.Same(f.Target):
			t.release(f, "the target has changed")
		default:
			f.noteExtensions(delivered)
			return model.Set, true
		}
		return model.Set, false
	}

	switch {
	case choice.Hold != "":
		t.wait(&f.Pace, t.timing.Recheck, waiting(status.ImageNotReady, "The instance stays drained, because %s.", choice.Hold))
	case delivered.Same(f.Target):
		f.noteExtensions(delivered)
		return model.Set, true
	default:
		t.retarget(f, model, instance, delivered)
	}
	return model.Set, false
}

// noteExtensions keeps the stamp true: an instance gets the extensions that the model has at its update.
func (f *Flight) noteExtensions(delivered target.Target) {
	if f.Phase == Updating {
		f.Target = delivered
	}
}

// retarget turns a disrupted instance towards a new target.
func (t *turn) retarget(f *Flight, model Model, instance fleet.Instance, to target.Target) {
	row, ok := need(t, f, t.seen.Row, ReadRow{VMID: f.VMID})
	if !ok {
		return
	}
	// If the change was taken back before the disk was touched, a wipe would be for nothing.
	// The update has altered the flag and the row since, so the instance is judged as it was.
	row.Owed, instance.ModelPending = f.Before.Owed, f.Before.ModelPending
	verdict := target.Judge(to, model.Set.Model, t.rec.set(f.Set).Lineage, instance, row.Stamp)
	spared := verdict.Standing != target.Stale && f.untouched(instance) && !f.Erasing

	isCanary := func(other Flight) bool { return other.VMID != f.VMID && other.Target.Same(to) }
	if !spared && !f.Policy.Strategy.lockstep() && !isFor(t.rec.set(f.Set).Proven, to) && slices.ContainsFunc(t.rec.Flights, isCanary) {
		t.wait(&f.Pace, t.timing.Fresh, waiting(status.AwaitingCanary, "The target has changed to %s, which another instance tries first.", to.Image))
		return
	}

	t.changeTarget(f, to)
	if spared {
		f.Released = "the change was taken back before its disk was touched"
		f.enter(Starting, t.now)
	} else {
		f.enter(Draining, t.now)
	}
}

func (t *turn) changeTarget(f *Flight, to target.Target) {
	t.log(status.Entry{
		Event: status.TargetChanged, Instance: f.who(), From: f.Target.Image.String(), To: to.Image.String(),
		Message: fmt.Sprintf("the target changed from hash %s to %s", f.Target.Hash(), to.Hash()),
	})
	f.Target, f.Delivered, f.Wiped, f.Released, f.Before.UpdateSuffices = to, false, false, "", false
}

package rollout

import (
	"fmt"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// Pin is a write of the target's image to a model.
type Pin struct {
	Set     fleet.SetID   `json:"set"`
	Target  target.Target `json:"target"`
	Timeout time.Duration `json:"timeout"`
	Call    Call          `json:"call"`
}

// pin stores the intent to write the model. The write carries the ETag that the survey read,
// so it cannot undo another writer's change, however late it arrives.
func (l *look) pin(p *pool) {
	var last Call
	if old := l.lastPin; old != nil && old.Set == p.ID && old.Target.Same(p.target) {
		last = old.Call
	}
	pin := Pin{Set: p.ID, Target: p.target, Timeout: p.Policy.OperationTimeout, Call: l.intend(last, fleet.Pin)}
	state := l.rec.set(p.ID)
	state.OwnPin, state.Lineage = p.target.Image, state.Lineage.Expecting()
	l.beginRollout(p)
	l.rec.Survey.Pin = &pin
	l.act(&l.rec.Survey.Pace, "", PinImage{Call: pin.Call.ID, Set: p.ID, Image: p.target.Image, ETag: p.model.Set.ETag})
}

func (t *turn) pinAnswered(change PinImage, outcome Outcome) {
	if s := &t.rec.Survey; s.Pin != nil {
		s.Pin = new(*s.Pin)
		t.answered(&s.Pace, &s.Pin.Call, change.Call, outcome, status.Instance{ScaleSet: change.Set.Name})
	}
}

// pinning follows the write of a model, and reports true while the survey has to wait for it.
// The model itself then shows whether it has to be written again.
func (t *turn) pinning() bool {
	s := &t.rec.Survey
	if s.Pin == nil {
		return false
	}
	pin := *s.Pin
	switch pin.Call.State {
	case Accepted:
		return t.pollPin(pin)
	case Intended:
		if !t.settled(&s.Pace, pin.Call) {
			return true
		}
		pin.Call.State = Void
		s.Pin = &pin
	case Untraceable:
		s.Pin = nil
	case Void:
		if t.hopeless(pin.Call, pin.Timeout) {
			t.failPin(pin, status.OperationFailed, pin.Call.Failure)
		}
	}
	return false
}

func (t *turn) pollPin(pin Pin) bool {
	s := &t.rec.Survey
	reading, ok := answer(t, t.seen.Operations, ReadOperation{URL: pin.Call.Operation}, s.NotBefore)
	switch operation := reading.Value; {
	case !ok:
		return true
	case reading.Failure != nil:
		t.stall(&s.Pace, reading.Failure)
		return true
	case operation.State == fleet.OperationFailed:
		t.failPin(pin, status.OperationFailed, pin.Call.failedWith(operation))
	case operation.State != fleet.OperationRunning:
		s.Pin = nil
	case t.now.Sub(pin.Call.First) > pin.Timeout:
		t.failPin(pin, status.OperationTimeout, &fleet.Failure{Message: fmt.Sprintf("Azure has not finished within %v", pin.Timeout), RequestID: pin.Call.RequestID})
	default:
		t.pause(&s.Pace, t.pollPause(pin.Call, operation))
		return true
	}
	return false
}

func (t *turn) failPin(pin Pin, reason status.Reason, cause *fleet.Failure) {
	t.rec.Survey.Pin = nil
	t.halt(Halt{
		Reason: reason, Set: pin.Set, Target: pin.Target,
		Failure: status.Failure{Instance: status.Instance{ScaleSet: pin.Set.Name}, Step: "Pinning"},
		Message: fmt.Sprintf("The model of scale set %s could not be pinned to %s: %v. No instance was touched. Mend the cause and send retry.",
			pin.Set.Name, pin.Target.Image, cause),
	}, cause)
}

package rollout

import (
	"fmt"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// Halt is a failure that stops the cluster until a person retries, or its set has another target.
type Halt struct {
	Reason  status.Reason  `json:"reason"`
	Message string         `json:"message"`
	Since   time.Time      `json:"since"`
	Failure status.Failure `json:"failure"`
	Set     fleet.SetID    `json:"set"`
	Target  target.Target  `json:"target"`
}

// halt stops the cluster. The first failure stays the one that status shows.
func (t *turn) halt(h Halt, cause *fleet.Failure) *Halt {
	h.Since = t.now
	if cause != nil {
		h.Failure.Code, h.Failure.RequestID = cause.Code, cause.RequestID
	}
	if t.rec.Halt == nil {
		t.rec.Halt = &h
	}
	t.log(status.Entry{
		Event: status.ClusterHalted, Instance: h.Failure.Instance, Step: h.Failure.Step, To: h.Target.Image.String(),
		Code: h.Failure.Code, RequestID: h.Failure.RequestID, Message: h.Message,
	})
	t.wakeBy(t.now) // flights that had their turn already may have to be released
	return &h
}

// fail halts the cluster for a flight. what completes the sentence "Instance … ".
func (t *turn) fail(f *Flight, reason status.Reason, cause *fleet.Failure, what string) {
	// A machine that was deleted or evicted is no failure of the rollout.
	if f.Phase != Surging {
		if _, ok := t.instance(f); !ok {
			return
		}
	}
	if cause == nil && f.Surge.Cause != nil {
		cause, what = f.Surge.Cause, what+": "+f.Surge.Cause.Error()
	}
	then := "It stays out of service. Mend the cause and send retry, or give the scale set another image."
	if !f.committed() {
		then = "It was not disrupted, and goes back into service. Mend the cause and send retry."
	}
	halt := t.halt(Halt{
		Reason: reason, Message: fmt.Sprintf("Instance %s %s. %s", f.who(), what, then),
		Failure: status.Failure{Instance: f.who(), Step: string(f.Phase)}, Set: f.Set, Target: f.Target,
	}, cause)
	if f.committed() {
		f.Failure = halt
	} else {
		t.release(f, "it "+what)
	}
}

// retry repeats the step that failed. It never wipes an instance that runs its target.
func (f *Flight) retry(now time.Time) {
	switch reason := f.Failure.Reason; {
	case f.Surge.Newcomer:
		f.resume(f.Phase, now)
	case reason == status.ReadyTimeout:
		// A DaemonSet may have been told to leave the node; pods that are there still count.
		f.Before.ReadyDaemons = nil
		f.enter(Starting, now)
		f.Failure = nil
	case reason == status.WrongImage:
		f.Delivered, f.Wiped = false, false
		f.resume(Draining, now)
	default:
		f.resume(f.Phase, now)
	}
}

// resume takes a failed flight back to a phase, unless a call of its own has to be seen out first.
func (f *Flight) resume(phase Phase, now time.Time) {
	call := f.Call
	f.Failure = nil
	if call.State == "" || call.State == Void {
		f.enter(phase, now)
		return
	}
	f.enter(f.Phase, now)
	f.Call, f.Call.First = call, now
}

// reviewHalt lifts a halt whose target is gone, and lets go of failed instances that are.
func (t *turn) reviewHalt(c *census) {
	if h := t.rec.Halt; h != nil {
		if p := c.pool(h.Set); p != nil && p.resolved() && !p.target.Same(h.Target) {
			t.rec.Halt, t.rec.Validation = nil, Validation{}
			t.log(status.Entry{
				Event: status.HaltLifted, Instance: status.Instance{ScaleSet: h.Set.Name},
				From: h.Target.Image.String(), To: p.target.Image.String(), Message: "the scale set has a new target",
			})
		}
	}
	for i := range t.rec.Flights {
		f := &t.rec.Flights[i]
		p := c.pool(f.Set)
		switch {
		case f.Failure == nil:
		case p != nil && p.complete && p.member(f.VMID) == nil && !f.Deleted:
			t.gone(f)
		case t.rec.Halt == nil && (p == nil || p.resolved() && p.target.Same(f.Target)):
			t.rec.Halt = f.Failure // the target has come back before the instance was repaired
		case p != nil:
			t.keepOut(f, p.member(f.VMID))
		}
	}
}

// keepOut cordons the node of a failed instance that has registered since it failed.
func (t *turn) keepOut(f *Flight, m *member) {
	if m != nil && m.Node != nil && m.Node.Owner == "" && f.Witness == ByNode {
		f.Node, f.Drain.MarkedAt = m.Node.Name, m.Node.ResourceVersion
		t.out.Actions = append(t.out.Actions, Action{VMID: f.VMID, Change: MarkNode{Node: *m.Node, Owner: t.owner(), Marks: fleet.AllMarks()}})
	}
}

package rollout

import (
	"slices"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// Flight is one instance on its way to a target, from its first mark to its last.
type Flight struct {
	Set      fleet.SetID `json:"set"`
	Instance string      `json:"instance"`
	VMID     string      `json:"vmId"`
	Node     string      `json:"node"`
	Zone     string      `json:"zone,omitempty"`

	Policy Policy        `json:"policy"`
	Target target.Target `json:"target"`
	Began  time.Time     `json:"began"`
	Before Before        `json:"before"`

	Phase Phase `json:"phase"`
	// Since is the start of the phase, from which its timeout counts.
	Since time.Time `json:"since"`
	// Blind is since when nobody has been able to watch the flight, or zero.
	Blind time.Time `json:"blind,omitzero"`
	Pace

	Drain Drain `json:"drain,omitzero"`
	Call  Call  `json:"call,omitzero"`
	Proof Proof `json:"proof,omitzero"`
	// Disruptions counts the disruptive calls that were sent and may have had an effect.
	Disruptions int `json:"disruptions,omitempty"`
	// Owing is true once the flight may have written to the row that a reimage is owed.
	Owing bool `json:"owing,omitempty"`
	// Wiped is true once the instance has been reimaged for Target.
	Wiped bool `json:"wiped,omitempty"`
	// OldBoot is the node's boot ID before the reimage.
	OldBoot string `json:"oldBoot,omitempty"`
	// Disk is the OS disk on which the instance was proven.
	Disk string `json:"disk,omitempty"`
	// Released says why the flight ends without a proven reimage.
	Released string `json:"released,omitempty"`

	// Failure keeps the flight where it is, cordoned, until a retry or a new target.
	Failure *Halt `json:"failure,omitempty"`
}

// Before is the instance as it was when its flight began.
type Before struct {
	Image        fleet.Image `json:"image"`
	Disk         string      `json:"disk,omitempty"`
	ModelPending bool        `json:"modelPending,omitempty"`
	Owed         bool        `json:"owed,omitempty"`
	// Healthy is false for an instance that was out of service already, which proves no target.
	Healthy bool `json:"healthy"`
	// ReadyDaemons must come back. BrokenDaemons were not ready on the old image either.
	ReadyDaemons  []string `json:"readyDaemons,omitempty"`
	BrokenDaemons []string `json:"brokenDaemons,omitempty"`
}

func (f *Flight) who() status.Instance {
	return status.Instance{ScaleSet: f.Set.Name, Instance: f.Instance, Node: f.Node}
}

func (f *Flight) disrupted() bool { return f.Disruptions > 0 }

// untouched reports whether the instance still has the disk that it began with.
func (f *Flight) untouched(instance fleet.Instance) bool {
	return instance.Disk == f.Before.Disk && instance.Image.Is(f.Before.Image)
}

// enter starts a phase, or starts it over.
func (f *Flight) enter(phase Phase, now time.Time) {
	f.Phase, f.Since, f.Blind = phase, now, time.Time{}
	f.Call, f.Proof, f.Drain.Since = Call{}, Proof{}, time.Time{}
	f.Note = Note{State: status.Rolling, Reason: status.InProgress, Since: now}
}

func (f *Flight) loseSight(since time.Time) {
	if f.Blind.IsZero() {
		f.Blind = since
	}
}

// advance runs the flight's steps until one of them has to wait, read or act.
func (t *turn) advance(f *Flight) {
	if why := t.stopRequested(f); why != "" && f.Failure == nil && !f.disrupted() && f.Phase != Releasing {
		t.release(f, why)
	}
	for f.Failure == nil && f.Phase != landed && !t.paused(&f.Pace) {
		phase := f.Phase
		steps[phase](t, f)
		if f.Phase == phase {
			return
		}
	}
}

// stopRequested says why no further instance may be disrupted, if that is so.
func (t *turn) stopRequested(f *Flight) string {
	switch {
	case t.rec.Halt != nil:
		return "the cluster is halted"
	case t.rec.Pause != nil:
		return "the cluster is paused"
	case isFor(t.rec.set(f.Set).Aborted, f.Target):
		return "the rollout was aborted"
	case t.cluster.Mode == Observe:
		return "the configuration no longer allows changes"
	}
	return ""
}

// instance reads the flight's instance. If that is gone, the flight is released.
func (t *turn) instance(f *Flight) (fleet.Instance, bool) {
	instance, ok := need(t, f, t.seen.Instance, ReadInstance{Set: f.Set, ID: f.Instance})
	if !ok {
		return fleet.Instance{}, false
	}
	if instance == nil || instance.VMID != f.VMID || instance.Provisioning == fleet.Deleting {
		t.release(f, vanished)
		return fleet.Instance{}, false
	}
	return *instance, true
}

// removeLanded drops the finished flights, and has the cluster surveyed anew.
func (t *turn) removeLanded() {
	before := len(t.rec.Flights)
	t.rec.Flights = slices.DeleteFunc(t.rec.Flights, func(f Flight) bool { return f.Phase == landed })
	if len(t.rec.Flights) == before {
		return
	}
	// A survey that is under way may have read the instance before it landed.
	t.rec.Survey.Open, t.rec.Survey.Due = false, t.now
	t.say(&t.rec.Survey.Pace, rolling(status.InProgress, "Looking for the next instance."))
	if t.rec.active() == 0 {
		t.out.Yield, t.out.Wake = true, t.now
	}
}

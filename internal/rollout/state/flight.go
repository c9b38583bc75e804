package state

import (
	"slices"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// Flight is one instance on its way to a target, from its first mark to its last.
type Flight struct {
	Set      fleet.SetID `json:"set"`
	Instance string      `json:"instance"`
	VMID     string      `json:"vmId"`
	Node     string      `json:"node"`
	// Name is the computer name.
	Name     string      `json:"name,omitempty"`
	Zone     string      `json:"zone,omitempty"`
	Role     policy.Role `json:"role"`
	Flexible bool        `json:"flexible,omitempty"`
	Spot     bool        `json:"spot,omitempty"`
	Witness  Witness     `json:"witness"`
	// Sole is true if the instances in flight are the whole control plane, so the API server goes down with them.
	Sole bool `json:"sole,omitempty"`

	Policy policy.Policy `json:"policy"`
	Target target.Target `json:"target"`
	// NextTarget is set when a failed flight is sent on to another target, until it becomes Target.
	// A failure in between is held against NextTarget.
	NextTarget *target.Target `json:"bound,omitempty"`
	Began      time.Time      `json:"began"`
	// Admitted is when a survey last found room for the flight in the budget.
	Admitted time.Time `json:"cleared,omitzero"`
	// WindowEnds is the end of the maintenance window. The flight is released if it has not been disrupted by then.
	WindowEnds time.Time `json:"closes,omitzero"`
	Before     Before    `json:"before"`
	Forget     Forget    `json:"forget,omitzero"`
	Surge      Surge     `json:"surge,omitzero"`
	Outage     Outage    `json:"outage,omitzero"`

	// Parks is true while the node is drained only to give the canary work. A survey clears it once the canary has passed.
	Parks bool `json:"parks,omitempty"`

	Route Route `json:"route"`
	Phase Phase `json:"phase"`
	// Timer runs from the start of the phase.
	Timer Timer `json:"since"`
	// Blind runs while scaleroll cannot watch the flight. Only LoseSight, RegainSight and Enter change it.
	Blind Timer `json:"blind,omitzero"`
	// Unseen is how long it has been blind in this phase.
	Unseen time.Duration `json:"unseen,omitempty"`
	// Recheck is true if the record may be older than what has happened to the instance, until the two have been compared.
	Recheck bool `json:"recheck,omitempty"`
	Pace

	// Steps are the phases that the flight has been through, for the history.
	Steps []status.Step `json:"steps,omitempty"`

	Hooks Hooks `json:"hooks,omitzero"`
	Drain Drain `json:"drain,omitzero"`
	Call  Call  `json:"call,omitzero"`
	Proof Proof `json:"proof,omitzero"`
	// Ended is the latest time at which the last operation that restarted or made the instance can have ended, if Azure has said how long it took.
	Ended time.Time `json:"ended,omitzero"`
	Wipe
	// Relabelled is the UID of the new Node that is known to have the old one's labels and annotations.
	Relabelled string `json:"relabelled,omitempty"`

	// Failure keeps the flight where it is, cordoned, until a retry or a new target.
	Failure *Halt `json:"failure,omitempty"`
}

// Witness is what proves that an instance has come back.
type Witness string

// The witnesses. Only ByNode involves Kubernetes.
const (
	ByNode   Witness = "node"
	ByHealth Witness = "health"
	ByAzure  Witness = "azure"
)

// Before is the instance as it was when its flight began.
type Before struct {
	Image        fleet.Image `json:"image"`
	Disk         string      `json:"disk,omitempty"`
	ModelPending bool        `json:"modelPending,omitempty"`
	Owed         bool        `json:"owed,omitempty"`
	// UpdateSuffices is true if the change needs no new disk.
	UpdateSuffices bool `json:"updateSuffices,omitempty"`
	// Failed is true if the instance is current, and is replaced because it has failed in Azure.
	Failed bool `json:"failed,omitempty"`
	// HealthExtension is true if the instance reports its application's health.
	HealthExtension bool `json:"healthExtension,omitempty"`
	// Workloads has the ShortID of each controller whose pods the drain evicts, with its count of unready pods.
	Workloads map[string]int `json:"workloads,omitempty"`
	// Healthy is false for an instance that was out of service already. Such an instance cannot be the canary.
	Healthy bool `json:"healthy"`
	// NodeDown is true if its node was not Ready when its turn came.
	NodeDown bool `json:"nodeDown,omitempty"`
	// ClusterUnhealthy is true if the cluster failed validation already. The instance is then not held to pass one.
	ClusterUnhealthy bool `json:"clusterUnhealthy,omitempty"`
	// Checked is true if the user's checks passed before the flight began. Only then must they pass afterwards.
	Checked bool `json:"checked,omitempty"`
	// Kubelet is its kubelet's minor version.
	Kubelet string `json:"kubelet,omitempty"`
	// ReadyDaemons must come back. BrokenDaemons were not ready on the old image either.
	ReadyDaemons  []string `json:"readyDaemons,omitempty"`
	BrokenDaemons []string `json:"brokenDaemons,omitempty"`
}

// Who identifies the instance in messages and requests.
func (f *Flight) Who() status.Instance {
	return status.Instance{ScaleSet: f.Set.Name, Instance: f.Instance, Node: f.Node}
}

// Active reports whether the flight has not failed.
func (f *Flight) Active() bool { return f.Failure == nil }

// Advances reports whether the flight makes progress without a survey or a person.
func (f *Flight) Advances() bool { return f.Active() && f.Note.For != ForOutside }

// Committed reports whether the flight must be finished, because releasing it would leave something broken or behind.
func (f *Flight) Committed() bool { return f.Disrupted() || f.Surge.Pending || f.Surge.Newcomer }

// HasNode reports whether there is a node to drain, prove and release.
func (f *Flight) HasNode() bool { return f.Witness == ByNode && f.Node != "" }

// Extra reports whether the instance is one more than its set would have without scaleroll.
func (f *Flight) Extra() bool { return f.Surge.Newcomer && !f.Surge.Keep }

// PredateTarget notes that a newcomer is older than its target, as an autoscaler's instance that fills a gap can be.
// It then proves nothing of the target, and a later survey judges it by what it shows.
func (f *Flight) PredateTarget() {
	f.Before.ModelPending = true
	f.Before.Healthy = false
}

// PredatesTarget reports whether PredateTarget applies to the flight.
func (f *Flight) PredatesTarget() bool { return f.Surge.Newcomer && f.Before.ModelPending }

// OutOfService reports whether the flight has taken an instance out of service, or is about to.
func (f *Flight) OutOfService() bool {
	return !f.Extra() && f.Position() > slices.Index(routes[f.Route], Queued)
}

// InService reports whether the flight only waits for its turn or its partner, while its instance runs pods.
func (f *Flight) InService() bool { return f.Phase == Queued || f.Phase == Serving }

// Proving reports whether the instance has been given its target, and has yet to show that it works.
func (f *Flight) Proving() bool {
	return f.Active() && f.Delivered && slices.Contains([]Phase{Joining, Verifying, Restoring, Checking, AfterReadyHook}, f.Phase)
}

// Lingers reports whether that proof has been awaited for longer than patience, or depends on something outside.
// Another target then does not wait for it.
func (f *Flight) Lingers(now time.Time, patience time.Duration) bool {
	return f.Proving() && (f.Note.For == ForOutside || f.Timer.Exceeds(patience, now))
}

// ReadyLimit is how long the present phase may wait for the instance: readyTimeout, and the time in which nobody could look.
func (f *Flight) ReadyLimit() time.Duration { return f.Policy.ReadyTimeout + f.Unseen }

// Untouched reports whether the instance still has the disk and the image that it began with.
func (f *Flight) Untouched(instance fleet.Instance) bool {
	return instance.Disk == f.Before.Disk && instance.Image.Is(f.Before.Image)
}

// Landing returns what is remembered of the flight when it has ended or failed.
func (f *Flight) Landing() Landing {
	return Landing{
		Set: f.Set, Instance: f.Who(), VMID: f.VMID, Target: f.Target,
		From: f.Before.Image, Healthy: f.Before.Healthy, Checked: f.Before.Checked, Kubelet: f.Before.Kubelet,
	}
}

// Enter starts a phase, or starts it over. It clears all that belongs to a single phase.
func (f *Flight) Enter(phase Phase, now time.Time) {
	f.recordStep(now)
	f.Phase = phase
	f.Timer.Restart(now)
	f.Blind.Stop()
	f.Unseen = 0
	f.Call = Call{}
	f.Proof = Proof{}
	f.Drain.Timer.Stop()
	f.Hooks.Wait = HookWait{}
	f.Note = Working("")
	f.Note.Since = now
}

func (f *Flight) recordStep(now time.Time) {
	const maxSteps = 20
	took := f.Timer.Elapsed(now).Round(time.Millisecond)
	if f.Phase == "" || took <= 0 {
		return
	}
	f.Steps = appendBounded(f.Steps, maxSteps, status.Step{
		Phase:     string(f.Phase),
		Began:     f.Timer.Since.Round(time.Millisecond),
		Seconds:   float64(took.Milliseconds()) / 1000,
		RequestID: f.Call.RequestID,
	})
}

// appendBounded returns a new slice with the last kept items of the list, and then the new one.
func appendBounded[T any](list []T, kept int, item T) []T {
	return append(slices.Clone(list[max(0, len(list)-kept):]), item)
}

// LoseSight notes that scaleroll has not been able to watch the flight since then.
func (f *Flight) LoseSight(since time.Time) { f.Blind.Start(since) }

// RegainSight notes that scaleroll can watch the flight again. The timeouts of the drain and of a hook leave out
// the gap, which may have begun up to a lease before it was noticed. Readiness must hold without a break,
// so its proof starts over.
func (f *Flight) RegainSight(now time.Time, lease time.Duration) {
	if !f.Blind.Running() {
		return
	}
	gap := f.Blind.Elapsed(now) + lease
	f.Drain.Timer.Exclude(gap, now)
	f.Hooks.Wait.Timer.Exclude(gap, now)
	f.Proof.Stable.Stop()
	f.Unseen += f.Blind.Elapsed(now)
	f.Blind.Stop()
}

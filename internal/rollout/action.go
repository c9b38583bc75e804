package rollout

import (
	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
)

// Action is one change to Azure, Kubernetes or the instances' rows.
type Action struct {
	// VMID names the flight that the action belongs to. It is empty for the survey's.
	VMID   string
	Change Change
}

// Change is what an Action does.
type Change interface{ isChange() }

// A former holder's change can arrive late. So each one below that could then do harm
// carries a version that was read before its intent was stored.
type (
	// CallAzure sends one call for one instance.
	CallAzure struct {
		Call     uint64
		Verb     fleet.Verb
		Instance fleet.Instance
	}
	// PinImage writes the image to the model.
	PinImage struct {
		Call  uint64
		Set   fleet.SetID
		Image fleet.Image
		ETag  string
	}
	// MarkNode makes Owner the holder of the node, and sets those of the marks that it lacks.
	MarkNode struct {
		Node  fleet.Node
		Owner string
		Marks []fleet.Mark
	}
	// UnmarkNode undoes the marks that the node lists as its owner's.
	UnmarkNode struct{ Node fleet.Node }
	// EvictPods asks each pod, by its UID, to go.
	EvictPods struct{ Pods []fleet.Pod }
	// WriteRows stores and deletes rows by VMID, each on its ETag.
	WriteRows struct{ Put, Delete map[string]Row }
)

func (CallAzure) isChange()  {}
func (PinImage) isChange()   {}
func (MarkNode) isChange()   {}
func (UnmarkNode) isChange() {}
func (EvictPods) isChange()  {}
func (WriteRows) isChange()  {}

// Outcome is what came of an Action.
type Outcome struct {
	Action
	Receipt fleet.Receipt
	// Refused lists the evictions that Kubernetes turned down.
	Refused []drain.Blocker
	Failure *fleet.Failure
}

// applyOutcomes may see an outcome twice, when the write that recorded it lost its reply.
func (t *turn) applyOutcomes() {
	for _, outcome := range t.seen.Outcomes {
		f := t.rec.flight(outcome.VMID)
		switch change := outcome.Change.(type) {
		case PinImage:
			t.pinAnswered(change, outcome)
		case CallAzure:
			if f != nil {
				t.callAnswered(f, change, outcome)
			}
		default:
			if f != nil {
				t.changeAnswered(f, outcome)
			} else if outcome.Failure != nil && outcome.Failure.Kind != fleet.Conflict {
				t.stall(&t.rec.Survey.Pace, outcome.Failure)
				t.rec.Survey.Due = t.now
			}
		}
	}
}

// changeAnswered concludes nothing from success: the next reading shows what happened.
func (t *turn) changeAnswered(f *Flight, outcome Outcome) {
	if _, ok := outcome.Change.(EvictPods); ok {
		f.Drain.Refused = drain.Describe(outcome.Refused)
	}
	if outcome.Failure != nil && outcome.Failure.Kind != fleet.Conflict {
		t.stall(&f.Pace, outcome.Failure)
		f.loseSight(t.now)
	}
}

package flight

import (
	"cmp"

	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
)

// forgetEarly deletes the Node as soon as Azure has accepted a wipe, where the distribution needs that.
// It reports true once there is nothing left to delete.
func forgetEarly(t *turn.Turn, f *state.Flight) bool {
	if !f.Forget.Now || !f.HasNode() || f.Sole {
		return true
	}
	if !deleteOldNode(t, f) {
		return false
	}
	f.Forget.Now = false
	return true
}

// deleteOldNode deletes the Node, unless the new machine has taken it over. It reports true once the old Node is gone.
func deleteOldNode(t *turn.Turn, f *state.Flight) bool {
	view, ok := needNode(t, f)
	node := view.Node
	if ok && node != nil && (!f.Superseded(*node) || f.Deleted && node.UID == f.OldNode) {
		t.Act(f, turn.DeleteNodeObject{Node: *node})
		return false
	}
	return ok
}

func stepForget(t *turn.Turn, f *state.Flight) {
	if !f.HasNode() || f.Sole || !f.NewDisk && !f.Deleted {
		Next(t, f)
		return
	}
	if (f.Forget.Node || f.Deleted) && !deleteOldNode(t, f) {
		return
	}
	if deletePassword(t, f) {
		Next(t, f)
	}
}

// deletePassword deletes the node's password, and reports true once that is done.
// If the new agent has stored its own password by now, it stores it again.
func deletePassword(t *turn.Turn, f *state.Flight) bool {
	if f.Forget.Secret == "" || f.SecretGone {
		return true
	}
	t.Act(f, turn.DeleteSecret{Name: f.Forget.Secret})
	return false
}

// stepSave copies what people have set on the node into the instance's row.
func stepSave(t *turn.Turn, f *state.Flight) {
	// A flight that starts over keeps its first copy, since the Node may be a bare new one by then.
	if !f.HasNode() || f.Disrupted() && !f.Outage.Unsaved {
		Next(t, f)
		return
	}
	view, ok := needNode(t, f)
	if !ok {
		return
	}
	row, ok := needRow(t, f)
	if !ok {
		return
	}
	var saved state.Saved
	if node := view.Node; node != nil {
		saved = state.Saved{Properties: node.HandSet, Node: node.UID}
	}
	if !f.Policy.PreserveNodeProperties {
		saved.Properties = fleet.Properties{Marks: saved.Marks} // Someone else's cordon is never scaleroll's to drop.
	}
	nothingToSave := saved.Empty() && row.Saved.Empty()
	hasFirstCopy := f.Disrupted() && !row.Saved.Empty()
	if nothingToSave || hasFirstCopy || saved.Node == row.Saved.Node && saved.Same(row.Saved.Properties) {
		f.Outage.Unsaved = false
		Next(t, f)
		return
	}
	row.Saved = saved
	f.TouchRow()
	writeRow(t, f, row)
}

// needSaved returns what people had set on the node that the flight's node takes the place of.
func needSaved(t *turn.Turn, f *state.Flight) (state.Saved, bool) {
	row, ok := turn.Need(t, f, t.Seen.Row, turn.ReadRow{VMID: cmp.Or(f.Surge.Origin, f.VMID)})
	if f.Surge.Newcomer {
		row.Saved.Marks = nil // A cordon was meant for the old machine.
	}
	return row.Saved, ok
}

// restoreLabels gives a new Node the old one's labels and annotations, and reports true once it has them.
// A DaemonSet may select them, so they return before its pod is awaited. Taints return only after that:
// one that was set after a DaemonSet's pod had started would now keep that pod away.
func restoreLabels(t *turn.Turn, f *state.Flight, node fleet.Node) bool {
	if node.UID == f.OldNode || node.UID == f.Relabelled {
		return true
	}
	saved, ok := needSaved(t, f)
	if !ok {
		return false
	}
	labels := fleet.Properties{Labels: saved.Labels, Annotations: saved.Annotations}
	if node.UID != saved.Node && !labels.On(node) {
		if f.Relabelled == "" {
			f.Timer.Restart(t.Now) // The pods that select these labels have had no chance yet.
		}
		t.Act(f, turn.RestoreNode{Node: node, Properties: labels})
		return false
	}
	f.Relabelled = node.UID
	return true
}

// stepRestore gives a new Node all that the old one had. What the new kubelet has set stands.
func stepRestore(t *turn.Turn, f *state.Flight) {
	if !f.HasNode() {
		Next(t, f)
		return
	}
	saved, ok := needSaved(t, f)
	if !ok {
		return
	}
	if saved.Empty() {
		Next(t, f)
		return
	}
	view, ok := needNode(t, f)
	if !ok {
		return
	}
	node := view.Node
	switch {
	case node == nil || node.Owner != t.Owner():
		f.Enter(state.Verifying, t.Now)
	case node.UID == saved.Node:
		Next(t, f)
	case !saved.On(*node):
		f.Say(state.Working("Giving the new Node the labels, annotations and taints of the old one."), t.Now)
		t.Act(f, turn.RestoreNode{Node: *node, Properties: saved.Properties})
	case len(saved.Taints) == 0:
		Next(t, f)
	default:
		stepDrain(t, f) // Pods that the taints would have kept off may have arrived before the cordon did.
	}
}

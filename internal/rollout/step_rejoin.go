package rollout

import (
	"cmp"
	"maps"
	"slices"

	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
)

// Forget is what the cluster has to forget of a machine, so that it takes the wiped one back.
//
// kubeadm and kops refuse a machine while a Node of its name is Ready, and kubeadm asks only once.
// k3s and RKE2 refuse one whose password has changed, and their agents keep asking.
type Forget struct {
	// Node is true if the Node is deleted. Early is true if that cannot wait for the wipe to end.
	Node  bool `json:"node,omitempty"`
	Early bool `json:"early,omitempty"`
	// Secret holds the old password. An agent that still runs could store it again, so it goes after the wipe.
	Secret string `json:"secret,omitempty"`
	// Now is true while a call is under way for which the Node has yet to be deleted.
	Now bool `json:"now,omitempty"`
}

// forgetFor returns what has to be forgotten of a member.
func (c *census) forgetFor(p *pool, m *member) Forget {
	if m.Node == nil {
		return Forget{}
	}
	forget := Forget{Secret: m.Node.PasswordSecret()}
	kubeadm := c.joining.Kubeadm || m.Node.Annotations["kubeadm.alpha.kubernetes.io/cri-socket"] != ""
	kops := m.Node.Labels["kops.k8s.io/instancegroup"] != "" || p.model.Set.Tag(kopsGroupTag) != ""
	switch {
	case p.Policy.Strategy.replaces(), p.Policy.NodeObject == DeleteNode:
		forget.Node = true
	case p.Policy.NodeObject == Automatic:
		// Deleting a server's Node would take it out of k3s's etcd, and a control plane brings its own credentials.
		forget.Node = p.Role != ControlPlane && (kubeadm || kops || forget.Secret != "")
	}
	forget.Early = forget.Node && forget.Secret == "" && !p.Policy.Strategy.replaces()
	return forget
}

// forgottenEarly deletes the Node as soon as Azure has accepted a wipe. It reports true when the call may be polled.
func (t *turn) forgottenEarly(f *Flight) bool {
	if !f.Forget.Now || !f.hasNode() || f.Sole {
		return true
	}
	if !t.oldNodeGone(f) {
		return false
	}
	f.Forget.Now = false
	return true
}

// oldNodeGone deletes the Node unless the new machine has taken it over.
func (t *turn) oldNodeGone(f *Flight) bool {
	view, ok := need(t, f, t.seen.Node, ReadNode{Name: f.Node})
	if node := view.Node; ok && node != nil && (node.BootID == f.OldBoot || f.Deleted && node.UID == f.OldNode) {
		t.act(&f.Pace, f.VMID, DeleteNodeObject{Node: *node})
		return false
	}
	return ok
}

func (t *turn) stepForget(f *Flight) {
	switch {
	case !f.hasNode() || f.Sole || !f.Wiped && !f.Deleted:
		t.next(f)
	case (f.Forget.Node || f.Deleted) && !t.oldNodeGone(f):
	case t.secretGone(f):
		t.next(f)
	}
}

// secretGone deletes the node's password. If the new agent has stored its own by now, it stores it again.
func (t *turn) secretGone(f *Flight) bool {
	if f.Forget.Secret == "" || f.SecretGone {
		return true
	}
	t.act(&f.Pace, f.VMID, DeleteSecret{Name: f.Forget.Secret})
	return false
}

// Saved is what people had set on a node when a flight began.
type Saved struct {
	fleet.Properties
	// Node is the UID of the Node that had them.
	Node string `json:"node"`
}

func (t *turn) stepSave(f *Flight) {
	// A flight that is sent round again keeps its first copy, since the Node may be a bare new one by then.
	if !f.hasNode() || f.disrupted() {
		t.next(f)
		return
	}
	view, ok := need(t, f, t.seen.Node, ReadNode{Name: f.Node})
	if !ok {
		return
	}
	row, ok := need(t, f, t.seen.Row, ReadRow{VMID: f.VMID})
	if !ok {
		return
	}
	var saved Saved
	if node := view.Node; node != nil {
		if saved = (Saved{node.HandSet, node.UID}); !f.Policy.PreserveNodeProperties {
			saved.Properties = fleet.Properties{Marks: saved.Marks} // another's cordon is never ours to drop
		}
	}
	if saved.Empty() && row.Saved.Empty() || saved.Node == row.Saved.Node && saved.within(row.Saved.Properties, true) && row.Saved.within(saved.Properties, true) {
		t.next(f)
		return
	}
	f.Owing, row.Saved = true, saved
	t.writeRow(f, row)
}

// within reports whether other has all of the properties. Unless exact, a key with another value will do.
func (s Saved) within(other fleet.Properties, exact bool) bool {
	has := func(in, wanted map[string]string) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Keys(wanted)), func(key string) bool {
			value, ok := in[key]
			return !ok || exact && value != wanted[key]
		})
	}
	lacksTaint := func(taint fleet.Taint) bool {
		return !slices.ContainsFunc(other.Taints, func(o fleet.Taint) bool {
			return o.Key == taint.Key && o.Effect == taint.Effect && (!exact || o.Value == taint.Value)
		})
	}
	lacksMark := func(mark fleet.Mark) bool { return !slices.Contains(other.Marks, mark) }
	return has(other.Labels, s.Labels) && has(other.Annotations, s.Annotations) && !slices.ContainsFunc(s.Taints, lacksTaint) && !slices.ContainsFunc(s.Marks, lacksMark)
}

// stepRestore gives a new Node what the old one had. What the new kubelet has set stands.
func (t *turn) stepRestore(f *Flight) {
	if !f.hasNode() {
		t.next(f)
		return
	}
	row, ok := need(t, f, t.seen.Row, ReadRow{VMID: cmp.Or(f.Surge.Origin, f.VMID)})
	if !ok {
		return
	}
	saved := row.Saved
	if f.Surge.Newcomer {
		saved.Marks = nil // a cordon was meant for the old machine
	}
	if saved.Empty() {
		t.next(f)
		return
	}
	view, ok := need(t, f, t.seen.Node, ReadNode{Name: f.Node})
	switch node := view.Node; {
	case !ok:
	case node == nil || node.Owner != t.owner():
		f.enter(Verifying, t.now)
	case node.UID == saved.Node:
		t.next(f)
	case !saved.within(fleet.Properties{Labels: node.Labels, Annotations: node.Annotations, Taints: node.Taints, Marks: node.HandSet.Marks}, false):
		t.say(&f.Pace, rolling(status.InProgress, "Giving the new Node the labels, annotations and taints of the old one."))
		t.act(&f.Pace, f.VMID, RestoreNode{Node: *node, Properties: saved.Properties})
	case len(saved.Taints) == 0:
		t.next(f)
	default:
		// Pods that the taints would have kept off may have landed before the cordon did.
		if _, ok := t.drained(f); ok {
			t.next(f)
		}
	}
}

// gateJoinToken catches the commonest reason for a wiped kubeadm machine to stay out.
func gateJoinToken(l *look, c *census, p *pool) (outlook, bool) {
	valid := func(id string) bool { return slices.Contains(c.joining.Tokens, id) }
	named := p.model.Set.JoinTokens
	if !c.joining.Kubeadm || !p.Policy.CheckJoinToken || p.Role == Bastion || p.Role == ControlPlane ||
		len(c.joining.Tokens) > 0 && (len(named) == 0 || slices.ContainsFunc(named, valid)) {
		return outlook{}, false
	}
	why := "the cluster has no valid bootstrap token"
	if len(named) > 0 {
		why = "the bootstrap token " + named[0] + " in its userData has expired"
	}
	return outlook{waiting(status.CannotRejoin, "A wiped instance of scale set %s could not rejoin: %s. Make one with kubeadm token create and "+
		"put it in the model, or set checkJoinToken: false if machines fetch a token when they boot.", p.ID.Name, why), l.timing.Recheck}, true
}

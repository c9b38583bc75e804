package state

import (
	"cmp"
	"time"
)

// Outage is a flight's part in a cloudOnly roll.
type Outage struct {
	// Seen is when the API server was last found dead. It is zero for a flight that has Kubernetes.
	Seen time.Time `json:"seen,omitzero"`
	// Over is true once the API server has answered. The flight then waits for a survey to give it its node.
	Over bool `json:"over,omitempty"`
	// Unsaved is true if the instance may have been disrupted before what people had set on its node was saved.
	Unsaved bool `json:"unsaved,omitempty"`
}

// CloudOnly reports whether the flight does without an API server that was found dead.
func (f *Flight) CloudOnly() bool { return !f.Outage.Seen.IsZero() }

// LeaveKubernetes lets the flight go on without its node.
func (f *Flight) LeaveKubernetes(now time.Time) {
	f.Witness = ByAzure
	f.Outage = Outage{Seen: now}
}

// RegainKubernetes has the flight drain its node before it goes on. node is empty if the instance has none.
func (f *Flight) RegainKubernetes(node string, forget Forget, now time.Time) {
	f.Witness = ByNode
	f.Node = node
	f.Forget = forget
	f.Outage = Outage{Unsaved: true}
	f.Enter(Draining, now)
}

// Rejoin takes over an instance that a cloudOnly roll has wiped, to do what its node needs and to prove it.
// boot is the last that its Node has reported.
func (f *Flight) Rejoin(row Row, boot Boot, set *Set, now time.Time) {
	f.Target = row.Target
	f.Node = cmp.Or(f.Node, row.Node)
	f.Forget = cmp.Or(f.Forget, row.Forget)
	f.Before.Healthy = false
	f.Before.ReadyDaemons = nil
	f.Outage.Unsaved = row.Saved.Empty()
	f.Wipe = Wipe{Disruptions: 1, RowTouched: true, Delivered: true, NewDisk: true, Boot: boot, Disk: row.Disk}
	f.Begin(RejoinRoute, set, now)
}

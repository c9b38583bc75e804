package status

import "time"

// Event is the kind of a history entry.
type Event string

// The events of a cluster's history.
const (
	Requested        Event = "Requested"
	Adopted          Event = "Adopted"
	RolloutStarted   Event = "RolloutStarted"
	RolloutEnded     Event = "RolloutEnded"
	InstanceStarted  Event = "InstanceStarted"
	InstanceDone     Event = "InstanceDone"
	InstanceReleased Event = "InstanceReleased"
	InstanceDeleted  Event = "InstanceDeleted"
	DrainForced      Event = "DrainForced"
	Warning          Event = "Warning"
	TargetChanged    Event = "TargetChanged"
	CallAccepted     Event = "CallAccepted"
	CallUnanswered   Event = "CallUnanswered"
	ClusterHalted    Event = "Halted"
	HaltLifted       Event = "HaltLifted"
)

// Entry is one line of the audit trail.
type Entry struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Event    Event     `json:"event"`
	Instance
	Step      string `json:"step,omitempty"`
	From      string `json:"from,omitempty"`
	To        string `json:"to,omitempty"`
	Code      string `json:"code,omitempty"`
	RequestID string `json:"requestId,omitempty"`
	Message   string `json:"message"`
}

// History is one page of the audit trail, newest first.
type History struct {
	Entries []Entry `json:"entries"`
	// Next, if set, is the cursor for the following page.
	Next string `json:"next,omitempty"`
}

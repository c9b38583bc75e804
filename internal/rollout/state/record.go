// Package state is the stored format: the record of a cluster, the rows of its instances, and the named
// transitions that change them. It decides nothing, and writes only to the value whose method is called.
//
// Every JSON name here is released. Users' tables hold them, rollouts in flight included.
package state

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// MaxFlights is how many instances of a cluster may be in flight. It bounds the size of the record.
const MaxFlights = 50

// Self is the actor of what nobody has asked for.
const Self = "scaleroll"

// Record is all that is stored of one cluster, except its instances' rows and its history.
// One conditional write changes it, so a pause that was answered cannot be overtaken.
//
// Clone is shallow. So never edit what a pointer, map or nested slice in a record refers to: replace it.
type Record struct {
	// ETag is the version on which the record was read or written. It is empty if none is stored.
	ETag string `json:"-"`
	// WriteID is new in every write. After a lost reply, nothing else shows that the write landed.
	WriteID string `json:"writeId"`
	Lease   Lease  `json:"lease,omitzero"`
	// WakeAt is when the cluster next needs a holder.
	WakeAt time.Time `json:"wakeAt"`
	// Wakes counts the events and requests that asked for a survey. One is pending while Acknowledged is lower.
	Wakes        uint64 `json:"wakes"`
	Acknowledged uint64 `json:"acknowledged"`
	// Changed is the time of the last wake, or of scaleroll's last write to a scale set.
	// A model that was read before then may have changed since.
	Changed time.Time `json:"changed,omitzero"`
	// Serial is the ID of the latest call to Azure.
	Serial uint64 `json:"serial"`

	// Place lets instances in flight finish after their cluster has left the configuration.
	Place       policy.Place `json:"place"`
	Fingerprint string       `json:"fingerprint"`

	Sets    []Set    `json:"sets,omitempty"`
	Flights []Flight `json:"flights,omitempty"`
	Survey  Survey   `json:"survey"`
	// Rolling is true from a rollout's first change until nothing is left that it could do.
	Rolling bool    `json:"rolling,omitempty"`
	Rollout Rollout `json:"rollout,omitzero"`
	// Latest is the image of the latest rollout, which is the one that a rollback takes back.
	Latest fleet.Image `json:"latest,omitzero"`
	Halt   *Halt       `json:"halt,omitempty"`
	// Runs are kept for the clusters that follow this one.
	Runs []Run `json:"runs,omitempty"`
	// Announced has, for each source, the highest version of which this record has told that the whole fleet has it.
	Announced []fleet.Image `json:"announced,omitempty"`
	// Notified holds the key of each wait for which a "blocked" notice has been sent.
	Notified []string `json:"told,omitempty"`
	// SoftTaints is true while any node may have scaleroll's soft taint.
	SoftTaints bool       `json:"shunning,omitempty"`
	Validation Validation `json:"validation,omitzero"`
	// Chronic holds the symptoms of pods that were failing on the old version during this rollout. They say nothing of the new one.
	Chronic IDs `json:"chronic,omitempty"`
	// Etcd and Warnings are from the last survey.
	Etcd     []status.Etcd `json:"etcd,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`

	// Requests are those in force, oldest first.
	Requests []Request `json:"requests,omitempty"`
	// Accepted holds the IDs of the latest requests, which makes storing one twice harmless.
	Accepted []string `json:"accepted,omitempty"`
	LegacyRequests

	// MovedTo is set once the cluster has been renamed, and names the cluster that takes this record over.
	MovedTo string `json:"movedTo,omitempty"`
	// FirstName is the name that a renamed cluster began with. Its soft taints keep that name's value.
	FirstName string `json:"firstName,omitempty"`

	// Outbox holds the entries that are not known to be in the history yet.
	Outbox []status.Entry `json:"outbox,omitempty"`
	// Quarantines holds the versions that are not known to be in the shared quarantine yet.
	Quarantines []status.Quarantined `json:"bans,omitempty"`
	Acquittals  []Acquittal          `json:"acquittals,omitempty"`
	// Logged is the sequence number of the newest history entry.
	Logged uint64 `json:"logged"`
}

// Loaded is a stored record, or why it cannot be read.
type Loaded struct {
	Value   Record
	Failure *fleet.Failure
}

// Check says what is wrong with a record that the engine could not go on from.
func (r Record) Check() error {
	if r.WriteID == "" {
		return errors.New("it has no write ID")
	}
	for _, f := range r.Flights {
		if f.Position() < 0 || r.Set(f.Set) == nil {
			return fmt.Errorf("instance %s is in an unknown phase or scale set", f.Who())
		}
	}
	return nil
}

// Clone returns a copy that can be changed without changing r.
func (r Record) Clone() Record {
	r.Sets = slices.Clone(r.Sets)
	r.Flights = slices.Clone(r.Flights)
	r.Outbox = slices.Clone(r.Outbox)
	return r
}

// SameButForPolls reports whether two records differ only in the times of their next polls,
// which are not worth a write each.
func (r Record) SameButForPolls(other Record) bool {
	flights, others := r.Flights, other.Flights
	r.Flights, r.Survey.NotBefore = others, other.Survey.NotBefore
	if len(flights) != len(others) || !reflect.DeepEqual(&r, &other) {
		return false
	}
	var flight Flight
	for i := range flights {
		flight = flights[i]
		if flight.NotBefore = others[i].NotBefore; !reflect.DeepEqual(&flight, &others[i]) {
			return false
		}
	}
	return true
}

// Set returns the state of a scale set, or nil.
func (r *Record) Set(id fleet.SetID) *Set {
	for i := range r.Sets {
		if r.Sets[i].ID.Is(id) {
			return &r.Sets[i]
		}
	}
	return nil
}

// SetNamed returns the state of the scale set with that name, or nil.
func (r *Record) SetNamed(name string) *Set {
	for i := range r.Sets {
		if strings.EqualFold(r.Sets[i].ID.Name, name) {
			return &r.Sets[i]
		}
	}
	return nil
}

// Flight returns the flight of an instance, or nil.
func (r *Record) Flight(vmID string) *Flight {
	for i := range r.Flights {
		if r.Flights[i].VMID == vmID {
			return &r.Flights[i]
		}
	}
	return nil
}

// AnySet reports whether any scale set matches.
func (r *Record) AnySet(matches func(*Set) bool) bool {
	for i := range r.Sets {
		if matches(&r.Sets[i]) {
			return true
		}
	}
	return false
}

// CountFlights returns how many flights match.
func (r *Record) CountFlights(matches func(*Flight) bool) int {
	n := 0
	for i := range r.Flights {
		if matches(&r.Flights[i]) {
			n++
		}
	}
	return n
}

// AnyFlight reports whether any flight matches.
func (r *Record) AnyFlight(matches func(*Flight) bool) bool { return r.CountFlights(matches) > 0 }

// HasFlightIn reports whether any of a scale set's instances is in flight.
func (r *Record) HasFlightIn(set fleet.SetID) bool {
	return r.AnyFlight(func(f *Flight) bool { return f.Set.Is(set) })
}

// AdvancesIn reports whether any of a scale set's flights makes progress by itself.
func (r *Record) AdvancesIn(set fleet.SetID) bool {
	return r.AnyFlight(func(f *Flight) bool { return f.Set.Is(set) && f.Advances() })
}

// HasQueue reports whether a flight lacks only room in the budget.
func (r *Record) HasQueue() bool {
	return r.AnyFlight(func(f *Flight) bool { return f.Surge.Waiting })
}

// ActiveFlights counts the flights that have not failed.
func (r *Record) ActiveFlights() int { return r.CountFlights((*Flight).Active) }

// takesSlot reports whether the flight counts against Survey.Concurrency. The two flights of a replacement count once.
func (r *Record) takesSlot(f *Flight) bool {
	return !f.Surge.Newcomer || r.Flight(f.Surge.Partner) == nil
}

// BusySlots counts the flights that take a slot and make progress by themselves.
func (r *Record) BusySlots() int {
	return r.CountFlights(func(f *Flight) bool { return f.Advances() && !f.Parks && r.takesSlot(f) })
}

// SlotsIn counts the flights of a scale set that take a slot.
func (r *Record) SlotsIn(set fleet.SetID) int {
	return r.CountFlights(func(f *Flight) bool { return f.Set.Is(set) && r.takesSlot(f) })
}

// Log puts a history entry into the outbox, and fills in what the record knows of its rollout and its instance.
func (r *Record) Log(entry status.Entry, now time.Time) {
	r.Logged++
	entry.Sequence = r.Logged
	entry.Time = now
	entry.Actor = cmp.Or(entry.Actor, r.Rollout.Actor, Self)
	entry.Cause = r.Rollout.Cause
	headsForTarget := entry.Event != status.InstanceReleased && entry.Event != status.InstanceDeleted
	for _, f := range r.Flights {
		if headsForTarget && f.Instance == entry.Instance.Instance && f.Set.Name == entry.ScaleSet {
			entry.From = cmp.Or(entry.From, f.Ran())
			entry.To = cmp.Or(entry.To, f.Target.Image.String())
		}
	}
	r.Outbox = append(r.Outbox, entry)
}

// Archived returns the record without the entries that have reached the history.
func (r Record) Archived(upTo uint64) Record {
	r.Outbox = slices.DeleteFunc(slices.Clone(r.Outbox), func(e status.Entry) bool { return e.Sequence <= upTo })
	return r
}

// IDs is a set of IDs, each stored as a short digest so that hundreds fit in the record.
type IDs string

// ShortID returns the digest under which an ID is stored.
func ShortID(id string) string { return target.Digest(id)[:8] + " " }

// With returns the set with one more ID.
func (ids IDs) With(id string) IDs { return ids + IDs(ShortID(id)) }

// Len returns the number of IDs.
func (ids IDs) Len() int { return strings.Count(string(ids), " ") }

// Contains reports whether the set has the ID.
func (ids IDs) Contains(id string) bool { return strings.Contains(string(ids), ShortID(id)) }

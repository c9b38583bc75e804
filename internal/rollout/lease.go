package rollout

import (
	"slices"
	"strings"
	"time"
)

// Lease gives one invocation the right to change a cluster. It protects the record only:
// neither Azure nor Kubernetes knows of it.
type Lease struct {
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
}

// Live reports whether someone holds the lease.
func (l Lease) Live(now time.Time) bool { return now.Before(l.Until) }

// Due reports whether the cluster needs a holder and has none.
func (r Record) Due(cluster Cluster, now time.Time) bool {
	return !r.Lease.Live(now) && (!now.Before(r.WakeAt) || r.Fingerprint != cluster.Fingerprint)
}

// Acquire returns the record as a new holder stores it first.
func (r Record) Acquire(cluster Cluster, holder string, now time.Time) Record {
	r = r.clone()
	unwatched := r.WakeAt
	if r.Lease.Until.After(unwatched) {
		unwatched = r.Lease.Until
	}
	for i := range r.Flights {
		// A planned handover is no gap; a dead holder or a stopped app is.
		if f := &r.Flights[i]; r.Lease.Holder != "" || now.Sub(unwatched) > cluster.Timing.Lease {
			f.loseSight(unwatched)
		}
	}
	if r.Fingerprint != cluster.Fingerprint {
		r = r.woken(now)
	}
	r.Lease.Holder, r.Place, r.Fingerprint = holder, cluster.Place, cluster.Fingerprint
	return r
}

// Wake returns the record with a call for a look. It reports false if one is pending already.
// The caller then writes nothing, so that a storm of events cannot starve the holder's writes.
func (r Record) Wake(now time.Time) (Record, bool) {
	if r.Wakes > r.Acknowledged {
		return r, false
	}
	return r.woken(now), true
}

func (r Record) woken(now time.Time) Record {
	r.Wakes++
	r.WakeAt = now
	return r
}

// Sleep returns the record with the lease given up. With a wake pending, WakeAt stays in the past.
func (r Record) Sleep(until time.Time) Record {
	r.Lease = Lease{}
	if r.Wakes == r.Acknowledged {
		r.WakeAt = until
	}
	return r
}

// MayUse reports whether a new version of that image definition may concern the cluster.
// It may for as long as one of the models has not been read.
func (r Record) MayUse(cluster Cluster, definition string) bool {
	return slices.ContainsFunc(cluster.Sets, func(set Set) bool {
		state := r.set(set.ID)
		return state == nil || state.Source == "" || strings.EqualFold(state.Source, definition)
	})
}

// Governing returns the configuration under which the record's cluster runs. Instances in flight
// outlive their configuration: if it is gone, broken or points elsewhere, they are finished
// where they are, and nothing else is done. It reports false if there is nothing to run.
func (r Record) Governing(configured Cluster, valid bool) (Cluster, bool) {
	moved := !strings.EqualFold(r.Place.Subscription, configured.Place.Subscription) ||
		!strings.EqualFold(r.Place.ResourceGroup, configured.Place.ResourceGroup)
	if r.active() == 0 || valid && !moved {
		return configured, valid
	}
	return Cluster{Name: configured.Name, Mode: Observe, Place: r.Place, Store: configured.Store, Timing: configured.Timing}, true
}

package rollout

import "slices"

// Phase is one part of a flight. Each says how it ends.
type Phase string

// The phases of a flight.
const (
	// Draining lasts until the node is out of the load balancer, cordoned, and rid of its pods and their disks.
	Draining Phase = "Draining"
	// Deallocating lasts until Azure has deallocated the instance. Most policies skip it.
	Deallocating Phase = "Deallocating"
	// Updating lasts until the instance has the set's model. This may replace the disk already.
	Updating Phase = "Updating"
	// Reimaging lasts until Azure has replaced the OS disk.
	Reimaging Phase = "Reimaging"
	// Starting lasts until Azure has started the instance, which may have been running.
	Starting Phase = "Starting"
	// Verifying lasts until the node has proven itself on a new boot of the target.
	Verifying Phase = "Verifying"
	// Releasing lasts until scaleroll's marks are gone and the row is written.
	Releasing Phase = "Releasing"

	// landed is never stored: the flight leaves the record in the same decision.
	landed Phase = "Landed"
)

// steps holds the function that drives each phase.
var steps = map[Phase]func(*turn, *Flight){
	Draining:     (*turn).stepDrain,
	Deallocating: (*turn).stepDeallocate,
	Updating:     (*turn).stepUpdate,
	Reimaging:    (*turn).stepReimage,
	Starting:     (*turn).stepStart,
	Verifying:    (*turn).stepVerify,
	Releasing:    (*turn).stepRelease,
}

// Strategy names a list of phases. No other file branches on it.
type Strategy string

// InPlace gives each instance a new disk, and keeps its name and address.
const InPlace Strategy = "in-place"

var strategies = map[Strategy][]Phase{
	InPlace: {Draining, Deallocating, Updating, Reimaging, Starting, Verifying, Releasing},
}

// next moves the flight on to the following phase of its strategy.
func (t *turn) next(f *Flight) {
	phases := strategies[f.Policy.Strategy]
	f.enter(phases[slices.Index(phases, f.Phase)+1], t.now)
}

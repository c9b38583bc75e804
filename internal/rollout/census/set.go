package census

import (
	"cmp"
	"slices"
	"time"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
	"scaleroll/internal/target"
)

// Set is one scale set in a census.
type Set struct {
	policy.Set
	// Stored is the set's part of the record.
	Stored  *state.Set
	Model   turn.Model
	Upgrade fleet.Upgrade
	Witness state.Witness

	Instances []*Instance
	byVMID    map[string]*Instance
	// Complete is false if the listing may have missed an instance, as it can when the set changes between pages.
	Complete bool
	// reused is true if the instances come from an earlier survey's listing.
	reused bool
	// lacksHealthSignal is true for plain VMs of which nothing can tell whether they work.
	lacksHealthSignal bool
	// protectionNotOffered is true if Azure does not say which of a Flexible set's instances are protected.
	protectionNotOffered bool

	// The survey sets the remaining fields, once it has resolved the target.
	Target target.Target
	Choice target.Choice
	// Rolls are the operators' rolls for the target. Served are those among them whose turn it is.
	Rolls, Served []state.Scoped
	// Urgent and CloudOnly are true while the served rolls have those options.
	Urgent, CloudOnly bool
	// RollingBack is true while instances are being taken back from the version Bad.
	RollingBack bool
	Bad         fleet.Image
	// Finishing is true if the instances in flight may go on, and no other may start.
	Finishing bool
}

// Add gives the set an instance.
func (s *Set) Add(in *Instance) {
	if s.byVMID == nil {
		s.byVMID = map[string]*Instance{}
	}
	s.Instances = append(s.Instances, in)
	s.byVMID[in.VMID] = in
}

// Judge compares each instance with the set's target, and keeps the verdict on the instance.
func (s *Set) Judge() {
	judge := target.Judging(s.Target, s.Model.Set.Model, s.Stored.Lineage)
	for _, in := range s.Instances {
		switch {
		case !s.HasTarget():
			in.Verdict = target.Verdict{Standing: target.Unknown}
		case s.Policy.Strategy.Delegated() && in.Image.Is(s.Target.Image):
			in.Verdict = target.Verdict{Standing: target.Current} // In its upgrade modes, Azure applies the rest of the model.
		default:
			in.Verdict = judge(in.Instance, in.Row.Stamp)
		}
		if s.reused {
			in.Verdict.Adopt = false // An old listing is no ground for a stamp.
		}
	}
}

// Instance returns one of the set's instances, or nil.
func (s *Set) Instance(vmID string) *Instance { return s.byVMID[vmID] }

// Lacks reports whether the instance is known to be gone from the set.
func (s *Set) Lacks(vmID string) bool { return s.Complete && s.Instance(vmID) == nil }

// Any reports whether any instance matches.
func (s *Set) Any(matches func(*Instance) bool) bool {
	return slices.ContainsFunc(s.Instances, matches)
}

// HasTarget reports whether there is a version to compare instances with.
func (s *Set) HasTarget() bool { return s.Model.CatalogFailure == nil && s.Choice.Image.Source != "" }

// Deliverable reports whether instances could be given the target now.
func (s *Set) Deliverable() bool { return s.HasTarget() && !s.Choice.Hold.Applies() }

// NeedsPin reports whether the model has to be written before an instance can get the target.
// While every instance is held, none could try a new version, and the model stays as it is.
func (s *Set) NeedsPin() bool {
	if !s.Policy.ManageImage || !s.HasTarget() || !s.Choice.Automatic || s.Model.Set.Model.Image.Is(s.Target.Image) {
		return false
	}
	return s.RollingBack || len(s.Instances) == 0 || s.Any(func(in *Instance) bool { return !s.IsHeld(in) }) || s.Runs(s.Target.Image)
}

// InFlight reports whether any of the set's instances was in flight when the census began.
func (s *Set) InFlight() bool { return s.Any(func(in *Instance) bool { return in.Flight != nil }) }

// TakesBack reports whether a rollback is under way for that instance.
func (s *Set) TakesBack(in *Instance) bool { return s.RollingBack && in.Image.Is(s.Bad) }

// Repairing reports whether the set's next work is to undo what an earlier target did.
func (s *Set) Repairing() bool {
	return s.RollingBack || s.Any(func(in *Instance) bool { return in.Suspect || in.Flight != nil && in.Flight.Failure != nil })
}

// Soak returns how long the set's canary is watched.
func (s *Set) Soak() time.Duration {
	nothingToWatch := s.Witness == state.ByAzure && len(s.Policy.Callouts.Checks) == 0
	if s.RollingBack || s.Urgent || nothingToWatch || s.CloudOnly || !s.Policy.Strategy.HasCanary() {
		return 0
	}
	return s.Policy.CanarySoak
}

// DrainRules returns the rules by which the instance is drained.
func (s *Set) DrainRules(in *Instance) drain.Rules {
	rules := s.Policy.Drain
	rules.LeaveCrashing = s.TakesBack(in) || in.Image.Is(s.Stored.Blamed) && !in.Image.Is(s.Target.Image)
	return rules
}

// ScaleOut returns the image that a new instance would get, or the zero value if that is not known.
func (s *Set) ScaleOut() fleet.Image {
	return target.Offer{Set: s.Model.Set, Catalog: s.Model.Catalog}.Follow().Image
}

// MayRoll reports whether any instance could be rolled, at least on request.
func (s *Set) MayRoll() bool { return s.Any(s.Wants) || s.Any(s.AskedFor) || s.Any((*Instance).Behind) }

// HasWork reports whether the set has something to do, or might have if its target were known.
// An empty set has none: there would be no instance to try a new pin on.
func (s *Set) HasWork() bool {
	if s.RollingBack {
		return true
	}
	return len(s.Instances) > 0 && (!s.HasTarget() || s.InFlight() || s.NeedsPin() || s.Any(s.IsCandidate))
}

// Wants reports whether the rollout has yet to finish the instance, held or not.
func (s *Set) Wants(in *Instance) bool {
	switch {
	case in.Flight != nil:
		return true
	case s.RollingBack:
		return s.TakesBack(in)
	case s.Asked():
		return s.anyWants(s.Served, in) // While a roll lasts, the set's other instances wait.
	}
	return s.WantsUnasked(in)
}

// WantsUnasked reports whether the instance is rolled in auto mode without a request.
func (s *Set) WantsUnasked(in *Instance) bool {
	return in.Verdict.Standing == target.Stale || s.ReplacesFailed(in)
}

// ReplacesFailed reports whether an instance that is not stale is replaced, because it has failed in Azure.
// That is tried once for each target.
func (s *Set) ReplacesFailed(in *Instance) bool {
	if !s.Policy.Strategy.Replaces() || in.Provisioning != fleet.Failed || in.Verdict.Standing == target.Stale {
		return false
	}
	tried := in.Row.Substitute && in.Row.Hash == s.Target.Hash()
	return s.HasTarget() && !tried
}

// WhyWanted says why an instance is rolled.
func (s *Set) WhyWanted(in *Instance) string {
	if s.ReplacesFailed(in) {
		return "has failed in Azure"
	}
	return cmp.Or(in.Verdict.Why, "was forced by a roll")
}

// IsCandidate reports whether the instance is wanted, and is neither in flight nor held.
func (s *Set) IsCandidate(in *Instance) bool { return in.Flight == nil && s.Wants(in) && !s.IsHeld(in) }

// Candidates returns the instances that could start, in the order of preference: those that are down already,
// then those that nothing blocks, then those that look blocked, and last those whose drain has been blocked before.
// Within each group the oldest versions go first, zone by zone.
func (s *Set) Candidates() []*Instance {
	rank := func(in *Instance) int {
		deferral := s.Stored.Deferral(in.VMID)
		switch {
		case deferral != nil:
			return 3 + deferral.Tries
		case len(in.Blockers) > 0:
			return 2
		case in.Up() && !in.Suspect:
			return 1
		}
		return 0
	}
	candidates := fleet.Filter(s.Instances, func(in *Instance) bool { return s.IsCandidate(in) && !in.protectionUnread })
	slices.SortFunc(candidates, func(a, b *Instance) int {
		return cmp.Or(rank(a)-rank(b), compareAge(a.Image, b.Image), cmp.Compare(a.Zone, b.Zone),
			len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID))
	})
	return candidates
}

func compareAge(a, b fleet.Image) int {
	if a.Version == b.Version {
		return 0 // This is the usual case, and far cheaper than parsing.
	}
	return fleet.CompareVersions(a.Version, b.Version)
}

// Runs reports whether all of the set's instances run the image, apart from those that are held.
func (s *Set) Runs(image fleet.Image) bool {
	runs := func(in *Instance) bool { return in.Image.Is(image) && !in.Stopped() }
	unfinished := func(in *Instance) bool { return in.Flight != nil || !runs(in) && !s.IsHeld(in) }
	return s.Any(runs) && !s.Any(unfinished)
}

// WindowEnds returns when the set's maintenance window closes, or zero if no window limits its present work.
func (s *Set) WindowEnds(now time.Time) time.Time {
	if s.RollingBack || s.Urgent {
		return time.Time{}
	}
	return s.Policy.Schedule.Change(now)
}

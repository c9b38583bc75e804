package survey

import (
	"cmp"

	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/census"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
)

// suspendFeature turns off the next Azure feature that would interfere with a rollout. It reports false once none is left.
func (s *survey) suspendFeature(set *census.Set) bool {
	azure, suspended := set.Model.Set, &set.Stored.Suspended
	call := fleet.SetCall{Set: set.ID, ETag: azure.ETag}
	switch {
	case azure.AutomaticOSUpgrade:
		call.Verb = fleet.SuspendOSUpgrade
		suspended.OSUpgrade = true
	case !azure.AutomaticRepairs || azure.Flexible && suspended.RepairsConfirmed: // Only a Uniform set shows whether they have been resumed since.
		return false
	case azure.Flexible || turn.Gather(s.Batch, s.Seen.Repairs, turn.ReadRepairs{Set: set.ID}):
		call.Verb = fleet.SuspendRepairs
		suspended.Repairs = true
	default:
		// The repairs are suspended already. If someone else did that, it is theirs to undo, and the status says so.
		set.Stored.RepairsFoundOff = !suspended.Repairs
		return false
	}
	s.beginRollout(set)
	s.write(call, set.Policy.OperationTimeout)
	return true
}

// restoreFeatures turns the next feature back on, in a set whose rollout is over. It reports whether there was one.
func (s *survey) restoreFeatures(stillRolling func(fleet.SetID) bool) (turn.Result, bool) {
	for i := range s.Rec.Sets {
		set := &s.Rec.Sets[i]
		// During a halt the features stay off: Azure would carry on with the image that has just failed.
		halted := s.Rec.Halt.Unresolved() && !set.Left
		if !set.Suspended.Any() || s.Rec.HasFlightIn(set.ID) || halted || stillRolling(set.ID) {
			continue
		}
		if result, busy := s.restoreFeature(set); busy {
			return result, true
		}
		set.Suspended = state.Suspended{}
	}
	return turn.Result{}, false
}

// restoreFeature reports false if the set has no feature left to turn on.
func (s *survey) restoreFeature(set *state.Set) (turn.Result, bool) {
	reading, ok := turn.GatherOptional(s.Batch, s.Seen.Models, turn.ReadModel{Set: set.ID})
	azure, suspended := reading.Value.Set, &set.Suspended
	call := fleet.SetCall{Set: set.ID, ETag: azure.ETag}
	switch {
	case reading.Failure != nil && reading.Failure.Kind == fleet.NotFound:
		return turn.Result{}, false
	case !ok || reading.Failure != nil:
		s.Failure = cmp.Or(s.Failure, reading.Failure)
		return turn.Result{}, true
	case suspended.OSUpgrade && !azure.AutomaticOSUpgrade:
		call.Verb = fleet.RestoreOSUpgrade
	case suspended.Repairs && azure.AutomaticRepairs:
		call.Verb = fleet.RestoreRepairs
		suspended.OSUpgrade = false
		suspended.RepairsConfirmed = false
	default:
		return turn.Result{}, false
	}
	s.write(call, policy.Default().OperationTimeout)
	return turn.After(0, state.Working("Turning %s of scale set %s back on.", suspended.Names()[0], set.ID.Name)), true
}

// Package plan describes what a rollout or a request would do now, from a rehearsal of the survey,
// and tells whether that is still what an operator has confirmed. It writes nothing.
package plan

import (
	"fmt"
	"slices"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/placement"
	"scaleroll/internal/rollout/census"
	"scaleroll/internal/rollout/gate"
	"scaleroll/internal/rollout/report"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/survey"
	"scaleroll/internal/status"
	"scaleroll/internal/target"
)

// Make says what a rollout would do now, from a rehearsal that has been reviewed, and takes that to its end.
// It lists the instances of the sets that include accepts. It reports false while it lacks a reading.
func Make(r survey.Rehearsal, include func(gate.Facts, *census.Set) bool) (status.Plan, bool) {
	facts := r.Facts()
	c := facts.Census
	unplaced, complete := readPlacement(r.Batch, c)
	if !complete {
		return status.Plan{}, false
	}

	budget := c.ClusterBudget(r.View)
	plan := status.Plan{
		Name: r.Cluster.Name, MaxUnavailable: budget.Limit, Unavailable: budget.Down, Warnings: slices.Clone(c.Warnings),
		ScaleSets: []status.PlannedSet{}, Instances: []status.PlannedRoll{}, Held: []status.Held{}, Unverified: []status.PlannedRoll{},
	}
	if unplaced.Failure != nil {
		plan.Warnings = append(plan.Warnings, "it is not known whether the evicted pods would find a node: "+unplaced.Failure.Error())
	}
	var working []*census.Set
	for _, set := range c.Sets {
		plan.ScaleSets = append(plan.ScaleSets, planSet(facts, set))
		if set.Model.CatalogFailure != nil {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf(
				"it is not known which instances of scale set %s would be rolled, because %s", set.ID.Name, status.UnreadVersions))
		}
		if c.Refusal != nil {
			continue
		}
		var next []*census.Instance
		if include(facts, set) {
			next = queue(facts, set)
			if set.HasWork() {
				working = append(working, set)
				plan.WhenNeededSavesSeconds += int(survey.SparedByWhenNeeded(r.View, c, set).Seconds())
			}
		}
		planInstances(&plan, c, set, next, unplaced.Value)
	}
	for _, estimate := range survey.Estimates(r.View, c, working) {
		plan.EstimatedSeconds += int(estimate.Seconds())
	}

	r.Act()
	if r.Failure != nil { // The rest of the plan is true without that reading.
		r.Rec.Survey.Say(report.Trouble(r.Failure), r.Now)
	}
	plan.Next = report.Next(r.Rec)
	return plan, !r.Pending
}

// EverySet has a plan list the instances that are behind, whatever their sets wait for.
func EverySet(gate.Facts, *census.Set) bool { return true }

// Unbarred has a plan list only the instances that would be rolled without a further request.
func Unbarred(facts gate.Facts, set *census.Set) bool {
	if _, barred := gate.Barred(facts, set); barred {
		return false
	}
	return set.RollingBack || !slices.ContainsFunc(facts.Census.Sets, func(earlier *census.Set) bool {
		result, barred := gate.Barred(facts, earlier)
		return earlier.Role.Order() < set.Role.Order() && earlier.HasWork() && barred && gate.HoldsLaterRoles(result)
	})
}

// queue returns the set's candidates, and then the instances that follow once the rolls that are being served have ended.
func queue(facts gate.Facts, set *census.Set) []*census.Instance {
	next := set.Candidates()
	if !set.Asked() || set.RollingBack {
		return next
	}
	// The same set and record without their rolls show whether the mode would go on by itself.
	unasked, rec := *set, *facts.Rec
	unasked.Serve(nil, facts.Now)
	rec.Requests = fleet.Filter(rec.Requests, func(req state.Request) bool { return req.Command != state.Roll })
	facts.Rec = &rec
	_, barred := gate.Barred(facts, &unasked)
	return append(next, fleet.Filter(set.Instances, func(in *census.Instance) bool {
		follows := set.AskedFor(in) || !barred && set.WantsUnasked(in)
		return follows && in.Flight == nil && !set.IsCandidate(in) && !set.IsHeld(in)
	})...)
}

func planSet(facts gate.Facts, set *census.Set) status.PlannedSet {
	planned := status.PlannedSet{ScaleSet: report.ScaleSet(set.Stored, set.Summary())}
	planned.Held = nil // The plan has its own list, which is not cut short.
	refused := facts.Census.Refusal != nil
	if result, closed := gate.Closed(facts, set); closed && (set.HasWork() || refused) {
		planned.Reason = result.Note.Reason
		planned.Message = result.Note.Message
		planned.Until = result.Note.Until
	}
	if !refused && set.NeedsPin() {
		planned.Pin = set.Target.Image.String()
	}
	return planned
}

// planInstances adds the set's instances to the plan. next holds those that are to be rolled.
func planInstances(plan *status.Plan, c *census.Census, set *census.Set, next []*census.Instance, unplaced fleet.Placement) {
	foresee := forecaster(set, unplaced)
	for _, in := range set.Instances {
		if in.Flight != nil && !in.Flight.Skipped {
			plan.Instances = append(plan.Instances, status.PlannedRoll{
				Instance: in.Who(), Why: "in flight: " + string(in.Flight.Phase), Blocked: drain.Describe(in.Blockers),
			})
		} else if in.Verdict.Standing == target.Unverified && !set.AskedFor(in) {
			plan.Unverified = append(plan.Unverified, planRoll(c, set, in, foresee(in)))
		}
	}
	for _, in := range next {
		forecast := foresee(in)
		roll := planRoll(c, set, in, forecast)
		plan.Instances = append(plan.Instances, roll)
		if len(roll.Stranded) > 0 {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf(
				"%s is the only node in zone %s, so the pods of claim %s are down until it is back",
				in.Who(), in.Zone, fleet.Few(roll.Stranded, ", ")))
		}
		if len(forecast.Pods) > 0 {
			plan.Warnings = append(plan.Warnings, forecast.Warning(in.Who().String()))
		}
		if len(roll.AsksToStay) > 0 {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf(
				"the drain of %s evicts %s despite a do-not-disrupt or safe-to-evict annotation; "+
					"that protects only a pod that ends by itself, so give any other a PodDisruptionBudget",
				in.Who(), fleet.Few(roll.AsksToStay, ", ")))
		}
	}
	plan.Held = append(plan.Held, set.Held()...)
}

func planRoll(c *census.Census, set *census.Set, in *census.Instance, forecast placement.Forecast) status.PlannedRoll {
	roll := status.PlannedRoll{
		Instance: in.Who(), Why: set.WhyWanted(in), Evicts: drain.Names(in.Pass.Evict),
		Erases: in.LocalClaims, Blocked: drain.Describe(in.Blockers),
	}
	if deferral := set.Stored.Deferral(in.VMID); deferral != nil && roll.Blocked == "" {
		roll.Blocked = deferral.Why
	}
	if in.Node != nil && in.Zone != "" && aloneInZone(*in.Node, c.Nodes) {
		roll.Stranded = drain.ZonalClaims(in.Node.Name, in.Pass, c.Storage)
	}
	for _, pod := range in.Pass.Evict {
		if pod.LocalData && !pod.Finished {
			roll.LocalData = append(roll.LocalData, pod.String())
		}
		if pod.Bare && !pod.Finished {
			roll.BarePods = append(roll.BarePods, pod.String())
		}
		if pod.AsksToStay && !pod.EndsByItself && !pod.Finished {
			roll.AsksToStay = append(roll.AsksToStay, pod.String())
		}
	}
	for _, pod := range forecast.Pods {
		roll.NowhereToGo = append(roll.NowhereToGo, status.UnplacedPod{Pod: pod.Pod, Why: pod.Why})
	}
	for _, shortfall := range forecast.Budgets {
		roll.HopelessBudgets = append(roll.HopelessBudgets, shortfall.Budget)
	}
	return roll
}

// aloneInZone reports whether no other node in the node's zone could take its pods.
func aloneInZone(node fleet.Node, nodes []fleet.Node) bool {
	const zone = "topology.kubernetes.io/zone"
	return !slices.ContainsFunc(nodes, func(other fleet.Node) bool {
		schedulable := other.Ready && !other.ControlPlane && !other.Has(fleet.Cordon)
		return other.Name != node.Name && other.Labels[zone] == node.Labels[zone] && schedulable
	})
}

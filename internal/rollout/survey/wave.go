package survey

import (
	"cmp"
	"slices"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout/census"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
)

// baking reports whether a cluster that follows this one may be waiting for it to have run a version for long enough.
func baking(v turn.View, c *census.Census) bool {
	return v.Cluster.Followed && slices.ContainsFunc(c.Sets, func(set *census.Set) bool {
		run, ran := state.FindRun(v.Rec.Runs, set.Stored.Uniform)
		if ran {
			return run.Healthy < v.Cluster.Bake
		}
		return len(set.Instances) > 0
	})
}

// timeRuns adds up, for the clusters that follow this one, how long it has run each version complete and healthy.
func (s *survey) timeRuns() {
	const kept = 32
	if !s.Cluster.Followed {
		s.Rec.Runs = nil
		return
	}
	runs := slices.Clone(s.Rec.Runs[max(0, len(s.Rec.Runs)-kept):])
	for _, set := range s.census.Sets {
		image := set.Target.Image
		_, ran := state.FindRun(runs, image)
		if !ran && set.Runs(image) && checkRun(s.Batch, s.census, image) {
			runs = append(runs, state.Run{Image: image, Since: s.Now, Seen: s.Now})
		}
	}
	for i := range runs {
		run := &runs[i]
		if run.Healthy >= s.Cluster.Bake || !checkRun(s.Batch, s.census, run.Image) {
			run.Seen = time.Time{}
			continue
		}
		// A long gap between two surveys proves little, so it counts only in part.
		run.Healthy += min(s.Now.Sub(cmp.Or(run.Seen, s.Now)), 2*s.Timing.Idle+s.Timing.Rest)
		run.Seen = s.Now
		if run.Healthy < s.Cluster.Bake {
			s.SurveyWithin(s.Cluster.Bake - run.Healthy)
		}
	}
	s.Rec.Runs = runs
}

// checkRun reports whether the cluster runs the image, complete and healthy. It runs the service checks for that.
func checkRun(b *turn.Batch, c *census.Census, image fleet.Image) bool {
	if c.WithoutKubernetes || !c.Valid() || b.Rec.Validation.After != nil || b.Rec.Lead().Failed.Is(image) {
		return false
	}
	notStopped := func(in *census.Instance) bool { return !in.Stopped() }
	sick := func(in *census.Instance) bool { return in.Image.Is(image) && in.Sick() }
	found := false
	for _, set := range c.Sets {
		switch {
		case set.Runs(image):
			found = true
			if set.Stored.Canary.Watched() || set.Any(sick) || !b.CheckService(set.Policy.Callouts, set.ID).Passed() {
				return false
			}
		case set.Target.Image.Is(image) && set.Any(notStopped): // This set is still on its way to the image.
			return false
		}
	}
	return found
}

package rehearse

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"scaleroll/internal/policy"
	"scaleroll/internal/reconcile"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/status"
)

// The app reads each cluster every ten minutes, in case an event was lost. In the twin none is, and most of a week is
// waiting. So a cluster that only waits for the calendar or for another cluster rests until shortly before that can change.

// longestRest is the most time between two readings of a cluster.
const longestRest = 12 * time.Hour

// restful are the reasons for waiting that no reading of Azure or Kubernetes can end.
var restful = []status.Reason{
	status.OutsideWindow, status.Frozen, status.AwaitingWave, status.ImageTooYoung, status.AwaitingApproval, status.AwaitingRoll,
}

var idle = policy.NewTiming(1).Idle

// sweep starts the invocations that are due. The app's own sweep is made only a few times after each notice, when it may have more to tell.
func (t *twin) sweep() {
	if at := t.noticed.Load(); at != nil && time.Since(*at) < aftermath && time.Since(*at)%(aftermath/4) < 2*sweepEvery {
		_ = t.sweeper.Sweep(t.life, silent) // The next one makes up for a failure.
	}
	for _, s := range t.sites {
		s.sweep()
	}
}

func (t *twin) makeSweeper() (err error) {
	first := t.sites[0]
	if t.sweeper, err = first.newRunner((&fault.Injector{Forgetful: true}).Spawn(t.life)); err == nil {
		t.sweeper.Store, t.sweeper.Clusters = noSteps{t.sweeper.Store}, first.runner.Clusters
	}
	return err
}

// noSteps is the store of the app's own sweep, which would wake the clusters that rest.
type noSteps struct{ reconcile.Store }

func (noSteps) Enqueue(context.Context, string, time.Duration) error { return nil }

// sweep starts the cluster's next invocation if that is due.
func (s *site) sweep() {
	s.mu.Lock()
	due, wakeAt, woken := s.due, s.wakeAt, s.woken
	s.mu.Unlock()
	if s.result != nil || due.IsZero() || time.Now().Before(due) {
		return
	}
	rests := !woken && s.mayRest()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case rests:
		s.due = s.due.Add(idle)
	case time.Now().Before(wakeAt):
		s.after(0, s.wake)
	default:
		s.after(queuePoll/2, s.runner.Step)
	}
}

func (s *site) wake(ctx context.Context, _ *slog.Logger, name string) error {
	return s.runner.Wake(ctx, name)
}

// mayRest reports whether the reading that is due could find nothing new.
func (s *site) mayRest() bool {
	now := s.latest()
	waits := slices.Contains(restful, now.Reason) && len(now.InFlight) == 0 && len(s.newRuns()) == 0
	if s.twin.options.restless || !waits && !s.done.Load() || time.Since(now.LastLook) > longestRest {
		return false
	}
	isNear := func(since time.Time) func(time.Time) bool {
		return func(at time.Time) bool { return at.After(since) && time.Until(at) <= idle }
	}
	// A cluster learns of another's progress only after that one's own reading, so it stays awake for one more.
	return !slices.ContainsFunc(s.openings(now), isNear(now.LastLook)) && !slices.ContainsFunc(s.news(), isNear(now.LastLook.Add(-idle-sweepEvery)))
}

// openings returns the times at which the calendar may let a scale set start.
func (s *site) openings(now status.Cluster) (times []time.Time) {
	if s.done.Load() {
		return nil
	}
	first := s.sets[0]
	allAwaitWave := now.Reason == status.AwaitingWave && !slices.ContainsFunc(s.sets, func(set *enrolled) bool {
		return !s.nextFor(set).Is(s.nextFor(first)) || !slices.Equal(set.policy.Follows, first.policy.Follows)
	})
	for _, set := range s.sets {
		if times = append(times, s.twin.options.At.Add(set.policy.MinImageAge)); !allAwaitWave {
			times = append(times, set.policy.Schedule.Change(now.LastLook))
		}
	}
	return times
}

// news returns the times at which other clusters have something to tell this one, or need to know of its health.
func (s *site) news() []time.Time {
	moments := []time.Time{s.twin.lastQuarantine()}
	for _, follower := range s.twin.sites {
		for _, tie := range follower.follows {
			if follower != s && tie.leader != s {
				continue
			}
			for _, run := range tie.leader.newRuns() {
				moments = append(moments, run.Reaches(tie.bake))
			}
		}
	}
	return moments
}

// newRuns returns for how long the cluster has been complete and healthy on each of the published versions.
func (s *site) newRuns() []state.Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs
}

func (t *twin) lastQuarantine() time.Time {
	if at := t.quarantined.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

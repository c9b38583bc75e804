package rehearse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/reconcile"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/snapshot"
	"scaleroll/internal/status"
	"scaleroll/internal/store"
)

const (
	// warmUp is how long the twin runs before the version is published, so that nodes that are down have been noticed.
	warmUp = 10 * time.Minute
	// sweepEvery and queuePoll are those of the function app.
	sweepEvery = 30 * time.Second
	queuePoll  = time.Second
	// actor signs the requests that a rehearsal sends in a person's place.
	actor = "rehearsal"
)

var silent = slog.New(slog.DiscardHandler)

// twin is the simulated fleet. Its clusters share the table and the queue, as those of one function app do.
type twin struct {
	from    *snapshot.Snapshot
	options Options

	table store.MemoryTable
	sites []*site
	// next holds the version that is published for each source, by its ID in lower case.
	next map[string]fleet.Image
	// sweeper makes the function app's own sweeps.
	sweeper *reconcile.Runner
	// quarantined is when a version was last found bad, and noticed when there last was a notice.
	quarantined, noticed atomic.Pointer[time.Time]

	life    context.Context
	end     func()
	running sync.WaitGroup
}

func newTwin(from *snapshot.Snapshot, options Options) *twin {
	t := &twin{from: from, options: options, next: nextVersions(from)}
	t.life, t.end = context.WithCancel(context.Background())
	return t
}

// build makes the clusters, and lets scaleroll get to know each as it is.
func (t *twin) build() error {
	clusters, err := t.configured()
	if err != nil {
		return err
	}
	for _, cluster := range clusters {
		s, err := t.newSite(cluster)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
		t.sites = append(t.sites, s)
	}
	for _, s := range t.sites {
		s.findLeaders()
	}
	for _, bad := range t.from.Quarantine {
		image := fleet.Image{Source: bad.Source, Version: bad.Version}
		row := status.Quarantined{ID: state.QuarantineID(image), Image: image.String(), Source: bad.Source, Version: bad.Version, Since: bad.Since}
		if err := (store.Store{Table: &t.table}).PutQuarantine(t.life, state.Quarantine{Quarantined: row}); err != nil {
			return err
		}
	}

	time.Sleep(warmUp / 2)
	errs := make([]error, len(t.sites))
	var meeting sync.WaitGroup
	for i, s := range t.sites {
		meeting.Go(func() { errs[i] = s.meet(clusters) })
	}
	meeting.Wait()
	return errors.Join(append(errs, t.makeSweeper())...)
}

// configured returns the clusters that are to be rehearsed.
func (t *twin) configured() (clusters []policy.Cluster, err error) {
	from := *t.from
	if t.options.Configuration != nil {
		from.Configuration = t.options.Configuration
	}
	entries, err := from.Entries()
	for _, entry := range entries {
		if entry.Err != nil {
			return nil, entry.Err
		}
		clusters = append(clusters, entry.Cluster)
	}
	return clusters, err
}

func (t *twin) site(name string) *site {
	i := slices.IndexFunc(t.sites, func(s *site) bool { return strings.EqualFold(s.cluster.Name, name) })
	if i < 0 {
		return nil
	}
	return t.sites[i]
}

func (t *twin) publish() {
	for _, s := range t.sites {
		s.publish()
	}
}

// Send implements store.Queue. A message is taken up half a poll after it is due.
func (t *twin) Send(_ context.Context, message []byte, delay time.Duration) error {
	var task store.Task
	if err := json.Unmarshal(message, &task); err != nil {
		return err
	}
	if s := t.site(task.Cluster); s != nil && task.Deliver {
		s.after(delay+queuePoll/2, s.runner.Deliver)
	} else if s != nil {
		s.after(delay+queuePoll/2, s.runner.Step)
	}
	return nil
}

// review ends the rehearsal of each cluster that is stuck and leads no other, and reports whether any rollout goes on.
func (t *twin) review() bool {
	var going []*site
	for _, s := range t.sites {
		if s.review() {
			going = append(going, s)
		}
	}
	for _, s := range t.sites {
		leads := s.isProving() && slices.ContainsFunc(going, func(other *site) bool {
			return slices.ContainsFunc(other.follows, func(tie tie) bool { return tie.leader == s })
		})
		if s.stuck && !leads {
			s.conclude()
		}
	}
	return len(going) > 0
}

func (t *twin) tellProgress() {
	if t.options.Progress == nil {
		return
	}
	rolled, instances := 0, 0
	for _, s := range t.sites {
		updated, all := s.count()
		rolled, instances = rolled+updated, instances+all
	}
	t.options.Progress(time.Now().UTC(), rolled, instances)
}

func (t *twin) close() {
	t.end()
	t.running.Wait()
	time.Sleep(time.Hour) // for the last timeouts
}

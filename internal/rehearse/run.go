package rehearse

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"scaleroll/internal/snapshot"
)

// Options say what is rehearsed. The zero value publishes a good image at the time of the snapshot.
type Options struct {
	Image Image
	// At is when the version is published, and For how long the rehearsal may go on from then.
	At  time.Time
	For time.Duration
	// ApprovalDelay is how long a person takes to approve, or to start a roll in manual mode.
	ApprovalDelay time.Duration
	// Configuration, if set, replaces the snapshot's. It is in the form that snapshot.Defuse returns.
	Configuration json.RawMessage
	// Progress, if set, is told the simulated time and how many instances have been rolled, once in each simulated hour.
	Progress func(now time.Time, rolled, instances int)

	// restless makes every reading that the function app would. It is there to test that none is missed.
	restless bool
}

// DefaultFor is how long a rehearsal may go on, unless its options say otherwise.
const DefaultFor = 30 * 24 * time.Hour

// The injected clock begins in 2000, and cannot count much further than 2262.
var (
	earliest = time.Date(2001, time.January, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// Run rehearses a rollout. It must not be called on an injected clock, since it makes its own.
func Run(ctx context.Context, from *snapshot.Snapshot, options Options) (report Report, err error) {
	options.Image, options.For = cmp.Or(options.Image, Good), cmp.Or(options.For, DefaultFor)
	options.At = cmp.Or(options.At, from.Taken).UTC().Truncate(time.Second)
	if !slices.Contains(Images(), options.Image) {
		return report, fmt.Errorf("there is no image %q; choose one of %v", options.Image, Images())
	}
	if options.At.Before(earliest) || options.At.Add(options.For).After(latest) {
		return report, fmt.Errorf("a rehearsal has to lie between the years %d and %d; choose another time", earliest.Year(), latest.Year())
	}
	// A rehearsal makes much garbage and keeps little, so collecting it less often saves time.
	defer debug.SetGCPercent(debug.SetGCPercent(600))
	// The standard library offers its injected clock only to a testing.T, and asks nothing of one but to exist.
	synctest.Test(new(testing.T), func(*testing.T) {
		report, err = play(ctx.Err, from, options)
	})
	return report, err
}

// play runs on the injected clock. It only asks whether it has been interrupted: waiting for that would hold the clock.
func play(interrupted func() error, from *snapshot.Snapshot, options Options) (Report, error) {
	time.Sleep(time.Until(options.At.Add(-warmUp)))
	t := newTwin(from, options)
	defer t.close()
	if err := t.build(); err != nil {
		return Report{}, err
	}
	time.Sleep(time.Until(options.At))
	t.publish()
	for passed := sweepEvery; passed <= options.For; passed += sweepEvery {
		time.Sleep(time.Until(options.At.Add(passed)))
		if err := interrupted(); err != nil {
			return Report{}, err
		}
		if passed%time.Hour == 0 {
			t.tellProgress()
		}
		if !t.review() {
			break
		}
		t.sweep()
	}
	return t.report(), nil
}

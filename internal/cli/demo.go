package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"scaleroll/internal/fleet"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/status"
)

const (
	demoSpeedup = 30
	demoVersion = "1.1.0"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch the real engine roll a simulated cluster",
		Long: "Publishes an image to a simulated six-node cluster, and shows the real function app rolling it.\n" +
			"It uses no network and no credential. It exits with 0 if the simulator's ledger confirms the rollout.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo(cmd.Context(), cmd.OutOrStdout(), scenario.SixNodes(demoSpeedup))
		},
	}
}

// show is one run of the demo.
type show struct {
	*scenario.World
	out   io.Writer
	spec  scenario.Spec
	began time.Time
	// told holds the last line about each instance.
	told map[status.Instance]string
}

func demo(ctx context.Context, out io.Writer, spec scenario.Spec) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 3*time.Minute, errors.New("the demo did not finish in time"))
	defer cancel()
	s := &show{World: scenario.New(spec), out: out, spec: spec, told: map[status.Instance]string{}}
	s.Start(ctx)
	defer s.Close()

	fmt.Fprintf(out, "Azure, Kubernetes and the Functions host are simulated, %g times as fast as life.\n", spec.Speedup)
	fmt.Fprint(out, "The engine is the one that is deployed.\n\n")
	if err := s.follow(ctx, "1.0.0"); err != nil {
		return err
	}
	s.began = time.Now()
	s.say("", "Found %s on ubuntu 1.0.0, and adopted them as they are.", fleet.Count(len(s.Ledger.Machines()), "instance"))
	s.say("", "Publishing ubuntu %s to the gallery.", demoVersion)
	s.Publish(demoVersion)
	if err := s.follow(ctx, demoVersion); err != nil {
		return err
	}
	return s.verdict()
}

// follow reports what the status route says, until every set is idle on that version.
func (s *show) follow(ctx context.Context, version string) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
		now, err := s.Status(ctx, scenario.Cluster)
		if err != nil {
			return err
		}
		s.report(now)
		behind := func(set status.ScaleSet) bool { return !strings.HasSuffix(set.Target, version) }
		switch {
		case now.State == status.Halted:
			return errors.New(now.Message)
		case now.Reason == status.UpToDate && !slices.ContainsFunc(now.ScaleSets, behind):
			return nil
		}
	}
}

var remarks = map[status.Reason]string{
	status.EvictionBlocked: "waiting for a PodDisruptionBudget",
	status.DisksAttached:   "waiting for a disk to detach",
}

func (s *show) report(now status.Cluster) {
	for who := range s.told {
		if !slices.ContainsFunc(now.InFlight, func(f status.Flight) bool { return f.Instance == who }) {
			delete(s.told, who)
			s.say(who.ScaleSet+"/"+who.Instance, "Done")
		}
	}
	for _, f := range now.InFlight {
		line := strings.TrimSuffix(f.Phase+": "+remarks[f.Reason], ": ")
		if !strings.HasPrefix(s.told[f.Instance], line) {
			s.told[f.Instance] = line
			s.say(f.ScaleSet+"/"+f.Instance.Instance, "%s", line)
		}
	}
}

// say prints a line with the simulated time and a picture of the fleet: . old, > in flight, # new.
func (s *show) say(who, format string, args ...any) {
	var picture strings.Builder
	for _, m := range s.Ledger.Machines() {
		flying := false
		for who := range s.told {
			flying = flying || who.ScaleSet == m.Set && who.Instance == m.Instance
		}
		switch {
		case flying:
			picture.WriteByte('>')
		case strings.HasSuffix(m.Guest.Image, demoVersion):
			picture.WriteByte('#')
		default:
			picture.WriteByte('.')
		}
	}
	elapsed := int(time.Since(s.began).Seconds() * s.spec.Speedup)
	fmt.Fprintf(s.out, "%3d:%02d  [%s]  %s\n", elapsed/60, elapsed%60, &picture, strings.TrimSpace(who+"  "+fmt.Sprintf(format, args...)))
}

// verdict asks the ledger, which has watched the simulated machines and not scaleroll's own account.
func (s *show) verdict() error {
	faults := s.Ledger.Violations()
	for _, m := range s.Ledger.Machines() {
		if !strings.HasSuffix(m.Guest.Image, demoVersion) || !m.Running {
			faults = append(faults, fmt.Sprintf("%s does not run %s", m, demoVersion))
		}
	}
	for _, node := range s.Ledger.Leftovers() {
		faults = append(faults, node+" is still marked")
	}
	if len(faults) > 0 {
		return fmt.Errorf("the ledger does not confirm the rollout: %s", strings.Join(faults, "; "))
	}
	fmt.Fprintf(s.out, "\nThe simulator's ledger confirms it: %s on ubuntu %s after %s,\nat most %d out at a time, each drained first, and no mark left.\n",
		fleet.Count(len(s.Ledger.Machines()), "instance"), demoVersion, fleet.Count(len(s.Ledger.Calls("reimage")), "reimage"), s.Ledger.Peak())
	return nil
}

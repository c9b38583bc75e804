package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"scaleroll/internal/rehearse"
	"scaleroll/internal/rehearse/sample"
	"scaleroll/internal/sim/rig"
	"scaleroll/internal/snapshot"
)

const (
	weekMeasure    = "Rehearsing a week of twelve clusters, with 300 nodes and 6,000 pods"
	weekTarget     = "under a minute and 1 GB"
	tenfoldMeasure = "Rehearsing ten times the nodes and pods"
	tenfoldTarget  = "at most twelve times that time and memory"
)

var rehearsed = flag.String("rehearsed", "", "the snapshot that TestRehearsalProcess rehearses")

// weekFleet has twelve clusters in four waves. They work at night, and each wave waits 36 hours for the one before.
// Each node has two pods of DaemonSets, and eighteen of Deployments and StatefulSets under budgets.
func weekFleet(nodesEach int) (*snapshot.Snapshot, error) {
	var clusters []*sample.Cluster
	for i := range 12 {
		c := sample.NewCluster(fmt.Sprint("cluster-", i), nodesEach)
		c.ScaleSets[0].Image.Version = "1.0.0"
		c.Policy = `manageImage: true, maxUnavailable: 10%, windows: [{start: "22:00", end: "05:00", timeZone: UTC}]`
		if i >= 3 {
			c.Policy += fmt.Sprintf(", follows: [{cluster: cluster-%d, for: 36h}]", i-3)
		}
		c.Add("DaemonSet", "monitoring/agent", nodesEach, "50m")
		for n := range nodesEach * 18 / 5 {
			name := fmt.Sprintf("team-%d/app-%d", n/10, n)
			if n%18 == 0 {
				database := c.Add("StatefulSet", name, 5, "250m")
				c.GiveDisks(database)
				c.Guard(database, 1)
				continue
			}
			service := c.Add("Deployment", name, 5, "100m")
			if c.Guard(service, 1); n%4 == 0 {
				sample.Spread(service)
			}
		}
		clusters = append(clusters, c)
	}
	return sample.Snapshot(clusters...)
}

// TestRehearsalProcess is the process whose time and memory are measured.
func TestRehearsalProcess(t *testing.T) {
	if *rehearsed == "" {
		t.Skip("the rows on rehearsals start it")
	}
	report := rig.Must(rehearse.Run(t.Context(), rig.Must(snapshot.ReadFile(*rehearsed))(t), rehearse.Options{}))(t)
	if took := report.Ended.Sub(report.Published); !report.Passed || took < 6*24*time.Hour {
		t.Fatalf("the week has ended after %v: %s %v", took, report.Summary, report.Violations)
	}
	t.Log(report.Summary)
	// The peak that the system tells a parent includes the parent's own memory, so the process reports its peak itself.
	t.Log(string(peakMemory.Find(rig.Must(os.ReadFile("/proc/self/status"))(t))))
}

// usage is a process's processor time, which a busy machine changes less than the time on the wall, and its peak memory.
type usage struct {
	time      time.Duration
	megabytes float64
}

func writeWeekFleet(t *testing.T, nodesEach int) (path string) {
	path = filepath.Join(t.TempDir(), "fleet.json")
	rig.Check(t, rig.Must(weekFleet(nodesEach))(t).WriteFile(path))
	return path
}

func rehearsalCost(ctx context.Context, path string) (usage, error) {
	executable, err := os.Executable()
	if err != nil {
		return usage{}, err
	}
	process := exec.CommandContext(ctx, executable, "-test.run=^TestRehearsalProcess$", "-test.v", "-rehearsed="+path)
	output, err := process.CombinedOutput()
	if err != nil {
		return usage{}, fmt.Errorf("%w: %s", err, output)
	}
	kibibytes, err := strconv.Atoi(string(peakMemory.FindSubmatch(output)[1]))
	return usage{process.ProcessState.UserTime() + process.ProcessState.SystemTime(), float64(kibibytes) * 1024 / 1e6}, err
}

func rehearseWeek(t *testing.T) (string, bool) {
	week := rig.Must(rehearsalCost(t.Context(), writeWeekFleet(t, sized(25, 10))))(t)
	return fmt.Sprintf("%.0f s of processor time, %.0f MB", week.time.Seconds(), week.megabytes), week.time < time.Minute && week.megabytes < 1000
}

// rehearseTenfold repeats the week for as long as the large fleet takes, since a shared machine's speed changes by the minute.
func rehearseTenfold(t *testing.T) (string, bool) {
	small, large := writeWeekFleet(t, sized(25, 10)), writeWeekFleet(t, sized(250, 20))
	var tenfold, weeks usage
	var err error
	var done atomic.Bool
	go func() {
		tenfold, err = rehearsalCost(t.Context(), large)
		done.Store(true)
	}()
	runs := 0.0
	for ; runs == 0 || !done.Load(); runs++ {
		week := rig.Must(rehearsalCost(t.Context(), small))(t)
		weeks = usage{weeks.time + week.time, weeks.megabytes + week.megabytes}
		t.Logf("a week: %.0f s, %.0f MB", week.time.Seconds(), week.megabytes)
	}
	rig.Check(t, err)
	slower, larger := runs*float64(tenfold.time)/float64(weeks.time), runs*tenfold.megabytes/weeks.megabytes
	return fmt.Sprintf("%.1f times the time (%.0f s), %.1f times the memory (%.0f MB)", slower, tenfold.time.Seconds(), larger, tenfold.megabytes), slower <= 12 && larger <= 12
}

package rehearse_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/rehearse"
	"scaleroll/internal/rehearse/sample"
	"scaleroll/internal/snapshot"
	"scaleroll/internal/status"
)

// shop has a Deployment under a budget, with room to spare.
func shop(name string) *sample.Cluster {
	c := sample.NewCluster(name, 3)
	c.Guard(c.Add("Deployment", "shop/web", 3, "1"), 1)
	return c
}

func snapshotOf(t *testing.T, clusters ...*sample.Cluster) *snapshot.Snapshot {
	t.Helper()
	from, err := sample.Snapshot(clusters...)
	if err != nil {
		t.Fatal(err)
	}
	return from
}

// run rehearses. No rehearsal may break an invariant.
func run(t *testing.T, options rehearse.Options, clusters ...*sample.Cluster) rehearse.Report {
	t.Helper()
	report, err := rehearse.Run(t.Context(), snapshotOf(t, clusters...), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, violation := range report.Violations {
		t.Error(violation)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(report.Summary)
			for _, c := range report.Clusters {
				t.Logf("%s is %s from %v to %v: %+v", c.Name, c.Outcome, c.Start, c.End, c.Stop)
			}
		}
	})
	return report
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func expectText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%q lacks %q", got, part)
	}
}

// prediction is what a rehearsal of one cluster is trusted for.
type prediction struct {
	Outcome       rehearse.Outcome
	Reason        status.Reason
	Blocked, Down []string
}

func predictionOf(r rehearse.Report) prediction {
	p := prediction{Outcome: r.Clusters[0].Outcome}
	if stop := r.Clusters[0].Stop; stop != nil {
		p.Reason = stop.Reason
		for _, node := range stop.Nodes {
			p.Blocked = append(p.Blocked, node.Node)
		}
	}
	for _, outage := range r.Outages {
		p.Down = append(p.Down, outage.Workload)
	}
	slices.Sort(p.Down)
	p.Down = slices.Compact(p.Down)
	return p
}

func TestAGoodImageMeetsTheCluster(t *testing.T) {
	finished := prediction{Outcome: rehearse.Finished}
	everyNode := []string{"node-000", "node-001", "node-002"}
	for name, row := range map[string]struct {
		given func(*sample.Cluster)
		want  prediction
		fix   string
	}{
		"with room to spare":  {func(*sample.Cluster) {}, finished, ""},
		"in observe mode":     {func(c *sample.Cluster) { c.Mode = "observe" }, finished, ""},
		"with a pinned model": {func(c *sample.Cluster) { c.ScaleSets[0].Image.Version = "1.0.0" }, finished, ""},
		"with a managed image": {func(c *sample.Cluster) {
			set := &c.ScaleSets[0]
			set.Image, set.Versions = fleet.Image{Kind: fleet.ManagedImage, Source: "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/images/node"}, nil
			for i := range set.Instances {
				set.Instances[i].Image = set.Image
			}
		}, finished, ""},
		"with a marketplace image": {func(c *sample.Cluster) {
			set := &c.ScaleSets[0]
			set.Image = fleet.Image{Kind: fleet.Marketplace, Source: "Canonical:ubuntu-24_04-lts:server"}
			for i := range set.Instances {
				set.Instances[i].Image = set.Image.At("1.0.0")
			}
		}, finished, ""},
		"of a Flexible set": {func(c *sample.Cluster) {
			c.ScaleSets[0].Flexible = true
			for i := range c.ScaleSets[0].Instances {
				c.ScaleSets[0].Instances[i].ID = "workers_0000000" + c.ScaleSets[0].Instances[i].ID
			}
		}, finished, ""},
		"of kubeadm": {func(c *sample.Cluster) { c.Kubernetes.Kubeadm = true }, finished, ""},
		"of kubeadm without a token": {
			func(c *sample.Cluster) { c.Kubernetes.Kubeadm, c.ScaleSets[0].JoinTokenExpired = true, true },
			prediction{Outcome: rehearse.Blocked, Reason: status.CannotRejoin}, "",
		},
		"of plain machines": {func(c *sample.Cluster) { c.Kubernetes, c.Policy = nil, `healthUrl: "http://{address}:8080/"` }, finished, ""},
		"with a node of another scale set": {
			func(c *sample.Cluster) { c.ScaleSets[0].Instances = c.ScaleSets[0].Instances[:1] }, finished, "",
		},
		"with a single replica, whose name another namespace has too": {
			func(c *sample.Cluster) { c.Add("Deployment", "admin/web", 1, "0") },
			prediction{Outcome: rehearse.Finished, Down: []string{"admin/web"}}, "",
		},
		"with a disk in a zone": {
			func(c *sample.Cluster) { c.GiveDisks(c.Add("StatefulSet", "shop/db", 1, "1")) },
			prediction{Outcome: rehearse.Finished, Down: []string{"shop/db"}}, "",
		},
		"with a budget that spares nothing": {
			func(c *sample.Cluster) { c.Guard(c.Add("Deployment", "shop/cart", 1, "0"), 0) },
			prediction{Outcome: rehearse.Blocked, Reason: status.EvictionBlocked, Blocked: []string{"node-000"}}, "loosen the budget",
		},
		"that is full": {
			func(c *sample.Cluster) { c.Guard(c.Add("Deployment", "shop/big", 6, "1500m"), 1) },
			prediction{Outcome: rehearse.Blocked, Reason: status.EvictionBlocked, Blocked: everyNode}, "Make room",
		},
		"that is full, with surge": {func(c *sample.Cluster) {
			c.Guard(c.Add("Deployment", "shop/big", 6, "1500m"), 1)
			c.Policy = "strategy: surge"
		}, finished, ""},
		"with a pod that has no controller": {
			func(c *sample.Cluster) { c.Add(snapshot.BarePod, "shop/debug", 1, "0") },
			prediction{Outcome: rehearse.Blocked, Reason: status.EvictionBlocked, Blocked: []string{"node-000"}}, "evictBarePods",
		},
		"with a local volume": {func(c *sample.Cluster) {
			c.Kubernetes.Volumes = []snapshot.Volume{{Namespace: "shop", Claim: "data", LocalTo: []string{"node-001"}}}
		}, prediction{Outcome: rehearse.Blocked, Reason: status.InstancesHeld, Blocked: []string{"node-001"}}, "scaleroll skip"},
		"with a protected instance": {
			func(c *sample.Cluster) { c.ScaleSets[0].Instances[2].Protected = true },
			prediction{Outcome: rehearse.Blocked, Reason: status.InstancesHeld, Blocked: []string{"node-002"}}, "scaleroll skip",
		},
		"with a node that is down": {func(c *sample.Cluster) { c.Kubernetes.Nodes[1].Ready = false }, finished, ""},
		"that is paused": {
			func(c *sample.Cluster) { c.Stored = &snapshot.Stored{Paused: true} },
			prediction{Outcome: rehearse.Blocked, Reason: status.PausedByRequest}, "resume",
		},
		"that Azure upgrades itself": {
			func(c *sample.Cluster) { c.ScaleSets[0].UpgradeMode = "Automatic" },
			prediction{Outcome: rehearse.Blocked, Reason: status.UpgradeModeNotManual}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := shop("prod")
			row.given(c)
			c.Policy = strings.TrimSuffix("drainTimeout: 2m, "+c.Policy, ", ")
			report := run(t, rehearse.Options{}, c)
			expect(t, "prediction", predictionOf(report), row.want)
			expect(t, "passed", report.Passed, row.want.Outcome == rehearse.Finished)
			if stop := report.Clusters[0].Stop; stop != nil {
				expectText(t, stop.Fix, row.fix)
			}
		})
	}
}

func waves() []*sample.Cluster {
	dev, prod := shop("dev"), shop("prod")
	dev.Policy = "manageImage: true, rollback: true"
	prod.Policy = "manageImage: true, follows: [{cluster: dev, for: 2h}]"
	for _, c := range []*sample.Cluster{dev, prod} {
		c.ScaleSets[0].Image.Version = "1.0.0"
	}
	return []*sample.Cluster{dev, prod}
}

func TestABadImageCostsOneInstanceOfTheFirstWave(t *testing.T) {
	for _, image := range rehearse.Images()[1:] {
		t.Run(string(image), func(t *testing.T) {
			t.Parallel()
			report := run(t, rehearse.Options{Image: image}, waves()...)
			expect(t, "cost", report.Cost, &rehearse.Cost{Instances: 1, Clusters: []string{"dev"}})
			expect(t, "outcomes", []rehearse.Outcome{report.Clusters[0].Outcome, report.Clusters[1].Outcome}, []rehearse.Outcome{rehearse.RolledBack, rehearse.Spared})
			expect(t, "passed", report.Passed, true)
		})
	}
}

func TestAHaltPages(t *testing.T) {
	t.Parallel()
	c := shop("prod")
	c.Keys = []string{"notifications: [{name: duty, type: pagerduty, secretSetting: ROUTING_KEY}]"}
	report := run(t, rehearse.Options{Image: rehearse.NoBoot}, c)
	expect(t, "prediction", predictionOf(report), prediction{Outcome: rehearse.Halted, Reason: status.ReadyTimeout, Blocked: []string{"node-000"}})
	pages := slices.DeleteFunc(report.Notices, func(n rehearse.Notice) bool { return n.Notice != rehearse.Paged })
	if len(pages) != 1 || pages[0].Receivers[0] != "duty" || !report.Passed {
		t.Errorf("pages: %+v", pages)
	}
}

func TestABadImageThatCostsMoreFails(t *testing.T) {
	hasty, paused := shop("prod"), shop("prod")
	hasty.Policy, paused.Stored = "canarySoak: 0s", &snapshot.Stored{Paused: true}
	for summary, clusters := range map[string][]*sample.Cluster{
		"one instance in each of 2 clusters": {shop("dev"), shop("prod")},
		"reaches 3 instances":                {hasty},
		"No instance gets the bad image":     {paused},
	} {
		t.Run(summary, func(t *testing.T) {
			t.Parallel()
			report := run(t, rehearse.Options{Image: rehearse.FailsLate}, clusters...)
			expectText(t, report.Summary, summary)
			expect(t, "passed", report.Passed, false)
		})
	}
}

func TestWindowsWavesAndApprovalsSetTheCalendar(t *testing.T) {
	t.Parallel()
	clusters := waves()
	clusters[0].Policy += `, windows: [{days: [Tue], start: "01:00", end: "05:00", timeZone: Europe/Berlin}]`
	clusters[1].Policy += `, approval: before-start, hooks: {beforeDrain: {url: "https://hooks.example.com/drain", secretSetting: HOOK}}`
	clusters[1].Keys = []string{"notifications: [{name: chat, type: slack, urlSetting: SLACK, events: [finished]}]"}
	report := run(t, rehearse.Options{ApprovalDelay: 90 * time.Minute}, clusters...)
	dev, prod := report.Clusters[0], report.Clusters[1]

	expect(t, "passed", report.Passed, true)
	expect(t, "the start of dev", dev.Start.Truncate(5*time.Minute), time.Date(2027, time.January, 5, 0, 0, 0, 0, time.UTC))
	expect(t, "its first wait", dev.Waits[0].Reason, status.OutsideWindow)
	if len(prod.Approvals) != 1 {
		t.Fatalf("approvals: %+v", prod.Approvals)
	}
	approval := prod.Approvals[0]
	expect(t, "hours from the end of dev to the question", approval.Asked.Sub(dev.End).Truncate(time.Hour), 2*time.Hour)
	expect(t, "the delay", approval.Given.Sub(approval.Asked), 90*time.Minute)
	expect(t, "the start of prod", prod.Start.Sub(approval.Given).Truncate(time.Minute), 0)
	var sent []string
	for _, notice := range report.Notices {
		if len(notice.Receivers) > 0 || notice.Notice == status.NoticeFleetUpdated {
			sent = append(sent, fmt.Sprint(notice.Notice, notice.Receivers))
		}
	}
	expect(t, "notices", sent, []string{"finished[chat]", "fleetUpdated[]"})
	expectText(t, strings.Join(report.Assumptions, " "), "is given after 1 hour and 30 minutes (prod)")

	short := run(t, rehearse.Options{For: time.Hour}, clusters...)
	expect(t, "with too little time", short.Summary, "The rollout does not finish: 2 clusters are unfinished.")
}

func TestRestingChangesNothing(t *testing.T) {
	t.Parallel()
	clusters := append(waves(), shop("test"))
	clusters[0].Policy += `, windows: [{start: "13:00", end: "15:00", timeZone: UTC}]`
	clusters[1].Policy = `manageImage: true, follows: [{cluster: dev, for: 5h}]`
	clusters[2].Policy = `manageImage: true, minImageAge: 3h, follows: [{cluster: dev, for: 2h}]`
	rested, restless := run(t, rehearse.Options{}, clusters...), run(t, rehearse.Restless(rehearse.Options{}), clusters...)
	for i, want := range restless.Clusters {
		// The app's ten minutes between two readings may fall differently.
		if got := rested.Clusters[i]; got.Outcome != rehearse.Finished || got.Start.Sub(want.Start).Abs() > 10*time.Minute {
			t.Errorf("%s starts at %v, and with every reading at %v", got.Name, got.Start, want.Start)
		}
	}
	expect(t, "notices", len(rested.Notices), len(restless.Notices))
}

// A set of many pages has little quota for listings, and its rest must not use that up.
func TestALargeLeaderIsFollowedOnTime(t *testing.T) {
	t.Parallel()
	dev, prod := sample.NewCluster("dev", 151), shop("prod")
	dev.Policy, prod.Policy = "manageImage: true, maxUnavailable: 50", "manageImage: true, follows: [{cluster: dev, for: 5h}]"
	dev.ScaleSets[0].Image.Version, prod.ScaleSets[0].Image.Version = "1.0.0", "1.0.0"
	clusters := run(t, rehearse.Options{}, dev, prod).Clusters
	if late := clusters[1].Start.Sub(clusters[0].End) - 5*time.Hour; late.Abs() > 10*time.Minute {
		t.Errorf("prod starts %v after its time", late)
	}
}

func TestALeaderWithAHeldInstanceStillLeads(t *testing.T) {
	t.Parallel()
	clusters := waves()
	clusters[0].ScaleSets[0].Instances[0].Protected = true
	clusters[1].Policy = "manageImage: true, follows: [{cluster: dev, for: 5h}]"
	expect(t, "summary", run(t, rehearse.Options{}, clusters...).Summary, "The rollout does not finish: dev is blocked.")
}

func TestABlockedLeaderBlocksItsFollower(t *testing.T) {
	t.Parallel()
	clusters := waves()
	clusters[0].Policy += ", drainTimeout: 1m"
	clusters[0].Guard(clusters[0].Add("Deployment", "shop/cart", 1, "0"), 0)
	expect(t, "summary", run(t, rehearse.Options{}, clusters...).Summary, "The rollout does not finish: 2 clusters are blocked.")
}

func TestManualModeIsRolledInAPersonsPlace(t *testing.T) {
	t.Parallel()
	c := shop("prod")
	c.Mode = string(policy.Manual)
	prod := run(t, rehearse.Options{ApprovalDelay: time.Hour}, c).Clusters[0]
	expect(t, "outcome", prod.Outcome, rehearse.Finished)
	expect(t, "hours to the start", prod.Start.Sub(sample.Taken).Truncate(time.Hour), time.Hour)
	expect(t, "request", prod.Approvals[0].Command, "roll")
}

func TestMeasuredTimesAreUsed(t *testing.T) {
	t.Parallel()
	slow := shop("prod")
	slow.ScaleSets[0].Measured.Operations = map[string]snapshot.Span{"reimage": {Least: 9 * time.Minute, Most: 11 * time.Minute}}
	roll := run(t, rehearse.Options{}, slow).Clusters[0].Rolls[0]
	expect(t, "an instance's time", roll.End.Sub(roll.Start).Truncate(2*time.Minute), 10*time.Minute)
}

func TestTheSameSnapshotGivesTheSameReport(t *testing.T) {
	t.Parallel()
	clusters := waves()
	clusters[0].GiveDisks(clusters[0].Add("StatefulSet", "shop/db", 1, "1"))
	expect(t, "the second report", run(t, rehearse.Options{}, clusters...), run(t, rehearse.Options{}, clusters...))
}

func TestASnapshotOfTheFirstFormatIsRehearsed(t *testing.T) {
	t.Parallel()
	from, err := snapshot.ReadFile("../snapshot/testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	report, err := rehearse.Run(t.Context(), from, rehearse.Options{})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "violations", report.Violations, nil)
	expect(t, "summary", report.Summary, "The rollout does not finish: acme-prod is blocked.")
}

func TestWhatIsNotModelledIsNamed(t *testing.T) {
	t.Parallel()
	c := shop("prod")
	c.Unmodelled = []snapshot.Unmodelled{{Kind: snapshot.Autoscaler, Name: "kube-system/cluster-autoscaler"}}
	c.Add("Deployment", "shop/cart", 2, "0").Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{WhenUnsatisfiable: corev1.ScheduleAnyway}}
	expect(t, "not modelled", run(t, rehearse.Options{}, c).NotModelled, []rehearse.NotModelled{
		{Cluster: "prod", Kind: "autoscaler", Name: "kube-system/cluster-autoscaler"},
		{Cluster: "prod", Kind: "preferred topology spread", Name: "shop/cart"},
	})
}

func TestWhatCannotBeRehearsedIsAnError(t *testing.T) {
	t.Parallel()
	other := shop("prod")
	other.ScaleSets[0].ID.Name = "gpus"
	for want, options := range map[string]rehearse.Options{
		"cluster dev: the snapshot does not have it": {Configuration: snapshotOf(t, shop("dev")).Configuration},
		"does not have its scale set gpus":           {Configuration: snapshotOf(t, other).Configuration},
		`no image "rusty"`:                           {Image: "rusty"},
		"between the years":                          {At: time.Unix(0, 0)},
	} {
		if _, err := rehearse.Run(t.Context(), snapshotOf(t, shop("prod")), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := rehearse.Run(interrupted, snapshotOf(t, shop("prod")), rehearse.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("interrupted: %v", err)
	}
}

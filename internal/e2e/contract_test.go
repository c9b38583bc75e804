package e2e

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/kube"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
	"scaleroll/internal/sim/rig"
)

// shop is what contractWorkloads are to the simulated cluster.
const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: shop, name: cni}, spec: {selector: {matchLabels: {app: cni}},
  template: {metadata: {labels: {app: cni}}, spec: {containers: [{name: c, image: i}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: i}], volumes: [{name: scratch, emptyDir: {}}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: shop, name: db}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: i}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: bare}, spec: {containers: [{name: c, image: i}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: shop, name: web}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: shop, name: db}, spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}}
`

var contractWorkloads = []cluster.Workload{
	{Name: "cni", Kind: "DaemonSet"}, {Name: "web", Replicas: 2, MinAvailable: 1, EmptyDir: true},
	{Name: "db", Kind: "StatefulSet", MinAvailable: 1}, {Name: "bare", Kind: "Pod"},
}

// contract is a cluster with the node "one" and the shop, as scaleroll's own client sees it.
type contract struct {
	*kube.Client
	machines arm.Guests
	t        *testing.T
}

// The scenarios trust the simulated Kubernetes. This holds it to the answers of a real one, in all that a drain meets.
func TestKubernetesContract(t *testing.T) {
	t.Run("simulated", func(t *testing.T) {
		memory := cluster.NewMemory(cluster.Options{Speedup: speedup})
		memory.Boot(arm.Boot{Node: "one", ID: "first"})
		for _, workload := range contractWorkloads {
			memory.Deploy(workload)
		}
		memory.Settle()
		go memory.Run(t.Context())
		server := httptest.NewServer(memory.Handler())
		defer server.Close()
		contract{rig.Must(kube.New(&rest.Config{Host: server.URL}, ""))(t), memory, t}.holds(t.Context())
	})
	t.Run("real", func(t *testing.T) {
		plane := rig.StartControlPlane(t)
		kubelets := cluster.NewKubelets(plane.Admin, cluster.Options{Speedup: speedup})
		kubelets.Boot(arm.Boot{Node: "one", ID: "first"})
		var running sync.WaitGroup
		running.Go(func() { kubelets.Run(t.Context(), func(err error) { t.Log("kubelets:", err) }) })
		t.Cleanup(running.Wait)
		plane.Apply(t, shop)
		config := &rest.Config{Host: plane.Server, BearerToken: shippedRights(t, plane), TLSClientConfig: rest.TLSClientConfig{CAFile: plane.CA}}
		contract{rig.Must(kube.New(config, ""))(t), kubelets, t}.holds(t.Context())
	})
}

func (c contract) holds(ctx context.Context) {
	c.shows("at first", c.pods, "bare@one ready bare; cni@one ready daemon; db@one ready budget 0; web@one ready emptyDir budget 1; web@one ready emptyDir budget 1")
	c.shows("at first", c.node, "ready, boot first, marks []")
	c.is("an unknown node", fmt.Sprint(rig.Must(c.Node(ctx, "none"))(c.t).Node == nil), "true")
	c.is("a cluster without kubeadm", fmt.Sprint(rig.Must(c.Joining(ctx))(c.t)), "{false []}")
	c.drains(ctx)
	c.reboots(ctx)
	c.forgets(ctx)
}

func (c contract) drains(ctx context.Context) {
	dryRun := rig.Must(c.DryRun(ctx, "one", rig.Must(c.Node(ctx, "one"))(c.t).Pods, drain.Rules{EvictLocalData: true, EvictBarePods: true}, state.Forget{Node: true}))(c.t)
	c.is("a dry run", drain.Describe(dryRun), "pod shop/db-0: PodDisruptionBudget shop/db needs 1 healthy pods and has 1 currently")
	c.is("after the dry run", c.node(), "ready, boot first, marks []")

	before := *c.view().Node
	c.shows("a mark", func() string { return kind(c.Mark(ctx, *c.view().Node, "store", fleet.AllMarks())) }, "done")
	c.is("when marked", c.node(), "ready, boot first, marks [load-balancer cordon scale-down]")
	c.is("a write on an old version", kind(c.Unmark(ctx, before)), string(fleet.Conflict))

	// This pod has no budget. A real API server would spend one on the attempt, and the simulated one does not.
	web, namesake := c.named("web"), c.named("bare")[0]
	namesake.UID = "another"
	c.is("evicting under another UID", c.evict(ctx, namesake), "")
	c.is("evicting within the budget", c.evict(ctx, web[0]), "")
	c.is("evicting beyond it", fmt.Sprintf("%.28s", c.evict(ctx, web[1])), "PodDisruptionBudget shop/web")
	c.shows("with no room for the evicted", c.pods, "bare@one ready bare; cni@one ready daemon; db@one ready budget 0; web@ pending emptyDir budget 0; web@one ready emptyDir budget 0")
	c.is("evicting what is gone", c.evict(ctx, web[0]), "")

	c.machines.Boot(arm.Boot{Node: "two", ID: "first"})
	c.shows("with a second node", c.pods,
		"bare@one ready bare; cni@one ready daemon; cni@two ready daemon; db@one ready budget 0; web@one ready emptyDir budget 1; web@two ready emptyDir budget 1")
}

func (c contract) reboots(ctx context.Context) {
	before := *c.view().Node
	c.shows("a heartbeat", func() string { return fmt.Sprint(c.view().Node.Heartbeat.After(before.Heartbeat)) }, "true")
	c.machines.Halt("one", false)
	c.is("just after a loss of power", c.node(), "ready, boot first, marks [load-balancer cordon scale-down]")
	c.shows("without power", c.node, "unreachable, boot first, marks [load-balancer cordon scale-down]")
	c.shows("without power", c.pods, "bare@one bare; cni@one daemon; cni@two ready daemon; db@one budget 0; web@one emptyDir budget 0; web@two ready emptyDir budget 0")
	c.is("evicting an unready pod of a short budget", c.evict(ctx, c.named("db")[0]), "PodDisruptionBudget shop/db needs 1 healthy pods and has 0 currently")
	c.is("evicting an unready pod of a met budget", c.evict(ctx, c.named("web")[0]), "")
	c.is("evicting a pod that has no kubelet", c.evict(ctx, c.named("bare")[0]), "")
	time.Sleep(time.Second)
	c.is("its end, which nobody confirms", fmt.Sprint(c.named("bare")[0].GoneBy.IsZero()), "false")

	c.machines.Boot(arm.Boot{Node: "one", ID: "second"})
	c.shows("after a boot", c.node, "ready, boot second, marks [load-balancer cordon scale-down]")
	c.is("its UID", c.view().Node.UID, before.UID)
	c.shows("after a boot", c.pods, "cni@one ready daemon; cni@two ready daemon; db@one ready budget 0; web@two ready emptyDir budget 1; web@two ready emptyDir budget 1")
	c.shows("a release", func() string { return kind(c.Unmark(ctx, *c.view().Node)) }, "done")
	c.is("when released", c.node(), "ready, boot second, marks []")
}

func (c contract) forgets(ctx context.Context) {
	before := *c.view().Node
	c.shows("a soft taint", func() string {
		rig.Check(c.t, c.SetSoftTaints(ctx, "ours", []fleet.Node{*c.view().Node}, nil))
		return c.view().Node.SoftTaint()
	}, "ours")
	c.is("deleting an old version", kind(c.DeleteNode(ctx, before)), string(fleet.Conflict))
	c.shows("deleting the node", func() string { return kind(c.DeleteNode(ctx, *c.view().Node)) }, "done")
	time.Sleep(time.Second)
	c.is("while its kubelet runs on", c.node(), "none")
	c.is("marking what is gone", kind(c.Mark(ctx, before, "store", fleet.AllMarks())), string(fleet.Conflict))

	c.machines.Boot(arm.Boot{Node: "one", ID: "third"})
	c.shows("registered again", c.node, "ready, boot third, marks []")
	c.is("the new node", fmt.Sprint(c.view().Node.UID == before.UID, c.view().Node.SoftTaint() != ""), "false false")
	c.is("deleting its predecessor", kind(c.DeleteNode(ctx, before)), string(fleet.Conflict))
}

func (c contract) is(what, got, want string) {
	c.t.Helper()
	if got != want {
		c.t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

// shows gives the controllers time to get there.
func (c contract) shows(what string, look func() string, want string) {
	c.t.Helper()
	got := look()
	for deadline := time.Now().Add(time.Minute); got != want && time.Now().Before(deadline); got = look() {
		time.Sleep(100 * time.Millisecond)
	}
	if c.is(what, got, want); got != want {
		c.t.FailNow()
	}
}

func kind(err error) string {
	if err == nil {
		return "done"
	}
	return string(fleet.AsFailure(err).Kind)
}

func (c contract) view() fleet.NodeView { return rig.Must(c.Node(c.t.Context(), "one"))(c.t) }

func (c contract) node() string {
	node := c.view().Node
	if node == nil {
		return "none"
	}
	return fmt.Sprintf("%s, boot %s, marks %v", words([]bool{node.Ready, node.Unreachable}, "ready", "unreachable"), node.BootID, node.Marks)
}

// named returns a workload's pods on the node "one".
func (c contract) named(workload string) []fleet.Pod {
	return slices.DeleteFunc(c.view().Pods, func(pod fleet.Pod) bool { return !strings.HasPrefix(pod.Name, workload) })
}

func (c contract) evict(ctx context.Context, pod fleet.Pod) (refusal string) {
	for _, blocker := range rig.Must(c.Evict(ctx, []fleet.Pod{pod}))(c.t) {
		refusal += blocker.Why
	}
	return refusal
}

// pods describes them without the random parts of their names.
func (c contract) pods() string {
	var all []string
	for _, pod := range rig.Must(c.Pods(c.t.Context()))(c.t) {
		workload, _, _ := strings.Cut(pod.Name, "-")
		text := workload + "@" + pod.Node + " " + words([]bool{pod.Ready, pod.Pending, !pod.GoneBy.IsZero(), pod.Bare, pod.DaemonSet != "", pod.LocalData},
			"ready", "pending", "leaving", "bare", "daemon", "emptyDir")
		for _, budget := range pod.Budgets {
			text = fmt.Sprint(strings.TrimSpace(text), " budget ", budget.Allowed)
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return strings.Join(all, "; ")
}

// words returns the names of those that hold.
func words(holds []bool, names ...string) (text string) {
	for i, name := range names {
		if holds[i] {
			text += " " + name
		}
	}
	return strings.TrimSpace(text)
}

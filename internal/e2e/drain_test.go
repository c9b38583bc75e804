package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/kube"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
	"scaleroll/internal/sim/rig"
)

// oneNode is a real control plane with the node "one", and a client with the shipped rights.
type oneNode struct {
	*rig.ControlPlane
	client *kube.Client
}

func startOneNode(t *testing.T) oneNode {
	plane := rig.StartControlPlane(t)
	kubelets := cluster.NewKubelets(plane.Admin, cluster.Options{Speedup: 10})
	kubelets.Boot(arm.Boot{Node: "one", ID: "first"})
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		kubelets.Run(ctx, func(err error) { t.Log("kubelets:", err) })
	}()
	t.Cleanup(func() { stop(); <-stopped })

	token := shippedRights(t, plane)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	rig.Check(t, os.WriteFile(path, rig.Kubeconfig(t, plane.Server, plane.CA, token), 0o600))
	return oneNode{plane, rig.Must(kube.Connector{Timeout: time.Minute}.Connect(policy.Access{Kubeconfig: path}))(t)}
}

func (n oneNode) view(t *testing.T) fleet.NodeView {
	return rig.Must(n.client.Node(t.Context(), "one"))(t)
}

func (n oneNode) pod(t *testing.T, name string) (pod fleet.Pod) {
	rig.Await(t, "pod "+name, func() bool {
		pods := rig.Must(n.client.Pods(t.Context()))(t)
		if i := slices.IndexFunc(pods, func(p fleet.Pod) bool { return p.Name == name }); i >= 0 {
			pod = pods[i]
		}
		return pod.Ready
	})
	return pod
}

func podManifest(name, metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, %s}, spec: {nodeName: one, containers: [{name: c, image: i}], %s}}\n", name, metadata, spec)
}

func ownedBy(kind, name string) string {
	return fmt.Sprintf("ownerReferences: [{apiVersion: apps/v1, kind: %s, name: %s, uid: uid-%[2]s, controller: true}]", kind, name)
}

func TestDrainOnARealControlPlane(t *testing.T) {
	n := startOneNode(t)
	t.Run("selects the pods that kubectl drain selects", n.selectsLikeKubectl)
	t.Run("evicts by UID and within budgets", n.evictsWithinBudgets)
	t.Run("marks only the node that it read", n.marksConditionally)
	t.Run("finds attachments and local volumes", n.findsVolumes)
}

func (n oneNode) selectsLikeKubectl(t *testing.T) {
	const scratch = "volumes: [{name: scratch, emptyDir: {}}]"
	n.Apply(t, `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: c, image: i}], `+scratch+`}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: parked}, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {a: b}, containers: [{name: c, image: i}]}}}}
`+podManifest("replicated", ownedBy("ReplicaSet", "r"), "")+
		podManifest("stateful", ownedBy("StatefulSet", "s"), "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]")+
		podManifest("job", ownedBy("Job", "j"), "")+
		podManifest("custom", ownedBy("Database", "d"), "")+
		podManifest("host-path", ownedBy("ReplicaSet", "r"), "volumes: [{name: logs, hostPath: {path: /var/log}}]")+
		podManifest("tolerates-all", ownedBy("ReplicaSet", "r"), "tolerations: [{operator: Exists}]")+
		podManifest("empty-dir", ownedBy("ReplicaSet", "r"), scratch)+
		podManifest("bare", "", "")+
		podManifest("bare-empty-dir", "", scratch)+
		podManifest("owned-not-controlled", "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: c, uid: c}]", "")+
		podManifest("orphaned-daemon", ownedBy("DaemonSet", "gone"), "")+
		podManifest("mirror", "annotations: {kubernetes.io/config.mirror: hash}, "+ownedBy("Node", "one"), scratch)+
		podManifest("succeeded", "", scratch)+
		podManifest("failed", ownedBy("Job", "j"), "")+
		podManifest("finished-daemon", ownedBy("DaemonSet", "parked"), "")+
		podManifest("terminating", "finalizers: [example.com/slow], "+ownedBy("ReplicaSet", "r"), ""))
	for name, phase := range map[string]string{"succeeded": "Succeeded", "failed": "Failed", "finished-daemon": "Succeeded"} {
		n.pod(t, name)
		rig.Must(n.Kubectl(t, "", "patch", "pod", name, "--subresource=status", "--patch", `{"status":{"phase":"`+phase+`"}}`))(t)
	}
	rig.Check(t, n.Admin.CoreV1().Pods("default").Delete(t.Context(), "terminating", metav1.DeleteOptions{}))
	rig.Await(t, "the DaemonSet's pod", func() bool { return len(n.view(t).Pods) == 17 })

	for _, rules := range []drain.Rules{{}, {EvictLocalData: true}, {EvictBarePods: true}, {EvictLocalData: true, EvictBarePods: true}} {
		output, err := n.Kubectl(t, "", "drain", "one", "--dry-run=server", "--ignore-daemonsets",
			fmt.Sprint("--delete-emptydir-data=", rules.EvictLocalData), fmt.Sprint("--force=", rules.EvictBarePods))
		view := n.view(t)
		pass := drain.Sort(view.Pods, rules, time.Now())

		// If anything is barred, kubectl names that and evicts nothing. It evicts a terminating pod again.
		// scaleroll waits for that pod, unless it has stopped.
		stopped := fleet.Filter(view.Pods, func(pod fleet.Pod) bool { return pod.Stopped })
		ours, line := drain.Names(slices.Concat(pass.Evict, pass.Leaving, stopped)), regexp.MustCompile(`evicting pod .*`)
		if err != nil {
			ours, line = nil, regexp.MustCompile(`(?m)^cannot delete .*`)
			for _, blocker := range pass.BarredBlockers() {
				ours = append(ours, blocker.Pod)
			}
		}
		theirs := regexp.MustCompile(`default/[\w-]+`).FindAllString(strings.Join(line.FindAllString(output, -1), " "), -1)
		slices.Sort(ours)
		slices.Sort(theirs)
		if theirs = slices.Compact(theirs); len(theirs) == 0 || !slices.Equal(ours, theirs) || (err != nil) != (len(pass.Barred) > 0) {
			t.Errorf("with %+v scaleroll has\n%v\nand kubectl\n%v\n%s", rules, ours, theirs, output)
		}
	}
}

func (n oneNode) evictsWithinBudgets(t *testing.T) {
	budget := func(name, app string, minAvailable int) string {
		return fmt.Sprintf("---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: %d, selector: {matchLabels: {app: %s}}}}\n", name, minAvailable, app)
	}
	n.Apply(t, podManifest("strict", "labels: {app: strict}", "")+budget("strict", "strict", 1)+
		podManifest("double", "labels: {app: double}", "")+budget("first", "double", 0)+budget("second", "double", 0)+podManifest("free", "", ""))
	strict, double, free := n.pod(t, "strict"), n.pod(t, "double"), n.pod(t, "free")
	rig.Await(t, "the budget's status", func() bool {
		return rig.Must(n.Admin.PolicyV1().PodDisruptionBudgets("default").Get(t.Context(), "strict", metav1.GetOptions{}))(t).Status.CurrentHealthy == 1
	})

	all := drain.Rules{EvictLocalData: true, EvictBarePods: true}
	foretold := drain.Sort([]fleet.Pod{strict, double, free}, all, time.Now()).Blockers()
	dryRun := rig.Must(n.client.DryRun(t.Context(), "one", n.view(t).Pods, all, state.Forget{Node: true}))(t)
	if pod := n.pod(t, "free"); !pod.GoneBy.IsZero() || n.view(t).Node.Has(fleet.Cordon) {
		t.Fatal("the rehearsal has changed something")
	}
	namesake := free
	namesake.UID = "an-earlier-pod"
	refused := rig.Must(n.client.Evict(t.Context(), []fleet.Pod{strict, double, namesake}))(t)
	for how, blockers := range map[string][]drain.Blocker{"foretold": foretold, "dryRun": dryRun, "refused": refused} {
		if text := drain.Describe(blockers); len(blockers) != 2 || !regexp.MustCompile(`default/double: .*PodDisruptionBudget.*; pod default/strict: .*udget (default/)?strict`).MatchString(text) {
			t.Errorf("%s: %s", how, text)
		}
	}
	if !n.pod(t, "free").GoneBy.IsZero() {
		t.Error("a pod was evicted under another's UID")
	}

	rig.Must(n.client.Evict(t.Context(), []fleet.Pod{free}))(t)
	rig.Await(t, "the pod to go", func() bool { return !slices.Contains(drain.Names(n.view(t).Pods), "default/free") })
	if refused := rig.Must(n.client.Evict(t.Context(), []fleet.Pod{free}))(t); len(refused) > 0 {
		t.Errorf("a pod that is gone counts as refused: %v", refused)
	}
}

func (n oneNode) marksConditionally(t *testing.T) {
	rig.Must(n.Kubectl(t, "", "label", "node", "one", "node.kubernetes.io/exclude-from-external-load-balancers="))(t)
	before := *n.view(t).Node
	rig.Check(t, n.client.Mark(t.Context(), before, "store", fleet.AllMarks()))
	marked := *n.view(t).Node
	if got := fmt.Sprint(marked.Owner, marked.Marks, marked.Owned); got != "store[load-balancer cordon scale-down] [cordon scale-down]" {
		t.Errorf("marked: %s", got)
	}

	// The node controller answers a cordon with a taint, which is a write too.
	rig.Await(t, "the release", func() bool { return n.client.Unmark(t.Context(), *n.view(t).Node) == nil })
	for name, err := range map[string]error{"mark": n.client.Mark(t.Context(), before, "store", fleet.AllMarks()), "release": n.client.Unmark(t.Context(), marked)} {
		if !fleet.IsKind(err, fleet.Conflict) {
			t.Errorf("a late %s got %v", name, err)
		}
	}
	if after := n.view(t).Node; fmt.Sprint(after.Owner, after.Marks, after.Owned) != "[load-balancer] []" {
		t.Errorf("released: %+v", after)
	}
}

func (n oneNode) findsVolumes(t *testing.T) {
	volume := func(name, spec string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], %s}}\n", name, spec)
	}
	on := func(node string) string {
		return "local: {path: /mnt}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [" + node + "]}]}]}}"
	}
	claim := func(name string) string { return ", claimRef: {namespace: default, name: " + name + "}" }
	n.Apply(t, volume("here", on("one")+claim("idle"))+volume("there", on("two")+claim("elsewhere"))+volume("unbound", on("one"))+
		volume("anywhere", "hostPath: {path: /data}"+claim("data"))+volume("disk", "csi: {driver: disk.csi.azure.com, volumeHandle: d}"+claim("remote"))+
		"---\n{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: a}, spec: {attacher: disk.csi.azure.com, nodeName: one, source: {persistentVolumeName: disk}}}")

	for _, scope := range []string{"one", ""} {
		storage, pods := rig.Must(n.client.Storage(t.Context(), scope))(t), n.view(t).Pods
		got := fmt.Sprint(drain.LocalClaims("one", pods, storage), drain.AttachedDisks("one", pods, storage))
		if want := "[default/data default/idle] [disk (claim default/remote)]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

package scenario

import (
	"context"
	"fmt"
	"slices"
	"time"

	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
)

// KopsCluster is the name in a simulated kops cluster's tags.
const KopsCluster = "prod.example.com"

// KopsSet returns a scale set as kops names and tags it.
func KopsSet(group, role string, capacity int) arm.Spec {
	spec := arm.Spec{Name: group + "." + KopsCluster, ComputerNamePrefix: group, Capacity: capacity, Tags: map[string]string{
		"KubernetesCluster": KopsCluster, "kops.k8s.io_instancegroup": group, "k8s.io_role_" + role: "1",
	}}
	if role != "node" {
		spec.Role = role
	}
	if role == "control-plane" {
		spec.Name, spec.Tags["k8s.io_role_master"] = group+".masters."+KopsCluster, "1"
	}
	return spec
}

// EtcdDisks returns the disks of kops's two etcd clusters, one member of each on every control-plane set.
func EtcdDisks(sets []*arm.Set) (disks []arm.Disk) {
	servers := slices.DeleteFunc(slices.Clone(sets), func(s *arm.Set) bool { return s.Spec().Role != "control-plane" })
	members := "a,b,c"[:2*len(servers)-1]
	for _, etcd := range []string{"main", "events"} {
		for i, set := range servers {
			member := members[2*i : 2*i+1]
			disks = append(disks, arm.Disk{Name: fmt.Sprintf("%s.etcd-%s.%s", member, etcd, KopsCluster), Set: set, Tags: map[string]string{
				"KubernetesCluster": KopsCluster, "k8s.io_etcd_" + etcd: member + "/" + members,
			}})
		}
	}
	return disks
}

// Kops is a whole cluster, found by its tag: a bastion, three control-plane sets with etcd disks,
// two worker pools over three zones, a Flexible Spot pool and an empty pool.
func Kops(speedup float64) Spec {
	zones := []string{"1", "2", "3"}
	apps, web, spot := KopsSet("apps", "node", 6), KopsSet("web", "node", 3), KopsSet("spot", "node", 2)
	apps.Zones, web.Zones, spot.Flexible, spot.Spot = zones, zones, true, true
	apps.Autoscaled, web.Autoscaled, spot.Autoscaled = true, true, true
	return Spec{
		Sets: []arm.Spec{
			KopsSet("bastion", "bastion", 1), KopsSet("cp-a", "control-plane", 1), KopsSet("cp-b", "control-plane", 1), KopsSet("cp-c", "control-plane", 1),
			apps, KopsSet("gpu", "node", 0), spot, web,
		},
		Disks: EtcdDisks,
		Enrol: "discover: {tag: KubernetesCluster, value: " + KopsCluster + "}",
		Workloads: []cluster.Workload{
			{Name: "cni", Kind: "DaemonSet"},
			{Name: "coredns", Replicas: 2, MinAvailable: 1, Critical: true},
			{Name: "shop", Replicas: 12, MinAvailable: 10},
			{Name: "db", Kind: "StatefulSet", Disks: 1, Zone: "2"},
		},
		Kubelets: cluster.Options{Distribution: "kops"},
		Policy:   "maxUnavailable: 2, " + shortWaits(speedup), MaxUnavailable: 2,
		Speedup: speedup,
	}
}

// Autoscale grows and shrinks each of the autoscaled sets in turn, until the context ends.
// Like cluster-autoscaler, it removes an instance by its ID, and none that is shielded.
func (w *World) Autoscale(ctx context.Context, report func(string)) {
	sets := slices.DeleteFunc(slices.Clone(w.Sets), func(s *arm.Set) bool { return !s.Spec().Autoscaled })
	rest := func() bool {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Duration(float64(3*time.Minute) / w.spec.Speedup)):
			return true
		}
	}
	for i := 0; len(sets) > 0 && rest(); i++ {
		set := sets[i%len(sets)]
		prefix := set.Spec().ComputerNamePrefix
		set.Edit(func(s *arm.Spec) { s.Capacity++ })
		ids := set.Instances()
		report("The autoscaler adds an instance to " + prefix + ".")
		for removed := false; !removed && rest(); {
			for _, m := range w.Ledger.Machines() {
				node := w.Kube.Node(m.Node)
				if m.Set == set.Spec().Name && m.Instance == ids[len(ids)-1] && node != nil && len(node.Annotations) == 0 {
					set.Delete(m.Instance)
					report("The autoscaler removes an instance from " + prefix + ".")
				}
			}
			removed = !slices.Contains(set.Instances(), ids[len(ids)-1])
		}
	}
}

package e2e

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
	"scaleroll/internal/sim/rig"
)

// publishes rolls a new image, and checks what the ledger has seen of that.
func (s *stage) publishes(want string) {
	s.t.Helper()
	s.Publish("1.1.0")
	s.awaitIdle("1.1.0")
	for _, m := range s.ledger.Machines() {
		if m.Guest.Image != "ubuntu 1.1.0" {
			s.t.Errorf("%s runs %s", m, m.Guest.Image)
		}
	}
	got := fmt.Sprintf("%d instances, %d reimages, %d deletions, left %v, broken %v", len(s.ledger.Machines()),
		len(s.ledger.Calls("reimage")), len(s.ledger.Calls("delete")), append(s.ledger.Leftovers(), s.ledger.Tainted()...), s.ledger.Violations())
	if want += ", left [], broken []"; got != want {
		s.t.Errorf("got  %s\nwant %s", got, want)
	}
}

// keepsProperties checks that what kubectl sets on one node ends up on exactly one, with nothing of the old image.
func (s *stage) keepsProperties(roll func()) {
	t := s.t
	const first = "workers000000"
	rig.Must(s.plane.Kubectl(t, "", "label", "node", first, "team=payments"))(t)
	rig.Must(s.plane.Kubectl(t, "", "annotate", "node", first, "example.com/note=by-hand"))(t)
	rig.Must(s.plane.Kubectl(t, "", "taint", "node", first, "dedicated=payments:PreferNoSchedule"))(t)
	// A label that the old kubelet set, and the new one does not.
	rig.Must(s.plane.Kubectl(t, "", "label", "node", first, "example.com/old-driver=1", "--field-manager=kubelet"))(t)
	nodes := s.plane.Admin.CoreV1().Nodes()
	old := rig.Must(nodes.Get(t.Context(), first, metav1.GetOptions{}))(t)

	roll()
	var got []string
	for _, node := range rig.Must(nodes.List(t.Context(), metav1.ListOptions{LabelSelector: "team=payments"}))(t).Items {
		got = append(got, fmt.Sprint(node.UID != old.UID, node.Annotations, len(node.Spec.Taints), node.Spec.Taints[0].Key, node.Labels[cluster.ImageLabel], node.Labels["example.com/old-driver"]))
	}
	if want := "[true map[example.com/note:by-hand] 1dedicated1.1.0]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
	if fewest := s.fewestReady.Load(); fewest < 4 {
		t.Errorf("only %d pods were ready at one time", fewest)
	}
}

func TestSurgeOnARealCluster(t *testing.T) {
	s := newStage(t, staging{policy: shortWaits + ", strategy: surge, maxSurge: 2", hosts: 2})
	s.keepsProperties(func() { s.publishes("4 instances, 0 reimages, 4 deletions") })
}

func TestFlexibleSetWithoutSpareCapacityOnARealCluster(t *testing.T) {
	s := newStage(t, staging{policy: shortWaits + ", maxSurge: 0", hosts: 1, set: arm.Spec{Flexible: true, Quota: nodes}})
	s.publishes("4 instances, 0 reimages, 4 deletions")
}

func TestNodeIsDeletedAndRestoredOnARealCluster(t *testing.T) {
	s := newStage(t, staging{policy: shortWaits + ", nodeObject: delete", hosts: 1})
	s.keepsProperties(func() { s.publishes("4 instances, 4 reimages, 0 deletions") })
}

func TestTogetherOnARealCluster(t *testing.T) {
	s := newStage(t, staging{policy: shortWaits + ", strategy: together, allowDowntime: true", hosts: 1, waived: []int{2, 7}})
	rig.Must(s.plane.Kubectl(t, "", "delete", "poddisruptionbudget", "web"))(t)
	s.publishes("4 instances, 4 reimages, 0 deletions")
	if held := s.ledger.Peak(); held != nodes {
		t.Errorf("%d nodes were held at once", held)
	}
}

// The strategy rules out Kubernetes, so the control plane only stands by.
func TestNativeUpgradeWithTheBuiltApp(t *testing.T) {
	s := newStage(t, staging{policy: "strategy: native", hosts: 2, set: arm.Spec{Plain: true, UpgradeMode: "Rolling", Model: arm.Model{Extensions: []string{arm.HealthExtension}}}})
	s.publishes("4 instances, 0 reimages, 0 deletions")
	if upgrades := s.Cloud.Upgrades(); upgrades != 1 {
		t.Errorf("%d upgrades were started", upgrades)
	}
}

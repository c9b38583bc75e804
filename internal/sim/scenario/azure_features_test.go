package scenario_test

import (
	"fmt"
	"testing"
	"time"

	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/status"
)

func TestAzuresOwnUpgradesAndRepairsAreOffExactlyDuringARollout(t *testing.T) {
	features := func(w world) string {
		return fmt.Sprintf("upgrade %t, repairs %t", w.set().Spec().AutomaticOSUpgrade, !w.set().Spec().RepairsSuspended)
	}
	for name, end := range map[string]func(world){
		"completion": func(w world) { w.finishes("1.1.1") },
		"abort": func(w world) {
			w.post("abort", "")
			w.await(status.Idle, status.Aborted)
		},
		"removal of the cluster": func(w world) {
			w.Configure("SCALEROLL_CONFIG", "clusters:\n"+scenario.ClusterConfig("other", "observe", scenario.Kubernetes, "", "other"))
			time.Sleep(time.Hour)
		},
	} {
		for _, flexible := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/", flexible), func(t *testing.T) {
				spec := withPolicy(workers(3), "strategy: in-place")
				spec.Sets[0].AutomaticOSUpgrade, spec.Sets[0].AutomaticRepairs, spec.Sets[0].Flexible = true, true, flexible
				simulate(t, spec, func(w world) {
					w.mentions(w.status().ScaleSets[0].Warnings[0], "without a drain")
					w.Gallery.Publish(arm.Version{Name: "1.1.0", Flaw: arm.NeverJoins})
					w.await(status.Halted, status.ReadyTimeout, "keeps automatic OS upgrade and automatic repairs off")
					time.Sleep(time.Hour)
					equal(w, "during the halt", "upgrade false, repairs false", features(w))

					w.Publish("1.1.1")
					w.awaitPhase(state.Reimaging)
					end(w)
					equal(w, "afterwards", "upgrade true, repairs true", features(w))
					equal(w, "unfinished", false, w.record().Unfinished())
				})
			})
		}
	}
}

func TestRepairsThatSomeoneElseSuspendedStaySo(t *testing.T) {
	spec := workers(2)
	spec.Sets[0].AutomaticRepairs, spec.Sets[0].RepairsSuspended = true, true
	simulate(t, spec, func(w world) {
		w.Publish("1.1.0")
		w.finishes("1.1.0")
		equal(w, "suspended", true, w.set().Spec().RepairsSuspended)
	})
}

func TestRepairsThatAreResumedDuringARolloutAreSuspendedAgain(t *testing.T) {
	spec := workers(2)
	spec.Sets[0].AutomaticRepairs = true
	simulate(t, spec, func(w world) {
		w.Publish("1.1.0")
		w.until("the canary's wipe", func() bool { return len(w.calls("start")) > 0 })
		w.set().Edit(func(s *arm.Spec) { s.RepairsSuspended = false })
		w.finishes("1.1.0")
		equal(w, "suspended", false, w.set().Spec().RepairsSuspended)
	})
}

func TestManageImageIsRefusedBesideAutomaticOSUpgrade(t *testing.T) {
	spec := withPolicy(workers(2), "manageImage: true")
	spec.Sets[0].AutomaticOSUpgrade = true
	simulate(t, spec, func(w world) {
		w.await(status.Waiting, status.NotSupported, "automatic OS upgrade", "manageImage")
		w.untouched()
	})
}

func TestReimageIsSkippedOnlyWhereThePolicyAndAzureAllow(t *testing.T) {
	image := func(w world) { w.Publish("1.1.0"); w.set().Edit(func(s *arm.Spec) { s.Image.Version = "1.1.0" }) }
	size := func(w world) { w.set().Edit(func(s *arm.Spec) { s.Size = "Standard_D8s_v5" }) }
	for name, c := range map[string]struct {
		policy    string
		change    func(world)
		keepsDisk bool
		reimages  int
	}{
		"the update replaced the disk": {"when-needed", image, false, 0},
		"the update kept the disk":     {"when-needed", image, true, 2},
		"a new size":                   {"when-needed", size, false, 0},
		"new boot data":                {"when-needed", func(w world) { w.set().Edit(newBootData) }, false, 2},
		"never":                        {"never", size, false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			spec := withPolicy(pinned(2), "reimage: "+c.policy)
			spec.Switches.UpdateKeepsDisk, spec.Sets[0].Windows = c.keepsDisk, true
			simulate(t, spec, func(w world) {
				c.change(w)
				w.finishes("")
				equal(w, "updates and reimages", []int{2, c.reimages}, []int{len(w.calls("update")), len(w.calls("reimage"))})
			})
		})
	}
}

func TestNeverReimagingCannotDeliverLatestAndSaysSo(t *testing.T) {
	simulate(t, withPolicy(workers(2), "reimage: never"), func(w world) {
		w.Publish("1.1.0")
		w.await(status.Waiting, status.InstancesHeld, "only a reimage")
		w.untouched()
	})
}

package scenario_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/scenario"
)

// strategies holds a small fleet for each way of rolling one.
func strategies() map[string]scenario.Spec {
	inPlace := withPolicy(pinned(2), "manageImage: true, deallocate: true")
	surge, rejoin := withPolicy(workers(2), "strategy: surge"), workers(2)
	surge.Sets[0].AutomaticOSUpgrade, surge.Sets[0].AutomaticRepairs = true, true
	rejoin.Kubelets.Distribution = "rke2"
	return map[string]scenario.Spec{
		"in-place": inPlace, "rejoin": rejoin, "surge": surge, "refill": withPolicy(workers(2), "strategy: surge, maxSurge: 0"),
		"together": together(2), "native": native(2),
	}
}

// Reads need no turn of their own: dying at one is dying after the write before it.
// So a fault at each write is a fault in each phase, and between any two of its steps.
func TestExhaustiveFaultsAtEveryWrite(t *testing.T) {
	isWrite := func(c fault.Call) bool { return c.Method != http.MethodGet && c.Method != "LIST" }
	faults := []fault.Effect{{Drop: true, Kill: true}, {Kill: true}, {LoseReply: true}, {Freeze: 3 * time.Minute}}

	for name, spec := range strategies() {
		spec.Hosts = 2
		story := func(w world) {
			w.Publish("1.1.0")
			w.until("new target", func() bool { return w.record().Sets[0].Target.Image.Version == "1.1.0" })
			w.finishes("1.1.0")
			want := spec.Sets[0]
			got := w.set().Spec()
			equal(w, "capacity, OS upgrade and repairs", fmt.Sprint(2, want.AutomaticOSUpgrade, false), fmt.Sprint(got.Capacity, got.AutomaticOSUpgrade, got.RepairsSuspended))
			equal(w, "wipes", map[bool]int{true: 0, false: 2}[name == "native"], len(w.calls("reimage", "delete")))
			equal(w, "upgrades", map[bool]int{true: 1, false: 0}[name == "native"], w.Cloud.Upgrades())
		}

		var writes int
		t.Run(name+"/undisturbed", func(t *testing.T) {
			play(t, spec, func(world) {}, func(w world) {
				before := len(w.Faults.Calls(isWrite))
				story(w)
				writes = len(w.Faults.Calls(isWrite)) - before
			})
			t.Log(writes, "writes")
		})
		for i := range writes * len(faults) {
			if i%*stride != 0 { // an odd stride meets every kind of fault
				continue
			}
			nth, e := int32(i/len(faults)), faults[i%len(faults)]
			t.Run(fmt.Sprintf("%s/write %d/fault %d", name, nth, i%len(faults)), func(t *testing.T) {
				simulate(t, spec, func(w world) {
					var seen atomic.Int32
					w.Faults.Once(func(c fault.Call) bool { return isWrite(c) && seen.Add(1) > nth }, effect(e))
					story(w)
				})
			})
		}
	}
}

func TestEachStrategySurvivesAKillInEachPhase(t *testing.T) {
	// A phase that is passed over at once is never stored. A native upgrade has its call, and then its progress.
	phases := map[string]string{
		"in-place": "Deallocating Draining Forgetting Reimaging Releasing Restoring Saving Starting Updating Verifying",
		"together": "Deallocating Draining Forgetting Reimaging Releasing Restoring Saving Starting Updating Verifying",
		"rejoin":   "Draining Forgetting Reimaging Releasing Restoring Saving Starting Updating Verifying",
		"surge":    "Deleting Draining Forgetting Joining Queued Releasing Restoring Saving Serving Surging Verifying",
		"refill":   "Deleting Draining Forgetting Joining Releasing Restoring Saving Surging Verifying",
		"native":   "RollingForward start-upgrade",
	}
	stored := regexp.MustCompile(`"phase":"(\w+)"|"verb":"(start-upgrade)"|"state":"(RollingForward)"`)
	for name, spec := range strategies() {
		t.Run(name, func(t *testing.T) {
			simulate(t, spec, func(w world) {
				var killed sync.Map
				w.Faults.Add(func(c fault.Call) (e fault.Effect) {
					for _, match := range stored.FindAllStringSubmatch(c.Body, -1) {
						if _, before := killed.LoadOrStore(strings.Join(match[1:], ""), true); !before {
							e.Kill = true
						}
					}
					return e
				})
				w.Publish("1.1.0")
				w.finishes("1.1.0")
				var got []string
				for phase := range killed.Range {
					got = append(got, fmt.Sprint(phase))
				}
				slices.Sort(got)
				equal(w, "phases with a kill", phases[name], strings.Join(got, " "))
			})
		})
	}
}

func together(n int) scenario.Spec {
	spec := withPolicy(workers(n), "strategy: together, allowDowntime: true")
	spec.Workloads[1].MinAvailable, spec.Waived = 0, []int{2, 7}
	return spec
}

func plain(n int, extensions ...string) scenario.Spec {
	return scenario.Spec{Sets: []arm.Spec{{Name: "workers", Capacity: n, Plain: true, Model: arm.Model{Extensions: extensions}}}}
}

func native(n int) scenario.Spec {
	spec := withPolicy(plain(n, arm.HealthExtension), "strategy: native")
	spec.Sets[0].UpgradeMode = "Rolling"
	return spec
}

package scenario_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/ledger"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/status"
)

func surging(n int, policy string) scenario.Spec {
	return withPolicy(workers(n), "strategy: surge, "+policy)
}

func isRaise(c fault.Call) bool { return c.Is(fault.Azure, http.MethodPatch, "capacity") }

// sized checks that the set, and the cluster, have that many members.
func (w world) sized(n int) {
	w.t.Helper()
	equal(w, "capacity, instances and nodes", []int{n, n, n}, []int{w.set().Spec().Capacity, len(w.set().Instances()), len(w.Kube.Look())})
}

func TestSurgeAddsBeforeItDeletes(t *testing.T) {
	for name, change := range map[string]func(*scenario.Spec){
		"Uniform":          func(*scenario.Spec) {},
		"overprovisioned":  func(s *scenario.Spec) { s.Sets[0].Overprovision = true },
		"no cloud manager": func(s *scenario.Spec) { s.Kubelets.ProviderID = func(arm.Boot) string { return "" } },
		"Flexible":         func(s *scenario.Spec) { s.Sets[0].Flexible, s.Policy = true, "" },
		"unreadable":       func(s *scenario.Spec) { s.Switches.OperationsUnreadable = true },
	} {
		t.Run(name, func(t *testing.T) {
			spec := surging(2, "")
			change(&spec)
			simulate(t, spec, func(w world) {
				old := w.set().Instances()
				w.Publish("1.1.0")
				w.finishes("1.1.0")
				equal(w, "calls", []string{"raise workers+1", "delete " + old[0], "raise workers+1", "delete " + old[1]}, w.calls())
				time.Sleep(11 * time.Minute)
				w.sized(2)
				equal(w, "rows", 2, len(w.rows()))
				equal(w, "429s", 0, w.Cloud.Throttled())
			})
		})
	}
}

func TestSurgeWidensAfterTheCanaryAndDrainsWithinTheBudget(t *testing.T) {
	simulate(t, surging(7, "maxSurge: 3"), func(w world) {
		w.Publish("1.1.0")
		most := 0
		w.until("last deletion", func() bool {
			most = max(most, w.set().Spec().Capacity)
			return len(w.calls("delete")) == 7
		})
		w.finishes("1.1.0")
		equal(w, "the first raises", []string{"raise workers+1", "raise workers+3"}, w.calls("raise")[:2])
		equal(w, "largest capacity", 10, most)
		w.sized(7)
	})
}

func TestValidationThatFailsWithdrawsTheReplacementsThatWait(t *testing.T) {
	simulate(t, surging(6, "maxSurge: 3"), func(w world) {
		w.Publish("1.1.0")
		w.until("second deletion", func() bool { return len(w.calls("delete")) == 2 })
		w.Kube.Deploy(cluster.Workload{Name: "coredns", Critical: true, Zone: "none"})
		w.await(status.Halted, status.ValidationFailed, "shop/coredns-0")
		time.Sleep(time.Hour)
		equal(w, "flights", nil, w.status().InFlight)
		w.sized(6)
	})
}

func TestWithoutSurgeAnInstanceIsDeletedAndThenMadeUp(t *testing.T) {
	spec := surging(3, "maxSurge: 0")
	spec.Sets[0].Quota = 3
	simulate(t, spec, func(w world) {
		// The first refill fails, and an abort must not leave the set short.
		w.Cloud.Spoil("create", arm.Mishap{Code: "AllocationFailed"})
		w.Publish("1.1.0")
		w.await(status.Waiting, status.CapacityUnavailable, "AllocationFailed")
		w.post("abort", "")
		w.await(status.Idle, status.Aborted)
		w.sized(3)
		w.post("roll", "")
		w.finishes("1.1.0")
		w.sized(3)
	})
}

func TestShortageWaitsAndCostsNoOldInstance(t *testing.T) {
	for code, cause := range map[string]func(world){
		"quota":                 func(w world) { w.set().Edit(func(s *arm.Spec) { s.Quota = 2 }) },
		"ZonalAllocationFailed": func(w world) { w.Cloud.Spoil("create", arm.Mishap{Code: "ZonalAllocationFailed"}) },
	} {
		t.Run(code, func(t *testing.T) {
			simulate(t, surging(2, ""), func(w world) {
				cause(w)
				w.Publish("1.1.0")
				w.await(status.Waiting, status.CapacityUnavailable, code)
				time.Sleep(2 * time.Minute)
				equal(w, "instances", []string{"0", "1"}, w.set().Instances())
				equal(w, "cordons", 0, len(w.Faults.Calls(nodePatch(cordon))))
				w.set().Edit(func(s *arm.Spec) { s.Quota = 0 })
				w.finishes("1.1.0")
				w.sized(2)
			})
		})
	}
}

func TestBadImageCostsASurgeNoOldInstance(t *testing.T) {
	for policy, left := range map[string][]string{"": {"0", "1", "2"}, "maxSurge: 0": {"1", "2"}} {
		t.Run(policy, func(t *testing.T) {
			simulate(t, surging(2, policy), func(w world) {
				w.Kube.EditNode(node(0), func(n *corev1.Node) { n.Labels["team"] = "payments" })
				w.Gallery.Publish(arm.Version{Name: "1.1.0", Flaw: arm.NeverJoins})
				w.await(status.Halted, status.ReadyTimeout, "workers/2", "not registered")
				time.Sleep(time.Hour)
				equal(w, "instances", left, w.set().Instances())
				w.Publish("1.1.1")
				w.finishes("1.1.1")
				w.sized(2)
				equal(w, "the label, after two replacements", "payments", w.Kube.Node(node(3)).Labels["team"])
			})
		})
	}
}

func TestInstanceAddedDuringAHaltDoesNotFillALaterGap(t *testing.T) {
	simulate(t, surging(2, "maxSurge: 0, maxUnavailable: 2"), func(w world) {
		w.Gallery.Publish(arm.Version{Name: "1.1.0", Flaw: arm.NeverJoins})
		w.await(status.Halted, status.ReadyTimeout)
		w.set().Edit(func(s *arm.Spec) { s.Capacity++ })
		time.Sleep(5 * time.Minute)
		w.Publish("1.1.1")
		w.until("a new instance in the gap", func() bool { return slices.Contains(w.set().Instances(), "4") })
		equal(w, "halts", 1, len(w.events(status.ClusterHalted)))
	})
}

func TestGapThatTheAutoscalerFillsBeforeANewerVersionIsNoHalt(t *testing.T) {
	simulate(t, surging(2, "maxSurge: 0, maxUnavailable: 1"), func(w world) {
		w.Publish("1.1.0")
		w.until("the deletion", func() bool { return len(w.calls("delete")) > 0 })
		reconnect := w.Faults.Add(always(func(c fault.Call) bool { return c.Service == fault.Azure }, fault.Effect{Drop: true}))
		w.until("the gap", func() bool { return len(w.set().Instances()) == 1 })
		w.set().Edit(func(s *arm.Spec) { s.Capacity++ })
		time.Sleep(time.Minute)
		w.Publish("1.2.0")
		reconnect()
		w.finishes("1.2.0")
		equal(w, "halts", 0, len(w.events(status.ClusterHalted)))
		equal(w, "canaries", 1, len(w.events(status.CanaryPassed)))
		w.sized(2)
	})
}

func TestAbortWithdrawsTheExtraInstance(t *testing.T) {
	for _, phase := range []state.Phase{state.Surging, state.Verifying, state.Draining} {
		t.Run(string(phase), func(t *testing.T) {
			simulate(t, surging(2, ""), func(w world) {
				w.Publish("1.1.0")
				w.awaitPhase(phase)
				w.post("abort", "")
				w.await(status.Idle, status.Aborted)
				time.Sleep(time.Minute)
				equal(w, "instances", []string{"0", "1"}, w.set().Instances())
				equal(w, "marks and taints", nil, append(w.Ledger.Leftovers(), w.Ledger.Tainted()...))
				w.sized(2)
			})
		})
	}
}

func TestRaiseWithoutAnAnswerIsNotMadeTwice(t *testing.T) {
	for name, e := range map[string]fault.Effect{"arrived": {LoseReply: true}, "lost": {Drop: true}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, surging(2, ""), func(w world) {
				w.Faults.Once(isRaise, effect(e))
				w.Publish("1.1.0")
				w.finishes("1.1.0")
				equal(w, "raises", 2, len(w.calls("raise")))
				w.sized(2)
			})
		})
	}
}

func TestSurgeEndsAtTheAutoscalersSize(t *testing.T) {
	simulate(t, surging(4, ""), func(w world) {
		w.Faults.Once(isRaise, meanwhile(func() { w.set().Edit(func(s *arm.Spec) { s.Capacity += 2 }) }))
		w.Faults.Once(azurePost("/delete"), meanwhile(func() { time.AfterFunc(time.Second, func() { w.set().Delete("3") }) }))
		w.Publish("1.1.0")
		w.finishes("1.1.0")
		w.sized(5)
	})
}

func TestSurgeThatAutoscaleTakesBackHoldsAfterTheSecondTime(t *testing.T) {
	for _, after := range []time.Duration{30 * time.Second, 70 * time.Second} {
		t.Run(after.String(), func(t *testing.T) {
			simulate(t, surging(3, ""), func(w world) {
				// A rule whose minimum and maximum are 3.
				rule := func() { w.set().Edit(func(s *arm.Spec) { s.Capacity = 3 }) }
				w.Faults.Add(func(c fault.Call) fault.Effect {
					if isRaise(c) || azurePost("/delete")(c) {
						time.AfterFunc(after, rule)
					}
					return fault.Effect{}
				})
				w.Publish("1.1.0")
				w.await(status.Waiting, status.SurgeTakenBack, "autoscale rule", "maxSurge: 0")
				time.Sleep(time.Hour)
				equal(w, "calls", []string{"raise workers+1", "raise workers+1"}, w.calls())

				w.reconfigure("strategy: surge, maxSurge: 0")
				w.finishes("1.1.0")
				w.sized(3)
			})
		})
	}
}

func TestFailedInstanceIsReplacedOnceForEachTarget(t *testing.T) {
	spec := surging(3, "")
	spec.Workloads[1].MinAvailable = 1
	simulate(t, spec, func(w world) {
		w.set().Wreck("1")
		time.Sleep(11 * time.Minute)
		w.finishes("1.0.0")
		equal(w, "instances", []string{"0", "2", "3"}, w.set().Instances())
		w.set().Wreck("3")
		time.Sleep(time.Hour)
		equal(w, "deletions", []string{"delete 1"}, w.calls("delete"))
	})
}

func TestEvictedSpotInstanceIsNoFailure(t *testing.T) {
	for _, strategy := range []string{"surge", "in-place"} {
		t.Run(strategy, func(t *testing.T) {
			spec := withPolicy(workers(2), "strategy: "+strategy)
			spec.Sets[0].Spot = true
			simulate(t, spec, func(w world) {
				w.Publish("1.1.0")
				w.awaitPhase(map[string]state.Phase{"surge": state.Verifying, "in-place": state.Starting}[strategy])
				w.set().Do("deallocate", map[string]string{"surge": "2", "in-place": "0"}[strategy])
				w.finishes("1.1.0")
				w.sized(2)
			})
		})
	}
}

func dedicate(n *corev1.Node) {
	n.Labels["team"], n.Annotations = "payments", map[string]string{"example.com/note": "by hand"}
	n.Spec.Taints = []corev1.Taint{{Key: "dedicated", Value: "payments", Effect: corev1.TaintEffectNoSchedule}}
}

func TestHandSetPropertiesSurviveANewNodeAndACrash(t *testing.T) {
	for name, c := range map[string]struct{ policy, node string }{
		"deleted Node": {"nodeObject: delete", node(0)}, "surge": {"strategy: surge", node(3)}, "refill": {"strategy: surge, maxSurge: 0", node(3)},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, withPolicy(workers(3), c.policy), func(w world) {
				w.Kube.EditNode(node(0), dedicate)
				w.Kube.EditNodeAs("kubelet", node(0), func(n *corev1.Node) { n.Labels["kubernetes.azure.com/node-image-version"] = "old" })
				before := w.Kube.Node(node(0))
				w.Publish("1.1.0")
				w.until("a Node without the taint", func() bool { n := w.Kube.Node(c.node); return n != nil && n.UID != before.UID })
				w.Hosts[0].Kill()
				time.Sleep(3 * time.Second) // until the kubelet calls its node Ready
				w.Kube.Deploy(cluster.Workload{Name: "unrelated", Node: c.node})
				w.finishes("1.1.0")

				after := w.Kube.Node(c.node)
				equal(w, "labels", map[string]string{
					corev1.LabelHostname: c.node, corev1.LabelInstanceTypeStable: before.Labels[corev1.LabelInstanceTypeStable],
					"team": "payments", cluster.ImageLabel: "1.1.0",
				}, after.Labels)
				equal(w, "annotations", before.Annotations, after.Annotations)
				equal(w, "taints", before.Spec.Taints, after.Spec.Taints)
				equal(w, "pods on it", 1, len(w.Kube.Pods(c.node))) // the DaemonSet's
				equal(w, "the unrelated pod had landed", true, slices.Contains(w.Kube.Evictions(), "unrelated-0@"+c.node))
			})
		})
	}
}

func TestPropertiesAreDroppedOnRequestButAnothersCordonIsNot(t *testing.T) {
	spec := withPolicy(workers(3), "nodeObject: delete, preserveNodeProperties: false")
	simulate(t, spec, func(w world) {
		w.Kube.EditNode(node(0), func(n *corev1.Node) { dedicate(n); n.Spec.Unschedulable = true })
		w.Publish("1.1.0")
		w.await(status.Waiting, status.BudgetExhausted)
		after := w.Kube.Node(node(0))
		equal(w, "label and cordon", []bool{false, true}, []bool{after.Labels["team"] != "", after.Spec.Unschedulable})
	})
}

func TestEveryFlightOfOneRaiseKeepsItsReplacement(t *testing.T) {
	simulate(t, surging(4, "maxSurge: 3"), func(w world) {
		// After a refused write, the first of the flights makes the next, and hands out to the later ones.
		w.Faults.Once(func(c fault.Call) bool { return c.Is(fault.Azure, http.MethodPatch, `"capacity":7`) }, effect(fault.Effect{Status: http.StatusPreconditionFailed}))
		w.Publish("1.1.0")
		w.finishes("1.1.0")
		equal(w, "raises", []string{"raise workers+1", "raise workers+3"}, w.calls("raise"))
	})
}

func TestNewInstanceThatAzureFailsHaltsWithItsCode(t *testing.T) {
	simulate(t, surging(2, ""), func(w world) {
		w.Cloud.Spoil("create", arm.Mishap{Code: "VMExtensionProvisioningError"})
		w.Publish("1.1.0")
		s := w.await(status.Halted, status.OperationFailed, "workers/2", "VMExtensionProvisioningError")
		equal(w, "code, and whether there is a request ID", "VMExtensionProvisioningError true", fmt.Sprint(s.Failure.Code, " ", s.Failure.RequestID != ""))
		w.post("retry", "")
		w.finishes("1.1.0")
		w.sized(2)
	})
}

func TestInstanceThatIsRemovedBeforeTheRaiseGetsNoReplacement(t *testing.T) {
	simulate(t, withPolicy(workers(3), "strategy: surge"), func(w world) {
		w.Faults.Once(func(c fault.Call) bool { return c.Is(fault.Table, http.MethodPut, `"phase":"Saving"`) }, meanwhile(func() { w.set().Delete("0") }))
		w.Kube.Deploy(cluster.Workload{Name: "web", Replicas: 3, MinAvailable: 1})
		w.Publish("1.1.0")
		w.finishes("1.1.0")
		w.sized(2)
	})
}

func TestTheNextReplacementBootsWhileAnOldInstanceGoes(t *testing.T) {
	simulate(t, withPolicy(workers(6), "strategy: surge, maxSurge: 2, canarySoak: 0s"), func(w world) {
		w.Publish("1.1.0")
		overlapped := false
		w.until("last deletion", func() bool {
			machines := w.Ledger.Machines()
			if len(machines) > 8 {
				w.t.Fatalf("the set has %d instances, and maxSurge allows 8", len(machines))
			}
			boots := slices.ContainsFunc(machines, func(m ledger.Machine) bool { return m.Creating })
			goes := slices.ContainsFunc(machines, func(m ledger.Machine) bool { return m.Busy && !m.Creating })
			overlapped = overlapped || boots && goes
			return len(w.calls("delete")) == 6
		})
		equal(w, "a boot beside a deletion", true, overlapped)
		w.finishes("1.1.0")
	})
}

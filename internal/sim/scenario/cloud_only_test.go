package scenario_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/status"
)

// killAPIServer drops every call to Kubernetes, until the returned function is called.
func (w world) killAPIServer() (revive func()) {
	return w.Faults.Add(always(func(c fault.Call) bool { return c.Service == fault.Kubernetes }, fault.Effect{Drop: true}))
}

func TestCloudOnlyEndsWithItsOutage(t *testing.T) {
	simulate(t, withPolicy(workers(2), "canarySoak: 0s, windows: [{start: '02:00', end: '05:00', timeZone: UTC}]"), func(w world) {
		revive := w.killAPIServer()
		w.Publish("1.1.0")
		w.post("roll", `{"cloudOnly": true}`)
		equal(w, "hours until it expires", 4.0, time.Until(w.status().Requests[0].CloudOnlyUntil).Round(time.Hour).Hours())
		time.Sleep(30 * time.Minute)
		revive()
		w.until("the end of cloudOnly", func() bool { return w.status().Requests[0].CloudOnlyUntil.IsZero() })
		w.finishes("1.1.0")
		equal(w, "cordons", 2, len(w.Faults.Calls(nodePatch(cordon))))
	})
}

func TestCloudOnlyExpires(t *testing.T) {
	simulate(t, withPolicy(workers(2), "windows: [{start: '06:00', end: '09:00', timeZone: UTC}]"), func(w world) {
		w.killAPIServer()
		w.Publish("1.1.0")
		w.post("roll", `{"cloudOnly": true}`)
		sleepUntil(january(1, 8, 0))
		w.reimaged()
		equal(w, "ending", string(status.EndExpired), w.events(status.RequestNarrowed)[0].Code)
	})
}

func TestWaitingCloudOnlyRollCostsNoMoreThanAPlainOne(t *testing.T) {
	t.Parallel()
	cost := func(body string, dead bool) (calls int) {
		play(t, withPolicy(workers(3), "windows: [{start: '03:00', end: '05:00', timeZone: UTC}]"), func(world) {}, func(w world) {
			if dead {
				w.killAPIServer()
			}
			w.Publish("1.1.0")
			w.post("roll", body)
			time.Sleep(30 * time.Minute)
			since := time.Now()
			time.Sleep(time.Hour)
			calls = len(w.Faults.Calls(func(c fault.Call) bool { return c.Service == fault.Azure && c.At.After(since) }))
		})
		return calls
	}
	for _, dead := range []bool{false, true} {
		if plain, cloudOnly := cost("", dead), cost(`{"cloudOnly": true}`, dead); cloudOnly > plain || plain == 0 {
			t.Errorf("with the API server dead: %t, an hour costs %d calls to Azure with cloudOnly, and %d without", dead, cloudOnly, plain)
		}
	}
}

func TestNodesOfACloudOnlyRollRejoinOnceTheAPIServerIsBack(t *testing.T) {
	for _, name := range []string{"rke2", "k3s", "kops"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, distribution(name, inMode(soakless(3), "manual")), func(w world) {
				revive := w.killAPIServer()
				w.Publish("1.1.0")
				w.post("roll", `{"cloudOnly": true}`)
				w.until("the end of the roll", func() bool { return len(w.inForce()) == 0 })
				revive()
				time.Sleep(15 * time.Minute)
				w.finishes("1.1.0")
				w.reimaged("0", "1", "2")
				for _, node := range w.Kube.Look() {
					equal(w, node.Name+" is Ready", true, node.Ready)
				}
			})
		})
	}
}

func TestLabelsSurviveAnOutageThatInterruptsADrain(t *testing.T) {
	slow := cluster.Workload{Name: "slow", Replicas: 1, Node: node(0), Stop: 25 * time.Second}
	simulate(t, withWorkload(distribution("kops", soakless(2)), slow), func(w world) {
		w.Kube.EditNode(node(0), func(n *corev1.Node) { n.Labels["edge"] = "true" })
		w.Publish("1.1.0")
		w.until("the cordon", func() bool { return w.Kube.Node(node(0)).Spec.Unschedulable })
		time.Sleep(3 * time.Second)
		revive := w.killAPIServer()
		w.post("roll", `{"cloudOnly": true}`)
		w.until("the update", func() bool { return len(w.calls("update")) > 0 })
		revive()
		w.finishes("1.1.0")
		equal(w, "the labelled node", node(0), w.labelled("edge").Name)
	})
}

func TestCloudOnlyRollSaysThatNothingWasValidated(t *testing.T) {
	simulate(t, inMode(workers(2), "manual"), func(w world) {
		w.killAPIServer()
		w.Gallery.Publish(arm.Version{Name: "1.1.0", Flaw: arm.NeverJoins})
		w.post("roll", `{"cloudOnly": true}`)
		time.Sleep(time.Hour)
		w.reimaged("0", "1")
		equal(w, "canaries that passed", 0, len(w.events(status.CanaryPassed)))
		w.mentions(w.events(status.InstanceDone)[0].Message, "neither drained nor validated")
	})
}

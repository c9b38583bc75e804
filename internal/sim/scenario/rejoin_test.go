package scenario_test

import (
	"net/http"
	"testing"
	"time"

	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/status"
)

const joinToken = "token: abc123.0123456789abcdef"

func distribution(name string, spec scenario.Spec) scenario.Spec {
	spec.Kubelets.Distribution, spec.Sets[0].CustomData = name, joinToken
	return spec
}

func withToken(w world) { w.Kube.SetJoinTokens("abc123") }

func TestEachDistributionTakesItsWipedMachinesBack(t *testing.T) {
	for _, name := range []string{"kubeadm", "kops", "k3s", "rke2"} {
		for _, policy := range []string{"", "manageImage: true", "manageImage: true, reimage: when-needed", "deallocate: true"} {
			t.Run(name+"/"+policy, func(t *testing.T) {
				simulateFrom(t, distribution(name, withPolicy(workers(2), policy)), withToken, func(w world) {
					w.Publish("1.1.0")
					w.finishes("1.1.0")
					w.sized(2)
				})
			})
		}
	}
}

func TestNodeIsKeptWhereNothingNeedsItGone(t *testing.T) {
	for name, policy := range map[string]string{"": "", "rke2": "nodeObject: keep"} {
		t.Run(name, func(t *testing.T) {
			simulate(t, distribution(name, withPolicy(workers(2), policy)), func(w world) {
				before := w.Kube.Node(node(0)).UID
				w.Publish("1.1.0")
				w.finishes("1.1.0")
				equal(w, "UID", before, w.Kube.Node(node(0)).UID)
			})
		})
	}
}

func TestWithoutTheRightToClearARegistrationNothingIsWiped(t *testing.T) {
	for _, resource := range []string{"secrets/workers000000.node-password.k3s", "nodes/workers000000"} {
		t.Run(resource, func(t *testing.T) {
			simulate(t, distribution("k3s", workers(2)), func(w world) {
				w.Faults.Add(always(func(c fault.Call) bool { return c.Is(fault.Kubernetes, http.MethodDelete, resource) }, fault.Effect{Status: http.StatusForbidden}))
				w.Publish("1.1.0")
				w.await(status.Waiting, status.AccessDenied, resource)
				w.untouched()
			})
		})
	}
}

func TestFormerHoldersLateDeleteSparesTheNewNode(t *testing.T) {
	simulate(t, distribution("rke2", workers(2)), func(w world) {
		gate := make(chan struct{})
		w.Faults.Once(func(c fault.Call) bool { return isChange(c) && c.Is(fault.Kubernetes, http.MethodDelete, "/nodes/") }, effect(fault.Effect{Late: gate, Kill: true}))
		w.Publish("1.1.0")
		w.finishes("1.1.0")
		close(gate)
		time.Sleep(time.Second)
		w.sized(2)
	})
}

func TestExpiredJoinTokenIsCaughtWhereItCanBe(t *testing.T) {
	for name, c := range map[string]struct {
		valid    []string
		userData string
		mention  string
	}{
		"no token is valid":          {nil, "", "no valid bootstrap token"},
		"the one in userData is not": {[]string{"other1"}, joinToken, "token abc123"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := distribution("kubeadm", workers(2))
			spec.Sets[0].UserData = c.userData
			simulate(t, spec, func(w world) {
				w.Kube.SetJoinTokens(c.valid...)
				w.Publish("1.1.0")
				w.await(status.Waiting, status.CannotRejoin, c.mention, "kubeadm token create")
				w.untouched()
				withToken(w)
				w.finishes("1.1.0")
			})
		})
	}
}

func TestExpiredJoinTokenInCustomDataCostsOneNode(t *testing.T) {
	simulate(t, distribution("kubeadm", workers(3)), func(w world) {
		w.Kube.SetJoinTokens("other1")
		w.Publish("1.1.0")
		w.await(status.Halted, status.ReadyTimeout, "has not registered")
		time.Sleep(time.Hour)
		w.reimaged("0")
		w.set().Edit(func(s *arm.Spec) { s.CustomData = "token: other1.0123456789abcdef" })
		w.finishes("1.1.0")
	})
}

func TestFailedInstanceThatRegistersLateIsCordoned(t *testing.T) {
	simulate(t, distribution("rke2", workers(2)), func(w world) {
		w.Faults.Once(azurePost("/reimage"), meanwhile(func() { w.Kube.Silence(node(0), true) }))
		w.Publish("1.1.0")
		w.await(status.Halted, status.ReadyTimeout)
		w.Kube.Silence(node(0), false)
		time.Sleep(11 * time.Minute)
		equal(w, "nodes held", []string{node(0)}, w.Ledger.Leftovers())
		w.post("retry", "")
		w.finishes("1.1.0")
	})
}

func TestOnlyServersPasswordIsClearedOnceItsAPIServerIsBack(t *testing.T) {
	spec := distribution("k3s", withPolicy(workers(1), "etcd: external, allowDowntime: true"))
	spec.Sets[0].Role, spec.Workloads = "control-plane", nil
	simulate(t, spec, func(w world) {
		w.Publish("1.1.0")
		w.finishes("1.1.0")
	})
}

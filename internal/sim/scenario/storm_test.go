package scenario_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/status"
)

var storms = flag.Int("storms", 24, "how many random storms to run")

// dice is a random source that the app's goroutines can share. Their order varies, so a storm does not replay exactly.
type dice struct {
	mu sync.Mutex
	*rand.Rand
}

func (d *dice) roll(sides int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.IntN(sides)
}

func pick[T any](d *dice, items ...T) T { return items[d.roll(len(items))] }

func stormySpec(d *dice) scenario.Spec {
	spec := workers(5)
	spec.Hosts, spec.MaxUnavailable, spec.PageSize, spec.Workloads[1].MinAvailable = 2, 1+d.roll(2), 0, 2
	spec.Policy = fmt.Sprint("maxUnavailable: ", spec.MaxUnavailable, ", ",
		pick(d, "", "deallocate: true, ", "reimage: when-needed, ", "strategy: surge, ", "strategy: surge, maxSurge: 3, ", "strategy: surge, maxSurge: 0, "),
		pick(d, "", "manageImage: true"))
	spec.Kubelets.Distribution = pick(d, "", "kops", "rke2")
	spec.Sets[0].AutomaticRepairs = pick(d, false, true)
	spec.Switches = arm.Switches{
		UpdateKeepsDisk: pick(d, false, true), ReimagePowersOn: pick(d, false, true), OperationsUnreadable: pick(d, false, false, true), OverlapPreempts: pick(d, false, true),
	}
	switch d.roll(5) {
	case 0:
		spec.Sets = append(spec.Sets, arm.Spec{Name: "servers", Role: "control-plane", Capacity: 3}, arm.Spec{Name: "bastion", Role: "bastion", Capacity: 1})
		spec.Policy = "etcd: external, " + spec.Policy
	case 1:
		spec.Policy, spec.Waived, spec.Workloads[1].MinAvailable = "strategy: together, allowDowntime: true", []int{2, 7}, 0
	}
	return spec
}

// A storm mixes faults with requests and new targets. Then it ends, and the rollout has to finish without a halt.
func TestStorms(t *testing.T) {
	for seed := range uint64(*storms) {
		d := &dice{Rand: rand.New(rand.NewPCG(seed, 0))}
		spec := stormySpec(d)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			simulate(t, spec, func(w world) {
				w.t.Log(spec.Policy, spec.Kubelets.Distribution, spec.Switches)
				calm := w.Faults.Add(func(c fault.Call) fault.Effect {
					if d.roll(map[bool]int{true: 8, false: 150}[isChange(c)]) > 0 {
						return fault.Effect{}
					}
					return pick(d, fault.Effect{Drop: true}, fault.Effect{LoseReply: true}, fault.Effect{Kill: true}, fault.Effect{Drop: true, Kill: true},
						fault.Effect{Freeze: 45 * time.Second}, fault.Effect{Status: http.StatusTooManyRequests, RetryAfter: time.Minute}, fault.Effect{Status: http.StatusBadGateway})
				})
				version := 1
				publish := func() { version++; w.Publish(fmt.Sprint("1.", version, ".0")) }
				request := func(command string) func() {
					return func() { w.Do(w.t.Context(), http.MethodPost, "clusters/prod/"+command, "") }
				}
				publish()
				for range 12 {
					time.Sleep(time.Duration(d.roll(300)) * time.Second)
					pick(d, publish, request("pause"), request("resume"), request("resume"), request("abort"), request("roll"), request("roll"),
						func() { w.set().Edit(func(s *arm.Spec) { s.CustomData += "x" }) },
						func() {
							// An unanswered surge cannot tell this instance from its own, and the ledger can.
							if !strings.Contains(spec.Policy, "surge") {
								w.set().Edit(func(s *arm.Spec) { s.Capacity++ })
							}
						},
						func() {
							if ids := w.set().Instances(); len(ids) > 4 {
								w.set().Delete(pick(d, ids...))
							}
						})()
				}

				calm()
				time.Sleep(2 * time.Minute)
				request("resume")()
				publish()
				w.until("end of the rollout", func() bool {
					rec := w.record()
					if rec.Halt != nil {
						w.t.Fatal(rec.Halt.Message)
					}
					return strings.Contains(rec.Sets[0].Summary.Target, fmt.Sprint("1.", version, ".0")) && rec.Survey.Note.State == status.Idle && len(rec.Flights) == 0
				})
				w.finishes(fmt.Sprint("1.", version, ".0"))
				equal(w, "repairs suspended", false, w.set().Spec().RepairsSuspended)
			})
		})
	}
}

package scenario_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/status"
)

// inForce returns the commands of the requests that the status lists.
func (w world) inForce() (commands []string) {
	for _, req := range w.status().Requests {
		commands = append(commands, req.Command)
	}
	return commands
}

// endings returns "command code" for each request that has ended.
func (w world) endings() (endings []string) {
	for _, entry := range w.events(status.RequestEnded) {
		endings = append(endings, entry.Step+" "+entry.Code)
	}
	return endings
}

func soakless(n int) scenario.Spec { return withPolicy(workers(n), "canarySoak: 0s") }

func TestSkipAndAbortHoldForAnImageThatCameDuringAFlight(t *testing.T) {
	for command, c := range map[string]struct {
		body    string
		reason  status.Reason
		touched []string
	}{
		"skip":  {`{"instances": ["workers/2"]}`, status.InstancesHeld, []string{"reimage 0", "reimage 1"}},
		"abort": {"", status.Aborted, []string{"reimage 0"}},
	} {
		t.Run(command, func(t *testing.T) {
			simulate(t, soakless(3), func(w world) {
				w.Publish("1.1.0")
				w.awaitPhase(state.Reimaging)
				w.Publish("1.2.0")
				time.Sleep(30 * time.Second)
				w.post(command, c.body)
				equal(w, "requests while the instance is in flight", []string{command}, w.inForce())
				time.Sleep(2 * time.Hour)
				equal(w, "reason", c.reason, w.status().Reason)
				equal(w, "instances that were wiped", c.touched, slices.Compact(slices.Sorted(slices.Values(w.calls("reimage")))))

				w.Publish("1.3.0")
				w.finishes("1.3.0")
				equal(w, "endings", []string{command + " NewTarget"}, w.endings())
			})
		})
	}
}

func TestEachOfTwoRollsGetsItsInstances(t *testing.T) {
	simulate(t, inMode(soakless(4), "manual"), func(w world) {
		w.Publish("1.1.0")
		w.post("roll", `{"instances": ["0", "1"], "actor": "day shift", "reason": "first half"}`)
		w.awaitPhase(state.Reimaging)
		w.post("roll", `{"instances": ["3"]}`)
		first := w.status().Requests[0]
		w.mentions(first.Actor+first.Reason, "day shift", "first half")
		equal(w, "its scope", []status.Scope{{ScaleSet: "workers", Target: "ubuntu 1.1.0", Count: 2}}, first.Scopes)
		w.await(status.Waiting, status.AwaitingRoll)
		w.reimaged("0", "1", "3")
		equal(w, "endings", []string{"roll Done", "roll Done"}, w.endings())
	})
}

func TestRollTakesNothingThatTurnsUnverifiedAfterIt(t *testing.T) {
	simulate(t, inMode(soakless(3), "manual"), func(w world) {
		w.Publish("1.1.0")
		w.post("roll", "")
		w.until("last reimage", func() bool { return len(w.calls("reimage")) == 3 })
		w.set().Edit(func(s *arm.Spec) { s.Extensions = append(s.Extensions, "Microsoft.Azure.Monitor/Agent") })
		w.await(status.Idle, status.Unverified)
		time.Sleep(time.Hour)
		w.reimaged("0", "1", "2")
	})
}

func TestPauseShowsDuringAHalt(t *testing.T) {
	simulate(t, soakless(2), func(w world) {
		w.Cloud.Spoil("reimage", arm.Mishap{Code: "InternalExecutionError"})
		w.Publish("1.1.0")
		w.await(status.Halted, status.OperationFailed)
		w.post("pause", `{"reason": "looking into it"}`)
		equal(w, "requests", []string{"pause"}, w.inForce())

		preview := w.preview("retry")
		equal(w, "what a retry would lead to", status.PausedByRequest, preview.Plan.Next.Reason)
		equal(w, "what it would roll", []string{"0"}, planned(preview.Plan.Instances))
	})
}

func TestAbortedForcedRollIsNotCalledFinished(t *testing.T) {
	simulate(t, soakless(3), func(w world) {
		w.post("roll", `{"force": true}`)
		w.awaitPhase(state.Reimaging)
		w.post("abort", "")
		time.Sleep(time.Hour)
		w.reimaged("0")
		ended := w.events(status.RolloutEnded)
		equal(w, "how the rollout ended", "Aborted", ended[0].Code+string(ended[0].Notice))
		w.mentions(w.endings()[0], "roll LaterRequest")
	})
}

func TestRolloutIsNotFinishedWhileAHeldServerHoldsTheWorkers(t *testing.T) {
	simulate(t, discovered(servers(3)...), func(w world) {
		w.Sets[1].Protect("0", true)
		w.Publish("1.1.0")
		w.await(status.Waiting, status.InstancesHeld)
		time.Sleep(time.Hour)
		equal(w, "ends of the rollout", 0, len(w.events(status.RolloutEnded)))

		w.Sets[1].Protect("0", false)
		w.finishes("1.1.0")
		equal(w, "ends of the rollout at last", 1, len(w.events(status.RolloutEnded)))
	})
}

// preview asks what a request would do.
func (w world) preview(command string) status.Preview {
	w.t.Helper()
	return get[status.Preview](w, "/preview/"+command)
}

func confirming(preview status.Preview) string { return `{"token": "` + preview.Token + `"}` }

func TestPreviewOfARollListsTheSkippedInstanceThatItWouldWipe(t *testing.T) {
	simulate(t, inMode(soakless(3), "manual"), func(w world) {
		w.Publish("1.1.0")
		w.await(status.Waiting, status.AwaitingRoll)
		w.post("skip", `{"instances": ["workers/1"]}`)
		preview := w.preview("roll")
		equal(w, "previewed", []string{"0", "1", "2"}, planned(preview.Plan.Instances))
		w.mentions(strings.Join(preview.Effects, " "), "Ends the skip")
		w.untouched()

		w.post("roll", confirming(preview))
		w.finishes("1.1.0")
	})
}

func TestPreviewPromisesNoRollThatWouldNotHappen(t *testing.T) {
	spec := withPolicy(inMode(workers(2), "manual"), "windows: [{start: '02:00', end: '05:00', timeZone: UTC}]")
	simulate(t, spec, func(w world) {
		w.Publish("1.1.0")
		w.post("pause", "")
		resume := w.preview("resume").Plan
		equal(w, "rolled by a resume", nil, planned(resume.Instances))
		equal(w, "after a resume", status.AwaitingRoll, resume.Next.Reason)

		w.post("resume", "")
		equal(w, "start of a roll", january(1, 2, 0), w.preview("roll").Plan.Next.Until)
	})
}

func TestTokenRefusesWhatItsPreviewDidNotShow(t *testing.T) {
	published := func(w world) {
		w.Publish("1.1.0")
		w.await(status.Waiting, status.AwaitingRoll)
	}
	for name, c := range map[string]struct {
		command           string
		before, meanwhile func(world)
		difference        string
	}{
		"another version": {"roll", published, func(w world) { w.Publish("1.2.0") }, "ubuntu 1.2.0"},
		"a colleague's skip": {"roll", published, func(w world) {
			w.post("skip", `{"instances": ["workers/1"], "actor": "night shift"}`)
		}, "Ends the skip by night shift"},
		"a newer pause": {"resume", func(w world) { w.post("pause", "") }, func(w world) {
			w.post("resume", "")
			w.post("pause", `{"reason": "a second incident"}`)
		}, "a second incident"},
		"a colleague's rollback": {"abort", func(w world) {
			published(w)
			w.post("roll", "")
			w.until("second reimage", func() bool { return len(w.calls("reimage")) == 2 })
		}, func(w world) {
			w.post("rollback", "")
			time.Sleep(10 * time.Second)
		}, "rollback"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, inMode(withPolicy(pinned(3), "manageImage: true, canarySoak: 0s"), "manual"), func(w world) {
				c.before(w)
				preview := w.preview(c.command)
				c.meanwhile(w)
				requests := w.inForce()
				w.refused(http.MethodPost, "clusters/prod/"+c.command, confirming(preview), http.StatusConflict, c.difference)
				equal(w, "requests", requests, w.inForce())
				w.post(c.command, confirming(w.preview(c.command)))
			})
		})
	}
}

func TestTokenOutlastsProgressAndFitsOnlyItsOwnRequest(t *testing.T) {
	simulate(t, soakless(3), func(w world) {
		w.Publish("1.1.0")
		w.awaitPhase(state.Reimaging)
		preview := w.preview("abort")
		w.until("second reimage", func() bool { return len(w.calls("reimage")) == 2 })
		w.refused(http.MethodPost, "clusters/prod/roll", confirming(preview), http.StatusBadRequest, "token")
		w.post("abort", confirming(preview))
	})
}

func TestPreviewWarnsOfAGalleryThatDoesNotAnswer(t *testing.T) {
	simulate(t, managed(2), func(w world) {
		w.post("pause", "")
		w.Publish("1.1.0")
		w.Faults.Add(always(func(c fault.Call) bool { return c.Is(fault.Azure, http.MethodGet, "/versions") }, fault.Effect{Status: http.StatusBadGateway}))
		w.mentions(strings.Join(w.preview("resume").Plan.Warnings, "; "), "it is not known which instances of scale set workers would be rolled")
	})
}

func TestRollOutlastsAGalleryThatDoesNotAnswer(t *testing.T) {
	for name, answersFor := range map[string]time.Duration{"from before the roll": 0, "from the pin on": 3 * time.Second} {
		t.Run(name, func(t *testing.T) {
			spec := managed(2)
			spec.Mode = "manual"
			simulate(t, spec, func(w world) {
				w.Publish("1.1.0")
				w.await(status.Waiting, status.AwaitingRoll)
				begins := time.Now().Add(answersFor)
				w.Faults.Add(func(c fault.Call) fault.Effect {
					if c.Is(fault.Azure, http.MethodGet, "/versions") && !c.At.Before(begins) && c.At.Before(begins.Add(5*time.Minute)) {
						return fault.Effect{Status: http.StatusBadGateway}
					}
					return fault.Effect{}
				})
				w.post("roll", "")
				w.finishes("1.1.0")
			})
		})
	}
}

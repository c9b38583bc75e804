package scenario_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/ledger"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/status"
)

func (s *storm) ask() {
	m, _ := s.anyWorker()
	if m.Node == "" {
		return
	}
	one := []string{m.String()}
	ask := pick(s.dice, []ledger.Ask{
		{Command: "pause"}, {Command: "pause", For: "2m"}, {Command: "resume"}, {Command: "abort"}, {Command: "retry"}, {Command: "approve"},
		{Command: "rollback"}, {Command: "roll"}, {Command: "roll", Urgent: true}, {Command: "roll", Instances: one},
		{Command: "roll", Force: true, Instances: one}, {Command: "skip", Instances: one}, {Command: "roll", CloudOnly: true},
	}...)
	if ask.CloudOnly && !s.oneIn(4) {
		lasts := s.upTo(4 * s.pace)
		s.remark("the API server is dead for %v", lasts.Round(time.Second))
		s.turn(func() {
			s.outages[fault.Kubernetes] = outage{time.Now().Add(lasts), fault.Effect{Drop: true}}
			s.lasts(lasts)
		})
	}
	if ask.CloudOnly { // A wipe without a drain spares no local volume, and the pod that had it never starts again.
		s.cause(s.blocksDrains, status.ValidationFailed, status.CanaryFailed)
	}
	s.send(ask)
}

// send makes a request, which may well be refused or lost. Most are previewed first, and carry the preview's token.
func (s *storm) send(ask ledger.Ask) {
	fields := struct {
		Instances []string `json:"instances,omitempty"`
		Force     bool     `json:"force,omitempty"`
		Urgent    bool     `json:"urgent,omitempty"`
		CloudOnly bool     `json:"cloudOnly,omitempty"`
		For       string   `json:"for,omitempty"`
		Token     string   `json:"token,omitempty"`
	}{For: ask.For, Instances: ask.Instances, Force: ask.Force, Urgent: ask.Urgent, CloudOnly: ask.CloudOnly}
	s.touch("an operator sends %s", nonZero(ask))

	var preview status.Preview
	read := time.Now()
	if !s.oneIn(3) {
		query := fmt.Sprintf("?force=%t&urgent=%t&cloudOnly=%t", ask.Force, ask.Urgent, ask.CloudOnly)
		if len(ask.Instances) > 0 {
			query += "&instances=" + ask.Instances[0]
		}
		if ask.For != "" {
			query += "&for=" + ask.For
		}
		preview, _ = scenario.Get[status.Preview](s.t.Context(), s.Client, "clusters/"+s.Name()+"/preview/"+ask.Command+query) // Without one it has no token.
		fields.Token = preview.Token
	}
	if ask.Command == "retry" || ask.CloudOnly {
		s.excuseWrongImages()
	}
	body, _ := json.Marshal(fields) // It is plain data.
	code := s.Do(s.t.Context(), http.MethodPost, "clusters/"+s.Name()+"/"+ask.Command, string(body)).Code
	s.touch("%s is answered with %d", ask.Command, code)
	if code == http.StatusAccepted && preview.Plan != nil && disclaims(preview.Plan) {
		s.Ledger.Disturbed()
	} else if code == http.StatusAccepted && preview.Plan != nil {
		var listed, begun []string
		for _, roll := range preview.Plan.Instances {
			listed = append(listed, roll.ScaleSet+"/"+roll.Instance.Instance)
			if strings.HasPrefix(roll.Why, "in flight") {
				begun = append(begun, listed[len(listed)-1])
			}
		}
		s.remark("its preview listed %v", listed)
		s.Ledger.Previewed(read, listed, begun)
	}
}

// disclaims reports whether a plan says that more may be rolled than it lists: after a pause that ends by itself, or once the gallery answers.
func disclaims(plan *status.Plan) bool {
	unread := strings.Contains(strings.Join(plan.Warnings, "\n"), status.UnreadVersions)
	return unread || plan.Next.State == status.Paused && !plan.Next.Until.IsZero()
}

// excuseWrongImages allows a retry to wipe once more each machine that did not get what it was given.
func (s *storm) excuseWrongImages() {
	for _, node := range s.Ledger.Misdelivered() {
		s.Ledger.Excuse(node)
	}
}

// account has the ledger compare the accepted requests with the status and the history.
func (s *storm) account() {
	var inForce, ended []string
	for _, req := range s.peek().Requests {
		inForce = append(inForce, req.ID)
	}
	for _, entry := range append(s.history(), s.record().Outbox...) {
		if entry.Event == status.RequestEnded {
			ended = append(ended, entry.Request)
		}
	}
	s.Ledger.Accounted(inForce, ended)
}

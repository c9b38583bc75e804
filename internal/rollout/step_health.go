package rollout

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
)

// verifyWithoutNode proves an instance by Azure's word, and by its health signals if it is to have any.
func (t *turn) verifyWithoutNode(f *Flight) {
	instance, ok := t.showsTarget(f)
	if !ok {
		return
	}
	var why string
	switch {
	case instance.Provisioning != fleet.Succeeded || instance.Power != fleet.Running:
		why = fmt.Sprintf("Azure shows it as %s and %s", instance.Provisioning, instance.Power)
	case f.Witness == ByAzure:
	case f.Before.HealthExtension && !instance.Healthy:
		why = unhealthyByExtension
	case f.Before.HealthExtension && f.Wiped && f.OldBoot != "" && healthEpoch(instance) == f.OldBoot:
		why = "its health extension has not reported since the wipe"
	case f.Policy.HealthURL != "":
		if why, ok = need(t, f, t.seen.Health, healthRead(f.Policy, instance)); !ok {
			return
		}
	}

	if why != "" {
		f.Proof = Proof{}
		t.awaitReady(f, why, t.timing.AzurePoll)
		return
	}
	if f.Proof.Since.IsZero() || !f.Blind.IsZero() {
		f.Proof.Since, f.Blind = t.now, time.Time{}
	}
	if left := f.Policy.StableFor - t.now.Sub(f.Proof.Since); left > 0 {
		t.wait(&f.Pace, min(left, t.timing.AzurePoll), rolling(status.InProgress, "The instance is up; waiting for that to hold."))
		return
	}
	f.Disk = instance.Disk
	t.next(f)
}

const unhealthyByExtension = "its application health extension does not call it healthy"

// healthEpoch tells one report of the health extension from the next, as a boot ID does for a node.
func healthEpoch(instance fleet.Instance) string {
	if instance.HealthSince.IsZero() {
		return ""
	}
	return instance.HealthSince.UTC().Format(time.RFC3339Nano)
}

func healthRead(policy Policy, instance fleet.Instance) ReadHealth {
	address := strings.NewReplacer("{name}", url.PathEscape(strings.ToLower(instance.ComputerName)), "{instance}", url.PathEscape(instance.ID))
	return ReadHealth{URL: address.Replace(policy.HealthURL), Interface: instance.Interface}
}

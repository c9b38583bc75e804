package preflight

import (
	"fmt"
	"slices"
	"strings"

	"scaleroll/internal/fleet"
	"scaleroll/internal/placement"
	"scaleroll/internal/policy"
	"scaleroll/internal/status"
)

// Level says how much a finding matters.
type Level string

// The levels. A failure keeps the cluster from being rolled as it is configured; a warning costs time or leaves instances behind.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Failure Level = "failure"
)

// Finding is one result of a check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// checks are run in order. Those for Kubernetes are left out while its nodes cannot be read.
var checks = []struct {
	name       string
	kubernetes bool
	run        func(Facts, *report)
}{
	{"azure-permissions", false, checkPermissions},
	{"scale-sets", false, checkSets},
	{"images", false, checkImages},
	{"api-server", false, checkAPIServer},
	{"kubernetes-permissions", true, checkRights},
	{"node-matching", true, checkMatching},
	{"budgets", true, checkBudgets},
	{"placement", true, checkPlacement},
	{"rejoin", true, checkRejoin},
	{"plan", false, checkPlan},
	{"checks", false, checkCallouts},
}

// Judge returns the findings of every check.
func Judge(f Facts) []Finding {
	var r report
	for _, check := range checks {
		if !check.kubernetes || !f.Cluster.Place.Kubernetes.None && f.Nodes.Err == nil {
			r.check = check.name
			check.run(f, &r)
		}
	}
	return r.findings
}

type report struct {
	check    string
	findings []Finding
}

func (r *report) add(level Level, fix, format string, args ...any) {
	r.findings = append(r.findings, Finding{r.check, level, fmt.Sprintf(format, args...), fix})
}

// otherwise enters that all is well, unless the check has found something.
func (r *report) otherwise(format string, args ...any) {
	if !slices.ContainsFunc(r.findings, func(f Finding) bool { return f.Check == r.check }) {
		r.add(OK, "", format, args...)
	}
}

// advice enters one of the engine's refusals, whose first sentence is the cause and whose others are the fix.
func (r *report) advice(message string) {
	cause, fix, _ := strings.Cut(message, ". ")
	r.add(Failure, fix, "%s.", strings.TrimSuffix(cause, "."))
}

// unread reports whether a read failed, and enters it if so.
func (r *report) unread(err error) bool {
	if err == nil {
		return false
	}
	fix := "Check the address and the network, and try again."
	switch fleet.AsFailure(err).Kind {
	case fleet.Unauthenticated:
		fix = "Renew the credential. For Azure, that is az login or the AZURE_* variables."
	case fleet.Forbidden:
		fix = "Grant the right that the message names."
	case fleet.NotFound:
		fix = "Correct the name in the configuration."
	case fleet.Throttled:
		fix = "Try again in a minute."
	}
	r.add(Failure, fix, "%v.", err)
	return true
}

func checkSets(f Facts, r *report) {
	r.unread(f.Group.Err)
	for _, set := range f.Sets {
		_ = r.unread(set.Model.Err) || r.unread(set.Instances.Err)
	}
	for _, set := range f.known() {
		model := set.Model.Value
		if refusal := policy.RefuseSet(model, set.Policy); refusal != nil {
			r.advice(refusal.Message)
			continue
		}
		traits := []string{string(set.Role), "Uniform", "managed OS disks", "strategy " + string(set.Policy.Strategy)}
		if model.Flexible {
			traits[1] = "Flexible"
		}
		if model.EphemeralDisk {
			traits[2] = "ephemeral OS disks"
		}
		if model.UpgradeMode != "" {
			traits = append(traits, "upgrade mode "+model.UpgradeMode)
		}
		r.add(OK, "", "%s: %s.", set.ID.Name, strings.Join(traits, ", "))
		if model.AutomaticOSUpgrade && set.Policy.Strategy != policy.Native {
			r.add(Warning, fmt.Sprintf("az vmss update --resource-group %s --name %s --set upgradePolicy.automaticOSUpgradePolicy.enableAutomaticOSUpgrade=false",
				set.ID.ResourceGroup, set.ID.Name), "%s has automatic OS upgrade on, so Azure may reimage its instances without a drain.", set.ID.Name)
		}
	}
}

func checkImages(f Facts, r *report) {
	for _, set := range f.known() {
		if err := set.Catalog.Err; fleet.IsKind(err, fleet.Forbidden) {
			r.add(Failure, "Grant read on "+set.Model.Value.Model.Image.Source+" and its versions.", "%s: %v.", set.ID.Name, err)
		} else if err != nil {
			r.unread(fmt.Errorf("%s: %w", set.ID.Name, err))
		}
	}
	if len(f.known()) > 0 {
		r.otherwise("The versions of each set's image can be read.")
	}
}

// checkPlan asks the engine itself. It names one refusal at a time, and makes many of the reads that other checks make.
func checkPlan(f Facts, r *report) {
	failed := slices.ContainsFunc(r.findings, func(f Finding) bool { return f.Level == Failure })
	if f.Plan.Err != nil {
		if !failed {
			r.unread(f.Plan.Err)
		}
		return
	}
	plan := f.Plan.Value
	if len(plan.ScaleSets) == 0 {
		r.add(Failure, "Correct discover, or the sets' tags.", "No scale set has the tag %s=%s and a role.", f.Cluster.Discover.Name, f.Cluster.Discover.Value)
	}
	for _, set := range plan.ScaleSets {
		said := func(f Finding) bool { return strings.HasPrefix(set.Message, f.Message) }
		if set.Reason.Traits().Refusal && !slices.ContainsFunc(r.findings, said) {
			r.advice(set.Message)
		}
	}
	for _, held := range plan.Held {
		if held.Reason != status.NoNode && held.Reason != status.AmbiguousNode {
			r.add(Warning, "", "%s would be left behind: %s.", held.Instance, held.Message)
		}
	}
	for _, warning := range plan.Warnings {
		// checkPlacement and the check of the images have said these already.
		if !strings.Contains(warning, placement.Phrase) && !strings.Contains(warning, status.UnreadVersions) {
			r.add(Warning, "", "%s.", warning)
		}
	}
	if len(plan.Unavailable) > 0 && len(plan.Unavailable) >= plan.MaxUnavailable {
		r.add(Warning, "Bring them back, or raise maxUnavailable.", "maxUnavailable is %d, and is used up: %s.", plan.MaxUnavailable, fleet.Few(plan.Unavailable, "; "))
	}
	if !failed {
		r.otherwise("%s to roll.", fleet.Count(len(plan.Instances), "instance"))
	}
}

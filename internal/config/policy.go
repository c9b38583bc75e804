package config

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"scaleroll/internal/rollout"
)

// policyKey reads one key's value into a policy.
type policyKey func(r *reader, v value, p *rollout.Policy)

var policyKeys = map[string]policyKey{
	"maxUnavailable":        func(r *reader, v value, p *rollout.Policy) { p.MaxUnavailable = r.amount(v, 1) },
	"manageImage":           func(r *reader, v value, p *rollout.Policy) { p.ManageImage = r.boolean(v) },
	"deallocate":            func(r *reader, v value, p *rollout.Policy) { p.Deallocate = r.boolean(v) },
	"evictLocalData":        func(r *reader, v value, p *rollout.Policy) { p.Drain.EvictLocalData = r.boolean(v) },
	"evictBarePods":         func(r *reader, v value, p *rollout.Policy) { p.Drain.EvictBarePods = r.boolean(v) },
	"eraseLocalVolumes":     func(r *reader, v value, p *rollout.Policy) { p.EraseLocalVolumes = r.boolean(v) },
	"rollOnExtensionChange": func(r *reader, v value, p *rollout.Policy) { p.RollOnExtensionChange = r.boolean(v) },
	"drainTimeout":          func(r *reader, v value, p *rollout.Policy) { p.DrainTimeout = r.timeout(v) },
	"readyTimeout":          func(r *reader, v value, p *rollout.Policy) { p.ReadyTimeout = r.timeout(v) },
	"operationTimeout":      func(r *reader, v value, p *rollout.Policy) { p.OperationTimeout = r.timeout(v) },
	"postDrainDelay":        func(r *reader, v value, p *rollout.Policy) { p.PostDrainDelay = r.duration(v) },
	"stableFor":             func(r *reader, v value, p *rollout.Policy) { p.StableFor = r.duration(v) },
	"interval":              func(r *reader, v value, p *rollout.Policy) { p.Interval = r.duration(v) },

	"maxSurge":               func(r *reader, v value, p *rollout.Policy) { p.MaxSurge = r.amount(v, 0) },
	"allowDowntime":          func(r *reader, v value, p *rollout.Policy) { p.AllowDowntime = r.boolean(v) },
	"preserveNodeProperties": func(r *reader, v value, p *rollout.Policy) { p.PreserveNodeProperties = r.boolean(v) },
	"checkJoinToken":         func(r *reader, v value, p *rollout.Policy) { p.CheckJoinToken = r.boolean(v) },
	"healthUrl":              func(r *reader, v value, p *rollout.Policy) { p.HealthURL = r.healthURL(v) },

	"strategy": func(r *reader, v value, p *rollout.Policy) {
		p.Strategy = oneOf(r, v, rollout.InPlace, rollout.SurgeAndDelete, rollout.Together, rollout.HandOver)
	},
	"reimage": func(r *reader, v value, p *rollout.Policy) {
		p.Reimage = oneOf(r, v, rollout.Always, rollout.Never, rollout.WhenNeeded)
	},
	"nodeObject": func(r *reader, v value, p *rollout.Policy) {
		p.NodeObject = oneOf(r, v, rollout.Automatic, rollout.KeepNode, rollout.DeleteNode)
	},
	"onDrainTimeout": func(r *reader, v value, p *rollout.Policy) {
		p.OnDrainTimeout = oneOf(r, v, rollout.Defer, rollout.HaltCluster, rollout.Force)
	},
	"onValidationFailure": func(r *reader, v value, p *rollout.Policy) {
		p.OnValidationFailure = oneOf(r, v, rollout.HaltCluster, rollout.Continue)
	},
	"etcd": func(r *reader, v value, p *rollout.Policy) {
		if p.Etcd = oneOf(r, v, rollout.DataDisk, rollout.External, "hooks"); p.Etcd == "hooks" {
			r.unbuilt(v, "hooks", "keep etcd on a data disk or outside the scale sets")
		}
	},

	// The features of these keys are not built. Only a value that asks for nothing is accepted.
	"approval":   onlyIf("none", func(r *reader, v value) bool { return oneOf(r, v, "none", "before-start", "after-canary") == "none" }),
	"rollback":   onlyIf("false", func(r *reader, v value) bool { return !r.boolean(v) }),
	"canarySoak": onlyIf("0s", func(r *reader, v value) bool { return r.duration(v) == 0 }),
	"windows":    onlyIf("[]", func(r *reader, v value) bool { return len(r.list(v)) == 0 }),
}

// healthURL refuses what could be a secret, since each flight stores its policy.
func (r *reader) healthURL(v value) string {
	text := r.text(v)
	filled := strings.NewReplacer("{address}", "192.0.2.1", "{name}", "name", "{instance}", "0").Replace(text)
	switch address, err := url.Parse(filled); {
	case strings.ContainsAny(filled, "{}") || filled == text:
		r.fail(v, "must reach each instance by {address}, {name} or {instance}, as in \"http://{address}:8080/healthz\"")
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		r.fail(v, "must be an http or https address, such as \"http://{address}:8080/healthz\"")
	case address.User != nil || address.RawQuery != "":
		r.fail(v, "must have no password and no query, because it is stored in the table")
	}
	return text
}

func onlyIf(off string, isOff func(*reader, value) bool) policyKey {
	return func(r *reader, v value, _ *rollout.Policy) {
		if !isOff(r, v) {
			r.unbuilt(v, "this feature", "set it to "+off+", or remove the key")
		}
	}
}

// policy returns base with the keys of v applied.
func (r *reader) policy(v value, base rollout.Policy) rollout.Policy {
	keys := slices.Sorted(maps.Keys(policyKeys))
	o := r.object(v, keys...)
	for _, key := range keys {
		if field := o.fields[key]; field.given() {
			policyKeys[key](r, field, &base)
		}
	}
	return base
}

// lowerPolicy reads the policy of a role or a scale set, which may not raise the cluster's budget.
func (r *reader) lowerPolicy(v value, base rollout.Policy, role rollout.Role, limit rollout.Amount) rollout.Policy {
	policy := r.policy(v, base)
	if role == rollout.ControlPlane && policy.Strategy == rollout.SurgeAndDelete && base.Strategy != policy.Strategy {
		r.fail(v, "a control plane never surges, since a new member would change its quorum; use strategy in-place")
	}
	if own := policy.MaxUnavailable; v.given() && own.Percent == limit.Percent && own.Value > limit.Value {
		r.fail(v, "maxUnavailable is %v, and can only lower the cluster's %v; raise it in the cluster's policy", own, limit)
	}
	return policy
}

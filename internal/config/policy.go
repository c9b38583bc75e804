package config

import (
	"maps"
	"slices"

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

	// The features of these keys are not built. Only a value that asks for nothing is accepted.
	"strategy":               onlyChoice("in-place", "surge", "together", "native"),
	"reimage":                onlyChoice("always", "never", "when-needed"),
	"nodeObject":             onlyChoice("keep", "delete", "auto"),
	"onDrainTimeout":         onlyChoice("halt", "defer", "force"),
	"onValidationFailure":    onlyChoice("continue", "halt"),
	"approval":               onlyChoice("none", "before-start", "after-canary"),
	"preserveNodeProperties": onlyIf("false", func(r *reader, v value) bool { return !r.boolean(v) }),
	"allowDowntime":          onlyIf("false", func(r *reader, v value) bool { return !r.boolean(v) }),
	"rollback":               onlyIf("false", func(r *reader, v value) bool { return !r.boolean(v) }),
	"maxSurge":               onlyIf("0", func(r *reader, v value) bool { return r.amount(v, 0).Value == 0 }),
	"canarySoak":             onlyIf("0s", func(r *reader, v value) bool { return r.duration(v) == 0 }),
	"windows":                onlyIf("[]", func(r *reader, v value) bool { return len(r.list(v)) == 0 }),
	"etcd":                   func(r *reader, v value, _ *rollout.Policy) { r.unbuilt(v, "rolling a control plane", "remove the key") },
}

// onlyChoice accepts the first of the words, and refuses the others by name.
func onlyChoice(words ...string) policyKey {
	return func(r *reader, v value, _ *rollout.Policy) {
		if word := r.choice(v, words...); word != words[0] {
			r.unbuilt(v, word, "use "+words[0]+", or remove the key")
		}
	}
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
func (r *reader) lowerPolicy(v value, base rollout.Policy, limit rollout.Amount) rollout.Policy {
	policy := r.policy(v, base)
	if own := policy.MaxUnavailable; v.given() && own.Percent == limit.Percent && own.Value > limit.Value {
		r.fail(v, "maxUnavailable is %v, and can only lower the cluster's %v; raise it in the cluster's policy", own, limit)
	}
	return policy
}

// Package drain decides which pods and disks must leave a node, and what keeps them there.
package drain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"scaleroll/internal/fleet"
)

// Rules are the operator's choices. They equal kubectl drain's
// --delete-emptydir-data and --force, with --ignore-daemonsets always on.
type Rules struct {
	EvictLocalData bool `json:"evictLocalData"`
	EvictBarePods  bool `json:"evictBarePods"`
	// LeaveCrashing is no choice of the operator's. It is set for a node whose image has failed.
	LeaveCrashing bool `json:"leaveCrashing,omitempty"`
}

// Pass sorts the pods of one node by what must happen to them.
type Pass struct {
	// Evict holds the pods that must be asked to go.
	Evict []fleet.Pod
	// Leaving holds the pods that are shutting down within their grace period, which a wipe would cut short.
	Leaving []fleet.Pod
	// Overdue holds the pods that are past their grace period, and that no kubelet has confirmed to have stopped.
	Overdue []fleet.Pod
	// Barred holds the pods that must go, and that scaleroll may not evict.
	Barred []BarredPod
	// Crashing holds, under LeaveCrashing, the pods in a crash loop. They are asked to go, and are not waited for:
	// they serve nothing, and their own failure may be what has used up their budget.
	Crashing []fleet.Pod
}

// BarredPod is a pod that scaleroll may not evict, with the reason.
type BarredPod struct {
	fleet.Pod
	Why string
}

// Blocker is a pod that cannot be evicted now.
type Blocker struct {
	Pod string `json:"pod"`
	Why string `json:"why"`
}

// ClockError is how far scaleroll's clock may be from the API server's without cutting a grace period short.
const ClockError = 15 * time.Second

// Sort makes a pass over a node's pods.
func Sort(pods []fleet.Pod, rules Rules, now time.Time) Pass {
	var pass Pass
	for i, pod := range pods {
		terminating, why := !pod.GoneBy.IsZero(), rules.whyBarred(pod)
		switch {
		case stays(pod):
		case pod.Stopped: // Nothing of it runs. A finalizer may keep the object for ever.
		case terminating && now.Before(pod.GoneBy.Add(ClockError)):
			pass.Leaving = append(pass.Leaving, pod)
		case terminating:
			pass.Overdue = append(pass.Overdue, pod)
		case why != "":
			pass.Barred = append(pass.Barred, BarredPod{pod, why})
		case rules.LeaveCrashing && pod.Crashing():
			pass.Crashing = append(pass.Crashing, pod)
		default:
			pass.Evict = append(slices.Grow(pass.Evict, len(pods)-i), pod) // Most pods end here.
		}
	}
	return pass
}

// stays reports whether the pod belongs to the machine.
func stays(pod fleet.Pod) bool { return pod.Mirror || pod.DaemonSet != "" && !pod.Finished }

// whyBarred says why scaleroll may not evict the pod. It returns "" if scaleroll may.
func (r Rules) whyBarred(pod fleet.Pod) string {
	switch {
	case pod.Finished:
		return ""
	case pod.AsksToStay && pod.EndsByItself:
		return "it asks not to be disrupted until it ends (raise drainTimeout, or remove its annotation)"
	case pod.Bare && !r.EvictBarePods:
		return "it has no controller (move it, or set evictBarePods)"
	case pod.LocalData && !r.EvictLocalData:
		return "it has emptyDir data (move it, or set evictLocalData)"
	}
	return ""
}

// Pods returns every pod that has yet to go.
func (p Pass) Pods() []fleet.Pod {
	pods := slices.Concat(p.Evict, p.Leaving, p.Overdue)
	for _, barred := range p.Barred {
		pods = append(pods, barred.Pod)
	}
	return pods
}

// Empty reports whether only the pods that stay are left.
func (p Pass) Empty() bool { return len(p.Evict)+len(p.Leaving)+len(p.Overdue)+len(p.Barred) == 0 }

// Only returns the part of the pass that has the matching pods, and the barred ones, which always block a drain.
func (p Pass) Only(matches func(fleet.Pod) bool) Pass {
	return Pass{
		Evict:   fleet.Filter(p.Evict, matches),
		Leaving: fleet.Filter(p.Leaving, matches),
		Overdue: fleet.Filter(p.Overdue, matches),
		Barred:  p.Barred,
	}
}

// BarredBlockers describes the barred pods.
func (p Pass) BarredBlockers() (blockers []Blocker) {
	for _, pod := range p.Barred {
		blockers = append(blockers, Blocker{pod.String(), pod.Why})
	}
	return blockers
}

// Blockers foretells from the budgets' status which pods would not go. It needs only read access.
func (p Pass) Blockers() []Blocker {
	blockers := p.BarredBlockers()
	for _, pod := range p.Evict {
		if why := budgetObjection(pod); why != "" {
			blockers = append(blockers, Blocker{pod.String(), why})
		}
	}
	return blockers
}

func budgetObjection(pod fleet.Pod) string {
	if pod.Pending || pod.Finished || len(pod.Budgets) == 0 {
		return ""
	}
	budget := pod.Budgets[0]
	switch {
	case len(pod.Budgets) > 1:
		return fmt.Sprintf("PodDisruptionBudgets %s and %s both select it, and Kubernetes evicts no such pod", budget.Name, pod.Budgets[1].Name)
	case budget.Allowed > 0, !pod.Ready && budget.SparesUnready:
		return ""
	default:
		return fmt.Sprintf("PodDisruptionBudget %s allows no disruption", budget.Name)
	}
}

// Describe groups blockers by cause, in an order that does not change from look to look.
func Describe(blockers []Blocker) string {
	pods := map[string][]string{}
	for _, blocker := range blockers {
		pods[blocker.Why] = append(pods[blocker.Why], blocker.Pod)
	}
	var groups []string
	for why, names := range pods {
		slices.Sort(names)
		groups = append(groups, fmt.Sprintf("pod %s: %s", fleet.Few(names, ", "), strings.TrimSuffix(why, ".")))
	}
	slices.Sort(groups)
	return fleet.Few(groups, "; ")
}

// Names returns namespace/name of the pods, sorted.
func Names(pods []fleet.Pod) []string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.String()
	}
	slices.Sort(names)
	return names
}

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
}

// Pass sorts the pods of one node by what must happen to them.
type Pass struct {
	// Evict holds the pods that must be asked to go.
	Evict []fleet.Pod
	// Leaving holds the pods that are shutting down. A wipe would cut their grace period short.
	Leaving []fleet.Pod
	// Barred holds the pods that must go, but that the rules do not let scaleroll evict.
	Barred []Blocker
}

// Blocker is a pod that cannot be evicted now.
type Blocker struct {
	Pod string `json:"pod"`
	Why string `json:"why"`
}

// Sort makes a pass over a node's pods.
func Sort(node fleet.Node, pods []fleet.Pod, rules Rules, now time.Time) Pass {
	var pass Pass
	for _, pod := range pods {
		switch {
		case stays(pod):
		case !pod.GoneBy.IsZero():
			// Only the kubelet can confirm a pod's end, so on a dead node it would be awaited for ever.
			if !node.Unreachable || now.Before(pod.GoneBy) {
				pass.Leaving = append(pass.Leaving, pod)
			}
		case pod.Bare && !pod.Finished && !rules.EvictBarePods:
			pass.Barred = append(pass.Barred, Blocker{pod.String(), "it has no controller (move it, or set evictBarePods)"})
		case pod.LocalData && !pod.Finished && !rules.EvictLocalData:
			pass.Barred = append(pass.Barred, Blocker{pod.String(), "it has emptyDir data (move it, or set evictLocalData)"})
		default:
			pass.Evict = append(pass.Evict, pod)
		}
	}
	return pass
}

// stays reports whether the pod belongs to the machine.
func stays(pod fleet.Pod) bool { return pod.Mirror || pod.DaemonSet != "" && !pod.Finished }

// Empty reports whether only the pods that stay are left.
func (p Pass) Empty() bool { return len(p.Evict)+len(p.Leaving)+len(p.Barred) == 0 }

// Blockers foretells from the budgets' status which pods would not go. It needs only read access.
func (p Pass) Blockers() []Blocker {
	blockers := slices.Clone(p.Barred)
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

// Package symptom finds what is wrong with an instance that is in service, and whether instances on other versions
// have the same trouble. Only NoteChronic writes, to the record's Chronic.
package symptom

import (
	"cmp"
	"fmt"
	"slices"

	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout/census"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
	"scaleroll/internal/status"
)

// Finding is one thing that is wrong.
type Finding struct {
	// Symptom is empty if the finding says nothing of the image, as with a container image that cannot be pulled.
	Symptom state.Symptom
	Text    string
	// Fatal findings count at once. The others count only if they last.
	Fatal bool
	// OfPod is true if a workload shows it, and not the machine.
	OfPod bool
}

// Examination is what one look at an instance shows.
type Examination struct {
	// Findings has the fatal ones first.
	Findings []Finding
	// Unclear says why the examination proves nothing, and Reason is the status's code for that if it has its own.
	Unclear string
	Reason  status.Reason
	// Starting names a workload's pod that is not ready, and still has time.
	Starting string
}

// Fatal reports whether any finding counts at once.
func (e Examination) Fatal() bool { return len(e.Findings) > 0 && e.Findings[0].Fatal }

// Symptoms returns the symptoms of the findings, each once.
func (e Examination) Symptoms() (symptoms []state.Symptom) {
	const most = 20
	for _, found := range e.Findings {
		if found.Symptom != "" && !slices.Contains(symptoms, found.Symptom) && len(symptoms) < most {
			symptoms = append(symptoms, found.Symptom)
		}
	}
	return symptoms
}

// Add puts a finding in its place.
func (e *Examination) Add(found Finding) {
	if found.Fatal {
		e.Findings = slices.Insert(e.Findings, 0, found)
	} else {
		e.Findings = append(e.Findings, found)
	}
}

// Baseline is what an instance is compared with.
type Baseline struct {
	// Others is what instances on other versions show.
	Others Others
	// Young is true if the instance has not been in service for long. Only then are its restarts counted, from those in
	// Restarts, and only then are the user's checks about it run.
	Young    bool
	Restarts map[string]int
	// Excused holds the DaemonSets that were failing on it before its wipe.
	Excused []string
}

// Examine judges an instance by its node, its pods, its health signal and the user's checks about it.
func Examine(b *turn.Batch, set *census.Set, in *census.Instance, base Baseline) (e Examination) {
	if in.Busy() {
		return Examination{Unclear: "someone else's operation runs on it"}
	}
	if in.Witness == state.ByNode {
		e = examineNode(b.View, set, in, base)
	}
	var own turn.Checked
	if base.Young {
		own = b.CheckInstance(set.Policy.Callouts, in.Instance, in.Who().Node)
	}
	if own.Silent && base.Others.Answer(b, set) {
		own = turn.Checked{Failed: cmp.Or(own.Failed, own.Unanswered)}
	}
	if in.Unhealthy != "" && e.Unclear == "" {
		e.Add(Finding{Symptom: state.Unhealthy, Text: in.Unhealthy})
	}
	e.AddChecked(own, state.FailsCheck)
	return e
}

// AddChecked adds what some of the user's checks have said.
func (e *Examination) AddChecked(checked turn.Checked, symptom state.Symptom) {
	if checked.Failed != "" && e.Unclear == "" {
		e.Add(Finding{Symptom: symptom, Text: checked.Failed})
	}
	switch {
	case checked.Unanswered != "":
		e.Unclear = checked.Unanswered
		e.Reason = status.CheckUnanswered
	case checked.Holding != "":
		e.Unclear = checked.Holding
		e.Reason = status.CheckFailing
	}
}

func examineNode(v turn.View, set *census.Set, in *census.Instance, base Baseline) (e Examination) {
	node := in.Node
	switch {
	case node == nil:
		return Examination{Unclear: "its node has been deleted"}
	case !node.Ready && base.Others.mostNodesDown:
		return Examination{Unclear: "most of the cluster's nodes are not Ready"}
	case node.Has(fleet.Cordon):
		e.Unclear = "someone else has cordoned it"
	case !node.Ready:
		e.Add(Finding{Symptom: state.NodeDown, Text: "its node is not Ready"})
	}
	if !node.Ready {
		return e
	}
	for _, kind := range badConditions(*node) {
		e.Add(Finding{Symptom: state.SymptomOfCondition(kind), Text: "its node has the condition " + kind})
	}
	for _, pod := range in.Pods {
		suspect := (pod.Restarts > 0 || pod.Crashing() || pod.Ailing()) && !pod.EndsByItself && pod.GoneBy.IsZero()
		if suspect && !base.Others.excuse(pod) && !slices.Contains(base.Excused, pod.DaemonSet) {
			e.addPod(v, set, pod, base)
		}
	}
	return e
}

func (e *Examination) addPod(v turn.View, set *census.Set, pod fleet.Pod, base Baseline) {
	found := Finding{Symptom: state.SymptomOfPod(pod), OfPod: true}
	restarts := pod.Restarts - base.Restarts[state.ShortID(pod.UID)]
	switch {
	case base.Young && restarts > set.Policy.CanaryRestarts:
		found.Text = fmt.Sprintf("pod %s has restarted %s", pod, fleet.Count(restarts, "time"))
		found.Fatal = true
	case pod.Crashing():
		found.Text = fmt.Sprintf("pod %s is in %s", pod, pod.Waiting)
	case !pod.Ailing():
		return
	case pod.DaemonSet == "" && v.Now.Sub(pod.Created) < set.Policy.ReadyTimeout:
		e.Starting = cmp.Or(e.Starting, pod.String())
		return
	default:
		found.Symptom = base.Others.census.SymptomOf(pod)
		found.Text = fmt.Sprintf("pod %s is not ready%s", pod, state.Because(pod.Waiting))
	}
	e.Add(found)
}

// troubleConditions are those of the kubelet and of node-problem-detector that mean trouble when they are true.
var troubleConditions = []string{
	"MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable", "KernelDeadlock", "ReadonlyFilesystem",
	"FilesystemCorruptionProblem", "FrequentKubeletRestart", "FrequentContainerdRestart", "KubeletProblem",
	"ContainerRuntimeProblem", "KubeletUnhealthy", "ContainerRuntimeUnhealthy",
}

func badConditions(node fleet.Node) (kinds []string) {
	for _, condition := range node.Conditions {
		if condition.Status == "True" && slices.Contains(troubleConditions, condition.Type) {
			kinds = append(kinds, condition.Type)
		}
	}
	return kinds
}

// RestartCounts returns the restarts so far of the pods that have any, by ShortID. A reboot itself causes some.
func RestartCounts(pods []fleet.Pod) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		if pod.Restarts > 0 {
			counts[state.ShortID(pod.UID)] = pod.Restarts
		}
	}
	return counts
}

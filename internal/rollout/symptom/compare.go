package symptom

import (
	"slices"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout/census"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
	"scaleroll/internal/target"
)

// Others is what the instances show that do not run one image.
type Others struct {
	census *census.Census
	image  fleet.Image
	// now has the symptoms that they show at present, and chronic those that they have shown during the rollout.
	now     map[state.Symptom]bool
	chronic state.IDs
	// starting has the workloads with a pod there that has yet to become ready.
	starting      map[state.Symptom]bool
	mostNodesDown bool
}

// Besides looks at the instances, and the nodes outside any scale set, that do not run the image.
func Besides(v turn.View, c *census.Census, set *census.Set, image fleet.Image) Others {
	o := Others{
		census: c, image: image, now: map[state.Symptom]bool{}, starting: map[state.Symptom]bool{}, chronic: v.Rec.Chronic,
		mostNodesDown: len(c.Nodes) > 1 && fleet.MostDown(c.Nodes),
	}
	leftOut := map[string]bool{}
	for _, in := range c.Instances() {
		if in.Node != nil && !o.compares(in) {
			leftOut[in.Node.Name] = true
		}
	}
	nodes := fleet.Filter(c.Nodes, func(node fleet.Node) bool { return !leftOut[node.Name] })
	ready := map[string]bool{}
	for _, node := range fleet.Filter(nodes, func(node fleet.Node) bool { return node.Ready }) {
		ready[node.Name] = true
		for _, kind := range badConditions(node) {
			o.now[state.SymptomOfCondition(kind)] = true
		}
	}
	for _, pod := range c.Pods {
		switch {
		case !ready[pod.Node] || !pod.Ailing():
		case failing(pod, v.Now, set.Policy.ReadyTimeout):
			o.now[state.SymptomOfPod(pod)] = true
		default:
			o.starting[state.SymptomOfPod(pod)] = true
		}
	}
	// One machine that is down explains nothing. Half of them do.
	peers := fleet.Filter(set.Instances, o.compares)
	unhealthy := fleet.CountFunc(peers, func(in *census.Instance) bool { return in.Unhealthy != "" })
	o.now[state.NodeDown] = len(nodes) > 0 && 2*len(ready) <= len(nodes)
	o.now[state.Unhealthy] = len(peers) > 0 && 2*unhealthy >= len(peers)
	return o
}

func (o Others) compares(in *census.Instance) bool {
	return !in.Image.Is(o.image) && in.Flight == nil && !in.Stopped() && !in.Busy()
}

// failing reports whether a pod is unready for another reason than its start.
func failing(pod fleet.Pod, now time.Time, patience time.Duration) bool {
	return pod.Ailing() && (pod.Crashing() || pod.Restarts > 0 || now.Sub(pod.Created) > patience)
}

// excuse reports whether the pod's workload fails without the image too.
func (o Others) excuse(pod fleet.Pod) bool {
	symptom := state.SymptomOfPod(pod)
	return o.now[symptom] || o.chronic != "" && o.chronic.Contains(string(symptom))
}

// ask runs the checks about one instance of the set that does not run the image, if there is one that is in service.
// It prefers the instance with that VMID.
func (o Others) ask(b *turn.Batch, set *census.Set, vmID string) turn.Checked {
	peers := fleet.Filter(set.Instances, func(in *census.Instance) bool { return o.compares(in) && in.Up() })
	if len(peers) == 0 {
		return turn.Checked{}
	}
	peer := peers[max(0, slices.IndexFunc(peers, func(in *census.Instance) bool { return in.VMID == vmID }))]
	return b.CheckInstance(set.Policy.Callouts, peer.Instance, peer.Who().Node)
}

// Answer reports whether an instance without the image answers the checks about it, or there is no such instance.
func (o Others) Answer(b *turn.Batch, set *census.Set) bool {
	return o.ask(b, set, "").Unanswered == ""
}

// Share reports whether the others have all of the symptoms, or have had them during the rollout.
// Those are then no evidence against the image.
func (o Others) Share(b *turn.Batch, set *census.Set, symptoms []state.Symptom) bool {
	return !slices.ContainsFunc(symptoms, func(symptom state.Symptom) bool {
		if symptom == state.FailsCheck {
			return o.ask(b, set, "").Passed()
		}
		return !o.now[symptom] && !o.chronic.Contains(string(symptom))
	})
}

// Outlast reports whether all of the symptoms are still there, now that the instance with that VMID has left the image.
func (o Others) Outlast(b *turn.Batch, set *census.Set, symptoms []state.Symptom, vmID string) bool {
	return !slices.ContainsFunc(symptoms, func(symptom state.Symptom) bool {
		switch symptom {
		case state.FailsService:
			return b.CheckService(set.Policy.Callouts, set.ID).Failed == ""
		case state.FailsCheck:
			return o.ask(b, set, vmID).Failed == ""
		default:
			return !o.now[symptom] && !o.starting[symptom]
		}
	})
}

// NoteChronic remembers the workloads that fail on an instance which the rollout has yet to take.
// A drain may move such a workload's only pod to the new version, where nothing else would excuse it.
func NoteChronic(t *turn.Turn, c *census.Census) {
	const most = 500
	if !t.Rec.Rolling {
		t.Rec.Chronic = ""
	}
	for _, set := range c.Sets {
		for _, in := range set.Instances {
			// Trouble on an image that has failed must not excuse the same trouble on its successor.
			failed := in.Suspect || in.Image.Is(set.Stored.Blamed) || c.Quarantine.Has(in.Image)
			if in.Verdict.Standing != target.Stale || in.Flight != nil || failed || set.RollingBack || !in.Up() {
				continue
			}
			for _, pod := range fleet.Filter(in.Pods, func(pod fleet.Pod) bool { return failing(pod, t.Now, set.Policy.ReadyTimeout) }) {
				if symptom := string(state.SymptomOfPod(pod)); !t.Rec.Chronic.Contains(symptom) && t.Rec.Chronic.Len() < most {
					t.Rec.Chronic = t.Rec.Chronic.With(symptom)
				}
			}
		}
	}
}

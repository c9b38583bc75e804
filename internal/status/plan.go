package status

import "time"

// Plan is what a rollout would do now.
type Plan struct {
	Name string `json:"name"`
	// Next is what the engine would decide first.
	Next Next `json:"next"`
	// MaxUnavailable is the cluster's budget, as a number of instances.
	MaxUnavailable int `json:"maxUnavailable"`
	// Unavailable names the instances that use it up at present.
	Unavailable []string      `json:"unavailable,omitempty"`
	ScaleSets   []PlannedSet  `json:"scaleSets"`
	Instances   []PlannedRoll `json:"instances"`
	Held        []Held        `json:"held"`
	// Unverified instances are rolled only by a roll request.
	Unverified []PlannedRoll `json:"unverified"`
	Warnings   []string      `json:"warnings,omitempty"`
	// EstimatedSeconds is about how long the instances and their soaks would take, leaving out windows and other waits.
	EstimatedSeconds int `json:"estimatedSeconds"`
	// WhenNeededSavesSeconds is about how much of that time reimage: when-needed would save.
	WhenNeededSavesSeconds int `json:"whenNeededSavesSeconds,omitempty"`
}

// UnreadVersions ends a plan's warning that a gallery has not answered.
const UnreadVersions = "its image's versions could not be read"

// Next is the status that the cluster would have after one more look.
type Next struct {
	State   State  `json:"state"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Until is when the wait that Reason names ends, if that is known.
	Until time.Time `json:"until,omitzero"`
}

// PlannedSet is a scale set's part in a plan.
type PlannedSet struct {
	ScaleSet
	// Pin is the image that would be written to the model first.
	Pin string `json:"pin,omitempty"`
	// Reason and Message say what keeps the set from starting, if anything does.
	Reason  Reason `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Until is when that wait ends, if that is known.
	Until time.Time `json:"until,omitzero"`
}

// PlannedRoll is one instance that would be rolled.
type PlannedRoll struct {
	Instance
	Why string `json:"why"`
	// Evicts lists the pods that would be evicted. LocalData and BarePods
	// list those among them that lose an emptyDir, or that nothing makes again.
	Evicts    []string `json:"evicts,omitempty"`
	LocalData []string `json:"localData,omitempty"`
	BarePods  []string `json:"barePods,omitempty"`
	// Erases lists the claims on local volumes that the wipe would destroy.
	Erases []string `json:"erases,omitempty"`
	// Blocked says which pods would not go at present, and why.
	Blocked string `json:"blocked,omitempty"`
	// Stranded lists the claims on zonal disks that no other node of the zone could take meanwhile.
	Stranded []string `json:"stranded,omitempty"`
	// NowhereToGo lists the evicted pods that no other node would take.
	NowhereToGo []UnplacedPod `json:"nowhereToGo,omitempty"`
	// HopelessBudgets lists the PodDisruptionBudgets that cannot spare those pods, so that the drain could never finish.
	HopelessBudgets []string `json:"hopelessBudgets,omitempty"`
	// AsksToStay lists the pods that would be evicted although an annotation asks autoscalers not to evict them.
	AsksToStay []string `json:"asksToStay,omitempty"`
}

// UnplacedPod is a pod whose replacement would stay Pending.
type UnplacedPod struct {
	Pod string `json:"pod"`
	Why string `json:"why"`
}

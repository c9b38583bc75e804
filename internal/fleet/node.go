package fleet

import (
	"slices"
	"strings"
	"time"
)

// Mark is one change that scaleroll makes to a node and later undoes.
type Mark string

// The marks of a node that is out of service.
const (
	OutOfLoadBalancer Mark = "load-balancer"
	Cordon            Mark = "cordon"
	NoScaleDown       Mark = "scale-down"
)

// AllMarks returns every mark that a node carries before it is drained.
func AllMarks() []Mark { return []Mark{OutOfLoadBalancer, Cordon, NoScaleDown} }

// Node is a Kubernetes node.
type Node struct {
	Name            string
	UID             string
	Created         time.Time
	ResourceVersion string
	ProviderID      string
	KubeletVersion  string
	Labels          map[string]string
	Annotations     map[string]string
	ControlPlane    bool
	Taints          []Taint
	// HandSet is what people have put on the node, as opposed to its kubelet and the cluster's controllers.
	HandSet Properties

	// Ready outlives a dead kubelet by about 50 seconds.
	Ready bool
	// Unreachable is true once the control plane has noticed the kubelet's silence.
	Unreachable bool
	// ShutDown is true while the cloud controller's shutdown taints are on the node.
	ShutDown bool
	BootID   string
	// Heartbeat is on the node's clock, so it is compared only with an earlier Heartbeat.
	Heartbeat time.Time
	// ReadyChanged is when the Ready condition last changed its status. A change to Unknown is on the control plane's
	// clock, and any other on the node's.
	ReadyChanged time.Time
	// Reported is when the kubelet last posted the Ready condition, on the node's clock. Unlike Heartbeat, it never
	// comes from the lease, so it can be five minutes old on a healthy node.
	Reported time.Time

	Conditions []Condition

	// Marks are in effect on the node, whoever set them.
	Marks []Mark
	// Owner names the store whose scaleroll holds the node, and Owned the marks that it set.
	Owner string
	Owned []Mark
}

// Condition is one of a node's conditions.
type Condition struct{ Type, Status, Reason, Message string }

// Properties are the parts of a node that are lost when it is made again.
type Properties struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Taints      []Taint           `json:"taints,omitempty"`
	// Marks are those that someone other than scaleroll has set.
	Marks []Mark `json:"marks,omitempty"`
}

// Empty reports whether there is nothing to carry over.
func (p Properties) Empty() bool {
	return len(p.Labels)+len(p.Annotations)+len(p.Taints)+len(p.Marks) == 0
}

// Taint is a node's taint.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
	// TimeAdded starts the clock of the pods that tolerate it for a while.
	TimeAdded time.Time `json:"timeAdded,omitzero"`
}

// StaleTaint is the key of the soft taint that keeps evicted pods off the nodes that go next.
const StaleTaint = "scaleroll/stale"

// SoftTaint returns the value of the node's StaleTaint, which names whose it is, or nothing.
func (n Node) SoftTaint() string {
	for _, taint := range n.Taints {
		if taint.Key == StaleTaint {
			return taint.Value
		}
	}
	return ""
}

// PasswordSecret names the secret in kube-system in which k3s or RKE2 remembers the node, or nothing.
func (n Node) PasswordSecret() string {
	for _, distribution := range []string{"k3s", "rke2"} {
		if strings.Contains(n.KubeletVersion, "+"+distribution) {
			return n.Name + ".node-password." + distribution
		}
	}
	return ""
}

// Joining is what a cluster publishes for machines that join it.
type Joining struct {
	// Kubeadm is true if they join with bootstrap tokens, and Tokens holds the IDs of the valid ones.
	Kubeadm bool
	Tokens  []string
}

// RepeatsBootID reports whether a wipe can bring the node back with the boot ID that it had.
// On Windows the ID is a counter on the OS disk.
func (n Node) RepeatsBootID() bool { return n.Labels["kubernetes.io/os"] == "windows" }

// Has reports whether the mark is in effect.
func (n Node) Has(m Mark) bool { return slices.Contains(n.Marks, m) }

// Pod is a pod. Node is empty until it is scheduled.
type Pod struct {
	Namespace string
	Name      string
	UID       string
	Node      string

	Created time.Time
	// ReadyChanged is when it last became ready or unready, on its kubelet's clock.
	ReadyChanged time.Time
	// Owner is the UID of its controller.
	Owner string
	// Critical pods have one of the two system priority classes.
	Critical bool
	// DaemonSet is namespace/name of the pod's DaemonSet, if it has one that still exists.
	DaemonSet string
	// Bare is true if nothing would make the pod again elsewhere.
	Bare   bool
	Mirror bool
	// EndsByItself is true if its restartPolicy is Never or OnFailure, as a Job's is.
	EndsByItself bool
	// AsksToStay is true if an annotation asks Karpenter or the cluster autoscaler not to evict it.
	AsksToStay bool
	LocalData  bool
	// Claims holds namespace/name of each PersistentVolumeClaim.
	Claims  []string
	Budgets []Budget

	Ready    bool
	Pending  bool
	Finished bool
	// Restarts counts those of all its containers, and Waiting says why one of them does not run, such as CrashLoopBackOff.
	Restarts int
	Waiting  string
	// LastExit says how a container last ended, such as "OOMKilled (exit code 137)".
	LastExit string
	// GoneBy is the end of a terminating pod's grace period, and otherwise zero.
	// A later deletion with a shorter grace period, such as a forced one, brings it forward.
	GoneBy time.Time
	// Stopped is true if the pod is terminating and only a finalizer can keep it: its kubelet has reported that
	// nothing of it runs, or it never had a node. A forced deletion and the pod garbage collector prove no such thing.
	Stopped bool
}

// String returns namespace/name.
func (p Pod) String() string { return p.Namespace + "/" + p.Name }

// PodsByNode groups pods by the name of their node, and keeps their order.
func PodsByNode(pods []Pod) map[string][]Pod {
	indexes := map[string][]int{}
	for i := range pods {
		indexes[pods[i].Node] = append(indexes[pods[i].Node], i)
	}
	byNode := make(map[string][]Pod, len(indexes))
	for node, own := range indexes {
		group := make([]Pod, len(own)) // A pod is large, and there are many, so none is copied twice.
		for i, index := range own {
			group[i] = pods[index]
		}
		byNode[node] = group
	}
	return byNode
}

// Budget is the status of a PodDisruptionBudget.
type Budget struct {
	Name    string
	Allowed int
	// Spare is how many disruptions the budget allows when all its pods are healthy. No drain changes it.
	Spare int
	// SparesUnready is true if the budget lets a pod that is not ready go at present.
	SparesUnready bool
}

// NodeView is one node with what runs on it.
type NodeView struct {
	// Node is nil when the cluster has no node of that name.
	Node *Node
	Pods []Pod
	// DaemonSets holds namespace/name of every DaemonSet in the cluster.
	DaemonSets []string
	// Watched is true if the pods come from a watch, which may lag, and which reports the next change to them or the node.
	Watched bool
}

// ViewRequest asks for a NodeView. The node itself is always read consistently, and its pods are if Consistent is set.
type ViewRequest struct {
	Name       string
	Consistent bool
}

// Storage is the cluster's persistent storage, as far as it ties data to nodes.
type Storage struct {
	Attachments  []Attachment
	LocalVolumes []LocalVolume
}

// Attachment is a disk that is attached to a node, or not yet detached from it.
type Attachment struct {
	Node   string
	Volume string
	// Claim is namespace/name, or empty if the volume has none.
	Claim string
	// Zonal is true if the volume cannot leave its zone.
	Zonal bool
}

// LocalVolume is a bound PersistentVolume whose data is on a node's own disks: a local or hostPath volume,
// or one of any driver that exists on one node only.
type LocalVolume struct {
	Claim string
	// Nodes are those that its affinity selects. A hostPath volume may have none.
	Nodes []string
}

// MostDown reports whether more than half of the nodes are not Ready.
// The cause is then more likely the network or the control plane than any one machine.
func MostDown(nodes []Node) bool {
	down := CountFunc(nodes, func(node Node) bool { return !node.Ready })
	return 2*down > len(nodes)
}

package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scaleroll/internal/sim/arm"
)

// Copy is what a real cluster held. Its pods are scheduled by their own specs, as Kubernetes would.
type Copy struct {
	Nodes     []CopiedNode
	Workloads []CopiedWorkload
	Budgets   []CopiedBudget
	Volumes   []CopiedVolume
}

// CopiedNode is a node as its kubelet registers it. One that has no simulated machine gets one that never changes.
type CopiedNode struct {
	Name string
	// Pool is the prefix of the names of new machines in its scale set. Their nodes are made like this one.
	Pool        string
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable corev1.ResourceList
}

// The kinds of a CopiedWorkload that no controller stands behind.
const (
	BarePod   = "Pod"
	StaticPod = "StaticPod"
)

// CopiedWorkload is the pods of one controller.
type CopiedWorkload struct {
	Namespace, Name string
	// Kind is that of the controller, or else BarePod or StaticPod.
	Kind        string
	Annotations map[string]string
	Spec        corev1.PodSpec
	Pods        []CopiedPod
}

// CopiedPod is one pod. Each pod that takes its place has the same labels, requests and claims.
type CopiedPod struct {
	Name, Node string
	Labels     map[string]string
	// Requests, if set, replace those of the workload's first container.
	Requests corev1.ResourceList
	Claims   []string
	// Crashes is true if it never becomes ready.
	Crashes bool
}

// CopiedBudget is a PodDisruptionBudget. Expected is the number of pods that their controllers want.
type CopiedBudget struct {
	Namespace, Name string
	Spec            policyv1.PodDisruptionBudgetSpec
	Expected        int
}

// CopiedVolume is a bound volume.
type CopiedVolume struct {
	Namespace, Claim string
	Affinity         *corev1.NodeSelector
	// LocalTo names the nodes on whose own disks the data is.
	LocalTo []string
	// Disk is true if it is attached to one node at a time.
	Disk bool
}

// copied is the part of a Memory that has come from a Copy.
type copied struct {
	nodes     map[string]*nodeModel
	pools     map[string][]*nodeModel
	workloads []*workload
	volumes   map[string]*CopiedVolume
	// resources numbers the names of resources, for amounts.
	resources map[corev1.ResourceName]int
	// avoiders are the workloads that have a required anti-affinity, by which they also keep other pods away.
	avoiders []*workload
	// vacant are the replicas whose controllers may have to make a pod, and queue the pods that have no node.
	vacant []*replica
	queue  []*pod
	// cursor is the place at which the scheduler begins its next search.
	cursor  int
	outages []*Outage
}

// nodeModel is what a node is like whenever it registers.
type nodeModel struct {
	CopiedNode
	room amounts
	// residents are its DaemonSets' pods and its static pods.
	residents []*replica
}

// Restore fills the cluster from a copy. Call it once, after the machines have booted and before Settle.
func (c *Memory) Restore(from Copy) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.copied = &copied{
		nodes: map[string]*nodeModel{}, pools: map[string][]*nodeModel{}, volumes: map[string]*CopiedVolume{},
		resources: map[corev1.ResourceName]int{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory, corev1.ResourcePods: podCount},
	}
	for _, node := range from.Nodes {
		c.restoreNode(node)
	}
	for _, volume := range from.Volumes {
		c.restoreVolume(volume)
	}
	byNamespace := map[string][]*workload{}
	for _, given := range from.Workloads {
		w, err := c.restoreWorkload(given)
		if err != nil {
			return fmt.Errorf("%s %s/%s: %w", given.Kind, given.Namespace, given.Name, err)
		}
		byNamespace[given.Namespace] = append(byNamespace[given.Namespace], w)
	}
	for _, given := range from.Budgets {
		if err := restoreBudget(given, byNamespace[given.Namespace]); err != nil {
			return fmt.Errorf("PodDisruptionBudget %s/%s: %w", given.Namespace, given.Name, err)
		}
	}
	return nil
}

func (c *Memory) restoreNode(node CopiedNode) {
	model := &nodeModel{CopiedNode: node, room: c.copied.amountsOf(node.Allocatable)}
	c.copied.nodes[node.Name] = model
	c.copied.pools[node.Pool] = append(c.copied.pools[node.Pool], model)
	c.place(node.Name).model = model
	if c.all[node.Name] == nil {
		c.all[node.Name] = &machine{Boot: arm.Boot{Node: node.Name, ID: "boot-of-" + node.Name}, upAt: longAgo(), settled: true, boots: 1}
	}
}

func (c *Memory) restoreVolume(volume CopiedVolume) {
	name := volume.Namespace + "/" + volume.Claim
	spec := corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Namespace: volume.Namespace, Name: volume.Claim}}
	if len(volume.LocalTo) == 0 {
		spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "copied.example.com"}
	} else {
		spec.Local = &corev1.LocalVolumeSource{Path: "/mnt"}
		if volume.Affinity == nil {
			volume.Affinity = onNodes(volume.LocalTo)
		}
	}
	if volume.Affinity != nil {
		spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: volume.Affinity}
	}
	for _, node := range volume.LocalTo {
		p := c.place(node)
		p.localVolumes = append(p.localVolumes, name)
	}
	c.copied.volumes[name] = &volume
	c.addVolume(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec, Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
	})
}

// onNodes selects nodes by name. A term can name only one.
func onNodes(names []string) *corev1.NodeSelector {
	var selector corev1.NodeSelector
	for _, name := range names {
		named := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{named}})
	}
	return &selector
}

// shape makes a node that is about to register like its original. A new machine's is like one of its pool and zone.
func (c *Memory) shape(p *place, m *machine) {
	if p.model == nil && c.copied != nil {
		p.model = c.modelFor(m)
	}
	if p.model != nil {
		p.node.Labels = map[string]string{ImageLabel: m.Image}
		maps.Copy(p.node.Labels, p.model.Labels)
		p.node.Spec.Taints = slices.Clone(p.model.Taints)
	}
}

// modelFor returns nil if the machine's pool has had no node.
func (c *Memory) modelFor(m *machine) *nodeModel {
	pool := c.copied.pools[m.Node[:max(0, len(m.Node)-len("000000"))]]
	if len(pool) == 0 {
		return nil
	}
	like := pool[max(0, slices.IndexFunc(pool, func(other *nodeModel) bool { return c.all[other.Name].Zone == m.Zone }))]
	model := &nodeModel{CopiedNode: like.CopiedNode, room: like.room}
	model.Name, model.Labels = m.Node, maps.Clone(like.Labels)
	for key, value := range like.Labels {
		if key == corev1.LabelHostname || strings.EqualFold(value, like.Name) {
			model.Labels[key] = m.Node
		}
	}
	for _, original := range like.residents {
		r := *original
		r.Name, r.Node, r.Crashes, r.pod = r.workload.copy.Name+"-"+m.Node, m.Node, false, nil
		model.residents = append(model.residents, &r)
	}
	return model
}

package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"scaleroll/internal/sim/arm"
)

// template returns a new pod of the workload, and makes its volumes.
func (c *Memory) template(w *workload, name string) *corev1.Pod {
	pod := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}, ObjectMeta: metav1.ObjectMeta{
		Namespace: Namespace, Name: name, Labels: map[string]string{"app": w.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: w.Kind, Name: w.Name, UID: types.UID(w.Name), Controller: new(true)}},
	}}
	pod.Spec.Containers = []corev1.Container{{Name: w.Name}}
	c.setLifecycle(w, pod)
	w.setPlacement(&pod.Spec)
	if w.CrashLoop {
		pod.Labels[crashLoopLabel] = "true"
	}
	if w.Critical {
		pod.Spec.PriorityClassName = "system-cluster-critical"
	}
	if w.EmptyDir {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
	for i := range w.Disks {
		var zonal *corev1.VolumeNodeAffinity
		if w.Zone != "" {
			zonal = requires(corev1.LabelTopologyZone, arm.Region+"-"+w.Zone)
		}
		c.mount(pod, fmt.Sprintf("disk%d-%s", i, name), corev1.PersistentVolumeSpec{
			NodeAffinity:           zonal,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.csi.azure.com"}},
		})
	}
	if w.Local {
		c.mountLocal(w, pod)
	}
	switch {
	case w.Kind == "Pod":
		pod.OwnerReferences = nil
	case w.Kind == "Job":
		pod.OwnerReferences[0].APIVersion = "batch/v1"
	case w.Operator == GuardsEachNode:
		pod.OwnerReferences[0].APIVersion, pod.OwnerReferences[0].Kind = "storage.example.com/v1", "InstanceManager"
	}
	return pod
}

// grace is the grace period of a workload's pods, in the whole seconds that the API has.
func (c *Memory) grace(w *workload) time.Duration {
	return c.scaled(cmp.Or(w.Grace, 30*time.Second)).Round(time.Second)
}

// setLifecycle writes into a pod how it starts and ends.
func (c *Memory) setLifecycle(w *workload, pod *corev1.Pod) {
	pod.Annotations = maps.Clone(w.Annotations)
	for annotation, takes := range map[string]time.Duration{StartAnnotation: w.Start, StopAnnotation: w.Stop, RunsAnnotation: w.Runs} {
		if takes > 0 {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotation, takes.String())
		}
	}
	if w.Grace > 0 {
		pod.Spec.TerminationGracePeriodSeconds = new(int64(c.grace(w).Seconds()))
	}
	if w.Runs > 0 {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	if w.Finalizer {
		pod.Finalizers = []string{"example.com/never-removed"}
	}
}

// setPlacement writes into a pod where it can run.
func (w *workload) setPlacement(spec *corev1.PodSpec) {
	spec.NodeSelector = w.NodeSelector
	if w.Zone != "" && w.Disks == 0 { // otherwise the disks say so
		spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: arm.Region + "-" + w.Zone}
		maps.Copy(spec.NodeSelector, w.NodeSelector)
	}
	if w.OnePerNode {
		own := &metav1.LabelSelector{MatchLabels: map[string]string{"app": w.Name}}
		spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: own, TopologyKey: corev1.LabelHostname}},
		}}
	}
	if w.ToleratesDownNode {
		for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
		}
	}
}

// topologyKey is the label by which the workload's LocalDriver names each node.
func (w *workload) topologyKey() string { return "topology." + w.LocalDriver + "/node" }

func localClaim(pod string) string { return "data-" + pod }

// mountLocal gives a pod a volume whose data is on the workload's Node.
func (c *Memory) mountLocal(w *workload, pod *corev1.Pod) {
	claim := localClaim(pod.Name)
	spec := corev1.PersistentVolumeSpec{NodeAffinity: requires(corev1.LabelHostname, w.Node)}
	if w.LocalDriver == "" {
		spec.HostPath = &corev1.HostPathVolumeSource{Path: "/var/lib/local-path"}
	} else {
		spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: w.LocalDriver, VolumeHandle: claim}
		spec.NodeAffinity = requires(w.topologyKey(), w.Node)
	}
	if c.volumes.get(claim) == nil {
		p := c.place(w.Node)
		p.localVolumes = append(p.localVolumes, claim)
		c.announce(p)
	}
	c.mount(pod, claim, spec)
}

func requires(label, value string) *corev1.VolumeNodeAffinity {
	match := corev1.NodeSelectorRequirement{Key: label, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{match}}}}}
}

func (c *Memory) mount(pod *corev1.Pod, claim string, spec corev1.PersistentVolumeSpec) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
		Name: claim, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}},
	})
	if c.volumes.get(claim) == nil {
		spec.ClaimRef = &corev1.ObjectReference{Namespace: Namespace, Name: claim}
		c.addVolume(&corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: claim}, Spec: spec, Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
		})
	}
}

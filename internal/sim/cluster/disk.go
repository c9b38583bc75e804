package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// detachTime is how long a disk takes to come off a node, unless its workload says otherwise.
const detachTime = 10 * time.Second

// volume is a PersistentVolume, which never changes.
type volume struct {
	*corev1.PersistentVolume
	shown shown
}

func (c *Memory) addVolume(object *corev1.PersistentVolume) {
	c.volumes.add(&volume{PersistentVolume: object})
}

// attachment is a persistent disk on a node.
type attachment struct {
	storagev1.VolumeAttachment
	shown    shown
	workload *workload
	// unused is since when no pod on the node has needed it, or zero.
	unused time.Time
	// awaited is where a pod of another workload waits for it.
	awaited *place
}

// attach attaches the pod's disks, and reports false while one of them is still on another node.
func (c *Memory) attach(pod *pod, p *place) bool {
	all := true
	for _, claim := range pod.disks() {
		disk := c.attachments.get(claim)
		if disk == nil {
			disk = &attachment{workload: pod.workload, VolumeAttachment: storagev1.VolumeAttachment{
				ObjectMeta: metav1.ObjectMeta{Name: claim, Labels: maps.Clone(pod.Labels)},
				Spec:       storagev1.VolumeAttachmentSpec{NodeName: p.name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &claim}},
			}}
			c.create(disk)
			c.attachments.add(disk)
			p.disks = append(p.disks, disk)
		}
		all = all && disk.Spec.NodeName == p.name
		if disk.Spec.NodeName != p.name && pod.workload != disk.workload {
			disk.awaited = p
		}
	}
	return all
}

// disks names those of the pod's volumes that have to be attached.
func (p *pod) disks() []string {
	if p.replica != nil {
		return p.replica.disks
	}
	claims := claims(p.Pod)
	return claims[:min(len(claims), p.workload.Disks)]
}

// tendDisks detaches the disks that have been unused for long enough, and tells the pods that may wait for them.
func (c *Memory) tendDisks(p *place) {
	p.disks = slices.DeleteFunc(p.disks, func(disk *attachment) bool {
		needs := func(pod *pod) bool { return !finished(pod.Pod) && slices.Contains(claims(pod.Pod), disk.Name) }
		if m := c.all[p.name]; slices.ContainsFunc(p.pods, needs) || m != nil && m.sickness == StuckDisks && !m.upAt.IsZero() {
			disk.unused = time.Time{}
			return false
		}
		w, takes := disk.workload, detachTime
		if w.Detach > 0 && strings.HasPrefix(disk.Name, fmt.Sprintf("disk%d", w.Disks-1)) {
			takes = w.Detach
		}
		disk.unused = cmp.Or(disk.unused, time.Now())
		if off := disk.unused.Add(c.scaled(takes)); time.Now().Before(off) {
			c.tendAt(p, off)
			return false
		}
		if c.attachments.remove(disk.Name); disk.awaited != nil {
			c.wake(disk.awaited)
		}
		for _, pod := range w.pods {
			if pod.Spec.NodeName != "" && !PodReady(pod.Pod) {
				c.wake(c.place(pod.Spec.NodeName))
			}
		}
		return true
	})
}

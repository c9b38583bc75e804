package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"scaleroll/internal/fleet"
)

// Storage reads the attachments and the local volumes of one node, or with an empty name of all nodes.
func (c *Client) Storage(ctx context.Context, node string) (fleet.Storage, error) {
	var found fleet.Storage
	claims, zonal := map[string]string{}, map[string]bool{}
	var affinities []*corev1.VolumeNodeAffinity
	err := list(ctx, c, core, "persistentvolumes", "", func(page *corev1.PersistentVolumeList) {
		for i := range page.Items {
			volume := &page.Items[i]
			if volume.Spec.ClaimRef == nil {
				continue
			}
			claims[volume.Name] = qualified(volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name)
			zonal[volume.Name] = volume.Spec.NodeAffinity != nil
			if (volume.Spec.Local != nil || volume.Spec.HostPath != nil) && volume.Status.Phase != corev1.VolumeReleased {
				found.LocalVolumes = append(found.LocalVolumes, fleet.LocalVolume{Claim: claims[volume.Name]})
				affinities = append(affinities, volume.Spec.NodeAffinity)
			}
		}
	})
	if err == nil && len(found.LocalVolumes) > 0 {
		err = c.locate(ctx, node, found.LocalVolumes, affinities)
	}
	if err != nil {
		return found, err
	}

	err = list(ctx, c, storage, "volumeattachments", "", func(page *storagev1.VolumeAttachmentList) {
		for i := range page.Items {
			attachment := &page.Items[i]
			volume := attachment.Name
			if name := attachment.Spec.Source.PersistentVolumeName; name != nil {
				volume = *name
			}
			if node == "" || attachment.Spec.NodeName == node {
				found.Attachments = append(found.Attachments, fleet.Attachment{Node: attachment.Spec.NodeName, Volume: volume, Claim: claims[volume], Zonal: zonal[volume]})
			}
		}
	})
	return found, err
}

// locate tells each volume which nodes its affinity selects.
func (c *Client) locate(ctx context.Context, name string, volumes []fleet.LocalVolume, affinities []*corev1.VolumeNodeAffinity) error {
	selector := ""
	if name != "" {
		selector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	}
	return list(ctx, c, core, "nodes", selector, func(page *corev1.NodeList) {
		for i, affinity := range affinities {
			if affinity == nil || affinity.Required == nil {
				continue
			}
			selects := nodeaffinity.NewLazyErrorNodeSelector(affinity.Required)
			for n := range page.Items {
				// An affinity that cannot be parsed may mean any node.
				if matches, err := selects.Match(&page.Items[n]); matches || err != nil {
					volumes[i].Nodes = append(volumes[i].Nodes, page.Items[n].Name)
				}
			}
		}
	})
}

package kube

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"scaleroll/internal/fleet"
)

// Storage reads the attachments and the local volumes of one node, or with an empty name of all nodes.
func (c *Client) Storage(ctx context.Context, node string) (fleet.Storage, error) {
	volumes, _, err := relist(ctx, c, core, "persistentvolumes", &c.known.volumes, readVolume)
	byName := make(map[string]*volume, len(volumes))
	var suspects []suspect
	for _, v := range volumes {
		if byName[v.name] = v; v.suspect != nil {
			suspects = append(suspects, *v.suspect)
		}
	}
	var found fleet.Storage
	if err == nil && len(suspects) > 0 {
		found.LocalVolumes, err = c.localVolumes(ctx, node, suspects)
	}
	if err != nil {
		return found, err
	}

	attachments, _, err := relist(ctx, c, storage, "volumeattachments", &c.known.attachments, readAttachment)
	for _, listed := range attachments {
		attachment := *listed
		if v := byName[attachment.Volume]; v != nil {
			attachment.Claim, attachment.Zonal = v.claim, v.zonal
		}
		if node == "" || attachment.Node == node {
			found.Attachments = append(found.Attachments, attachment)
		}
	}
	return found, err
}

// volume is a PersistentVolume. One that has no claim has only its name.
type volume struct {
	name, claim string
	zonal       bool
	// suspect is set if its data may be on a node's own disks.
	suspect *suspect
}

func readVolume(object *corev1.PersistentVolume) volume {
	found, claim := volume{name: object.Name}, object.Spec.ClaimRef
	if claim == nil {
		return found
	}
	found.claim, found.zonal = qualified(claim.Namespace, claim.Name), object.Spec.NodeAffinity != nil
	if s, ok := mayBeLocal(object); ok {
		found.suspect = &s
	}
	return found
}

// readAttachment leaves out what only the volume can tell.
func readAttachment(object *storagev1.VolumeAttachment) fleet.Attachment {
	return fleet.Attachment{Node: object.Spec.NodeName, Volume: *cmp.Or(object.Spec.Source.PersistentVolumeName, &object.Name)}
}

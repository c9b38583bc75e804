package compute

import (
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"scaleroll/internal/fleet"
)

func TestEveryFormOfImageReference(t *testing.T) {
	const (
		definition = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/galleries/g/images/ubuntu"
		managed    = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/images/golden"
		shared     = "/SharedGalleries/unique/Images/ubuntu"
		community  = "/CommunityGalleries/public/Images/ubuntu"
	)
	for _, c := range []struct {
		ref  armcompute.ImageReference
		want fleet.Image
	}{
		{armcompute.ImageReference{ID: new(definition + "/versions/1.2.3")}, fleet.Image{Kind: fleet.Gallery, Source: definition, Version: "1.2.3"}},
		{armcompute.ImageReference{ID: new(definition)}, fleet.Image{Kind: fleet.Gallery, Source: definition}},
		{armcompute.ImageReference{ID: new(definition + "/Versions/LATEST")}, fleet.Image{Kind: fleet.Gallery, Source: definition}},
		{armcompute.ImageReference{ID: new(definition), ExactVersion: new("1.1.3")}, fleet.Image{Kind: fleet.Gallery, Source: definition, Version: "1.1.3"}},
		{armcompute.ImageReference{SharedGalleryImageID: new(shared)}, fleet.Image{Kind: fleet.SharedGallery, Source: shared}},
		{armcompute.ImageReference{SharedGalleryImageID: new(shared + "/Versions/2.0.0")}, fleet.Image{Kind: fleet.SharedGallery, Source: shared, Version: "2.0.0"}},
		{armcompute.ImageReference{CommunityGalleryImageID: new(community + "/Versions/latest")}, fleet.Image{Kind: fleet.CommunityGallery, Source: community}},
		{armcompute.ImageReference{ID: new(managed)}, fleet.Image{Kind: fleet.ManagedImage, Source: managed}},
		{armcompute.ImageReference{Publisher: new("P"), Offer: new("o"), SKU: new("s"), Version: new("latest")}, fleet.Image{Kind: fleet.Marketplace, Source: "P:o:s"}},
		{armcompute.ImageReference{}, fleet.Image{}},
	} {
		if got := image(c.ref); got != c.want {
			t.Errorf("got %#v, want %#v", got, c.want)
		}
		if c.want.Version != "" && image(*reference(c.want)) != c.want {
			t.Errorf("%#v does not survive being written", c.want)
		}
	}
}

package compute

import (
	"cmp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"scaleroll/internal/fleet"
)

// image reads any form of image reference. An instance's has the exact version too.
func image(ref armcompute.ImageReference) fleet.Image {
	var found fleet.Image
	switch id := value(ref.ID); {
	case value(ref.SharedGalleryImageID) != "":
		found = galleryImage(fleet.SharedGallery, *ref.SharedGalleryImageID)
	case value(ref.CommunityGalleryImageID) != "":
		found = galleryImage(fleet.CommunityGallery, *ref.CommunityGalleryImageID)
	case strings.Contains(strings.ToLower(id), "/providers/microsoft.compute/galleries/"):
		found = galleryImage(fleet.Gallery, id)
	case id != "":
		return fleet.Image{Kind: fleet.ManagedImage, Source: id}
	case value(ref.Publisher) != "":
		source := value(ref.Publisher) + ":" + value(ref.Offer) + ":" + value(ref.SKU)
		found = fleet.Image{Kind: fleet.Marketplace, Source: source, Version: value(ref.Version)}
	}
	if strings.EqualFold(found.Version, "latest") {
		found.Version = ""
	}
	found.Version = cmp.Or(value(ref.ExactVersion), found.Version)
	return found
}

// galleryImage splits .../images/DEFINITION[/versions/VERSION].
func galleryImage(kind fleet.ImageKind, id string) fleet.Image {
	parts := strings.Split(strings.TrimSuffix(id, "/"), "/")
	if n := len(parts); n > 4 && strings.EqualFold(parts[n-2], "versions") && strings.EqualFold(parts[n-4], "images") {
		return fleet.Image{Kind: kind, Source: strings.Join(parts[:n-2], "/"), Version: parts[n-1]}
	}
	return fleet.Image{Kind: kind, Source: strings.Join(parts, "/")}
}

// reference is the inverse of image, for a pinned version.
func reference(pinned fleet.Image) *armcompute.ImageReference {
	switch pinned.Kind {
	case fleet.SharedGallery:
		return &armcompute.ImageReference{SharedGalleryImageID: new(pinned.Source + "/Versions/" + pinned.Version)}
	case fleet.CommunityGallery:
		return &armcompute.ImageReference{CommunityGalleryImageID: new(pinned.Source + "/Versions/" + pinned.Version)}
	case fleet.Marketplace:
		publisher, offer, sku := marketplaceParts(pinned)
		return &armcompute.ImageReference{Publisher: &publisher, Offer: &offer, SKU: &sku, Version: &pinned.Version}
	case fleet.Gallery:
		return &armcompute.ImageReference{ID: new(pinned.Source + "/versions/" + pinned.Version)}
	default:
		return &armcompute.ImageReference{ID: &pinned.Source}
	}
}

func marketplaceParts(i fleet.Image) (publisher, offer, sku string) {
	publisher, rest, _ := strings.Cut(i.Source, ":")
	offer, sku, _ = strings.Cut(rest, ":")
	return publisher, offer, sku
}

// segment returns the name that follows a type in an ID such as /type/name/type/name.
func segment(id, resourceType string) string {
	parts := strings.Split(strings.Trim(id, "/"), "/")
	for i := 0; i+1 < len(parts); i += 2 {
		if strings.EqualFold(parts[i], resourceType) {
			return parts[i+1]
		}
	}
	return ""
}

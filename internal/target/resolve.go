// Package target decides what a scale set should run, and whether an instance runs it.
package target

import (
	"fmt"

	"scaleroll/internal/fleet"
)

// Choice is the image that a scale set should run.
type Choice struct {
	// Image is the zero value when there is no version to name.
	Image fleet.Image
	// Newest is the newest eligible version, or empty.
	Newest string
	// Automatic is true if Image follows from 'latest' or manageImage, not from a person's pin.
	Automatic bool
	// Hold, if set, says why no instance may be given Image now.
	Hold string
	// Coming, if set, says why a version above Image is not eligible yet.
	Coming string
}

// Follow returns the image that the model names, with 'latest' resolved as Azure would.
func Follow(set fleet.ScaleSet, catalog fleet.Catalog) Choice {
	named := set.Model.Image
	newest, _ := catalog.Find(fleet.Version.Eligible)
	choice := Choice{Newest: newest.Name, Automatic: named.Floats()}

	if !named.Floats() {
		// Exclusion does not apply here: pinning is how people try a version out.
		choice.Image = named
		if version, ok := catalog.Find(func(v fleet.Version) bool { return v.Name == named.Version }); ok {
			choice.Hold = unusable(named, version, set.Region)
		} else {
			choice.Hold = fmt.Sprintf("the model names %s, which does not exist; point the model at an image that does", named)
		}
		return choice
	}

	// A reimage takes whatever Azure calls 'latest'. Settling for a lower version
	// while that one is in doubt would wipe a machine for an unknown result.
	latest, ok := catalog.Find(mayBeLatest)
	if !ok {
		choice.Hold = fmt.Sprintf("%s has no version in %s that is not excluded; publish one", named, set.Region)
		return choice
	}
	choice.Image = named.At(latest.Name)
	choice.Hold = unusable(choice.Image, latest, set.Region)
	if latest.Disputed {
		choice.Hold = fmt.Sprintf("excludeFromLatest of %s differs between the version and its entry for %s, "+
			"so Azure's 'latest' cannot be predicted; make the two agree, or set manageImage", choice.Image, set.Region)
	}
	return choice
}

// Manage returns the image to which scaleroll should pin the model.
// ownPin is the image that it last pinned.
func Manage(set fleet.ScaleSet, catalog fleet.Catalog, ownPin fleet.Image) Choice {
	named := set.Model.Image
	choice := Follow(set, catalog)
	newest := named.At(choice.Newest)
	pinnedAhead := named.Newer(newest) && !named.Is(ownPin)
	if choice.Newest == "" || pinnedAhead {
		if named.Is(ownPin) && choice.Hold == "" {
			choice.Hold = fmt.Sprintf("%s is excluded from 'latest' and no other version is eligible; publish one", named)
		}
		return choice
	}

	choice = Choice{Image: newest, Newest: newest.Version, Automatic: true}
	if next, ok := catalog.Find(mayBeLatest); ok && !next.Excluded {
		choice.Coming = unusable(named.At(next.Name), next, set.Region)
	}
	return choice
}

func mayBeLatest(v fleet.Version) bool {
	return v.Replica != fleet.ReplicaAbsent && (!v.Excluded || v.Disputed)
}

// unusable says why the version cannot be booted in the region, or nothing if it can.
func unusable(image fleet.Image, version fleet.Version, region string) string {
	switch version.Replica {
	case fleet.ReplicaComplete:
		return ""
	case fleet.ReplicaAbsent:
		return fmt.Sprintf("%s is not replicated to %s; add that region to the version", image, region)
	case fleet.ReplicaFailed:
		return fmt.Sprintf("the replication of %s to %s failed; publish the version again, or exclude it", image, region)
	default:
		return fmt.Sprintf("%s is still being replicated to %s", image, region)
	}
}

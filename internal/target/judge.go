package target

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"scaleroll/internal/fleet"
)

// Stamp is what scaleroll remembers of an instance.
type Stamp struct {
	// Hash is that of Target, which the instance was proven or adopted to run.
	Hash   string `json:"hash,omitempty"`
	Target Target `json:"target,omitzero"`
	// Disk is the OS disk at that time. Another one means that someone else has reimaged.
	Disk string `json:"disk,omitempty"`
	// Owed is set before an update and cleared after the reimage. Between the two
	// Azure calls the instance up to date, while its guest may have the old boot data.
	Owed bool `json:"reimageOwed,omitempty"`
}

// Stamp returns the stamp for an instance that runs t on that disk.
func (t Target) Stamp(disk string) Stamp { return Stamp{Hash: t.Hash(), Target: t, Disk: disk} }

// Standing says how an instance compares with its target.
type Standing string

// The standings of an instance.
const (
	Current Standing = "current"
	Stale   Standing = "stale"
	// Unverified instances run the target as far as can be seen, but may lack something of the model.
	// They are rolled only when asked.
	Unverified Standing = "unverified"
	// Unknown instances do not show which version they run. They are never rolled.
	Unknown Standing = "unknown"
)

// Verdict is a standing with its cause.
type Verdict struct {
	Standing Standing
	Why      string
	// Adopt is true if the instance is current and its stamp should be written anew.
	Adopt bool
	// Doubtful is true if an unverified instance is not known to lack anything.
	Doubtful bool
	// UpdateSuffices is true if all that differs is known to reach the guest without a new disk.
	UpdateSuffices bool
}

// Judge compares an instance with the target. model and lineage are those that t was made from.
func Judge(t Target, model fleet.Model, lineage Lineage, instance fleet.Instance, stamp Stamp) Verdict {
	return Judging(t, model, lineage)(instance, stamp)
}

// Judging is Judge for all instances of a set. It hashes the target only once.
func Judging(t Target, model fleet.Model, lineage Lineage) func(fleet.Instance, Stamp) Verdict {
	hash := t.Hash()
	return func(instance fleet.Instance, stamp Stamp) Verdict {
		return judge(t, hash, model, lineage, instance, stamp)
	}
}

func judge(t Target, hash string, model fleet.Model, lineage Lineage, instance fleet.Instance, stamp Stamp) Verdict {
	if instance.Flexible { // whose tag has whole seconds
		instance.ModelPending = instance.Profile.Before(cmp.Or(lineage.Foreign, model.Edited).Truncate(time.Second))
	}
	switch {
	case instance.Image.Floats():
		return Verdict{Standing: Unknown, Why: "Azure does not show which image version it runs"}
	case !instance.Image.Is(t.Image):
		return stale("runs %s, not %s", instance.Image, t.Image)
	case t.resizes(instance):
		verdict := stale("has size %s, not %s", instance.Size, t.Size)
		resized := stamp.Target
		resized.Size = t.Size
		verdict.UpdateSuffices = !stamp.Owed && stamp.describes(instance, t) && resized.Hash() == hash
		return verdict
	case stamp.Owed:
		return stale("was updated, but not yet reimaged")
	case stamp.describes(instance, t):
		return judgeByStamp(t, hash, instance, stamp)
	default:
		return judgeBySight(t, model, lineage, instance, stamp)
	}
}

// describes reports whether the stamp is still true of the instance, and comparable with t.
func (s Stamp) describes(instance fleet.Instance, t Target) bool {
	return s.Target.Recipe == t.Recipe && s.Target.Lineage.Equal(t.Lineage) &&
		s.Disk == instance.Disk && s.Target.ShownBy(instance)
}

func judgeByStamp(t Target, hash string, instance fleet.Instance, stamp Stamp) Verdict {
	lacksExtensions := stamp.Target.Extensions != t.Extensions && instance.ModelPending
	inDoubt := stamp.Target.Doubts != t.Doubts
	switch {
	case stamp.Target.Revision != t.Revision:
		return stale("the model's boot data or another of its secrets has changed")
	case stamp.Hash != hash:
		return stale("the model's guest settings have changed")
	case lacksExtensions && t.RollsExtensions:
		return Verdict{Standing: Stale, Why: "the model's extensions have changed", UpdateSuffices: true}
	case lacksExtensions:
		return Verdict{Standing: Unverified, Why: "lacks a change to the model's extensions", UpdateSuffices: !inDoubt}
	case inDoubt:
		return doubt("the model has been edited, and Azure does not show whether its boot data or another secret changed")
	}
	// ModelPending alone has false alarms, after a disk attach for one.
	// Extensions need no reimage, so the stamp follows if someone else has applied them.
	return Verdict{Standing: Current, Adopt: stamp.Target.Extensions != t.Extensions && !instance.Busy()}
}

// judgeBySight is for an instance without a usable stamp. Missing bookkeeping is not drift.
func judgeBySight(t Target, model fleet.Model, lineage Lineage, instance fleet.Instance, outdated Stamp) Verdict {
	want, shown := withoutDefaults(model.Fields), withoutDefaults(instance.Fields)
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		if value, ok := want[name]; ok && value != shown[name] {
			return stale("differs from the model in %s", name)
		}
	}
	// Someone else's reimage outdates a stamp, but does not take back the changes that the instance had been given.
	had := outdated.Target
	hadChange := had.Lineage.Equal(t.Lineage) && had.Fields == t.Fields && had.Revision == t.Revision
	switch {
	case !instance.ModelPending:
		return Verdict{Standing: Current, Adopt: !instance.Busy()}
	case !hadChange && !lineage.Changed.IsZero() && instance.Created.Before(lineage.Changed):
		return stale("was made before the model's last change")
	}
	return doubt("Azure says that the latest model is not applied, and no hashed setting explains it")
}

func doubt(why string) Verdict { return Verdict{Standing: Unverified, Why: why, Doubtful: true} }

func stale(format string, args ...any) Verdict {
	return Verdict{Standing: Stale, Why: fmt.Sprintf(format, args...)}
}

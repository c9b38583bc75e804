package rollout

import (
	"cmp"
	"fmt"
	"time"

	"scaleroll/internal/status"
)

// vanished is Flight.Released for an instance that Azure no longer has.
const vanished = "the instance has been deleted"

// release ends a flight that has not been proven: it was never disrupted, or its instance is gone.
func (t *turn) release(f *Flight, why string) {
	f.enter(Releasing, t.now)
	f.Released, f.Failure, f.Delivered, f.Wiped, f.Disruptions = why, nil, false, false, 0
	t.pause(&f.Pace, 0)
}

// gone moves on a flight whose instance Azure no longer has.
func (t *turn) gone(f *Flight) {
	t.partnerGone(f)
	if f.Phase != Deleting || !f.disrupted() {
		t.release(f, vanished)
		return
	}
	f.Deleted, f.Failure = true, nil
	t.next(f)
	t.pause(&f.Pace, 0)
}

// stepRelease undoes the marks and then closes the row, so a hash is never recorded for a marked node.
func (t *turn) stepRelease(f *Flight) {
	if t.unmarked(f) && t.rowClosed(f) {
		t.land(f)
	}
}

func (t *turn) unmarked(f *Flight) bool {
	if !f.hasNode() || f.Deleted {
		return true
	}
	view, ok := need(t, f, t.seen.Node, ReadNode{Name: f.Node})
	if !ok {
		return false
	}
	switch node := view.Node; {
	case node == nil:
		return true
	case node.Owner == t.owner() && f.disrupted() && (!f.Blind.IsZero() || unready(f, view) != ""):
		// The proof has lapsed, and only a healthy node is put back.
		f.enter(Verifying, t.now)
	case node.Owner == t.owner():
		t.act(&f.Pace, f.VMID, UnmarkNode{Node: *node})
	case node.Owner == "" && node.ResourceVersion == f.Drain.MarkedAt:
		// A mark for this version may still be on its way, and nobody would undo it once the
		// flight is gone. Any write spends the version, so make one that disturbs nothing.
		t.act(&f.Pace, f.VMID, MarkNode{Node: *node, Owner: t.owner()})
	default:
		return true
	}
	return false
}

// rowClosed writes the hash, or takes back the owed reimage. The write is made even if the row
// looks right, since it spends the ETag on which a former holder's write may still arrive.
func (t *turn) rowClosed(f *Flight) bool {
	if !f.Delivered && !f.Owing {
		return true
	}
	row, ok := need(t, f, t.seen.Row, ReadRow{VMID: f.VMID})
	if !ok || row.Landed.Equal(f.Began) {
		return ok
	}
	row.Landed, row.Owed = f.Began, f.Before.Owed
	if f.Delivered {
		row.Stamp, row.Rolled, row.Substitute, row.Saved = f.Target.Stamp(f.Disk), t.now, f.Before.Failed, Saved{}
	}
	t.writeRow(f, row)
	return false
}

func (t *turn) land(f *Flight) {
	f.Phase = landed
	entry := status.Entry{Event: status.InstanceReleased, Instance: f.who(), Message: f.Released}
	switch took := t.now.Sub(f.Began).Round(time.Second); {
	case f.Deleted:
		entry.Event, entry.From = status.InstanceDeleted, f.Before.Image.String()
		entry.Message = cmp.Or(f.Released, fmt.Sprintf("replaced after %v", took))
	case f.Delivered:
		entry.Event, entry.From, entry.To = status.InstanceDone, f.Before.Image.String(), f.Target.Image.String()
		entry.Message = fmt.Sprintf("proven with hash %s after %v", f.Target.Hash(), took)
		t.rec.Survey.Rest = t.now.Add(f.Policy.Interval)
		state := t.rec.set(f.Set)
		if state.Capacity.TakenBack = 0; f.Before.Healthy {
			state.Proven = new(f.Target)
		}
	}
	if f.hasNode() && (f.Delivered || f.Deleted && !f.Surge.Newcomer) {
		t.rec.Validation = t.rec.Validation.after(f)
	}
	t.log(entry)
}

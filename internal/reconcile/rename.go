package reconcile

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"reflect"
	"slices"

	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/request"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
)

// errAwaitsHolder means that the old name's holder still has its lease. The sweep brings another attempt.
var errAwaitsHolder = errors.New("the cluster's old name still has a holder")

// inherit returns the record of a cluster that nobody has held yet, after taking over that of its old name if it has one.
// Every step can be repeated, so the invocation may die at any of them.
func (r *Runner) inherit(ctx context.Context, cluster policy.Cluster, rec state.Record) (state.Record, error) {
	records, err := r.Store.Records(ctx)
	if err != nil {
		return rec, err
	}
	oldName := r.oldName(cluster, records)
	if oldName == "" {
		return rec, nil
	}
	old := records[oldName].Value
	if old.Lease.Live(r.now()) {
		return rec, errAwaitsHolder
	}
	old.MovedTo = cluster.Name
	if old, err = r.put(ctx, oldName, old); err != nil {
		return rec, err
	}
	if err := r.copyRows(ctx, oldName, cluster.Name); err != nil {
		return rec, err
	}
	if rec, err = r.put(ctx, cluster.Name, rec.Inherit(old, oldName, r.now())); err != nil {
		return rec, err
	}
	_, _ = r.put(ctx, oldName, old.Emptied()) // MovedTo has stopped it already.
	return rec, nil
}

// oldName returns the name of the record that has left the configuration and describes the cluster, or "".
// Of several, it returns the one that has come furthest.
func (r *Runner) oldName(cluster policy.Cluster, records stored) (found string) {
	for _, name := range slices.Sorted(maps.Keys(records)) {
		rec := records[name].Value
		if !r.knows(name) && rec.Describes(cluster) && (found == "" || rec.WakeAt.After(records[found].Value.WakeAt)) {
			found = name
		}
	}
	return found
}

// checkNotRenaming returns an error if the record is about to be replaced by that of the cluster's old name.
func (r *Runner) checkNotRenaming(ctx context.Context, cluster policy.Cluster, rec state.Record) error {
	if !rec.Unclaimed() {
		return nil
	}
	records, err := r.Store.Records(ctx)
	if old := r.oldName(cluster, records); old != "" {
		return request.NotNowError("the cluster has yet to take over the state of its old name, " + old + "; try again in a minute")
	}
	return err
}

// hasHeir reports whether a configured cluster is about to take over a record that has left the configuration.
// Such a record must not be wound up as that of a removed cluster.
func (r *Runner) hasHeir(ctx context.Context, old state.Record) (bool, error) {
	for _, cluster := range r.Clusters {
		if !old.Describes(cluster) {
			continue
		}
		if rec, err := r.Store.Load(ctx, cluster.Name); err != nil || rec.Unclaimed() {
			return err == nil, err
		}
	}
	return false, nil
}

// copyRows makes the rows of one name those of another.
func (r *Runner) copyRows(ctx context.Context, from, to string) error {
	rows, err := r.Store.Rows(ctx, from, nil)
	if err != nil {
		return err
	}
	present, err := r.Store.Rows(ctx, to, nil)
	if err != nil {
		return err
	}
	changed := map[string]state.Row{}
	for vmID, row := range rows {
		row.ETag = present[vmID].ETag
		if !reflect.DeepEqual(row, present[vmID]) {
			changed[vmID] = row
		}
	}
	return (&link{Runner: r, cluster: policy.Cluster{Name: to}}).writeRows(ctx, turn.WriteRows{Put: changed})
}

// put writes a record on its ETag, and returns it with the new one.
func (r *Runner) put(ctx context.Context, name string, rec state.Record) (_ state.Record, err error) {
	rec.WriteID = rand.Text()
	rec.ETag, err = r.Store.Save(ctx, name, rec)
	return rec, err
}

// followRename returns the record that an invocation for the cluster goes by. It reports false if the invocation
// has nothing to do, because a rename is under way.
func (r *Runner) followRename(ctx context.Context, name string, rec state.Record) (state.Record, bool, error) {
	cluster, valid := r.configured(name)
	switch {
	case valid && rec.Unclaimed():
		rec, err := r.inherit(ctx, cluster, rec)
		if errors.Is(err, errAwaitsHolder) || fleet.IsKind(err, fleet.Conflict) {
			return rec, false, nil
		}
		return rec, err == nil, err
	case cluster.Removed:
		awaited, err := r.hasHeir(ctx, rec)
		return rec, !awaited && err == nil, err
	}
	return rec, true, nil
}

package reconcile

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
)

// link is one invocation's way to one cluster.
type link struct {
	*Runner
	cluster    policy.Cluster
	log        *slog.Logger
	kubernetes func() (Kubernetes, error)
}

func (r *Runner) link(cluster policy.Cluster, log *slog.Logger) *link {
	connect := sync.OnceValues(func() (Kubernetes, error) { return r.Connect(cluster.Place.Kubernetes) })
	return &link{Runner: r, cluster: cluster, log: log, kubernetes: connect}
}

// observe makes the reads side by side, and puts each answer or failure into seen.
func (l *link) observe(ctx context.Context, seen *turn.Observation, reads []turn.Read) {
	var jobs []func() func()
	catalogs := &catalogs{read: map[catalogKey]*sharedCatalog{}}
	var nodes []fleet.ViewRequest
	var storage []turn.ReadStorage
	for _, read := range reads {
		switch r := read.(type) {
		case turn.ReadNode:
			nodes = append(nodes, fleet.ViewRequest(r))
		case turn.ReadStorage:
			storage = append(storage, r)
		default:
			jobs = append(jobs, func() func() { return l.read(ctx, seen, read, catalogs) })
		}
	}
	if len(storage) > 0 {
		jobs = slices.Insert(jobs, 0, func() func() { return l.readStorage(ctx, seen, storage) })
	}
	if len(nodes) > 0 {
		jobs = slices.Insert(jobs, 0, func() func() { return l.readNodes(ctx, seen, nodes) })
	}
	puts := make([]func(), len(jobs))
	each(len(jobs), func(i int) { puts[i] = jobs[i]() })
	for _, put := range puts {
		put()
	}
}

// readNodes reads the nodes together, so that one list of pods can serve many, and returns the function that files them.
func (l *link) readNodes(ctx context.Context, seen *turn.Observation, requests []fleet.ViewRequest) func() {
	began := l.now()
	var views []fleet.NodeView
	kubernetes, err := l.kubernetes()
	errs := slices.Repeat([]error{err}, len(requests))
	if err == nil {
		views, errs = kubernetes.Views(ctx, requests)
	}
	return func() {
		for i, request := range requests {
			reading := turn.Reading[fleet.NodeView]{At: began, Failure: fleet.AsFailure(errs[i])}
			if errs[i] == nil {
				reading.Value = views[i]
			}
			seen.Node.Put(turn.ReadNode(request), reading)
		}
	}
}

// readStorage answers all reads with one. Kubernetes cannot list volumes by node, so each would list the whole cluster's.
func (l *link) readStorage(ctx context.Context, seen *turn.Observation, reads []turn.ReadStorage) func() {
	var scope turn.ReadStorage
	if len(reads) == 1 {
		scope = reads[0]
	}
	put := take(l, &seen.Storage, scope, via(l, func(k Kubernetes) (fleet.Storage, error) { return k.Storage(ctx, scope.Node) }))
	return func() {
		put()
		for _, read := range reads {
			seen.Storage.Put(read, seen.Storage[scope])
		}
	}
}

// dryRun goes by the pods that the survey has just listed. With an older etcd, a list of one node's pods reads every pod.
func dryRun(ctx context.Context, k Kubernetes, seen *turn.Observation, r turn.ReadDryRun) ([]drain.Blocker, error) {
	pods := fleet.Filter(seen.Pods[turn.ReadPods{}].Value, func(pod fleet.Pod) bool { return pod.Node == r.Node })
	return k.DryRun(ctx, r.Node, pods, r.Rules, r.Forget)
}

// read makes one read, and returns the function that files it.
func (l *link) read(ctx context.Context, seen *turn.Observation, read turn.Read, catalogs *catalogs) func() {
	place := l.cluster.Place
	switch r := read.(type) {
	case turn.ReadSets:
		return take(l, &seen.Sets, r, func() ([]fleet.ScaleSet, error) {
			return l.Azure.ScaleSets(ctx, place.Subscription, place.ResourceGroup)
		})
	case turn.ReadDisks:
		return take(l, &seen.Disks, r, func() ([]fleet.Disk, error) { return l.Azure.Disks(ctx, place.Subscription, place.ResourceGroup) })
	case turn.ReadRepairs:
		return take(l, &seen.Repairs, r, func() (bool, error) { return l.Azure.RepairsRunning(ctx, r.Set) })
	case turn.ReadUpgrade:
		return take(l, &seen.Upgrades, r, func() (fleet.Upgrade, error) { return l.Azure.Upgrade(ctx, r.Set) })
	case turn.ReadHealth:
		return take(l, &seen.Health, r, func() (string, error) { return l.health(ctx, r) })
	case turn.ReadServerVersion:
		return take(l, &seen.Versions, r, via(l, func(k Kubernetes) (string, error) { return k.Version(ctx) }))
	case turn.ReadJoining:
		return take(l, &seen.Joining, r, via(l, func(k Kubernetes) (fleet.Joining, error) { return k.Joining(ctx) }))
	case turn.ReadModel:
		return take(l, &seen.Models, r, func() (turn.Model, error) { return l.model(ctx, r.Set, catalogs) })
	case turn.ReadInstances:
		return take(l, &seen.Instances, r, func() ([]fleet.Instance, error) { return l.Azure.Instances(ctx, r.Set, r.Flexible) })
	case turn.ReadInstance:
		return take(l, &seen.Instance, r, func() (*fleet.Instance, error) { return l.Azure.Instance(ctx, r.Set, r.Flexible, r.ID) })
	case turn.ReadProtection:
		return take(l, &seen.Protection, r, func() (fleet.Protection, error) { return l.Azure.Protection(ctx, r.Set, r.ID) })
	case turn.ReadOperation:
		return take(l, &seen.Operations, r, func() (fleet.Operation, error) { return l.Azure.Operation(ctx, r.URL) })
	case turn.ReadNodes:
		return take(l, &seen.Nodes, r, via(l, func(k Kubernetes) ([]fleet.Node, error) { return k.Nodes(ctx) }))
	case turn.ReadPods:
		return take(l, &seen.Pods, r, via(l, func(k Kubernetes) ([]fleet.Pod, error) { return k.Pods(ctx) }))
	case turn.ReadPlacement:
		return take(l, &seen.Placement, r, via(l, func(k Kubernetes) (fleet.Placement, error) { return k.Placement(ctx) }))
	case turn.ReadDryRun:
		return take(l, &seen.DryRuns, r, via(l, func(k Kubernetes) ([]drain.Blocker, error) { return dryRun(ctx, k, seen, r) }))
	case turn.ReadCatalog:
		return take(l, &seen.Catalogs, r, func() (fleet.Catalog, error) {
			return l.Azure.Catalog(ctx, fleet.ScaleSet{ID: r.Set, Region: r.Region, Model: fleet.Model{Image: r.Image}})
		})
	case turn.ReadCheck:
		return take(l, &seen.Checks, r, func() (string, error) { return l.check(ctx, r) })
	case turn.ReadQuarantine:
		return take(l, &seen.Quarantine, r, func() (map[string]state.Quarantine, error) { return l.Store.Quarantines(ctx) })
	case turn.ReadLead:
		return take(l, &seen.Leads, r, func() (state.Lead, error) {
			rec, err := l.Store.Load(ctx, r.Cluster)
			return rec.Lead(), err
		})
	case turn.ReadHeartbeats:
		return take(l, &seen.Heartbeats, r, via(l, func(k Kubernetes) (map[string]time.Time, error) { return k.Heartbeats(ctx) }))
	case turn.ReadRoster:
		return take(l, &seen.Rosters, r, func() (state.Roster, error) { return l.Store.Roster(ctx, l.cluster.Name, r.Set) })
	case turn.ReadRows:
		return take(l, &seen.Rows, r, func() (map[string]state.Row, error) { return l.Store.Rows(ctx, l.cluster.Name, seen.Rows[r].Value) })
	case turn.ReadRow:
		return take(l, &seen.Row, r, func() (state.Row, error) { return l.Store.Row(ctx, l.cluster.Name, r.VMID) })
	}
	panic(fmt.Sprintf("unknown read %T", read))
}

func (l *link) model(ctx context.Context, id fleet.SetID, catalogs *catalogs) (turn.Model, error) {
	set, err := l.Azure.ScaleSet(ctx, id)
	if err != nil {
		return turn.Model{}, err
	}
	catalog, err := catalogs.of(ctx, l.Azure, set)
	return turn.Model{Set: set, Catalog: catalog, CatalogFailure: fleet.AsFailure(err)}, nil
}

func (l *link) health(ctx context.Context, read turn.ReadHealth) (string, error) {
	if !strings.Contains(read.URL, "{address}") {
		return l.Probe(ctx, read.URL, read.Options)
	}
	address, err := l.Azure.Address(ctx, read.Interface)
	if err != nil {
		return "", err
	}
	return l.Probe(ctx, strings.ReplaceAll(read.URL, "{address}", address), read.Options)
}

func (l *link) check(ctx context.Context, read turn.ReadCheck) (why string, err error) {
	if read.Check.Uses("{address}") {
		if read.Subject.Address, err = l.Azure.Address(ctx, read.Interface); err != nil {
			return "", err
		}
	}
	return l.Check(ctx, read.Check, read.Subject)
}

func take[R comparable, V any](l *link, into *turn.Readings[R, V], read R, get func() (V, error)) func() {
	reading := turn.Reading[V]{At: l.now()}
	if value, err := get(); err != nil {
		reading.Failure = fleet.AsFailure(err)
	} else {
		reading.Value = value
	}
	return func() { into.Put(read, reading) }
}

// via binds a call to the cluster's API server.
func via[V any](l *link, call func(Kubernetes) (V, error)) func() (V, error) {
	return func() (value V, err error) {
		kubernetes, err := l.kubernetes()
		if err != nil {
			return value, err
		}
		return call(kubernetes)
	}
}

// each calls do for 0 to n-1, side by side.
func each(n int, do func(int)) {
	if n == 1 {
		do(0)
		return
	}
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i := range n {
		group.Go(func() error { do(i); return nil })
	}
	_ = group.Wait() // do returns no error
}

// Package reconcile runs the loop around rollout.Decide, under the cluster's lease. It holds no policy.
package reconcile

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"scaleroll/internal/callout"
	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/status"
)

// Store keeps records, rows and history, and carries messages to a later invocation.
// Cluster names are compared without case. A write on an outdated ETag fails as a fleet.Conflict.
type Store interface {
	// Load returns the zero record if none is stored.
	Load(ctx context.Context, cluster string) (state.Record, error)
	// Save writes the record on its ETag, and returns the new one.
	Save(ctx context.Context, cluster string, rec state.Record) (string, error)
	// Records returns all records by lower-case name. One that is unreadable has a Failure.
	Records(ctx context.Context) (map[string]state.Loaded, error)

	Rows(ctx context.Context, cluster string, known map[string]state.Row) (map[string]state.Row, error)
	Row(ctx context.Context, cluster, vmID string) (state.Row, error)
	PutRow(ctx context.Context, cluster, vmID string, row state.Row) error
	DeleteRow(ctx context.Context, cluster, vmID string, row state.Row) error

	Roster(ctx context.Context, cluster string, set fleet.SetID) (state.Roster, error)
	PutRoster(ctx context.Context, cluster string, set fleet.SetID, roster state.Roster) error

	// Quarantines returns the quarantine by ID.
	Quarantines(ctx context.Context) (map[string]state.Quarantine, error)
	PutQuarantine(ctx context.Context, row state.Quarantine) error

	// Append adds an entry to the history, unless it is there already.
	Append(ctx context.Context, cluster string, entry status.Entry) error
	History(ctx context.Context, cluster, cursor string, limit int) (status.History, error)
	// Prune deletes up to limit entries from before a time, and returns how many.
	Prune(ctx context.Context, cluster string, before time.Time, limit int) (int, error)

	// Deliveries returns those of one cluster, or with an empty name of all, by receiver and then oldest first.
	Deliveries(ctx context.Context, cluster string) ([]callout.Delivery, error)
	PutDelivery(ctx context.Context, d callout.Delivery) (string, error)
	DeleteDelivery(ctx context.Context, d callout.Delivery) error

	// Enqueue leads to a Step, and EnqueueDelivery to a Deliver.
	Enqueue(ctx context.Context, cluster string, delay time.Duration) error
	EnqueueDelivery(ctx context.Context, cluster string) error
}

// Azure is the part of Resource Manager that a rollout needs. No method retries.
type Azure interface {
	ScaleSet(ctx context.Context, id fleet.SetID) (fleet.ScaleSet, error)
	Catalog(ctx context.Context, set fleet.ScaleSet) (fleet.Catalog, error)
	ScaleSets(ctx context.Context, subscription, group string) ([]fleet.ScaleSet, error)
	Disks(ctx context.Context, subscription, group string) ([]fleet.Disk, error)
	RepairsRunning(ctx context.Context, set fleet.SetID) (bool, error)
	Upgrade(ctx context.Context, set fleet.SetID) (fleet.Upgrade, error)
	// Address returns the private IP address of a network interface.
	Address(ctx context.Context, nic string) (string, error)
	Instances(ctx context.Context, set fleet.SetID, flexible bool) ([]fleet.Instance, error)
	// Instance returns nil if there is no such instance.
	Instance(ctx context.Context, set fleet.SetID, flexible bool, id string) (*fleet.Instance, error)
	// Protection is for a Flexible instance.
	Protection(ctx context.Context, set fleet.SetID, id string) (fleet.Protection, error)
	Operation(ctx context.Context, url string) (fleet.Operation, error)

	Send(ctx context.Context, verb fleet.Verb, instance fleet.Instance) (fleet.Receipt, error)
	SendToSet(ctx context.Context, call fleet.SetCall) (fleet.Receipt, error)
}

// Kubernetes is the part of an API server that a rollout needs. No method retries.
type Kubernetes interface {
	Nodes(ctx context.Context) ([]fleet.Node, error)
	Heartbeats(ctx context.Context) (map[string]time.Time, error)
	Pods(ctx context.Context) ([]fleet.Pod, error)
	// Views returns a view or an error for each request.
	Views(ctx context.Context, requests []fleet.ViewRequest) ([]fleet.NodeView, []error)
	// Follow has the nodes that are read from now on watched, until the context ends. changed must not block.
	Follow(ctx context.Context, changed func(node string))
	// Storage covers one node, or with an empty name all of them.
	Storage(ctx context.Context, node string) (fleet.Storage, error)
	Placement(ctx context.Context) (fleet.Placement, error)
	Joining(ctx context.Context) (fleet.Joining, error)
	Version(ctx context.Context) (string, error)
	DryRun(ctx context.Context, node string, pods []fleet.Pod, rules drain.Rules, forget state.Forget) ([]drain.Blocker, error)

	Mark(ctx context.Context, node fleet.Node, owner string, marks []fleet.Mark) error
	Unmark(ctx context.Context, node fleet.Node) error
	SetSoftTaints(ctx context.Context, value string, taint, untaint []fleet.Node) error
	Restore(ctx context.Context, node fleet.Node, properties fleet.Properties) error
	DeleteNode(ctx context.Context, node fleet.Node) error
	DeleteSecret(ctx context.Context, name string) error
	Evict(ctx context.Context, pods []fleet.Pod) ([]drain.Blocker, error)
	// Announce posts an entry as an Event on its node, unless it is there already.
	Announce(ctx context.Context, entry status.Entry) error
}

// Runner serves the configured clusters. It keeps nothing between calls,
// so any number of them can share a store.
type Runner struct {
	Store Store
	Azure Azure
	// Connect is called once for each invocation, so a replaced credential is picked up.
	Connect func(policy.Access) (Kubernetes, error)
	// Probe says what is wrong with the answer of a health URL, or nothing.
	Probe func(ctx context.Context, url string, options callout.Health) (string, error)
	// Check says why one of the user's checks fails, or nothing. An error means that it could not be answered.
	Check func(ctx context.Context, check callout.Check, subject callout.Subject) (why string, err error)
	// Hook calls one of the user's hooks. An error is silence.
	Hook func(ctx context.Context, hook callout.Hook, event callout.Event) (callout.Answer, error)
	// Notify sends a notice to one receiver.
	Notify func(ctx context.Context, to callout.Receiver, message callout.Message) error

	Clusters []policy.Cluster
	// Broken lists the clusters whose configuration was refused.
	Broken []Broken
	// StoreName and Timing are those of every cluster.
	StoreName string
	Timing    policy.Timing
	// Invocation is how long one Step may work before it hands over to the next.
	Invocation time.Duration
	// Stopping, if set, reports whether the process is about to end. A Step then hands over as soon as its calls are answered.
	Stopping func() bool
	// Retention is how long history is kept. Zero is for ever.
	Retention time.Duration
	// Skew sets the clock ahead or behind, for simulating machines that disagree on the time.
	Skew time.Duration
}

// Broken is a cluster whose configuration was refused.
type Broken struct {
	Name string
	Err  error
}

// concurrency bounds the calls that one invocation has under way.
const concurrency = 16

// configured returns a cluster's configuration. If it reports false, only the name and
// what all clusters share are set.
func (r *Runner) configured(name string) (policy.Cluster, bool) {
	for _, cluster := range r.Clusters {
		if strings.EqualFold(cluster.Name, name) {
			return cluster, true
		}
	}
	removed := len(r.names()) > 0 && !r.knows(name)
	return policy.Cluster{Name: name, Removed: removed, Store: r.StoreName, Timing: r.Timing}, false
}

// now is the wall clock alone. The monotonic one can stand still while a machine is suspended,
// and stored times have none.
func (r *Runner) now() time.Time { return time.Now().Add(r.Skew).UTC() }

func logFailure(log *slog.Logger, message string, err error) {
	failure := fleet.AsFailure(err)
	log.Warn(message, "error", failure.Error(), "code", failure.Code, "requestId", failure.RequestID)
}

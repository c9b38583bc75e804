package census

import (
	"cmp"
	"time"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/report"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/rollout/turn"
	"scaleroll/internal/rollout/version"
)

// Reader takes a census in three stages: Read, then Judge for each set once its target is known, then Inspect.
type Reader struct {
	*turn.Batch
	Freshness Freshness
	// AfterWrite is true if the last survey tried to change a scale set, so that no earlier reading of a model will do.
	AfterWrite bool

	// Reused is true if the census rests on an earlier survey's reading of Azure.
	Reused bool
	// Heartbeats is true if the nodes' heartbeats have brought such a reading up to date.
	Heartbeats bool
	// Postponed, if set, is when Azure's quota allows a listing that the census needs.
	Postponed time.Time
}

// Read reads the sets, their instances, the nodes and the rows. It reports false until every reading is there.
func (r *Reader) Read() (*Census, bool) {
	r.postponeForQuota()
	if !r.Postponed.IsZero() {
		return nil, false
	}
	c := &Census{Rows: turn.Gather(r.Batch, r.Seen.Rows, turn.ReadRows{})}
	for _, set := range r.Enrol(c) {
		if model, exists := r.readModel(r.Rec.Set(set.ID)); exists {
			c.Sets = append(c.Sets, &Set{Set: set, Stored: r.Rec.Set(set.ID), Model: model})
		} else {
			c.Deleted = append(c.Deleted, set.ID.Name)
		}
	}
	r.readDeparted()
	r.readNodes(c)
	c.Quarantine = version.ReadQuarantine(r.Batch)
	r.prefetchWorkloads()
	if !r.Complete() {
		return nil, false
	}

	var listed []fleet.Instance
	for _, set := range c.Sets {
		set.Policy.Strategy = policy.StrategyFor(set.Policy.Strategy, set.Role, set.Model.Set.Flexible)
		listed = append(listed, r.list(c, set)...)
		if set.Policy.Strategy.Delegated() || set.Stored.Native != nil {
			set.Upgrade = turn.Gather(r.Batch, r.Seen.Upgrades, turn.ReadUpgrade{Set: set.ID})
		}
	}
	if !r.Complete() {
		return nil, false
	}
	matches := fleet.MatchNodes(listed, c.Nodes)
	for _, set := range c.Sets {
		r.populate(c, set, listed, matches)
	}
	return c, true
}

// prefetchWorkloads has the pods read at the same time as Azure while a rollout is making progress, since it will need them.
func (r *Reader) prefetchWorkloads() {
	if r.Pending && r.Rec.Rolling && r.Rec.Survey.Note.For == state.ForNothing && r.Cluster.HasKubernetes() {
		turn.Fetch(r.Turn, r.Seen.Pods, turn.ReadPods{}, r.Since)
		turn.Fetch(r.Turn, r.Seen.Storage, turn.ReadStorage{}, r.Since)
		turn.Fetch(r.Turn, r.Seen.Joining, turn.ReadJoining{}, r.Since)
	}
}

// readModel reads a set's model. While instances land in quick succession, one reading serves several surveys.
// It reports false if a set that was known has been deleted. One that was never found is an error in the configuration.
func (r *Reader) readModel(set *state.Set) (turn.Model, bool) {
	read := turn.ReadModel{Set: set.ID}
	model, recent := r.RecentModel(set.ID, r.Since.Add(-max(r.Timing.SurveyGap, r.quietTime())))
	if recent && r.Freshness == AnyListing && !r.AfterWrite && !set.Deleted {
		r.Reused = r.Reused || r.Seen.Models[read].At.Before(r.Since)
		return model, true
	}
	reading, ok := turn.GatherOptional(r.Batch, r.Seen.Models, read)
	gone := reading.Failure.Missing() && (set.Deleted || !set.Lineage.Began.IsZero())
	if !set.Deleted && (gone || set.Replaced(reading.Value.Set)) {
		r.Rec.Bury(set.ID, r.Now)
	}
	if ok && !gone {
		set.Deleted = false
		r.Failure = cmp.Or(r.Failure, reading.Failure)
	}
	return reading.Value, !gone
}

// readDeparted finds out whether a set that is no longer enrolled, and has a failed flight, has been deleted.
func (r *Reader) readDeparted() {
	for i := range r.Rec.Sets {
		set := &r.Rec.Sets[i]
		failed := func(f *state.Flight) bool { return f.Set.Is(set.ID) && !f.Active() }
		if set.Left && r.Rec.AnyFlight(failed) {
			if reading, _ := turn.GatherOptional(r.Batch, r.Seen.Models, turn.ReadModel{Set: set.ID}); reading.Failure.Missing() {
				r.Rec.Bury(set.ID, r.Now)
			}
		}
	}
}

func (r *Reader) readNodes(c *Census) {
	if !r.Cluster.HasKubernetes() {
		return
	}
	// If the instance that ran the only API server has failed, it can be repaired only without Kubernetes.
	last := r.Seen.Nodes[turn.ReadNodes{}]
	unreadable := last.Failure != nil && !last.At.Before(r.Since)
	serverFailed := r.Rec.AnyFlight(func(f *state.Flight) bool { return f.Sole && f.Failure != nil })
	c.Outage = unreadable && last.Failure.Outage() && r.Rec.CloudOnly(r.Now)
	c.WithoutKubernetes = unreadable && serverFailed || c.Outage
	if c.WithoutKubernetes {
		return
	}
	c.Nodes = turn.Gather(r.Batch, r.Seen.Nodes, turn.ReadNodes{})
	// The budget rests on the nodes, so a slow survey reads them again. It does that only once, to be sure to end.
	if stale := r.Since.Add(r.Timing.Fresh); r.Now.After(stale) && r.Failure == nil {
		_, fresh := turn.Fetch(r.Turn, r.Seen.Nodes, turn.ReadNodes{}, stale)
		r.Pending = r.Pending || !fresh
	}
}

// populate gives a set its instances, and decides what can prove that they work.
func (r *Reader) populate(c *Census, set *Set, listed []fleet.Instance, matches map[string]fleet.Match) {
	azure, rules := set.Model.Set, set.Policy
	switch {
	case c.WithoutKubernetes:
		set.Witness = state.ByAzure
	case set.Role != policy.Bastion && r.Cluster.HasKubernetes():
		set.Witness = state.ByNode
	case azure.HealthExtension || rules.HealthURL != "" || rules.Callouts.SignalHealth():
		set.Witness = state.ByHealth
	default:
		set.Witness = state.ByAzure
		azureProbes := rules.Strategy.Delegated() && azure.HealthProbe
		set.lacksHealthSignal = set.Role != policy.Bastion && !azureProbes
	}
	for _, instance := range listed {
		if instance.Set == set.ID && instance.Provisioning != fleet.Deleting {
			set.Add(&Instance{
				Instance: instance, Match: matches[instance.VMID], Witness: set.Witness,
				Row: c.Rows[instance.VMID], Flight: r.Rec.Flight(instance.VMID),
			})
		}
	}
}

// ReadWorkloads reads what runs on each instance, asks the health signals, and finds the cluster's flaws.
func (r *Reader) ReadWorkloads(c *Census) {
	if r.Cluster.HasKubernetes() && !c.WithoutKubernetes {
		r.readPods(c)
		c.findFlaws(r.Rec.Validation)
	}
	for _, set := range c.Sets {
		for _, in := range set.Instances {
			r.readHealth(set, in)
		}
	}
}

func (r *Reader) readPods(c *Census) {
	c.Pods = turn.Gather(r.Batch, r.Seen.Pods, turn.ReadPods{})
	c.Storage = turn.Gather(r.Batch, r.Seen.Storage, turn.ReadStorage{})
	c.Joining = turn.Gather(r.Batch, r.Seen.Joining, turn.ReadJoining{})
	byNode := fleet.PodsByNode(c.Pods)
	for _, set := range c.Sets {
		for _, in := range set.Instances {
			if in.Node == nil {
				continue
			}
			in.Pods = byNode[in.Node.Name]
			in.Pass = drain.Sort(in.Pods, set.DrainRules(in), r.Now)
			in.Blockers = in.Pass.Blockers()
			in.LocalClaims = drain.LocalClaims(in.Node.Name, in.Pods, c.Storage)
		}
	}
}

// readHealth asks the health signal of an instance that has no node.
func (r *Reader) readHealth(set *Set, in *Instance) {
	switch {
	case set.Witness != state.ByHealth || in.Flight != nil || in.Power != fleet.Running || in.Busy():
	case set.Model.Set.HealthExtension && !in.Healthy:
		in.Unhealthy = report.UnhealthyByExtension
	case set.Policy.HealthURL != "":
		in.Unhealthy = turn.Gather(r.Batch, r.Seen.Health, turn.HealthOf(in.Instance, set.Policy))
	}
}

// Inspect finds the etcd clusters, and then the first reason to refuse the cluster.
func (r *Reader) Inspect(c *Census) {
	r.readEtcd(c)
	for _, set := range c.Sets {
		c.refuse(c.refusalOf(r.View, set))
	}
}

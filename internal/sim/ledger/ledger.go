// Package ledger judges scaleroll from what the simulated Azure and the cluster really went through.
// It imports no other package of the project, so it cannot share a mistake with what it judges.
package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// Guest is what a machine really runs.
type Guest struct{ Image, Size, BootData string }

// Machine is the truth about one instance.
type Machine struct {
	// Set and Instance are how calls name it. Node is the name that its kubelet registers.
	Set, Instance, Node string
	Guest               Guest
	// Disk is new with every wipe.
	Disk string
	// Running is true while it has power, and Busy while an operation runs on it.
	Running, Busy bool
	// Broken is true if its guest cannot join the cluster.
	Broken bool
	// Flawed is true if its image has any flaw, even one that shows only under an application.
	Flawed bool
	Gone   bool
	// Role is bastion, control-plane or empty. Plain is true if it has no node by design, and Serving if it works.
	Role           string
	Plain, Serving bool
	Flexible       bool
	// Extra is true if scaleroll's write made it. Failed is true if Azure could not.
	Extra, Failed bool
	// Creating is true until Azure has made it. It has never been in service, so it is not out of it.
	Creating bool
}

func (m Machine) String() string { return m.Set + "/" + m.Instance }

// Node is the truth about one node.
type Node struct {
	Name, UID string
	// Ready is what Kubernetes says. Alive is whether its kubelet is really at work.
	Ready, Alive bool
	Cordoned     bool
	Excluded     bool
	// Marked is true if any of its annotations is scaleroll's, and Tainted if one of its taints is.
	Marked, Tainted bool
	// OutOfService is true if it has the taint that lets Kubernetes take its pods and disks away by force.
	OutOfService bool
	// Pods and Disks are those that a drain has to remove.
	Pods, Disks []string
	// Troubled is true if it has a condition besides Ready that is true.
	Troubled bool
	// Failing describes the pods that are not ready, unless they only cannot pull their container image.
	Failing []Failure
	// Residents describes Pods.
	Residents []Pod
	// Overdue are the pods past their grace period whose end no kubelet can confirm. They may still be running.
	Overdue []string
	// LocalVolumes are the bound volumes whose data is on this machine only.
	LocalVolumes []string
}

// Failure is a pod that is not ready.
type Failure struct {
	Workload string
	Crashing bool
}

// Pod is the truth about a pod that a drain has to remove.
type Pod struct {
	Name, UID, Workload string
	// Budget names its PodDisruptionBudget, if it has one.
	Budget  string
	Volumes []string
	// Leaving is true once it has been told to stop.
	Leaving bool
	// Bare is true if it has no controller, and Protected if it ends by itself and asks not to be disrupted.
	Bare, EmptyDir, Protected bool
}

// Call is one request from scaleroll that changed a machine.
type Call struct {
	At      time.Time
	Verb    string
	Machine string
	// Image is what the call leads towards, such as "ubuntu 1.1.0".
	Image string
}

// Flight is the time for which scaleroll held one machine: from its first mark or call, to its release or its end.
type Flight struct {
	Machine      string
	Began, Ended time.Time
	// Images are those that scaleroll gave it, in order.
	Images []string
}

// Rules are the promises to hold scaleroll to.
type Rules struct {
	MaxUnavailable int
	// Soak is how long a canary must have been up before a second healthy machine of its set is given the same.
	Soak time.Duration
	// Waived lists the invariants that the policy gives up.
	Waived []int
	// Policy returns what the user has configured at present. If nil, the defaults hold.
	Policy func() Policy
	// Look returns the cluster's nodes as they are now.
	Look func() []Node
	// Records returns the JSON of the stored cluster records. If nil, intents are not checked.
	Records func() []string
}

// Policy is what a user has allowed. The zero value stands for the defaults.
type Policy struct {
	DrainTimeout                                    time.Duration
	EvictBarePods, KeepLocalData, EraseLocalVolumes bool
	// KeepsDisks is true under reimage: never, which delivers no boot data.
	KeepsDisks bool
	// Manual is true if nothing may be rolled unasked, and the ledger is told of every request.
	Manual bool
}

func (l *Ledger) policy() (policy Policy) {
	if l.rules.Policy != nil {
		policy = l.rules.Policy()
	}
	policy.DrainTimeout = cmp.Or(policy.DrainTimeout, 15*time.Minute)
	return policy
}

// Ledger keeps the history of one simulated fleet, and the invariants that it broke.
type Ledger struct {
	rules   Rules
	records parser

	mu       sync.Mutex
	machines map[string]*account // by node name
	// nodes are the cluster's as last observed. spare is the map that the next observation fills.
	nodes, spare map[string]Node
	calls        []Call
	violations   []string
	peak         int
	flights      []*Flight
	// tried holds since when a guest has been up in a set, and images in which order each set's images came up.
	tried    map[trial]time.Time
	images   map[string][]string
	balances map[string]*balance
	races    races
	offers   map[string]offer

	blame   blame
	asks    []*ask
	promise *promise
	// outage is when the API server last failed to answer, and tableLost when the table was last lost or restored.
	outage, tableLost time.Time
	// meantToWrite is when a record last had the intent for a pin or a raise.
	meantToWrite time.Time
	// began and lastLook are the first and the latest survey, and lastEntry the latest history entry, that have been judged.
	began, lastLook time.Time
	lastEntry       int
	// wentBack is true once there has been a rollback.
	wentBack bool

	// others are the ledgers of the other clusters in the same cloud, and elsewhere finds them by set or node.
	others    []*Ledger
	elsewhere map[string]*Ledger
}

type trial struct {
	set   string
	guest Guest
}

// account is one machine's history.
type account struct {
	Machine
	// disrupted is true from scaleroll's first disruptive call until its marks are gone.
	disrupted bool
	// reimages counts scaleroll's reimages by their result, and excused how many more may be made.
	reimages map[Guest]int
	excused  int
	// wiped is true once scaleroll has disrupted the machine at all.
	wiped bool
	// started is true if its last call was a start, and served once scaleroll has released its node.
	started, served bool
	// given is what scaleroll last led it towards, and sound whether it was in service until then.
	given Guest
	sound bool
	// back is true if it was given an image older than the one that it ran.
	back bool
	// keptOut is true while its afterReady hook refuses, and foundBroken if what it was given had broken it before.
	keptOut, foundBroken bool
	// skipped is true if an operator has let go of it unproven.
	skipped bool
	// deleted is true once scaleroll has asked for its end.
	deleted bool
	// theirs holds the marks that someone else set on its node.
	theirs marks
	// meddled is when someone else last changed it.
	meddled time.Time
	// protected is since when it has had instance protection, or zero.
	protected time.Time
	// evicted is true from when Azure takes a Spot machine away until it runs again.
	evicted bool
	// appeared is when it was made, written when it last got a disk, and tookOff when its latest flight began.
	appeared, written, tookOff time.Time
	// presumed is when its flight was taken for ended, because its node came back while scaleroll could not release it.
	presumed time.Time
	// meant is when that flight first stored the intent for a disruptive call.
	meant time.Time
	// joined is true if its kubelet has run on that disk.
	joined bool
	lastUp sighting
	// unwatched is true from a wipe under cloudOnly until its node is back.
	unwatched bool
	// ambiguous is true if others made it when scaleroll could have taken it for its own.
	ambiguous bool
	flight    *Flight
	health    health
	drains    drains
}

// New returns an empty ledger.
func New(rules Rules) *Ledger {
	return &Ledger{
		blame: blame{seen: map[string]time.Time{}, suffered: map[string]bool{}},
		rules: rules, machines: map[string]*account{}, nodes: map[string]Node{}, spare: map[string]Node{}, balances: map[string]*balance{},
		tried: map[trial]time.Time{}, images: map[string][]string{}, offers: map[string]offer{},
		elsewhere: map[string]*Ledger{},
	}
}

// Cluster returns the ledger of a further cluster, to which this one passes on what concerns those sets.
func (l *Ledger) Cluster(rules Rules, sets ...string) *Ledger {
	l.mu.Lock()
	defer l.mu.Unlock()
	other := New(rules)
	l.others = append(l.others, other)
	for _, set := range sets {
		l.elsewhere[set] = other
	}
	return other
}

// keeper returns the ledger that has a set or a node, locked.
func (l *Ledger) keeper(name string) *Ledger {
	l.mu.Lock()
	other := l.elsewhere[name]
	if other == nil {
		return l
	}
	l.mu.Unlock()
	return other.keeper(name)
}

// Violate enters a broken invariant.
func (l *Ledger) Violate(invariant int, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.violate(invariant, format, args...)
}

func (l *Ledger) violate(invariant int, format string, args ...any) {
	if text := fmt.Sprintf("invariant %d: ", invariant) + fmt.Sprintf(format, args...); !slices.Contains(l.violations, text) && !slices.Contains(l.rules.Waived, invariant) {
		l.violations = append(l.violations, text)
	}
}

// Excuse allows one more wipe of a node's machine than its staleness explains:
// for a reimage whose answer was lost, or because an operator asked for it.
func (l *Ledger) Excuse(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.machines[node].excused++
}

// Misdelivered names the machines in flight that have been reimaged, and do not run what they were given.
func (l *Ledger) Misdelivered() (nodes []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for node, a := range l.machines {
		if a.flight != nil && a.reimages[a.given] > 0 && !a.Busy && a.Guest != a.given {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Skip excuses a node's machine from invariants 5 and 7, because an operator has let go of it unproven.
func (l *Ledger) Skip(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.machines[node].skipped = true
}

// Unstored runs calls that are not held to invariant 3, because they stand for those of an earlier run.
func (l *Ledger) Unstored(calls func()) {
	records := l.rules.Records
	l.rules.Records = nil
	calls()
	l.rules.Records = records
}

// Flights returns every flight so far, in the order in which they began.
func (l *Ledger) Flights() (flights []Flight) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.flights {
		flights = append(flights, *f)
	}
	return flights
}

// Violations returns the invariants broken so far, also in the further clusters.
func (l *Ledger) Violations() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := slices.Clone(l.violations)
	for _, other := range l.others {
		all = append(all, other.Violations()...)
	}
	return all
}

// Calls returns scaleroll's calls with any of the verbs, or all of them, in order.
func (l *Ledger) Calls(verbs ...string) []Call {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.calls), func(c Call) bool { return len(verbs) > 0 && !slices.Contains(verbs, c.Verb) })
}

// Peak returns the most nodes that scaleroll has held at once.
func (l *Ledger) Peak() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.peak
}

// Machines returns the machines that exist, by node name.
func (l *Ledger) Machines() []Machine {
	l.mu.Lock()
	defer l.mu.Unlock()
	var machines []Machine
	for _, name := range slices.Sorted(maps.Keys(l.machines)) {
		if a := l.machines[name]; !a.Gone {
			machines = append(machines, a.Machine)
		}
	}
	return machines
}

// Leftovers names the nodes that are out of service, or that scaleroll holds. After a rollout there are none (invariant 8).
func (l *Ledger) Leftovers() []string {
	return l.nodesThat(func(node Node) bool { return node.Marked || node.Cordoned || node.Excluded })
}

// Tainted names the nodes that have a taint of scaleroll's. After a rollout there are none either.
func (l *Ledger) Tainted() []string { return l.nodesThat(func(node Node) bool { return node.Tainted }) }

func (l *Ledger) nodesThat(match func(Node) bool) (names []string) {
	for _, node := range l.rules.Look() {
		if match(node) {
			names = append(names, node.Name)
		}
	}
	slices.Sort(names)
	return names
}

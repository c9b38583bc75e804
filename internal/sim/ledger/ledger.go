// Package ledger judges scaleroll from what the simulated Azure and the cluster really went through.
// It imports no other package of the project, so it cannot share a mistake with what it judges.
package ledger

import (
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
	// Running is true while it has power, and Busy while an operation runs on it.
	Running, Busy bool
	// Broken is true if its guest cannot join the cluster.
	Broken bool
	Gone   bool
	// Role is bastion, control-plane or empty. Plain is true if it has no node by design, and Serving if it works.
	Role           string
	Plain, Serving bool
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
	// Pods and Disks are those that a drain has to remove.
	Pods, Disks []string
}

// Call is one request from scaleroll that changed a machine.
type Call struct {
	At      time.Time
	Verb    string
	Machine string
}

// Rules are the promises to hold scaleroll to.
type Rules struct {
	MaxUnavailable int
	// Waived lists the invariants that the policy gives up.
	Waived []int
	// Look returns the cluster's nodes as they are now.
	Look func() []Node
	// Records returns the JSON of the stored cluster records. If nil, intents are not checked.
	Records func() []string
}

// Ledger keeps the history of one simulated fleet, and the invariants that it broke.
type Ledger struct {
	rules Rules

	mu         sync.Mutex
	machines   map[string]*account // by node name
	nodes      map[string]Node
	calls      []Call
	violations []string
	peak       int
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
}

// New returns an empty ledger.
func New(rules Rules) *Ledger {
	return &Ledger{rules: rules, machines: map[string]*account{}, nodes: map[string]Node{}}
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

// Violations returns the invariants broken so far.
func (l *Ledger) Violations() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.violations)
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

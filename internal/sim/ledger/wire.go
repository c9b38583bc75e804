package ledger

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Request is one call that a handler makes to "azure", "kubernetes" or the "table".
type Request struct {
	// Process names the handler, and Clock is the time by its clock.
	Process                     string
	Clock                       time.Time
	Service, Method, Path, Body string
}

// Changes reports whether the request is meant to change Azure or a cluster. A Kubernetes event only reports.
func (r Request) Changes() bool {
	return (r.Service == "azure" || r.Service == "kubernetes") && r.Method != http.MethodGet &&
		!strings.Contains(r.Path, "dryRun") && !strings.Contains(r.Path, "/events") && !strings.Contains(r.Path, "/selfsubjectaccessreviews")
}

// after returns the segment of the path that follows a text, in lower case.
func (r Request) after(text string) string {
	path, _, _ := strings.Cut(r.Path, "?")
	_, rest, _ := strings.Cut(strings.ToLower(path), text)
	segment, _, _ := strings.Cut(rest, "/")
	return segment
}

// subject names what a read is about: "nodes/NAME", "pods/NODE", "SET", "SET/ID", or with nothing after the slash all of them.
func (r Request) subject() string {
	path, query, _ := strings.Cut(strings.ToLower(r.Path), "?")
	switch set := r.after("/virtualmachinescalesets/"); {
	case strings.Contains(query, "watch=true"):
		return "" // A watch can lag, or fall silent.
	case strings.HasPrefix(path, "/api/v1/nodes"):
		return "nodes/" + r.after("/nodes/")
	case strings.HasSuffix(path, "/kube-node-lease/leases"):
		return "leases/"
	case path == "/api/v1/pods":
		_, node, _ := strings.Cut(query, "spec.nodename%3d")
		node, _, _ = strings.Cut(node, "&")
		return "pods/" + node
	case set != "" && strings.Contains(path, "/virtualmachines/") && !strings.Contains(query, "instanceview"):
		return "" // An instance's protection or network interface says nothing of its state.
	case strings.Contains(path, "/virtualmachines/"), strings.HasSuffix(path, "/virtualmachines"):
		return set + "/" + r.after("/virtualmachines/") // a Flexible set's VMs are under no set
	case strings.HasSuffix(path, "/"+set):
		return set
	}
	return ""
}

// Wire judges invariants 3 and 4 from the traffic of a ledger's handlers.
type Wire struct {
	ledger *Ledger

	mu sync.Mutex
	// holders has the process that took each lease, and held each process's last record under a lease of its own, by row.
	holders map[string]string
	held    map[string]map[string]func() record
	// known has when each subject was last read whole.
	known map[string]reading
}

// reading keeps the time before the last, which stands again if a later page of a list fails.
type reading struct{ last, before time.Time }

// recent is the greatest age of a reading on which a change may rest: its own 15 s, and a lease in which to send.
const recent = 45 * time.Second

// Wire returns a judge that enters what it finds in the ledger.
func (l *Ledger) Wire() *Wire {
	return &Wire{ledger: l, holders: map[string]string{}, held: map[string]map[string]func() record{}, known: map[string]reading{}}
}

// Answered enters the status that a request's sender got, or 0 for none, and whether the request was carried out.
func (w *Wire) Answered(r Request, status int, done bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r.Service == "kubernetes" && (status == 0 || status >= 500) {
		w.ledger.mu.Lock()
		w.ledger.outage = time.Now()
		w.ledger.mu.Unlock()
	}
	if r.Service == "application" && status != http.StatusOK {
		w.ledger.mu.Lock()
		w.ledger.blame.called = time.Now()
		w.ledger.mu.Unlock()
	}
	switch {
	case r.Service == "table" && r.Method == http.MethodPut && done && strings.HasPrefix(r.Path, "clusters/"):
		_, holder, _ := strings.Cut(r.Body, `"holder":"`)
		if holder, _, _ = strings.Cut(holder, `"`); holder != "" && w.holders[holder] == "" {
			w.holders[holder] = r.Process
		}
		if w.held[r.Process] == nil {
			w.held[r.Process] = map[string]func() record{}
		}
		if w.holders[holder] == r.Process {
			w.held[r.Process][r.Path] = sync.OnceValue(func() record { return w.ledger.records.parse(r.Body) })
		}
	case r.Service == "table" || r.Method != http.MethodGet:
	case strings.Contains(r.Path, "skiptoken") || strings.Contains(r.Path, "continue="):
		if subject := r.subject(); status != http.StatusOK {
			w.known[subject] = reading{last: w.known[subject].before}
		}
	case status == http.StatusOK || status == http.StatusNotFound:
		subject := r.subject()
		w.known[subject] = reading{last: time.Now(), before: w.known[subject].last}
	}
}

// Sent enters a request as it leaves.
func (w *Wire) Sent(r Request) {
	if !r.Changes() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	node := r.after("/nodes/")
	if r.Method == http.MethodPatch && strings.Contains(r.Body, `"capacity"`) {
		w.ledger.MayRaise()
	}
	w.checkStored(r, node)
	w.checkKnown(r, node)
	w.ledger.checkNotForced(r)
}

// checkStored is invariant 3: stored before sent, by the holder of the lease.
func (w *Wire) checkStored(r Request, node string) {
	for _, read := range w.held[r.Process] {
		if stored := read(); r.Clock.Before(stored.Lease.Until) && stored.intends(r, node) {
			return
		}
	}
	path, _, _ := strings.Cut(r.Path, "?")
	w.ledger.Violate(3, "%s %s was not stored under its sender's lease before it was sent", r.Method, path)
}

// checkKnown is invariant 4: a change rests on whole answers, never on their absence.
func (w *Wire) checkKnown(r Request, node string) {
	need := func(what string, age time.Duration, subjects ...string) {
		if !slices.ContainsFunc(subjects, func(subject string) bool { return time.Since(w.known[subject].last) <= age }) {
			w.ledger.Violate(4, "%s without an answer about %s", what, subjects[0])
		}
	}
	a, registered := w.ledger.concerned(r, node)
	if a.Set == "" {
		return
	}
	set, instance := strings.ToLower(a.Set), strings.ToLower(a.Instance)
	switch verb := r.verb(); {
	case verb != "":
		what := verb + " of " + a.String()
		need(what, recent, set+"/"+instance, set+"/", "/"+instance, "/")
		if verb != "delete" {
			need(what, recent, set)
		}
		if registered && a.Role == "" && !a.unwatched && !slices.Contains(w.ledger.rules.Waived, 1) { // the API server may go down with a control plane
			need(what, recent, "pods/"+a.Node, "pods/")
		}
	case strings.Contains(r.Body, `"unschedulable":true`) && !a.disrupted && !a.proving() && !slices.Contains(w.ledger.rules.Waived, 2):
		// The survey that finds room comes some steps earlier. Without a budget there is no room to find.
		listingAge := 4 * recent
		if time.Since(w.known["leases/"].last) <= listingAge { // The nodes' leases stand in for a listing that Azure's quota does not allow.
			listingAge = max(listingAge, recent+pageRepaid*time.Duration(w.ledger.pages(a.Set)))
		}
		need("cordon of "+node, listingAge, set+"/", "/")
		need("cordon of "+node, 4*recent, "nodes/")
	case strings.Contains(r.Body, `"unschedulable":false`):
		need("release of "+node, recent, "nodes/"+node, "nodes/")
	}
}

// pageRepaid is the longest that scaleroll waits for each page of a listing, to leave two thirds of the quota to others.
const pageRepaid = 36 * time.Second

// pages returns how many pages a listing of the set has.
func (l *Ledger) pages(set string) int {
	const pageSize = 50
	l.mu.Lock()
	defer l.mu.Unlock()
	machines := 0
	for _, a := range l.machines {
		if a.Set == set && !a.Gone {
			machines++
		}
	}
	return (machines + pageSize - 1) / pageSize
}

// verb returns the request's last segment, if it is a disruptive call.
func (r Request) verb() string {
	path, _, _ := strings.Cut(strings.ToLower(r.Path), "?")
	if verb := path[strings.LastIndex(path, "/")+1:]; slices.Contains([]string{"deallocate", "manualupgrade", "reimage", "delete"}, verb) {
		return verb
	}
	return ""
}

// concerned returns the account of the machine that a change is for, and whether it has a node.
func (l *Ledger) concerned(r Request, node string) (account, bool) {
	set, instance := r.after("/virtualmachinescalesets/"), r.after("/virtualmachines/")
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, a := range l.machines {
		if name == node || strings.EqualFold(a.Set, set) && (strings.EqualFold(a.Instance, instance) || strings.Contains(r.Body, `["`+a.Instance+`"]`)) {
			_, registered := l.nodes[name]
			found := *a
			found.disrupted = a.disrupted || l.unaware(a.presumed)
			found.unwatched = a.unwatched || l.withoutKubernetes(a, l.offers[a.Set].guest.Image)
			return found, registered
		}
	}
	return account{}, false
}

package ledger

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestACordonRestsOnARecentListingOrInALargeSetOnTheLeases(t *testing.T) {
	const listing, nodes, leases = "/virtualMachineScaleSets/s/virtualMachines", "/api/v1/nodes", "/namespaces/kube-node-lease/leases"
	for name, c := range map[string]struct {
		machines int
		age      time.Duration
		reads    []string
		allowed  bool
	}{
		"a recent listing":              {2, time.Minute, []string{nodes}, true},
		"an old listing of a small set": {2, 5 * time.Minute, []string{nodes, leases}, false},
		"a large set with the leases":   {600, 5 * time.Minute, []string{nodes, leases}, true},
		"a large set without them":      {600, 5 * time.Minute, []string{nodes}, false},
		"older than the quota demands":  {600, 10 * time.Minute, []string{nodes, leases}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := New(Rules{})
			for i := range c.machines {
				l.Change(Machine{Set: "s", Instance: strconv.Itoa(i), Node: "node" + strconv.Itoa(i), Running: true})
			}
			wire := l.Wire()
			read := func(path string) { wire.Answered(Request{Method: http.MethodGet, Path: path}, http.StatusOK, true) }
			read(listing)
			time.Sleep(c.age)
			for _, path := range c.reads {
				read(path)
			}
			wire.Sent(Request{Service: "kubernetes", Method: http.MethodPatch, Path: nodes + "/node0", Body: `{"unschedulable":true}`})
			if unknown := func(v string) bool { return strings.HasPrefix(v, "invariant 4") }; slices.ContainsFunc(l.Violations(), unknown) == c.allowed {
				t.Errorf("%s: the ledger finds %v", name, l.Violations())
			}
		})
	}
}

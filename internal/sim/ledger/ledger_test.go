package ledger

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

// fleet is two healthy machines, whose nodes and stored records a test changes by hand.
type fleet struct {
	*Ledger
	nodes  []Node
	record string
}

var old, next = Guest{Image: "1"}, Guest{Image: "2"}

func (f *fleet) take(i int) {
	f.nodes[i].Cordoned, f.nodes[i].Excluded, f.nodes[i].Marked = true, true, true
	f.Observe(f.nodes)
}

func (f *fleet) release(i int) {
	f.nodes[i].Cordoned, f.nodes[i].Excluded, f.nodes[i].Marked = false, false, false
	f.Observe(f.nodes)
}

func (f *fleet) reimage(node string, to Guest, broken bool) {
	f.record = `{"flights":[{"set":{"name":"s"},"instance":"` + node + `","call":{"verb":"reimage","state":"Intended"}}]}`
	f.Call("reimage", node, to)
	f.Change(Machine{Set: "s", Instance: node, Node: node, Guest: to, Running: true, Broken: broken})
}

func TestEachPlantedFaultIsCaught(t *testing.T) {
	for name, c := range map[string]struct {
		story func(*fleet)
		want  string
	}{
		"none":            {func(f *fleet) { f.take(0); f.reimage("a", next, false); f.release(0); f.take(1) }, ""},
		"not cordoned":    {func(f *fleet) { f.reimage("a", next, false) }, "invariant 1"},
		"a pod is left":   {func(f *fleet) { f.take(0); f.nodes[0].Pods = []string{"p"}; f.reimage("a", next, false) }, "invariant 1"},
		"a disk is left":  {func(f *fleet) { f.take(0); f.nodes[0].Disks = []string{"d"}; f.reimage("a", next, false) }, "invariant 1"},
		"two at once":     {func(f *fleet) { f.take(0); f.take(1) }, "invariant 2"},
		"another is down": {func(f *fleet) { f.nodes[1].Ready = false; f.take(0) }, "invariant 2"},
		"not stored":      {func(f *fleet) { f.take(0); f.Call("reimage", "a", next) }, "invariant 3"},
		"stale Ready":     {func(f *fleet) { f.take(0); f.reimage("a", next, false); f.nodes[0].Alive = false; f.release(0) }, "invariant 5"},
		"already current": {func(f *fleet) { f.take(0); f.reimage("a", old, false) }, "invariant 6"},
		"reimaged twice":  {func(f *fleet) { f.take(0); f.reimage("a", next, false); f.reimage("a", next, false) }, "invariant 6"},
		"after a rollback": {func(f *fleet) {
			f.take(0)
			f.Asked(Ask{Command: "rollback"})(Answer{Status: http.StatusAccepted})
			f.reimage("a", old, false)
		}, "invariant 6"},
		"held up since before a rollback": {func(f *fleet) {
			f.take(0)
			f.Delayed(time.Minute)
			f.Asked(Ask{Command: "rollback"})(Answer{Status: http.StatusAccepted})
			f.reimage("a", old, false)
		}, ""},
		"protected": {func(f *fleet) {
			f.machines["a"].protected = time.Now().Add(-time.Minute)
			f.take(0)
			f.reimage("a", next, false)
		}, "invariant 6"},
		"bad image spread": {func(f *fleet) {
			f.take(0)
			f.reimage("a", next, true)
			f.release(0)
			f.take(1)
			f.reimage("b", next, true)
		}, "invariant 7"},
	} {
		f := &fleet{nodes: []Node{{Name: "a", Ready: true, Alive: true}, {Name: "b", Ready: true, Alive: true}}}
		f.Ledger = New(Rules{MaxUnavailable: 1, Look: func() []Node { return f.nodes }, Records: func() []string { return []string{f.record} }})
		for _, node := range f.nodes {
			f.Change(Machine{Set: "s", Instance: node.Name, Node: node.Name, Guest: old, Running: true})
		}
		f.Observe(f.nodes)
		c.story(f)
		if got := f.Violations(); len(got) != min(1, len(c.want)) || !strings.HasPrefix(strings.Join(got, ""), c.want) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}

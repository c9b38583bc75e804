package ledger

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"
)

// record is what the ledger reads of a stored cluster record.
type record struct {
	Lease    struct{ Until time.Time }
	Flights  []storedFlight
	Survey   struct{ Write intent }
	Shunning bool
	Requests []storedRequest
}

type storedRequest struct {
	Command   string
	Instances []string
}

type storedFlight struct {
	intent
	Instance, Node string
}

type intent struct {
	Set  struct{ Name string }
	Call struct{ Verb, State string }
}

func (i intent) pendingFor(set string) bool {
	return strings.EqualFold(i.Set.Name, set) && i.Call.State == "Intended"
}

// parser remembers the last record that it has read, since several checks read each, and a record can be large.
type parser struct {
	mu     sync.Mutex
	text   string
	record record
}

func (p *parser) parse(text string) record {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text != p.text {
		p.text, p.record = text, record{}
		_ = json.Unmarshal([]byte(text), &p.record) // what cannot be read holds no intent
	}
	return p.record
}

// intended reports whether a stored record has the intent for a call to a machine, as the call arrives.
func (l *Ledger) intended(records []string, m Machine, verb string) bool {
	for _, text := range records {
		for _, f := range l.records.parse(text).Flights {
			if f.pendingFor(m.Set) && f.Instance == m.Instance && f.Call.Verb == verb {
				return true
			}
		}
	}
	return false
}

// intends reports whether the record accounts for a change. node is the one that it names; an eviction names none, and needs some flight.
func (r record) intends(change Request, node string) bool {
	set := change.after("/virtualmachinescalesets/")
	switch {
	case set != "" && r.Survey.Write.pendingFor(set):
		return true
	case strings.Contains(change.Body, `"taints"`) && !strings.Contains(change.Body, `"annotations"`) && r.Shunning:
		return true
	case slices.ContainsFunc(r.Requests, func(req storedRequest) bool { return req.Command == "release" && slices.Contains(req.Instances, node) }):
		return true
	}
	return slices.ContainsFunc(r.Flights, func(f storedFlight) bool {
		return f.pendingFor(set) || set == "" && (node == "" || f.Node == node)
	})
}

// noteIntents enters the calls that a record intends. Whether such a call was sent may never be learnt.
func (l *Ledger) noteIntents(text string) {
	if !strings.Contains(text, `Intended"`) {
		return
	}
	r := l.records.parse(text)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range slices.Concat(r.Flights, []storedFlight{{intent: r.Survey.Write}}) {
		switch {
		case f.Call.State != "Intended":
		case f.Call.Verb == "pin" || f.Call.Verb == "raise":
			l.meantToWrite = time.Now()
		case f.Call.Verb != "start":
			for _, a := range l.machines {
				first := a.meant.Before(a.tookOff) || a.Plain && a.flight == nil && time.Since(a.meant) > 2*settling
				if f.pendingFor(a.Set) && f.Instance == a.Instance && first {
					a.meant = time.Now()
				}
			}
		}
	}
}

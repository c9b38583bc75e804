package state

import "testing"

func TestOnlyPollsAreNotWorthAWrite(t *testing.T) {
	stored := Record{Flights: []Flight{{VMID: "a"}, {VMID: "b"}}}
	for name, c := range map[string]struct {
		change func(*Record)
		same   bool
	}{
		"nothing":                 {func(*Record) {}, true},
		"the survey's poll":       {func(r *Record) { r.Survey.NotBefore = noon }, true},
		"each flight's poll":      {func(r *Record) { r.Flights[0].NotBefore, r.Flights[1].NotBefore = noon, earlier }, true},
		"the last flight's phase": {func(r *Record) { r.Flights[1].Phase = Draining }, false},
		"the flights' order":      {func(r *Record) { r.Flights[0], r.Flights[1] = r.Flights[1], r.Flights[0] }, false},
		"one flight fewer":        {func(r *Record) { r.Flights = r.Flights[:1] }, false},
		"the survey":              {func(r *Record) { r.Survey.Open = true }, false},
		"the record itself":       {func(r *Record) { r.Rolling = true }, false},
	} {
		next := stored.Clone()
		if c.change(&next); next.SameButForPolls(stored) != c.same || stored.SameButForPolls(next) != c.same {
			t.Errorf("after a change to %s, the records count as the same: %v", name, !c.same)
		}
	}
}

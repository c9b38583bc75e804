package store_test

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"scaleroll/internal/callout"
	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/host"
	"scaleroll/internal/sim/rig"
	"scaleroll/internal/status"
	"scaleroll/internal/store"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	queue := &host.MemoryQueue{}
	contract(t, store.Store{Table: &store.MemoryTable{}, Queue: queue}, queue)
}

// The account is empty, so this also shows that the table and the queue are made when they are missing.
func TestAzuriteKeepsTheContract(t *testing.T) {
	azurite := rig.StartAzurite(t)
	contract(t, azurite.Store, rig.Must(rig.Queues(azurite.Connection))(t)(store.QueueName))
}

func contract(t *testing.T, s store.Store, queue host.Queue) {
	ctx := t.Context()
	t.Run("of racing writes on one ETag, one lands", func(t *testing.T) {
		for range 3 { // the first round inserts
			rec := rig.Must(s.Load(ctx, "race"))(t)
			rec.WriteID = "id"
			var landed atomic.Int32
			var writers sync.WaitGroup
			for range 8 {
				writers.Go(func() {
					if _, err := s.Save(ctx, "RACE", rec); err == nil {
						landed.Add(1)
					} else if !fleet.IsKind(err, fleet.Conflict) {
						t.Error(err)
					}
				})
			}
			if writers.Wait(); landed.Load() != 1 {
				t.Errorf("%d writes landed", landed.Load())
			}
		}
	})

	t.Run("a row is written and deleted only on its ETag", func(t *testing.T) {
		const cluster, vm = "it's a/b#c?", `odd\id`
		rig.Check(t, s.PutRow(ctx, cluster, vm, state.Row{Node: "first"}))
		first := rig.Must(s.Row(ctx, cluster, vm))(t)
		rig.Check(t, s.PutRow(ctx, cluster, vm, first))
		if rows := rig.Must(s.Rows(ctx, cluster, nil))(t); len(rows) != 1 || rows[vm].Node != "first" || rows[vm].ETag != rig.Must(s.Row(ctx, cluster, vm))(t).ETag {
			t.Errorf("listed %+v", rows)
		}
		known := map[string]state.Row{vm: {Node: "outdated", ETag: first.ETag}, "gone": first}
		if rows := rig.Must(s.Rows(ctx, cluster, known))(t); len(rows) != 1 || rows[vm].Node != "first" {
			t.Errorf("with an earlier reading, listed %+v", rows)
		}
		late := []error{s.PutRow(ctx, cluster, vm, first), s.PutRow(ctx, cluster, vm, state.Row{}), s.DeleteRow(ctx, cluster, vm, first)}
		second := rig.Must(s.Row(ctx, cluster, vm))(t)
		rig.Check(t, s.DeleteRow(ctx, cluster, vm, second))
		for i, err := range append(late, s.PutRow(ctx, cluster, vm, second), s.DeleteRow(ctx, cluster, vm, second)) {
			if !fleet.IsKind(err, fleet.Conflict) {
				t.Errorf("late write %d got %v", i, err)
			}
		}
	})

	t.Run("a record can be as large as Azure allows, and no larger", func(t *testing.T) {
		rec := state.Record{WriteID: strings.Repeat("é€😀", 19_000)}
		rig.Must(s.Save(ctx, "large", rec))(t)
		if got := rig.Must(s.Records(ctx))(t)["large"]; got.Failure != nil || got.Value.WriteID != rec.WriteID {
			t.Errorf("it came back changed: %v", got.Failure)
		}
		if _, err := s.Save(ctx, "larger", state.Record{WriteID: incompressible(520_000)}); !fleet.IsKind(err, fleet.Rejected) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("history comes newest first, each entry once", func(t *testing.T) {
		at := time.Now()
		for _, sequence := range []uint64{1, 2, 3, 3, 4, 5} {
			rig.Check(t, s.Append(ctx, "prod", status.Entry{Sequence: sequence, Time: at.Add(time.Duration(sequence/2) * time.Second)}))
		}
		var pages [][]uint64
		for page := (status.History{}); len(pages) == 0 || page.Next != ""; {
			page, pages = rig.Must(s.History(ctx, "prod", page.Next, 2))(t), append(pages, nil)
			for _, entry := range page.Entries {
				pages[len(pages)-1] = append(pages[len(pages)-1], entry.Sequence)
			}
		}
		if fmt.Sprint(pages) != "[[5 4] [3 2] [1]]" {
			t.Errorf("got %v", pages)
		}
	})

	t.Run("pruning takes only old entries of one cluster, and no more than its limit", func(t *testing.T) {
		at := time.Now()
		for days := range 5 {
			for _, cluster := range []string{"pruned", "pruned2"} {
				rig.Check(t, s.Append(ctx, cluster, status.Entry{Time: at.AddDate(0, 0, -days)}))
			}
		}
		var got []int
		for _, before := range []time.Time{at.AddDate(-100, 0, 0), at.Add(-36 * time.Hour), at.Add(-36 * time.Hour), at.Add(-36 * time.Hour)} {
			got = append(got, rig.Must(s.Prune(ctx, "pruned", before, 2))(t))
		}
		left := rig.Must(s.History(ctx, "pruned", "", 9))(t).Entries
		if fmt.Sprint(got) != "[0 2 1 0]" || len(left) != 2 || !left[0].Time.Equal(at) || len(rig.Must(s.History(ctx, "pruned2", "", 9))(t).Entries) != 5 {
			t.Errorf("pruned %v, and left %+v", got, left)
		}
	})

	t.Run("deliveries come by receiver and oldest first, each once", func(t *testing.T) {
		at := time.Now()
		queue := func(cluster, receiver string, sequence int) error {
			_, err := s.PutDelivery(ctx, callout.Delivery{Receiver: receiver, Message: callout.Message{Cluster: cluster, Entry: status.Entry{Sequence: uint64(sequence), Time: at}}})
			return err
		}
		const each = 30 // which makes more than a page
		for i := range each {
			rig.Check(t, errors.Join(queue("Prod", "it's:a/b", each-1-i), queue("prod", "it's", i)))
		}
		rig.Check(t, errors.Join(queue("prod-eu", "a", 0), queue("prod2", "a", 0), queue("prodeu", "a", 0)))
		if err := queue("PROD", "it's", 0); !fleet.IsKind(err, fleet.Conflict) {
			t.Errorf("got %v", err)
		}
		rows := rig.Must(s.Deliveries(ctx, "prod"))(t)
		for i, d := range rows {
			if d.Message.Sequence != uint64(i%each) || d.Receiver != rows[i-i%each].Receiver {
				t.Errorf("row %d is %+v", i, d)
			}
		}
		rig.Check(t, s.DeleteDelivery(ctx, rows[0]))
		if all := rig.Must(s.Deliveries(ctx, ""))(t); len(rows) != 2*each || len(all) != 2*each+2 {
			t.Errorf("%d rows of %d", len(rows), len(all))
		}
	})

	t.Run("a list goes past the service's page of 1,000", func(t *testing.T) {
		for i := range 1010 {
			rig.Check(t, s.PutRow(ctx, "many", fmt.Sprint(i), state.Row{}))
		}
		if rows := rig.Must(s.Rows(ctx, "many", nil))(t); len(rows) != 1010 {
			t.Errorf("%d rows", len(rows))
		}
	})

	t.Run("a message is base64, and hidden for its delay", func(t *testing.T) {
		rig.Check(t, s.Enqueue(ctx, "later", time.Hour))
		rig.Check(t, s.Enqueue(ctx, "now", 0))
		messages := rig.Must(queue.Receive(ctx, 32, time.Hour))(t)
		if len(messages) != 1 || messages[0].Text != base64.StdEncoding.EncodeToString([]byte(`{"cluster":"now"}`)) {
			t.Fatalf("got %+v", messages)
		}
		rig.Check(t, queue.Release(ctx, messages[0], 0))
		if again := rig.Must(queue.Receive(ctx, 32, time.Hour))(t); len(again) != 1 || again[0].DequeueCount != 2 {
			t.Errorf("got %+v", again)
		}
	})
}

func incompressible(length int) (text string) {
	raw := make([]byte, length)
	_, _ = rand.Read(raw)
	return base64.StdEncoding.EncodeToString(raw)
}

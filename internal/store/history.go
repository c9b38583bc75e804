package store

import (
	"context"
	"fmt"
	"math"

	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
)

func historyKey(cluster, row string) Key { return Key{"history:" + keyPart(cluster), keyPart(row)} }

// Append adds an entry to the history. Its key follows from the entry, so a second attempt changes nothing.
func (s Store) Append(ctx context.Context, cluster string, entry status.Entry) error {
	// The table sorts upwards only, and people read the newest first.
	row := fmt.Sprintf("%019d-%020d", math.MaxInt64-entry.Time.UnixNano(), math.MaxUint64-entry.Sequence)
	if _, err := put(ctx, s.Table, historyKey(cluster, row), "", entry); !fleet.IsKind(err, fleet.Conflict) {
		return err
	}
	return nil
}

// History returns up to limit entries, newest first, from the cursor of an earlier page.
func (s Store) History(ctx context.Context, cluster, cursor string, limit int) (status.History, error) {
	entities, err := s.Table.List(ctx, historyKey(cluster, cursor), limit+1)
	if err != nil {
		return status.History{}, err
	}
	page := status.History{Entries: []status.Entry{}}
	if len(entities) > limit {
		entities, page.Next = entities[:limit], entities[limit-1].Row
	}
	for _, entity := range entities {
		entry, err := decode[status.Entry](entity)
		if err != nil {
			return status.History{}, err
		}
		page.Entries = append(page.Entries, entry)
	}
	return page, nil
}

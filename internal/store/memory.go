package store

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"

	"scaleroll/internal/fleet"
)

// MemoryTable is a Table for the demo and the tests. The zero value is empty and ready.
type MemoryTable struct {
	mu sync.Mutex
	// entities are held by partition, and then by row.
	entities map[string]map[string]Entity
	writes   int
}

// Get implements Table.
func (t *MemoryTable) Get(_ context.Context, key Key) (Entity, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return cmp.Or(t.entities[key.Partition][key.Row], Entity{Key: key}), nil
}

// List implements Table.
func (t *MemoryTable) List(_ context.Context, after Key, limit int) ([]Entity, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []Entity
	for row, entity := range t.entities[after.Partition] {
		if row > after.Row {
			found = append(found, entity)
		}
	}
	slices.SortFunc(found, func(a, b Entity) int { return cmp.Compare(a.Row, b.Row) })
	return found[:min(cmp.Or(limit, len(found)), len(found))], nil
}

// Put implements Table.
func (t *MemoryTable) Put(_ context.Context, entity Entity) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entities[entity.Partition][entity.Row].ETag != entity.ETag {
		return "", &fleet.Failure{Kind: fleet.Conflict, Doing: "write " + entity.String()}
	}
	if t.entities == nil {
		t.entities = map[string]map[string]Entity{}
	}
	if t.entities[entity.Partition] == nil {
		t.entities[entity.Partition] = map[string]Entity{}
	}
	t.writes++
	entity.ETag = strconv.Itoa(t.writes)
	t.entities[entity.Partition][entity.Row] = entity
	return entity.ETag, nil
}

// Delete implements Table.
func (t *MemoryTable) Delete(_ context.Context, key Key, etag string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stored, ok := t.entities[key.Partition][key.Row]; !ok || stored.ETag != etag {
		return &fleet.Failure{Kind: fleet.Conflict, Doing: "delete " + key.String()}
	}
	delete(t.entities[key.Partition], key.Row)
	return nil
}

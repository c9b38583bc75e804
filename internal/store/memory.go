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
	mu       sync.Mutex
	entities map[Key]Entity
	writes   int
}

// Get implements Table.
func (t *MemoryTable) Get(_ context.Context, key Key) (Entity, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return cmp.Or(t.entities[key], Entity{Key: key}), nil
}

// List implements Table.
func (t *MemoryTable) List(_ context.Context, after Key, limit int) ([]Entity, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var found []Entity
	for key, entity := range t.entities {
		if key.Partition == after.Partition && key.Row > after.Row {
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
	if t.entities[entity.Key].ETag != entity.ETag {
		return "", &fleet.Failure{Kind: fleet.Conflict, Doing: "write " + entity.String()}
	}
	if t.entities == nil {
		t.entities = map[Key]Entity{}
	}
	t.writes++
	entity.ETag = strconv.Itoa(t.writes)
	t.entities[entity.Key] = entity
	return entity.ETag, nil
}

// Delete implements Table.
func (t *MemoryTable) Delete(_ context.Context, key Key, etag string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stored, ok := t.entities[key]; !ok || stored.ETag != etag {
		return &fleet.Failure{Kind: fleet.Conflict, Doing: "delete " + key.String()}
	}
	delete(t.entities, key)
	return nil
}

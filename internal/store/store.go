// Package store keeps scaleroll's state in one table, and its continuations in one queue.
//
//	PartitionKey         RowKey             holds
//	clusters             cluster            the record, with the lease
//	instances:CLUSTER    vmId               the instance's hash
//	history:CLUSTER      inverted time      one entry, never changed
//	rosters:CLUSTER      scale set          the last listing of a large set
//	notices              cluster, receiver  one notice on its way
//	quarantine           ID of the version  its quarantine, or who lifted it
package store

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout/state"
)

// Format is the version of every row that this release writes.
const Format = state.Format

// Key addresses an entity.
type Key struct{ Partition, Row string }

// Entity is one row of the table. Data is JSON in ASCII.
type Entity struct {
	Key
	ETag   string
	Format int
	Data   string
}

// Table is the part of Table Storage that the Store needs. A write whose condition
// does not hold fails as a fleet.Conflict. No write is unconditional, and none is retried.
type Table interface {
	// Get returns an entity without an ETag if there is none.
	Get(ctx context.Context, key Key) (Entity, error)
	// List returns a partition's entities after a row key, in order. A limit of 0 means all.
	List(ctx context.Context, after Key, limit int) ([]Entity, error)
	// Put replaces the entity that has this ETag, or without one inserts it. It returns the new ETag.
	Put(ctx context.Context, entity Entity) (string, error)
	Delete(ctx context.Context, key Key, etag string) error
}

// Queue is the queue that triggers the step function.
type Queue interface {
	Send(ctx context.Context, message []byte, delay time.Duration) error
}

// Store gives the table and the queue their meaning.
type Store struct {
	Table Table
	Queue Queue
}

const recordPartition = "clusters"

// keyPart makes any name safe in a key, which may hold no / \ # ? or control character.
func keyPart(text string) string { return url.QueryEscape(strings.ToLower(text)) }

// name is the inverse of keyPart.
func name(part string) string {
	unescaped, _ := url.QueryUnescape(part) // a row that someone else has keyed is empty, and matches nothing
	return unescaped
}

func recordKey(cluster string) Key { return Key{recordPartition, keyPart(cluster)} }

func rowKey(cluster, vmID string) Key { return Key{"instances:" + keyPart(cluster), keyPart(vmID)} }

// Load returns the cluster's record, or the zero record.
func (s Store) Load(ctx context.Context, cluster string) (state.Record, error) {
	entity, err := s.Table.Get(ctx, recordKey(cluster))
	if err != nil || entity.ETag == "" {
		return state.Record{}, err
	}
	return decodeRecord(entity)
}

// Save writes the record on its ETag, and returns the new one.
func (s Store) Save(ctx context.Context, cluster string, rec state.Record) (string, error) {
	return put(ctx, s.Table, recordKey(cluster), rec.ETag, rec)
}

// Records returns every cluster's record.
func (s Store) Records(ctx context.Context) (map[string]state.Loaded, error) {
	entities, err := s.Table.List(ctx, Key{Partition: recordPartition}, 0)
	if err != nil {
		return nil, err
	}
	records := make(map[string]state.Loaded, len(entities))
	for _, entity := range entities {
		rec, err := decodeRecord(entity)
		records[name(entity.Row)] = state.Loaded{Value: rec, Failure: fleet.AsFailure(err)}
	}
	return records, nil
}

func decodeRecord(entity Entity) (state.Record, error) {
	rec, err := decode[state.Record](entity)
	if err != nil {
		return state.Record{}, err
	}
	if err := rec.Check(); err != nil {
		return state.Record{}, damaged(entity, err)
	}
	rec.Upgrade(entity.Format)
	rec.ETag = entity.ETag
	return rec, nil
}

// Rows returns the rows of a cluster's instances, by VMID.
// Known holds rows that were read earlier, or nothing. Those that are still as they were are not decoded again.
func (s Store) Rows(ctx context.Context, cluster string, known map[string]state.Row) (map[string]state.Row, error) {
	entities, err := s.Table.List(ctx, rowKey(cluster, ""), 0)
	if err != nil {
		return nil, err
	}
	rows := make(map[string]state.Row, len(entities))
	for _, entity := range entities {
		vmID := name(entity.Row)
		if row, ok := known[vmID]; ok && row.ETag == entity.ETag {
			rows[vmID] = row
		} else if rows[vmID], err = decodeRow(entity); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Row returns one instance's row, or the zero row.
func (s Store) Row(ctx context.Context, cluster, vmID string) (state.Row, error) {
	entity, err := s.Table.Get(ctx, rowKey(cluster, vmID))
	if err != nil || entity.ETag == "" {
		return state.Row{}, err
	}
	return decodeRow(entity)
}

func decodeRow(entity Entity) (state.Row, error) {
	row, err := decode[state.Row](entity)
	row.ETag = entity.ETag
	return row, err
}

// PutRow writes a row on its ETag.
func (s Store) PutRow(ctx context.Context, cluster, vmID string, row state.Row) error {
	_, err := put(ctx, s.Table, rowKey(cluster, vmID), row.ETag, row)
	return err
}

// DeleteRow deletes a row on its ETag.
func (s Store) DeleteRow(ctx context.Context, cluster, vmID string, row state.Row) error {
	return s.Table.Delete(ctx, rowKey(cluster, vmID), row.ETag)
}

// Message asks the step function to advance a cluster. The host copies a message's fields over
// its own metadata, so none may be named id, dequeueCount or sys.
type Message struct {
	Cluster string `json:"cluster"`
}

// Enqueue sends a Message that becomes visible after the delay.
func (s Store) Enqueue(ctx context.Context, cluster string, delay time.Duration) error {
	message, err := json.Marshal(Message{Cluster: cluster})
	if err != nil {
		return err
	}
	return s.Queue.Send(ctx, message, delay)
}

func (k Key) String() string { return fmt.Sprintf("table row %s/%s", k.Partition, k.Row) }

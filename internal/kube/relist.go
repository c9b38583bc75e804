package kube

import (
	"bytes"
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// While instances land, a rollout lists the same collections every few seconds, and nearly every item is as it was.
// Decoding those again would take most of the handler's time. So the client remembers what it made of each item's bytes.
// Every list still comes whole from the API server: nothing here can be stale.

// memo holds what was made of each item in the last list of a collection.
// Several lists share its values, so nobody may change them.
type memo[V any] struct {
	last atomic.Pointer[map[digest]*V]
}

// digest stands for an item's bytes. It has 128 bits, and its seeds are random, so no two items share one.
type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func digestOf(data []byte) digest {
	return digest{maphash.Bytes(seeds[0], data), maphash.Bytes(seeds[1], data)}
}

// item is a pointer to an API type.
type item[T any] interface {
	*T
	message
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// relist lists a whole collection, and converts those of its items that the last list did not have.
// It also returns the list's resource version.
func relist[T any, P item[T], V any](ctx context.Context, c *Client, group, resource string, known *memo[V], convert func(P) V) ([]*V, string, error) {
	var before map[digest]*V
	if last := known.last.Load(); last != nil {
		before = *last
	}
	now, values := make(map[digest]*V, len(before)), make([]*V, 0, len(before))
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	for next := ""; ; {
		page, err := c.rawPage(ctx, group, resource, next, buffer)
		if err != nil {
			return nil, "", c.classify("list "+resource, err)
		}
		for _, data := range page.Items {
			key := digestOf(data)
			value := before[key]
			if value == nil {
				object := P(new(T))
				if err := page.decode(data, object); err != nil {
					return nil, "", c.classify("list "+resource, err)
				}
				value = new(convert(object))
			}
			now[key], values = value, append(values, value)
		}
		if next = page.Metadata.Continue; next == "" {
			known.last.Store(&now)
			return values, page.Metadata.ResourceVersion, nil
		}
	}
}

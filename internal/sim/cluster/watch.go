package cluster

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// watchLag is how long a change takes to reach a watcher. Its odd end keeps events apart from other timers.
const watchLag = 30*time.Millisecond + 77*time.Nanosecond

// departure is the deletion of a pod, of which a watch from an earlier resource version has to tell.
type departure struct {
	pod     *pod
	at      time.Time
	version int
}

func (p *place) noteDeparture(gone *pod, version int) {
	p.departures = slices.DeleteFunc(p.departures, func(old departure) bool { return time.Since(old.at) > compaction })
	p.departures = append(p.departures, departure{gone, time.Now(), version})
}

// objects holds what a watch has seen, by UID.
type objects map[types.UID]shown

// serveWatch streams the changes to one node, or to its pods, until the caller leaves or the API server goes down.
// It is called under the lock, and gives that up while it waits.
func (c *Memory) serveWatch(w http.ResponseWriter, r *http.Request, resource string) {
	selector, err := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	if err != nil {
		refuse(w, r, apierrors.NewBadRequest(err.Error()))
		return
	}
	if slices.Contains(c.denied, "watch "+resource) {
		refuse(w, r, apierrors.NewForbidden(schema.GroupResource{Resource: resource}, "", nil))
		return
	}
	name, _ := selector.RequiresExactMatch(map[string]string{"pods": "spec.nodeName", "nodes": "metadata.name"}[resource])
	sent := objects{}
	if from, err := strconv.Atoi(r.URL.Query().Get("resourceVersion")); err == nil && resource == "pods" {
		for _, left := range c.place(name).departures {
			if left.version >= from {
				sent[left.pod.UID] = shown{object: left.pod.Pod}
			}
		}
	}

	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(http.StatusOK)
	for c.hasQuorum() && r.Context().Err() == nil {
		present := c.watched(resource, name)
		events := difference(sent, present)
		sent = present
		if c.watchers[name] == nil {
			c.watchers[name] = make(chan struct{})
		}
		changed := c.watchers[name]

		c.mu.Unlock()
		_ = http.NewResponseController(w).Flush() // A caller that has gone ends the context.
		time.Sleep(c.scaled(watchLag))
		_, _ = w.Write(events)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
			time.Sleep(time.Nanosecond) // The rest of this instant's changes belong to the same events.
		case <-r.Context().Done():
		}
		c.mu.Lock()
	}
}

func (c *Memory) watched(resource, name string) objects {
	present := objects{}
	p := c.places.get(name)
	switch {
	case p == nil:
	case resource == "pods":
		for _, pod := range p.pods {
			present[pod.UID] = pod.show()
		}
	case p.node != nil:
		present[p.node.UID] = p.shown.of(p.node)
	}
	return present
}

// difference returns the events that lead from one state to another.
func difference(before, after objects) []byte {
	var events bytes.Buffer
	send := func(kind watch.EventType, seen shown) {
		object := runtime.RawExtension{Raw: encode(&http.Request{}, seen.object).body[0]}
		_ = json.NewEncoder(&events).Encode(metav1.WatchEvent{Type: string(kind), Object: object}) // It is valid JSON.
	}
	for _, uid := range slices.Sorted(maps.Keys(before)) {
		if after[uid].object == nil {
			send(watch.Deleted, before[uid])
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(after)) {
		switch {
		case before[uid].object == nil:
			send(watch.Added, after[uid])
		case !bytes.Equal(before[uid].item, after[uid].item):
			send(watch.Modified, after[uid])
		}
	}
	return events.Bytes()
}

// orWatch serves a watch if the request is one, and otherwise the list.
func (c *Memory) orWatch(resource string, list http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") {
			c.serveWatch(w, r, resource)
		} else {
			list(w, r)
		}
	}
}

package kube

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"scaleroll/internal/fleet"
)

// watchFor is how long a node is watched before its pods are listed again. A connection can fall silent
// without an error, and this bounds how long that goes unnoticed.
const watchFor = time.Minute

// watches keeps the pods of the nodes that were read lately up to date. The zero value watches nothing.
type watches struct {
	mu sync.Mutex
	// launch runs a watch in the background. It is nil before Follow, and once the right to watch has been refused.
	launch  func(func(context.Context))
	changed func(node string)
	nodes   map[string]*mirror
}

// mirror is one watched node.
type mirror struct {
	// view has the pods as the watch has left them, and the node as it was when the watch began.
	view fleet.NodeView
	// open counts the watches that the API server has accepted: the node's and its pods'.
	open int
}

// Follow has the client watch each node that it reads from now on, until the context ends. changed is told of
// every change to such a node or its pods, and of the end of a watch. Without the right to watch, reads list as before.
func (c *Client) Follow(ctx context.Context, changed func(node string)) {
	c.watches.locked(func() {
		c.watches.launch = func(run func(context.Context)) { go run(ctx) }
		c.watches.changed, c.watches.nodes = changed, map[string]*mirror{}
	})
}

func (w *watches) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// fill gives a view its pods from the node's watch, and reports false if there is none to rely on.
func (w *watches) fill(node string, view *fleet.NodeView) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	m := w.nodes[node]
	if m == nil || m.open < 2 || slices.ContainsFunc(m.view.Pods, orphaned) {
		return false
	}
	view.Pods, view.DaemonSets, view.Watched = slices.Clone(m.view.Pods), m.view.DaemonSets, true
	return true
}

// watch begins to watch a node whose pods were listed at that resource version, unless it is watched already.
func (c *Client) watch(node string, view fleet.NodeView, version string) {
	w := &c.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.launch == nil || w.nodes[node] != nil {
		return
	}
	view.Pods = slices.Clone(view.Pods)
	m := &mirror{view: view}
	w.nodes[node] = m
	w.launch(func(ctx context.Context) {
		ctx, stop := context.WithTimeout(ctx, watchFor)
		var both sync.WaitGroup
		both.Go(func() {
			defer stop()
			c.stream(ctx, node, m, "pods", fields.OneTermEqualSelector("spec.nodeName", node), version)
		})
		both.Go(func() {
			defer stop()
			c.stream(ctx, node, m, "nodes", fields.OneTermEqualSelector("metadata.name", node), "")
		})
		both.Wait()
		w.locked(func() { delete(w.nodes, node) })
		w.changed(node)
	})
}

// stream applies one watch's events to the mirror, until the watch ends for whatever reason.
func (c *Client) stream(ctx context.Context, node string, m *mirror, resource string, selector fields.Selector, version string) {
	w := &c.watches
	request := c.untimed.Get().AbsPath(core).Resource(resource).MaxRetries(0).Param("watch", "true").Param("fieldSelector", selector.String())
	if version != "" {
		request.Param("resourceVersion", version)
	}
	events, err := request.Watch(ctx)
	if apierrors.IsForbidden(err) {
		w.locked(func() { w.launch = nil })
	}
	if err != nil {
		return
	}
	defer events.Stop()
	w.locked(func() { m.open++ })
	defer w.locked(func() { m.open-- })
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			return
		}
		news := false
		w.locked(func() { news = m.apply(event) })
		if news {
			w.changed(node)
		}
	}
}

// apply reports whether the event was news.
func (m *mirror) apply(event watch.Event) bool {
	switch object := event.Object.(type) {
	case *corev1.Node: // A watch without a resource version begins with the present state.
		return event.Type != watch.Added || m.view.Node == nil || m.view.Node.ResourceVersion != object.ResourceVersion
	case *corev1.Pod:
		i := slices.IndexFunc(m.view.Pods, func(known fleet.Pod) bool { return known.UID == string(object.UID) })
		switch {
		case event.Type == watch.Deleted && i >= 0:
			m.view.Pods = slices.Delete(m.view.Pods, i, i+1)
		case event.Type == watch.Deleted:
		case i >= 0:
			m.view.Pods[i] = pod(object, m.view.DaemonSets)
		default:
			m.view.Pods = append(m.view.Pods, pod(object, m.view.DaemonSets))
		}
		return true
	}
	return false
}

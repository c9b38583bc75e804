package kube

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"scaleroll/internal/fleet"
)

const (
	// viewsAtOnce bounds the calls that Views has under way.
	viewsAtOnce = 16
	// fewNodes is the most nodes whose pods are listed one node at a time. With etcd 3.4, or Kubernetes before 1.31,
	// each such list reads every pod of the cluster from etcd.
	fewNodes = 4
)

// Node reads one node with its pods, consistently.
func (c *Client) Node(ctx context.Context, name string) (fleet.NodeView, error) {
	views, errs := c.Views(ctx, []fleet.ViewRequest{{Name: name, Consistent: true}})
	return views[0], errs[0]
}

// Views reads nodes with their pods, and returns a view or an error for each request.
func (c *Client) Views(ctx context.Context, requests []fleet.ViewRequest) ([]fleet.NodeView, []error) {
	views := make([]fleet.NodeView, len(requests))
	nodeErrs, podErrs := make([]error, len(requests)), make([]error, len(requests))
	var calls errgroup.Group
	calls.SetLimit(viewsAtOnce)
	start := func(call func()) { calls.Go(func() error { call(); return nil }) }

	// The nodes come first: a list of pods that was made before the cordon was seen could lack one.
	heartbeats, heartbeatErrs := make([]time.Time, len(requests)), make([]error, len(requests))
	for i, request := range requests {
		start(func() { views[i].Node, nodeErrs[i] = c.oneNode(ctx, request.Name) })
		start(func() { heartbeats[i], heartbeatErrs[i] = c.heartbeat(ctx, request.Name) })
	}
	_ = calls.Wait() // The errors are in the slices.

	var unknown []int
	for i, request := range requests {
		if nodeErrs[i] == nil && (request.Consistent || !c.watches.fill(request.Name, &views[i])) {
			unknown = append(unknown, i)
		}
	}
	listFor := func(indexes ...int) {
		var nodes []string
		for _, i := range indexes {
			nodes = append(nodes, requests[i].Name)
		}
		listed, err := c.podsOn(ctx, nodes)
		byNode := fleet.PodsByNode(listed.pods)
		for _, i := range indexes {
			name := requests[i].Name
			views[i].Pods, views[i].DaemonSets, podErrs[i] = byNode[name], listed.daemonSets, err
			if err == nil && !requests[i].Consistent {
				c.watch(name, views[i], listed.version)
			}
		}
	}
	if len(unknown) > fewNodes {
		start(func() { listFor(unknown...) })
	} else {
		for _, i := range unknown {
			start(func() { listFor(i) })
		}
	}
	_ = calls.Wait() // The errors are in the slices.

	for i := range requests {
		if node := views[i].Node; node == nil || !node.Ready {
			heartbeatErrs[i] = nil
		} else if heartbeats[i].After(node.Heartbeat) {
			node.Heartbeat = heartbeats[i]
		}
		nodeErrs[i] = cmp.Or(nodeErrs[i], heartbeatErrs[i], podErrs[i])
	}
	return views, nodeErrs
}

// oneNode returns nil if there is no such node.
func (c *Client) oneNode(ctx context.Context, name string) (*fleet.Node, error) {
	var object corev1.Node
	found, err := c.get(ctx, "read node "+name, c.request("GET", core, "nodes").Name(name), &object)
	if !found {
		return nil, err
	}
	return new(node(&object)), nil
}

// heartbeat returns when the node's lease was renewed, or zero. A kubelet does that every 10 s, but repeats its status only every 5 min.
func (c *Client) heartbeat(ctx context.Context, node string) (time.Time, error) {
	var lease coordinationv1.Lease
	request := c.request("GET", coordination, "leases").Namespace(corev1.NamespaceNodeLease).Name(node)
	_, err := c.get(ctx, "read the lease of node "+node, request, &lease)
	if renewed := lease.Spec.RenewTime; renewed != nil {
		return renewed.UTC(), err
	}
	return time.Time{}, err
}

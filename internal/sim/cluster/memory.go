package cluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"scaleroll/internal/sim/ledger"
)

// reaction is how long a controller, the scheduler or a kubelet takes to act on another's write.
const reaction = 100 * time.Millisecond

// Memory is a whole cluster in memory: API server, controllers, scheduler and kubelets.
// Nothing in it ticks. Each part sleeps until a write concerns it, or its next change is due.
type Memory struct {
	machines
	// Ledger, if set, is told of every change to a node. Set it before Settle.
	Ledger *ledger.Ledger

	serial      int
	lives       map[string]int
	places      sorted[*place]
	pods        podList
	volumes     sorted[*volume]
	attachments sorted[*attachment]
	workloads   []*workload
	// copied is nil unless the cluster was restored from a Copy.
	copied *copied
	// pending are the pods without a node. stirred is true while the controllers and the scheduler are about to run.
	pending []*pod
	stirred bool
	// operated is true if some workload has an operator, which acts on changes to nodes and pods.
	operated bool
	// watchers holds a channel for each node that someone waits on, and under "" one for all.
	watchers map[string]chan struct{}

	// passwords holds the disk whose password k3s remembers for each node.
	passwords  map[string]string
	joinTokens []string

	token      string
	webhook    func(pod string, dryRun bool) string
	denied     []string
	handler    func() http.Handler
	pages      map[string]answer
	listed     int
	evictions  []string
	events     []corev1.Event
	eventNames map[string]bool
}

// NewMemory returns an empty cluster.
func NewMemory(options Options) *Memory {
	c := &Memory{
		machines: newMachines(options), lives: map[string]int{}, watchers: map[string]chan struct{}{},
		passwords: map[string]string{}, pages: map[string]answer{}, eventNames: map[string]bool{},
	}
	c.handler = sync.OnceValue(c.newHandler)
	c.changed = func(node string) {
		if p := c.place(node); !c.warm {
			c.tend(p)
		}
	}
	return c
}

// Settle starts the cluster, with the machines and workloads added so far as if they had been there for long.
func (c *Memory) Settle() {
	c.edit(func() {
		for _, p := range c.places {
			c.tendNode(p)
			c.tendPods(p)
		}
		c.control()
		for _, pod := range c.pods {
			if pod.bound = longAgo(); pod.workload.Runs > 0 { // a job has only just started its work
				pod.bound = time.Now().Add(-c.takes(pod.Pod, StartAnnotation, podStartTime))
			}
		}
		for _, p := range c.places {
			c.tend(p)
		}
		c.warm = false
		if c.operated {
			c.stir()
		}
		c.report()
	})
}

// Run stops the cluster when the context ends.
func (c *Memory) Run(ctx context.Context) {
	<-ctx.Done()
	c.mu.Stop()
}

func (c *Memory) edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func read[T any](c *Memory, get func() T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return get()
}

// stir lets the workloads' controllers and the scheduler act on a change.
func (c *Memory) stir() {
	if !c.stirred && !c.warm {
		c.stirred = true
		c.mu.At(time.Now().Add(c.scaled(reaction)), c.control)
	}
}

func (c *Memory) control() {
	c.stirred = false
	for _, w := range c.workloads {
		c.tendWorkload(w)
		c.operate(w)
	}
	c.pending = slices.DeleteFunc(c.pending, c.schedule)
	if c.copied != nil {
		c.controlCopied()
	}
}

func (c *Memory) report() {
	if c.Ledger != nil && !c.warm {
		c.Ledger.Observe(c.look())
	}
}

// Look describes the nodes for the ledger.
func (c *Memory) Look() []ledger.Node { return read(c, c.look) }

func (c *Memory) look() []ledger.Node {
	nodes := make([]ledger.Node, 0, len(c.places))
	for _, p := range c.places {
		if p.node != nil {
			nodes = append(nodes, c.describe(p))
		}
	}
	return nodes
}

func (c *Memory) touch(object metav1.Object) {
	c.serial++
	object.SetResourceVersion(strconv.Itoa(c.serial))
}

func (c *Memory) create(object metav1.Object) {
	c.touch(object)
	// The stored fixtures of earlier releases hold such UIDs, so the recipe must stay.
	c.lives[object.GetName()]++
	object.SetUID(types.UID(fmt.Sprintf("uid-%s-%d", object.GetName(), c.lives[object.GetName()])))
	object.SetCreationTimestamp(metav1.Now())
}

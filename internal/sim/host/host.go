// Package host stands in for the Azure Functions host. It follows the host's source,
// where that differs from its documentation, and has never been run beside a real one.
package host

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Worker is one life of the custom handler's process.
type Worker interface {
	http.RoundTripper
	Kill()
	Dead() <-chan struct{}
}

// Host runs one custom handler, and starts it again when it dies.
type Host struct {
	Manifest
	Launch func(context.Context) (Worker, error)
	// Queue opens a queue by name.
	Queue func(name string) Queue
	// Speedup shortens the timer, the polling and the delay after a failure.
	Speedup float64
	// Timer is true for the one host that holds the timer's lock.
	Timer bool
	// Triggers, if set, says whether the host serves a kind of trigger just now. A suspended machine serves none.
	Triggers func(kind string) bool
	// Offset delays its polls and its timer, so that two hosts never act in the same instant.
	Offset time.Duration
	// Report is told of what the real host would log as an error of the app's making.
	Report func(error)

	mu      sync.Mutex
	worker  Worker
	started chan struct{}
	running sync.WaitGroup
}

// invocations numbers the invocations of all hosts.
var invocations atomic.Uint64

// Start starts the handler and the triggers. They stop with the context; Wait waits for that.
func (h *Host) Start(ctx context.Context) {
	h.Speedup, h.started = cmp.Or(h.Speedup, 1), make(chan struct{})
	h.running.Go(func() { h.supervise(ctx) })
	for _, f := range h.Functions {
		switch {
		case f.Type == "queueTrigger":
			h.running.Go(func() { h.listen(ctx, f) })
		case f.Type == "timerTrigger" && h.Timer:
			h.running.Go(func() { h.tick(ctx, f) })
		}
	}
}

// Wait returns when the host has stopped.
func (h *Host) Wait() { h.running.Wait() }

// Kill kills the handler's process, with every invocation that it serves.
func (h *Host) Kill() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.worker != nil {
		h.worker.Kill()
	}
}

func (h *Host) supervise(ctx context.Context) {
	for ctx.Err() == nil {
		worker, err := h.Launch(ctx)
		if err != nil {
			if ctx.Err() == nil {
				h.Report(fmt.Errorf("start the handler: %w", err))
			}
			return
		}
		h.mu.Lock()
		h.worker = worker
		close(h.started)
		h.mu.Unlock()

		<-worker.Dead()
		h.mu.Lock()
		h.worker, h.started = nil, make(chan struct{})
		h.mu.Unlock()
		h.sleep(ctx, time.Second)
	}
}

// send passes a request to the handler, once one runs.
func (h *Host) send(r *http.Request) (*http.Response, error) {
	for {
		h.mu.Lock()
		worker, started := h.worker, h.started
		h.mu.Unlock()
		if worker != nil && isDead(worker) {
			runtime.Gosched() // supervise is about to notice. A request must not depend on which of the two comes first.
			continue
		}
		if worker != nil {
			r.Header.Set("X-Azure-Functions-InvocationId", fmt.Sprintf("00000000-0000-4000-8000-%012d", invocations.Add(1)))
			r.Header.Set("User-Agent", "Azure-Functions-Host/4.1037.0")
			return worker.RoundTrip(r)
		}
		select {
		case <-started:
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

func isDead(worker Worker) bool {
	select {
	case <-worker.Dead():
		return true
	default:
		return false
	}
}

// invoke sends an envelope, and returns an error if the invocation failed.
func (h *Host) invoke(ctx context.Context, f Function, data json.RawMessage, metadata map[string]json.RawMessage) error {
	metadata["sys"] = fmt.Appendf(nil, `{"MethodName":%q,"UtcNow":%q}`, f.Name, time.Now().UTC().Format(time.RFC3339Nano))
	body, err := json.Marshal(map[string]map[string]json.RawMessage{"Data": {f.Parameter: data}, "Metadata": metadata})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1/"+f.Name, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")

	// The handler gets no warning of the timeout.
	timeout := time.AfterFunc(h.Timeout, func() {
		h.Report(fmt.Errorf("function %s ran into functionTimeout", f.Name))
		h.Kill()
	})
	defer timeout.Stop()
	response, err := h.send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return errors.New(response.Status)
	}
	var result *struct{}
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil || result == nil || !strings.Contains(response.Header.Get("Content-Type"), "json") {
		h.Report(fmt.Errorf("function %s answered without a JSON object, on which the real host hangs", f.Name))
	}
	return nil
}

func (h *Host) tick(ctx context.Context, f Function) {
	var seconds time.Duration
	if _, err := fmt.Sscanf(f.Schedule, "*/%d * * * * *", &seconds); err != nil {
		h.Report(fmt.Errorf("schedule %q: the stand-in host knows only every so many seconds", f.Schedule))
		return
	}
	time.Sleep(h.Offset)
	for h.sleep(ctx, seconds*time.Second) {
		if !h.serves(f) {
			continue
		}
		// A failed run is not tried again.
		_ = h.invoke(ctx, f, []byte(`{"Schedule":{"AdjustForDST":true},"ScheduleStatus":null,"IsPastDue":false}`), map[string]json.RawMessage{})
	}
}

func (h *Host) serves(f Function) bool { return h.Triggers == nil || h.Triggers(f.Type) }

func (h *Host) scaled(d time.Duration) time.Duration { return time.Duration(float64(d) / h.Speedup) }

// sleep reports false if the context ended first.
func (h *Host) sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(h.scaled(d)):
		return true
	}
}

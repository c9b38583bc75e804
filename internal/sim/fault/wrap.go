package fault

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"time"

	"scaleroll/internal/fleet"
	"scaleroll/internal/store"
)

// Server is a service that answers in process.
type Server struct {
	Service string
	http.Handler
}

// Transport returns the process's network. It has the servers, by host:port or :port, and reaches nothing else.
func (p *Process) Transport(servers map[string]Server) http.RoundTripper {
	return transport{p, servers}
}

type transport struct {
	process *Process
	servers map[string]Server
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	server, ok := t.servers[r.URL.Host]
	if !ok {
		server, ok = t.servers[":"+r.URL.Port()]
	}
	if !ok {
		return nil, fmt.Errorf("the simulated network has no host %s", r.URL.Host)
	}
	if r.URL.Query().Has("watch") {
		return t.watch(r, server)
	}
	var body bytes.Buffer
	if r.Body != nil {
		if _, err := body.ReadFrom(r.Body); err != nil {
			return nil, err
		}
	}
	recorder := &sharingRecorder{ResponseRecorder: httptest.NewRecorder()}
	arriving := r.Clone(context.WithoutCancel(r.Context()))
	arriving.Host, arriving.Body = r.URL.Host, io.NopCloser(bytes.NewReader(body.Bytes()))
	call := Call{Service: server.Service, Method: r.Method, Path: r.URL.RequestURI(), Body: body.String()}
	effect, err := t.process.pass(r.Context(), call, func() int {
		server.ServeHTTP(recorder, arriving)
		return recorder.Code
	})
	if err != nil {
		return nil, err
	}
	if effect.Status != 0 {
		answerInstead(recorder.ResponseRecorder, server.Service, effect)
	}
	response := recorder.Result()
	if response.Request = r; recorder.shared != nil {
		response.Body = io.NopCloser(&recorder.shared)
	}
	return response, nil
}

// sharingRecorder can pass a long answer on without copying it.
type sharingRecorder struct {
	*httptest.ResponseRecorder
	shared net.Buffers
}

// Share takes the whole body, whose bytes must never change.
func (w *sharingRecorder) Share(body net.Buffers) { w.shared = slices.Clone(body) }

// CancelRequest keeps client-go from warning that it cannot cancel one. The request's context does that.
func (transport) CancelRequest(*http.Request) {}

func answerInstead(w *httptest.ResponseRecorder, service string, effect Effect) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Ms-Request-Id", "injected-request")
	if effect.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(effect.RetryAfter.Seconds())))
	}
	w.WriteHeader(effect.Status)
	if service == Kubernetes {
		fmt.Fprintf(w.Body, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q,"message":"injected"}`, effect.Status, effect.Code)
	} else {
		fmt.Fprintf(w.Body, `{"error":{"code":%q,"message":"injected"}}`, effect.Code)
	}
}

// token matches a request's token, which follows from random IDs.
var token = regexp.MustCompile(`token\\*":\\*"[^"]*`)

// Serve returns the handler as the process runs it: each invocation begins in a nanosecond of its own.
func (p *Process) Serve(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Body != nil {
			body, _ := io.ReadAll(r.Body) // it is in memory
			r.Body = io.NopCloser(bytes.NewReader(body))
			time.Sleep(p.injector.jitter(p.injector.Luck(r.URL.Path, token.ReplaceAllString(string(body), ""))))
		}
		handler.ServeHTTP(w, r)
	})
}

// Store returns the store as the process reaches it.
func (p *Process) Store(s store.Store) *store.Store {
	return &store.Store{Table: storage{p, s}, Queue: storage{p, s}}
}

type storage struct {
	process *Process
	inner   store.Store
}

// through makes one call to the table or the queue.
func through[T any](ctx context.Context, p *Process, call Call, do func() (T, error)) (none T, err error) {
	var result T
	var resultErr error
	effect, err := p.pass(ctx, call, func() int {
		if result, resultErr = do(); resultErr != nil {
			return http.StatusPreconditionFailed
		}
		return http.StatusOK
	})
	switch {
	case err != nil:
		return none, err
	case effect.Status != 0:
		return none, &fleet.Failure{Kind: fleet.KindOfStatus(effect.Status), Doing: "reach the " + call.Service, Code: effect.Code}
	}
	return result, resultErr
}

func tableCall(method string, key store.Key, body string) Call {
	return Call{Service: Table, Method: method, Path: key.Partition + "/" + key.Row, Body: body}
}

func (s storage) Get(ctx context.Context, key store.Key) (store.Entity, error) {
	return through(ctx, s.process, tableCall("GET", key, ""), func() (store.Entity, error) { return s.inner.Table.Get(ctx, key) })
}

func (s storage) List(ctx context.Context, after store.Key, limit int) ([]store.Entity, error) {
	return through(ctx, s.process, tableCall("LIST", after, ""), func() ([]store.Entity, error) { return s.inner.Table.List(ctx, after, limit) })
}

func (s storage) Put(ctx context.Context, entity store.Entity) (string, error) {
	return through(ctx, s.process, tableCall("PUT", entity.Key, entity.Data), func() (string, error) { return s.inner.Table.Put(ctx, entity) })
}

func (s storage) Delete(ctx context.Context, key store.Key, etag string) error {
	_, err := through(ctx, s.process, tableCall("DELETE", key, ""), func() (bool, error) { return true, s.inner.Table.Delete(ctx, key, etag) })
	return err
}

func (s storage) Send(ctx context.Context, message []byte, delay time.Duration) error {
	call := Call{Service: Queue, Method: "POST", Body: string(message)}
	_, err := through(ctx, s.process, call, func() (bool, error) { return true, s.inner.Queue.Send(ctx, message, delay) })
	return err
}

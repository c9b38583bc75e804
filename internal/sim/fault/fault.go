// Package fault stands between a handler and the services that it calls, and makes calls go wrong.
package fault

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

// The services that a handler calls.
const (
	Azure       = "azure"
	Kubernetes  = "kubernetes"
	Application = "application"
	Table       = "table"
	Queue       = "queue"
)

// Call is one request from a handler.
type Call struct {
	At      time.Time
	Service string
	Method  string
	// Path has the query too. For the table it is partition/row.
	Path string
	Body string
}

// Is reports whether the call has that service and method, and each of the texts in its path or body.
func (c Call) Is(service, method string, texts ...string) bool {
	lacks := func(text string) bool { return !strings.Contains(c.Path, text) && !strings.Contains(c.Body, text) }
	return c.Service == service && c.Method == method && !slices.ContainsFunc(texts, lacks)
}

// Effect is what happens to a call. The zero value lets it through.
type Effect struct {
	// Drop keeps the call from arriving, and LoseReply its answer.
	Drop, LoseReply bool
	// Kill ends the handler's process: before the call with Drop, and otherwise after it.
	Kill bool
	// Freeze stops the whole process, with the call made and its answer unread.
	Freeze time.Duration
	// Late delivers the call only when the channel is closed. Its sender sees a lost reply.
	Late <-chan struct{}
	// Status, if set, is answered with Code and RetryAfter in the service's place.
	Status     int
	Code       string
	RetryAfter time.Duration
}

// Rule gives a call its effect. It runs before the call, and may change the world.
type Rule func(Call) Effect

// Injector holds the rules for every process of a simulation.
type Injector struct {
	// Latency is how long each call takes to arrive.
	Latency time.Duration

	mu    sync.Mutex
	rules []*Rule
	calls []Call
}

// Add adds a rule, and returns the function that removes it. The first rule with an effect wins.
func (in *Injector) Add(rule Rule) (remove func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.rules = append(in.rules, &rule)
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.rules = slices.DeleteFunc(slices.Clone(in.rules), func(other *Rule) bool { return other == &rule })
	}
}

// Once applies a rule to the first call that matches. The channel is closed when that has happened.
func (in *Injector) Once(matches func(Call) bool, rule Rule) <-chan struct{} {
	first, done := make(chan struct{}, 1), make(chan struct{})
	first <- struct{}{}
	in.Add(func(call Call) Effect {
		if !matches(call) {
			return Effect{}
		}
		select {
		case <-first:
			defer close(done)
			return rule(call)
		default:
			return Effect{}
		}
	})
	return done
}

// Calls returns every call so far that matches.
func (in *Injector) Calls(matches func(Call) bool) []Call {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.calls), func(call Call) bool { return !matches(call) })
}

func (in *Injector) effect(call Call) Effect {
	in.mu.Lock()
	call.At = time.Now()
	in.calls = append(in.calls, call)
	rules := in.rules
	in.mu.Unlock()
	for _, rule := range rules {
		if effect := (*rule)(call); effect != (Effect{}) {
			return effect
		}
	}
	return Effect{}
}

// Process is one life of a handler. Once it is dead, none of its calls arrives.
type Process struct {
	injector *Injector
	life     context.Context
	// Kill ends the process.
	Kill func()

	mu     sync.Mutex
	thawAt time.Time
}

// Spawn starts a process that lives no longer than the context.
func (in *Injector) Spawn(ctx context.Context) *Process {
	p := &Process{injector: in}
	p.life, p.Kill = context.WithCancel(ctx)
	return p
}

// Life ends when the process dies.
func (p *Process) Life() context.Context { return p.life }

var errBroken = errors.New("connection reset by the simulator")

// pass takes a call through the rules. If the effect has a Status, deliver is not called.
func (p *Process) pass(ctx context.Context, call Call, deliver func()) (Effect, error) {
	p.thaw()
	time.Sleep(p.injector.Latency)
	if err := errors.Join(p.life.Err(), ctx.Err()); err != nil {
		return Effect{}, err
	}

	effect := p.injector.effect(call)
	switch {
	case effect.Late != nil:
		go func() {
			<-effect.Late
			deliver()
		}()
	case !effect.Drop && effect.Status == 0:
		deliver()
	}
	if effect.Kill {
		p.Kill()
	}
	if effect.Freeze > 0 {
		p.mu.Lock()
		p.thawAt = time.Now().Add(effect.Freeze)
		p.mu.Unlock()
	}
	p.thaw()
	if effect.Drop || effect.LoseReply || effect.Late != nil || p.life.Err() != nil {
		return effect, errBroken
	}
	return effect, nil
}

func (p *Process) thaw() {
	p.mu.Lock()
	frozen := time.Until(p.thawAt)
	p.mu.Unlock()
	if frozen > 0 {
		select {
		case <-time.After(frozen):
		case <-p.life.Done():
		}
	}
}

package scenario_test

import (
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/report"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/status"
	"scaleroll/internal/store"
)

var showLog = flag.Bool("log", false, "print the app's whole log, in place of the decisions that a failing scenario prints")

// Thousands of small worlds make garbage and keep little, so collecting it less often saves a fifth of the time.
func init() { debug.SetGCPercent(800) }

// world is a scenario.World on the injected clock, with a test's conveniences.
type world struct {
	*scenario.World
	t    *testing.T
	spec scenario.Spec
	log  *lockedBuffer
	*witness
}

type lockedBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.String()
}

// workers is a cluster of n nodes on 'latest', with a DaemonSet and a Deployment under a budget.
func workers(n int) scenario.Spec {
	return scenario.Spec{
		Sets:      []arm.Spec{{Name: "workers", Capacity: n}},
		Workloads: []cluster.Workload{{Name: "cni", Kind: "DaemonSet"}, {Name: "web", Replicas: n, MinAvailable: n - 1}},
		PageSize:  4,
	}
}

// pinned is workers with a model that names version 1.0.0.
func pinned(n int) scenario.Spec {
	spec := workers(n)
	spec.Sets[0].Image.Version = "1.0.0"
	return spec
}

func withPolicy(spec scenario.Spec, policy string) scenario.Spec {
	spec.Policy = policy
	return spec
}

func withWorkload(spec scenario.Spec, workloads ...cluster.Workload) scenario.Spec {
	spec.Workloads = append(spec.Workloads, workloads...)
	return spec
}

func node(i int) string { return fmt.Sprintf("workers%06d", i) }

// simulate runs a story in a world that scaleroll has looked at once.
func simulate(t *testing.T, spec scenario.Spec, story func(world)) {
	t.Helper()
	simulateFrom(t, spec, func(world) {}, story)
}

// simulateFrom lets prepare change the world before scaleroll starts. No story may break an invariant or leak a secret.
func simulateFrom(t *testing.T, spec scenario.Spec, prepare, story func(world)) {
	t.Helper()
	t.Parallel()
	play(t, spec, prepare, story)
}

func play(t *testing.T, spec scenario.Spec, prepare, story func(world)) {
	t.Helper()
	perform(t, spec, prepare, story, func(w world) {
		for _, finding := range w.findings() {
			w.t.Error(finding)
		}
		w.checkMessages()
		switch {
		case *showLog:
			w.t.Log("\n" + w.log.String())
		case w.t.Failed():
			w.t.Log("The decisions that led here (-args -log prints the whole log):\n" + abridge(w.decisions()))
		}
	})
}

// perform runs a story on the injected clock, stops the world, and leaves it to judge.
func perform(t *testing.T, spec scenario.Spec, prepare, story, judge func(world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := world{t: t, spec: spec, log: &lockedBuffer{}, witness: &witness{}}
		spec.Log, spec.Overheard = w.log, true
		w.World = scenario.New(spec)
		w.Deaf.Store(true)
		w.Kube.Settle()
		w.audit()
		prepare(w)
		w.Deaf.Store(false)
		w.Start(t.Context())
		defer func() {
			w.Close()
			time.Sleep(time.Hour) // for the simulator's last timers
			judge(w)
		}()
		time.Sleep(time.Minute)
		story(w)
	})
}

// secrets may reach no log, row or reply. An operation's signature is one too, but a row has to keep it.
var secrets = []string{arm.Token, scenario.KubeToken, scenario.Claim, "key-of-"}

// findings returns the broken invariants, and the secrets that were logged or stored.
func (w world) findings() []string {
	findings := w.Ledger.Violations()
	log := w.log.String()
	if strings.Contains(log, arm.Signature[:40]) {
		findings = append(findings, "the log holds an operation's signature")
	}
	for _, secret := range secrets {
		stored := func(c fault.Call) bool { return strings.Contains(c.Body, secret) }
		if strings.Contains(log, secret) || len(w.Faults.Calls(stored)) > 0 {
			findings = append(findings, fmt.Sprintf("%q was logged, stored or sent on", secret))
		}
	}
	return findings
}

func (w world) set() *arm.Set { return w.Sets[0] }

func (w world) status() status.Cluster {
	w.t.Helper()
	s := get[status.Cluster](w, "")
	w.hear(s)
	return s
}

// get reads a route below the cluster's. A handler that has just been killed is asked again.
func get[T any](w world, path string) T {
	w.t.Helper()
	var value T
	var err error
	for range 30 {
		if value, err = scenario.Get[T](w.t.Context(), w.Client, "clusters/"+w.Name()+path); err == nil {
			return value
		}
		time.Sleep(time.Second)
	}
	w.t.Fatal(err)
	return value
}

func (w world) post(command, body string) {
	w.t.Helper()
	if response := w.Do(w.t.Context(), http.MethodPost, "clusters/"+w.Name()+"/"+command, body); response.Code != http.StatusAccepted {
		w.t.Fatalf("%s: %d %s", command, response.Code, response.Body)
	}
}

// record reads the table behind the app's back.
func (w world) record() state.Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	if entity, _ := w.Table.Get(w.t.Context(), store.Key{Partition: "clusters", Row: w.Name()}); entity.ETag != w.last.ETag {
		var err error
		if w.last, err = (store.Store{Table: w.Table}).Load(w.t.Context(), w.Name()); err != nil {
			w.t.Error(err)
		}
	}
	return w.last
}

func (w world) rows() map[string]state.Row {
	rows, err := store.Store{Table: w.Table}.Rows(w.t.Context(), w.Name(), nil)
	if err != nil {
		w.t.Error(err)
	}
	byInstance := map[string]state.Row{}
	for _, row := range rows {
		byInstance[row.Instance] = row
	}
	return byInstance
}

func (w world) until(what string, holds func() bool) {
	w.t.Helper()
	w.poll(what, time.Second, holds)
}

func (w world) poll(what string, every time.Duration, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(3 * time.Hour); !holds(); time.Sleep(every) {
		if time.Now().After(deadline) {
			w.t.Fatalf("no %s within 3 h; the status is %+v", what, w.status())
		}
	}
}

func (w world) awaitChannel(happened <-chan struct{}) {
	w.t.Helper()
	select {
	case <-happened:
	case <-time.After(3 * time.Hour):
		w.t.Fatalf("the expected call was never made; the status is %+v", w.status())
	}
}

// await waits for a reason, and checks the state that goes with it and the message.
func (w world) await(state status.State, reason status.Reason, inMessage ...string) status.Cluster {
	w.t.Helper()
	var s status.Cluster
	w.until(fmt.Sprintf("%s/%s", state, reason), func() bool {
		if s = report.Status(w.record(), policy.Cluster{}); s.State != state || s.Reason != reason {
			return false
		}
		s = w.status()
		return s.State == state && s.Reason == reason
	})
	w.mentions(s.Message, inMessage...)
	return s
}

func (w world) mentions(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Errorf("%q does not mention %q", text, part)
		}
	}
}

// awaitPhase waits for any instance to be in a phase.
func (w world) awaitPhase(phase state.Phase) {
	w.t.Helper()
	w.poll("instance in "+string(phase), 50*time.Millisecond, func() bool { // a phase can be as short as a few calls
		return slices.ContainsFunc(w.record().Flights, func(f state.Flight) bool { return f.Phase == phase })
	})
}

// finishes waits for the rollout that the story has set off, and checks what it left behind.
func (w world) finishes(version string) {
	w.t.Helper()
	time.Sleep(30 * time.Second)
	s := w.await(status.Idle, status.UpToDate)
	for _, set := range s.ScaleSets {
		equal(w, "current instances of "+set.Name, set.Total, set.Current)
	}
	for _, m := range w.Ledger.Machines() {
		if !strings.HasSuffix(m.Guest.Image, version) || !m.Running {
			w.t.Errorf("%s runs %s (powered: %t), want %s", m, m.Guest.Image, m.Running, version)
		}
	}
	equal(w, "nodes still held", nil, w.Ledger.Leftovers())
	equal(w, "nodes still tainted", nil, w.Ledger.Tainted())
}

// calls returns "verb instance" for each of scaleroll's calls with those verbs.
func (w world) calls(verbs ...string) (calls []string) {
	for _, call := range w.Ledger.Calls(verbs...) {
		calls = append(calls, call.Verb+" "+strings.TrimPrefix(call.Machine, "workers/"))
	}
	return calls
}

// reimaged checks which instances were reimaged, in order.
func (w world) reimaged(instances ...string) {
	w.t.Helper()
	var got []string
	for _, call := range w.calls("reimage") {
		got = append(got, strings.TrimPrefix(call, "reimage "))
	}
	equal(w, "reimaged instances", instances, got)
}

// untouched checks that scaleroll changes nothing in Azure or Kubernetes, now or in the next half hour.
func (w world) untouched() {
	w.t.Helper()
	time.Sleep(30 * time.Minute)
	for _, call := range w.Faults.Calls(isChange) {
		w.t.Errorf("unexpected change: %s %s", call.Method, call.Path)
	}
}

func isChange(c fault.Call) bool { return request(c).Changes() }

// isMark leaves out the soft taint, which takes no node out of service.
func isMark(c fault.Call) bool {
	return isChange(c) && (!strings.Contains(c.Body, `"taints"`) || strings.Contains(c.Body, "scaleroll/marks"))
}

func azurePost(text string) func(fault.Call) bool {
	return func(c fault.Call) bool { return c.Is(fault.Azure, http.MethodPost, text) }
}

func nodePatch(text string) func(fault.Call) bool {
	return func(c fault.Call) bool { return isMark(c) && c.Is(fault.Kubernetes, http.MethodPatch, text) }
}

// The bodies of the patches that cordon and uncordon.
const (
	cordon   = `"unschedulable":true`
	uncordon = `"scaleroll/owner":null`
)

func effect(e fault.Effect) fault.Rule { return func(fault.Call) fault.Effect { return e } }

// meanwhile changes the world just before a call arrives.
func meanwhile(do func()) fault.Rule {
	return func(fault.Call) fault.Effect { do(); return fault.Effect{} }
}

// always gives every matching call an effect.
func always(matches func(fault.Call) bool, e fault.Effect) fault.Rule {
	return func(c fault.Call) fault.Effect {
		if matches(c) {
			return e
		}
		return fault.Effect{}
	}
}

func equal[T any](w world, what string, want, got T) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func planned(rolls []status.PlannedRoll) (instances []string) {
	for _, roll := range rolls {
		instances = append(instances, roll.Instance.Instance)
	}
	return instances
}

// reconfigure gives the cluster another policy, and the mode auto.
func (w world) reconfigure(policy string) {
	w.spec.Mode, w.spec.Policy = "auto", policy
	if w.spec.Sets == nil {
		w.spec.Sets = workers(0).Sets
	}
	w.Configure("SCALEROLL_CONFIG", w.spec.Config())
}

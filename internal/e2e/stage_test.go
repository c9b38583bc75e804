package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
	"scaleroll/internal/sim/host"
	"scaleroll/internal/sim/ledger"
	"scaleroll/internal/sim/rig"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/status"
)

const (
	root    = "../.."
	speedup = 10
	nodes   = 4
)

// stage is four nodes with a Deployment under a budget, and the built app watching them.
type stage struct {
	scenario.Fleet
	scenario.Client
	t       *testing.T
	plane   *rig.ControlPlane
	azurite rig.Azurite
	ledger  *ledger.Ledger
	hosts   []*host.Host
	output  output

	// after, if set, runs when a call from the app has been served and its answer has not left yet.
	after atomic.Pointer[func(*http.Request)]
	// fewestReady is the least number of the Deployment's pods that were ever ready.
	fewestReady atomic.Int32
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type staging struct {
	// policy has a canarySoak of one second unless it names one. mode defaults to auto.
	policy, mode string
	// role is the app's in the template. It defaults to the least that the scale set and the policy need.
	role string
	// hosts is the number of handler processes. Each is sent every event.
	hosts int
	// serve, if set, starts the app in place of any host, and returns the way to its API.
	serve func(s *stage, settings map[string]string) http.Handler
	// set is what the scale set has besides its name and size, such as a pinned Image.Version, and waived what the policy gives up.
	set    arm.Spec
	waived []int
}

func (with staging) complete() staging {
	with.set.Name, with.set.Capacity = "workers", nodes
	if !strings.Contains(with.policy, "canarySoak") {
		with.policy = strings.TrimPrefix(with.policy+", canarySoak: 1s", ", ")
	}
	if with.set.Flexible || strings.Contains(with.policy, "strategy: surge") || strings.Contains(with.policy, "manageImage: true") {
		with.role = cmp.Or(with.role, "manage")
	}
	with.role = cmp.Or(with.role, "roll")
	return with
}

func newStage(t *testing.T, with staging) *stage {
	t.Parallel()
	with = with.complete()
	rights := arm.NewAuthorizer(scenario.Assignments(rig.Roles(t), with.role)...)
	s := &stage{t: t, plane: rig.StartControlPlane(t), azurite: rig.StartAzurite(t)}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup

	kubelets := cluster.NewKubelets(s.plane.Admin, cluster.Options{Speedup: 2 * speedup})
	look := func() []ledger.Node {
		found, err := kubelets.Look(context.WithoutCancel(ctx))
		if err != nil {
			t.Error(err)
		}
		return found
	}
	s.ledger = ledger.New(ledger.Rules{MaxUnavailable: 1, Waived: with.waived, Look: look, Records: func() []string { return scenario.Records(s.azurite.Store.Table) }})
	s.Fleet = scenario.NewFleet(arm.Options{
		Speedup: speedup, PageSize: 3, Guests: kubelets, Ledger: s.ledger,
		Times: arm.Times{
			Deallocate: 5 * time.Second, Update: time.Second, Reimage: 12 * time.Second, Start: 2 * time.Second, Write: time.Second,
			Create: 12 * time.Second, Delete: 5 * time.Second,
		},
		Emit: func(e arm.Event) {
			for i, h := range s.hosts {
				schema := []func(arm.Event) string{scenario.GridEvent, scenario.CloudEvent}[i%2]
				go scenario.Client{Host: h}.Deliver(ctx, "["+schema(e)+"]")
			}
		},
	}, with.set)
	running.Go(func() { kubelets.Run(ctx, func(err error) { t.Log("kubelets:", err) }) })
	if !with.set.Plain {
		s.deploy(ctx, &running)
	}

	azure := httptest.NewServer(s.watched(scenario.AzureHandler(rights.Guard(s.Cloud)), nil))
	settings := scenario.AzureSettings(azure.URL, speedup)
	settings["AzureWebJobsStorage"] = s.azurite.Connection
	settings["SCALEROLL_CONFIG"] = s.configure(with, func() { s.ledger.Observe(look()) })
	for i := range with.hosts {
		s.hosts = append(s.hosts, newHost(t, unpacked(t), settings, &s.output))
		s.hosts[i].Timer = i == 0
	}
	for _, h := range s.hosts {
		h.Start(ctx)
		running.Go(h.Wait)
	}
	if with.serve != nil {
		s.Host = with.serve(s, settings)
	} else {
		s.Host = s.hosts[0]
	}
	t.Cleanup(func() {
		s.Cloud.Close()
		stop()
		running.Wait()
		azure.Close()
		if denied := rights.Denied(); len(denied) > 0 {
			t.Errorf("the role %s lacks %v", with.role, denied)
		}
		if t.Failed() {
			t.Log(s.output.String())
		}
	})
	s.awaitIdle("1.0.0")
	return s
}

func newHost(t *testing.T, app string, settings map[string]string, out *output) *host.Host {
	var env []string
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	manifest := rig.Must(host.Load(app))(t)
	return &host.Host{
		Manifest: manifest, Speedup: speedup, Queue: rig.Must(rig.Queues(settings["AzureWebJobsStorage"]))(t), Report: func(err error) { t.Error(err) },
		Launch: func(ctx context.Context) (host.Worker, error) { return host.StartProcess(ctx, app, manifest, env, out) },
	}
}

// deploy starts the workloads, and from then on follows every change to the Deployment's pods.
func (s *stage) deploy(ctx context.Context, running *sync.WaitGroup) {
	pods, web := s.plane.Admin.CoreV1().Pods("default"), metav1.ListOptions{LabelSelector: "app=web"}
	rig.Await(s.t, "the nodes", func() bool {
		return len(rig.Must(s.plane.Admin.CoreV1().Nodes().List(ctx, metav1.ListOptions{}))(s.t).Items) == nodes
	})
	s.plane.DeployWorkloads(s.t, 5, 4)
	ready := map[string]bool{}
	rig.Await(s.t, "the pods", func() bool {
		list := rig.Must(pods.List(ctx, web))(s.t)
		web.ResourceVersion = ""
		for _, pod := range list.Items {
			if cluster.PodReady(&pod) {
				ready[pod.Name] = true
			}
		}
		if len(ready) == 5 {
			web.ResourceVersion = list.ResourceVersion
		}
		return len(ready) == 5
	})
	s.fewestReady.Store(5)
	changes := rig.Must(pods.Watch(ctx, web))(s.t)
	running.Go(func() {
		for change := range changes.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok {
				if delete(ready, pod.Name); change.Type != watch.Deleted && cluster.PodReady(pod) {
					ready[pod.Name] = true
				}
				s.fewestReady.Store(min(s.fewestReady.Load(), int32(len(ready))))
			}
		}
		if ctx.Err() == nil {
			s.t.Error("the watch on the pods ended early")
		}
	})
}

// shippedRights applies infra/rbac.yaml with further flags of kubectl's, and returns a token of its service account.
func shippedRights(t *testing.T, plane *rig.ControlPlane, flags ...string) string {
	rig.Must(plane.Kubectl(t, "", append([]string{"apply", "--validate=false", "--filename=" + root + "/infra/rbac.yaml"}, flags...)...))(t)
	return strings.TrimSpace(rig.Must(plane.Kubectl(t, "", "create", "token", "scaleroll", "--namespace=kube-system"))(t))
}

// configure writes the configuration, with a kubeconfig that has the shipped rights
// and leads through a proxy, and returns its path.
func (s *stage) configure(with staging, onNodeWrite func()) string {
	t, dir := s.t, s.t.TempDir()
	var flags []string
	if with.role == "observe" {
		flags = []string{"--selector=scaleroll/access=read"}
	}
	token := shippedRights(t, s.plane, flags...)

	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(rig.Must(os.ReadFile(s.plane.CA))(t))
	forward := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(s.plane.Server))(t))
	forward.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, MaxIdleConnsPerHost: 16}
	proxy := httptest.NewTLSServer(s.watched(forward, onNodeWrite))
	t.Cleanup(proxy.Close)

	for name, content := range map[string][]byte{
		"ca.pem":         pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}),
		"prod.yaml":      rig.Kubeconfig(t, proxy.URL, "ca.pem", token),
		"scaleroll.yaml": []byte(strings.Replace(scenario.Spec{Sets: []arm.Spec{with.set}, Mode: with.mode, Policy: with.policy}.Config(), scenario.Kubernetes, "kubeconfig: prod.yaml", 1)),
	} {
		rig.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return filepath.Join(dir, "scaleroll.yaml")
}

// watched holds each answer back until s.after has run. onWrite runs before and after a PATCH.
func (s *stage) watched(next http.Handler, onWrite func()) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") { // its answer is a stream, which lasts until the caller leaves
			next.ServeHTTP(w, r)
			return
		}
		if r.Method == http.MethodPatch && onWrite != nil {
			onWrite()
			defer onWrite()
		}
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r.WithContext(context.WithoutCancel(r.Context())))
		if after := s.after.Load(); after != nil {
			(*after)(r)
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	})
}

func (s *stage) record() state.Record {
	rec, err := s.azurite.Store.Load(context.Background(), scenario.Cluster)
	if err != nil {
		s.t.Error(err)
	}
	return rec
}

// await waits for a status. A halt that is not the awaited one ends the test.
func (s *stage) await(what string, holds func(status.Cluster) bool) status.Cluster {
	s.t.Helper()
	return s.awaitDespiteHalts(what, func(now status.Cluster) bool {
		awaited := holds(now)
		if !awaited && now.State == status.Halted {
			s.t.Fatal(now.Message)
		}
		return awaited
	})
}

func (s *stage) awaitDespiteHalts(what string, holds func(status.Cluster) bool) (now status.Cluster) {
	s.t.Helper()
	rig.Await(s.t, what, func() bool {
		time.Sleep(200 * time.Millisecond)
		var err error
		now, err = s.Status(s.t.Context(), scenario.Cluster)
		return err == nil && holds(now)
	})
	return now
}

func (s *stage) awaitIdle(version string) status.Cluster {
	s.t.Helper()
	return s.await("an idle cluster on "+version, func(now status.Cluster) bool {
		return now.Reason == status.UpToDate && now.ScaleSets[0].Target == "ubuntu "+version
	})
}

// rolls checks that cause makes the app reimage each instance once, safely, and record that.
func (s *stage) rolls(version string, cause func()) {
	t := s.t
	t.Helper()
	earlier := len(s.ledger.Calls("reimage"))
	cause()
	s.await("the last reimage", func(status.Cluster) bool { return len(s.ledger.Calls("reimage")) >= earlier+nodes })
	now := s.awaitIdle(version)

	var reimaged []string
	for _, call := range s.ledger.Calls("reimage")[earlier:] {
		reimaged = append(reimaged, call.Machine)
	}
	if slices.Sort(reimaged); fmt.Sprint(reimaged) != "[workers/0 workers/1 workers/2 workers/3]" {
		t.Errorf("reimaged %v", reimaged)
	}
	rows := rig.Must(s.azurite.Store.Rows(t.Context(), scenario.Cluster, nil))(t)
	for _, row := range rows {
		if row.Hash == "" || row.Hash != now.ScaleSets[0].Hash || row.Owed || row.Target.Image.Version != version {
			t.Errorf("the row of instance %s is %+v, and the target's hash %s", row.Instance, row, now.ScaleSets[0].Hash)
		}
	}
	for _, m := range s.ledger.Machines() {
		if m.Guest.Image != "ubuntu "+version || !strings.HasPrefix(m.Guest.BootData, s.Sets[0].Spec().CustomData+"|") {
			t.Errorf("%s runs %+v", m, m.Guest)
		}
	}
	got := fmt.Sprintf("%d rows, %d current, at most %d held, at least %d pods ready, left %v, broken %v",
		len(rows), now.ScaleSets[0].Current, s.ledger.Peak(), s.fewestReady.Load(), append(s.ledger.Leftovers(), s.ledger.Tainted()...), s.ledger.Violations())
	if want := "4 rows, 4 current, at most 1 held, at least 4 pods ready, left [], broken []"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

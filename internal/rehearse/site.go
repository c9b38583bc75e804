package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azpolicy "github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"scaleroll/internal/app"
	"scaleroll/internal/callout"
	"scaleroll/internal/fleet"
	"scaleroll/internal/policy"
	"scaleroll/internal/reconcile"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/ledger"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/snapshot"
	"scaleroll/internal/store"
)

// The addresses on a site's network, which is in process and has nothing else.
const (
	azureHost      = "127.0.0.1:1"
	kubernetesHost = "127.0.0.1:2"
	latency        = 20 * time.Millisecond
)

// site is one cluster of the twin. Each has a cloud of its own, since names of scale sets and nodes repeat across clusters.
type site struct {
	twin  *twin
	given snapshot.Cluster
	// cluster is its configuration as the user wrote it, and sets are those that it enrols.
	cluster policy.Cluster
	sets    []*enrolled
	follows []tie

	cloud  *arm.Cloud
	kube   *cluster.Memory
	ledger *ledger.Ledger
	runner *reconcile.Runner

	life context.Context
	end  func()
	// open is true once the version is published. No message is delivered before that.
	open atomic.Bool
	// done is true once it runs a good image everywhere, stuck once it has stood still for too long, and over once it has nothing more to show.
	done        atomic.Bool
	stuck, over bool
	// wasGrounded is true if no instance was in flight at the last review.
	wasGrounded bool
	journal
	// result is set when its rehearsal has ended.
	result *result
}

// enrolled is a scale set that the rehearsed configuration enrols.
type enrolled struct {
	snapshot.ScaleSet
	policy policy.Policy
	twin   *arm.Set
}

func (t *twin) newSite(configured policy.Cluster) (*site, error) {
	i := slices.IndexFunc(t.from.Clusters, func(c snapshot.Cluster) bool { return strings.EqualFold(c.Name, configured.Name) })
	if i < 0 {
		return nil, errors.New("the snapshot does not have it; take a new snapshot with this configuration")
	}
	s := &site{twin: t, given: t.from.Clusters[i], cluster: configured, kube: cluster.NewMemory(cluster.Options{})}
	if configured.HasKubernetes() != (s.given.Kubernetes != nil) {
		return nil, errors.New("its key kubernetes is none in only one of the configuration and the snapshot; take a new snapshot with this configuration")
	}
	if err := s.enrol(); err != nil {
		return nil, err
	}
	s.ledger = ledger.New(s.rules())
	s.kube.Ledger = s.ledger
	s.cloud = arm.New(arm.Options{Times: s.times(), ShortURLs: true, Guests: s.kube, Ledger: s.ledger})
	s.life, s.end = context.WithCancel(t.life)
	t.running.Go(func() {
		s.kube.Run(s.life)
		s.cloud.Close()
	})

	s.restoreAzure()
	if err := s.restoreKubernetes(); err != nil {
		return nil, err
	}
	s.restoreTrouble()
	calls := &fault.Injector{Latency: latency, Forgetful: true, Witness: s.witness()}
	process := calls.Spawn(s.life)
	process.Name = configured.Name
	var err error
	s.runner, err = s.newRunner(process)
	return s, err
}

func (s *site) enrol() error {
	for _, listed := range s.cluster.Sets {
		if !slices.ContainsFunc(s.given.ScaleSets, func(set snapshot.ScaleSet) bool { return set.ID.Is(listed.ID) }) {
			return fmt.Errorf("the snapshot does not have its scale set %s; take a new snapshot with this configuration", listed.ID.Name)
		}
	}
	for _, set := range s.given.ScaleSets {
		if i := slices.IndexFunc(s.cluster.Sets, func(listed policy.Set) bool { return listed.ID.Is(set.ID) }); i >= 0 {
			set.Role = cmp.Or(s.cluster.Sets[i].Role, set.Role)
			s.sets = append(s.sets, &enrolled{ScaleSet: set, policy: s.cluster.Sets[i].Policy})
		} else if s.cluster.Discover.On(fleet.ScaleSet{Tags: set.Tags}) {
			s.sets = append(s.sets, &enrolled{ScaleSet: set, policy: s.cluster.Roles[set.Role]})
		}
	}
	if len(s.sets) == 0 {
		return errors.New("it enrols none of the snapshot's scale sets; check its tag, and take a new snapshot with this configuration")
	}
	return nil
}

// newRunner makes the function app's own runner, on a network that has only the simulators. The user's services are played.
func (s *site) newRunner(process *fault.Process) (*reconcile.Runner, error) {
	settings := map[string]string{
		"SCALEROLL_CONFIG":       "clusters:\n" + scenario.ClusterConfig("unused", "observe", scenario.Kubernetes, "", "unused"),
		"KUBECONFIG_PROD":        scenario.Kubeconfig("https://"+kubernetesHost, scenario.KubeToken),
		"SCALEROLL_ARM_ENDPOINT": "https://" + azureHost,
		"AzureWebJobsStorage":    "UseDevelopmentStorage=true",
	}
	settings[snapshot.KubeconfigSetting(s.cluster.Name)] = settings["KUBECONFIG_PROD"]
	runner, err := app.NewRunner(app.Options{
		Getenv: func(name string) string { return settings[name] }, Log: silent, Credential: credential{},
		Store: process.Store(store.Store{Table: &s.twin.table, Queue: s.twin}),
		Transport: process.Transport(map[string]fault.Server{
			azureHost:      {Service: fault.Azure, Handler: s.cloud},
			kubernetesHost: {Service: fault.Kubernetes, Handler: s.kube.Handler()},
		}),
	})
	if err != nil {
		return nil, err
	}
	runner.Store = overheard{runner.Store, s}
	runner.Notify = s.notify
	runner.Hook = func(context.Context, callout.Hook, callout.Event) (callout.Answer, error) {
		return callout.Answer{Verdict: callout.Done}, nil
	}
	runner.Check = func(_ context.Context, check callout.Check, subject callout.Subject) (string, error) {
		if check.PerInstance() && s.cloud.Fails(subject.Name) {
			return "answers 503", nil
		}
		return "", nil
	}
	runner.Probe = func(_ context.Context, url string, _ callout.Health) (string, error) {
		if s.cloud.Fails(strings.Split(url, "/")...) {
			return "its health URL answers 503", nil
		}
		return "", nil
	}
	return runner, nil
}

// witness shows every call to the ledger.
func (s *site) witness() func(fault.Call, fault.Effect) func(int, bool) {
	wire, record := s.ledger.Wire(), "clusters/"+strings.ToLower(s.cluster.Name)
	return func(call fault.Call, _ fault.Effect) func(int, bool) {
		r := ledger.Request{Process: call.Process, Clock: call.At.Add(-2 * latency), Service: call.Service, Method: call.Method, Path: call.Path, Body: call.Body}
		wire.Sent(r)
		return func(status int, done bool) {
			if wire.Answered(r, status, done); done && call.Path == record && call.Method == http.MethodPut {
				s.ledger.Stored(call.Body)
			}
		}
	}
}

type credential struct{}

func (credential) GetToken(context.Context, azpolicy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: arm.Token, ExpiresOn: time.Now().Add(24 * time.Hour)}, nil
}

// configure gives the runner the clusters, each in the mode that its own leads to.
func (s *site) configure(clusters []policy.Cluster, mode func(policy.Mode) policy.Mode) {
	s.runner.Clusters = slices.Clone(clusters)
	for i := range s.runner.Clusters {
		c := &s.runner.Clusters[i]
		c.Mode, c.Store, c.Timing = mode(c.Mode), s.runner.StoreName, s.runner.Timing
		c.Fingerprint = string(c.Mode)
		c.Timing.Rest = longestRest // A cluster rests only while nothing can happen to it.
	}
}

// meet lets scaleroll read the cluster once without changing it, as it has long done when a version comes.
// From then on a cluster in observe mode is in auto mode, since it would show nothing.
func (s *site) meet(clusters []policy.Cluster) error {
	s.configure(clusters, func(policy.Mode) policy.Mode { return policy.Observe })
	err := s.runner.Step(s.life, silent, s.cluster.Name)
	s.configure(clusters, func(mode policy.Mode) policy.Mode {
		if mode == policy.Observe {
			return policy.Auto
		}
		return mode
	})
	if err == nil && s.given.Stored != nil && s.given.Stored.Paused {
		pause := state.Request{Command: state.Pause, Actor: actor, Reason: "it was paused when the snapshot was taken"}
		_, err = s.runner.Submit(s.life, silent, s.cluster.Name, pause)
	}
	return err
}

// after makes an invocation once the delay has passed. The sweep makes up for one that fails, as in the function app.
func (s *site) after(delay time.Duration, invoke func(context.Context, *slog.Logger, string) error) {
	if !s.open.Load() || s.life.Err() != nil {
		return
	}
	s.twin.running.Go(func() {
		select {
		case <-s.life.Done():
		case <-time.After(delay):
			_ = invoke(s.life, silent, s.cluster.Name)
		}
	})
}

// tie is a cluster that another follows, and for how long it has to have run a version.
type tie struct {
	leader *site
	bake   time.Duration
}

func (s *site) findLeaders() {
	for _, set := range s.sets {
		for _, leader := range set.policy.Follows {
			if found := (tie{s.twin.site(leader.Cluster), leader.For}); found.leader != nil && !slices.Contains(s.follows, found) {
				s.follows = append(s.follows, found)
			}
		}
	}
}

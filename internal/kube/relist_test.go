package kube_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"scaleroll/internal/kube"
	"scaleroll/internal/sim/rig"
)

// pager stands in for an API server. It encodes with Kubernetes' own serializers, and lists two pods on a page.
type pager struct {
	mediaType string

	mu         sync.Mutex
	pods       []corev1.Pod
	budgets    []policyv1.PodDisruptionBudget
	daemonSets []appsv1.DaemonSet
	// spoil may replace a page of pods.
	spoil func(page []byte) []byte
}

func (p *pager) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", p.mediaType)
	switch path.Base(r.URL.Path) {
	case "daemonsets":
		_, _ = w.Write(p.encode(&appsv1.DaemonSetList{Items: p.daemonSets}))
	case "poddisruptionbudgets":
		_, _ = w.Write(p.encode(&policyv1.PodDisruptionBudgetList{Items: p.budgets}))
	default:
		from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		list := &corev1.PodList{Items: p.pods[from:]}
		if len(list.Items) > 2 {
			list.Items, list.Continue = list.Items[:2], strconv.Itoa(from+2)
		}
		page := p.encode(list)
		if p.spoil != nil && from > 0 {
			page = p.spoil(page)
		}
		_, _ = w.Write(page)
	}
}

func (p *pager) encode(object runtime.Object) []byte {
	format, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), p.mediaType)
	return []byte(runtime.EncodeOrDie(runtime.WithVersionEncoder{Encoder: format.Serializer, ObjectTyper: scheme.Scheme}, object))
}

func (p *pager) change(edit func(*pager)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(p)
}

// inBothEncodings runs a test against three pods, of which the last belongs to a DaemonSet.
func inBothEncodings(t *testing.T, test func(*testing.T, *pager, *kube.Client)) {
	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		t.Run(path.Base(mediaType), func(t *testing.T) {
			p := &pager{mediaType: mediaType, daemonSets: []appsv1.DaemonSet{{ObjectMeta: inShop("agent")}}}
			for _, name := range []string{"db", "web", "agent"} {
				p.pods = append(p.pods, corev1.Pod{ObjectMeta: inShop(name), Spec: corev1.PodSpec{NodeName: "one"}})
			}
			p.pods[2].OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", Controller: new(true)}}
			server := httptest.NewServer(p)
			t.Cleanup(server.Close)
			test(t, p, rig.Must(kube.New(&rest.Config{Host: server.URL}, ""))(t))
		})
	}
}

func inShop(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"app": name}}
}

func TestEachListShowsWhatHasChangedSinceTheLast(t *testing.T) {
	guard := policyv1.PodDisruptionBudget{
		ObjectMeta: inShop("guard"),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}},
	}
	steps := []struct {
		change string
		edit   func(*pager)
		want   string
	}{
		{"nothing yet", func(*pager) {}, "db@one web@one agent@one(shop/agent)"},
		{"nothing", func(*pager) {}, "db@one web@one agent@one(shop/agent)"},
		{"a pod", func(p *pager) { p.pods[1].Spec.NodeName = "two" }, "db@one web@two agent@one(shop/agent)"},
		{"a new budget", func(p *pager) { p.budgets = append(p.budgets, guard) }, "db@one[shop/guard allows 0] web@two agent@one(shop/agent)"},
		{"its status", func(p *pager) { p.budgets[0].Status.DisruptionsAllowed = 1 }, "db@one[shop/guard allows 1] web@two agent@one(shop/agent)"},
		{"a pod's labels", func(p *pager) { p.pods[0].Labels, p.pods[1].Labels = nil, p.pods[0].Labels }, "db@one web@two[shop/guard allows 1] agent@one(shop/agent)"},
		{"equal labels", func(p *pager) { p.pods[0].Labels = p.pods[1].Labels }, "db@one[shop/guard allows 1] web@two[shop/guard allows 1] agent@one(shop/agent)"},
		{"equal labels elsewhere", func(p *pager) { p.pods[1].Namespace = "other" }, "db@one[shop/guard allows 1] web@two agent@one(shop/agent)"},
		{"the budget is gone", func(p *pager) { p.budgets = nil }, "db@one web@two agent@one(shop/agent)"},
		{"the DaemonSet is gone", func(p *pager) { p.daemonSets = nil }, "db@one web@two agent@one"},
		{"it is back", func(p *pager) { p.daemonSets = []appsv1.DaemonSet{{ObjectMeta: inShop("agent")}} }, "db@one web@two agent@one(shop/agent)"},
		{"a pod is gone", func(p *pager) { p.pods = p.pods[1:] }, "web@two agent@one(shop/agent)"},
		{"all are gone", func(p *pager) { p.pods = nil }, ""},
	}
	inBothEncodings(t, func(t *testing.T, p *pager, client *kube.Client) {
		for _, step := range steps {
			p.change(step.edit)
			var listed []string
			for _, pod := range rig.Must(client.Pods(t.Context()))(t) {
				text := pod.Name + "@" + pod.Node
				if len(pod.Budgets) > 0 {
					text += fmt.Sprintf("[%s allows %d]", pod.Budgets[0].Name, pod.Budgets[0].Allowed)
				}
				if pod.DaemonSet != "" {
					text += "(" + pod.DaemonSet + ")"
				}
				listed = append(listed, text)
			}
			if got := strings.Join(listed, " "); got != step.want {
				t.Errorf("after the change %q the list has %q, want %q", step.change, got, step.want)
			}
		}
	})
}

func TestSpoiledPageIsAnErrorAndNoShorterList(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, p *pager, client *kube.Client) {
		for name, spoil := range map[string]func([]byte) []byte{
			"cut off":           func(page []byte) []byte { return page[:len(page)/2] },
			"empty":             func([]byte) []byte { return nil },
			"a proxy's page":    func([]byte) []byte { return []byte("<html>Sign in</html>") },
			"an empty object":   func([]byte) []byte { return []byte("{}") },
			"a single object":   func([]byte) []byte { return p.encode(&p.pods[0]) },
			"a status, as 200":  func([]byte) []byte { return p.encode(&metav1.Status{Status: metav1.StatusFailure}) },
			"a list of budgets": func([]byte) []byte { return p.encode(&policyv1.PodDisruptionBudgetList{}) },
		} {
			p.change(func(p *pager) { p.spoil = spoil })
			if pods, err := client.Pods(t.Context()); err == nil || len(pods) > 0 {
				t.Errorf("%s: the list has %d pods, and the error is %v", name, len(pods), err)
			}
		}
	})
}

package kube_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/kube"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/sim/rig"
)

func kubectl(t *testing.T, plane *rig.ControlPlane, args string) string {
	t.Helper()
	return rig.Must(plane.Kubectl(t, "", strings.Fields(args)...))(t)
}

// clientWith returns a client with the rights that the flags of kubectl create clusterrole give.
func clientWith(t *testing.T, plane *rig.ControlPlane, rights string) *kube.Client {
	rig.Await(t, "the namespace", func() bool {
		_, err := plane.Kubectl(t, "", "create", "serviceaccount", "scaleroll")
		return err == nil
	})
	grant(t, plane, "first", rights)
	token := strings.TrimSpace(kubectl(t, plane, "create token scaleroll"))
	config := &rest.Config{Host: plane.Server, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAFile: plane.CA}}
	client := rig.Must(kube.New(config, ""))(t)
	rig.Await(t, "the rights", func() bool {
		_, err := client.Pods(t.Context())
		return err == nil
	})
	return client
}

func grant(t *testing.T, plane *rig.ControlPlane, role, rights string) {
	kubectl(t, plane, "create clusterrole "+role+" "+rights)
	kubectl(t, plane, "create clusterrolebinding "+role+" --serviceaccount=default:scaleroll --clusterrole="+role)
}

// refuseWithCode is an admission webhook that refuses the eviction of pod code-429 with 429, and so on.
func refuseWithCode(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	code, _ := strconv.Atoi(strings.TrimPrefix(review.Request.Name, "code-"))
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Result: &metav1.Status{Code: int32(code), Message: "the operator will move it"},
	}
	_ = json.NewEncoder(w).Encode(review)
}

func TestWebhookThatRefusesEvictionsOnARealAPIServer(t *testing.T) {
	t.Parallel()
	plane := rig.StartAPIServer(t)
	client := clientWith(t, plane, "--verb=get,list,patch --resource=nodes,pods,daemonsets,poddisruptionbudgets")
	webhook := httptest.NewTLSServer(http.HandlerFunc(refuseWithCode))
	t.Cleanup(webhook.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	var manifest strings.Builder
	fmt.Fprintf(&manifest, `{apiVersion: v1, kind: Node, metadata: {name: one}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: guard}, webhooks: [{
  name: guard.example.com, sideEffects: NoneOnDryRun, admissionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]}]}
`, webhook.URL, base64.StdEncoding.EncodeToString(ca))
	codes := []int{0, 400, 401, 403, 404, 409, 429, 500, 503}
	for _, code := range codes {
		fmt.Fprintf(&manifest, "---\n{apiVersion: v1, kind: Pod, metadata: {name: code-%d}, "+
			"spec: {nodeName: one, containers: [{name: c, image: i}]}}\n", code)
	}
	plane.Apply(t, manifest.String())
	pods := rig.Must(client.Pods(t.Context()))(t)
	dryRun := func() ([]drain.Blocker, error) {
		return client.DryRun(t.Context(), "one", pods, drain.Rules{EvictBarePods: true}, state.Forget{})
	}
	calls := map[string]func() ([]drain.Blocker, error){
		"DryRun": dryRun,
		"Evict":  func() ([]drain.Blocker, error) { return client.Evict(t.Context(), pods) },
	}

	for name, call := range calls {
		if blockers, err := call(); !fleet.IsKind(err, fleet.Forbidden) || len(blockers) > 0 {
			t.Errorf("%s without the right: %v, %v", name, blockers, err)
		}
	}
	grant(t, plane, "evict", "--verb=create --resource=pods/eviction")
	rig.Await(t, "the right and the webhook", func() bool {
		blockers, _ := dryRun()
		return len(blockers) > 0
	})
	for name, call := range calls {
		blockers, err := call()
		if err != nil || len(blockers) != len(codes) {
			t.Fatalf("%s: %v, %v", name, blockers, err)
		}
		for i, blocker := range blockers {
			const why = `admission webhook "guard.example.com" denied the request: the operator will move it`
			if want := (drain.Blocker{Pod: fmt.Sprint("default/code-", codes[i]), Why: why}); blocker != want {
				t.Errorf("%s: got %v, want %v", name, blocker, want)
			}
		}
	}
}

// Such a webhook can no longer be made, but one that was made through v1beta1 lives on.
func TestWebhookWithoutDryRunsStopsNothing(t *testing.T) {
	for _, target := range []string{"PATCH /api/v1/nodes/one", "DELETE /api/v1/nodes/one", "/secrets/password", "/eviction"} {
		for message, passes := range map[string]bool{
			`admission webhook "old.example.com" does not support dry run`: true,
			`the request is malformed`:                                     false,
		} {
			client := objects{
				nodes: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "one"}}},
				pods:  []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}, Spec: corev1.PodSpec{NodeName: "one"}}},
				refuse: func(r *http.Request) *metav1.Status {
					if !strings.HasSuffix(r.Method+" "+r.URL.Path, target) {
						return nil
					}
					return &metav1.Status{Status: metav1.StatusFailure, Code: 400, Reason: metav1.StatusReasonBadRequest, Message: message}
				},
			}.serve(t)
			forget := state.Forget{Node: true, Secret: "password"}
			blockers, err := client.DryRun(t.Context(), "one", rig.Must(client.Pods(t.Context()))(t), drain.Rules{EvictBarePods: true}, forget)
			if (err == nil && len(blockers) == 0) != passes {
				t.Errorf("%s, answered with %q: %v, %v", target, message, blockers, err)
			}
		}
	}
}

package kube_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"scaleroll/internal/kube"
	"scaleroll/internal/sim/rig"
)

// objects are what a stand-in for the API server lists. They can be in states that a real one is hard to bring about.
type objects struct {
	nodes   []corev1.Node
	pods    []corev1.Pod
	volumes []corev1.PersistentVolume
	budgets []policyv1.PodDisruptionBudget
	// refuse may answer a write with an error.
	refuse func(*http.Request) *metav1.Status
}

func (o objects) serve(t *testing.T) *kube.Client {
	server := httptest.NewServer(o)
	t.Cleanup(server.Close)
	return rig.Must(kube.New(&rest.Config{Host: server.URL}, ""))(t)
}

func (o objects) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var answer runtime.Object
	switch resource := path.Base(r.URL.Path); {
	case r.Method != http.MethodGet:
		status := o.refuse(r)
		if status == nil {
			status = &metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusOK}
		}
		w.WriteHeader(int(status.Code))
		answer = status
	case resource == "nodes":
		name, one := strings.CutPrefix(r.URL.Query().Get("fieldSelector"), "metadata.name=")
		other := func(node corev1.Node) bool { return one && node.Name != name }
		answer = &corev1.NodeList{Items: slices.DeleteFunc(slices.Clone(o.nodes), other)}
	case resource == "pods":
		answer = &corev1.PodList{Items: o.pods}
	case resource == "persistentvolumes":
		answer = &corev1.PersistentVolumeList{Items: o.volumes}
	case resource == "poddisruptionbudgets":
		answer = &policyv1.PodDisruptionBudgetList{Items: o.budgets}
	case resource == "daemonsets":
		answer = &appsv1.DaemonSetList{}
	case resource == "volumeattachments":
		answer = &storagev1.VolumeAttachmentList{}
	default:
		answer = o.nodes[0].DeepCopy()
	}
	answer.GetObjectKind().SetGroupVersionKind(kindOf(answer))
	_ = json.NewEncoder(w).Encode(answer)
}

func kindOf(object runtime.Object) schema.GroupVersionKind {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	utilruntime.Must(err)
	return kinds[0]
}

func managedBy(t *testing.T, manager, subresource, fields string) metav1.ManagedFieldsEntry {
	entry := metav1.ManagedFieldsEntry{Manager: manager, Subresource: subresource, FieldsV1: &metav1.FieldsV1{}}
	rig.Check(t, entry.FieldsV1.UnmarshalJSON([]byte(fields)))
	return entry
}

package cluster

import (
	"io"
	"net"
	"net/http"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

var (
	scheme = newScheme()
	codecs = serializer.NewCodecFactory(scheme)
)

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, authorizationv1.AddToScheme, coordinationv1.AddToScheme, policyv1.AddToScheme, storagev1.AddToScheme)
	utilruntime.Must(groups.AddToScheme(scheme))
	return scheme
}

// decode reads a request's body, in JSON or protobuf. If it cannot, it answers and reports false.
func decode(w http.ResponseWriter, r *http.Request, into runtime.Object) bool {
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = runtime.DecodeInto(codecs.UniversalDeserializer(), body, into)
	}
	if err != nil {
		refuse(w, r, apierrors.NewBadRequest(err.Error()))
	}
	return err == nil
}

// answer is a body, ready to be sent.
type answer struct {
	mediaType string
	body      net.Buffers
}

func wantsProtobuf(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf)
}

// encode writes an object in protobuf if the caller prefers that, and otherwise in JSON.
func encode(r *http.Request, object runtime.Object) answer {
	mediaType := runtime.ContentTypeJSON
	if wantsProtobuf(r) {
		mediaType = runtime.ContentTypeProtobuf
	}
	format, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), mediaType)
	body, err := runtime.Encode(runtime.WithVersionEncoder{Encoder: format.Serializer, ObjectTyper: scheme}, object)
	utilruntime.Must(err)
	return answer{mediaType, net.Buffers{body}}
}

func (a answer) send(w http.ResponseWriter, code int) {
	w.Header().Set("Content-Type", a.mediaType)
	w.WriteHeader(code)
	if inProcess, ok := w.(interface{ Share(net.Buffers) }); ok {
		inProcess.Share(a.body)
		return
	}
	for _, part := range a.body {
		_, _ = w.Write(part) // a caller that has gone is the caller's affair
	}
}

func reply(w http.ResponseWriter, r *http.Request, code int, object runtime.Object) {
	encode(r, object).send(w, code)
}

func refuse(w http.ResponseWriter, r *http.Request, err *apierrors.StatusError) {
	reply(w, r, int(err.ErrStatus.Code), &err.ErrStatus)
}

// replyObject answers with an object, or for nil with a 404.
func replyObject[T any, P interface {
	*T
	runtime.Object
}](w http.ResponseWriter, r *http.Request, resource string, object P) {
	if object == nil {
		refuse(w, r, apierrors.NewNotFound(schema.GroupResource{Resource: resource}, r.PathValue("name")))
		return
	}
	reply(w, r, http.StatusOK, object)
}

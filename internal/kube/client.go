// Package kube reads nodes, pods and volumes, marks nodes and evicts pods, through client-go.
package kube

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"

	"scaleroll/internal/fleet"
)

// The API groups that scaleroll uses.
const (
	core         = "/api/v1"
	apps         = "/apis/apps/v1"
	coordination = "/apis/coordination.k8s.io/v1"
	policyAPI    = "/apis/policy/v1"
	storage      = "/apis/storage.k8s.io/v1"
)

// Client is a connection to one API server.
//
// It uses the REST client, because the typed ones cannot turn off their retries:
// one eviction could then take 100 s, and arrive long after its deadline.
type Client struct {
	rest *rest.RESTClient
	// untimed is for watches, which outlast the timeout of a call.
	untimed *rest.RESTClient
	watches watches
	// credential names what to renew after a 401.
	credential string
	secrets    secrets
	recent     atomic.Pointer[daemonSetList]
	known      struct {
		nodes       memo[fleet.Node]
		pods        memo[listedPod]
		budgets     memo[budget]
		volumes     memo[volume]
		attachments memo[fleet.Attachment]
	}
}

var codecs = sync.OnceValue(func() serializer.CodecFactory {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, coordinationv1.AddToScheme, policyv1.AddToScheme, storagev1.AddToScheme)
	utilruntime.Must(groups.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme)
})

// New returns a client for a configuration. It makes no call.
func New(config *rest.Config, credential string) (*Client, error) {
	config = rest.CopyConfig(config)
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = codecs().WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = "scaleroll"
	config.QPS = -1                           // the callers pace themselves
	config.WarningHandler = rest.NoWarnings{} // they would go to stderr, which the host logs as errors
	network, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	if config.ExecProvider != nil {
		network.Transport = impatient{network.Transport}
	}
	client, err := rest.RESTClientForConfigAndClient(config, network)
	if err != nil {
		return nil, err
	}
	untimed, err := rest.RESTClientForConfigAndClient(config, &http.Client{Transport: network.Transport})
	return &Client{rest: client, untimed: untimed, credential: credential}, err
}

func (c *Client) request(verb, group, resource string) *rest.Request {
	return c.rest.Verb(verb).AbsPath(group).Resource(resource).MaxRetries(0)
}

// get reads one object, and reports false if there is none.
func (c *Client) get(ctx context.Context, doing string, request *rest.Request, into runtime.Object) (bool, error) {
	err := request.Do(ctx).Into(into)
	// A proxy's 404 is no word of the API server's.
	if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) {
		return false, nil
	}
	return err == nil, c.classify(doing, err)
}

// page is a pointer to a list type.
type page[L any] interface {
	*L
	runtime.Object
	metav1.ListInterface
}

// list passes each page of a collection to use, so that a large one is never in memory whole.
func list[L any, P page[L]](ctx context.Context, c *Client, group, resource, fieldSelector string, use func(P)) error {
	for next := ""; ; {
		items := P(new(L))
		if err := c.pageRequest(group, resource, fieldSelector, next).Do(ctx).Into(items); err != nil {
			return c.classify("list "+resource, err)
		}
		use(items)
		if next = items.GetContinue(); next == "" {
			return nil
		}
	}
}

// pageRequest asks for the first page of a list, or for the one that a continue token names.
func (c *Client) pageRequest(group, resource, fieldSelector, next string) *rest.Request {
	request := c.request("GET", group, resource).Param("limit", "500")
	if fieldSelector != "" {
		request.Param("fieldSelector", fieldSelector)
	}
	if next != "" {
		request.Param("continue", next)
	}
	return request
}

// classify turns an error into a *fleet.Failure, and nil into nil.
func (c *Client) classify(doing string, err error) error {
	if err == nil {
		return nil
	}
	failure := fleet.Failure{Kind: fleet.Unanswered, Message: c.secrets.hide(err)}
	if own, ok := errors.AsType[*fleet.Failure](err); ok {
		failure = *own
	}
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		seconds, _ := apierrors.SuggestsClientDelay(err)
		failure = fleet.Failure{
			Kind: fleet.KindOfStatus(int(refusal.ErrStatus.Code)), Code: string(refusal.ErrStatus.Reason),
			Message: fleet.Excerpt(refusal.ErrStatus.Message), RetryAfter: time.Duration(seconds) * time.Second,
		}
		if failure.Kind == fleet.Unauthenticated {
			failure.Message = "the API server does not accept " + cmp.Or(c.credential, "the credential")
		}
	}
	failure.Doing = "Kubernetes: " + doing
	return &failure
}

func qualified(namespace, name string) string { return namespace + "/" + name }

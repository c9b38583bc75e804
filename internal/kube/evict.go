package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
	"scaleroll/internal/rollout/state"
)

// Evict asks each pod to go, once, and returns those that were turned down. It waits for none of them.
func (c *Client) Evict(ctx context.Context, pods []fleet.Pod) ([]drain.Blocker, error) {
	return c.evictAll(ctx, pods, false)
}

// DryRun tries the node's cordon, the evictions of its pods and the deletions, without making them.
// It returns the pods that would not go.
func (c *Client) DryRun(ctx context.Context, name string, pods []fleet.Pod, rules drain.Rules, forget state.Forget) ([]drain.Blocker, error) {
	var group errgroup.Group
	group.Go(func() error { return c.tryChanges(ctx, name, forget) })
	pass := drain.Sort(pods, rules, time.Now())
	refused, err := c.evictAll(ctx, pass.Evict, true)
	return append(pass.BarredBlockers(), refused...), cmp.Or(group.Wait(), err)
}

// tryChanges makes a dry run of the cordon and the deletions.
func (c *Client) tryChanges(ctx context.Context, name string, forget state.Forget) error {
	cordon := newPatch("")
	cordon.set(fleet.Cordon, true)
	if err := c.patchNode(ctx, "try to cordon", name, cordon, true); err != nil && !lacksDryRun(err) {
		return err
	}
	// Without these rights, the machine would be wiped and then turned away.
	dryRun := metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
	if forget.Node {
		if err := c.delete(ctx, "nodes", "", name, dryRun); err != nil && !lacksDryRun(err) {
			return err
		}
	}
	if forget.Secret != "" {
		if err := c.delete(ctx, "secrets", metav1.NamespaceSystem, forget.Secret, dryRun); err != nil && !lacksDryRun(err) {
			return err
		}
	}
	return nil
}

func (c *Client) evictAll(ctx context.Context, pods []fleet.Pod, dryRun bool) ([]drain.Blocker, error) {
	refusals := make([]drain.Blocker, len(pods))
	var group errgroup.Group
	group.SetLimit(8)
	for i, pod := range pods {
		group.Go(func() error {
			why, err := c.evict(ctx, pod, dryRun)
			refusals[i] = drain.Blocker{Pod: pod.String(), Why: why}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(refusals, func(b drain.Blocker) bool { return b.Why == "" }), err
}

// evict returns why the pod may not go, or an error if the fault is not the pod's.
func (c *Client) evict(ctx context.Context, pod fleet.Pod, dryRun bool) (string, error) {
	// By UID, since a StatefulSet's next pod has the same name and may be on another node by now.
	eviction := policyv1.Eviction{
		TypeMeta:      metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(pod.UID),
	}
	request := c.request("POST", core, "pods").Namespace(pod.Namespace).Name(pod.Name).SubResource("eviction")
	if dryRun {
		// As a parameter, not in the options, so that admission webhooks are told too.
		request.Param("dryRun", metav1.DryRunAll)
	}
	body, err := json.Marshal(eviction)
	if err != nil {
		return "", err
	}
	err = request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Error()

	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case dryRun && lacksDryRun(err):
		return "", nil // only the real eviction can tell
	case answered && webhookDenial.MatchString(refusal.ErrStatus.Message):
		// A webhook chooses its own status code, so its 404 does not mean that the pod is gone.
		return fleet.Excerpt(refusal.ErrStatus.Message), nil
	case err == nil, apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return "", nil // going, gone, or about to go with its namespace
	case !answered, apierrors.IsUnauthorized(err), apierrors.IsUnexpectedServerError(err):
		return "", c.classify("evict pod "+pod.String(), err)
	}
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		// Kubernetes names the budget without its namespace.
		return fleet.Excerpt(strings.Replace(cause.Message, "The disruption budget ", "PodDisruptionBudget "+pod.Namespace+"/", 1)), nil
	}
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), `cannot create resource "pods/eviction"`) {
		return "", c.classify("evict pod "+pod.String(), err)
	}
	return fleet.Excerpt(refusal.ErrStatus.Message), nil
}

// The API server marks a webhook's answers only by these words.
var (
	webhookDenial   = regexp.MustCompile(`^admission webhook "[^"]*" denied the request`)
	webhookNoDryRun = regexp.MustCompile(`admission webhook "[^"]*" does not support dry run`)
)

// lacksDryRun reports whether a dry run was turned away because an admission webhook has side effects.
// Admission comes after authorization, so such a request has still shown that scaleroll has the right.
func lacksDryRun(err error) bool { return err != nil && webhookNoDryRun.MatchString(err.Error()) }

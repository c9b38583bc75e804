package kube

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"scaleroll/internal/fleet"
)

// Visitor is shown a cluster's objects one by one, some of them with what a rollout makes of them.
// The objects are whole, and so can hold secrets.
type Visitor interface {
	Budget(*policyv1.PodDisruptionBudget)
	Volume(*corev1.PersistentVolume)
	Pod(*corev1.Pod, fleet.Pod)
	Node(*corev1.Node, fleet.Node)
}

// Visit lists the budgets, volumes, pods and nodes. The nodes come last, so that a pod's node is among them if it still exists.
func (c *Client) Visit(ctx context.Context, visitor Visitor) error {
	daemonSets, err := c.daemonSets(ctx)
	if err != nil {
		return err
	}
	err = list(ctx, c, policyAPI, "poddisruptionbudgets", "", func(page *policyv1.PodDisruptionBudgetList) {
		for i := range page.Items {
			visitor.Budget(&page.Items[i])
		}
	})
	if err != nil {
		return err
	}
	err = list(ctx, c, core, "persistentvolumes", "", func(page *corev1.PersistentVolumeList) {
		for i := range page.Items {
			visitor.Volume(&page.Items[i])
		}
	})
	if err != nil {
		return err
	}
	err = list(ctx, c, core, "pods", "", func(page *corev1.PodList) {
		for i := range page.Items {
			visitor.Pod(&page.Items[i], pod(&page.Items[i], daemonSets))
		}
	})
	if err != nil {
		return err
	}
	return list(ctx, c, core, "nodes", "", func(page *corev1.NodeList) {
		for i := range page.Items {
			visitor.Node(&page.Items[i], node(&page.Items[i]))
		}
	})
}

// webhookRule is the part of an admission webhook's rule that says what it is asked about.
type webhookRule struct{ Resources []string }

func (r webhookRule) concernsDrains() bool {
	return slices.ContainsFunc(r.Resources, func(resource string) bool {
		kind, part, _ := strings.Cut(resource, "/")
		return slices.Contains([]string{"*", "pods", "nodes"}, kind) && slices.Contains([]string{"", "*", "eviction", "binding"}, part)
	})
}

// Webhooks names the admission webhooks that are asked about pods, evictions or nodes. The shipped rights do not allow it.
func (c *Client) Webhooks(ctx context.Context) ([]string, error) {
	type configuration struct {
		Webhooks []struct {
			Name  string
			Rules []webhookRule
		}
	}
	var names []string
	for _, resource := range []string{"validatingwebhookconfigurations", "mutatingwebhookconfigurations"} {
		configurations, err := listJSON[configuration](ctx, c, "/apis/admissionregistration.k8s.io/v1", resource)
		if err != nil {
			return nil, err
		}
		for _, configuration := range configurations {
			for _, webhook := range configuration.Webhooks {
				if slices.ContainsFunc(webhook.Rules, webhookRule.concernsDrains) {
					names = append(names, webhook.Name)
				}
			}
		}
	}
	return names, nil
}

// PodAutoscalers returns namespace/name of each HorizontalPodAutoscaler. The shipped rights do not allow it.
func (c *Client) PodAutoscalers(ctx context.Context) ([]string, error) {
	autoscalers, err := listJSON[metav1.PartialObjectMetadata](ctx, c, "/apis/autoscaling/v2", "horizontalpodautoscalers")
	var names []string
	for _, autoscaler := range autoscalers {
		names = append(names, qualified(autoscaler.Namespace, autoscaler.Name))
	}
	return names, err
}

// listJSON lists a small collection whose types the function app need not link.
func listJSON[T any](ctx context.Context, c *Client, group, resource string) ([]T, error) {
	var all struct{ Items []T }
	result := c.request("GET", group, resource).SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, c.classify("list "+resource, err)
	}
	body, err := result.Raw()
	if err == nil {
		err = json.Unmarshal(body, &all)
	}
	return all.Items, c.classify("list "+resource, err)
}

package kube

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"scaleroll/internal/fleet"
)

// Joining reads kubeadm's cluster-info, which is signed once for each valid bootstrap token.
// That tells whether a token has expired without any right to read one.
func (c *Client) Joining(ctx context.Context) (joining fleet.Joining, err error) {
	var info corev1.ConfigMap
	joining.Kubeadm, err = c.get(ctx, "read kube-public/cluster-info", c.request("GET", core, "configmaps").Namespace(metav1.NamespacePublic).Name("cluster-info"), &info)
	for key := range info.Data {
		if id, ok := strings.CutPrefix(key, "jws-kubeconfig-"); ok {
			joining.Tokens = append(joining.Tokens, id)
		}
	}
	return joining, err
}

// DeleteNode deletes the node, if it is still as it was read. A new one of that name is safe from it.
func (c *Client) DeleteNode(ctx context.Context, node fleet.Node) error {
	same := &metav1.Preconditions{UID: new(types.UID(node.UID)), ResourceVersion: &node.ResourceVersion}
	return c.delete(ctx, "nodes", "", node.Name, metav1.DeleteOptions{Preconditions: same})
}

// DeleteSecret deletes a node password.
func (c *Client) DeleteSecret(ctx context.Context, name string) error {
	return c.delete(ctx, "secrets", metav1.NamespaceSystem, name, metav1.DeleteOptions{})
}

func (c *Client) delete(ctx context.Context, resource, namespace, name string, options metav1.DeleteOptions) error {
	options.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	request := c.request("DELETE", core, resource).NamespaceIfScoped(namespace, namespace != "").Name(name)
	if len(options.DryRun) > 0 {
		request.Param("dryRun", metav1.DryRunAll)
	}
	if err = request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Do(ctx).Error(); apierrors.IsNotFound(err) {
		return nil
	}
	return c.classify("delete "+resource+"/"+name+", which a wiped or deleted machine leaves behind", err)
}

// Restore adds the properties that the node lacks. The marks among them become someone else's, and so outlast the release.
func (c *Client) Restore(ctx context.Context, node fleet.Node, saved fleet.Properties) error {
	patch := newPatch(node.ResourceVersion)
	for _, kind := range []struct {
		saved, present map[string]string
		into           map[string]*string
	}{{saved.Labels, node.Labels, patch.Metadata.Labels}, {saved.Annotations, node.Annotations, patch.Metadata.Annotations}} {
		for key, value := range kind.saved {
			if _, ok := kind.present[key]; !ok {
				kind.into[key] = &value
			}
		}
	}
	taints := slices.Clone(node.Taints)
	for _, taint := range saved.Taints {
		if !slices.ContainsFunc(taints, func(t fleet.Taint) bool { return t.Key == taint.Key && t.Effect == taint.Effect }) {
			taints = append(taints, taint)
			patch.Spec.Taints = &taints
		}
	}
	var owned []string
	for _, mark := range node.Owned {
		if !slices.Contains(saved.Marks, mark) {
			owned = append(owned, string(mark))
		}
	}
	patch.Metadata.Annotations[marksAnnotation] = new(strings.Join(owned, ","))
	return c.patchNode(ctx, "restore", node.Name, patch, false)
}

var (
	// machineKey matches the keys that describe a machine, or that a controller keeps for itself.
	machineKey = regexp.MustCompile(`^(scaleroll/|ToBeDeletedByClusterAutoscaler$|DeletionCandidateOfClusterAutoscaler$|([^/]*\.)?(kubernetes\.io|k8s\.io|` +
		`kubernetes\.azure\.com|csi\.azure\.com|k3s\.io|rke2\.io|rke\.cattle\.io|projectcalico\.org|coreos\.com|cilium\.io|weave\.works|nvidia\.com)/)`)
	// humanKey matches those of Kubernetes' own keys that are there for people to set.
	humanKey = regexp.MustCompile(`^([^/]*\.)?(node-role|node-restriction)\.kubernetes\.io/`)
	// machineManager matches the clients that set keys of any name from what they find on a machine.
	machineManager = regexp.MustCompile(`^(kubelet|kubeadm|k3s|rke2|kops-controller|nfd-master|cloud-node-manager|cloud-controller-manager)`)
)

// handSet returns the labels, annotations and taints that would not come back with a new machine.
func handSet(node *corev1.Node, taints []fleet.Taint) fleet.Properties {
	var byMachines struct {
		Metadata struct {
			Labels      map[string]struct{} `json:"f:labels"`
			Annotations map[string]struct{} `json:"f:annotations"`
		} `json:"f:metadata"`
	}
	for _, entry := range node.ManagedFields {
		if machineManager.MatchString(entry.Manager) && entry.FieldsV1 != nil {
			_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &byMachines) // without it, the key's name decides
		}
	}
	byHand := func(key string) bool { return !machineKey.MatchString(key) || humanKey.MatchString(key) }
	pick := func(all map[string]string, managed map[string]struct{}) (picked map[string]string) {
		for key, value := range all {
			if _, ok := managed["f:"+key]; !ok && byHand(key) {
				if picked == nil {
					picked = map[string]string{}
				}
				picked[key] = value
			}
		}
		return picked
	}
	return fleet.Properties{
		Labels: pick(node.Labels, byMachines.Metadata.Labels), Annotations: pick(node.Annotations, byMachines.Metadata.Annotations),
		Taints: slices.DeleteFunc(slices.Clone(taints), func(taint fleet.Taint) bool { return !byHand(taint.Key) }),
	}
}

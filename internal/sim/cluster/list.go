package cluster

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// compaction is how long the further pages of a list can be fetched.
const compaction = 5 * time.Minute

// selection is what a list asks for.
type selection struct {
	fields fields.Selector
	labels labels.Selector
}

// takes reports whether an object is selected. own returns the fields that only its kind can be selected by.
func (s selection) takes(object metav1.Object, own func() fields.Set) bool {
	if !s.labels.Empty() && !s.labels.Matches(labels.Set(object.GetLabels())) {
		return false
	}
	if s.fields.Empty() {
		return true
	}
	all := own()
	all["metadata.name"], all["metadata.namespace"] = object.GetName(), object.GetNamespace()
	return s.fields.Matches(all)
}

func noFields() fields.Set { return fields.Set{} }

// serveList serves a collection in pages, which all show the moment of the first. empty is a list of its kind.
func (c *Memory) serveList(empty runtime.Object, items func(selection) []shown) http.HandlerFunc {
	kinds, _, err := scheme.ObjectKinds(empty)
	utilruntime.Must(err)
	kind := runtime.TypeMeta{APIVersion: kinds[0].GroupVersion().String(), Kind: kinds[0].Kind}
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
		byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
		page, kept := c.pages[query.Get("continue")]
		switch err := errors.Join(fieldErr, labelErr); {
		case err != nil:
			refuse(w, r, apierrors.NewBadRequest(err.Error()))
		case kept:
			page.send(w, http.StatusOK)
		case query.Get("continue") != "":
			refuse(w, r, apierrors.NewResourceExpired("The continue parameter is too old."))
		default:
			limit, _ := strconv.Atoi(query.Get("limit"))
			c.paginate(r, kind, items(selection{byField, byLabel}), limit).send(w, http.StatusOK)
		}
	}
}

// paginate returns the first page, and keeps the others.
func (c *Memory) paginate(r *http.Request, kind runtime.TypeMeta, items []shown, limit int) answer {
	meta := metav1.ListMeta{ResourceVersion: strconv.Itoa(c.serial)}
	if limit > 0 && len(items) > limit {
		next := c.paginate(r, kind, items[limit:], limit)
		c.listed++
		token := "page-" + strconv.Itoa(c.listed)
		c.pages[token], meta.Continue, items = next, token, items[:limit]
		c.mu.At(time.Now().Add(compaction), func() { delete(c.pages, token) })
	}
	return encodeList(r, kind, meta, items)
}

func (c *Memory) routeLists(mux *http.ServeMux) {
	mux.Handle("GET /api/v1/nodes", c.orWatch("nodes", c.serveList(&corev1.NodeList{}, c.listNodes)))
	mux.Handle("GET /api/v1/pods", c.orWatch("pods", c.serveList(&corev1.PodList{}, c.listPods)))
	mux.Handle("GET /api/v1/persistentvolumes", c.serveList(&corev1.PersistentVolumeList{}, c.listVolumes))
	mux.Handle("GET /apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", c.serveList(&coordinationv1.LeaseList{}, c.listLeases))
	mux.Handle("GET /apis/storage.k8s.io/v1/volumeattachments", c.serveList(&storagev1.VolumeAttachmentList{}, c.listAttachments))
	mux.Handle("GET /apis/apps/v1/daemonsets", c.serveList(&appsv1.DaemonSetList{}, c.listDaemonSets))
	mux.Handle("GET /apis/policy/v1/poddisruptionbudgets", c.serveList(&policyv1.PodDisruptionBudgetList{}, c.listBudgets))
}

func (c *Memory) listNodes(s selection) []shown {
	nodes := make([]shown, 0, len(c.places))
	for _, p := range c.places {
		c.repeatStatus(p)
		if p.node != nil && s.takes(p.node, noFields) {
			nodes = append(nodes, p.shown.of(p.node))
		}
	}
	return nodes
}

func (c *Memory) listLeases(s selection) (leases []shown) {
	for _, p := range c.places {
		if lease := c.leaseOf(p.name); lease != nil && s.takes(lease, noFields) {
			leases = append(leases, show(lease))
		}
	}
	return leases
}

func (c *Memory) listPods(s selection) []shown {
	among := c.pods
	if node, _ := s.fields.RequiresExactMatch("spec.nodeName"); node != "" {
		among = c.place(node).pods
	}
	pods := make([]shown, 0, len(among))
	for _, pod := range among {
		own := func() fields.Set {
			return fields.Set{"spec.nodeName": pod.Spec.NodeName, "status.phase": string(pod.Status.Phase)}
		}
		if s.takes(pod, own) {
			pods = append(pods, pod.show())
		}
	}
	return pods
}

func (c *Memory) listVolumes(s selection) (volumes []shown) {
	for _, volume := range c.volumes {
		if s.takes(volume, noFields) {
			volumes = append(volumes, volume.shown.of(volume.PersistentVolume))
		}
	}
	return volumes
}

func (c *Memory) listAttachments(s selection) (attachments []shown) {
	for _, attachment := range c.attachments {
		if s.takes(attachment, noFields) {
			attachments = append(attachments, attachment.shown.of(&attachment.VolumeAttachment))
		}
	}
	return attachments
}

func (c *Memory) listDaemonSets(s selection) (sets []shown) {
	for _, w := range c.allWorkloads() {
		if w.Kind != "DaemonSet" {
			continue
		}
		if set := w.daemonSet(); s.takes(&set, noFields) {
			sets = append(sets, show(&set))
		}
	}
	return sets
}

func (c *Memory) listBudgets(s selection) (budgets []shown) {
	for _, w := range c.allWorkloads() {
		for _, b := range w.budgets() {
			healthy := b.healthy()
			listed := b.show(healthy)
			if !s.takes(listed.object, noFields) {
				continue
			}
			if healthy <= b.minAvailable {
				w.exhausted = time.Now()
			}
			budgets = append(budgets, listed)
		}
	}
	return budgets
}

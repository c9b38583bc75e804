package arm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
)

// onSet serves a route whose first part is a scale set's ID.
func onSet(serve func(*Cloud, request, *Set)) func(*Cloud, request) {
	return func(c *Cloud, r request) {
		if s := c.sets[r.parts[0]]; s != nil {
			serve(c, r, s)
			return
		}
		group, _, _ := strings.Cut(r.parts[0], "/providers/")
		code := "ResourceGroupNotFound"
		for id := range c.sets {
			if strings.HasPrefix(id, group+"/") {
				code = map[bool]string{true: "ResourceNotFound", false: "ParentResourceNotFound"}[strings.EqualFold(r.URL.Path, r.parts[0])]
			}
		}
		refuse(r.w, http.StatusNotFound, code, "The resource "+r.URL.Path+" was not found.")
	}
}

func etag(n int) string { return strconv.Quote(strconv.Itoa(n)) }

func (c *Cloud) getSet(r request, s *Set) {
	if c.admit(r.w, getSet, s.ID()) {
		r.w.Header().Set("Etag", etag(s.etag))
		reply(r.w, http.StatusOK, s.render(r.URL.Query().Get("$expand") == "userData"))
	}
}

// patchSet takes an image reference. Any other field in the body is not scaleroll's to write.
func (c *Cloud) patchSet(r request, s *Set) {
	if !c.admit(r.w, writeSet, s.ID()) {
		return
	}
	var patch struct {
		Properties struct {
			VirtualMachineProfile struct {
				StorageProfile struct{ ImageReference armcompute.ImageReference }
			}
		}
	}
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	match := r.Header.Get("If-Match")
	if err := decoder.Decode(&patch); err != nil || match == "" {
		c.Ledger.Violate(8, "the write to %s is not a conditional patch of its image alone", s.spec.Name)
	}
	if match != "" && match != etag(s.etag) {
		refuse(r.w, http.StatusPreconditionFailed, "PreconditionFailed", fmt.Sprintf("The etag %s is not the resource's %s.", match, etag(s.etag)))
		return
	}
	ref := c.parseReference(patch.Properties.VirtualMachineProfile.StorageProfile.ImageReference)
	if ref.Source != nil {
		_, ok := c.resolve(ref, s.spec.Region)
		ref.Source = map[bool]*Source{true: ref.Source}[ok]
	}
	if ref.Source == nil {
		refuse(r.w, http.StatusNotFound, "GalleryImageNotFound", "The image is not available in "+s.spec.Region+".")
		return
	}

	op := c.newOperation("write")
	if op.mishap.Code == "" {
		s.edit(func(spec *Spec) { spec.Image = ref })
	}
	s.writing++
	c.after(c.Times.Write+op.mishap.Delay, func() {
		s.writing--
		if op.mishap.Code != "" {
			op.end("Failed", op.mishap.Code, "The simulated operation failed.")
		}
		op.end("Succeeded", "", "")
		c.emit("Write", s.ID(), "virtualMachineScaleSets/write")
	})
	r.w.Header().Set("Etag", etag(s.etag))
	r.w.Header().Set("Azure-Asyncoperation", r.operationURL(s, op, false))
	c.retryAfter(r.w, 10*time.Second)
	reply(r.w, http.StatusOK, s.render(false))
}

func (c *Cloud) listVMs(r request, s *Set) {
	views := r.URL.Query().Get("$expand") == "instanceView"
	switch {
	case !c.admit(r.w, listVMs, s.ID()):
	case s.spec.Flexible && views:
		refuse(r.w, http.StatusBadRequest, "BadRequest", "Instance views are not listed for a Flexible scale set.")
	default:
		replyPage(c, r, s.vms, func(v *vm) armcompute.VirtualMachineScaleSetVM { return v.render(views) })
	}
}

func (c *Cloud) getVM(r request, s *Set) {
	switch v := s.find(r.parts[1]); {
	case !c.admit(r.w, getVM, s.ID()+r.parts[1]):
	case strings.Trim(r.parts[1], "0123456789") != "":
		reply(r.w, http.StatusBadRequest, errorBody{apiError{Code: "InvalidParameter", Message: "The instanceId must be a number.", Target: "instanceId"}})
	case v == nil:
		refuse(r.w, http.StatusNotFound, "NotFound", "The entity was not found in this Azure location.")
	default:
		r.w.Header().Set("Etag", etag(v.etag))
		reply(r.w, http.StatusOK, v.render(r.URL.Query().Get("$expand") == "instanceView"))
	}
}

type actionBody struct {
	InstanceIDs                   []string
	ForceUpdateOSDiskForEphemeral bool
}

func (r request) actionBody() (body actionBody, ok bool) {
	raw, err := io.ReadAll(r.Body)
	if err != nil || len(bytes.TrimSpace(raw)) > 0 && json.Unmarshal(raw, &body) != nil {
		refuse(r.w, http.StatusBadRequest, "BadRequest", "The body is not valid.")
		return body, false
	}
	return body, true
}

func (c *Cloud) setAction(r request, s *Set) {
	if body, ok := r.actionBody(); ok && c.admit(r.w, setActions, s.spec.Subscription) {
		c.act(r, s, strings.Replace(r.parts[1], "manualupgrade", "update", 1), body)
	}
}

func (c *Cloud) vmAction(r request, s *Set) {
	bucket := map[bool]limit{true: deallocateVM, false: vmActions}[r.parts[2] == "deallocate"]
	if body, ok := r.actionBody(); ok && c.admit(r.w, bucket, s.ID()+r.parts[1]) {
		body.InstanceIDs = []string{r.parts[1]}
		c.act(r, s, r.parts[2], body)
	}
}

func (c *Cloud) act(r request, s *Set, verb string, body actionBody) {
	if verb == "reimageall" {
		c.Ledger.Violate(1, "reimageall was sent to %s, which wipes data disks too", s.spec.Name)
		verb = "reimage"
	}
	var vms []*vm
	if len(body.InstanceIDs) == 0 || slices.Contains(body.InstanceIDs, "*") {
		c.Ledger.Violate(1, "%s named every instance of %s", verb, s.spec.Name)
		vms, body.InstanceIDs = slices.Clone(s.vms), nil
	}
	for _, id := range body.InstanceIDs {
		v := s.find(id)
		if v == nil {
			reply(r.w, http.StatusBadRequest, errorBody{apiError{
				Code: "InvalidParameter", Message: id + " is not an active Virtual Machine Scale Set VM instanceId.", Target: "instanceIds",
			}})
			return
		}
		if _, found := c.reimageVersion(v); verb == "reimage" && !found && c.MissingImageFailsAtOnce {
			refuse(r.w, http.StatusNotFound, "GalleryImageNotFound", "The image is not available in "+s.spec.Region+".")
			return
		}
		vms = append(vms, v)
	}
	if verb == "deallocate" && s.spec.Ephemeral {
		refuse(r.w, http.StatusConflict, "OperationNotAllowed", "An instance with an ephemeral OS disk cannot be deallocated.")
		return
	}

	for _, v := range vms {
		c.Ledger.Call(verb, v.node(), s.wanted())
	}
	op := c.begin(verb, s, vms)
	op.newEphemeralDisk = body.ForceUpdateOSDiskForEphemeral
	r.w.Header().Set("Azure-Asyncoperation", r.operationURL(s, op, false))
	r.w.Header().Set("Location", r.operationURL(s, op, true))
	r.w.WriteHeader(http.StatusAccepted)
}

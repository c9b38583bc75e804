package compute

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"scaleroll/internal/azure"
	"scaleroll/internal/fleet"
)

// Send makes one call for one instance.
func (c *Client) Send(ctx context.Context, verb fleet.Verb, instance fleet.Instance) (fleet.Receipt, error) {
	set, id := instance.Set, instance.ID
	doing := fmt.Sprintf("%s instance %s/%s", verb, set.Name, id)
	// To Azure, "*" and a missing ID mean every instance.
	if _, err := strconv.ParseUint(id, 10, 64); err != nil {
		return fleet.Receipt{}, &fleet.Failure{Kind: fleet.Rejected, Doing: doing, Message: "the instance ID is not a number"}
	}

	var response *http.Response
	var err error
	ctx = policy.WithCaptureResponse(ctx, &response)
	switch vms := c.in(set.Subscription).NewVirtualMachineScaleSetVMsClient(); verb {
	case fleet.Deallocate:
		_, err = vms.BeginDeallocate(ctx, set.ResourceGroup, set.Name, id, nil)
	case fleet.Update:
		ids := armcompute.VirtualMachineScaleSetVMInstanceRequiredIDs{InstanceIDs: []*string{&id}}
		_, err = c.in(set.Subscription).NewVirtualMachineScaleSetsClient().BeginUpdateInstances(ctx, set.ResourceGroup, set.Name, ids, nil)
	case fleet.Reimage:
		var options armcompute.VirtualMachineScaleSetVMsClientBeginReimageOptions
		if instance.EphemeralDisk {
			// A plain reimage resets the same disk, which shows no effect and may keep the old version.
			options.VMScaleSetVMReimageInput = &armcompute.VirtualMachineScaleSetVMReimageParameters{ForceUpdateOSDiskForEphemeral: new(true)}
		}
		_, err = vms.BeginReimage(ctx, set.ResourceGroup, set.Name, id, &options)
	case fleet.Start:
		_, err = vms.BeginStart(ctx, set.ResourceGroup, set.Name, id, nil)
	default:
		err = &fleet.Failure{Kind: fleet.Rejected, Message: "no such call for an instance"}
	}
	return receipt(doing, response, err)
}

// Pin writes the image, and nothing else, to a model that still has this ETag.
func (c *Client) Pin(ctx context.Context, set fleet.SetID, image fleet.Image, etag string) (fleet.Receipt, error) {
	doing := fmt.Sprintf("pin scale set %s to %s", set.Name, image)
	if etag == "" {
		return fleet.Receipt{}, &fleet.Failure{Kind: fleet.Rejected, Doing: doing, Message: "Azure gave no ETag, so another writer's change could be overwritten"}
	}
	patch := armcompute.VirtualMachineScaleSetUpdate{Properties: &armcompute.VirtualMachineScaleSetUpdateProperties{
		VirtualMachineProfile: &armcompute.VirtualMachineScaleSetUpdateVMProfile{
			StorageProfile: &armcompute.VirtualMachineScaleSetUpdateStorageProfile{ImageReference: reference(image)},
		},
	}}
	var response *http.Response
	options := armcompute.VirtualMachineScaleSetsClientBeginUpdateOptions{IfMatch: &etag}
	_, err := c.in(set.Subscription).NewVirtualMachineScaleSetsClient().BeginUpdate(policy.WithCaptureResponse(ctx, &response), set.ResourceGroup, set.Name, patch, &options)
	return receipt(doing, response, err)
}

// receipt keeps the operation's URL in place of the SDK's poller, whose resume token has no promised layout.
func receipt(doing string, response *http.Response, err error) (fleet.Receipt, error) {
	// The SDK also fails when it cannot make a poller of an answer. The call was accepted all the same.
	if response == nil || response.StatusCode/100 != 2 {
		return fleet.Receipt{}, azure.Classify(doing, err)
	}
	return fleet.Receipt{
		Operation: response.Header.Get("Azure-Asyncoperation"), RequestID: azure.RequestID(response), RetryAfter: azure.RetryAfter(response),
	}, nil
}

// Operation polls a long-running operation once.
func (c *Client) Operation(ctx context.Context, address string) (fleet.Operation, error) {
	const doing = "poll an operation"
	if !sameOrigin(address, c.raw.Endpoint()) { // the token goes to Resource Manager only
		return fleet.Operation{State: fleet.OperationUnknown}, nil
	}
	request, err := runtime.NewRequest(ctx, http.MethodGet, address)
	if err != nil {
		return fleet.Operation{}, azure.Classify(doing, err)
	}
	response, err := c.raw.Pipeline().Do(request)
	if err != nil {
		return fleet.Operation{}, azure.Classify(doing, err)
	}
	defer response.Body.Close()
	switch {
	case runtime.HasStatusCode(response, http.StatusNotFound, http.StatusForbidden, http.StatusGone, http.StatusBadRequest):
		// It has expired, or the identity has rights on the scale set alone.
		return fleet.Operation{State: fleet.OperationUnknown}, nil
	case response.StatusCode/100 != 2:
		return fleet.Operation{}, azure.Classify(doing, runtime.NewResponseError(response))
	}

	// A failed operation is answered with 200 too.
	var body struct {
		Status string
		Error  struct{ Code, Message string }
	}
	if err := runtime.UnmarshalAsJSON(response, &body); err != nil {
		return fleet.Operation{}, azure.Classify(doing, err)
	}
	operation := fleet.Operation{RetryAfter: azure.RetryAfter(response)}
	switch strings.ToLower(body.Status) {
	case "succeeded":
		operation.State = fleet.OperationSucceeded
	case "failed":
		operation.State, operation.Code, operation.Message = fleet.OperationFailed, cmp.Or(body.Error.Code, "Failed"), fleet.Excerpt(body.Error.Message)
	case "canceled", "cancelled":
		operation.State = fleet.OperationUnknown
	}
	return operation, nil
}

func sameOrigin(a, b string) bool {
	origin := func(address string) string {
		u, err := url.Parse(address)
		if err != nil {
			return ""
		}
		return u.Scheme + "://" + strings.ToLower(strings.TrimSuffix(u.Host, ":443"))
	}
	return origin(a) == origin(b)
}

package compute

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"scaleroll/internal/azure"
	"scaleroll/internal/fleet"
)

// ScaleSet reads a scale set's model.
func (c *Client) ScaleSet(ctx context.Context, id fleet.SetID) (fleet.ScaleSet, error) {
	doing := "read scale set " + id.ResourceGroup + "/" + id.Name
	options := armcompute.VirtualMachineScaleSetsClientGetOptions{Expand: new(armcompute.ExpandTypesForGetVMScaleSetsUserData)}
	response, err := c.in(id.Subscription).NewVirtualMachineScaleSetsClient().Get(ctx, id.ResourceGroup, id.Name, &options)
	if err != nil {
		return fleet.ScaleSet{}, azure.Classify(doing, err)
	}
	if response.Properties == nil {
		return fleet.ScaleSet{}, incomplete(doing, "properties")
	}

	sku, properties := value(response.SKU), *response.Properties
	profile, upgrades := value(properties.VirtualMachineProfile), value(properties.UpgradePolicy)
	set := fleet.ScaleSet{
		ID: id, ETag: value(response.Etag), Region: region(value(response.Location)), Capacity: int(value(sku.Capacity)),
		Tags: map[string]string{}, Model: model(profile, value(sku.Name)),

		UpgradeMode:        string(value(upgrades.Mode)),
		Flexible:           value(properties.OrchestrationMode) == armcompute.OrchestrationModeFlexible,
		Deleting:           strings.EqualFold(value(properties.ProvisioningState), string(fleet.Deleting)),
		Spot:               value(profile.Priority) == armcompute.VirtualMachinePriorityTypesSpot || value(profile.Priority) == armcompute.VirtualMachinePriorityTypesLow,
		EphemeralDisk:      value(value(profile.StorageProfile).OSDisk).DiffDiskSettings != nil,
		AutomaticOSUpgrade: value(value(upgrades.AutomaticOSUpgradePolicy).EnableAutomaticOSUpgrade),
		AutomaticRepairs:   value(value(properties.AutomaticRepairsPolicy).Enabled),
	}
	for name, tag := range response.Tags {
		set.Tags[name] = value(tag)
	}
	for _, extension := range values(value(profile.ExtensionProfile).Extensions) {
		set.ExtensionPublishers = append(set.ExtensionPublishers, value(value(extension.Properties).Publisher))
	}
	return set, nil
}

// Instances lists a Uniform scale set's instances. It sends no $select, which drops fields and falsifies others.
func (c *Client) Instances(ctx context.Context, set fleet.SetID) ([]fleet.Instance, error) {
	doing := "list the instances of scale set " + set.Name
	options := armcompute.VirtualMachineScaleSetVMsClientListOptions{Expand: new(string(armcompute.InstanceViewTypesInstanceView))}
	pager := c.in(set.Subscription).NewVirtualMachineScaleSetVMsClient().NewListPager(set.ResourceGroup, set.Name, &options)
	vms, err := all(ctx, pager, func(page armcompute.VirtualMachineScaleSetVMsClientListResponse) []*armcompute.VirtualMachineScaleSetVM {
		return page.Value
	})
	if err != nil {
		return nil, azure.Classify(doing, err)
	}

	var instances []fleet.Instance
	listed := map[string]bool{}
	for _, vm := range vms {
		found := instance(set, vm)
		switch {
		case found.VMID == "" && (found.Provisioning == fleet.Creating || found.Provisioning == fleet.Deleting):
		case found.VMID == "":
			return nil, incomplete(doing, "the vmId of instance "+found.ID)
		case !listed[found.VMID]: // a set that changes between two pages can repeat an instance
			listed[found.VMID] = true
			instances = append(instances, found)
		}
	}
	return instances, nil
}

// Instance reads one instance. It returns nil if there is none.
func (c *Client) Instance(ctx context.Context, set fleet.SetID, id string) (*fleet.Instance, error) {
	doing := fmt.Sprintf("read instance %s/%s", set.Name, id)
	options := armcompute.VirtualMachineScaleSetVMsClientGetOptions{Expand: new(armcompute.InstanceViewTypesInstanceView)}
	response, err := c.in(set.Subscription).NewVirtualMachineScaleSetVMsClient().Get(ctx, set.ResourceGroup, set.Name, id, &options)
	if err = azure.Classify(doing, err); err != nil {
		if missing(err) {
			return nil, nil
		}
		return nil, err
	}
	found := instance(set, response.VirtualMachineScaleSetVM)
	if found.VMID == "" && found.Provisioning != fleet.Creating && found.Provisioning != fleet.Deleting {
		return nil, incomplete(doing, "its vmId")
	}
	return &found, nil
}

// missing reports whether Azure says that a resource does not exist. Not every 404 does:
// an identity that has lost its last role is told that the subscription was not found.
func missing(err error) bool {
	switch fleet.AsFailure(err).Code {
	case "NotFound", "ResourceNotFound", "ParentResourceNotFound", "ResourceGroupNotFound":
		return fleet.IsKind(err, fleet.NotFound)
	}
	return false
}

func incomplete(doing, lacking string) error {
	return &fleet.Failure{Kind: fleet.Unanswered, Doing: doing, Message: "Azure's answer lacks " + lacking}
}

func instance(set fleet.SetID, vm armcompute.VirtualMachineScaleSetVM) fleet.Instance {
	properties := value(vm.Properties)
	storage, protection := value(properties.StorageProfile), value(properties.ProtectionPolicy)
	found := fleet.Instance{
		Set: set, ID: value(vm.InstanceID), VMID: strings.ToLower(value(properties.VMID)),
		ComputerName: value(value(properties.OSProfile).ComputerName),
		Zone:         strings.Join(values(vm.Zones), ","),
		Created:      value(properties.TimeCreated),

		Image:         image(value(storage.ImageReference)),
		Size:          cmp.Or(string(value(value(properties.HardwareProfile).VMSize)), value(value(vm.SKU).Name)),
		Disk:          strings.ToLower(value(value(storage.OSDisk).Name)),
		EphemeralDisk: value(storage.OSDisk).DiffDiskSettings != nil,
		Fields:        shownFields(properties),
		ModelPending:  properties.LatestModelApplied != nil && !*properties.LatestModelApplied,

		Provisioning: fleet.Provisioning(strings.ToLower(value(properties.ProvisioningState))),
		Protected:    value(protection.ProtectFromScaleSetActions) || value(protection.ProtectFromScaleIn),
	}
	for _, status := range values(value(properties.InstanceView).Statuses) {
		if power, ok := strings.CutPrefix(strings.ToLower(value(status.Code)), "powerstate/"); ok {
			found.Power = fleet.Power(power)
		}
	}
	return found
}

// region spells "East US 2" as "eastus2". Azure uses both within one answer.
func region(name string) string { return strings.ToLower(strings.ReplaceAll(name, " ", "")) }

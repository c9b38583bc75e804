package compute

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"scaleroll/internal/fleet"
	"scaleroll/internal/target"
)

// model reduces a profile to what staleness depends on.
//
// Fields is a closed list, so that a default which Azure starts to return, or which a newer SDK
// starts to decode, cannot make a fleet stale. Backend pools are not on it: the cloud controller
// edits them for every LoadBalancer service. Any change here needs a new target.Recipe.
func model(profile armcompute.VirtualMachineScaleSetVMProfile, size string) fleet.Model {
	os, storage := value(profile.OSProfile), value(profile.StorageProfile)
	disk := value(storage.OSDisk)

	fields := guestFields(os.AdminUsername, os.LinuxConfiguration, profile.SecurityProfile, value(profile.NetworkProfile).NetworkInterfaceConfigurations)
	fields["computerNamePrefix"] = strings.ToLower(value(os.ComputerNamePrefix))
	fields["timeZone"] = value(value(os.WindowsConfiguration).TimeZone)
	fields["userData"] = target.Digest(value(profile.UserData))
	fields["osDisk"] = fmt.Sprintf("%d %s %s %t", value(disk.DiskSizeGB), value(value(disk.ManagedDisk).StorageAccountType), value(disk.Caching), disk.DiffDiskSettings != nil)
	fields["dataDisks"] = sorted(storage.DataDisks, func(d armcompute.VirtualMachineScaleSetDataDisk) string {
		return fmt.Sprintf("%d:%d:%s", value(d.Lun), value(d.DiskSizeGB), value(value(d.ManagedDisk).StorageAccountType))
	})
	fields["certificates"] = sorted(os.Secrets, func(group armcompute.VaultSecretGroup) string {
		return sorted(group.VaultCertificates, func(c armcompute.VaultCertificate) string { return strings.ToLower(value(c.CertificateURL)) })
	})

	edited := value(profile.TimeCreated)
	profile.TimeCreated = nil
	return fleet.Model{
		Image: image(value(storage.ImageReference)), Size: size, Fields: fields, Edited: edited,
		Extensions: target.Digest(sorted(value(profile.ExtensionProfile).Extensions, extension)),
		Visible:    target.Digest(canonical(profile), strings.ToLower(size)),
	}
}

// shownFields returns those of the model's fields that an instance shows in the same form.
func shownFields(vm armcompute.VirtualMachineScaleSetVMProperties) map[string]string {
	os := value(vm.OSProfile)
	fields := guestFields(os.AdminUsername, os.LinuxConfiguration, vm.SecurityProfile, value(vm.NetworkProfileConfiguration).NetworkInterfaceConfigurations)
	// What an instance does not show is unknown, not different.
	maps.DeleteFunc(fields, func(_, field string) bool { return field == "" })
	return fields
}

func guestFields(admin *string, linux *armcompute.LinuxConfiguration, security *armcompute.SecurityProfile,
	interfaces []*armcompute.VirtualMachineScaleSetNetworkConfiguration,
) map[string]string {
	return map[string]string{
		"adminUsername": value(admin),
		"sshKeys": sorted(value(value(linux).SSH).PublicKeys, func(key armcompute.SSHPublicKey) string {
			return target.Digest(strings.TrimSpace(value(key.KeyData)))
		}),
		"securityType": string(value(value(security).SecurityType)),
		"network": sorted(interfaces, func(nic armcompute.VirtualMachineScaleSetNetworkConfiguration) string {
			properties := value(nic.Properties)
			subnets := sorted(properties.IPConfigurations, func(ip armcompute.VirtualMachineScaleSetIPConfiguration) string {
				return strings.ToLower(value(value(value(ip.Properties).Subnet).ID))
			})
			return fmt.Sprintf("%s accelerated=%t", subnets, value(properties.EnableAcceleratedNetworking))
		}),
	}
}

func extension(e armcompute.VirtualMachineScaleSetExtension) string {
	properties := value(e.Properties)
	identity := []string{value(e.Name), value(properties.Publisher), value(properties.Type), value(properties.TypeHandlerVersion)}
	return strings.ToLower(strings.Join(identity, " ")) + value(properties.ForceUpdateTag) + canonical(properties.Settings)
}

// sorted describes a list whose order and repetitions mean nothing.
func sorted[T any](items []*T, describe func(T) string) string {
	var parts []string
	for _, item := range values(items) {
		parts = append(parts, describe(item))
	}
	slices.Sort(parts)
	return strings.Join(slices.Compact(parts), ",")
}

// canonical describes any JSON value without regard to the order of lists, the case of resource IDs,
// or the state of a running operation.
func canonical[T any](v T) string {
	var tree any
	if raw, err := json.Marshal(v); err != nil || json.Unmarshal(raw, &tree) != nil {
		return "" // v was itself decoded from JSON
	}
	return describeJSON(tree)
}

func describeJSON(tree any) string {
	var parts []string
	switch node := tree.(type) {
	case map[string]any:
		for key, child := range node {
			if key != "provisioningState" {
				parts = append(parts, key+"="+describeJSON(child))
			}
		}
	case []any:
		for _, child := range node {
			parts = append(parts, describeJSON(child))
		}
	case string:
		if lower := strings.ToLower(node); strings.HasPrefix(lower, "/subscriptions/") {
			node = lower
		}
		return fmt.Sprintf("%q", node)
	default:
		return fmt.Sprint(node)
	}
	slices.Sort(parts)
	return "(" + strings.Join(parts, ",") + ")"
}

package rollout

import (
	"maps"
	"slices"
	"strings"

	"scaleroll/internal/fleet"
	"scaleroll/internal/status"
)

// refuseSet says why scaleroll must not touch a scale set, if that is so.
func refuseSet(set fleet.ScaleSet) (Note, bool) {
	refuse := func(reason status.Reason, format string, args ...any) (Note, bool) {
		return waiting(reason, "Scale set "+strings.ReplaceAll(set.ID.Name, "%", "%%")+" is refused: "+format, args...), true
	}
	if service := managedBy(set); service != "" {
		return refuse(status.OwnedByAnotherService, "%s manages its instances. Upgrade it there, and take it out of scaleroll's configuration.", service)
	}
	switch {
	case set.Flexible:
		return refuse(status.NotSupported, "Flexible orchestration is not supported yet. Take it out of scaleroll's configuration.")
	case !strings.EqualFold(set.UpgradeMode, "Manual"):
		// The order matters: to Terraform, a change of upgrade_mode is a reason to destroy the set.
		return refuse(status.UpgradeModeNotManual, "its upgradePolicy.mode is %s, so Azure restarts instances without a drain. "+
			"First change the mode in Azure (az vmss update --resource-group %s --name %s --set upgradePolicy.mode=Manual), "+
			"then make your Terraform or other source match, and confirm an empty plan before the next apply. "+
			"Changing upgrade_mode in Terraform first replaces the whole scale set.", set.UpgradeMode, set.ID.ResourceGroup, set.ID.Name)
	case set.AutomaticOSUpgrade:
		return refuse(status.NotSupported, "automatic OS upgrade is on, so Azure reimages instances without a drain. "+
			"Set upgradePolicy.automaticOSUpgradePolicy.enableAutomaticOSUpgrade to false.")
	case set.Model.Image.Source == "":
		return refuse(status.NotSupported, "its model names no gallery, managed or marketplace image.")
	case set.Deleting:
		return refuse(status.NotSupported, "it is being deleted. Take it out of scaleroll's configuration.")
	}
	return Note{}, false
}

// managedBy names the service that rolls the set's instances itself, or nothing.
func managedBy(set fleet.ScaleSet) string {
	tags := map[string]bool{}
	for tag := range set.Tags {
		tags[strings.ToLower(tag)] = true
	}
	tagged := func(prefix string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(tags)), func(tag string) bool { return strings.HasPrefix(tag, prefix) })
	}
	switch {
	// Old AKS pools have only poolName, which is too common a tag to go by alone.
	case tagged("aks-managed-"), tags["poolname"] && strings.HasPrefix(strings.ToLower(set.ID.ResourceGroup), "mc_"),
		tags["poolname"] && strings.HasPrefix(strings.ToLower(set.ID.Name), "aks"):
		return "AKS"
	case tagged("sigs.k8s.io_cluster-api-provider-azure_cluster_"):
		return "Cluster API"
	case tagged("__azuredevopselasticpool"):
		return "Azure DevOps"
	case slices.ContainsFunc(set.ExtensionPublishers, func(p string) bool { return strings.EqualFold(p, "Microsoft.Azure.ServiceFabric") }):
		return "Service Fabric"
	}
	return ""
}

// refuseNode says why a node rules out its whole cluster, if it does.
func (t *turn) refuseNode(p *pool, node *fleet.Node) (Note, bool) {
	switch {
	case node == nil:
	case node.ControlPlane:
		return waiting(status.RoleMismatch, "Scale set %s is refused: its role is node, but the labels of node %s make that part of "+
			"the control plane, where a wipe can cost etcd its quorum. Take the set out of scaleroll's configuration.", p.ID.Name, node.Name), true
	case node.Owner != "" && node.Owner != t.owner():
		return foreignMark(*node), true
	}
	return Note{}, false
}

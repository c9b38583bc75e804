// Package scenario puts the simulators and the real app together.
package scenario

import (
	"fmt"
	"strings"

	"scaleroll/internal/sim/arm"
)

// Where a simulated fleet is. The gallery is in another subscription, as shared galleries often are.
const (
	Subscription  = "11111111-1111-4111-8111-111111111111"
	ResourceGroup = "rg-Prod"
	Definition    = "/subscriptions/22222222-2222-4222-8222-222222222222/resourceGroups/rg-images/providers/Microsoft.Compute/galleries/images/images/ubuntu"
	// Cluster is the name of the configured cluster.
	Cluster = "prod"
)

// Fleet is a gallery and the scale sets that use it.
type Fleet struct {
	Cloud   *arm.Cloud
	Gallery *arm.Source
	Sets    []*arm.Set
}

// NewFleet publishes version 1.0.0 and makes the sets. A set that names no image uses the gallery's.
func NewFleet(options arm.Options, sets ...arm.Spec) Fleet {
	emit := options.Emit
	options.Emit = nil
	f := Fleet{Cloud: arm.New(options)}
	f.Gallery = f.Cloud.Image(Definition)
	f.Gallery.Publish(arm.Version{Name: "1.0.0", Regions: map[string]string{"eastus2": "Completed", "westeurope": "Completed"}})
	for _, spec := range sets {
		f.Add(spec)
	}
	f.Cloud.Emit = emit
	return f
}

// Add makes one more set.
func (f *Fleet) Add(spec arm.Spec) *arm.Set {
	spec.Subscription, spec.ResourceGroup = Subscription, ResourceGroup
	if spec.Image.Source == nil {
		spec.Image.Source = f.Gallery
	}
	f.Sets = append(f.Sets, f.Cloud.AddSet(spec))
	return f.Sets[len(f.Sets)-1]
}

// Publish adds a good version to the gallery.
func (f *Fleet) Publish(version string) { f.Gallery.Publish(arm.Version{Name: version}) }

// ClusterConfig returns one item of the configuration's list of clusters.
// kubernetes and policy are the insides of YAML flow mappings.
func ClusterConfig(name, mode, kubernetes, policy string, sets ...string) string {
	return fmt.Sprintf(`  - name: %s
    mode: %s
    subscription: %s
    resourceGroup: %s
    kubernetes: {%s}
    scaleSets: [{name: %s}]
    policy: {%s}
`, name, mode, Subscription, strings.ToLower(ResourceGroup), kubernetes, strings.Join(sets, "}, {name: "), policy)
}

// Kubeconfig returns a kubeconfig for a server with a static token.
func Kubeconfig(server, token string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: simulated
contexts: [{name: simulated, context: {cluster: simulated, user: simulated}}]
clusters: [{name: simulated, cluster: {server: %q}}]
users: [{name: simulated, user: {token: %q}}]
`, server, token)
}

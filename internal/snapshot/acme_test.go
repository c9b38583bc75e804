package snapshot

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/client-go/rest"

	"scaleroll/internal/config"
	"scaleroll/internal/fleet"
	"scaleroll/internal/kube"
	"scaleroll/internal/policy"
	"scaleroll/internal/rollout/state"
	"scaleroll/internal/status"
)

// In this fleet, every name that its owner has chosen has "acme" in it, and every GUID "ac3e".
const acmeConfig = `
clusters:
  - name: acme-prod
    mode: auto
    labels: {name: acme-label}
    subscription: ac3eac3e-1111-4111-8111-111111111111
    resourceGroup: acme-rg
    kubernetes: {kubeconfig: /acme/prod.yaml}
    discover: {tag: acme-cluster, value: acme-prod}
    policy:
      follows: [{cluster: acme-edge, for: 1h}]
      windows: [{days: [Tue, Thu], start: "02:00", end: "05:00", timeZone: Europe/Berlin}]
      freezes: [{from: "2026-12-20T00:00:00Z", to: "2027-01-04T00:00:00Z", reason: acme's holidays}]
      checks:
        - {name: acme-errors, url: "https://prometheus.acme.com", query: 'acme_errors{node="{node}"}', max: 0.5}
        - {name: acme-shop, urlSetting: ACME_SHOP, holdOnly: true}
      hooks: {beforeDrain: {url: "https://acme.com/hook", secretSetting: ACME_HOOK}}
    notifications:
      - {name: acme-chat, type: slack, urlSetting: ACME_SLACK}
      - {name: acme-grid, type: eventgrid, url: "https://acme.westeurope-1.eventgrid.azure.net/api/events"}
  - name: acme-edge
    mode: manual
    subscription: ac3eac3e-1111-4111-8111-111111111111
    resourceGroup: acme-edge-rg
    kubernetes: none
    scaleSets: [{name: acme-proxies, policy: {healthUrl: "http://{address}:8080/acme"}}]
`

var (
	acmeImage = fleet.Image{
		Kind:   fleet.Gallery,
		Source: "/subscriptions/ac3eac3e-2222-4222-8222-222222222222/resourceGroups/acme-images/providers/Microsoft.Compute/galleries/acme/images/acme-ubuntu",
	}
	acmeTime = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
)

// acmeCloud is the fleet's Azure and table.
type acmeCloud struct{ Azure }

func (c acmeCloud) ScaleSets(ctx context.Context, subscription, group string) ([]fleet.ScaleSet, error) {
	set, err := c.ScaleSet(ctx, fleet.SetID{Subscription: subscription, ResourceGroup: group, Name: "acme-workers"})
	return []fleet.ScaleSet{set, {ID: fleet.SetID{Name: "acme-unrelated"}}}, err
}

func (acmeCloud) ScaleSet(_ context.Context, id fleet.SetID) (fleet.ScaleSet, error) {
	return fleet.ScaleSet{
		ID: id, Region: "westeurope", Capacity: 2, UpgradeMode: "Manual", Model: fleet.Model{Image: acmeImage, Size: "Standard_D4s_v5"},
		ExtensionPublishers: []string{"Acme.Agents"},
		Tags:                map[string]string{"Acme-Cluster": "ACME-prod", "k8s.io_role_node": "1", "acme-cost-centre": "acme-17"},
	}, nil
}

func (acmeCloud) Catalog(context.Context, fleet.ScaleSet) (fleet.Catalog, error) {
	return fleet.Catalog{
		{Name: "1.1.0", Replica: fleet.ReplicaComplete, Excluded: true, Published: acmeTime.AddDate(0, 0, -2)},
		{Name: "1.0.0", Replica: fleet.ReplicaComplete, Published: acmeTime.AddDate(0, -1, 0)},
	}, nil
}

func (acmeCloud) Instances(_ context.Context, set fleet.SetID, _ bool) (instances []fleet.Instance, _ error) {
	for id, zone := range map[string]string{"0": "1", "1": "2"} {
		instances = append(instances, fleet.Instance{
			Set: set, ID: id, VMID: set.Name + id, ComputerName: set.Name + "00000" + id, Zone: zone,
			Image: acmeImage.At("1.0.0"), Power: fleet.Running, Provisioning: fleet.Succeeded,
		})
	}
	return instances, nil
}

func (acmeCloud) Load(_ context.Context, cluster string) (state.Record, error) {
	if cluster != "acme-edge" {
		return state.Record{}, nil
	}
	return state.Record{
		ETag: "1", Runs: []state.Run{{Image: acmeImage.At("1.0.0"), Since: acmeTime.AddDate(0, 0, -7), Healthy: 24 * time.Hour}},
		Sets: []state.Set{{
			ID:         fleet.SetID{Subscription: "ac3eac3e-1111-4111-8111-111111111111", ResourceGroup: "acme-edge-rg", Name: "acme-proxies"},
			FlightTime: 3 * time.Minute, Spans: map[string]state.Span{"reimage": {Least: 70 * time.Second, Most: 95 * time.Second}},
		}},
	}, nil
}

func (acmeCloud) Quarantines(context.Context) (map[string]state.Quarantine, error) {
	return map[string]state.Quarantine{
		"a": {Quarantined: status.Quarantined{ID: "a", Source: acmeImage.Source, Version: "1.1.0", Since: acmeTime}},
		"b": {Quarantined: status.Quarantined{ID: "b", Source: acmeImage.Source, Version: "1.0.0"}, Lifted: acmeTime},
	}, nil
}

func acmeAPIServer(t *testing.T) APIServer {
	var lists map[string][]any
	check(t, yaml.Unmarshal(must(os.ReadFile("testdata/acme.yaml"))(t), &lists))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if path.Base(r.URL.Path) == "cluster-info" {
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "NotFound", "code": 404}`)
			return
		}
		resource := path.Base(r.URL.Path)
		kinds := map[string]string{
			"nodes": "NodeList", "pods": "PodList", "persistentvolumes": "PersistentVolumeList",
			"volumeattachments": "VolumeAttachmentList", "poddisruptionbudgets": "PodDisruptionBudgetList",
		}
		answer := map[string]any{"kind": kinds[resource], "items": lists[resource], "gitVersion": "v1.34.3-acme"}
		if err := json.NewEncoder(w).Encode(answer); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	return must(kube.New(&rest.Config{Host: server.URL}, ""))(t)
}

func takeAcme(t *testing.T) *Snapshot {
	t.Helper()
	entries := must(config.Parse("test", []byte(acmeConfig), config.Options{}))(t)
	s := must(Take(t.Context(), Source{
		Azure: acmeCloud{}, Table: acmeCloud{}, Progress: func(string) {},
		Connect: func(policy.Access) (APIServer, error) { return acmeAPIServer(t), nil },
	}, entries))(t)
	s.Taken = acmeTime
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

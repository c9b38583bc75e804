package fleet

import (
	"reflect"
	"testing"
)

func TestVersionsCompareByNumber(t *testing.T) {
	rising := []string{"", "1.9.0", "1.10.0", "18.04.202401161", "18.10.1", "2147483647.0.0"}
	for i := 1; i < len(rising); i++ {
		if CompareVersions(rising[i-1], rising[i]) >= 0 || CompareVersions(rising[i], rising[i-1]) <= 0 {
			t.Errorf("%q is not below %q", rising[i-1], rising[i])
		}
	}
}

func TestMatchNodes(t *testing.T) {
	set := SetID{"S", "Group", "web"}
	own := "azure:///subscriptions/s/resourceGroups/group/providers/Microsoft.Compute/virtualMachineScaleSets/WEB/virtualMachines/1"
	for name, c := range map[string]struct {
		nodes    []Node
		want     string
		doubtful int
	}{
		"provider ID in any case":        {[]Node{{Name: "renamed", ProviderID: own}, {Name: "web00000a"}}, "renamed", 0},
		"another instance's provider ID": {[]Node{{Name: "web00000a", ProviderID: own + "0"}}, "", 0},
		"another provider":               {[]Node{{Name: "web00000a", ProviderID: "k3s://web00000a"}}, "web00000a", 0},
		"name with a domain":             {[]Node{{Name: "web00000a.internal"}}, "web00000a.internal", 0},
		"two nodes with its provider ID": {[]Node{{Name: "a", ProviderID: own}, {Name: "b", ProviderID: own}}, "", 2},
	} {
		match, got := MatchNodes([]Instance{{Set: set, ID: "1", VMID: "vm", ComputerName: "web00000A"}}, c.nodes)["vm"], ""
		if match.Node != nil {
			got = match.Node.Name
		}
		if got != c.want || len(match.Doubtful) != c.doubtful {
			t.Errorf("%s: got %+v", name, match)
		}
	}
}

func TestPodsByNodeKeepsTheirOrder(t *testing.T) {
	a, b, c, pending := Pod{Name: "a", Node: "one"}, Pod{Name: "b", Node: "two"}, Pod{Name: "c", Node: "one"}, Pod{Name: "pending"}
	want := map[string][]Pod{"one": {c, a}, "two": {b}, "": {pending}}
	if got := PodsByNode([]Pod{c, b, pending, a}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

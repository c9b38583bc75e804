package rollout

import (
	"strconv"
	"time"

	"scaleroll/internal/drain"
	"scaleroll/internal/fleet"
)

// Mode says when a cluster is rolled.
type Mode string

// The modes of a cluster.
const (
	Observe Mode = "observe"
	Manual  Mode = "manual"
	Auto    Mode = "auto"
)

// Cluster is the configuration of the scale sets that share one disruption budget.
type Cluster struct {
	Name           string
	Mode           Mode
	Place          Place
	Sets           []Set
	MaxUnavailable Amount

	// Warnings are shown in status.
	Warnings []string

	// Store names the table that holds the cluster's lease. Marks on nodes carry it.
	Store  string
	Timing Timing
	// Fingerprint changes with any of the above.
	Fingerprint string
}

// Place says where a cluster is. It is stored, so it names secrets and holds none.
type Place struct {
	Subscription  string `json:"subscription"`
	ResourceGroup string `json:"resourceGroup"`
	Kubernetes    Access `json:"kubernetes"`
}

// Access is one way of reaching an API server.
type Access struct {
	Kubeconfig        string `json:"kubeconfig,omitempty"`
	KubeconfigSetting string `json:"kubeconfigSetting,omitempty"`
	Server            string `json:"server,omitempty"`
	CA                string `json:"ca,omitempty"`
	EntraScope        string `json:"entraScope,omitempty"`
}

// Set is an enrolled scale set.
type Set struct {
	ID     fleet.SetID
	Policy Policy
}

// Policy says how a scale set is rolled. Each flight keeps a copy.
type Policy struct {
	Strategy Strategy `json:"strategy"`
	// MaxUnavailable lowers the cluster's budget within the set. The zero value does not.
	MaxUnavailable        Amount      `json:"maxUnavailable,omitzero"`
	ManageImage           bool        `json:"manageImage"`
	Deallocate            bool        `json:"deallocate"`
	Drain                 drain.Rules `json:"drain"`
	EraseLocalVolumes     bool        `json:"eraseLocalVolumes"`
	RollOnExtensionChange bool        `json:"rollOnExtensionChange"`

	DrainTimeout     time.Duration `json:"drainTimeout"`
	PostDrainDelay   time.Duration `json:"postDrainDelay"`
	ReadyTimeout     time.Duration `json:"readyTimeout"`
	OperationTimeout time.Duration `json:"operationTimeout"`
	StableFor        time.Duration `json:"stableFor"`
	Interval         time.Duration `json:"interval"`
}

// DefaultPolicy returns the policy of a scale set that sets no key.
func DefaultPolicy() Policy {
	return Policy{
		Strategy:         InPlace,
		Drain:            drain.Rules{EvictLocalData: true},
		DrainTimeout:     15 * time.Minute,
		PostDrainDelay:   5 * time.Second,
		ReadyTimeout:     15 * time.Minute,
		OperationTimeout: 30 * time.Minute,
		StableFor:        10 * time.Second,
	}
}

// Amount is a number of instances, or a percentage of them.
type Amount struct {
	Value   int  `json:"value"`
	Percent bool `json:"percent,omitempty"`
}

// Of returns the number out of total. A percentage rounds down, to at least 1.
func (a Amount) Of(total int) int {
	if a.Percent {
		return max(1, total*a.Value/100)
	}
	return a.Value
}

func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.Value) + "%"
	}
	return strconv.Itoa(a.Value)
}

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
	// Discover, if set, enrols the sets that have this tag. Roles holds their policies.
	Discover Tag
	Roles    map[Role]Policy
	// Rivals are the other clusters in the resource group, none of whose sets may be discovered here.
	Rivals []Rival
	// Removed is true if the configuration is sound and no longer has the cluster.
	Removed bool

	// Warnings are shown in status.
	Warnings []string

	// Store names the table that holds the cluster's lease. Marks on nodes carry it.
	Store  string
	Timing Timing
	// Fingerprint changes with any of the above.
	Fingerprint string
}

// Tag is a tag that a scale set has.
type Tag struct{ Name, Value string }

// Rival is how another cluster enrols its sets.
type Rival struct {
	Name     string
	Sets     []string
	Discover Tag
}

// Role is what a scale set's instances do in their cluster.
type Role string

// The roles.
const (
	Bastion      Role = "bastion"
	ControlPlane Role = "control-plane"
	APIServer    Role = "api-server"
	Worker       Role = "node"
)

// Roles returns the roles in the order in which they are rolled.
func Roles() []Role { return []Role{Bastion, ControlPlane, APIServer, Worker} }

// Place says where a cluster is. It is stored, so it names secrets and holds none.
type Place struct {
	Subscription  string `json:"subscription"`
	ResourceGroup string `json:"resourceGroup"`
	Kubernetes    Access `json:"kubernetes"`
}

// Access is one way of reaching an API server.
type Access struct {
	// None is set by the configuration alone. An API server that cannot be reached never sets it.
	None              bool   `json:"none,omitempty"`
	Kubeconfig        string `json:"kubeconfig,omitempty"`
	KubeconfigSetting string `json:"kubeconfigSetting,omitempty"`
	Server            string `json:"server,omitempty"`
	CA                string `json:"ca,omitempty"`
	EntraScope        string `json:"entraScope,omitempty"`
}

// Set is an enrolled scale set.
type Set struct {
	ID     fleet.SetID
	Role   Role
	Policy Policy
}

// Policy says how a scale set is rolled. Each flight keeps a copy.
type Policy struct {
	// Strategy is empty until the scale set is known, if the configuration names none.
	Strategy Strategy `json:"strategy"`
	MaxSurge Amount   `json:"maxSurge"`
	// MaxUnavailable lowers the cluster's budget within the set. The zero value does not.
	MaxUnavailable         Amount      `json:"maxUnavailable,omitzero"`
	ManageImage            bool        `json:"manageImage"`
	Deallocate             bool        `json:"deallocate"`
	Drain                  drain.Rules `json:"drain"`
	EraseLocalVolumes      bool        `json:"eraseLocalVolumes"`
	RollOnExtensionChange  bool        `json:"rollOnExtensionChange"`
	AllowDowntime          bool        `json:"allowDowntime"`
	PreserveNodeProperties bool        `json:"preserveNodeProperties"`
	CheckJoinToken         bool        `json:"checkJoinToken"`
	HealthURL              string      `json:"healthUrl,omitempty"`

	Reimage             Choice `json:"reimage"`
	NodeObject          Choice `json:"nodeObject"`
	Etcd                Choice `json:"etcd,omitempty"`
	OnDrainTimeout      Choice `json:"onDrainTimeout"`
	OnValidationFailure Choice `json:"onValidationFailure"`

	DrainTimeout     time.Duration `json:"drainTimeout"`
	PostDrainDelay   time.Duration `json:"postDrainDelay"`
	ReadyTimeout     time.Duration `json:"readyTimeout"`
	OperationTimeout time.Duration `json:"operationTimeout"`
	StableFor        time.Duration `json:"stableFor"`
	Interval         time.Duration `json:"interval"`
}

// Choice is the value of a policy key that takes one of a few words.
type Choice string

// The choices for reimage, nodeObject, etcd, and the two keys for failures.
const (
	Always     Choice = "always"
	Never      Choice = "never"
	WhenNeeded Choice = "when-needed"

	Automatic  Choice = "auto"
	KeepNode   Choice = "keep"
	DeleteNode Choice = "delete"

	DataDisk Choice = "data-disk"
	External Choice = "external"

	Defer       Choice = "defer"
	HaltCluster Choice = "halt"
	Force       Choice = "force"
	Continue    Choice = "continue"
)

// following returns the policy that takes what the model names, which is what a call delivers.
func (p Policy) following() Policy {
	p.ManageImage = false
	return p
}

// DefaultPolicy returns the policy of a scale set that sets no key.
func DefaultPolicy() Policy {
	return Policy{
		MaxSurge:               Amount{Value: 1},
		PreserveNodeProperties: true,
		CheckJoinToken:         true,
		Reimage:                Always,
		NodeObject:             Automatic,
		OnDrainTimeout:         Defer,
		OnValidationFailure:    HaltCluster,
		Drain:                  drain.Rules{EvictLocalData: true},
		DrainTimeout:           15 * time.Minute,
		PostDrainDelay:         5 * time.Second,
		ReadyTimeout:           15 * time.Minute,
		OperationTimeout:       30 * time.Minute,
		StableFor:              10 * time.Second,
	}
}

// Amount is a number of instances, or a percentage of them.
type Amount struct {
	Value   int  `json:"value"`
	Percent bool `json:"percent,omitempty"`
}

// Of returns the number out of total. A percentage rounds down, to at least 1.
func (a Amount) Of(total int) int {
	if a.Percent && a.Value > 0 {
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

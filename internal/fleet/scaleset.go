// Package fleet describes scale sets, instances, nodes and pods as plain data.
// Azure has instances; Kubernetes has nodes.
package fleet

import (
	"strings"
	"time"
)

// SetID locates a scale set.
type SetID struct {
	Subscription  string `json:"subscription"`
	ResourceGroup string `json:"resourceGroup"`
	Name          string `json:"name"`
}

// String returns the Resource Manager ID.
func (id SetID) String() string {
	return "/subscriptions/" + id.Subscription + "/resourceGroups/" + id.ResourceGroup +
		"/providers/Microsoft.Compute/virtualMachineScaleSets/" + id.Name
}

// Key is the ID in a form that can be compared: Azure's letter case is unstable.
func (id SetID) Key() string { return strings.ToLower(id.String()) }

// ScaleSet is a scale set without its instances.
type ScaleSet struct {
	ID       SetID
	ETag     string
	Region   string
	Capacity int
	Tags     map[string]string
	Model    Model

	UpgradeMode         string
	Flexible            bool
	Deleting            bool
	Spot                bool
	EphemeralDisk       bool
	AutomaticOSUpgrade  bool
	AutomaticRepairs    bool
	ExtensionPublishers []string
}

// Model is what a scale set builds its instances from.
type Model struct {
	Image Image
	Size  string
	// Fields holds the settings that reach the guest, each in canonical form.
	Fields map[string]string
	// Extensions is a digest of the extensions.
	Extensions string
	// Visible is a digest of all that Azure shows of the model, hashed or not.
	Visible string
	// Edited is the profile's timeCreated, which moves with every edit,
	// also of the secrets that Azure never returns.
	Edited time.Time
}

// Power is an instance's power state, as Azure spells it. Empty means unknown.
type Power string

// The power states that a decision depends on.
const (
	Running      Power = "running"
	Stopping     Power = "stopping"
	Stopped      Power = "stopped"
	Deallocating Power = "deallocating"
	Deallocated  Power = "deallocated"
)

// Off reports whether the machine is switched off or on its way there.
func (p Power) Off() bool {
	return p == Stopping || p == Stopped || p == Deallocating || p == Deallocated
}

// Provisioning is the state of an instance's latest operation, in lower case.
type Provisioning string

// The provisioning states that a decision depends on.
const (
	Creating  Provisioning = "creating"
	Deleting  Provisioning = "deleting"
	Succeeded Provisioning = "succeeded"
	Failed    Provisioning = "failed"
)

// Instance is one virtual machine of a scale set.
type Instance struct {
	Set SetID
	// ID addresses the instance in calls. Azure reuses it after a deletion.
	ID string
	// VMID is never reused, and survives a reimage.
	VMID         string
	ComputerName string
	Zone         string
	Created      time.Time

	// Image carries the exact version, where Azure shows it.
	Image Image
	Size  string
	// Disk is the name of the OS disk. A new name proves a wipe; the old one proves nothing.
	Disk          string
	EphemeralDisk bool
	// Fields is the part of Model.Fields that an instance shows.
	Fields map[string]string
	// ModelPending is true when Azure says that the latest model is not applied.
	ModelPending bool

	Power        Power
	Provisioning Provisioning
	Protected    bool
}

// Busy reports whether an operation may be running. An unknown state counts as one.
func (i Instance) Busy() bool { return i.Provisioning != Succeeded && i.Provisioning != Failed }

// Verb names a call that changes something in Azure.
type Verb string

// The calls that scaleroll makes.
const (
	Deallocate Verb = "deallocate"
	Update     Verb = "update"
	Reimage    Verb = "reimage"
	Start      Verb = "start"
	Pin        Verb = "pin"
)

// Disruptive reports whether the call may take a machine out of service.
func (v Verb) Disruptive() bool { return v == Deallocate || v == Update || v == Reimage }

// Receipt is Azure's answer to a call that it accepted.
type Receipt struct {
	// Operation is the URL to poll. It is empty when Azure named none.
	Operation  string
	RequestID  string
	RetryAfter time.Duration
}

// OperationState says how far a long-running operation has come.
type OperationState int

// The states of an operation.
const (
	OperationRunning OperationState = iota
	OperationSucceeded
	OperationFailed
	// OperationUnknown means preempted or no longer readable: only the instance can tell what happened.
	OperationUnknown
)

// Operation is one reading of a long-running operation.
type Operation struct {
	State      OperationState
	Code       string
	Message    string
	RetryAfter time.Duration
}

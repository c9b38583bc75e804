package status

// Reason is a stable code for programs. The message beside it is for people, and may change.
type Reason string

// Reasons of an Idle cluster.
const (
	UpToDate            Reason = "UpToDate"
	NewerImageAvailable Reason = "NewerImageAvailable"
	Unverified          Reason = "Unverified"
	ObserveOnly         Reason = "ObserveOnly"
	Aborted             Reason = "Aborted"
)

// Reasons of a Rolling cluster.
const (
	InProgress    Reason = "InProgress"
	PinningImage  Reason = "PinningImage"
	PodsLeaving   Reason = "PodsLeaving"
	DisksAttached Reason = "DisksAttached"
	NodeNotReady  Reason = "NodeNotReady"
)

// Reasons of a Waiting cluster.
const (
	NotYetSeen           Reason = "NotYetSeen"
	RequestPending       Reason = "RequestPending"
	AwaitingRoll         Reason = "AwaitingRoll"
	ImageNotReady        Reason = "ImageNotReady"
	LatestMovedBackwards Reason = "LatestMovedBackwards"
	BudgetExhausted      Reason = "BudgetExhausted"
	EvictionBlocked      Reason = "EvictionBlocked"
	InstanceBusy         Reason = "InstanceBusy"
	InstancesHeld        Reason = "InstancesHeld"
	AwaitingCanary       Reason = "AwaitingCanary"
	Interval             Reason = "Interval"
	Settling             Reason = "Settling"
	ForeignMark          Reason = "ForeignMark"
	CredentialRejected   Reason = "CredentialRejected"
	AccessDenied         Reason = "AccessDenied"
	Throttled            Reason = "Throttled"
	CallFailed           Reason = "CallFailed"
)

// Reasons for which a scale set is refused. Its cluster waits.
const (
	OwnedByAnotherService Reason = "OwnedByAnotherService"
	UpgradeModeNotManual  Reason = "UpgradeModeNotManual"
	RoleMismatch          Reason = "RoleMismatch"
	NotSupported          Reason = "NotSupported"
)

// Reasons for which an instance is held.
const (
	Protected      Reason = "Protected"
	Stopped        Reason = "Stopped"
	NoNode         Reason = "NoNode"
	AmbiguousNode  Reason = "AmbiguousNode"
	LocalVolume    Reason = "LocalVolume"
	VersionUnknown Reason = "VersionUnknown"
)

// PausedByRequest is the reason of a Paused cluster.
const PausedByRequest Reason = "PausedByRequest"

// Reasons of a Halted cluster.
const (
	DrainTimeout         Reason = "DrainTimeout"
	OperationFailed      Reason = "OperationFailed"
	OperationTimeout     Reason = "OperationTimeout"
	ReadyTimeout         Reason = "ReadyTimeout"
	WrongImage           Reason = "WrongImage"
	InvalidConfiguration Reason = "InvalidConfiguration"
	UnreadableState      Reason = "UnreadableState"
)

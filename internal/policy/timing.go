package policy

import "time"

// Timing holds the durations of the protocol. Those that users choose are in Policy.
type Timing struct {
	Lease time.Duration
	// Call limits one request to any service.
	Call time.Duration
	// Settle is how long after its send deadline a call may still take effect.
	Settle time.Duration
	// Fresh is the greatest age of a reading on which an instance is disrupted.
	Fresh time.Duration

	// Poll paces the reads of Kubernetes.
	Poll time.Duration
	// AzurePoll paces the reads of one instance, which Azure allows every 5 s.
	AzurePoll time.Duration
	// SurveyGap is the least time between two listings for a surge. Surveys reuse a reading of a model for as long.
	SurveyGap time.Duration
	// Heartbeat is how often a kubelet renews its lease.
	Heartbeat time.Duration
	// Recheck is the longest delay between two surveys while scaleroll waits for something.
	Recheck time.Duration
	// Idle is the delay between two surveys of an idle cluster, and so the cost of a lost event.
	Idle time.Duration
	// Rest is how much longer than Idle the cluster may go unread and still count as healthy. Only a rehearsal sets it.
	Rest time.Duration
}

// NewTiming returns the protocol's durations, divided by speedup. Anything but 1 is for simulators.
func NewTiming(speedup float64) Timing {
	scaled := func(d time.Duration) time.Duration { return time.Duration(float64(d) / speedup) }
	return Timing{
		Lease:     scaled(30 * time.Second),
		Call:      scaled(10 * time.Second),
		Settle:    scaled(time.Minute),
		Fresh:     scaled(15 * time.Second),
		Poll:      scaled(time.Second),
		AzurePoll: scaled(5 * time.Second),
		SurveyGap: scaled(10 * time.Second),
		Heartbeat: scaled(10 * time.Second),
		Recheck:   scaled(time.Minute),
		Idle:      scaled(10 * time.Minute),
	}
}

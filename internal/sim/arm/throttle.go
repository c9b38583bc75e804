package arm

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"
)

// limit is one of Compute's token buckets for a single resource.
type limit struct {
	name                string
	capacity, perMinute float64
}

var (
	getSet       = limit{"GetVMScaleSetResource", 36, 12}
	listVMs      = limit{"HighCostGetVMScaleSetResource", 30, 10}
	getVM        = limit{"GetVMScaleSetVMResource", 36, 12}
	getOperation = limit{"GetOperationResource", 45, 15}
	writeSet     = limit{"VMScaleSetActionsResource", 12, 4}
	setActions   = limit{"VMScaleSetActionsSubscriptionMaximum", 1500, 500}
	vmActions    = limit{"VMScaleSetVMActionsResource", 12, 4}
	deallocateVM = limit{"DeleteVMScaleSetVMResource", 12, 4}
	getVersion   = limit{"GetGalleryImageVersion3Min", 2000, 333}
	listVersions = limit{"ListGalleryImageVersionsInGalleryImage3Min", 1500, 333}
)

type bucket struct {
	tokens float64
	at     time.Time
}

// Throttled returns how many requests were answered with 429.
func (c *Cloud) Throttled() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.throttled
}

// admit takes a token for a request. If there is none, it answers as Compute does and reports false.
func (c *Cloud) admit(w http.ResponseWriter, l limit, resource string) bool {
	b := c.buckets[l.name+resource]
	if b == nil {
		b = &bucket{tokens: l.capacity, at: time.Now()}
		c.buckets[l.name+resource] = b
	}
	perSecond := l.perMinute / 60 * c.Speedup
	b.tokens, b.at = min(l.capacity, b.tokens+time.Since(b.at).Seconds()*perSecond), time.Now()

	admitted := b.tokens >= 1
	if admitted {
		b.tokens--
	}
	// The zero of VmssQueuedVMOperations is on successful answers too.
	w.Header().Set("X-Ms-Ratelimit-Remaining-Resource", fmt.Sprintf("Microsoft.Compute/%s;%d,Microsoft.Compute/VmssQueuedVMOperations;0", l.name, int(b.tokens)))
	if !admitted {
		c.throttled++
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(1/perSecond))))
		reply(w, http.StatusTooManyRequests, errorBody{apiError{
			Code: "OperationNotAllowed", Message: "Too many requests have been received for this resource.",
			Details: []apiError{{Code: "TooManyRequests", Target: l.name, Message: `{"operationGroup":"` + l.name + `"}`}},
		}})
	}
	return admitted
}

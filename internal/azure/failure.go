// Package azure holds what every Azure client here shares: its options, its credential and the sorting of its errors.
package azure

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"scaleroll/internal/fleet"
)

// WithoutRetries returns options under which a call is sent once, and waited for no longer than timeout.
// The SDK retries POSTs too, so after a lost answer it would reimage twice.
func WithoutRetries(options azcore.ClientOptions, timeout time.Duration) azcore.ClientOptions {
	options.Retry = policy.RetryOptions{MaxRetries: -1, TryTimeout: timeout}
	return options
}

// Classify turns an SDK's error into a *fleet.Failure, and nil into nil.
func Classify(doing string, err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return &fleet.Failure{
			Kind: fleet.KindOfStatus(refusal.StatusCode), Doing: doing, Code: refusal.ErrorCode, Message: message(refusal),
			RequestID: RequestID(refusal.RawResponse), RetryAfter: RetryAfter(refusal.RawResponse),
		}
	}
	// The text of a url.Error holds the URL, and with it an operation's or an account's signature.
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err
	}
	failure := *fleet.AsFailure(err)
	failure.Doing = doing
	return &failure
}

// message returns Resource Manager's own explanation. Storage's is left out: it can quote what was signed.
func message(refusal *azcore.ResponseError) string {
	var body struct {
		Error struct{ Message string }
	}
	if payload, err := runtime.Payload(refusal.RawResponse); err == nil && json.Unmarshal(payload, &body) == nil && body.Error.Message != "" {
		return fleet.Excerpt(body.Error.Message)
	}
	return "HTTP " + strconv.Itoa(refusal.StatusCode)
}

// RequestID returns the ID by which Azure's support finds a call.
func RequestID(response *http.Response) string { return response.Header.Get("X-Ms-Request-Id") }

// RetryAfter returns the pause that a response asks for, or zero.
func RetryAfter(response *http.Response) time.Duration {
	for _, header := range []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms"} {
		if ms, err := strconv.Atoi(response.Header.Get(header)); err == nil {
			return time.Duration(ms) * time.Millisecond
		}
	}
	value := response.Header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.Atoi(value)
	return time.Duration(seconds) * time.Second
}

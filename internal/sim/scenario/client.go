package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/host"
	"scaleroll/internal/status"
)

// Client talks to a Functions host as an operator and as Event Grid.
type Client struct{ Host http.Handler }

// Do makes a request under /api/v1/, with the key that its method needs.
func (c Client) Do(ctx context.Context, method, path, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(ctx, method, "/api/v1/"+path, strings.NewReader(body))
	request.Header.Set("X-Functions-Key", host.Key(map[string]string{http.MethodGet: "view", http.MethodPost: "control"}[method]))
	recorder := httptest.NewRecorder()
	c.Host.ServeHTTP(recorder, request)
	return recorder
}

// Get reads a route into its type.
func Get[T any](ctx context.Context, c Client, path string) (value T, err error) {
	response := c.Do(ctx, http.MethodGet, path, "")
	if response.Code != http.StatusOK {
		return value, fmt.Errorf("GET %s: %d %s", path, response.Code, response.Body)
	}
	return value, json.Unmarshal(response.Body.Bytes(), &value)
}

// Status reads a cluster's status.
func (c Client) Status(ctx context.Context, cluster string) (status.Cluster, error) {
	return Get[status.Cluster](ctx, c, "clusters/"+cluster)
}

// Deliver posts events to the host's Event Grid webhook, and returns the HTTP status.
func (c Client) Deliver(ctx context.Context, events string) int {
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, WebhookPath, strings.NewReader(events))
	request.Header.Set("Aeg-Event-Type", "Notification")
	recorder := httptest.NewRecorder()
	c.Host.ServeHTTP(recorder, request)
	return recorder.Code
}

// WebhookPath is where a Functions host takes events for the function event.
const WebhookPath = "/runtime/webhooks/eventgrid?functionName=event"

// Claim is in every simulated event. It stands for the personal data that real ones carry.
const Claim = "operator@example.com"

func eventData(e arm.Event) string {
	return fmt.Sprintf(`{"operationName":%q,"status":"Succeeded","resourceUri":%q,"claims":{"upn":%q}}`, e.Operation, e.Subject, Claim)
}

// GridEvent returns the event in the Event Grid schema, which spells resourcegroups its own way.
func GridEvent(e arm.Event) string {
	return fmt.Sprintf(`{"id":"event-%d","eventType":%q,"eventTime":%q,"dataVersion":"2","metadataVersion":"1","topic":"/subscriptions/%s","subject":%q,"data":%s}`,
		time.Now().UnixNano(), e.Type, time.Now().UTC().Format(time.RFC3339Nano), Subscription,
		strings.Replace(e.Subject, "resourceGroups", "resourcegroups", 1), eventData(e))
}

// CloudEvent returns the event in the CloudEvents schema.
func CloudEvent(e arm.Event) string {
	return fmt.Sprintf(`{"specversion":"1.0","id":"event-%d","type":%q,"time":%q,"source":"/subscriptions/%s","subject":%q,"data":%s}`,
		time.Now().UnixNano(), e.Type, time.Now().UTC().Format(time.RFC3339Nano), Subscription, e.Subject, eventData(e))
}

package compute_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"scaleroll/internal/azure"
	"scaleroll/internal/compute"
	"scaleroll/internal/fleet"
	"scaleroll/internal/sim/arm"
	"scaleroll/internal/sim/cluster"
	"scaleroll/internal/sim/fault"
	"scaleroll/internal/sim/ledger"
	"scaleroll/internal/sim/rig"
	"scaleroll/internal/sim/scenario"
	"scaleroll/internal/target"
)

const (
	endpoint   = "https://127.0.0.1:1"
	definition = scenario.Definition
)

var workers = fleet.SetID{Subscription: scenario.Subscription, ResourceGroup: scenario.ResourceGroup, Name: "workers"}

type staticToken struct{}

func (staticToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: arm.Token, ExpiresOn: time.Now().Add(24 * time.Hour)}, nil
}

// clientOf returns a client whose whole network is the handler.
func clientOf(t *testing.T, handler http.Handler) *compute.Client {
	network := new(fault.Injector).Spawn(t.Context()).Transport(map[string]fault.Server{"127.0.0.1:1": {Handler: handler}})
	return rig.Must(compute.New(staticToken{}, azure.WithoutRetries(azcore.ClientOptions{
		Transport: &http.Client{Transport: network},
		Cloud:     cloud.Configuration{Services: map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: endpoint, Audience: endpoint}}},
	}, time.Minute)))(t)
}

func simulatedCloud() *arm.Cloud {
	kube := cluster.NewMemory(cluster.Options{})
	return scenario.NewFleet(arm.Options{Guests: kube, Ledger: ledger.New(ledger.Rules{Look: kube.Look})}, arm.Spec{Name: "workers", Capacity: 2}, arm.Spec{Name: "flexible", Capacity: 1, Flexible: true}).Cloud
}

func answering(calls *int, status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		*calls++
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestCallThatCouldNameEveryInstanceIsNotSent(t *testing.T) {
	calls := 0
	client := clientOf(t, answering(&calls, http.StatusAccepted, ""))
	for _, id := range []string{"", "*", "1/..", "-1"} {
		if _, err := client.Send(t.Context(), fleet.Update, fleet.Instance{Set: workers, ID: id}); !fleet.IsKind(err, fleet.Rejected) || calls > 0 {
			t.Errorf("ID %q: %v after %d calls", id, err, calls)
		}
	}
}

func TestReimageIsSentOnceWhateverTheAnswer(t *testing.T) {
	for status, want := range map[int]fleet.FailureKind{408: fleet.Unanswered, 429: fleet.Throttled, 500: fleet.Unanswered, 503: fleet.Unanswered, 409: fleet.Conflict} {
		calls := 0
		_, err := clientOf(t, answering(&calls, status, "{}")).Send(t.Context(), fleet.Reimage, fleet.Instance{Set: workers, ID: "1"})
		if calls != 1 || !fleet.IsKind(err, want) {
			t.Errorf("%d: %d calls, %v", status, calls, err)
		}
	}
}

func TestAcceptedCallWithoutAnOperationIsStillAccepted(t *testing.T) {
	receipt, err := clientOf(t, answering(new(0), http.StatusAccepted, "")).Send(t.Context(), fleet.Reimage, fleet.Instance{Set: workers, ID: "1"})
	if err != nil || receipt.Operation != "" {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

func TestOperationIsFollowedOnResourceManagerOnly(t *testing.T) {
	calls := 0
	operation, err := clientOf(t, answering(&calls, http.StatusOK, `{"status":"Succeeded"}`)).Operation(t.Context(), "https://127.0.0.1:2/operations/1")
	if err != nil || operation.State != fleet.OperationUnknown || calls > 0 {
		t.Errorf("got %+v, %v", operation, err)
	}
}

func TestFailedPollDoesNotRepeatTheSignedURL(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := clientOf(t, nil).Operation(ctx, endpoint+"/operations/1?s=signature"); err == nil || strings.Contains(err.Error(), "signature") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAMissingResourceMeansThatAnInstanceIsGone(t *testing.T) {
	for code, gone := range map[string]bool{"NotFound": true, "ParentResourceNotFound": true, "SubscriptionNotFound": false, "": false} {
		instance, err := clientOf(t, answering(new(0), http.StatusNotFound, `{"error":{"code":"`+code+`"}}`)).Instance(t.Context(), workers, false, "1")
		if instance != nil || (err == nil) != gone {
			t.Errorf("%q: got %v, %v", code, instance, err)
		}
	}
}

// If this fails, stored hashes no longer mean what they did: raise target.Recipe.
func TestRecipeOne(t *testing.T) {
	set := rig.Must(clientOf(t, simulatedCloud()).ScaleSet(t.Context(), workers))(t)
	got := target.New(set.Model, set.Model.Image.At("1.0.0"), target.Lineage{}.After(set.Model, time.Now()), false)
	if want := "6f7403ff37cf38b1849e2505"; got.Hash() != want || got.Recipe != 1 {
		t.Errorf("recipe %d gives %s, want %s", got.Recipe, got.Hash(), want)
	}
}

package azure

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"scaleroll/internal/fleet"
)

func TestManagedIdentityIsAskedForTheChosenClient(t *testing.T) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("client_id") != "chosen" {
			http.Error(w, `{"error":"invalid_request","error_description":"AADSTS700016: No such application. Trace ID: 1"}`, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"access_token":"token","expires_on":"%d"}`, time.Now().Add(time.Hour).Unix())
	}))
	defer endpoint.Close()
	t.Setenv("IDENTITY_ENDPOINT", endpoint.URL)
	t.Setenv("IDENTITY_HEADER", "hunter2")

	ask := func(client string) (azcore.AccessToken, error) {
		// The other credentials are set too, and must not be tried.
		credential, err := NewCredential(Identity{Managed: true, ClientID: client, ServicePrincipal: true}, azcore.ClientOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return credential.GetToken(t.Context(), policy.TokenRequestOptions{Scopes: []string{"api://test/.default"}})
	}
	if token, err := ask("chosen"); err != nil || token.Token != "token" {
		t.Errorf("got %+v, %v", token, err)
	}
	_, err := ask("other")
	if want := "the managed identity gave no token: 400 Bad Request AADSTS700016: No such application"; !fleet.IsKind(err, fleet.Unauthenticated) || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestIncompleteServicePrincipalIsAnErrorAndNoFallback(t *testing.T) {
	t.Setenv("AZURE_TENANT_ID", "")
	if _, err := NewCredential(Identity{ServicePrincipal: true}, azcore.ClientOptions{}); err == nil || !strings.Contains(err.Error(), "AZURE_TENANT_ID") {
		t.Errorf("got %v", err)
	}
}

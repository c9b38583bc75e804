package azure

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"scaleroll/internal/fleet"
)

// Identity says which credential to use. azidentity reads the details from the environment.
type Identity struct {
	// Managed selects the managed identity and nothing else.
	Managed bool
	// ClientID picks one of several managed identities.
	ClientID string
	// ServicePrincipal and Workload are true if their variables are set.
	ServicePrincipal, Workload bool
}

// NewCredential returns the credential. It is never DefaultAzureCredential,
// which would probe the instance metadata address unasked.
func NewCredential(identity Identity, options azcore.ClientOptions) (azcore.TokenCredential, error) {
	var credential azcore.TokenCredential
	var err error
	var name string
	switch {
	case identity.Managed:
		managed := azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
		if identity.ClientID != "" {
			managed.ID = azidentity.ClientID(identity.ClientID)
		}
		name = "the managed identity"
		credential, err = azidentity.NewManagedIdentityCredential(&managed)
	case identity.ServicePrincipal:
		name = "the service principal in AZURE_CLIENT_ID"
		credential, err = azidentity.NewEnvironmentCredential(&azidentity.EnvironmentCredentialOptions{ClientOptions: options})
	case identity.Workload:
		name = "the workload identity in AZURE_FEDERATED_TOKEN_FILE"
		credential, err = azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{ClientOptions: options})
	default:
		name = "the Azure CLI's login"
		credential, err = azidentity.NewAzureCLICredential(nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used: %w; complete its AZURE_* settings", name, err)
	}
	return named{credential, name}, nil
}

// named says which credential failed, and that the call which needed it was therefore never sent.
type named struct {
	azcore.TokenCredential
	name string
}

func (n named) GetToken(ctx context.Context, options policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := n.TokenCredential.GetToken(ctx, options)
	if err == nil {
		return token, nil
	}
	why := err.Error()
	// Of a dumped response, keep the status and Entra's explanation.
	if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && refusal.RawResponse != nil {
		why = refusal.RawResponse.Status + " " + entraCode.FindString(why)
	}
	return token, &fleet.Failure{Kind: fleet.Unauthenticated, Message: fleet.Excerpt(n.name + " gave no token: " + why)}
}

var entraCode = regexp.MustCompile(`AADSTS\d+: [^.]*`)

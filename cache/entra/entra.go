// Package entra logs in to an Azure cache with Microsoft Entra ID.
//
// A token is sent only over TLS and is never logged. The next is fetched at
// least four minutes before it ends, and no connection carries another command
// until it has logged in again with that one. While Entra ID is out, the
// current token stays in use to its end.
package entra

import (
	"errors"
	"fmt"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/recalc/recalc/clients/store"
)

// Configure makes cfg log in as credential's identity. It fetches no token.
func Configure(cfg *store.Config, credential azcore.TokenCredential) error {
	u, err := url.Parse(cfg.URL)
	switch {
	case credential == nil:
		return errors.New("entra: a credential is required")
	case err != nil || u.Scheme != "rediss":
		return errors.New("entra: a token may travel only over TLS; use a rediss:// URL")
	case u.Query().Has("skip_verify"), cfg.TLS != nil && cfg.TLS.InsecureSkipVerify:
		return errors.New("entra: a token may go only to a verified server; do not skip the check of its certificate")
	case u.User != nil:
		return errors.New("entra: the URL has a login of its own; remove it, since the token names the user")
	case cfg.Mode == store.Sentinel:
		return errors.New("entra: Azure has no sentinels; use the mode standalone, cluster or proxy")
	}
	cfg.Credentials, cfg.LatestURL = newProvider(credential, cfg.Logger), nil
	return nil
}

// ManagedIdentity is the identity of the Azure host: the user-assigned one with
// clientID, or the system-assigned one for "".
func ManagedIdentity(clientID string) (azcore.TokenCredential, error) {
	var options azidentity.ManagedIdentityCredentialOptions
	if clientID != "" {
		options.ID = azidentity.ClientID(clientID)
	}
	return named(azidentity.NewManagedIdentityCredential(&options))
}

// WorkloadIdentity is the identity of a Kubernetes pod, as AZURE_TENANT_ID and
// AZURE_FEDERATED_TOKEN_FILE describe it. "" for clientID means AZURE_CLIENT_ID.
func WorkloadIdentity(clientID string) (azcore.TokenCredential, error) {
	return named(azidentity.NewWorkloadIdentityCredential(&azidentity.WorkloadIdentityCredentialOptions{ClientID: clientID}))
}

func named(credential azcore.TokenCredential, err error) (azcore.TokenCredential, error) {
	if err != nil {
		return nil, fmt.Errorf("entra: %w", err)
	}
	return credential, nil
}

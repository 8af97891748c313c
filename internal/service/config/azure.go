package config

import (
	"cmp"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/recalc/recalc/cache/entra"
	"github.com/recalc/recalc/cache/framework"
	"github.com/recalc/recalc/clients/store"
)

const (
	passwordLogin    = "password"
	managedIdentity  = "managed-identity"
	workloadIdentity = "workload-identity"
)

// identities makes the credential of each kind from a client id. Tests replace
// them, since a real one asks the cloud.
var identities = map[string]func(clientID string) (azcore.TokenCredential, error){
	managedIdentity:  entra.ManagedIdentity,
	workloadIdentity: entra.WorkloadIdentity,
}

func (r *reader) stagger() time.Duration {
	return r.seconds("CONNECT_STAGGER_SECONDS", 0, 0, 5*time.Minute)
}

// framework takes the cache's address and policies from FRAMEWORK_REDIS_CONFIG, if that is set.
func (r *reader) framework(cfg *store.Config) {
	const clientSetting = "FRAMEWORK_REDIS_CLIENT"
	text := r.url(framework.Variable)
	if text == "" {
		if r.text(clientSetting) != "" && !r.failed(framework.Variable) {
			r.fault(clientSetting, "it picks a client of %s, which is not set; set that too, or unset this", framework.Variable)
		}
		return
	}
	if cfg.URL != "" {
		r.fault(framework.Variable, "CACHE_URL is set too; keep one of them")
		return
	}
	client, err := framework.Parse(text, cmp.Or(r.text(clientSetting), framework.DefaultClient))
	if err != nil {
		r.fault(framework.Variable, "%v", err)
		r.faulty = append(r.faulty, "CACHE_URL") // so that nothing else complains of its absence
		return
	}
	cfg.URL, cfg.Retry, cfg.Breaker = client.URL, client.Retry, client.Breaker
	if r.text("CACHE_COMMAND_TIMEOUT_MS") == "" {
		cfg.Timeout = cmp.Or(client.Timeout, cfg.Timeout)
	}
}

// identity makes cfg log in with Entra ID, if the AUTH setting after prefix asks.
func (r *reader) identity(prefix string, cfg *store.Config) {
	setting := prefix + "AUTH"
	kind := r.choice(setting, passwordLogin, managedIdentity, workloadIdentity)
	switch {
	case kind == passwordLogin || r.failed(prefix+"URL"):
		return
	case cfg.URL == "" || cfg.URL == embeddedURL:
		r.fault(setting, "it describes the server at %sURL, which names none; set that too, or unset this", prefix)
		return
	}
	credential, err := identities[kind](r.text("AZURE_CLIENT_ID"))
	if err == nil {
		err = entra.Configure(cfg, credential)
	}
	if err != nil {
		r.fault(setting, "%v", err)
	}
}

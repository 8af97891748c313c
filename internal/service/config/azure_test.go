package config

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/testenv"
)

const frameworkClients = `FRAMEWORK_REDIS_CONFIG=[
	{"name": "Other", "config": {"host": "127.0.0.1", "port": 2, "usetls": false, "password": "hunter2"}},
	{"name": "RedisClient", "config": {"host": "127.0.0.1", "port": 1, "usetls": true, "resiliencePolicy": {
		"retryOptions": {"enabled": true, "interval": 200, "maxAttempts": 2, "intervalType": "regular"},
		"circuitBreakerOptions": {"enabled": true, "errorThresholdTimespan": 5000, "errorThresholdPercentage": 25, "resetTime": 4000, "requestTimeout": 1500}}}}]`

type fixedToken string

func (f fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(f), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// fakeIdentities makes every kind of identity answer with token, and returns the
// client id that each kind was asked for.
func fakeIdentities(t *testing.T, token string) map[string]string {
	original, asked := maps.Clone(identities), map[string]string{}
	t.Cleanup(func() { identities = original })
	for kind := range identities {
		identities[kind] = func(clientID string) (azcore.TokenCredential, error) {
			asked[kind] = clientID
			return fixedToken(token), nil
		}
	}
	return asked
}

func TestTheFrameworksClientIsPickedByName(t *testing.T) {
	cfg := mustLoad(t, frameworkClients, "CONNECT_STAGGER_SECONDS=2.5", "QUEUE_URL=redis://127.0.0.1:3")
	require.Equal(t, store.Config{
		URL: "rediss://127.0.0.1:1", Mode: store.Standalone, Timeout: 1500 * time.Millisecond, Stagger: 2500 * time.Millisecond,
		Retry:   store.Retry{Attempts: 2, Interval: 200 * time.Millisecond},
		Breaker: store.Breaker{Percent: 25, Window: 5 * time.Second, Reset: 4 * time.Second},
	}, cfg.Cache)
	require.Equal(t, ":4003", cfg.Addr)
	require.Equal(t, store.DefaultTimeout, cfg.Queue.Timeout)

	require.Equal(t, "redis://:hunter2@127.0.0.1:2", mustLoad(t, frameworkClients, "FRAMEWORK_REDIS_CLIENT=Other").Cache.URL)
	require.Equal(t, 90*time.Millisecond, mustLoad(t, frameworkClients, "CACHE_COMMAND_TIMEOUT_MS=90").Cache.Timeout)
}

func TestAzureFaultsNameTheSettingAndNoSecret(t *testing.T) {
	fakeIdentities(t, "")
	for want, settings := range map[string][]string{
		"FRAMEWORK_REDIS_CONFIG: CACHE_URL is set too":           {frameworkClients, redisURL},
		"FRAMEWORK_REDIS_CONFIG: exactly one client":             {frameworkClients, "FRAMEWORK_REDIS_CLIENT=Third", "CACHE_AUTH=managed-identity", "HOST=0.0.0.0"},
		`FRAMEWORK_REDIS_CLIENT="Other": it picks`:               {redisURL, "FRAMEWORK_REDIS_CLIENT=Other"},
		`CACHE_AUTH="entra": use one of`:                         {redisURL, "CACHE_AUTH=entra"},
		`CACHE_AUTH="managed-identity": entra: a token may`:      {redisURL, "CACHE_AUTH=managed-identity"},
		`CACHE_AUTH="workload-identity": entra: the URL has a`:   {"CACHE_URL=rediss://:hunter2@127.0.0.1:1", "CACHE_AUTH=workload-identity"},
		`QUEUE_AUTH="managed-identity": it describes the server`: {redisURL, "QUEUE_AUTH=managed-identity"},
		`CONNECT_STAGGER_SECONDS="5s"`:                           {redisURL, "CONNECT_STAGGER_SECONDS=5s"},
	} {
		_, err := load(settings...)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "faults:")
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAnIdentityLogsInOverTLS(t *testing.T) {
	s := testenv.Real(t, testenv.On(testenv.TLS))
	token := testenv.Token(t, jwt.MapClaims{"oid": "object-id"})
	s.DoAll("acl", "setuser", "object-id", "on", ">"+token, "~*", "+@all")
	t.Cleanup(func() { s.DoAll("acl", "deluser", "object-id") })

	for _, kind := range []string{managedIdentity, workloadIdentity} {
		asked := fakeIdentities(t, token)
		cfg := mustLoad(t, append(s.Env(),
			"CACHE_URL=rediss://"+s.Nodes()[0].Addr, "CACHE_AUTH="+kind, "AZURE_CLIENT_ID=client-id", "CACHE_COMMAND_TIMEOUT_MS=5000")...)
		require.Equal(t, map[string]string{kind: "client-id"}, asked)
		st, err := store.New(cfg.Cache)
		require.NoError(t, err)
		t.Cleanup(func() { st.Close() })
		require.NoError(t, st.Connect(t.Context()))
		require.Equal(t, "object-id", st.Client().Do(t.Context(), "acl", "whoami").Val())
	}
}

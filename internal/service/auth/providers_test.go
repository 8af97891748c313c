package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var providerKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	return key
})

// jwk is providerKey as a JWK, with more members.
func jwk(more string) string {
	return fmt.Sprintf(`{"kty":"RSA","kid":"k=1","e":"AQAB","n":%q%s}`, base64.RawURLEncoding.EncodeToString(providerKey().N.Bytes()), more)
}

func (i *issuer) publishText(keys ...string) {
	i.document.Store(new([]byte(`{"keys":[` + strings.Join(keys, ",") + `]}`)))
}

func providerToken(t *testing.T, claims jwt.MapClaims) string {
	return sign(t, jwt.SigningMethodRS256, providerKey(), "k=1", claims)
}

// Each case has the settings that docs/tokens.md gives, the members of the
// provider's keys, and the claims of its access tokens.
func TestTokensOfEachProvider(t *testing.T) {
	t.Parallel()
	const tenant, app = "72f988bf-0000-41af-91ab-2d7cd011db47", "6e74172b-be56-4843-9ff4-e66a39bb12e3"
	entra := Config{Issuer: "https://login.microsoftonline.com/" + tenant + "/v2.0", Audience: app}
	auth0 := Config{Issuer: "https://shop.eu.auth0.com/", Audience: "https://recalc.example"}
	keycloak := Config{Issuer: "https://id.example/realms/shop", Audience: "recalc"}
	cognito := Config{Issuer: "https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_Ab1", ClientIDs: []string{"orders1", "shop2"}, ScopePrefix: "recalc/"}
	groups := `"groups":[` + strings.Repeat(`"`+tenant+`",`, 199) + `"` + app + `"]`

	for name, c := range map[string]struct {
		cfg          Config
		key, claims  string
		want, refuse string // the rights, as in TestRights, or the error
	}{
		"Entra ID, an application": {cfg: entra, key: `,"use":"sig","x5t":"k=1","issuer":"https://login.microsoftonline.com/{tenantid}/v2.0"`,
			claims: `"aud":"` + app + `","azp":"x","ver":"2.0","roles":["recalc:read","recalc:enqueue:b"]`, want: "yy-y-"},
		"Entra ID, a user in 200 groups": {cfg: entra, key: `,"use":"sig"`,
			claims: `"aud":"` + app + `","scp":"User.Read recalc:read:a",` + groups, want: "y----"},
		"Entra ID, version 1 where 2 is set": {cfg: entra,
			claims: `"iss":"https://sts.windows.net/` + tenant + `/","aud":"api://` + app + `"`, refuse: `its iss is "https://sts.windows.net/`},
		"Okta": {cfg: Config{Issuer: "https://shop.okta.com/oauth2/default", Audience: "api://default"}, key: `,"use":"sig","alg":"RS256"`,
			claims: `"ver":1,"aud":"api://default","cid":"0oa1","scp":["openid","recalc:enqueue"]`, want: "--yy-"},
		"Auth0, a machine": {cfg: auth0, key: `,"use":"sig","alg":"RS256"`,
			claims: `"aud":"https://recalc.example","gty":"client-credentials","scope":"recalc:read"`, want: "yy---"},
		"Auth0, a user with roles": {cfg: auth0,
			claims: `"aud":["https://recalc.example","https://shop.eu.auth0.com/userinfo"],"scope":"openid","permissions":["recalc:admin"]`, want: "yyyyy"},
		"Keycloak, client and realm roles": {cfg: keycloak, key: `,"use":"sig","alg":"RS256"`,
			claims: `"aud":["recalc","account"],"typ":"Bearer","scope":"email profile","realm_access":{"roles":["offline_access","recalc:read:b"]},
				"resource_access":{"recalc":{"roles":["recalc:enqueue:a"]},"staging":{"roles":["recalc:admin"]}}`, want: "-yy--"},
		"Cognito": {cfg: cognito, key: `,"use":"sig","alg":"RS256"`,
			claims: `"token_use":"access","client_id":"shop2","scope":"recalc/read:a recalc/recalc:enqueue:b other/admin recalc:admin"`, want: "y--y-"},
		"Cognito, another client": {cfg: cognito, claims: `"token_use":"access","client_id":"other","scope":"recalc/admin"`, refuse: "client_id"},
		"Cognito, an ID token":    {cfg: cognito, claims: `"token_use":"id","aud":"shop2"`, refuse: "client_id"},
	} {
		t.Run(name, func(t *testing.T) {
			idp, v := newIssuerFor(t, c.cfg)
			// Keycloak also publishes a key for encryption.
			idp.publishText(jwk(c.key), jwk(`,"use":"enc","alg":"RSA-OAEP"`))
			// The issuer's clock is ahead of ours.
			claims := jwt.MapClaims{"iss": c.cfg.Issuer, "sub": "caller", "iat": time.Now().Unix() + 2, "nbf": time.Now().Unix() + 2}
			var more jwt.MapClaims
			require.NoError(t, json.Unmarshal([]byte("{"+c.claims+"}"), &more))
			maps.Copy(claims, more)

			caller, err := v.Verify(providerToken(t, claims), time.Now())

			if c.refuse != "" {
				require.ErrorContains(t, err, c.refuse)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, rights(caller))
		})
	}
}

func TestTheSecretsTokensNeedNoPrefix(t *testing.T) {
	cfg := Config{Secret: secret, ScopePrefix: "recalc/", ClientIDs: []string{"orders"}}
	token, err := Mint(cfg, "ops", []string{"recalc:read:a"}, time.Minute)
	require.NoError(t, err)
	caller, err := NewVerifier(cfg, nil, quiet).Verify(token, time.Now())
	require.NoError(t, err)
	assert.Equal(t, "y----", rights(caller))
}

func TestAFaultBesideAKeyDoesNotSpoilIt(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{
		`,"x5t":"MkE3QjM0RkY","x5c":["bm90IGEgY2VydGlmaWNhdGU="]`, `,"x5t":"%%%"`, `,"x5t":7`, `,"x5t#S256":"00ff"`,
		`,"x5c":"one"`, `,"x5u":"http://keys.example"`, `,"key_ops":["verify","made-up"]`,
	} {
		idp, v := newIssuer(t)
		idp.publishText(`"not a key"`, jwk(fault))
		_, err := v.Verify(providerToken(t, addressed), time.Now())
		assert.NoError(t, err, fault)
		assert.True(t, v.Ready())
	}
}

func TestWithoutAUsableKeyItIsNotReady(t *testing.T) {
	t.Parallel()
	token := providerToken(t, addressed)
	for _, keys := range []string{
		"", jwk(`,"use":"enc"`), jwk(`,"alg":"RSA-OAEP"`), `{"kty":"RSA","e":"AQAB","n":"%%%"}`, `{"kty":"oct","k":"c2VjcmV0"}`,
		`{"kty":"OKP","crv":"X25519","x":"` + strings.Repeat("A", 43) + `"}`,
	} {
		idp, v := newIssuer(t)
		idp.publishText(jwk(""))
		_, err := v.Verify(token, time.Now())
		require.NoError(t, err)

		idp.publishText(keys)
		v.jwks.refresh(t.Context())

		assert.False(t, v.Ready(), keys)
		_, err = v.Verify(token, time.Now())
		assert.ErrorIs(t, err, ErrNoKeys, keys)
	}
}

func TestATokenIsCheckedWithTheKeysOfItsKidAndAlg(t *testing.T) {
	t.Parallel()
	another, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	sameKid := fmt.Sprintf(`{"kty":"RSA","kid":"k=1","e":"AQAB","n":%q}`, base64.RawURLEncoding.EncodeToString(another.N.Bytes()))
	for name, c := range map[string]struct {
		keys     []string
		kid      string
		accepted bool
	}{
		"its kid":               {[]string{jwk("")}, "k=1", true},
		"no kid":                {[]string{sameKid, jwk("")}, "", true},
		"a kid of two keys":     {[]string{sameKid, jwk("")}, "k=1", true},
		"another kid":           {[]string{jwk("")}, "k=2", false},
		"another key":           {[]string{sameKid}, "k=1", false},
		"a key for another alg": {[]string{jwk(`,"alg":"RS512"`)}, "k=1", false},
	} {
		issuer, v := newIssuer(t)
		issuer.publishText(c.keys...)
		_, err := v.Verify(sign(t, jwt.SigningMethodRS256, providerKey(), c.kid, addressed), time.Now())
		assert.Equal(t, c.accepted, err == nil, "%s: %v", name, err)
	}
}

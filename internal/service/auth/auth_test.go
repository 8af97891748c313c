package auth

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	secret = []byte(strings.Repeat("s", 32))
	quiet  = slog.New(slog.DiscardHandler)
)

// sign adds an exp an hour ahead, unless claims has one; a nil claim is left out.
func sign(t *testing.T, method jwt.SigningMethod, key any, kid string, claims jwt.MapClaims) string {
	t.Helper()
	all := jwt.MapClaims{"exp": time.Now().Add(time.Hour).Unix()}
	for name, value := range claims {
		if all[name] = value; value == nil {
			delete(all, name)
		}
	}
	token := jwt.NewWithClaims(method, all)
	if kid != "" {
		token.Header["kid"] = kid
	}
	text, err := token.SignedString(key)
	require.NoError(t, err)
	return text
}

func hmacToken(t *testing.T, claims jwt.MapClaims) string {
	return sign(t, jwt.SigningMethodHS256, secret, "", claims)
}

func TestBadTokensAreRefused(t *testing.T) {
	v := NewVerifier(Config{Secret: secret}, nil, quiet)
	_, edKey, _ := ed25519.GenerateKey(nil)
	for want, token := range map[string]string{
		"exp claim is required":     hmacToken(t, jwt.MapClaims{"exp": nil}),
		"expired":                   hmacToken(t, jwt.MapClaims{"exp": time.Now().Unix() - 1}),
		"not valid yet":             hmacToken(t, jwt.MapClaims{"nbf": time.Now().Unix() + 600}),
		"exp is invalid":            hmacToken(t, jwt.MapClaims{"exp": "never"}),
		"signature is invalid":      sign(t, jwt.SigningMethodHS256, []byte("another"), "", nil),
		"signing method none":       sign(t, jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil),
		"signing method EdDSA":      sign(t, jwt.SigningMethodEdDSA, edKey, "", nil),
		"invalid number of segment": "abc",
		"longer than":               strings.Repeat("a", maxTokenBytes+1),
	} {
		_, err := v.Verify(token, time.Now())
		assert.ErrorContains(t, err, want)
	}
	assert.Zero(t, v.verified.Len())
}

func TestWithoutASecretAnEmptyKeyVerifiesNothing(t *testing.T) {
	_, err := NewVerifier(Config{}, nil, quiet).Verify(sign(t, jwt.SigningMethodHS256, []byte{}, "", nil), time.Now())
	assert.ErrorContains(t, err, "signing method HS256 is invalid")
}

func TestRights(t *testing.T) {
	v := NewVerifier(Config{Secret: secret}, []string{"billing"}, quiet)
	for _, c := range []struct {
		claims jwt.MapClaims
		want   string // read a, read b, enqueue a, enqueue b, admin
	}{
		{nil, "-----"},
		{jwt.MapClaims{"scope": "openid recalc:read"}, "yy---"},
		{jwt.MapClaims{"scope": []any{"recalc:enqueue", 7}}, "--yy-"},
		{jwt.MapClaims{"scope": "recalc:read:a recalc:enqueue:b"}, "y--y-"},
		{jwt.MapClaims{"scope": "recalc:admin"}, "yyyyy"},
		{jwt.MapClaims{"scp": "recalc:read:a", "roles": []any{"recalc:read:b"}, "permissions": []any{"recalc:enqueue:a"}}, "yyy--"},
		{jwt.MapClaims{"roles": []any{"admin", "read"}, "groups": []any{"recalc:admin"}, "realm_access": 7}, "-----"},
		{jwt.MapClaims{"scope": "recalc:admin:a recalc:read: recalc:reader RECALC:READ"}, "-----"},
		{jwt.MapClaims{"type": "service", "sub": "orders"}, "yyyy-"},
		{jwt.MapClaims{"type": "service", "sub": "billing"}, "-----"},
		{jwt.MapClaims{"type": []any{"service"}, "sub": 7}, "-----"},
	} {
		caller, err := v.Verify(hmacToken(t, c.claims), time.Now())
		require.NoError(t, err)
		assert.Equal(t, c.want, rights(caller), "%v", c.claims)
	}
}

func rights(caller *Caller) (marks string) {
	for _, g := range []grant{{Read, "a"}, {Read, "b"}, {Enqueue, "a"}, {Enqueue, "b"}, {Admin, "a"}} {
		marks += map[bool]string{true: "y", false: "-"}[caller.May(g.scope, g.name)]
	}
	return marks
}

func TestARememberedTokenStartsAndEndsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := NewVerifier(Config{Secret: secret}, nil, quiet)
		token := hmacToken(t, jwt.MapClaims{"nbf": time.Now().Add(clockSkew).Unix() + 10, "exp": time.Now().Unix() + 20})
		for second := range 25 {
			_, err := v.Verify(token, time.Now())
			assert.Equal(t, second >= 10 && second < 20, err == nil, "at %d s: %v", second, err)
			time.Sleep(time.Second)
		}
	})
}

func TestRememberedTokensAreBounded(t *testing.T) {
	v := NewVerifier(Config{Secret: secret}, nil, quiet)
	for i := range rememberedTokens + 50 {
		_, err := v.Verify(hmacToken(t, jwt.MapClaims{"sub": i}), time.Now())
		require.NoError(t, err)
	}
	assert.Equal(t, rememberedTokens, v.verified.Len())
}

func TestMintedTokensCarryTheIssuerAndAudience(t *testing.T) {
	cfg := Config{Secret: secret, Issuer: "idp", Audience: "recalc"}
	v := NewVerifier(cfg, nil, quiet)
	token, err := Mint(cfg, "ops", []string{"recalc:read:a"}, time.Minute)
	require.NoError(t, err)
	caller, err := v.Verify(token, time.Now())
	require.NoError(t, err)
	assert.Equal(t, "ops", caller.Subject)
	assert.True(t, caller.May(Read, "a"))

	_, err = v.Verify(hmacToken(t, nil), time.Now())
	assert.ErrorContains(t, err, "invalid issuer")
	_, err = Mint(cfg, "ops", []string{"recalc:write"}, time.Minute)
	assert.ErrorContains(t, err, `unknown scope "recalc:write"`)
}

// issuer publishes keys, and answers 500 until it has some.
type issuer struct {
	document atomic.Pointer[[]byte]
	fetches  atomic.Int32
}

func newIssuer(t *testing.T) (*issuer, *Verifier) {
	return newIssuerFor(t, Config{Secret: secret, Issuer: "idp", Audience: "recalc"})
}

func newIssuerFor(t *testing.T, cfg Config) (*issuer, *Verifier) {
	i := &issuer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		i.fetches.Add(1)
		if document := i.document.Load(); document != nil {
			_, _ = w.Write(*document)
			return
		}
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(server.Close)
	cfg.JWKSURL = server.URL
	v := NewVerifier(cfg, nil, quiet)
	v.jwks.pause = 0
	return i, v
}

func (i *issuer) publish(t *testing.T, keys map[string]crypto.Signer) {
	set := jwkset.JWKSMarshal{Keys: []jwkset.JWKMarshal{{KTY: "future", KID: "unknown kind"}}}
	for kid, key := range keys {
		jwk, err := jwkset.NewJWKFromKey(key.Public(), jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: kid}})
		require.NoError(t, err)
		set.Keys = append(set.Keys, jwk.MarshalPublic())
	}
	document, err := json.Marshal(set)
	require.NoError(t, err)
	i.document.Store(&document)
}

var addressed = jwt.MapClaims{"iss": "idp", "aud": []string{"other", "recalc"}}

func TestPublicKeys(t *testing.T) {
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	ecKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	edPublic, edKey, _ := ed25519.GenerateKey(nil)
	idp, v := newIssuer(t)
	idp.publish(t, map[string]crypto.Signer{"rsa": rsaKey, "ec": ecKey, "ed": edKey})

	for _, token := range []string{
		sign(t, jwt.SigningMethodRS256, rsaKey, "rsa", addressed),
		sign(t, jwt.SigningMethodPS256, rsaKey, "", addressed),
		sign(t, jwt.SigningMethodES256, ecKey, "ec", addressed),
		sign(t, jwt.SigningMethodEdDSA, edKey, "ed", addressed),
		hmacToken(t, nil),
	} {
		_, err := v.Verify(token, time.Now())
		assert.NoError(t, err)
	}
	for want, token := range map[string]string{
		"invalid issuer":       sign(t, jwt.SigningMethodEdDSA, edKey, "ed", jwt.MapClaims{"iss": "x", "aud": "recalc"}),
		"invalid audience":     sign(t, jwt.SigningMethodEdDSA, edKey, "ed", jwt.MapClaims{"iss": "idp", "aud": "x"}),
		"no signing key":       sign(t, jwt.SigningMethodEdDSA, edKey, "gone", addressed),
		"signature is invalid": sign(t, jwt.SigningMethodHS256, []byte(edPublic), "ed", addressed),
	} {
		_, err := v.Verify(token, time.Now())
		assert.ErrorContains(t, err, want)
	}
}

func TestKeyRotation(t *testing.T) {
	_, oldKey, _ := ed25519.GenerateKey(nil)
	_, newKey, _ := ed25519.GenerateKey(nil)
	oldToken := sign(t, jwt.SigningMethodEdDSA, oldKey, "old", addressed)
	newToken := sign(t, jwt.SigningMethodEdDSA, newKey, "new", addressed)
	idp, v := newIssuer(t)
	verify := func(token string) error {
		_, err := v.Verify(token, time.Now())
		return err
	}

	require.ErrorIs(t, verify(oldToken), ErrNoKeys)
	idp.publish(t, map[string]crypto.Signer{"old": oldKey})
	require.NoError(t, verify(oldToken))

	idp.document.Store(nil)
	require.ErrorIs(t, verify(newToken), errUnknownKey)
	require.NoError(t, verify(oldToken), "an outage of the issuer keeps the last good keys")

	idp.publish(t, map[string]crypto.Signer{"new": newKey})
	require.NoError(t, verify(newToken), "an unknown kid fetches the set again")
	require.ErrorIs(t, verify(oldToken), errUnknownKey, "a remembered token ends with its key")
}

func TestUnknownKeysCannotFloodTheIssuer(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	idp, v := newIssuer(t)
	v.jwks.pause = time.Hour
	idp.publish(t, map[string]crypto.Signer{"known": key})
	var wg sync.WaitGroup
	for i := range 50 {
		token := sign(t, jwt.SigningMethodEdDSA, key, strconv.Itoa(i), addressed)
		wg.Go(func() {
			_, err := v.Verify(token, time.Now())
			assert.ErrorIs(t, err, errUnknownKey)
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, idp.fetches.Load())
}

package source

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/traceid"
)

// sent returns the headers of a call under the given keys.
func sent(t *testing.T, keys string) (header http.Header) {
	c := connect(t, summing(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		header = r.Header
		fmt.Fprint(w, "[]")
	}), keys))
	require.NoError(t, c.Load(traceid.With(t.Context(), "trace-1"), []string{"x"})[0].Err)
	return header
}

func claimsOf(t *testing.T, header http.Header, key crypto.PublicKey, method string) (jwt.MapClaims, *jwt.Token) {
	claims := jwt.MapClaims{}
	token, err := jwt.ParseWithClaims(strings.TrimPrefix(header.Get("Authorization"), "Bearer "), claims,
		func(*jwt.Token) (any, error) { return key, nil }, jwt.WithValidMethods([]string{method}), jwt.WithExpirationRequired())
	require.NoError(t, err)
	return claims, token
}

func writePEM(t *testing.T, kind string, der []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func TestHeadersOfACall(t *testing.T) {
	require.Equal(t, http.Header{
		"Accept": {"text/json"}, "Cache-Control": {"no-cache"}, "User-Agent": {"recalc"}, "X-Trace-Id": {"trace-1"}, "X-Key": {"hunter2"},
	}, sent(t, `headers: {accept: text/json, x-key: "${SECRET}"}`))
	require.Equal(t, "Bearer hunter2", sent(t, `auth: {bearer: "${SECRET}"}`).Get("Authorization"))
	require.Equal(t, "Basic YWRhOmh1bnRlcjI=", sent(t, `auth: {basic: {username: ada, password: "${SECRET}"}}`).Get("Authorization"))
}

func TestServiceTokens(t *testing.T) {
	claims, _ := claimsOf(t, sent(t, "auth: service-jwt"), []byte(testSecret), "HS256")
	require.Equal(t, jwt.MapClaims{"sub": "test", "type": "service", "iat": claims["iat"], "exp": claims["iat"].(float64) + 300}, claims)
	claimsOf(t, sent(t, `auth: {service-jwt: {secret: "${SECRET}"}}`), []byte("hunter2"), "HS256")

	rsaKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	p384, _ := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	_, edKey, _ := ed25519.GenerateKey(rand.Reader)
	for method, key := range map[string]crypto.Signer{"RS256": rsaKey, "ES256": p256, "ES384": p384, "EdDSA": edKey} {
		der, err := x509.MarshalPKCS8PrivateKey(key)
		require.NoError(t, err)
		header := sent(t, fmt.Sprintf("auth: {service-jwt: {key_file: %q, key_id: k1, issuer: me, audience: you}}", writePEM(t, "PRIVATE KEY", der)))
		claims, token := claimsOf(t, header, key.Public(), method)
		require.Equal(t, []any{"k1", "me", "you"}, []any{token.Header["kid"], claims["iss"], claims["aud"]})
	}
}

func TestBadCredentialsFailAtTheStart(t *testing.T) {
	for keys, want := range map[string]string{
		"auth: service-jwt":                            "set JWT_SECRET",
		`auth: {service-jwt: {key: "${SECRET}"}}`:      "not an unencrypted RSA",
		"auth: {service-jwt: {key_file: missing.pem}}": "key_file: open missing.pem",
		"ca_file: missing.pem":                         "ca_file: open missing.pem",
		"ca_file: auth_test.go":                        "holds no certificate",
	} {
		_, err := New(summing(t, "http://source.invalid", keys), Config{})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestNoCallCarriesATokenNearItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokens := map[string]bool{}
		c := connect(t, summing(t, "http://source.invalid", "auth: service-jwt"), answering(func(r *http.Request) io.Reader {
			claims, token := claimsOf(t, r.Header, []byte(testSecret), "HS256")
			require.GreaterOrEqual(t, int64(claims["exp"].(float64))-time.Now().Unix(), int64(59))
			tokens[token.Raw] = true
			return strings.NewReader("[]")
		}))
		for range 20 * 6 {
			require.Equal(t, "absent", outcomeOf(t, c, "x"))
			time.Sleep(10 * time.Second)
		}
		require.Len(t, tokens, 5)
	})
}

func oauth2Keys(tokenURL string) string {
	return fmt.Sprintf(`auth: {oauth2: {token_url: %q, client_id: me, client_secret: "${SECRET}", scopes: [a, b], params: {audience: you}}}`, tokenURL)
}

func TestOAuth2TokensAreSharedAndReplacedWhenRevoked(t *testing.T) {
	var issued, revoked atomic.Int64
	login := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret != "hunter2" || r.FormValue("scope") != "a b" || r.FormValue("audience") != "you" {
			w.WriteHeader(http.StatusBadRequest)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"t%d","token_type":"bearer","expires_in":3600}`, issued.Add(1))
	})
	c := connect(t, summing(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer t", revoked.Load()+1) {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "[]")
	}), oauth2Keys(login)))
	for want := int64(1); want <= 2; want++ {
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() {
				if err := c.Load(t.Context(), []string{"x"})[0].Err; err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		require.Equal(t, want, issued.Load())
		c.source.credentials.current.Load().issued = time.Now().Add(-time.Minute)
		revoked.Add(1)
	}
}

func TestCredentialsStayOnTheOriginAndOutOfErrors(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("another origin was called") })
	redirect := func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, elsewhere+"/?key=hunter2", http.StatusTemporaryRedirect)
	}
	echo := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error":"invalid_client","error_description":"hunter2 is wrong"}`)
	}
	const bearer = `auth: {bearer: "${SECRET}"}`
	for _, c := range []struct {
		handler    http.HandlerFunc
		auth, want string
	}{
		{redirect, bearer, "the redirect leads to " + elsewhere},
		{replying(`{"d":[]}`, "Link", "<"+elsewhere+"?key=hunter2>; rel=next"), bearer, "next page leads to"},
		{replying(`{"d":[],"next":"` + strings.TrimPrefix(elsewhere, "http:") + `"}`), bearer, "/next leads to"},
		{replying(`{"d":[],"next":"http://%zz/hunter2"}`), bearer, "not a valid URL"},
		{inTurn(`{"d":[],"next":"/b?key=hunter2&access_token=granted&page=2"}`, "404"), bearer, "GET /***?key=***&***&page=***"},
		{echo, bearer, "GET /***/x?key=***: the source answered 401"},
		{echo, oauth2Keys(serve(t, echo)), "token_url answered 401 invalid_client"},
		{echo, oauth2Keys(serve(t, redirect)), "token_url answered 307"},
		{echo, oauth2Keys(serve(t, replying("hunter2"))), "no access_token"},
	} {
		def := define(t, serve(t, c.handler), `fields: raw, source: {url: "${URL}/${SECRET}/{id}?key=${SECRET}", rows: /d, paging: {next: /next}, `+c.auth+"}")
		got := outcomeOf(t, connect(t, def), "x")
		requireOutcome(t, "error: "+c.want, got)
		require.NotContains(t, got, "hunter2")
	}
}

func TestRedirectsOnTheOriginAreFollowed(t *testing.T) {
	c := connect(t, summing(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/rows":
			http.Redirect(w, r, "/v2/first", http.StatusMovedPermanently)
		case "/v2/first":
			replying(`[{"id":1,"v":0.1}]`, "Link", "<second>; rel=next")(w, r)
		case "/v2/second":
			fmt.Fprint(w, `[{"id":2,"v":0.1}]`)
		}
	}), ""))
	require.Equal(t, tenths(2), outcomeOf(t, c, "x"))
}

func TestAPrivateCA(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `"%s %s"`, r.Proto, r.Header.Get("Accept-Encoding"))
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	const text = `fields: raw, source: {url: "${URL}/{id}", %s}`
	requireOutcome(t, "error: set ca_file", outcomeOf(t, connect(t, define(t, server.URL, fmt.Sprintf(text, ""))), "x"))
	trusting := define(t, server.URL, fmt.Sprintf(text, "ca_file: "+writePEM(t, "CERTIFICATE", server.Certificate().Raw)))
	require.Equal(t, `"HTTP/2.0 gzip"`, outcomeOf(t, connect(t, trusting), "x"))
}

package browser

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// newIssuer returns the URL of a JWKS, and a function that signs an admin's token with its key.
func newIssuer(t *testing.T) (url string, sign func(audience string) string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	url = serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k","x":%q}]}`, base64.RawURLEncoding.EncodeToString(public))
	}))
	return url, func(audience string) string {
		token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{
			"iss": "idp", "aud": audience, "sub": "ada", "scope": "recalc:admin", "exp": time.Now().Add(time.Hour).Unix(),
		})
		token.Header["kid"] = "k"
		signed, err := token.SignedString(private)
		require.NoError(t, err)
		return signed
	}
}

func TestTwoReplicasOnAClusterTakeTurnsWithAProvidersToken(t *testing.T) {
	t.Parallel()
	jwks, sign := newIssuer(t)
	s := newSceneOn(t, testenv.Real(t, testenv.On(testenv.Cluster)), "JWT_JWKS_URL="+jwks, "JWT_ISSUER=idp", "JWT_AUDIENCE=recalc")
	replicas := []http.Handler{proxyTo(t, s.replica.URL), proxyTo(t, s.Start().URL)}
	var turn atomic.Int64
	balancer := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { replicas[turn.Add(1)%2].ServeHTTP(w, r) }))

	p := open(t, balancer, "queue="+testenv.Aggregate+"&token="+sign("another"))
	p.see("#sign-in-error", "for another audience")
	p.enter("#token", sign("recalc"))
	p.see(".figures div:nth-child(4)", "2")
	p.click("#pause")
	p.see("#diagnosis", "Paused")
	p.enter("#set-rate", "30000/m")
	p.see("#settings", "500/s")

	ids := testenv.IDs("shelf", 60)
	s.replica.Accept(ids...)
	p.see(".tabs .pending", "60")
	p.see(".ids a", "shelf-")
	var listed []string
	for page := 1; ; page++ {
		p.see(".pager", fmt.Sprint("Page ", page))
		listed = append(listed, p.texts(".ids a")...)
		if eval[bool](p, `document.querySelector("#next").disabled`) {
			break
		}
		p.click("#next")
	}
	assert.ElementsMatch(t, ids, listed)

	p.click("#pause")
	s.AwaitFresh(ids...)
	p.enter("#lookup", "shelf-7")
	p.see("#story", "A value computed")
}

func TestATokenThatExpiresTakesItsQuestionWithIt(t *testing.T) {
	s := newScene(t)
	p := s.openQueue()
	p.click("#sweep")
	p.see("#confirm-title", "Sweep")

	// A token that has just run out takes the good one's place, which spares the wait.
	eval[bool](p, `sessionStorage.setItem("token /", %q), true`, testenv.Token(t, jwt.MapClaims{"scope": "recalc:admin", "exp": time.Now().Add(-time.Hour).Unix()}))
	p.see("#sign-in-error", "This token expired on")
	assert.Empty(t, p.texts("dialog, #toast p"))
	assert.True(t, eval[bool](p, `document.activeElement.matches("#token")`))
	assert.Empty(t, s.Source.Listings())
}

// Package auth verifies callers' tokens and says what they may do.
//
// A token needs an exp. An HMAC token is checked against the secret only and any
// other against the JWKS only, so a public key can never act as a secret.
// Verified tokens are remembered, in bounded memory, but never past their exp or
// a change of the key set.
package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// maxTokenBytes has room for the 200 groups that Entra ID may list.
	maxTokenBytes    = 14 << 10
	rememberedTokens = 4096
	// clockSkew is how far ahead an issuer's clock may be. It excuses an nbf, and never an exp.
	clockSkew = time.Minute
)

var (
	hmacMethods      = []string{"HS256", "HS384", "HS512"}
	publicKeyMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
)

// ErrNoKeys means that a token cannot be judged, since the JWKS has never been
// fetched or has no usable key.
var ErrNoKeys = errors.New("no usable key has been fetched from JWT_JWKS_URL; the log says why")

// Config says whose tokens are accepted.
type Config struct {
	// Secret verifies HMAC tokens; without one they are refused.
	Secret []byte
	// JWKSURL serves the keys that verify all other tokens; without one they are refused.
	JWKSURL string
	// Issuer, Audience and one of ClientIDs, where set, are required of the JWKS's
	// tokens or, if there is no JWKS, of HMAC tokens.
	Issuer, Audience string
	ClientIDs        []string
	// ScopePrefix, where set, starts every scope that counts in the JWKS's tokens.
	// HMAC tokens may leave it out.
	ScopePrefix string
}

// Verifier turns tokens into callers. It is safe for concurrent use.
type Verifier struct {
	cfg      Config
	own      []string
	parser   *jwt.Parser
	jwks     *jwks // nil without a JWKS
	verified *lru.Cache[string, *Caller]
}

// NewVerifier returns a Verifier. own holds the subjects of the tokens that
// recalc mints for its sources: a source must not be able to replay one here.
func NewVerifier(cfg Config, own []string, log *slog.Logger) *Verifier {
	v := &Verifier{cfg: cfg, own: own}
	v.verified, _ = lru.New[string, *Caller](rememberedTokens) // fails only for a size below 1
	methods := []string{}                                      // nil would allow every method
	if len(cfg.Secret) > 0 {
		methods = append(methods, hmacMethods...)
	}
	if cfg.JWKSURL != "" {
		methods = append(methods, publicKeyMethods...)
		v.jwks = &jwks{url: cfg.JWKSURL, log: log, pause: refetchPause}
	}
	v.parser = jwt.NewParser(jwt.WithValidMethods(methods), jwt.WithExpirationRequired(), jwt.WithLeeway(clockSkew))
	return v
}

// Run keeps the JWKS current until ctx ends.
func (v *Verifier) Run(ctx context.Context) {
	if v.jwks != nil {
		v.jwks.run(ctx)
	}
}

// Ready reports whether every kind of token can be judged, which takes a usable key from the JWKS.
func (v *Verifier) Ready() bool { return v.jwks == nil || v.jwks.current.Load() != nil }

// Verify returns the caller that token proves. Its errors are fit to show to that caller.
func (v *Verifier) Verify(token string, now time.Time) (*Caller, error) {
	if len(token) > maxTokenBytes {
		return nil, fmt.Errorf("token is longer than %d bytes", maxTokenBytes)
	}
	// Only tokens past their nbf are remembered, so exp is the one time left to check.
	if c, ok := v.verified.Get(token); ok {
		if now.Before(c.expires) && (c.keys == nil || c.keys == v.jwks.current.Load()) {
			return c, nil
		}
		v.verified.Remove(token)
	}
	c, err := v.parse(token, now)
	if err != nil {
		return nil, err
	}
	v.verified.Add(token, c)
	return c, nil
}

func (v *Verifier) parse(token string, now time.Time) (*Caller, error) {
	var keys *keySet
	claims := jwt.MapClaims{}
	_, err := v.parser.ParseWithClaims(token, claims, func(t *jwt.Token) (key any, err error) {
		if _, ok := t.Method.(*jwt.SigningMethodHMAC); ok {
			return v.cfg.Secret, nil
		}
		key, keys, err = v.jwks.keyFor(t)
		return key, err
	})
	if err != nil {
		return nil, err
	}
	if keys != nil || v.jwks == nil {
		if err := v.checkAddress(claims); err != nil {
			return nil, err
		}
	}
	exp, err := claims.GetExpirationTime()
	if err != nil {
		return nil, err
	}
	if !now.Before(exp.Time) {
		return nil, jwt.ErrTokenExpired
	}
	c := v.newCaller(claims, keys)
	c.expires = exp.Time
	return c, nil
}

// checkAddress checks who issued a token, and for whom.
func (v *Verifier) checkAddress(claims jwt.MapClaims) error {
	issuer, _ := claims.GetIssuer()
	audience, _ := claims.GetAudience()
	client, _ := claims["client_id"].(string)
	switch {
	case v.cfg.Issuer != "" && issuer != v.cfg.Issuer:
		return fmt.Errorf("%w: its iss is %.200q, which is not JWT_ISSUER", jwt.ErrTokenInvalidIssuer, issuer)
	case v.cfg.Audience != "" && !slices.Contains(audience, v.cfg.Audience):
		return fmt.Errorf("%w: its aud is %.200q, which is not JWT_AUDIENCE", jwt.ErrTokenInvalidAudience, strings.Join(audience, " "))
	case len(v.cfg.ClientIDs) > 0 && !slices.Contains(v.cfg.ClientIDs, client):
		return fmt.Errorf("token is for another client: its client_id is %.200q, which is not in JWT_CLIENT_IDS", client)
	}
	return nil
}

package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/recalc/recalc/internal/definition"
)

// credentials keeps an Authorization header, and renews it before it expires.
type credentials struct {
	issue     func(context.Context) (header string, life time.Duration, err error) // a life of 0 has no end
	revocable bool                                                                 // a 401 may mean that a new one is needed
	current   atomic.Pointer[grant]
	renewing  chan struct{}
}

// grant's times are by the wall clock, which unlike the monotonic one runs on
// while a machine is suspended.
type grant struct {
	header        string
	issued, renew time.Time
}

func newCredentials(def *definition.Endpoint, cfg Config, transport http.RoundTripper) (*credentials, error) {
	c := &credentials{renewing: make(chan struct{}, 1)}
	switch auth := def.Auth; {
	case auth.Bearer != "":
		c.current.Store(&grant{header: "Bearer " + auth.Bearer})
	case auth.Basic != nil:
		c.current.Store(&grant{header: "Basic " + base64.StdEncoding.EncodeToString([]byte(auth.Basic.Username+":"+auth.Basic.Password))})
	case auth.OAuth2 != nil:
		c.issue, c.revocable = oauth2Issuer(auth.OAuth2, transport), true
	case auth.ServiceJWT != nil:
		m, err := newMinter(auth.ServiceJWT, cfg)
		if err != nil {
			return nil, err
		}
		c.issue = m.mint
	default:
		return nil, nil
	}
	return c, nil
}

func (g *grant) usable() bool {
	return g != nil && (g.renew.IsZero() || time.Now().Before(g.renew))
}

func (c *credentials) get(ctx context.Context) (string, error) {
	if g := c.current.Load(); g.usable() {
		return g.header, nil
	}
	select {
	case c.renewing <- struct{}{}:
		defer func() { <-c.renewing }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if g := c.current.Load(); g.usable() {
		return g.header, nil
	}
	now := time.Now().Round(0)
	header, life, err := c.issue(ctx)
	if err != nil {
		return "", err
	}
	g := &grant{header: header, issued: now}
	if life != 0 {
		g.renew = now.Add(life - min(life/2, time.Minute))
	}
	c.current.Store(g)
	return header, nil
}

// refused hears that the source turned header down, and reports whether another
// is worth a try. A token that is brand new was not refused for its age.
func (c *credentials) refused(header string) bool {
	g := c.current.Load()
	if g == nil || g.header != header {
		return true
	}
	if !c.revocable || time.Since(g.issued) < time.Second {
		return false
	}
	c.current.CompareAndSwap(g, nil)
	return true
}

var oauth2Code = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access|server|temporarily)_[a-z_]{1,24}$`)

func oauth2Issuer(def *definition.OAuth2, transport http.RoundTripper) func(context.Context) (string, time.Duration, error) {
	config := &clientcredentials.Config{TokenURL: def.TokenURL, ClientID: def.ClientID, ClientSecret: def.ClientSecret,
		Scopes: def.Scopes, EndpointParams: def.Params}
	// A redirect could take the secret elsewhere.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context) (string, time.Duration, error) {
		token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
		if err != nil {
			return "", 0, fmt.Errorf("getting an OAuth2 token: %w", withoutSecrets(err))
		}
		var life time.Duration
		if !token.Expiry.IsZero() {
			life = time.Until(token.Expiry)
		}
		return "Bearer " + token.AccessToken, life, nil
	}
}

// withoutSecrets drops the reply and the URL that the library's errors quote.
func withoutSecrets(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := refusal.Response.StatusCode
		return fmt.Errorf("token_url answered %d %s", status, cmp.Or(oauth2Code.FindString(refusal.ErrorCode), http.StatusText(status)))
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return errors.New("token_url's reply holds no access_token")
}

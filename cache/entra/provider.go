package entra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/golang-jwt/jwt/v5"
	"github.com/redis/go-redis/v9/auth"

	"github.com/recalc/recalc/clients/store"
)

const (
	scope = "https://redis.azure.com/.default"
	// Azure asks for a new login three minutes before a token ends, and its SDK
	// hands out the old token until five minutes before. Renewal falls between.
	renewBefore, renewJitter = 4 * time.Minute, 50 * time.Second
	// A renewal that fails, or brings the old token, is tried again after a
	// quarter of the time that is left, within these bounds.
	minPause, maxPause = time.Second, 15 * time.Second
	fetchTimeout       = 30 * time.Second
)

// provider shares one token among a store's connections. It renews only while
// there are some, so it needs no closing.
type provider struct {
	credential azcore.TokenCredential
	log        *slog.Logger

	mu        sync.Mutex
	listeners map[auth.CredentialsListener]struct{}
	login     auth.Credentials
	expires   time.Time
	failure   error         // of the last fetch
	due       time.Time     // when to fetch next
	timer     *time.Timer   // runs until due, while there are listeners
	fetching  chan struct{} // closed when the fetch under way ends; nil without one
}

func newProvider(credential azcore.TokenCredential, log *slog.Logger) *provider {
	return &provider{credential: credential, log: log, listeners: map[auth.CredentialsListener]struct{}{}}
}

// Subscribe is SubscribeWithContext without a deadline.
func (p *provider) Subscribe(listener auth.CredentialsListener) (auth.Credentials, auth.UnsubscribeFunc, error) {
	return p.SubscribeWithContext(context.Background(), listener)
}

// SubscribeWithContext is called for each new connection. A fetch outlives ctx,
// which is only one command's, so that a later command finds the token.
func (p *provider) SubscribeWithContext(ctx context.Context, listener auth.CredentialsListener) (auth.Credentials, auth.UnsubscribeFunc, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fetchIfDue()
	if fetching := p.fetching; !p.valid() && fetching != nil {
		p.mu.Unlock()
		select {
		case <-fetching:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	if !p.valid() {
		return nil, nil, p.whyNoToken()
	}
	p.listeners[listener] = struct{}{}
	p.schedule()
	return p.login, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.listeners, listener)
		p.schedule()
		return nil
	}, nil
}

// whyNoToken blames the settings only if they have never worked, so that a bad
// rollout stops but an outage of Entra ID leaves a running fleet ready.
func (p *provider) whyNoToken() error {
	switch {
	case p.failure == nil:
		return errors.New("no token from Entra ID yet")
	case p.login == nil:
		return fmt.Errorf("%w: no token from Entra ID; check the identity: %w", store.ErrDenied, p.failure)
	}
	return fmt.Errorf("no token from Entra ID: %w", p.failure)
}

func (p *provider) valid() bool { return time.Now().Before(p.expires) }

func (p *provider) schedule() {
	if p.timer != nil {
		p.timer.Stop()
	}
	if len(p.listeners) > 0 && p.fetching == nil {
		p.timer = time.AfterFunc(time.Until(p.due), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.fetchIfDue()
			p.schedule()
		})
	}
}

func (p *provider) fetchIfDue() {
	if p.fetching == nil && !time.Now().Before(p.due) {
		p.fetching = make(chan struct{})
		go p.renew()
	}
}

func (p *provider) renew() {
	login, token, err := p.fetch()

	p.mu.Lock()
	if err != nil && p.failure == nil {
		cmp.Or(p.log, slog.Default()).Warn("cannot get a token from Entra ID; trying again", "error", err, "tokenStillValid", p.valid())
	}
	var listeners []auth.CredentialsListener
	if p.failure = err; err == nil && (p.login == nil || login.RawCredentials() != p.login.RawCredentials()) {
		p.login, p.expires = login, token.ExpiresOn
		for listener := range p.listeners {
			listeners = append(listeners, listener)
		}
	}
	p.due = nextFetch(p.expires, token.RefreshOn)
	p.mu.Unlock()

	// Outside the lock, since a listener may close its connection and unsubscribe.
	// Their errors are never reported: go-redis would drop a connection that still works.
	for _, listener := range listeners {
		listener.OnNext(login)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.fetching)
	p.fetching = nil
	p.schedule()
}

func nextFetch(expires, advised time.Time) time.Time {
	now, jitter := time.Now(), rand.N(renewJitter)
	due := expires.Add(-renewBefore - jitter)
	if early := advised.Add(jitter); advised.After(now) && early.Before(due) {
		return early
	}
	if due.After(now) {
		return due
	}
	return now.Add(min(max(expires.Sub(now)/4, minPause), maxPause))
}

// fetch returns a login whose user is the identity's object id, which the token
// holds. It is the cache that checks the signature.
func (p *provider) fetch() (auth.Credentials, azcore.AccessToken, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	token, err := p.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
	if err != nil {
		return nil, token, err
	}
	var claims struct {
		jwt.RegisteredClaims
		ObjectID string `json:"oid"`
	}
	if _, _, err := jwt.NewParser().ParseUnverified(token.Token, &claims); err != nil || claims.ObjectID == "" {
		return nil, token, errors.New("the token has no object id (oid) to log in with")
	}
	if !token.ExpiresOn.After(time.Now()) {
		return nil, token, errors.New("the token has already ended; check this host's clock")
	}
	return auth.NewBasicCredentials(claims.ObjectID, token.Token), token, nil
}

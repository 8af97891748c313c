package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/recalc/recalc/internal/sleep"
)

const (
	// refreshEvery bounds how long a withdrawn key is still trusted.
	refreshEvery = time.Minute
	// refetchPause is the least time between fetches, however many unknown keys callers name.
	refetchPause = 5 * time.Second
	fetchTimeout = 3 * time.Second
	maxJWKSBytes = 1 << 20
)

var errUnknownKey = errors.New("the JWKS has no signing key for the token's kid and alg")

// jwks follows a published key set. A failed fetch leaves the last good one in use.
type jwks struct {
	url     string
	log     *slog.Logger
	pause   time.Duration
	current atomic.Pointer[keySet]

	mu      sync.Mutex // held during a fetch, so that callers with a new key share it
	fetched time.Time
}

func (j *jwks) run(ctx context.Context) {
	for ctx.Err() == nil {
		j.refresh(ctx)
		wait := refreshEvery
		if j.current.Load() == nil {
			wait = j.pause // the replica is not ready until a fetch succeeds
		}
		sleep.For(ctx, wait)
	}
}

// keyFor finds t's key, fetching the set again if it is not there.
func (j *jwks) keyFor(t *jwt.Token) (key jwt.VerificationKeySet, keys *keySet, err error) {
	if key, keys, err = j.lookUp(t); err == nil {
		return key, keys, nil
	}
	j.refresh(context.Background())
	return j.lookUp(t)
}

func (j *jwks) lookUp(t *jwt.Token) (jwt.VerificationKeySet, *keySet, error) {
	keys := j.current.Load()
	if keys == nil {
		return jwt.VerificationKeySet{}, nil, ErrNoKeys
	}
	found := keys.candidates(t)
	if len(found.Keys) == 0 {
		return found, nil, errUnknownKey
	}
	return found, keys, nil
}

func (j *jwks) refresh(ctx context.Context) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if time.Since(j.fetched) < j.pause {
		return
	}
	err := j.fetch(ctx)
	j.fetched = time.Now()
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err // the URL may hold a credential
	}
	if err != nil && ctx.Err() == nil {
		j.log.Error("cannot use the keys at JWT_JWKS_URL", "error", err)
	}
}

func (j *jwks) fetch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, j.url, nil)
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %d", resp.StatusCode)
	}
	document, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxJWKSBytes))
	if err != nil {
		return err
	}
	if old := j.current.Load(); old != nil && bytes.Equal(old.document, document) {
		return nil
	}
	keys, err := parseKeySet(document)
	switch {
	case err == nil:
		j.current.Store(keys)
		if len(keys.skipped) > 0 {
			j.log.Info("some keys at JWT_JWKS_URL are not used", "why", errors.Join(keys.skipped...))
		}
	case errors.Is(err, errNoUsableKey):
		j.current.Store(nil) // the earlier keys have been withdrawn
	}
	return err
}

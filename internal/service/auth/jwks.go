package auth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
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

// keySet is one version of the JWKS. A fetch that finds no change keeps the
// same pointer, by which remembered tokens know that they still hold.
type keySet struct {
	keyfunc.Keyfunc
	document []byte
}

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
func (j *jwks) keyFor(t *jwt.Token) (key any, keys *keySet, err error) {
	if key, keys, err = j.lookUp(t); err == nil {
		return key, keys, nil
	}
	j.refresh(context.Background())
	return j.lookUp(t)
}

func (j *jwks) lookUp(t *jwt.Token) (any, *keySet, error) {
	keys := j.current.Load()
	if keys == nil {
		return nil, nil, ErrNoKeys
	}
	key, err := keys.Keyfunc.Keyfunc(t)
	if err != nil {
		return nil, nil, errUnknownKey
	}
	return key, keys, nil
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
		j.log.Error("cannot fetch the keys at JWT_JWKS_URL", "error", err)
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
	keys, err := parseKeySet(ctx, document)
	if err == nil {
		j.current.Store(keys)
	}
	return err
}

func parseKeySet(ctx context.Context, document []byte) (*keySet, error) {
	var set jwkset.JWKSMarshal
	if json.Unmarshal(document, &set) != nil || set.Keys == nil {
		return nil, errors.New(`the reply is not a JWKS, a JSON object with "keys"; use the jwks_uri of the issuer's discovery document`)
	}
	storage := jwkset.NewMemoryStorage()
	for _, entry := range set.Keys {
		// RFC 7517, section 5: keys that are not understood are ignored.
		if key, err := jwkset.NewJWKFromMarshal(entry, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{}); err == nil {
			if err := storage.KeyWrite(ctx, key); err != nil {
				return nil, err
			}
		}
	}
	lookup, err := keyfunc.New(keyfunc.Options{Storage: storage, UseWhitelist: []jwkset.USE{jwkset.UseSig, ""}})
	return &keySet{lookup, document}, err
}

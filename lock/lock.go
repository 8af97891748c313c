// Package lock is a lock that frees itself: SET NX EX with an owner token.
//
// Only the owner can renew or release it. It can still be lost, to expiry,
// eviction or a failover, so use it to save work and never for correctness.
//
// Unstable: recalc assembles this package, whose API may change in any release.
package lock

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/lua"
)

var (
	// ErrBusy means that another owner holds the lock.
	ErrBusy = errors.New("lock: held by another owner")
	// ErrLost means that the lock expired or passed to another owner.
	ErrLost = errors.New("lock: no longer held")
)

var (
	//go:embed acquire.lua
	acquireLua string
	//go:embed renew.lua
	renewLua string
	//go:embed release.lua
	releaseLua string

	acquireScript = lua.New(acquireLua)
	renewScript   = lua.New(renewLua)
	releaseScript = lua.New(releaseLua)
)

// Lock is one owner's handle on a key.
type Lock struct {
	store   *store.Store
	key     []string
	token   string
	seconds string
}

// New returns a handle with a token of its own. The lock lasts ttl, rounded up
// to whole seconds, from each Acquire or Renew.
func New(s *store.Store, key string, ttl time.Duration) *Lock {
	return &Lock{s, []string{key}, rand.Text(), strconv.Itoa(max(1, int(math.Ceil(ttl.Seconds()))))}
}

// Acquire takes the lock, or returns ErrBusy. It succeeds for the owner that
// already holds it, so a call whose reply was lost can be repeated.
func (l *Lock) Acquire(ctx context.Context) error { return l.run(ctx, acquireScript, ErrBusy) }

// Renew gives the lock its full life again, or returns ErrLost.
func (l *Lock) Renew(ctx context.Context) error { return l.run(ctx, renewScript, ErrLost) }

// Release frees the lock, or returns ErrLost and leaves it alone.
func (l *Lock) Release(ctx context.Context) error { return l.run(ctx, releaseScript, ErrLost) }

func (l *Lock) run(ctx context.Context, script *lua.Script, refused error) error {
	ok, err := l.store.Call(script, l.key, l.token, l.seconds).Run(ctx).Int()
	if err == nil && ok == 0 {
		return refused
	}
	return err
}

// Package memory runs a store inside this process, for development and for
// programs that have one replica and no Redis.
//
// No other process sees it, and its values and queued ids end with this one.
// It is far slower than a server: keep to some thousands of keys.
package memory

import (
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/embedded"
)

// Open starts an empty store. Call stop, in place of the store's Close, once
// nothing uses it.
func Open() (_ *store.Store, stop func(), _ error) {
	server, err := embedded.Start()
	if err != nil {
		return nil, nil, err
	}
	// The timeout is long because this store cannot be down, only as busy as its process.
	s, err := store.New(store.Config{URL: server.URL(), Timeout: 10 * time.Second})
	if err != nil {
		server.Close()
		return nil, nil, err
	}
	return s, func() {
		_ = s.Close() // its connections end with the server anyway
		server.Close()
	}, nil
}

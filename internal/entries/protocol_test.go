package entries_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/testenv"
)

// rawEntries steps through the lease protocol for the id "a".
type rawEntries struct {
	*entries.Entries
	t   *testing.T
	ctx context.Context
	s   *testenv.Server
}

const (
	rawEntry = "products-sync-service_thing_a"
	rawLease = "products-sync-service_lease_{" + rawEntry + "}"
)

var onlyA = []string{"a"}

func eachRaw(t *testing.T, test func(e rawEntries)) {
	t.Parallel()
	testenv.Each(t, func(t *testing.T, s *testenv.Server) { test(openRaw(t, s)) })
}

// openRaw stands for one process.
func openRaw(t *testing.T, s *testenv.Server, changes ...func(*entries.Config)) rawEntries {
	cfg := entries.Config{
		Store: s.Open(t), Namespace: keys.Namespace{Service: "products-sync-service", Name: "thing"},
		TTL: func(context.Context) time.Duration { return time.Hour }, LeaseTTL: 10 * time.Minute, LeaseWait: time.Minute,
	}
	for _, change := range changes {
		change(&cfg)
	}
	e, err := entries.New(cfg)
	require.NoError(t, err)
	return rawEntries{e, t, t.Context(), s}
}

func (e rawEntries) acquire(fresh bool) entries.Lease {
	_, leases := e.Acquire(e.ctx, onlyA, fresh)
	require.NoError(e.t, leases[0].Err)
	return leases[0]
}

func (e rawEntries) begin(keep bool) entries.Lease {
	lease := e.Begin(e.ctx, onlyA, keep)[0]
	require.NoError(e.t, lease.Err)
	return lease
}

func (e rawEntries) fill(l entries.Lease, value string) entries.FillResult {
	r := e.Fill(e.ctx, []entries.Fill{{Lease: l, Value: []byte(value)}})[0]
	require.NoError(e.t, r.Err)
	return r
}

func (e rawEntries) expire(bound time.Duration) {
	_, err := e.End(onlyA, bound, bound)
	require.NoError(e.t, err)
}

func (e rawEntries) stored() string               { return e.s.Client.Get(e.ctx, rawEntry).Val() }
func (e rawEntries) ttl(key string) time.Duration { return e.s.Client.PTTL(e.ctx, key).Val() }

func TestASlowReaderCannotOverwriteAWorker(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		slow := e.acquire(false)
		require.True(e.t, e.fill(e.begin(false), "2").Stored)
		require.False(e.t, e.fill(slow, "1").Stored)
		require.Equal(e.t, "2", e.stored())
		require.InDelta(e.t, 60, e.ttl(rawEntry).Minutes(), 6.5)
		require.Equal(e.t, []string{rawEntry}, e.s.Keys("*"), "the lease ends with its load")
	})
}

func TestALoadFromBeforeAnInvalidationIsNotStored(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		lease := e.acquire(false)
		_, err := e.End(onlyA, 0, 0)
		require.NoError(e.t, err)
		e.acquire(false)
		require.False(e.t, e.fill(lease, "1").Stored)
	})
}

func TestExpireCutsAndNeverExtends(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		e.fill(e.acquire(false), "1")
		e.expire(time.Minute)
		e.expire(5 * time.Minute)
		require.InDelta(e.t, 45, e.ttl(rawEntry).Seconds(), 15)
	})
}

func TestADirtyLeaseFillsOnlyForItsRemainingTime(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		lease := e.begin(false)
		e.expire(time.Minute)
		e.expire(5 * time.Minute)
		e.Renew(e.ctx, []entries.Lease{lease})
		require.True(e.t, e.fill(lease, "1").Stored)
		require.InDelta(e.t, 45, e.ttl(rawEntry).Seconds(), 15)
	})
}

func TestRenewExtendsACleanLease(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		lease := e.begin(false)
		e.s.Client.Expire(e.ctx, rawLease, time.Minute)
		e.Renew(e.ctx, []entries.Lease{lease})
		require.Greater(e.t, e.ttl(rawLease), 9*time.Minute)
	})
}

func TestALateBeginCannotCleanADirtyLease(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		lease := e.begin(false)
		e.expire(time.Minute)
		e.begin(false) // an earlier try that timed out, and arrives now
		require.False(e.t, e.fill(lease, "1").Stored)
	})
}

func TestANoCacheReadReplacesAReadersLeaseAndSharesAWorkers(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		reader := e.acquire(false)
		require.False(e.t, e.acquire(true).Shared())
		require.False(e.t, e.fill(reader, "1").Stored)

		worker := e.begin(false)
		require.True(e.t, e.acquire(true).Shared())
		require.True(e.t, e.fill(worker, "2").Stored)
	})
}

func TestOnlyItsCreatorReleasesALease(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		creator := e.begin(false)
		e.Release(e.ctx, []entries.Lease{e.acquire(false)})
		require.True(e.t, e.fill(creator, "1").Stored)

		old, current := e.begin(false), e.begin(false)
		e.Release(e.ctx, []entries.Lease{old})
		require.Equal(e.t, []string{rawLease}, e.s.Keys("*"))
		e.Release(e.ctx, []entries.Lease{current})
		require.Empty(e.t, e.s.Keys("*"))
	})
}

func TestARefusedWorkerIsSupersededOnlyByANewEntry(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		evicted := e.begin(false)
		e.s.Client.Del(e.ctx, rawLease)
		require.Equal(e.t, entries.FillResult{}, e.fill(evicted, "1"), "there is no entry")

		e.fill(e.acquire(false), "1")
		kept := e.begin(true)
		e.s.Client.Del(e.ctx, rawLease)
		require.Equal(e.t, entries.FillResult{}, e.fill(kept, "2"), "the entry is the old one")

		undone := e.begin(false)
		e.s.Client.Del(e.ctx, rawLease)
		require.Equal(e.t, entries.FillResult{}, e.fill(undone, "2"), "the old one is gone, and no other has come")
		e.s.Client.Set(e.ctx, rawEntry, "1", time.Hour)
		require.Equal(e.t, entries.FillResult{}, e.fill(undone, "2"), "a failover brought the old one back")

		overtaken := e.begin(true)
		e.fill(e.acquire(true), "3")
		require.Equal(e.t, entries.FillResult{Superseded: true}, e.fill(overtaken, "2"))
	})
}

func TestManyAndLargeValuesAreFilledWithJitter(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		ids := testenv.IDs("m", 600)
		fills := make([]entries.Fill, len(ids))
		for i, lease := range e.Begin(e.ctx, ids, false) {
			fills[i] = entries.Fill{Lease: lease, Value: []byte(`"` + strings.Repeat("x", i%40/39*200_000) + ids[i] + `"`)}
		}
		lives := map[time.Duration]bool{}
		for i, r := range e.Fill(e.ctx, fills) {
			require.Equal(e.t, entries.FillResult{Stored: true}, r)
			got, err := e.Peek(e.ctx, ids[i])
			require.NoError(e.t, err)
			require.Equal(e.t, string(fills[i].Value), got.Entry)
			lives[got.TTL.Round(time.Minute)] = true
		}
		require.InDelta(e.t, 13, len(lives), 1, "TTLs spread over 54 to 66 minutes")
	})
}

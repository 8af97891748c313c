package entries_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/entries"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/testenv"
)

func large(mark string) string { return `"` + strings.Repeat(mark, 150<<10) + `"` }

func TestALargeValueObeysItsLeaseAndLeavesNoOtherKey(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		slow := e.acquire(false)
		require.True(e.t, e.fill(e.begin(false), large("2")).Stored)
		require.False(e.t, e.fill(slow, large("1")).Stored)
		require.True(e.t, e.stored() == large("2"))
		require.InDelta(e.t, 60, e.ttl(rawEntry).Minutes(), 6.5)
		require.Equal(e.t, []string{rawEntry}, e.s.Keys("*"))

		changed := e.begin(false)
		e.expire(time.Minute)
		require.True(e.t, e.fill(changed, large("3")).Stored)
		require.InDelta(e.t, 50, e.ttl(rawEntry).Seconds(), 10)
	})
}

func TestLargeAndSmallValuesAreFilledTogether(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		ids, values := []string{"a", "b", "c", "d", "e"}, []string{"1", large("2"), large("3"), "4", "5"}
		var fills []entries.Fill
		for i, lease := range e.Begin(e.ctx, ids, false) {
			fills = append(fills, entries.Fill{Lease: lease, Value: []byte(values[i])})
		}
		for i, filled := range e.Fill(e.ctx, fills) {
			require.Equal(e.t, entries.FillResult{Stored: true}, filled)
			require.True(e.t, e.s.Client.Get(e.ctx, strings.TrimSuffix(rawEntry, "a")+ids[i]).Val() == values[i], ids[i])
		}
		require.Len(e.t, e.s.Keys("*"), len(ids))
	})
}

func TestAFullStoreFailsALargeFillAndKeepsTheOldValue(t *testing.T) {
	t.Parallel()
	e := openRaw(t, testenv.Real(t, testenv.On(testenv.Standalone)))
	e.fill(e.begin(false), "1")
	lease := e.begin(true)
	require.NoError(t, e.s.Client.Do(e.ctx, "config", "set", "maxmemory-policy", "noeviction").Err())
	require.NoError(t, e.s.Client.Do(e.ctx, "config", "set", "maxmemory", "1").Err())
	require.ErrorIs(t, e.Fill(e.ctx, []entries.Fill{{Lease: lease, Value: []byte(large("2"))}})[0].Err, store.ErrFull)
	require.Equal(t, "1", e.stored())
}

// chill makes e expect misses.
func (e rawEntries) chill() {
	for i := range 20 {
		require.NoError(e.t, e.Read(e.ctx, "cold-"+strconv.Itoa(i), answering(load.Result{}), isJSON).Err)
	}
}

func TestWhileReadsMissTheLeaseIsAskedForAtOnce(t *testing.T) {
	t.Parallel()
	e := openRaw(t, testenv.Real(t, testenv.On(testenv.Standalone)))
	e.chill()
	commands := func(read func()) string {
		require.NoError(t, e.s.Client.ConfigResetStat(e.ctx).Err())
		read()
		return e.s.Client.Info(e.ctx, "commandstats").Val()
	}
	miss := commands(func() { e.read(e.ctx, "1") })
	require.Contains(t, miss, "cmdstat_evalsha:calls=1,")
	require.NotContains(t, miss, "cmdstat_get:")

	require.Equal(t, "1", e.read(e.ctx, "2"))
	require.Empty(t, e.s.Keys("*lease*"), "a hit gives its lease back")
	require.NotContains(t, commands(func() { e.read(e.ctx, "2") }), "cmdstat_eval")
	require.Equal(t, entries.Stats{Misses: 21, Hits: 2}, e.Stats())
}

func TestAReadThatExpectsAMissKeepsTheRules(t *testing.T) {
	eachRaw(t, func(e rawEntries) {
		e.chill()
		finishOld := e.startRead(e.ctx, "1")
		joiner := make(chan load.Result)
		go func() { joiner <- e.Read(context.Background(), "a", answering(load.Result{}), isJSON) }()
		testenv.Await(e.t, "a reader to join", func() bool { return e.Stats().Joined == 1 })
		_, err := openRaw(e.t, e.s).End(onlyA, 0, 0)
		require.NoError(e.t, err)
		require.Equal(e.t, "2", e.read(e.ctx, "2"))
		finishOld()
		require.Equal(e.t, "1", string((<-joiner).Value))
		require.Equal(e.t, "2", e.stored())

		e.s.Client.Set(e.ctx, rawEntry, "{cut off", 0)
		require.Equal(e.t, "3", e.read(e.ctx, "3"))
		require.Equal(e.t, "3", e.stored())
	})
}

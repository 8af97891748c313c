package cachetest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/cache/cachetest"
)

type account struct {
	Loads  int  `json:"loads"`
	hidden bool `json:"-"`
}

func TestItBehavesAsAServerWould(t *testing.T) {
	memory, loads := cachetest.New(t), 0
	kind := cache.Declare[account](new(cache.Registry), cache.Namespace{Service: "bank", Name: "account"})
	accounts, err := cache.NewOwner(memory.Cache("bank"), kind, cache.Source[account]{Load: func(context.Context, string) (account, error) {
		loads++
		return account{loads, true}, nil
	}}, cache.Policy{})
	require.NoError(t, err)
	get := func() account {
		a, err := accounts.Get(t.Context(), "1")
		require.NoError(t, err)
		return a
	}

	require.Equal(t, account{Loads: 1}, get(), "what JSON drops is dropped on a miss too")
	entry, life := memory.Entry("bank_account_1")
	require.JSONEq(t, `{"loads": 1}`, entry)
	memory.Advance(life - time.Millisecond)
	require.Equal(t, 1, get().Loads)
	memory.Advance(time.Millisecond)
	require.Equal(t, 2, get().Loads)

	memory.Down()
	require.Equal(t, 3, get().Loads)
	memory.Up()
	require.Equal(t, 2, get().Loads)

	memory.Put("bank_account_1", `{"loads": 99}`, time.Minute)
	require.Equal(t, 99, get().Loads)
	accounts.Invalidate(t.Context(), "1")
	require.Empty(t, memory.Keys())
}

package postgres_test

import (
	"context"
	"log/slog"
	"os/exec"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/postgres"
	"github.com/recalc/recalc/internal/testenv"
)

func TestRelayForAGoFunction(t *testing.T) {
	t.Parallel()
	db, store := testenv.NewPostgres(t), testenv.InMemory(t)
	db.Exec("create table orders (id integer primary key, seller text); create table lines (order_id integer); create table bonuses (seller text)")
	count, err := recalc.New(recalc.Config{Service: "shop", Name: "count", Store: store.Open(t), BatchDelay: recalc.NoDelay, Logger: slog.New(slog.DiscardHandler)},
		func(ctx context.Context, id string) (n int, err error) {
			err = db.Owner.QueryRow(ctx, `select (select count(*) from orders left join lines on order_id = id where seller = $1)
				+ (select count(*) from bonuses where seller = $1)`, id).Scan(&n)
			return n, err
		})
	require.NoError(t, err)
	_, err = postgres.NewRelay(db.URL(), count.Aggregate, postgres.Watch{Table: "lines", Column: "order_id", Lookup: "select 1"})
	assert.ErrorContains(t, err, "has no {ids}")

	relay, err := postgres.NewRelay(db.URL(), count.Aggregate, postgres.Watch{Table: "orders", Column: "seller"},
		postgres.Watch{Table: "lines", Column: "order_id", Lookup: "select seller from orders where id in ({ids})"})
	require.NoError(t, err)
	defer relay.Close()
	db.Exec(relay.SQL())
	require.NoError(t, relay.Install(t.Context()))
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	wg.Go(func() { _ = count.Run(ctx) })
	wg.Go(func() { relay.Run(ctx) })
	testenv.Await(t, "the relay to be ready", func() bool { return relay.Ready() == nil })
	await := func(id, want string) {
		t.Helper()
		testenv.Await(t, id+" to be "+want, func() bool { return store.Client.Get(ctx, "shop_count_"+id).Val() == want })
	}

	db.Exec("insert into orders values (1, 'ada')")
	await("ada", "1")
	db.Exec("insert into lines values (1), (1), (1)")
	await("ada", "3")
	require.NoError(t, pgx.BeginFunc(ctx, db.Owner, func(tx pgx.Tx) error {
		require.NoError(t, postgres.Enqueue(ctx, tx, "shop", "count"))
		require.NoError(t, postgres.Enqueue(ctx, tx, "shop", "count", "ada", "bo"))
		_, err := tx.Exec(ctx, "insert into bonuses values ('ada'), ('bo')")
		return err
	}))
	await("ada", "4")
	await("bo", "1")
	q, err := count.Status(ctx)
	require.NoError(t, err)
	assert.NotNil(t, q.Outbox)
}

func TestTheRootPackageLinksNoDriver(t *testing.T) {
	t.Parallel()
	const module = "github.com/recalc/recalc"
	out, err := exec.Command("go", "list", "-deps", module, module+"/cache", module+"/clients/recalc").Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), "go-redis")
	assert.NotContains(t, string(out), "jackc")
}

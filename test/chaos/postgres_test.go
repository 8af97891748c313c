package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/sleep"
	"github.com/recalc/recalc/internal/testenv"
)

// Writes to a seller are rare enough that a lost one is seldom covered by the next.
const (
	sellers = 600
	orders  = 1200
)

const sellerQuery = `select s.id, count(distinct o.id) as orders, sum(o.total) as revenue, sum(l.quantity) as items
  from sellers s join orders o on o.seller_id = s.id left join order_lines l on l.order_id = o.id where s.id in (%s) group by 1`

var sellerDefinition = `
service: shop
aggregates:
  stats:
    source:
      database: ${DATABASE_URL}
      query: "` + strings.ReplaceAll(fmt.Sprintf(sellerQuery, "{ids}"), "\n", "") + `"
    watch:
      sellers: id
      orders: seller_id
      order_lines: {column: order_id, query: "select seller_id from orders where id in ({ids})"}
    sweep: {query: select id from sellers}
    materialize: true
    batch_delay: 50ms
`

// TestChaosPostgres has writers change PostgreSQL, and nobody post an id, while
// replicas, connections and servers fail. Once the writes stop, every value must
// equal the query.
//
// A flush or a crash starts over, which would hide a lost change. So the run has
// rounds, each checked by itself, and only every other round has those faults.
func TestChaosPostgres(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes half a minute")
	}
	t.Parallel()
	seed := cmp.Or(*seed, 1+rand.Uint64N(1e9))
	t.Logf("to repeat: go -C test test ./chaos -run TestChaosPostgres -v -timeout 0 -duration %s -seed %d", *duration, seed)
	db, store := testenv.NewPostgres(t), testenv.Real(t, testenv.On(testenv.Standalone))
	db.Exec(fmt.Sprintf(`create table sellers (id integer primary key);
		create table orders (id integer primary key, seller_id integer, total integer);
		create table order_lines (order_id integer, quantity integer) partition by hash (order_id);
		create table even partition of order_lines for values with (modulus 2, remainder 0);
		create table odd partition of order_lines for values with (modulus 2, remainder 1);
		create index on orders (seller_id); create index on order_lines (order_id);
		insert into sellers select generate_series(0, %d - 1);
		insert into orders select g, g %% %[1]d, 1 from generate_series(0, %d - 1) g`, sellers, orders))
	link := testenv.NewLink(t, db.Addr)
	fleet := testenv.NewFleet(t, store, "DATABASE_URL="+strings.Replace(db.URL(), db.Addr, link.Addr, 1), "LOCK_TTL_SECONDS=2")
	fleet.Define(sellerDefinition)
	fleet.Command(0, "watch", "install")
	replicas := fleet.StartN(3)

	rng := rand.New(rand.NewPCG(seed, 0))
	pause := func(most time.Duration) { time.Sleep(time.Duration(rng.Int64N(int64(most)))) }
	faults := []func(){
		func() { replicas[rng.IntN(len(replicas))].Restart() },
		func() {
			r := replicas[rng.IntN(len(replicas))]
			r.Freeze()
			pause(min(*duration/10, 7*time.Second))
			r.Thaw()
		},
		link.Cut,
		func() { db.Stop(); db.Start() },
	}
	wiping := append(faults, func() { store.DoAll("flushall") }, func() { db.Crash(); db.Start() })

	var commits atomic.Int64
	injected, rounds := 0, max(2, int(*duration/(10*time.Second)))
	awaitEqual(t, db, store)
	for round := range rounds {
		ctx, stop := context.WithTimeout(t.Context(), *duration/time.Duration(2*rounds))
		var writers sync.WaitGroup
		for i := range 4 {
			rng := rand.New(rand.NewPCG(seed, uint64(1+4*round+i)))
			writers.Go(func() {
				for ; ctx.Err() == nil; sleep.For(ctx, 30*time.Millisecond) {
					if write(ctx, db, rng) == nil {
						commits.Add(1)
					}
				}
			})
		}
		kinds := [][]func(){faults, wiping}[round%2]
		for ctx.Err() == nil {
			for _, i := range rng.Perm(len(kinds)) {
				pause(400 * time.Millisecond)
				kinds[i]()
				injected++
			}
		}
		writers.Wait()
		stop()
		awaitEqual(t, db, store)
	}
	t.Logf("%d commits and %d faults in %d rounds, and no value was wrong after any", commits.Load(), injected, rounds)
	require.Positive(t, commits.Load())
}

// write makes one transaction of a few changes. Some stay open for long, and some roll back.
func write(ctx context.Context, db *testenv.Postgres, rng *rand.Rand) error {
	changes := []string{
		"update orders set total = total + 1 where id = %[1]d",
		"update orders set seller_id = %[2]d where id = %[1]d",
		"insert into orders values (%d, nullif(%d, 0), 1) on conflict (id) do update set total = orders.total + 2",
		"delete from orders where id = %[1]d",
		"insert into order_lines values (%d, %d)",
		"delete from order_lines where order_id = %[1]d",
	}
	var statements []string
	for range 1 + rng.IntN(3) {
		statements = append(statements, fmt.Sprintf(changes[rng.IntN(len(changes))], rng.IntN(orders), rng.IntN(sellers)))
	}
	switch rng.IntN(20) {
	case 0:
		statements = append(statements, fmt.Sprintf("select pg_sleep(%f)", 1.5*rng.Float64()))
	case 1:
		statements = append(statements, "select 1 / 0")
	}
	_, err := db.Owner.Exec(context.WithoutCancel(ctx), strings.Join(statements, "; "))
	return err
}

var idAndTime = regexp.MustCompile(`^\{"id":"?\d+"?|(,"computedAt":"[^"]*")?\}$`)

// awaitEqual waits until a direct reader finds the query's result for every seller.
func awaitEqual(t *testing.T, db *testenv.Postgres, store *testenv.Server) {
	t.Helper()
	rows, _ := db.Owner.Query(t.Context(), "select coalesce(to_json(q)::text, $1) from sellers left join ("+
		fmt.Sprintf(sellerQuery, "select id from sellers")+") q using (id) order by sellers.id", load.Absent)
	want, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	keys := make([]string, sellers)
	for id := range keys {
		keys[id] = fmt.Sprint("shop_stats_", id)
	}
	for deadline := time.Now().Add(2 * testenv.Patience); ; time.Sleep(100 * time.Millisecond) {
		var wrong []string
		stored, err := store.Client.MGet(t.Context(), keys...).Result()
		require.NoError(t, err)
		for id, value := range stored {
			if idAndTime.ReplaceAllString(fmt.Sprint(value), "") != idAndTime.ReplaceAllString(want[id], "") {
				wrong = append(wrong, fmt.Sprintf("%s is %v, and not %s", keys[id], value, want[id]))
			}
		}
		if len(wrong) == 0 {
			return
		}
		require.Falsef(t, time.Now().After(deadline), "%d values stay wrong, such as: %s", len(wrong), wrong[0])
	}
}

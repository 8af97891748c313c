package main

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/recalc/recalc/bench/internal/job"
	"github.com/recalc/recalc/bench/internal/results"
)

const ordersPerSeller = 20

// sellerDefinitions is recalc's file for the job on PostgreSQL.
var sellerDefinitions = fmt.Sprintf(`service: %s
aggregates:
  %s:
    source:
      database: ${DATABASE_URL}
      query: %s
    watch: {orders: seller_id}
`, job.Service, job.SellerAggregate, fmt.Sprintf(job.SellerQuery, "in ({ids})"))

// hasJobs asks whether a peer has work left. Two jobs of one seller can finish in
// either order, so a peer can be done and yet have stored an old value.
var hasJobs = map[results.Contender]string{
	results.River:    "select exists (select from river_job where state in ('available', 'running', 'retryable'))",
	results.Graphile: "select exists (select from graphile_worker.jobs where attempts < max_attempts or locked_at is not null)",
}

// orders is a table of orders, with the contender watching it. The order with a
// seller's own number is that seller's.
type orders struct {
	*trial
	sellers int
}

func (t *trial) openOrders(sellers int) (o *orders, err error) {
	o = &orders{trial: t, sellers: sellers}
	if t.database, err = t.StartPostgres(t.session.postgres); err != nil {
		return nil, err
	}
	for _, statement := range []string{
		fmt.Sprintf("create table orders with (fillfactor = 90) as select n as id, n %% %d as seller_id, 100 + n %% 9973 as cents from generate_series(0, %d) n",
			sellers, sellers*ordersPerSeller-1),
		"alter table orders add primary key (id)", "create index on orders (seller_id)", "vacuum analyze orders",
	} {
		if _, err := t.database.Exec(t, statement); err != nil {
			return nil, err
		}
	}
	switch t.contender {
	case results.Unwatched:
		return o, nil
	case results.Recalc:
		err = t.runRecalc("watch", "install")
	}
	if err == nil {
		_, err = t.start(noWindow)
	}
	return o, err
}

// change updates one order of each seller from first to last, in one statement.
func (o *orders) change(first, last int) error {
	_, err := o.database.Exec(o, "update orders set cents = cents + 1 where id between $1 and $2", first, last)
	return err
}

// revenues returns each seller's revenue as the table has it.
func (o *orders) revenues() ([]int, error) {
	rows, _ := o.database.Query(o, "select sum(cents) from orders group by seller_id order by seller_id") // rows has the error
	return pgx.CollectRows(rows, pgx.RowTo[int])
}

// behind returns those of sellers whose stored value does not have their revenue.
func (o *orders) behind(sellers, revenues []int) (left []int, err error) {
	keys := make([]string, len(sellers))
	for i, id := range sellers {
		keys[i] = job.SellerKey(id)
	}
	values, err := o.store.Get(keys)
	for i, value := range values {
		var got job.Seller
		if id := sellers[i]; json.Unmarshal(value, &got) != nil || got.ID != id || got.Orders != ordersPerSeller || got.Revenue != revenues[id] {
			left = append(left, id)
		}
	}
	return left, err
}

// awaitRight returns once each of sellers has had its right value, and tells whether any was late.
func (o *orders) awaitRight(sellers, revenues []int, every time.Duration) (waited bool, err error) {
	err = o.Await(fmt.Sprint(len(sellers), " right values"), every, func() (done bool, err error) {
		sellers, err = o.behind(sellers, revenues)
		waited = waited || len(sellers) > 0
		return len(sellers) == 0, err
	})
	return waited, err
}

// awaitCaughtUp waits until sellers are right or the contender has no work left,
// and returns how many are then wrong.
func (o *orders) awaitCaughtUp(sellers, revenues []int) (stale int, err error) {
	err = o.Await("the contender to catch up", 10*time.Millisecond, func() (done bool, err error) {
		working := true
		if question := hasJobs[o.contender]; question != "" {
			if err := o.database.QueryRow(o, question).Scan(&working); err != nil {
				return false, err
			}
		}
		sellers, err = o.behind(sellers, revenues)
		return len(sellers) == 0 || !working, err
	})
	return len(sellers), err
}

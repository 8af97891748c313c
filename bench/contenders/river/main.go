// Command river does the benchmark's job on PostgreSQL with riverqueue/river.
// A trigger inserts its jobs, as its page on SQL shows.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/recalc/recalc/bench/internal/job"
)

// Unique jobs cannot be inserted from SQL, and would drop a change that comes while
// its seller's job runs. That page warns against thousands of notifications a
// second, so the client polls instead.
const trigger = `
create function capture() returns trigger language plpgsql as $$ begin
  insert into river_job (args, kind, max_attempts)
  select jsonb_build_object('id', seller_id), 'recompute', 25
  from (select seller_id from new_rows union select seller_id from old_rows) changed;
  return null;
end $$;
create trigger capture after update on orders referencing new table as new_rows old table as old_rows
  for each statement execute function capture()`

type recompute struct {
	ID int `json:"id"`
}

func (recompute) Kind() string { return "recompute" }

var query = fmt.Sprintf(job.SellerQuery, "= $1")

func main() { log.Fatal(run(context.Background())) }

func run(ctx context.Context) error {
	options, err := redis.ParseURL(os.Getenv("CACHE_URL"))
	if err != nil {
		return err
	}
	// The queries have a pool of their own, so that River never waits behind them.
	queries, err := pgxpool.New(ctx, fmt.Sprint(os.Getenv("DATABASE_URL"), "&pool_max_conns=", job.Concurrency))
	if err != nil {
		return err
	}
	own, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL")+"&pool_max_conns=8")
	if err != nil {
		return err
	}
	driver, cache, workers := riverpgxv5.New(own), redis.NewClient(options), river.NewWorkers()
	migrator, err := rivermigrate.New(driver, nil)
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	if _, err := own.Exec(ctx, trigger); err != nil {
		return err
	}
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, j *river.Job[recompute]) error {
		var s job.Seller
		if err := queries.QueryRow(ctx, query, j.Args.ID).Scan(&s.ID, &s.Orders, &s.Revenue); err != nil {
			return err
		}
		return cache.Set(ctx, job.SellerKey(s.ID), s.JSON(), job.TTL).Err()
	}))
	// River fetches no more jobs than it has free workers, at most once in a
	// cooldown. The defaults of 100 ms and 1 s would set its rate and its delay.
	client, err := river.NewClient(driver, &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 500}},
		FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 5 * time.Millisecond,
	})
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	return http.ListenAndServe(job.Addr(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}

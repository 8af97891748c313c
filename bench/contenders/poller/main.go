// Command poller shows what an outbox allows. It is one process that deletes a
// batch of ids, runs one query and sets the values. It promises nothing: a crash
// loses the batch, and a second process would store old values over new ones.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/bench/internal/job"
)

const (
	schema = `
create table outbox (n bigserial primary key, seller_id int not null);
create function capture() returns trigger language plpgsql as $$ begin
  insert into outbox (seller_id) select seller_id from new_rows union select seller_id from old_rows;
  return null;
end $$;
create trigger capture after update on orders referencing new table as new_rows old table as old_rows
  for each statement execute function capture()`

	take = "delete from outbox where n = any(array(select n from outbox order by n limit 1000)) returning seller_id"
	// idlePause is the wait after finding the outbox empty.
	idlePause = 5 * time.Millisecond
)

var query = fmt.Sprintf(job.SellerQuery, "= any($1)")

func main() { log.Fatal(run(context.Background())) }

func run(ctx context.Context) error {
	options, err := redis.ParseURL(os.Getenv("CACHE_URL"))
	if err != nil {
		return err
	}
	// A plan that was made while the outbox was empty would scan all of it.
	db, err := pgx.Connect(ctx, os.Getenv("DATABASE_URL")+"&enable_seqscan=off")
	if err != nil {
		return err
	}
	if _, err := db.Exec(ctx, schema); err != nil {
		return err
	}
	go func() {
		log.Fatal(http.ListenAndServe(job.Addr(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	}()
	for cache := redis.NewClient(options); err == nil; {
		err = poll(ctx, db, cache)
	}
	return err
}

func poll(ctx context.Context, db *pgx.Conn, cache *redis.Client) error {
	rows, _ := db.Query(ctx, take) // rows has the error
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int32])
	if len(ids) == 0 {
		time.Sleep(idlePause)
		return err
	}
	var s job.Seller
	pipe := cache.Pipeline()
	rows, _ = db.Query(ctx, query, ids)
	if _, err := pgx.ForEachRow(rows, []any{&s.ID, &s.Orders, &s.Revenue}, func() error {
		return pipe.Set(ctx, job.SellerKey(s.ID), s.JSON(), job.TTL).Err()
	}); err != nil {
		return err
	}
	_, err = pipe.Exec(ctx)
	return err
}

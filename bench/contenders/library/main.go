// Command library drains the benchmark's queue with recalc as a Go library,
// around the same function that the asynq contender runs.
package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/bench/internal/job"
	"github.com/recalc/recalc/clients/store"
)

func main() { log.Fatal(run()) }

func run() error {
	redis, err := store.New(store.Config{URL: os.Getenv("CACHE_URL")})
	if err != nil {
		return err
	}
	products, err := job.NewProducts()
	if err != nil {
		return err
	}
	stats, err := recalc.New(recalc.Config{
		Service: job.Service, Name: job.Aggregate, Sole: true, Store: redis,
		BatchDelay: recalc.NoDelay, MaxQueueSize: job.MaxQueueSize,
	}, products.Stats)
	if err != nil {
		return err
	}
	go func() {
		log.Fatal(http.ListenAndServe(job.Addr(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	}()
	return stats.Run(context.Background())
}

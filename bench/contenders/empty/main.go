// Command empty shows what net/http alone can reach. It answers every request
// with a constant and, as a worker, fetches FETCH from the source without end.
package main

import (
	"context"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/recalc/recalc/bench/internal/job"
)

func main() {
	if path := os.Getenv("FETCH"); path != "" {
		products, err := job.NewProducts()
		if err != nil {
			log.Fatal(err)
		}
		for range job.Concurrency {
			go func() {
				for {
					if err := products.Get(context.Background(), path, io.Discard); err != nil {
						log.Fatal(err)
					}
				}
			}()
		}
	}
	reply := []byte(`{"data":null,"error":null}`)
	log.Fatal(http.ListenAndServe(job.Addr(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(reply) // fails only if the caller has gone
	})))
}

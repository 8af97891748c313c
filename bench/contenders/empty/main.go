// Command empty shows what HTTP alone allows. It answers every request with a
// constant, on net/http or, given that argument, on fasthttp. With FETCH set, it
// also fetches that path from the source without end.
package main

import (
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"slices"

	"github.com/valyala/fasthttp"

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
	if slices.Contains(os.Args[1:], "fasthttp") {
		log.Fatal(fasthttp.ListenAndServe(job.Addr(), func(c *fasthttp.RequestCtx) { c.Success("application/json", reply) }))
	}
	log.Fatal(http.ListenAndServe(job.Addr(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(reply) // fails only if the caller has gone
	})))
}

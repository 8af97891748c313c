package recalc_test

import (
	"context"
	"fmt"
	"log"

	"github.com/alicebob/miniredis/v2"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/store"
)

func Example() {
	server, err := miniredis.Run() // stands in for Redis
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	url, orders := "redis://"+server.Addr(), map[string][]int{"ada": {1200, 450}}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	redis, err := store.New(store.Config{URL: url})
	if err != nil {
		log.Fatal(err)
	}
	defer redis.Close()

	type Spend struct{ Orders, Cents int }
	spend, err := recalc.New(recalc.Config{Service: "billing", Name: "spend", Store: redis},
		func(ctx context.Context, customer string) (s Spend, err error) {
			for _, cents := range orders[customer] { // your query goes here
				s.Orders, s.Cents = s.Orders+1, s.Cents+cents
			}
			return s, nil
		})
	if err != nil {
		log.Fatal(err)
	}
	go spend.Run(ctx) //nolint:errcheck // it fails only when called twice

	if _, err := spend.Enqueue(ctx, "ada"); err != nil { // after each change
		log.Fatal(err)
	}
	fmt.Println(spend.Get(ctx, "ada"))
	// Output: {2 1650} <nil>
}

func ExampleNewBatch() {
	server, err := miniredis.Run() // stands in for Redis
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	redis, err := store.New(store.Config{URL: "redis://" + server.Addr()})
	if err != nil {
		log.Fatal(err)
	}
	defer redis.Close()

	warehouse := map[string]int{"bolts": 40, "nuts": 12}
	stock, err := recalc.NewBatch(recalc.Config{Service: "shop", Name: "stock", Store: redis},
		func(ctx context.Context, parts []string) (map[string]int, error) {
			found := map[string]int{}
			for _, part := range parts { // one query, with WHERE part = ANY($1)
				if n, ok := warehouse[part]; ok {
					found[part] = n
				}
			}
			return found, nil
		})
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(stock.Get(context.Background(), "bolts"))
	fmt.Println(stock.Get(context.Background(), "rivets"))
	// Output:
	// 40 <nil>
	// 0 not found
}

package recalc_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/clients/store/memory"
)

func Example() {
	redis, closeStore, err := memory.Open() // store.New connects to a real one
	if err != nil {
		log.Fatal(err)
	}
	defer closeStore()

	type Spend struct{ Orders, Cents int }
	orders := map[string][]int{"ada": {1200, 450}}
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

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	running.Go(func() {
		if err := spend.Run(ctx); err != nil {
			log.Print(err)
		}
	})

	if _, err := spend.Enqueue(ctx, "ada"); err != nil { // after each change
		log.Print(err)
	}
	fmt.Println(spend.Get(ctx, "ada"))
	// Output: {2 1650} <nil>
}

func ExampleNewBatch() {
	redis, closeStore, err := memory.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer closeStore()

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

package recalc_test

import (
	"context"
	"fmt"
	"log"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/status"
)

// Report changes after they are committed. The list may be of any length.
func ExampleClient_Enqueue() {
	url, token, stop := startService()
	defer stop()

	client, err := recalc.New(recalc.Config{URL: url, Token: token})
	if err != nil {
		log.Fatal(err)
	}
	accepted, err := client.Enqueue(context.Background(), "categoryStats", "widgets", "books", "widgets")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(accepted.Queued, "queued")
	// Output: 2 queued
}

// Read values into a type of your own, and tell an absence from a failure.
func ExampleValue() {
	url, token, stop := startService()
	defer stop()

	client, err := recalc.New(recalc.Config{URL: url, Token: token})
	if err != nil {
		log.Fatal(err)
	}
	type stats struct{ TotalStock int }
	for _, id := range []string{"widgets", "books"} {
		switch value, err := recalc.Value[stats](context.Background(), client, "categoryStats", id); {
		case recalc.CodeOf(err) == status.NotFound:
			fmt.Println(id, "has no products")
		case err != nil:
			log.Fatal(err)
		default:
			fmt.Println(id, "has", value.TotalStock, "in stock")
		}
	}
	// Output:
	// widgets has 5 in stock
	// books has no products
}

// A listing comes in pages.
func ExampleClient_IDs() {
	url, token, stop := startService()
	defer stop()

	ctx := context.Background()
	client, err := recalc.New(recalc.Config{URL: url, Token: token})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := client.EnqueueCategories(ctx, "widgets", "books"); err != nil {
		log.Fatal(err)
	}
	for cursor, more := "", true; more; more = cursor != "" {
		page, err := client.IDs(ctx, "categoryStats", status.Pending, cursor, 0)
		if err != nil {
			log.Fatal(err)
		}
		for _, id := range page.IDs {
			fmt.Println(id.ID, id.State)
		}
		cursor = page.Next
	}
	// Unordered output:
	// books pending
	// widgets pending
}

package demo

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
)

// categories are listed from the busiest down.
var categories = []string{"widgets", "gadgets", "cables", "tools", "books", "garden"}

type product struct {
	Price json.Number `json:"price"`
	Stock int         `json:"stock"`
}

// catalogue stands in for the products service.
type catalogue struct {
	mu       sync.Mutex
	products map[string][]product
	calls    int
}

func newCatalogue() *catalogue {
	c := &catalogue{products: map[string][]product{}}
	for _, name := range categories {
		for range 8 + rand.IntN(30) {
			c.products[name] = append(c.products[name], randomProduct())
		}
	}
	return c
}

func randomProduct() product {
	return product{Price: json.Number(fmt.Sprintf("%d.99", 2+rand.IntN(60))), Stock: rand.IntN(100)}
}

// change reprices and restocks one product, and returns its category. As in a
// real shop, a few categories get most of the changes.
func (c *catalogue) change() string {
	name := categories[min(int(rand.ExpFloat64()*1.3), len(categories)-1)]
	c.mu.Lock()
	defer c.mu.Unlock()
	c.products[name][rand.IntN(len(c.products[name]))] = randomProduct()
	return name
}

// ServeHTTP answers GET /v1/products?category=NAME.
func (c *catalogue) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	c.calls++
	rows, _ := json.Marshal(append([]product{}, c.products[r.URL.Query().Get("category")]...)) // products always encode
	c.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"data":%s,"error":null}`, rows)
}

func (c *catalogue) callCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls
}

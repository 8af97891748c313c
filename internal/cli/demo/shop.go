package demo

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	customers = 200
	// brokenCustomer has an order whose total is no number, and so ends up dead.
	brokenCustomer = "cus_13"
	// ordersTake is long enough for the dashboard to show a backlog draining.
	ordersTake = 80 * time.Millisecond
	keptOrders = 20
)

// categories are listed from the busiest down.
var categories = []string{"widgets", "gadgets", "cables", "tools", "books", "garden"}

type product struct {
	Price json.Number `json:"price"`
	Stock int         `json:"stock"`
}

type order struct {
	Total    string `json:"total"`
	Currency string `json:"currency"`
	Status   string `json:"status"`
}

// shop stands in for the services that own the data.
type shop struct {
	mu           sync.Mutex
	products     map[string][]product
	orders       map[string][]order
	productCalls int
}

func newShop() *shop {
	s := &shop{products: map[string][]product{}, orders: map[string][]order{}}
	for _, name := range categories {
		for range 8 + rand.IntN(30) {
			s.products[name] = append(s.products[name], randomProduct())
		}
	}
	for i := range customers {
		s.orders[customer(i)] = []order{randomOrder(), randomOrder(), randomOrder()}
	}
	s.orders[brokenCustomer] = []order{{Total: "free!", Currency: "EUR", Status: "paid"}}
	return s
}

func customer(i int) string { return fmt.Sprint("cus_", i+1) }

func randomPrice() string { return fmt.Sprintf("%d.99", 2+rand.IntN(60)) }

func randomProduct() product {
	return product{Price: json.Number(randomPrice()), Stock: rand.IntN(100)}
}

func randomOrder() order {
	return order{randomPrice(), []string{"EUR", "USD"}[rand.IntN(2)], []string{"paid", "paid", "paid", "open"}[rand.IntN(4)]}
}

// skewed picks one of n. As in a real shop, the first few get most of the picks.
func skewed(n int) int { return int(rand.ExpFloat64()*float64(n)/5) % n }

// changeProduct reprices and restocks one product, and returns its category.
func (s *shop) changeProduct() string {
	name := categories[skewed(len(categories))]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.products[name][rand.IntN(len(s.products[name]))] = randomProduct()
	return name
}

// takeOrder adds an order, and returns its customer.
func (s *shop) takeOrder() string {
	id := brokenCustomer
	for id == brokenCustomer {
		id = customer(skewed(customers))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orders[id] = append(s.orders[id][max(len(s.orders[id])-keptOrders, 0):], randomOrder())
	return id
}

func (s *shop) callsForProducts() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.productCalls
}

func (s *shop) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /v1/products", rows(s, 0, func(r *http.Request) []product {
		s.productCalls++
		return s.products[r.FormValue("category")]
	}))
	mux.Handle("GET /v1/orders", rows(s, ordersTake, func(r *http.Request) []order { return s.orders[r.FormValue("customer")] }))
	mux.Handle("GET /v1/customers", rows(s, 0, func(*http.Request) []string { return slices.Sorted(maps.Keys(s.orders)) }))
	return mux
}

// rows answers, after delay, with what find returns under the shop's lock.
func rows[T any](s *shop, delay time.Duration, find func(*http.Request) []T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		s.mu.Lock()
		data, _ := json.Marshal(append([]T{}, find(r)...)) // rows always encode
		s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"data":%s,"error":null}`, data)
	}
}

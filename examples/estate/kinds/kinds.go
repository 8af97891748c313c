// Package kinds is the estate's registry: every kind of entry, its owner and its
// type. It is the only code that the services share about one another.
package kinds

import (
	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/recalc"
)

// The services, which start their keys.
const (
	UsersService    = "users-service"
	ProductsService = "products-service"
	RecalcService   = "products-sync-service"
)

// User is someone who owns products.
type User struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Product is something for sale.
type Product struct {
	ID       string  `json:"id"`
	Category string  `json:"category"`
	Price    float64 `json:"price"`
	Stock    int     `json:"stock"`
	OwnerID  string  `json:"ownerId"`
}

// OwnedProduct is a product joined with its owner, if there is one.
type OwnedProduct struct {
	Product
	Owner *User `json:"owner"`
}

var registry cache.Registry

func in(service, name string) cache.Namespace {
	return cache.Namespace{Service: service, Name: name, IDs: cache.LowerCase}
}

// The kinds.
var (
	Users         = cache.Declare[User](&registry, in(UsersService, "user"))
	Products      = cache.Declare[Product](&registry, in(ProductsService, "product"))
	ProductLists  = cache.Declare[[]Product](&registry, in(ProductsService, "productList"))
	Catalog       = cache.DeclareRoute[[]OwnedProduct](&registry, in(ProductsService, "req"), "v1-products", "expandOwner")
	CategoryStats = cache.Declare[recalc.CategoryStats](&registry, in(RecalcService, "categoryStats"))
)

// Package job is the application code that the contenders written in Go share:
// their settings, and the computation of one category's value.
package job

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// The names and limits that every contender uses. They are recalc's defaults.
const (
	Service     = "products-sync-service"
	Aggregate   = "categoryStats"
	Concurrency = 16
	TTL         = 5 * time.Minute
)

// MaxQueueSize lifts the cap of recalc's queue out of the way, as the peers have none.
const MaxQueueSize = 100_000_000

// Kind is what is made of a category's rows.
type Kind string

// The kinds.
const (
	Stats  Kind = ""       // a count, a sum and an average
	Groups Kind = "groups" // those, and the stock of each brand
	Raw    Kind = "raw"    // the rows as they are
)

// Value is what is stored for a category, unless the Kind is Raw.
type Value struct {
	CategoryID   string         `json:"categoryId"`
	ProductCount int            `json:"productCount"`
	TotalStock   int            `json:"totalStock"`
	AveragePrice float64        `json:"averagePrice"`
	StockByBrand map[string]int `json:"stockByBrand,omitempty"`
	ComputedAt   time.Time      `json:"computedAt"`
}

// Key is where an aggregate's value for id is stored.
func Key(aggregate, id string) string { return Service + "_" + aggregate + "_" + id }

// Addr is where a contender listens.
func Addr() string { return os.Getenv("HOST") + ":" + os.Getenv("PORT") }

// Token signs claims that outlast any run.
func Token(secret string, claims jwt.MapClaims) (string, error) {
	claims["exp"] = time.Now().Add(24 * time.Hour).Unix()
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
}

// Products is a client of the source.
type Products struct {
	url, authorization string
	kind               Kind
	client             *http.Client
}

// NewProducts returns a client of the source that the environment names.
func NewProducts() (*Products, error) {
	token, err := Token(os.Getenv("JWT_SECRET"), jwt.MapClaims{"sub": Service, "type": "service"})
	return &Products{
		url: os.Getenv("PRODUCTS_SERVICE_URL"), authorization: "Bearer " + token, kind: Kind(os.Getenv("JOB")),
		client: &http.Client{Timeout: 15 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 4 * Concurrency}},
	}, err
}

// Get copies the reply at path to w.
func (p *Products) Get(ctx context.Context, path string, w io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", p.authorization)
	req.Header.Set("Cache-Control", "no-cache")
	res, err := p.client.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return fmt.Errorf("the source answered %s", res.Status)
	}
	_, err = io.Copy(w, res.Body)
	return err
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

type page[Data any] struct {
	Data  Data
	Links struct{ Next string }
}

func fetch[Data any](ctx context.Context, p *Products, path string) (reply page[Data], err error) {
	body := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	if err = p.Get(ctx, path, body); err == nil {
		err = json.Unmarshal(body.Bytes(), &reply)
	}
	return reply, err
}

// Categories lists every id.
func (p *Products) Categories(ctx context.Context) ([]string, error) {
	reply, err := fetch[[]string](ctx, p, "/v1/categories")
	return reply.Data, err
}

// Compute returns the JSON to store for id.
func (p *Products) Compute(ctx context.Context, id string) ([]byte, error) {
	if p.kind == Raw {
		reply, err := fetch[json.RawMessage](ctx, p, productsOf(id))
		return reply.Data, err
	}
	value, err := p.Stats(ctx, id)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// Stats reduces every page of id's rows.
func (p *Products) Stats(ctx context.Context, id string) (Value, error) {
	type product struct {
		Price float64 `json:"price"`
		Stock int     `json:"stock"`
		Brand string  `json:"brand"`
	}
	value, cents := Value{CategoryID: id, StockByBrand: map[string]int{}}, 0.0
	for path := productsOf(id); path != ""; {
		reply, err := fetch[[]product](ctx, p, path)
		if err != nil {
			return value, err
		}
		for _, row := range reply.Data {
			value.ProductCount++
			value.TotalStock += row.Stock
			cents += math.Round(row.Price * 100)
			if p.kind == Groups {
				value.StockByBrand[row.Brand] += row.Stock
			}
		}
		path = reply.Links.Next
	}
	value.AveragePrice = math.Round(cents/float64(max(value.ProductCount, 1))) / 100
	value.ComputedAt = time.Now().UTC().Truncate(time.Millisecond)
	return value, nil
}

func productsOf(id string) string { return "/v1/products?category=" + url.QueryEscape(id) }

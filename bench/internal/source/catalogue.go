package source

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/recalc/recalc/bench/internal/job"
)

// variants is how many different lists of rows there are. Neighbouring ids and
// successive versions of one id differ, so a misplaced or stale value shows.
const variants = 17

// ID names the nth category. All ids have one length.
func ID(n int) string { return fmt.Sprintf("c%08d", n) }

func number(id []byte) (n int, ok bool) {
	if len(id) != len(anyID) || id[0] != 'c' {
		return 0, false
	}
	n, err := strconv.Atoi(string(id[1:]))
	return n, err == nil && n >= 0
}

// anyID is every row's category, except in a bulk reply, which is split by it.
var anyID = []byte("cxxxxxxxx")

// variant is one list of rows, ready to send, and the value that it must give.
type variant struct {
	pages  [][]byte // rows, with commas between them
	pieces [][]byte // the first page, cut at each anyID
	want   job.Value
}

func newVariant(seed int, cfg Config) variant {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	v := variant{want: job.Value{ProductCount: cfg.Rows}}
	if cfg.Kind == job.Groups {
		v.want.StockByBrand = map[string]int{}
	}
	rows, total := make([][]byte, cfg.Rows), 0
	for i := range rows {
		cents, stock, brand := 1+random.IntN(99_999), random.IntN(500), "brand-"+strconv.Itoa(i%max(cfg.Rows/5, 1))
		rows[i] = fmt.Appendf(nil,
			`{"id":"p-%06d","name":"Product number %d","category":"%s","brand":"%s","price":%v,"stock":%d,"updatedAt":"2026-03-01T12:00:00.000Z"}`,
			i, i, anyID, brand, float64(cents)/100, stock)
		total += cents
		v.want.TotalStock += stock
		if cfg.Kind == job.Groups {
			v.want.StockByBrand[brand] += stock
		}
	}
	v.want.AveragePrice = float64((2*total+cfg.Rows)/(2*cfg.Rows)) / 100
	for page := range slices.Chunk(rows, cfg.Rows/max(cfg.Pages, 1)) {
		v.pages = append(v.pages, bytes.Join(page, []byte(",")))
	}
	v.pieces = bytes.Split(v.pages[0], anyID)
	return v
}

// Check returns an error unless stored is the value of the nth category's current rows.
func (s *Source) Check(n int, stored []byte) error {
	s.mu.Lock()
	v := s.current(n)
	s.mu.Unlock()
	if s.cfg.Kind == job.Raw {
		if string(stored) != "["+string(v.pages[0])+"]" {
			return fmt.Errorf("%s holds %.200q, which is not its rows", ID(n), stored)
		}
		return nil
	}
	var got job.Value
	err := json.Unmarshal(stored, &got)
	want := v.want
	want.CategoryID, want.ComputedAt = ID(n), got.ComputedAt
	if err != nil || !reflect.DeepEqual(got, want) || time.Since(got.ComputedAt).Abs() > time.Hour {
		return fmt.Errorf("%s holds %.200q; want %d products, %d in stock, at %v on average",
			ID(n), stored, want.ProductCount, want.TotalStock, want.AveragePrice)
	}
	return nil
}

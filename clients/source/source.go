// Package source computes an aggregate's values from its HTTP source.
//
// It guarantees that:
//
//   - a value or an absence comes only from a whole reply: every page was read,
//     and nothing showed that rows were left out;
//   - credentials go to the source's own origin only, and into no error;
//   - pages, bytes and time are bounded, whatever the source sends.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/reduce"
)

// MaxListed is the most ids in a sweep's listing.
const MaxListed = 10_000_000

// maxIDList keeps a bulk call's URL under the 8 KB that common servers accept.
const maxIDList = 7000

// Config is what a Client needs beside its definition.
type Config struct {
	// Service is the subject of service tokens.
	Service string
	// JWTSecret signs service tokens where the definition names no key.
	JWTSecret []byte
	// UserAgent is sent unless the definition sets one; "" means "recalc".
	UserAgent string
	// Transport, if set, wraps the transport of calls to the source.
	Transport func(http.RoundTripper) http.RoundTripper
	// OnPage, if set, hears of each page that was read.
	OnPage func(Page)
	// Logger defaults to slog.Default().
	Logger *slog.Logger
}

// Page describes one reply.
type Page struct {
	URL     string // without the parts that came from variables
	Status  int
	Rows    int
	Dropped int // of Rows, those whose row_key was on an earlier page
	Bytes   int64
	Took    time.Duration
}

// Client calls one aggregate's source. It is safe for concurrent use.
type Client struct {
	def           *definition.Definition
	transport     *http.Transport
	source, sweep *endpoint
}

// New reads the definition's key and certificate files. It calls nothing.
func New(def *definition.Definition, cfg Config) (*Client, error) {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default()).With("aggregate", def.Name)
	c := &Client{def: def}
	if err := c.connect(cfg); err != nil {
		return nil, fmt.Errorf("aggregate %s: %w", def.Name, err)
	}
	return c, nil
}

func (c *Client) connect(cfg Config) (err error) {
	source, sweep := &c.def.Source, c.def.Sweep
	if c.transport, err = newTransport(source.CAFile); err != nil {
		return err
	}
	if c.source, err = newEndpoint(&source.Endpoint, cfg, c.transport); err != nil {
		return err
	}
	c.source.single, c.source.absentOn, c.source.limits = source.Bulk == nil, source.AbsentOn, loadLimits
	if sweep == nil {
		return nil
	}
	if c.sweep, err = newEndpoint(&sweep.Endpoint, cfg, c.transport); err != nil {
		return fmt.Errorf("sweep: %w", err)
	}
	c.sweep.limits = listLimits
	return nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Load computes the values of ids, which must differ. A Client is a load.Source.
func (c *Client) Load(ctx context.Context, ids []string) []load.Result {
	results := make([]load.Result, len(ids))
	for from := 0; from < len(ids); {
		if results[from].Err = c.def.Source.CheckID(ids[from]); results[from].Err != nil {
			from++
			continue
		}
		to := from + c.oneCall(ids[from:])
		c.load(ctx, ids[from:to], results[from:to])
		from = to
	}
	return results
}

// oneCall counts the leading ids that can share a call with the first.
func (c *Client) oneCall(ids []string) int {
	ids = ids[:min(len(ids), c.def.Source.BulkSize())]
	for n, size := 1, 0; n < len(ids); n++ {
		if size += len(definition.EscapeText(ids[n])) + 1; size > maxIDList || c.def.Source.CheckID(ids[n]) != nil {
			return n
		}
	}
	return len(ids)
}

func (c *Client) load(ctx context.Context, ids []string, results []load.Result) {
	reducer := c.def.NewReducer(ids)
	defer reducer.Close()
	err := c.source.read(ctx, c.def.Source.URL.For(ids...), reducer)
	now := time.Now()
	for i := range results {
		switch {
		case err == nil:
			value, err := reducer.Value(i, now)
			results[i] = load.Result{Value: value, Err: excuseCrowding(err)}
		case !errors.Is(err, errAbsent):
			results[i].Err = err
		}
	}
}

// List passes the ids of the sweep's listing to each, as their pages arrive, and
// stops at each's first error. Only if it returns nil were those all the ids.
// load.ErrIncomplete means that it read to the end while the pages shifted.
func (c *Client) List(ctx context.Context, each func(id string) error) error {
	if c.sweep == nil {
		return errors.New("the aggregate has no sweep; add one to its definition")
	}
	if !c.def.Source.URL.SameOrigin(c.sweep.URL.For()) {
		ctx = load.WithTurns(ctx, nil) // another server does not count against the source's rate
	}
	return c.sweep.read(ctx, c.sweep.URL.For(), &listing{sweep: c.def.Sweep, each: each})
}

// listing passes on the ids in a sweep's rows.
type listing struct {
	sweep        *definition.Sweep
	each         func(id string) error
	count, bytes int
}

func (l *listing) Row(row *jsonpick.Scanner) error {
	if err := row.Twice(); err != nil {
		return err
	}
	id, err := reduce.IDOf(row.Slots[l.sweep.IDSlot])
	if err != nil {
		return fmt.Errorf("%s of a row %w; sweep.id must point to the id in every row", l.sweep.ID, err)
	}
	if l.bytes += len(id); l.count == MaxListed || l.bytes > 64*MaxListed {
		return fmt.Errorf("the listing has over %d ids, or over %d MB of them", MaxListed, 64*MaxListed/1_000_000)
	}
	l.count++
	return l.each(string(id))
}

func (l *listing) Whole(*jsonpick.Scanner) error {
	return reduce.ErrNoArray
}

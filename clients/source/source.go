// Package source computes an aggregate's values from its HTTP source.
//
// It guarantees that:
//
//   - a value or an absence comes only from a whole reply: every page was read,
//     and nothing showed that rows were left out;
//   - no row that carries an id counts twice, and a load whose pages shift starts again;
//   - credentials go to the source's own origin only, and into no error;
//   - pages, bytes and time are bounded, whatever the source sends.
//
// Unstable: recalc assembles this package, whose API may change in any release.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/reduce"
)

// maxListed is the most ids in a sweep's listing.
const maxListed = 10_000_000

// maxPasses is how often one load reads pages that keep changing.
const maxPasses = 3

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
	Method  string
	URL     string // without the parts that came from variables or replies
	Status  int
	Rows    int
	Dropped int // of Rows, those that came before
	Bytes   int64
	Took    time.Duration
}

// Client calls one aggregate's source. It is safe for concurrent use.
type Client struct {
	def           *definition.Definition
	transport     *http.Transport
	source, sweep *endpoint
	log           *slog.Logger

	// reach is the longest list of ids that a bulk source has been seen to read whole.
	reach      atomic.Int64
	warnOfList sync.Once
}

// New reads the definition's key and certificate files. It calls nothing.
func New(def *definition.Definition, cfg Config) (*Client, error) {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default()).With("aggregate", def.Name)
	c := &Client{def: def, log: cfg.Logger}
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
	c.source.raw = c.def.Raw && source.Bulk == nil
	c.source.emptyOn204 = source.Bulk != nil || (!c.def.Raw && slices.Contains(source.AbsentOn, http.StatusNoContent))
	if sweep == nil || sweep.IsQuery {
		return nil
	}
	if c.sweep, err = newEndpoint(&sweep.Endpoint, cfg, c.transport); err != nil {
		return fmt.Errorf("sweep: %w", err)
	}
	c.sweep.listing, c.sweep.limits = true, listLimits
	return nil
}

// Close drops the idle connections.
func (c *Client) Close() {
	c.transport.CloseIdleConnections()
	for _, e := range []*endpoint{c.source, c.sweep} {
		if e != nil && e.plain != nil {
			e.plain.CloseIdleConnections()
		}
	}
}

// Load computes the values of ids, which must differ. A Client is a load.Source.
func (c *Client) Load(ctx context.Context, ids []string) []load.Result {
	results := make([]load.Result, len(ids))
	for from := 0; from < len(ids); {
		if results[from].Err = c.def.Source.CheckID(ids[from]); results[from].Err != nil {
			from++
			continue
		}
		to := from + c.oneCall(ids[from:])
		if to-from == 1 {
			_, _ = c.load(ctx, ids[from:to], results[from:to]) // The result has the error.
		} else {
			c.loadMany(ctx, ids[from:to], results[from:to])
		}
		from = to
	}
	return results
}

// Try is Load for one id, with remarks on what looks like a mistake in the definition.
func (c *Client) Try(ctx context.Context, id string) (result load.Result, remarks []string) {
	if err := c.def.Source.CheckID(id); err != nil {
		return load.Result{Err: err}, nil
	}
	r := c.read(ctx, []string{id})
	defer r.Close()
	if result = r.result(0, time.Now()); result.Err != nil || !r.HasRows(0) {
		return result, nil
	}
	if remarks = r.Notes(0); c.cutsLists(ctx, id) {
		remarks = append(remarks, listIsCut)
	}
	return result, remarks
}

// span is a part of a list of ids.
type span struct{ from, to int }

// load makes one call. It returns the span from the first id with rows to the
// last, and the error if the call failed them all.
func (c *Client) load(ctx context.Context, ids []string, results []load.Result) (read span, err error) {
	r := c.read(ctx, ids)
	defer r.Close()
	now := time.Now()
	for i := range results {
		if results[i] = r.result(i, now); r.err == nil && r.HasRows(i) {
			if read.to == 0 {
				read.from = i
			}
			read.to = i + 1
		}
	}
	return read, r.err
}

// reading is what one call found. Unless err is nil, the rows are not all there.
type reading struct {
	*reduce.Reducer
	err error
}

func (r reading) result(i int, now time.Time) load.Result {
	switch {
	case errors.Is(r.err, errAbsent):
		return load.Result{}
	case r.err != nil:
		return load.Result{Err: r.err}
	}
	value, err := r.Value(i, now)
	return load.Result{Value: value, Err: excuseCrowding(err)}
}

// read reduces all the pages of ids, and starts again if they shift.
func (c *Client) read(ctx context.Context, ids []string) reading {
	var course uint64
	for n := 1; ; n++ {
		reducer := c.def.NewReducer(ids)
		p := c.source.newPass(ids, reducer)
		err := p.run(ctx)
		if err == nil && p.doubtful() && p.course != course {
			course, err = p.course, p.explain(errShifted)
		}
		if n == maxPasses || !errors.Is(err, errShifted) {
			return reading{reducer, err}
		}
		reducer.Close()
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
	p := c.sweep.newPass(nil, &listing{sweep: c.def.Sweep, each: each})
	err := p.run(ctx)
	if err == nil && (p.shifted != nil || p.doubtful()) {
		err = cmp.Or(p.shifted, errShifted)
	}
	if errors.Is(err, errShifted) {
		return fmt.Errorf("%w: %w", load.ErrIncomplete, err)
	}
	return err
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
	if l.bytes += len(id); l.count == maxListed || l.bytes > 64*maxListed {
		return fmt.Errorf("the listing has over %d ids, or over %d MB of them", maxListed, 64*maxListed/1_000_000)
	}
	l.count++
	return l.each(string(id))
}

func (l *listing) Whole(*jsonpick.Scanner) error {
	return reduce.ErrNoArray
}

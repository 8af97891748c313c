package source

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/reduce"
)

// limits bound one read, with all its pages.
type limits struct {
	pages int
	bytes int64 // after unpacking
}

var (
	loadLimits = limits{pages: 10_000, bytes: 1 << 30}
	listLimits = limits{pages: 1_000_000, bytes: 16 << 30}
)

const (
	maxRedirects = 5
	maxThrottled = 5 // times that one later page is asked for again
	// maxShownURL leaves room for the cause, in what the queue and the log keep of an error.
	maxShownURL = 140
)

// sink takes what a read finds.
type sink interface {
	Row(*jsonpick.Scanner) error
	// Whole takes a value that stands where an array of rows could.
	Whole(*jsonpick.Scanner) error
}

// reading is one pass over an endpoint's pages.
type reading struct {
	*endpoint
	pager
	sink      sink
	stream    *jsonpick.Stream
	body      io.Reader
	bytes     int64
	keys      map[reduce.Digest]int // the page on which each row_key came first
	allowance reduce.Allowance      // for keys
}

// read passes the rows of every page to s. Unless it returns nil, they are not all of them.
func (e *endpoint) read(ctx context.Context, first *url.URL, s sink) error {
	r := &reading{endpoint: e, sink: s, stream: e.streams.Get().(*jsonpick.Stream)}
	defer e.streams.Put(r.stream)
	defer r.allowance.Release()
	for u := r.start(e, first); u != nil; {
		err := r.fetch(ctx, u)
		if status, ok := errors.AsType[statusError](err); ok && r.pastEnd(int(status)) {
			return nil
		}
		var next *url.URL
		if err == nil {
			next, err = r.next()
		}
		if err != nil {
			return r.explain(u, err)
		}
		u = next
	}
	return nil
}

func (r *reading) explain(u *url.URL, err error) error {
	if errors.Is(err, errAbsent) {
		return err
	}
	err = excuseCrowding(err)
	shown := r.URL.Redact(u)
	if len(shown) > maxShownURL {
		shown = shown[:maxShownURL] + "…"
	}
	if r.page.number > 1 {
		return fmt.Errorf("page %d, GET %s: %w", r.page.number, shown, err)
	}
	return fmt.Errorf("GET %s: %w", shown, err)
}

// attempt is one page's requests: redirects, and the repeats that are worth making.
type attempt struct {
	url                  *url.URL
	redirects, throttled int
	renewed              bool
	refused              error // why the last request is being repeated
}

// fetch reads the page at u into r.page.
func (r *reading) fetch(ctx context.Context, u *url.URL) error {
	r.page = page{number: r.page.number + 1}
	for a := (attempt{url: u}); ; {
		if err := load.Turn(ctx, a.refused); err != nil {
			return err
		}
		call, cancel := context.WithTimeout(ctx, r.Timeout)
		again, err := r.request(call, cancel, &a)
		if errors.Is(err, context.DeadlineExceeded) {
			if err = timeoutError(r.Timeout); ctx.Err() != nil {
				err = fmt.Errorf("the whole load took longer than load_timeout: %w", ctx.Err())
			}
		}
		if cancel(); !again {
			return err
		}
		a.refused = err
	}
}

func (r *reading) request(ctx context.Context, cancel func(), a *attempt) (again bool, err error) {
	began, asked := time.Now(), a.url
	resp, authorization, err := r.send(ctx, a.url)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	before := r.bytes
	if status := resp.StatusCode; status == http.StatusOK || status == http.StatusNonAuthoritativeInfo || status == http.StatusPartialContent {
		r.page.url, r.page.header, r.page.status = a.url, resp.Header, status
		err = r.readBody(resp)
	} else {
		again, err = r.refused(resp, discard(resp, cancel), authorization, a)
	}
	if r.onPage != nil {
		r.onPage(Page{URL: r.URL.Origin() + r.URL.Redact(asked), Status: resp.StatusCode,
			Rows: r.page.rows, Dropped: r.page.dropped, Bytes: r.bytes - before, Took: time.Since(began)})
	}
	return again, err
}

// refused deals with a reply that holds no rows.
func (r *reading) refused(resp *http.Response, body []byte, authorization string, a *attempt) (again bool, err error) {
	status := statusError(resp.StatusCode)
	wait, throttled := throttling(resp, body, time.Now())
	if throttled && wait == 0 && r.page.number > 1 { // Starting again would only meet the same limit.
		wait = time.Second << a.throttled
	}
	switch location := resp.Header.Get("Location"); {
	case throttled:
		a.throttled++
		return r.page.number > 1 && a.throttled <= maxThrottled, load.Throttle(status, wait)
	case wait > 0:
		return false, load.Refusal{Err: status, Wait: wait}
	case status == http.StatusUnauthorized:
		again = !a.renewed && r.credentials != nil && r.credentials.refused(authorization)
		a.renewed = true
		return again, load.Excuse(status)
	case status/100 == 3 && location != "":
		if a.redirects++; a.redirects > maxRedirects {
			return false, fmt.Errorf("the source redirects over %d times", maxRedirects)
		}
		if a.url, err = r.resolve(a.url, location); err != nil {
			return false, fmt.Errorf("the redirect %w", err)
		}
		return true, nil
	case r.page.number == 1 && slices.Contains(r.absentOn, resp.StatusCode):
		return false, errAbsent
	case r.page.number == 1 && r.single && (status == http.StatusNotFound || status == http.StatusGone || status == http.StatusNoContent):
		return false, fmt.Errorf("%w; if that proves an id absent, add absent_on: [%d]", status, resp.StatusCode)
	}
	return false, status
}

func (r *reading) readBody(resp *http.Response) (err error) {
	p := &r.page
	if p.link, err = nextLink(resp.Header["Link"]); err != nil {
		return err
	}
	p.hashed = p.link != "" || p.number > 1 || r.Paging.Style > definition.PagingNone
	if r.body = resp.Body; strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip") {
		if r.body, err = gzip.NewReader(resp.Body); err != nil {
			return fmt.Errorf("unpacking the reply: %w", err)
		}
	}
	if p.envelope, p.array, err = r.stream.Read(r, r.row); err != nil {
		if strings.Contains(resp.Header.Get("Content-Type"), "html") && p.rows == 0 {
			return fmt.Errorf("%w; it is HTML, so check url and auth", err)
		}
		return err
	}
	if err := p.inspect(r.endpoint); err != nil || p.array {
		return err
	}
	whole := jsonpick.Find(p.envelope, r.Rows)
	if len(whole) > 0 && whole[0] != 'n' {
		p.whole = true
		if err := r.stream.Scan(whole); err != nil {
			return err
		}
		if err = r.sink.Whole(r.stream.Scanner); errors.Is(err, reduce.ErrNoArray) {
			return fmt.Errorf("%w at %s; %s", err, r.Rows, p.rowsFix("set rows to the pointer of its array of rows"))
		}
		return err
	}
	if (r.RowsOptional && (p.envelope[0] == '{' || len(whole) > 0)) || (p.total.name != "" && p.total.rows == r.kept) {
		return nil
	}
	return fmt.Errorf("the reply has nothing at %s; %s", r.Rows, p.rowsFix("correct rows, or if that is how the source says there are none, add rows_optional: true"))
}

// rowsFix points to the array that the reply does have, if any.
func (p *page) rowsFix(otherwise string) string {
	switch {
	case p.longest > 0:
		return "if its rows are at " + p.list + ", set rows to that; else " + otherwise
	case p.envelope[0] == '[':
		return "it is an array itself, so remove rows"
	}
	return otherwise
}

// Read is the body of the current page, within the limit on bytes.
func (r *reading) Read(b []byte) (int, error) {
	n, err := r.body.Read(b)
	if r.bytes += int64(n); r.bytes > r.limits.bytes {
		return 0, fmt.Errorf("the source sent over %d MiB", r.limits.bytes>>20)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the reply is cut off: %w", err)
	}
	return n, err
}

var rowSeed = maphash.MakeSeed()

func (r *reading) row(row *jsonpick.Scanner) error {
	p := &r.page
	if p.rows++; p.hashed {
		hash := maphash.Bytes(rowSeed, row.Slots[0])
		p.varied = p.varied || (p.rows > 1 && hash != p.lastHash)
		p.digest, p.lastHash = p.digest+hash, hash
	}
	if slot := r.Layout.LastRow; slot != 0 {
		r.lastRow = append(r.lastRow[:0], row.Slots[slot]...)
	}
	if slot := r.Layout.RowKey; slot != 0 {
		if seen, err := r.seenBefore(row.Slots[slot]); seen || err != nil {
			p.dropped++
			return err
		}
	}
	r.kept++
	return r.sink.Row(row)
}

// seenBefore reports whether a row's key was on an earlier page.
func (r *reading) seenBefore(key []byte) (bool, error) {
	if jsonpick.Blank(key) {
		return false, fmt.Errorf("a row has nothing at %s; row_key must point to a value in every row", r.RowKey)
	}
	if r.keys == nil {
		r.keys = map[reduce.Digest]int{}
	}
	digest := reduce.DigestOf(jsonpick.Text(key))
	switch first := r.keys[digest]; {
	case first == r.page.number:
		return false, fmt.Errorf("two rows of one page have the same %s; row_key must tell every row apart", r.RowKey)
	case first != 0:
		return true, nil
	}
	if err := r.allowance.Take(); err != nil {
		return false, fmt.Errorf("row_key %w", err)
	}
	r.keys[digest] = r.page.number
	return false, nil
}

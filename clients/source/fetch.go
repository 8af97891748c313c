package source

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/reduce"
)

const (
	maxRedirects = 5
	maxThrottled = 5 // times that one later page is asked for again
)

// attempt is one page's requests: redirects, and the repeats that are worth making.
type attempt struct {
	method               string
	redirects, throttled int
	renewed              bool
	refused              error // why the last request is being repeated
}

// fetch reads one page into p.page.
func (p *pass) fetch(ctx context.Context, asked request) error {
	p.asked = asked
	for a, number := (attempt{method: p.rule.method}), p.page.number+1; ; {
		p.page = page{number: number}
		if err := load.Turn(ctx, a.refused); err != nil {
			return err
		}
		call, cancel := context.WithTimeout(ctx, p.rule.Timeout)
		again, err := p.call(call, cancel, &a)
		if errors.Is(err, context.DeadlineExceeded) && !load.RefusalOf(err).Excused {
			if err = timeoutError(p.rule.Timeout); ctx.Err() != nil {
				err = fmt.Errorf("the whole load took longer than load_timeout: %w", ctx.Err())
			}
		}
		// Starting again from the first page would only meet the same limit.
		if load.RefusalOf(err).Throttled && number > 1 && p.page.rows == 0 {
			a.throttled++
			again = a.throttled <= maxThrottled
		}
		if cancel(); !again {
			return err
		}
		a.refused = err
	}
}

func (p *pass) call(ctx context.Context, cancel func(), a *attempt) (again bool, err error) {
	began, before, page := time.Now(), p.body.bytes, &p.page
	resp, authorization, err := p.rule.send(ctx, a.method, p.asked, p.ids)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	page.header, page.status = resp.Header, resp.StatusCode
	if onPage := p.rule.onPage; onPage != nil {
		report := Page{Method: a.method, URL: p.rule.URL.Origin() + p.shown(), Status: page.status}
		defer func() {
			report.Rows, report.Dropped, report.Bytes, report.Took = page.rows, page.repeats, p.body.bytes-before, time.Since(began)
			onPage(report)
		}()
	}
	if page.status == http.StatusOK || page.status == http.StatusNonAuthoritativeInfo || page.status == http.StatusPartialContent {
		return false, p.readPage(resp)
	}
	// A short body is read to its end, so that the connection is kept, unless it is slow to come.
	defer time.AfterFunc(250*time.Millisecond, cancel).Stop()
	var text []byte
	if body, err := unpacked(resp); err == nil {
		text, _ = io.ReadAll(io.LimitReader(body, 32<<10))
	}
	if jsonpick.Valid(text) {
		page.envelope = jsonpick.AppendCompact(nil, text)
	}
	return p.refused(text, authorization, a)
}

func unpacked(resp *http.Response) (io.Reader, error) {
	if encoding := resp.Header["Content-Encoding"]; len(encoding) > 0 && strings.EqualFold(encoding[0], "gzip") {
		return gzip.NewReader(resp.Body)
	}
	return resp.Body, nil
}

// refused deals with a reply whose status promises no rows.
func (p *pass) refused(text []byte, authorization string, a *attempt) (again bool, err error) {
	page, rule := &p.page, p.rule
	status, first := statusError(page.status), page.number == 1
	wait, throttled := p.throttling(text)
	switch location := page.header.Get("Location"); {
	case throttled && status != http.StatusTooManyRequests:
		return false, load.Throttle(fmt.Errorf("%w, for a rate limit", status), wait)
	case throttled:
		return false, load.Throttle(status, wait)
	case wait > 0:
		return false, load.Refusal{Err: status, Wait: wait}
	case status == http.StatusUnauthorized:
		again = !a.renewed && rule.credentials != nil && rule.credentials.refused(authorization)
		a.renewed = true
		return again, load.Excuse(status)
	case status/100 == 3 && location != "":
		if a.redirects++; a.redirects > maxRedirects {
			return false, fmt.Errorf("the source redirects over %d times", maxRedirects)
		}
		u, err := rule.resolve(p.asked.url, location)
		if err != nil {
			return false, fmt.Errorf("the redirect %w", err)
		}
		if p.asked.url = u; status == http.StatusSeeOther {
			a.method = http.MethodGet
		}
		return true, nil
	case first && status == http.StatusNoContent && rule.emptyOn204:
		return false, errNoRows
	case first && slices.Contains(rule.absentOn, page.status):
		return false, errAbsent
	case first && rule.single && (status == http.StatusNotFound || status == http.StatusGone || status == http.StatusNoContent):
		return false, fmt.Errorf("%w; check url, or if that is how the source says that an id is absent, add absent_on: [%d]", status, page.status)
	}
	return false, fmt.Errorf("%w%s", status, queryError(page.envelope))
}

// readPage passes on the rows of a reply, and judges all that the reply shows by itself.
func (p *pass) readPage(resp *http.Response) (err error) {
	page, rule := &p.page, p.rule
	if rule.Paging.Style != definition.PagingNone && !slices.Contains(rule.Ignore, "Link") {
		if page.link, err = nextLink(resp.Header["Link"]); err != nil {
			return err
		}
	}
	p.keys.paged = p.keys.paged || page.link != "" || rule.Paging.Style > definition.PagingNone || rule.RowKey != ""
	if p.body.reader, err = unpacked(resp); err != nil {
		return fmt.Errorf("unpacking the reply: %w", err)
	}
	if page.envelope, page.array, err = p.stream.Read(&p.body, p.row); err != nil {
		if strings.Contains(resp.Header.Get("Content-Type"), "html") && page.rows == 0 {
			return fmt.Errorf("%w; it is HTML, so check url and auth", err)
		}
		return err
	}
	var other []byte // what stands in place of an array
	if !page.array {
		other = jsonpick.Find(page.envelope, rule.Rows)
		if page.array = isList(other) && (!rule.raw || p.keys.paged); page.array {
			if err := p.readList(other); err != nil {
				return err
			}
		}
		page.whole = !page.array && len(other) > 0 && other[0] != 'n' && (rule.raw || other[0] != '{' || length(other) > 0)
	}
	page.readSigns(rule)
	err = page.check(rule)
	if wait, throttled := p.throttling(page.failure(err != nil)); throttled {
		return load.Throttle(errors.New("the source reports a rate limit"), wait)
	}
	switch {
	case err != nil || page.array:
		return err
	case page.whole:
		return p.readWhole(other)
	}
	return p.checkNoRows()
}

func (p *pass) readList(object []byte) error {
	for _, row := range jsonpick.Members(object) {
		_ = p.stream.Scan(row) // It was valid before, and the sink hears of a key that appears twice.
		if err := p.row(p.stream.Scanner); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) readWhole(value []byte) error {
	if err := p.stream.Scan(value); err != nil {
		return err
	}
	err := p.sink.Whole(p.stream.Scanner)
	if errors.Is(err, reduce.ErrNoArray) {
		return fmt.Errorf("%w at %s; %s", err, p.rule.Rows, p.page.rowsFix("set rows to the pointer of its array of rows"))
	}
	return err
}

// limitedBody reads one page after another, within a limit on their bytes together.
type limitedBody struct {
	reader       io.Reader
	bytes, limit int64
}

func (b *limitedBody) Read(into []byte) (int, error) {
	n, err := b.reader.Read(into)
	if b.bytes += int64(n); b.bytes > b.limit {
		return 0, fmt.Errorf("the source sent over %d MiB", b.limit>>20)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the reply is cut off: %w", err)
	}
	return n, err
}

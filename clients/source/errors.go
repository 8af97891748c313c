package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/reduce"
)

// These end a pass whose first reply says by its status that the id is absent, or that it has no rows.
var (
	errAbsent = errors.New("absent")
	errNoRows = errors.New("no rows")
)

// maxShownURL leaves room for the cause, in what the queue and the log keep of an error.
const maxShownURL = 140

// explain says which request failed.
func (p *pass) explain(err error) error {
	shown := p.shown()
	if len(shown) > maxShownURL {
		shown = shown[:maxShownURL] + "…"
	}
	if p.page.number > 1 {
		return fmt.Errorf("page %d, %s %s: %w", p.page.number, p.rule.method, shown, excuseCrowding(err))
	}
	return fmt.Errorf("%s %s: %w", p.rule.method, shown, excuseCrowding(err))
}

// shown returns the present request's path and query, with only those segments,
// names and values that the file wrote. A reply may repeat a credential in any encoding.
func (p *pass) shown() string {
	written, u := p.rule.URL.Show(p.ids...), p.asked.url
	if u == p.first {
		return written
	}
	path, query, _ := strings.Cut(written, "?")
	if u.Path != p.first.Path {
		segments := strings.Split(u.EscapedPath(), "/")
		for i, segment := range segments {
			if !slices.Contains(strings.Split(path, "/"), segment) {
				segments[i] = definition.Hidden
			}
		}
		path = strings.Join(segments, "/")
	}
	var pairs []string
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		switch name, value, _ := strings.Cut(pair, "="); {
		case pair == "":
		case slices.Contains(strings.Split(query, "&"), pair), p.counting() && value == string(p.asked.position):
			pairs = append(pairs, pair)
		case strings.Contains("&"+query, "&"+name+"="), name == p.rule.Paging.Param, commonParam(name):
			pairs = append(pairs, name+"="+definition.Hidden)
		default: // The name may be a credential too.
			pairs = append(pairs, definition.Hidden)
		}
	}
	return strings.TrimSuffix(path+"?"+strings.Join(pairs, "&"), "?")
}

// commonParam reports whether a name has nothing but known words of paging, as page_token has.
func commonParam(name string) bool {
	m := meaningOf(name, "")
	return m.plain() && m.has(paged|cursor|limit)
}

// minSecret is the length below which a value is more likely a common word than a credential.
const minSecret = 7

// secretsOf returns the values that an endpoint sends and no message shows.
func secretsOf(def *definition.Endpoint) []string {
	u, shown := def.URL.For(), def.URL.Show()
	secrets := append(strings.Split(u.Path, "/"), def.Auth.Bearer)
	for name, values := range u.Query() {
		secrets = append(append(secrets, name), values...)
	}
	for _, values := range def.Headers {
		secrets = append(secrets, strings.Fields(values[0])...)
	}
	if basic := def.Auth.Basic; basic != nil {
		secrets = append(secrets, basic.Username, basic.Password)
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return len(s) < minSecret || strings.Contains(shown, s) })
}

// shownName returns a member's name as a message may show it. A reply may file a report under the key that it was sent.
func (e *endpoint) shownName(name []byte) string {
	if slices.ContainsFunc(e.secrets, func(secret string) bool { return bytes.Contains(name, []byte(secret)) }) {
		return definition.Hidden
	}
	return string(name[:min(len(name), 64)])
}

// statusError is a reply whose status is not a success.
type statusError int

func (e statusError) Error() string {
	message := fmt.Sprintf("the source answered %d %s", int(e), http.StatusText(int(e)))
	if e == http.StatusUnauthorized {
		return message + "; check auth"
	}
	return message
}

// excuseCrowding excuses a load for which other loads left no memory.
func excuseCrowding(err error) error {
	if errors.Is(err, jsonpick.ErrCrowded) || errors.Is(err, reduce.ErrCrowded) {
		return load.Excuse(err)
	}
	return err
}

// timeoutError is a request that outlasted the endpoint's timeout.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("no whole reply within the timeout of %s", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

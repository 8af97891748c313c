package source

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/traceid"
)

const (
	idleTimeout    = 50 * time.Second // under the minute after which load balancers drop a connection
	maxHeaderBytes = 1 << 20
)

var errMalformed = errors.New("the reply is malformed HTTP; check the scheme and the port")

var dialer = net.Dialer{Timeout: 30 * time.Second}

// limits bound one pass, with all its pages.
type limits struct {
	pages int
	bytes int64 // after unpacking
}

var (
	loadLimits = limits{pages: 10_000, bytes: 1 << 30}
	listLimits = limits{pages: 1_000_000, bytes: 16 << 30}
)

// endpoint makes the calls to one definition.Endpoint.
type endpoint struct {
	*definition.Endpoint
	transport   http.RoundTripper
	plain       *plainTransport // nil if net/http makes the calls
	credentials *credentials    // nil without auth
	method      string
	header      http.Header
	onPage      func(Page)
	limits      limits

	steps     []string // of Rows
	rowsName  string   // the last of them, in lower case
	asked     pageSize
	explained []string // places of which nothing is guessed
	filters   []string // the words in the URL's query, which a reply may repeat
	secrets   []string // what is sent, and never shown

	listing    bool // it is a sweep's
	single     bool // a call asks for one id
	raw        bool // the reply is stored as it is
	emptyOn204 bool
	absentOn   []int

	longest     atomic.Int64 // the most rows that a page has had
	pageTotals  atomic.Bool  // a total has been seen to count only its page
	startsRecur atomic.Bool  // rows of one page have been seen to start alike
	cutsShow    atomic.Bool  // a page that was cut has been seen to tell of more
	memories    sync.Pool
}

func newEndpoint(def *definition.Endpoint, cfg Config, transport http.RoundTripper) (*endpoint, error) {
	credentials, err := newCredentials(def, cfg, transport)
	if err != nil {
		return nil, fmt.Errorf("auth: %w", err)
	}
	e := &endpoint{Endpoint: def, transport: transport, credentials: credentials, method: http.MethodGet, steps: def.Rows.Steps(), onPage: cfg.OnPage}
	e.rowsName, e.asked = strings.ToLower(path.Base(string(def.Rows))), sizeAskedBy(def)
	for _, place := range append([]definition.Place{def.Paging.More}, def.Ignore...) {
		if place != "" {
			e.explained = append(e.explained, string(place))
		}
	}
	for _, condition := range def.Require {
		e.explained = append(e.explained, string(condition.Pointer))
	}
	e.secrets = secretsOf(def)
	for _, values := range def.URL.For().Query() {
		if startsWithLetter([]byte(values[0])) {
			e.filters = append(e.filters, values[0])
		}
	}
	if e.plain = plainFor(def.URL.For()); e.plain != nil {
		e.transport = e.plain
	}
	if cfg.Transport != nil {
		e.transport = cfg.Transport(e.transport)
	}
	e.header = http.Header{"Accept": {"application/json, */*;q=0.5"}, "Cache-Control": {"no-cache"}, "User-Agent": {cmp.Or(cfg.UserAgent, "recalc")}}
	// Plain HTTP means a near source, where unpacking would cost more than it saves.
	if def.URL.For().Scheme == "https" {
		e.header.Set("Accept-Encoding", "gzip")
	}
	if def.Body != nil {
		// The call only reads. An Idempotency-Key without a value is not sent, and
		// lets net/http repeat a POST whose idle connection had been closed.
		e.method, e.header["Content-Type"], e.header["Idempotency-Key"] = http.MethodPost, []string{"application/json"}, nil
	}
	maps.Copy(e.header, def.Headers)
	e.memories.New = func() any { return &memory{stream: def.Layout.Picker.NewStream(def.Rows)} }
	return e, nil
}

func (e *endpoint) newPass(ids []string, s sink) *pass {
	return &pass{rule: e, first: e.URL.For(ids...), ids: ids, sink: s, keys: rowKeys{rule: e}, body: limitedBody{limit: e.limits.bytes}}
}

// explains reports whether the file has said what a place means, or that it means nothing.
func (e *endpoint) explains(at string) bool {
	return slices.ContainsFunc(e.explained, func(place string) bool { return isWithin(at, place) })
}

func isWithin(at, place string) bool {
	rest, ok := strings.CutPrefix(at, place)
	return ok && (rest == "" || rest[0] == '/')
}

func newTransport(caFile string) (*http.Transport, error) {
	t := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DialContext:       dialer.DialContext,
		ForceAttemptHTTP2: true,
		// All calls share one HTTP/2 connection, so a dead one must be noticed.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
		TLSHandshakeTimeout: 10 * time.Second,
		// Only calls made at once open connections, so this keeps as many as concurrency needs.
		MaxIdleConnsPerHost:    10_000,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableCompression:     true,
	}
	if caFile == "" {
		return t, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("ca_file: %s holds no certificate in PEM", caFile)
	}
	t.TLSClientConfig = &tls.Config{RootCAs: roots}
	return t, nil
}

// send makes one request, and returns the authorization that it carried. It
// follows no redirect.
func (e *endpoint) send(ctx context.Context, method string, page request, ids []string) (resp *http.Response, authorization string, err error) {
	header := maps.Clone(e.header)
	if e.credentials != nil {
		if authorization, err = e.credentials.get(ctx); err != nil {
			return nil, "", load.Excuse(err)
		}
		header["Authorization"] = []string{authorization}
	}
	trace := traceid.From(ctx)
	if trace == "" {
		trace = traceid.New()
	}
	header[traceid.Header] = []string{trace}
	for name, around := range e.IDHeaders {
		header[name] = []string{strings.Join(around, strings.Join(ids, ","))}
	}
	if name := e.Paging.Header; name != "" && page.position != nil {
		header[name] = []string{string(jsonpick.Text(page.position))}
	}
	r := http.Request{Method: method, URL: page.url, Header: header, Host: e.header.Get("Host")}
	if method == http.MethodPost {
		body := e.Body.Append(nil, ids, page.position)
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	resp, err = e.transport.RoundTrip(r.WithContext(ctx))
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		err = fmt.Errorf("%w; for a private CA, set ca_file", err)
	} else if err != nil && strings.Contains(err.Error(), "malformed") { // net/http quotes the reply.
		err = errMalformed
	}
	return resp, authorization, err
}

// resolve returns where a link or a redirect from base leads, if that is on the endpoint's origin.
func (e *endpoint) resolve(base *url.URL, reference string) (*url.URL, error) {
	u, err := base.Parse(strings.TrimSpace(reference))
	if err != nil {
		return nil, errors.New("is not a valid URL")
	}
	if !e.URL.SameOrigin(u) {
		return nil, fmt.Errorf("leads to %s://%s, and only %s is called; use that origin in url, or page by cursor, page or offset",
			u.Scheme, u.Host, e.URL.Origin())
	}
	u.User, u.Fragment, u.RawQuery = nil, "", definition.EscapeURL(u.RawQuery)
	return u, nil
}

// withParam returns u with one query parameter replaced. The others stay as they are written.
func withParam(u *url.URL, name, value string) *url.URL {
	var pairs []string
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		written, _, _ := strings.Cut(pair, "=")
		if key, _ := url.QueryUnescape(written); key != name && pair != "" {
			pairs = append(pairs, pair)
		}
	}
	next := *u
	next.RawQuery = strings.Join(append(pairs, strings.ReplaceAll(definition.EscapeText(name), "%24", "$")+"="+definition.EscapeText(value)), "&")
	return &next
}

package definition

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
	"golang.org/x/net/http/httpguts"

	"github.com/recalc/recalc/internal/schedule"
)

const (
	defaultTimeout  = 15 * time.Second
	defaultBulkSize = 100
)

var endpointKeys = []string{"url", "body", "auth", "headers", "timeout", "rows", "rows_optional", "paging", "total", "row_key", "require", "ignore", "throttled_on"}

func parseSource(n node) Source {
	if isQuery(n) {
		return parseQuerySource(n)
	}
	m := n.mapping(slices.Concat(endpointKeys, []string{"match", "rate", "quota", "absent_on", "bulk", "ca_file"})...)
	s, place := Source{CAFile: m.get("ca_file").file(), Rate: parseRate(m.get("rate"))}, "{id}"
	joinQuota(m.get("quota"), &s)
	if bulk := m.get("bulk"); bulk.set() {
		b := bulk.mapping("size", "id")
		s.Bulk = &Bulk{Size: cmp.Or(b.get("size").integer(1, 1000), defaultBulkSize), ID: b.need("id", "/customerId").pointer()}
		place = "{ids}"
	}
	s.Endpoint = parseEndpoint(m, place, "match")
	s.Timeout = cmp.Or(s.Timeout, defaultTimeout)
	if s.NoMatch = m.get("match").says("none"); !s.NoMatch {
		s.Match = m.get("match").pointer()
	}
	for _, item := range m.get("absent_on").items() {
		status := item.statusOfNothing("does not prove an id absent")
		if s.Bulk != nil && status != http.StatusNoContent {
			item.failf("one status cannot prove many ids absent; remove it, since an id without rows is absent already")
		}
		s.AbsentOn = append(s.AbsentOn, status)
	}
	return s
}

// parseEndpoint reads what a source and a sweep have in common. place is the
// placeholder that it must use, if any.
func parseEndpoint(m mapping, place string, checks ...string) Endpoint {
	e := Endpoint{
		Auth:         parseAuth(m.get("auth")),
		Timeout:      m.get("timeout").duration(time.Millisecond),
		Rows:         m.get("rows").pointerOrRoot(),
		RowsOptional: m.get("rows_optional").boolean(),
		Require:      parseWhere(m.get("require")),
		ThrottledOn:  parseReplies(m.get("throttled_on")),
	}
	if n := m.get("body"); n.set() {
		body := bodyParser{place: place}
		e.Body = body.parse(n)
		e.uses = body.uses
	}
	e.parseHeaders(m.get("headers"), place)
	e.Paging = parsePaging(m, e.Body, append(checks, "total", "row_key"))
	if e.NoRowKey = m.get("row_key").says("none"); !e.NoRowKey {
		e.RowKey = m.get("row_key").pointer()
	}
	if e.NoTotal = m.get("total").says("none"); !e.NoTotal {
		e.Total = m.get("total").place()
	}
	for _, item := range m.get("ignore").items() {
		e.Ignore = append(e.Ignore, item.place())
	}
	if e.Rows == "" && (e.Total.inBody() || e.Paging.From.inBody() || e.Paging.More.inBody()) {
		m.need("rows", "/data")
	}
	address := m.need("url", "https://shop.example/customers/"+place)
	if text := strings.TrimSpace(address.text()); text != "" {
		var err error
		if e.URL, err = parseTemplate(text, address.yaml.Value, place); err != nil {
			address.failf("%v", err)
		}
		if e.uses = append(e.uses, e.URL.uses(place == "{ids}")...); place != "" && len(e.uses) == 0 {
			address.failf("has no %s, so every id would get the same rows; add it to the path or the query, or to body outside the text of its query", place)
		}
	}
	return e
}

// parseReplies reads a list of statuses, or of mappings with a status, conditions or both.
func parseReplies(n node) (replies []Reply) {
	for _, item := range n.items() {
		var reply Reply
		if item.is(yaml.MappingNode) {
			m := item.mapping("status", "where")
			reply = Reply{Status: m.get("status").integer(200, 599), Where: parseWhere(m.get("where"))}
		} else {
			reply.Status = item.integer(200, 599)
		}
		if reply.Status < 400 && len(reply.Where) == 0 {
			item.failf("every good reply would match; give a status of 400 or more, or add where: {/error/code: 17}")
		}
		replies = append(replies, reply)
	}
	return replies
}

func parseAuth(n node) Auth {
	if n.is(yaml.ScalarNode) {
		switch n.text() {
		case "service-jwt":
			return Auth{ServiceJWT: &ServiceJWT{}}
		case "none":
		default: // Not quoted back: it may be a pasted token.
			n.failf("use none, service-jwt, {service-jwt: {...}}, {bearer: TOKEN}, {basic: {...}} or {oauth2: {...}}")
		}
		return Auth{}
	}
	kinds := []string{"service-jwt", "bearer", "basic", "oauth2"}
	switch kind := n.mapping(kinds...).atMostOne(kinds...); kind.key {
	case "service-jwt":
		m := kind.mapping("secret", "key", "key_file", "key_id", "issuer", "audience")
		m.atMostOne("secret", "key", "key_file")
		return Auth{ServiceJWT: &ServiceJWT{Secret: m.get("secret").text(), Key: m.get("key").text(), KeyFile: m.get("key_file").file(),
			KeyID: m.get("key_id").text(), Issuer: m.get("issuer").text(), Audience: m.get("audience").text()}}
	case "bearer":
		return Auth{Bearer: headerValue(kind)}
	case "basic":
		m := kind.mapping("username", "password")
		password, _ := m.get("password").scalar() // An API key as the user name goes with none.
		return Auth{Basic: &Basic{Username: m.need("username", "recalc").text(), Password: password}}
	case "oauth2":
		return Auth{OAuth2: parseOAuth2(kind)}
	}
	return Auth{}
}

func parseOAuth2(n node) *OAuth2 {
	m := n.mapping("token_url", "client_id", "client_secret", "scopes", "params")
	o := &OAuth2{
		TokenURL:     m.need("token_url", "https://login.example/oauth/token").text(),
		ClientID:     m.need("client_id", "recalc").text(),
		ClientSecret: m.need("client_secret", "${CLIENT_SECRET}").text(),
		Params:       map[string][]string{},
	}
	if u, err := url.Parse(o.TokenURL); o.TokenURL != "" && (err != nil || !isHTTP(u)) {
		m.get("token_url").failf("%v", errNotHTTP)
	}
	for _, scope := range m.get("scopes").items() {
		o.Scopes = append(o.Scopes, scope.text())
	}
	for _, param := range m.get("params").entries() {
		o.Params[param.key] = []string{param.text()}
	}
	return o
}

// ownHeaders would, if set by the file, cut a reply short or let it be stale.
var ownHeaders = []string{"Accept-Encoding", "Cache-Control", "Connection", "Content-Length", "Transfer-Encoding"}

func (e *Endpoint) parseHeaders(n node, place string) {
	e.Headers, e.IDHeaders = http.Header{}, map[string][]string{}
	for _, entry := range n.entries() {
		name, value := headerName(entry, entry.key), headerValue(entry)
		if value == "" {
			continue
		}
		written := variable.ReplaceAllString(entry.yaml.Value, "")
		switch err := checkPlaceholders(written, place); {
		case name == "Authorization" && e.Auth != Auth{}:
			entry.failf("auth sets this header too; keep one")
		case err != nil:
			entry.failf("%v", err)
		case place == "" || !strings.Contains(written, place):
			e.Headers.Add(name, value)
		case name == "Host":
			entry.failf("an id cannot go in the host; put it in the path or the query")
		default:
			e.IDHeaders[name] = strings.Split(value, place)
			e.uses = append(e.uses, idUse{whole: value == "{id}"})
		}
	}
}

func headerName(n node, text string) string {
	name := http.CanonicalHeaderKey(text)
	if !httpguts.ValidHeaderFieldName(name) {
		n.failf(`not a header's name; use letters, digits and "-"`)
	} else if slices.Contains(ownHeaders, name) {
		n.failf("recalc sets this header itself; remove it")
	}
	return name
}

func headerValue(n node) string {
	value := strings.TrimSpace(n.text())
	if !httpguts.ValidHeaderFieldValue(value) {
		n.failf("holds a line break or a control character, which a header cannot; remove it")
	}
	return value
}

var (
	rateSyntax = regexp.MustCompile(`^(\d{1,9}(?:\.\d{1,2})?) */ *([1-9]\d{0,5})?([a-z]+)$`)
	rateUnits  = map[string]float64{"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600, "d": 86400, "day": 86400}
)

func parseRate(n node) float64 {
	text := n.text()
	if text == "" {
		return 0
	}
	rate, err := ParseRate(text)
	if err != nil {
		n.reject(err.Error())
	}
	return rate
}

// ParseRate returns the calls a second of a rate such as 600/m.
func ParseRate(text string) (float64, error) {
	if parts := rateSyntax.FindStringSubmatch(text); parts != nil {
		calls, _ := strconv.ParseFloat(parts[1], 64) // The pattern admits only numbers.
		periods, _ := strconv.ParseFloat(cmp.Or(parts[2], "1"), 64)
		if seconds := periods * rateUnits[parts[3]]; seconds > 0 && calls/seconds >= 1.0/86400 {
			return calls / seconds, nil
		}
	}
	return 0, errors.New("write calls per period, 1/d or more, such as 50/s, 600/m, 5000/h or 100/10s")
}

func parseSweep(n node, source *Source) *Sweep {
	m := n.mapping(slices.Concat([]string{"schedule", "id"}, endpointKeys)...)
	s := &Sweep{Endpoint: parseEndpoint(m, ""), Schedule: m.get("schedule").text(), ID: m.get("id").pointerOrRoot()}
	s.Timeout = cmp.Or(s.Timeout, source.Timeout)
	if s.Schedule != "" {
		checkSchedule(m.get("schedule"), s.Schedule)
	}
	if !source.URL.SameOrigin(&s.URL.origin) {
		if source.Auth != (Auth{}) && source.URL.origin.Host != "" && s.URL.origin.Host != "" {
			m.need("auth", "none, since the source's credentials are not sent to another origin")
		}
		return s
	}
	if !m.get("auth").set() {
		s.Auth = source.Auth
	}
	if !m.get("headers").set() {
		s.Headers = source.Headers
	}
	if !m.get("throttled_on").set() {
		s.ThrottledOn = source.ThrottledOn
	}
	// A rule that waits for the reply to offer more does no harm to a listing that offers none.
	if s.Paging.Style == PagingUnset && source.Paging.From != "" && source.Paging.Into == "" {
		s.Paging = source.Paging
	}
	return s
}

func checkSchedule(n node, spec string) {
	if _, err := schedule.Parse(spec); err != nil {
		n.failf("%v", err)
	}
}

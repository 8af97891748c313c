package definition

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Template is a URL with places for an id or a list of ids, in its path or
// query only.
type Template struct {
	origin      url.URL
	path, query []string // the escaped text around each place
	hidden      []string // path segments and query values that came from variables
}

var placeholder = regexp.MustCompile(`\{+ *[A-Za-z_]\w* *\}+`)

var errNotHTTP = errors.New("not an http:// or https:// URL with a host")

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// parseTemplate reads text, in which place ("{id}", "{ids}" or none) must
// appear. written is text before its variables were filled in.
func parseTemplate(text, written, place string) (Template, error) {
	var t Template
	scheme, rest, _ := strings.Cut(text, "://")
	end := strings.IndexAny(rest+"/", "/?")
	host, rest := rest[:end], rest[end:]
	origin, err := url.Parse(scheme + "://" + host)
	switch {
	case strings.Contains(host, "{"):
		return t, errors.New("an id cannot go in the host; put it in the path or the query")
	case err != nil || !isHTTP(origin):
		return t, errNotHTTP
	case origin.User != nil:
		return t, errors.New("holds a user name or password; move them to auth: {basic: {username: NAME, password: SECRET}}")
	case strings.Contains(text, "#"):
		return t, errors.New(`nothing after a "#" reaches the source; write it as %23`)
	case strings.Count(rest, "?") > 1 && strings.Count(written, "?") == 1:
		return t, errors.New(`a variable adds a second "?"; give it the URL without a query`)
	}
	for _, found := range placeholder.FindAllString(rest, -1) {
		if place == "" {
			return t, errors.New("lists every id, so it takes no placeholder")
		}
		if strings.TrimRight(found, "}")+"}" != place {
			return t, errors.New("has a placeholder that is not filled in; use {id}, or {ids} together with bulk")
		}
	}
	if !strings.Contains(rest, place) {
		return t, fmt.Errorf("has no %s, so every id would get the same rows; add it to the path or the query", place)
	}
	path, query, _ := strings.Cut(rest, "?")
	t.origin, t.path, t.query = *origin, splitAround(path, place), splitAround(query, place)
	if _, err := url.PathUnescape(strings.Join(slices.Concat(t.path, t.query), "_")); err != nil {
		return t, errors.New(`has a "%" that starts no escape; write it as %25`)
	}
	for _, part := range urlPart.FindAllString(rest, -1) {
		if !strings.Contains(written, part) {
			t.hidden = append(t.hidden, EscapeURL(part))
		}
	}
	return t, nil
}

var (
	urlPart     = regexp.MustCompile(`[^/?&=]+`)
	secretParam = regexp.MustCompile(`(?i)([?&][^=&]*(?:token|key|secret|password|signature|sig|auth|credential))=[^&]*`)
	unsafe      = regexp.MustCompile(`[^A-Za-z0-9\-._~!$&'()*+,;=:@/?%\[\]]`)
)

// EscapeURL escapes what people and servers leave unescaped in a path or query,
// such as the spaces of an OData filter.
func EscapeURL(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > 'z' || strings.ContainsRune("\"#<>\\^`", r) }) {
		return s
	}
	return unsafe.ReplaceAllStringFunc(s, EscapeText)
}

// EscapeText escapes s so that it stays one value in a URL's path or query.
func EscapeText(s string) string {
	return strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
}

func splitAround(s, place string) []string {
	parts := []string{s}
	if place != "" {
		parts = strings.Split(s, place)
	}
	for i, part := range parts {
		parts[i] = EscapeURL(part)
	}
	return parts
}

// CheckID refuses an id that would change the meaning of the URL.
func (s *Source) CheckID(id string) error {
	switch {
	case id == "":
		return errors.New("the id is empty")
	case (id == "." || id == "..") && len(s.URL.path) > 1:
		return fmt.Errorf("the id %q cannot go in a URL's path", id)
	case s.Bulk != nil && strings.Contains(id, ","):
		return errors.New("an id with a comma cannot go in a list of ids")
	}
	return nil
}

// WholeID reports whether an id always fills a whole value of the request, so
// that no text in it can be read as anything else.
func (s *Source) WholeID() bool {
	return s.Bulk == nil && fillsWhole(s.URL.path, wholeSegmentStart, "/") && fillsWhole(s.URL.query, wholeValueStart, "&")
}

var (
	wholeSegmentStart = regexp.MustCompile(`/$`)
	wholeValueStart   = regexp.MustCompile(`(^|&)[^&=]+=$`)
)

// fillsWhole reports whether each place between parts follows start, and is followed by end or by nothing.
func fillsWhole(parts []string, start *regexp.Regexp, end string) bool {
	for i := 1; i < len(parts); i++ {
		if !start.MatchString(parts[i-1]) || (parts[i] != "" && !strings.HasPrefix(parts[i], end)) {
			return false
		}
	}
	return true
}

// For returns the URL that asks for ids.
func (t *Template) For(ids ...string) *url.URL {
	var list strings.Builder
	for i, id := range ids {
		if i > 0 {
			list.WriteByte(',')
		}
		list.WriteString(EscapeText(id))
	}
	u := t.origin
	u.RawPath = strings.Join(t.path, list.String())
	u.Path, _ = url.PathUnescape(u.RawPath) // parseTemplate has checked the escapes.
	u.RawQuery = strings.Join(t.query, list.String())
	return &u
}

// Origin returns the scheme, host and port.
func (t *Template) Origin() string {
	return t.origin.String()
}

// SameOrigin reports whether u has the template's scheme, host and port.
func (t *Template) SameOrigin(u *url.URL) bool {
	return u.Scheme == t.origin.Scheme && strings.EqualFold(u.Hostname(), t.origin.Hostname()) && port(u) == port(&t.origin)
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}

// Redact returns the path and query of u without the parts that came from
// variables, which may be credentials, or that a link names as one.
func (t *Template) Redact(u *url.URL) string {
	return urlPart.ReplaceAllStringFunc(secretParam.ReplaceAllString(u.RequestURI(), "$1=***"), func(part string) string {
		if slices.ContainsFunc(t.hidden, func(h string) bool { return unescaped(h) == unescaped(part) }) {
			return "***"
		}
		return part
	})
}

func unescaped(s string) string {
	if text, err := url.PathUnescape(s); err == nil {
		return text
	}
	return s
}

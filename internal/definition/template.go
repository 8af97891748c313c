package definition

import (
	"errors"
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
	shown       []string // the same for both together, without the values of variables
}

var errNotHTTP = errors.New("not an http:// or https:// URL with a host")

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// parseTemplate reads text, in which place ("{id}", "{ids}" or none) may
// appear. written is text before its variables were filled in.
func parseTemplate(text, written, place string) (Template, error) {
	var t Template
	start, rest := cutOrigin(text)
	origin, err := url.Parse(start)
	switch {
	case strings.Contains(start, "{"):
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
	if err := checkPlaceholders(rest, place); err != nil {
		return t, err
	}
	path, query, _ := strings.Cut(rest, "?")
	t.origin, t.path, t.query = *origin, splitAround(path, place), splitAround(query, place)
	if _, err := url.PathUnescape(strings.Join(slices.Concat(t.path, t.query), "_")); err != nil {
		return t, errors.New(`has a "%" that starts no escape; write it as %25`)
	}
	_, shown := cutOrigin(variable.ReplaceAllString(strings.TrimSpace(written), Hidden+"$3"))
	if shownPath, _, _ := strings.Cut(shown, "?"); strings.Count(shownPath, "/") < strings.Count(path, "/") && !strings.Contains(shownPath, Hidden) {
		shown = "/" + Hidden + shown // The variable that gives the origin has a path too.
	}
	t.shown = splitAround(secretParam.ReplaceAllString(shown, "$1="+Hidden), place)
	return t, nil
}

func cutOrigin(address string) (origin, rest string) {
	end := len(originSyntax.FindString(address))
	return address[:end], address[end:]
}

// Hidden stands for a part of a URL that may be a credential.
const Hidden = "***"

var (
	originSyntax = regexp.MustCompile(`^([^/?]*://)?[^/?]*`)
	secretParam  = regexp.MustCompile(`(?i)([?&][^=&]*(?:token|key|secret|password|signature|sig|auth|credential))=[^&]*`)
	unsafe       = regexp.MustCompile(`[^A-Za-z0-9\-._~!$&'()*+,;=:@/?%]`)
	wholeValue   = regexp.MustCompile(`(^|&)[^&=]+=$`)
)

// EscapeURL escapes what people and servers leave unescaped in a path or query,
// such as the spaces of an OData filter and the brackets of filter[author].
func EscapeURL(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > 'z' || strings.ContainsRune("\"#<>[\\]^`", r) }) {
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

// uses describes the template's places. A list of ids is never a whole value.
func (t *Template) uses(list bool) (uses []idUse) {
	endsAt := func(parts []string, i int, separator string) bool {
		return strings.HasPrefix(parts[i], separator) || (parts[i] == "" && i == len(parts)-1)
	}
	for i := 1; i < len(t.path); i++ {
		uses = append(uses, idUse{whole: !list && strings.HasSuffix(t.path[i-1], "/") && endsAt(t.path, i, "/")})
	}
	for i := 1; i < len(t.query); i++ {
		before, _ := url.QueryUnescape(t.query[i-1]) // parseTemplate has checked the escapes.
		uses = append(uses, idUse{whole: !list && wholeValue.MatchString(t.query[i-1]) && endsAt(t.query, i, "&"), name: filterBefore(before)})
	}
	return uses
}

func escapeList(ids []string) string {
	var list strings.Builder
	for i, id := range ids {
		if i > 0 {
			list.WriteByte(',')
		}
		list.WriteString(EscapeText(id))
	}
	return list.String()
}

// For returns the URL that asks for ids.
func (t *Template) For(ids ...string) *url.URL {
	u, list := t.origin, escapeList(ids)
	u.RawPath = strings.Join(t.path, list)
	u.Path, _ = url.PathUnescape(u.RawPath) // parseTemplate has checked the escapes.
	u.RawQuery = strings.Join(t.query, list)
	return &u
}

// Show returns the path and query that ask for ids, without what came from a
// variable, which may be a credential, or is named like one.
func (t *Template) Show(ids ...string) string {
	return strings.Join(t.shown, escapeList(ids))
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

package definition

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/recalc/recalc/internal/keys"
)

// idUse is one place in a request that takes the id, or the ids.
type idUse struct {
	whole  bool   // no text in an id can be read as anything else
	number bool   // it goes into the body as a JSON number
	name   string // of the filter that it feeds, or ""
}

// WholeID reports whether an id always fills a whole path segment, query value,
// header or JSON value of the request.
func (s *Source) WholeID() bool {
	if s.IsQuery {
		return true // It is a bound parameter.
	}
	return !slices.ContainsFunc(s.uses, func(u idUse) bool { return !u.whole })
}

func (s *Source) numericID() bool {
	return slices.ContainsFunc(s.uses, func(u idUse) bool { return u.number })
}

// CheckID refuses an id that would change the meaning of the request.
func (s *Source) CheckID(id string) error {
	switch {
	case id == "":
		return errors.New("the id is empty")
	case (id == "." || id == "..") && len(s.URL.path) > 1:
		return fmt.Errorf("the id %q cannot go in a URL's path", id)
	case s.numericID():
		return keys.Integer.Check(id)
	case !s.WholeID():
		return keys.Token.Check(id)
	case len(s.IDHeaders) > 0:
		return keys.Text.Check(id)
	}
	return nil
}

var placeholder = regexp.MustCompile(`\{+ *[A-Za-z_]\w*(:number)? *\}+`)

// checkPlaceholders refuses any placeholder in text but place, which is "{id}", "{ids}" or none.
func checkPlaceholders(text, place string) error {
	for _, found := range placeholder.FindAllString(text, -1) {
		if place == "" {
			return errors.New("a sweep lists every id, so it takes no placeholder")
		}
		if strings.TrimRight(found, "}")+"}" != place {
			return errors.New("has a placeholder that is not filled in; use {id}, or {ids} together with bulk")
		}
	}
	return nil
}

// filterName finds the last name in the text before an id, passing over an
// operator: customer in "filter[customer]=", "customer=eq." and "Customer eq '".
var filterName = regexp.MustCompile(`(\w+?)(?:__exact|[]_ \[=]+\$?eq)?[]=:. '"]+$`)

func filterBefore(text string) string {
	if found := filterName.FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}

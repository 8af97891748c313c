package source

import (
	"errors"
	"regexp"
	"strings"
)

var (
	// linkValue is one link of RFC 8288: <target>, then parameters up to a comma outside quotes.
	linkValue = regexp.MustCompile(`^[\s,]*<([^>]*)>((?:"(?:[^"\\]|\\.)*"|[^",<])*)`)
	linkParam = regexp.MustCompile(`;\s*([^\s=;"]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^;"]+)`)

	errBadLink = errors.New(`the Link header cannot be read, and may name a next page; it should look like <URL>; rel="next"`)
)

// nextLink returns the target of the first rel=next in Link headers, or "".
func nextLink(headers []string) (string, error) {
	for _, rest := range headers {
		for strings.Contains(strings.ToLower(rest), "next") {
			link := linkValue.FindStringSubmatch(rest)
			if link == nil {
				return "", errBadLink
			}
			// Sentry always links to a next page, and says there whether it has rows.
			if next, err := isNext(link[2]); err != nil {
				return "", err
			} else if next && !strings.Contains(link[2], `results="false"`) {
				return link[1], nil
			}
			rest = rest[len(link[0]):]
		}
	}
	return "", nil
}

func isNext(params string) (bool, error) {
	if strings.Contains(strings.ToLower(linkParam.ReplaceAllString(params, "")), "next") {
		return false, errBadLink
	}
	for _, param := range linkParam.FindAllStringSubmatch(params, -1) {
		if !strings.EqualFold(param[1], "rel") {
			continue
		}
		for rel := range strings.FieldsSeq(strings.Trim(param[2], `"' `)) {
			if strings.EqualFold(rel, "next") {
				return true, nil
			}
		}
	}
	return false, nil
}

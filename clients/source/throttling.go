package source

import (
	"bytes"
	"cmp"
	"net/http"
	"net/mail"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recalc/recalc/internal/definition"
)

// maxHold is the longest that one reply can stop the calls.
const maxHold = time.Hour

var (
	rateLimitText = regexp.MustCompile(`(?i)rate.?limit|too many (requests|calls)|throttl(ed|ing)|quota.?exceeded|(request|call|query)s?.?limit`)
	// Addresses are left out of a reply's text: any error may link to a page on rate limits.
	addresses = regexp.MustCompile(`https?:[^\s"]+`)
	// noneLeft is the RateLimit header of the IETF drafts, once the quota is used up.
	noneLeft = regexp.MustCompile(`\b(?:r|remaining)=0\s*[;,]\s*(?:t|reset)=(\d+)`)
)

// throttling reports whether the page is a rate limit, and how long it asks to be
// left alone. text is its body, or under 200 the failure that it reports.
func (p *pass) throttling(text []byte) (wait time.Duration, throttled bool) {
	status, header := p.page.status, p.page.header
	throttled = status == http.StatusTooManyRequests || slices.ContainsFunc(p.rule.ThrottledOn, func(reply definition.Reply) bool {
		_, ok := holds(reply.Where, p.page.envelope)
		return ok && cmp.Or(reply.Status, status) == status
	})
	if !throttled && len(text) > 0 && mayThrottle(status) {
		for _, id := range p.ids { // An error may quote the id.
			if rateLimitText.MatchString(id) {
				text = bytes.ReplaceAll(text, []byte(id), nil)
			}
		}
		throttled = rateLimitText.Match(addresses.ReplaceAll(text, nil))
	}
	if !throttled && status != http.StatusForbidden && status != http.StatusServiceUnavailable {
		return 0, false
	}
	wait, limited := askedPause(header, throttled, time.Now())
	return wait, throttled || (limited && status == http.StatusForbidden)
}

// mayThrottle reports whether a status can be a rate limit. The stack trace of a
// 500 may well name the server's limiter.
func mayThrottle(status int) bool {
	return status/100 == 2 || status == http.StatusServiceUnavailable ||
		(status/100 == 4 && status != http.StatusUnauthorized && status != http.StatusNotFound)
}

// askedPause returns the pause that a refusal's headers ask for, and whether they show a limit.
func askedPause(header http.Header, throttled bool, now time.Time) (wait time.Duration, limited bool) {
	// A time is measured against the source's clock, which may differ from ours.
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date
	}
	remaining := firstOf(header, "X-Ratelimit-Remaining", "X-Rate-Limit-Remaining", "Ratelimit-Remaining")
	quota := noneLeft.FindStringSubmatch(header.Get("Ratelimit"))
	wait, asked := parseWait(firstOf(header, "Retry-After-Ms", "X-Ms-Retry-After-Ms"), time.Millisecond, now)
	if !asked {
		wait, asked = parseWait(header.Get("Retry-After"), time.Second, now)
	}
	switch {
	case asked:
	case quota != nil:
		wait, asked = parseWait(quota[1], time.Second, now)
	// With calls remaining, the reset belongs to another limit than the one that was met.
	case remaining == "0", remaining == "" && throttled:
		wait, _ = parseWait(firstOf(header, "X-Ratelimit-Reset-After", "X-Ratelimit-Reset", "X-Rate-Limit-Reset", "Ratelimit-Reset"), time.Second, now)
	}
	return wait, asked || remaining == "0"
}

func firstOf(header http.Header, names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, header.Get(name))
	}
	return value
}

// parseWait reads a number of units, a Unix time in seconds or milliseconds, a
// duration such as 1m30s, or a date.
func parseWait(text string, unit time.Duration, now time.Time) (wait time.Duration, ok bool) {
	if text == "" {
		return 0, false
	}
	var seconds float64
	number, _, _ := strings.Cut(text, ",") // A proxy may have joined two headers.
	if n, err := strconv.ParseFloat(number, 64); err == nil && n >= 0 {
		switch since := float64(now.UnixMilli()) / 1000; {
		case n > 1e12:
			seconds = n/1000 - since
		case n > 1e9:
			seconds = n - since
		default:
			seconds = n * unit.Seconds()
		}
	} else if d, err := time.ParseDuration(text); err == nil {
		seconds = d.Seconds()
	} else if at, ok := parseDate(text); ok {
		seconds = at.Sub(now).Seconds()
	} else {
		return 0, false
	}
	return time.Duration(min(max(seconds, 0), maxHold.Seconds()) * float64(time.Second)), true
}

func parseDate(text string) (time.Time, bool) {
	if at, err := http.ParseTime(text); err == nil {
		return at, true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	at, err := mail.ParseDate(text)
	return at, err == nil
}

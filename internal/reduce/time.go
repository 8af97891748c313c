package reduce

import (
	"bytes"
	"errors"
	"time"
)

const day = 24 * time.Hour

var (
	errNotTime  = errors.New("is not a date such as 2026-12-05, or a time such as 2026-12-05T09:00:00Z")
	errNoOffset = errors.New("is a time without Z or an offset, so its instant is unknown")
	errUnixUnit = errors.New("is a number, but not a Unix time in seconds (9 or 10 digits) or milliseconds (13)")
)

// timeLayouts are RFC 3339 with each way in which servers write an offset. Any
// of them reads a fraction of a second too.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04Z07:00"}

func startsWithDate(text []byte) bool {
	return len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-'
}

// parseTime reads text that startsWithDate. A date alone is its first instant in UTC.
func parseTime(text []byte) (at time.Time, err error) {
	if len(text) == len(time.DateOnly) {
		if at, err = time.Parse(time.DateOnly, string(text)); err != nil {
			return at, errNotTime
		}
		return at, nil
	}
	if at.UnmarshalText(text) == nil { // The usual form, which this reads fastest.
		return at, nil
	}
	// RFC 3339 also allows small letters, and a space for the T.
	usual := string(bytes.Replace(bytes.ToUpper(text), []byte(" "), []byte("T"), 1))
	for _, layout := range timeLayouts {
		if at, err = time.Parse(layout, usual); err == nil {
			return at, nil
		}
		if _, err = time.Parse(layout, usual+"Z"); err == nil {
			return at, errNoOffset
		}
	}
	return at, errNotTime
}

// parseUnixTime reads a count since 1970, where its size leaves no doubt of the unit.
func parseUnixTime(text []byte) (time.Time, error) {
	number, err := parseDecimal(text)
	if err != nil {
		return time.Time{}, errNotTime
	}
	if number.big == nil && number.scale <= 9 {
		one := powersOfTen[number.scale]
		switch whole := number.units / one; {
		case 1e8 <= whole && whole < 1e10:
			return time.Unix(whole, number.units%one*powersOfTen[9-number.scale]), nil
		case 1e12 <= whole && whole < 1e13 && number.units%one == 0:
			return time.UnixMilli(whole), nil
		}
	}
	return time.Time{}, errUnixUnit
}

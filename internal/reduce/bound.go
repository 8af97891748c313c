package reduce

import (
	"errors"
	"regexp"
	"strconv"
	"time"

	"github.com/recalc/recalc/internal/jsonpick"
)

// Comparison is how a value must stand to a Bound.
type Comparison string

// The comparisons.
const (
	Above   Comparison = "gt"
	AtLeast Comparison = "gte"
	Below   Comparison = "lt"
	AtMost  Comparison = "lte"
)

// Bound is a limit on a number or a time.
type Bound struct {
	comparison Comparison
	kind       boundKind
	number     decimal
	at         time.Time
	fromNow    time.Duration
}

type boundKind int

const (
	numberBound boundKind = iota
	timeBound
	clockBound
)

var (
	clockSyntax = regexp.MustCompile(`^now(?: *([+-]) *(\d{1,9})([smhdw]))?$`)
	clockUnits  = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day}

	errNotBound = errors.New("is not a number or a time; write it like 100, 2026-12-05, 2026-12-05T09:00:00Z or now-30d (units: s, m, h, d, w)")
)

// NewBound reads a number, a date, a time, or a distance from now such as
// now-30d. The error is the end of a sentence about text.
func NewBound(c Comparison, text string) (Bound, error) {
	b := Bound{comparison: c}
	var err error
	switch parts := clockSyntax.FindStringSubmatch(text); {
	case parts != nil:
		count, _ := strconv.Atoi(parts[1] + parts[2]) // Zero for a bare "now".
		unit := clockUnits[parts[3]]
		if float64(max(count, -count))*unit.Hours() > 200*365*24 {
			return b, errors.New("is over 200 years from now")
		}
		b.kind, b.fromNow = clockBound, time.Duration(count)*unit
	case startsWithDate([]byte(text)):
		b.kind = timeBound
		// A date stands for its whole day, so these two look at the day's end.
		if b.at, err = parseTime([]byte(text)); len(text) == len(time.DateOnly) && (c == Above || c == AtMost) {
			b.at = b.at.Add(day - time.Nanosecond)
		}
	default:
		if b.number, err = parseDecimal([]byte(text)); errors.Is(err, errNotNumber) {
			err = errNotBound
		}
	}
	return b, err
}

// IsTime reports whether the bound is on a time, and not on a number.
func (b *Bound) IsTime() bool { return b.kind != numberBound }

func (b *Bound) admits(value []byte, now time.Time) (bool, error) {
	if jsonpick.Blank(value) {
		return false, nil
	}
	order, err := b.order(jsonpick.Text(value), now)
	switch {
	case err != nil:
		return false, err
	case order == 0:
		return b.comparison == AtLeast || b.comparison == AtMost, nil
	}
	return (order > 0) == (b.comparison == Above || b.comparison == AtLeast), nil
}

// order returns -1, 0 or 1 as text is below, at or above the bound.
func (b *Bound) order(text []byte, now time.Time) (int, error) {
	if b.kind == numberBound {
		number, err := parseDecimal(text)
		return number.compare(b.number), err
	}
	parse := parseUnixTime
	if startsWithDate(text) {
		parse = parseTime
	}
	at, err := parse(text)
	if b.kind == clockBound {
		return at.Compare(now.Add(b.fromNow)), err
	}
	return at.Compare(b.at), err
}

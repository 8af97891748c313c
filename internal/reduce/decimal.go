package reduce

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// decimal is an exact number: units / 10^scale, unless it needs big.
type decimal struct {
	units int64
	scale int // 0 to smallDigits
	big   *apd.Decimal
}

const (
	smallDigits = 18 // any number of this many digits fits an int64
	// meanDigits is how many more places than its sum an unrounded average has.
	meanDigits = 16
)

var (
	powersOfTen = [smallDigits + 1]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

	decimalSyntax = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)(?:[eE]([+-]?\d+))?$`)

	errNotNumber = errors.New("is not a number")
	errDigits    = fmt.Errorf("has over %d digits, or an exponent beyond that", MaxDigits)
)

// parseDecimal reads a JSON number, or the text of a numeric string.
func parseDecimal(text []byte) (decimal, error) {
	digits, sign := text, int64(1)
	if len(digits) > 0 && digits[0] == '-' {
		digits, sign = digits[1:], -1
	}
	if len(digits) == 0 || len(digits) > smallDigits {
		return parseBig(text)
	}
	var d decimal
	for i, c := range digits {
		switch {
		case c-'0' <= 9:
			d.units = d.units*10 + int64(c-'0')
		case c == '.' && d.scale == 0 && i < len(digits)-1:
			d.scale = len(digits) - 1 - i
		default:
			return parseBig(text)
		}
	}
	d.units *= sign
	return d, nil
}

func parseBig(text []byte) (decimal, error) {
	if len(text) == 0 || text[0] > '9' { // Most words end here, and cheaply.
		return decimal{}, errNotNumber
	}
	parts := decimalSyntax.FindSubmatch(text)
	if parts == nil {
		return decimal{}, errNotNumber
	}
	exponent, _ := strconv.Atoi(string(parts[2])) // Zero if there is none, and the largest int if it overflows.
	if len(parts[1])-bytes.Count(parts[1], []byte(".")) > MaxDigits || exponent > MaxDigits || exponent < -MaxDigits {
		return decimal{}, errDigits
	}
	big, _, err := apd.NewFromString(string(text))
	if err != nil {
		return decimal{}, errNotNumber
	}
	return decimal{big: big}, nil
}

// wide returns d as a big number, which the caller must not change.
func (d decimal) wide() *apd.Decimal {
	if d.big != nil {
		return d.big
	}
	return apd.New(d.units, int32(-d.scale))
}

// align returns the units of a and b at their common scale, if each leaves
// room for their sum.
func align(a, b decimal) (x, y int64, scale int, ok bool) {
	if a.big != nil || b.big != nil {
		return 0, 0, 0, false
	}
	scale = max(a.scale, b.scale)
	x, xFits := shift(a.units, scale-a.scale)
	y, yFits := shift(b.units, scale-b.scale)
	return x, y, scale, xFits && yFits
}

func shift(units int64, places int) (int64, bool) {
	high, low := bits.Mul64(uint64(max(units, -units)), uint64(powersOfTen[places]))
	return units * powersOfTen[places], high == 0 && low < 1<<62
}

func (d decimal) compare(other decimal) int {
	if x, y, _, ok := align(d, other); ok {
		return cmp.Compare(x, y)
	}
	return d.wide().Cmp(other.wide())
}

// multiply returns the exact product.
func (d decimal) multiply(other decimal) decimal {
	if d.big == nil && other.big == nil && d.scale+other.scale <= smallDigits {
		high, low := bits.Mul64(uint64(max(d.units, -d.units)), uint64(max(other.units, -other.units)))
		if high == 0 && low < 1e18 {
			return decimal{units: d.units * other.units, scale: d.scale + other.scale}
		}
	}
	product := new(apd.Decimal)
	_, _ = apd.BaseContext.Mul(product, d.wide(), other.wide()) // As in total.add.
	return decimal{big: product}
}

// total is a running sum. It adds in an int64, and moves that into spilled
// only when the next term would not fit.
type total struct {
	small   decimal
	spilled *apd.Decimal
}

func (t *total) add(d decimal) {
	// Most terms are small and no finer than the sum: 2^32 * 10^9 + 2^62 fits.
	if places := uint(t.small.scale - d.scale); places <= 9 && d.big == nil && uint64(d.units+1<<32) < 1<<33 && t.small.units+1<<62 > 0 {
		t.small.units += d.units * powersOfTen[places]
		return
	}
	if x, y, scale, ok := align(t.small, d); ok {
		t.small.units, t.small.scale = x+y, scale
		return
	}
	if d.big == nil {
		t.small, d = d, t.small
	}
	if t.spilled == nil {
		t.spilled = new(apd.Decimal)
	}
	// The base context never rounds, and MaxDigits keeps sums inside its range.
	_, _ = apd.BaseContext.Add(t.spilled, t.spilled, d.wide())
}

func (t *total) value() decimal {
	if t.spilled == nil {
		return t.small
	}
	sum := new(apd.Decimal)
	_, _ = apd.BaseContext.Add(sum, t.spilled, t.small.wide()) // As in add.
	return decimal{big: sum}
}

// divide returns d / n, rounded once, half away from zero, to the given places.
func (d decimal) divide(n int64, places int) decimal {
	if d.big == nil && places <= smallDigits {
		dividend, dividendFits := shift(d.units, max(places-d.scale, 0))
		divisor, divisorFits := shift(n, max(d.scale-places, 0))
		if dividendFits && divisorFits {
			// Division cuts toward zero, so twice the rest gives -1, 0 or 1.
			return decimal{units: dividend/divisor + 2*(dividend%divisor)/divisor, scale: places}
		}
	}
	wide := d.wide()
	var dividend, divisor, power, rest apd.BigInt
	dividend.Set(&wide.Coeff)
	divisor.SetInt64(n)
	exponent := int64(wide.Exponent) + int64(places)
	if size := max(exponent, -exponent); size <= smallDigits {
		power.SetInt64(powersOfTen[size])
	} else {
		power.Exp(apd.NewBigInt(10), apd.NewBigInt(size), nil)
	}
	if exponent >= 0 {
		dividend.Mul(&dividend, &power)
	} else {
		divisor.Mul(&divisor, &power)
	}
	quotient := &apd.Decimal{Negative: wide.Negative, Exponent: int32(-places)}
	quotient.Coeff.QuoRem(&dividend, &divisor, &rest)
	if rest.Add(&rest, &rest).Cmp(&divisor) >= 0 {
		quotient.Coeff.Add(&quotient.Coeff, apd.NewBigInt(1))
	}
	return decimal{big: quotient}
}

// places counts the decimal places of d, trailing zeros aside.
func (d decimal) places() int {
	_, fraction, _ := bytes.Cut(d.appendTo(nil), []byte("."))
	return len(fraction)
}

// appendTo writes d in its one spelling: no exponent, trailing zero or -0.
func (d decimal) appendTo(b []byte) []byte {
	switch {
	case d.big == nil && d.scale == 0:
		return strconv.AppendInt(b, d.units, 10)
	case d.big == nil:
		if d.units < 0 {
			b = append(b, '-')
		}
		size, one := max(d.units, -d.units), powersOfTen[d.scale]
		b = strconv.AppendInt(b, size/one, 10)
		// Adding one keeps the fraction's leading zeros, and its 1 makes room for the point.
		point := len(b)
		b = strconv.AppendInt(b, one+size%one, 10)
		b[point] = '.'
	case d.big.IsZero():
		return append(b, '0')
	default:
		b = d.big.Append(b, 'f')
	}
	if d.big == nil || d.big.Exponent < 0 {
		b = bytes.TrimSuffix(bytes.TrimRight(b, "0"), []byte("."))
	}
	return b
}

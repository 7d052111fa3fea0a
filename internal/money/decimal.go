// Package money does exact arithmetic on quantities, prices and amounts.
//
// Nothing here passes through binary floating point, and only [Currency.Round]
// and [Decimal.Div] ever round.
package money

import (
	"errors"
	"regexp"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/go-json-experiment/json/jsontext"
)

// Decimal is an exact, immutable number. The zero value is 0. In JSON it is
// written as a string, and read from a string or a number.
type Decimal struct{ d apd.Decimal }

// The bounds exceed what F&O stores, numeric(32,16), and keep "1e999999" from
// costing memory.
var decimalSyntax = regexp.MustCompile(`^-?[0-9]{1,40}(\.[0-9]{1,40})?([eE][+-]?[0-9]{1,2})?$`)

var errSyntax = errors.New(`must be a number such as "1250.50", with no thousands separator or symbol`)

// Parse reads a decimal number.
func Parse(text string) (Decimal, error) {
	var x Decimal
	if !decimalSyntax.MatchString(text) {
		return x, errSyntax
	}
	_, _, err := x.d.SetString(text)
	return x, err
}

// Int returns n as a decimal.
func Int(n int64) Decimal {
	var x Decimal
	x.d.SetInt64(n)
	return x
}

// exact applies an operation that cannot fail: with no precision set apd never
// rounds, and Parse keeps exponents far inside its range.
func exact(op func(z, x, y *apd.Decimal) (apd.Condition, error), x, y Decimal) Decimal {
	var z Decimal
	if _, err := op(&z.d, &x.d, &y.d); err != nil {
		panic("money: " + err.Error())
	}
	return z
}

// Add returns x + y.
func (x Decimal) Add(y Decimal) Decimal { return exact(apd.BaseContext.Add, x, y) }

// Sub returns x - y.
func (x Decimal) Sub(y Decimal) Decimal { return exact(apd.BaseContext.Sub, x, y) }

// Mul returns x × y.
func (x Decimal) Mul(y Decimal) Decimal { return exact(apd.BaseContext.Mul, x, y) }

// Neg returns -x.
func (x Decimal) Neg() Decimal { return Decimal{}.Sub(x) }

// Abs returns x without its sign.
func (x Decimal) Abs() Decimal {
	var z Decimal
	z.d.Abs(&x.d)
	return z
}

// wide has room for any product of two parsed numbers, and rounds half away from zero.
var wide = apd.Context{
	Precision: 600, Rounding: apd.RoundHalfUp,
	MaxExponent: apd.MaxExponent, MinExponent: apd.MinExponent, Traps: apd.DefaultTraps,
}

// Div returns x ÷ y, rounded half away from zero to the given decimal places.
// It panics if y is zero.
func (x Decimal) Div(y Decimal, places int) Decimal { return exact(wide.Quo, x, y).round(places) }

func (x Decimal) round(places int) Decimal {
	var z Decimal
	if _, err := wide.Quantize(&z.d, &x.d, int32(-places)); err != nil {
		panic("money: " + err.Error())
	}
	return z
}

// Cmp returns -1, 0 or +1 as x is less than, equal to or greater than y.
func (x Decimal) Cmp(y Decimal) int { return x.d.Cmp(&y.d) }

// Sign returns -1, 0 or +1 as x is negative, zero or positive.
func (x Decimal) Sign() int { return x.d.Sign() }

// Places returns how many decimal places x needs; trailing zeros do not count.
func (x Decimal) Places() int {
	_, fraction, _ := strings.Cut(x.String(), ".")
	return len(fraction)
}

// String returns x in its one canonical spelling: no exponent, no trailing zeros.
func (x Decimal) String() string {
	var z apd.Decimal
	z.Reduce(&x.d)
	return z.Text('f')
}

// MarshalText implements [encoding.TextMarshaler].
func (x Decimal) MarshalText() ([]byte, error) { return []byte(x.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (x *Decimal) UnmarshalText(text []byte) (err error) {
	*x, err = Parse(string(text))
	return err
}

// UnmarshalJSONFrom reads a JSON number or a string that holds one.
func (x *Decimal) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	*x, err = Parse(token.String())
	return err
}

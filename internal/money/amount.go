package money

import (
	"fmt"
	"strings"

	"github.com/bojanz/currency"
)

// Currency is an ISO 4217 code in upper case.
type Currency string

// ParseCurrency reads a currency code in any letter case.
func ParseCurrency(code string) (Currency, error) {
	upper := strings.ToUpper(code)
	if _, ok := currency.GetDigits(upper); !ok {
		return "", fmt.Errorf("must be an ISO 4217 currency code such as USD, not %q", code)
	}
	return Currency(upper), nil
}

// Places returns the currency's own number of decimals: 3 for BHD, 0 for JPY.
func (c Currency) Places() int {
	digits, _ := currency.GetDigits(string(c))
	return int(digits)
}

// Format writes x with the currency's decimals, and with more if x has more.
// It never rounds.
func (c Currency) Format(x Decimal) string {
	whole, fraction, _ := strings.Cut(x.String(), ".")
	if fraction += strings.Repeat("0", max(0, c.Places()-len(fraction))); fraction == "" {
		return whole
	}
	return whole + "." + fraction
}

// Round rounds x half away from zero to the currency's decimals.
func (c Currency) Round(x Decimal) Decimal { return x.round(c.Places()) }

// Exact returns x as an amount, or an error if that would need rounding.
func (c Currency) Exact(x Decimal) (Amount, error) {
	if x.Places() > c.Places() {
		return Amount{}, fmt.Errorf("has %d decimal places, but %s has %d", x.Places(), c, c.Places())
	}
	return Amount{Value: x, Currency: c}, nil
}

// Amount is a sum of money.
type Amount struct {
	Value    Decimal  `json:"value"`
	Currency Currency `json:"currency"`
}

// Figure returns the number alone as people read it, such as "1,250.50".
func (a Amount) Figure() string {
	text, negative := strings.CutPrefix(a.Currency.Format(a.Value), "-")
	whole, _, _ := strings.Cut(text, ".")
	for i := len(whole) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	if negative {
		return "-" + text
	}
	return text
}

// String returns the amount as people read it, such as "1,250.50 USD".
func (a Amount) String() string { return a.Figure() + " " + string(a.Currency) }

package catalog

import (
	"maps"
	"slices"
	"strings"

	"countersign/internal/money"
)

// sumOf adds up an amount of each row.
func sumOf[T any](rows []T, amount func(T) money.Decimal) (sum money.Decimal) {
	for _, row := range rows {
		sum = sum.Add(amount(row))
	}
	return sum
}

type currencyTotal struct {
	Currency money.Currency `json:"currency"`
	Total    string         `json:"total"`
}

// currencySums adds up amounts without mixing their currencies.
type currencySums map[money.Currency]money.Decimal

func (s currencySums) add(c money.Currency, amount money.Decimal) { s[c] = s[c].Add(amount) }

func (s currencySums) totals() (totals []currencyTotal) {
	for _, c := range slices.Sorted(maps.Keys(s)) {
		totals = append(totals, currencyTotal{c, c.Format(s[c])})
	}
	return totals
}

// single returns the one total. In several currencies the amount is unknown,
// which takes the strictest approval rule.
func (s currencySums) single() *money.Amount {
	for c, total := range s {
		if len(s) == 1 {
			return &money.Amount{Value: total, Currency: c}
		}
	}
	return nil
}

func (s currencySums) String() string {
	var parts []string
	for _, c := range slices.Sorted(maps.Keys(s)) {
		parts = append(parts, money.Amount{Value: s[c], Currency: c}.String())
	}
	return strings.Join(parts, " and ")
}

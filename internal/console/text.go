package console

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"countersign/internal/config"
	"countersign/internal/gate"
	"countersign/internal/money"
	"countersign/internal/policy"
)

// run is a stretch of ordinary text, then the name of the hidden character that ends it, if any.
type run struct{ Text, Hidden string }

// reveal replaces the characters that a reader cannot see, or that reorder
// their neighbours, with their names.
func reveal(text string) []run {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	var runs []run
	start := 0
	for i, r := range text {
		if hidden(r) {
			runs = append(runs, run{text[start:i], fmt.Sprintf("%U", r)})
			start = i + len(string(r))
		}
	}
	return append(runs, run{Text: text[start:]})
}

// spelt is [reveal] for where there can be no markup, as in a menu.
func spelt(text string) string {
	var b strings.Builder
	for _, r := range reveal(text) {
		if b.WriteString(r.Text); r.Hidden != "" {
			b.WriteString("[" + r.Hidden + "]")
		}
	}
	return "\u2068" + b.String() + "\u2069" // As a bdi element would isolate it.
}

func hidden(r rune) bool {
	const blankBraille = '\u2800'
	if r == '\n' || r == '\t' || ' ' <= r && r <= '~' {
		return false
	}
	return r == blankBraille || !unicode.IsGraphic(r) || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// timeLeft rounds down, so that nobody counts on time that they do not have.
// console.js counts it down.
func (c *console) timeLeft(deadline time.Time) string {
	switch left := deadline.Sub(c.Now()); {
	case left <= 0:
		return "no time left"
	case left < time.Minute:
		return "under a minute left"
	case left < 2*time.Hour:
		return fmt.Sprintf("%d min left", left/time.Minute)
	case left < 72*time.Hour:
		return fmt.Sprintf("%d hours left", left/time.Hour)
	default:
		return fmt.Sprintf("%d days left", left/(24*time.Hour))
	}
}

// span spells a length of time in its largest unit, as in "15 minutes" or "72 hours".
func span(d time.Duration) string {
	n, unit := d/time.Second, "second"
	switch {
	case d > 72*time.Hour && d%(24*time.Hour) == 0:
		n, unit = d/(24*time.Hour), "day"
	case d >= time.Hour && d%time.Hour == 0:
		n, unit = d/time.Hour, "hour"
	case d >= time.Minute && d%time.Minute == 0:
		n, unit = d/time.Minute, "minute"
	}
	if n != 1 {
		unit += "s"
	}
	return fmt.Sprintf("%d %s", n, unit)
}

func inCurrency(x money.Decimal, of *config.Company) string {
	return money.Amount{Value: x, Currency: of.Currency}.String()
}

// roles lists the roles that a person has in any company.
func roles(who *gate.Person) string {
	var names []string
	for _, role := range policy.Roles(who.Tenant, who.Principal, "") {
		names = append(names, string(role))
	}
	return strings.Join(names, ", ")
}

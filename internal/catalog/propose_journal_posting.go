package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

const (
	journalHeaders = "LedgerJournalHeaders"
	journalLines   = "LedgerJournalLines"
	// maxPostedLines bounds what an approver is asked to read.
	maxPostedLines = 1000
)

func proposeJournalPosting() *tool.Tool {
	return tool.Write(tool.Info{
		Name: "propose_journal_posting", Title: "Propose posting a journal", Version: "1",
		Area: "ledger", Effect: policy.Post,
		Description: "Propose posting a journal to the ledger, which cannot be undone. A person approves its lines as the ERP holds them; if they change, it is not posted.",
		Reads:       []string{journalHeaders, journalLines, ledgers, fiscalPeriods, periodStatuses, mainAccounts, accountOverrides, dimensionFormats, dimensionParameters},
		Services:    []string{postJournal},
	}, planPosting)
}

type postingArguments struct {
	Number string `json:"journal_number" is:"code,max=20" doc:"The journal."`
}

type heldJournal struct {
	Number      string `json:"JournalBatchNumber"`
	Name        string `json:"JournalName"`
	Description string `json:"Description"`
	Layer       string `json:"PostingLayer"`
	Posted      string `json:"IsPosted"`
}

// heldLine is what decides the entries that a journal's line posts.
type heldLine struct {
	Number           money.Decimal  `json:"LineNumber"`
	Voucher          string         `json:"Voucher"`
	Date             dynamics.Day   `json:"TransDate"`
	Text             string         `json:"Text"`
	Company          string         `json:"Company"`
	Type             string         `json:"AccountType"`
	Account          string         `json:"AccountDisplayValue"`
	Dimensions       string         `json:"DefaultDimensionDisplayValue"`
	OffsetCompany    string         `json:"OffsetCompany"`
	OffsetType       string         `json:"OffsetAccountType"`
	Offset           string         `json:"OffsetAccountDisplayValue"`
	OffsetDimensions string         `json:"OffsetDefaultDimensionDisplayValue"`
	Currency         money.Currency `json:"CurrencyCode"`
	Rate             money.Decimal  `json:"ExchRate"`
	Debit            money.Decimal  `json:"DebitAmount"`
	Credit           money.Decimal  `json:"CreditAmount"`
	TaxCode          string         `json:"SalesTaxCode"`
	TaxGroup         string         `json:"SalesTaxGroup"`
	ItemTaxGroup     string         `json:"ItemSalesTaxGroup"`
	Profile          string         `json:"PostingProfile"`
	Invoice          string         `json:"Invoice"`
	Reversed         string         `json:"ReverseEntry"`
	ReverseDate      dynamics.Day   `json:"ReverseDate"`
}

// posting is a journal as the ERP holds it.
type posting struct {
	header *heldJournal
	lines  []heldLine
}

func planPosting(ctx context.Context, env *tool.Env, in postingArguments) (proposal.Draft, error) {
	header, lines := lookup(env, journalHeaders, "JournalBatchNumber", in.Number), lookup(env, journalLines, "JournalBatchNumber", in.Number)
	lines.OrderBy, lines.Top = []string{"LineNumber"}, maxPostedLines+1
	var p posting
	var rules voucherRules
	err := together(ctx,
		func(ctx context.Context) (err error) {
			p.header, err = find[heldJournal](ctx, env, "Journal", header)
			return err
		},
		listing(env, &p.lines, lines),
		func(ctx context.Context) (err error) { rules, err = readVoucherRules(ctx, env); return err },
	)
	if err == nil {
		err = p.check(rules)
	}
	if err != nil {
		return proposal.Draft{}, err
	}
	periods, err := p.openPeriods(env, rules.calendar)
	if err != nil {
		return proposal.Draft{}, err
	}
	what := "Journal " + p.header.Number
	step := calling(env, postJournal, 1, dynamics.Fields{
		"JournalBatchNumber":  dynamics.Text(p.header.Number),
		"ExpectedLineCount":   dynamics.Int(int64(len(p.lines))),
		"ExpectedTotalDebit":  dynamics.Number(sumOf(p.lines, func(l heldLine) money.Decimal { return l.Debit })),
		"ExpectedTotalCredit": dynamics.Number(sumOf(p.lines, func(l heldLine) money.Decimal { return l.Credit })),
	}, proposal.Step{
		Name: "Post " + p.header.Number, Assigns: "JournalBatchNumber", Unmarked: true,
		Facts:    append(periods, unchanged(what, header, *p.header), unchanged(what+"'s lines", lines, p.lines...)),
		Evidence: inState(what, header, "IsPosted", "NoYes", "Yes"),
	})
	return proposal.Draft{Summary: p.summary(), Plan: proposal.Plan{Marker: env.Marker, Steps: []proposal.Step{step}}}, nil
}

func (p posting) check(rules voucherRules) error {
	var why string
	switch {
	case p.header.Posted == "Yes":
		why = "is already posted."
	case len(p.lines) == 0:
		why = "has no lines, so there is nothing to post."
	case len(p.lines) > maxPostedLines:
		why = fmt.Sprintf("has more than %d lines. Post it in the ERP.", maxPostedLines)
	// Approval is by company, so nobody signs for the other side of an intercompany line.
	case slices.ContainsFunc(p.lines, func(l heldLine) bool {
		return rules.foreign(l.Company) || l.Offset != "" && rules.foreign(l.OffsetCompany)
	}):
		why = "also posts in another company. Post it in the ERP."
	default:
		if why = p.flaw(rules); why == "" {
			return nil
		}
	}
	return fault.New(fault.BusinessRule, "Journal %s %s", p.header.Number, why)
}

// flaw describes the first voucher that is out of balance or uses a bad account.
func (p posting) flaw(rules voucherRules) string {
	var journal unpostedJournal
	taxed := map[string]bool{}
	for _, l := range p.lines {
		journal.Lines = append(journal.Lines, voucherLine{
			Number: l.Number, Voucher: l.Voucher, Date: l.Date, Currency: string(l.Currency), Rate: l.Rate, Debit: l.Debit, Credit: l.Credit,
			Type: l.Type, Account: l.Account, OffsetType: l.OffsetType, Offset: l.Offset,
		})
		taxed[l.Voucher] = taxed[l.Voucher] || l.TaxCode+l.TaxGroup != ""
	}
	for _, v := range journal.vouchersIn("") {
		reasons := rules.badAccounts(v.lines)
		if !taxed[v.Voucher] { // Posting may add tax, so only the ERP can tell whether such a voucher balances.
			reasons = append(reasons, rules.imbalance(v.lines))
		}
		if reason := cmp.Or(reasons...); reason != "" {
			return fmt.Sprintf("cannot be posted because of voucher %s. %s Have it corrected in the ERP.", v.Voucher, reason)
		}
	}
	return ""
}

// openPeriods returns a fact for each period that the lines fall in.
func (p posting) openPeriods(env *tool.Env, calendar fiscalCalendar) (facts []proposal.Check, err error) {
	seen := map[*fiscalPeriod]bool{}
	for _, l := range p.lines {
		period, err := calendar.openOn(l.Date)
		if err != nil {
			return nil, err
		}
		if !seen[period] {
			facts, seen[period] = append(facts, period.fact(env)), true
		}
	}
	return facts, nil
}

func (p posting) summary() proposal.Summary {
	s := proposal.Summary{
		Title:       fmt.Sprintf("Post journal %s: %s", p.header.Number, p.header.Description),
		Consequence: "Posts these lines to the ledger. That cannot be undone, only reversed by another entry.",
		Lines:       &proposal.Table{Columns: columns("#Line", "Date", "Voucher", "Account", "Text", "#Debit", "#Credit")},
	}
	debits := currencySums{}
	for _, l := range p.lines {
		// A negative credit is a debit, and a line with an offset account is one on either side.
		if net := l.Debit.Sub(l.Credit); net.Sign() > 0 || l.Offset != "" {
			debits.add(l.Currency, net.Abs())
		} else {
			debits.add(l.Currency, money.Decimal{})
		}
		s.Lines.Rows = append(s.Lines.Rows, []string{l.Number.String(), string(l.Date), l.Voucher, l.accounts(), l.remarks(), l.figure(l.Debit), l.figure(l.Credit)})
		for _, side := range [][2]string{{l.Type, l.Account}, {l.OffsetType, l.Offset}} {
			if side[0] == "Vend" && side[1] != "" && !slices.Contains(s.Vendors, side[1]) {
				s.Vendors = append(s.Vendors, side[1])
			}
		}
	}
	s.Amount = debits.single()
	s.Details = []proposal.Detail{
		{Label: "Journal name", Value: p.header.Name},
		{Label: "Posting layer", Value: p.header.Layer},
		{Label: "Total debited", Value: debits.String()},
	}
	return s
}

func (l heldLine) figure(x money.Decimal) string {
	if x.Sign() == 0 {
		return ""
	}
	return money.Amount{Value: x, Currency: l.Currency}.String()
}

func (l heldLine) accounts() string {
	side := func(kind, account, dimensions string) string {
		if kind == "Ledger" {
			return account
		}
		return strings.TrimSpace(kind + " " + account + " " + dimensions)
	}
	text := side(l.Type, l.Account, l.Dimensions)
	if l.Offset != "" {
		text += ", offset to " + side(l.OffsetType, l.Offset, l.OffsetDimensions)
	}
	return text
}

// remarks is the line's text, after whatever makes it post more than it shows.
func (l heldLine) remarks() string {
	text := l.Text
	if tax := strings.Fields(l.TaxCode + " " + l.TaxGroup + " " + l.ItemTaxGroup); len(tax) > 0 {
		text = "[Tax " + strings.Join(tax, ", ") + "] " + text
	}
	if l.Reversed == "Yes" {
		text = "[Reverses on " + string(l.ReverseDate) + "] " + text
	}
	return text
}

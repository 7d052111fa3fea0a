package fno

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

func postJournal(c *call) (string, error) {
	journal := c.find(journalRelation.set, c.company, c.in["JournalBatchNumber"])
	if journal == nil {
		return "", object("Journal %s does not exist.", c.in["JournalBatchNumber"])
	}
	number := journal.get("JournalBatchNumber")
	lines := slices.Collect(c.rows("LedgerJournalLines", values{areaID: c.company, "JournalBatchNumber": number}))
	switch {
	case journal.yes("IsPosted"):
		return "", object("Journal %s is already posted.", number)
	case len(lines) == 0:
		return "", object("Journal %s has no lines.", number)
	case !c.expects(lines, values{"ExpectedTotalDebit": "DebitAmount", "ExpectedTotalCredit": "CreditAmount"}):
		return "", object("Journal %s does not have the expected lines and totals.", number)
	}
	for _, line := range lines {
		if err := c.postable(line); err != nil {
			return "", err
		}
	}
	if err := c.balanced(lines); err != nil {
		return "", err
	}
	c.put(journal.with(values{"IsPosted": "Yes"}))
	c.book(journal, lines)
	return number, nil
}

// expects reports whether lines have the request's count, and each member of totals the sum of its property.
func (c *call) expects(lines []*record, totals values) bool {
	for member, property := range totals {
		sum := new(big.Rat)
		for _, line := range lines {
			sum.Add(sum, rat(line.get(property)))
		}
		if decimal(sum) != c.in[member] {
			return false
		}
	}
	return strconv.Itoa(len(lines)) == c.in["ExpectedLineCount"]
}

// asWrite lets a service apply the rules that guard a stored row, without changing it.
func (c *call) asWrite(r *record) *write {
	return &write{transaction: c.transaction, op: &operation{set: r.set, user: c.user}, settings: c.settings, today: noon(c.now), row: r.with(nil)}
}

// postable checks a line again, since its accounts may have been suspended after it was entered.
func (c *call) postable(line *record) error {
	if err := validateJournalLine(c.asWrite(line)); err != nil {
		_, infolog, _ := strings.Cut(err.Error(), "Infolog: Warning: ")
		first, _, _ := strings.Cut(infolog, "; Warning: ")
		return object("Line %s: %s", line.get("LineNumber"), first)
	}
	return c.periodOpen(line.get("TransDate"))
}

// balanced checks each voucher on each date. A line with an offset account balances itself.
func (c *call) balanced(lines []*record) error {
	type part struct{ voucher, date, currency string }
	w := c.asWrite(lines[0])
	differences, order := map[part]*big.Rat{}, []part{}
	for _, line := range lines {
		if line.get("OffsetAccountDisplayValue") != "" {
			continue
		}
		p := part{line.get("Voucher"), line.get("TransDate"), line.get("CurrencyCode")}
		amount, converted := netDebit(line)
		if converted {
			p.currency = w.ledger("AccountingCurrency")
		}
		if differences[p] == nil {
			differences[p], order = new(big.Rat), append(order, p)
		}
		differences[p].Add(differences[p], amount)
	}
	for _, p := range order {
		if w.round(differences[p], p.currency) != "0" {
			return object("The transactions on voucher %s do not balance as per %.10s.", p.voucher, p.date)
		}
	}
	return nil
}

func (c *call) periodOpen(day string) error {
	if ledger := c.find("Ledgers", c.company); ledger != nil {
		for period := range c.rows("FiscalPeriods", values{"Calendar": ledger.get("FiscalCalendar"), "Type": "Operating"}) {
			if day < period.get("StartDate") || day > period.get("EndDate") {
				continue
			}
			status := c.first("LedgerFiscalPeriods", values{
				"LegalEntityId": c.company, "Calendar": period.get("Calendar"), "YearName": period.get("FiscalYear"), "PeriodName": period.get("PeriodName"),
			})
			if status != nil && status.get("PeriodStatus") == "Open" && status.get("LedgerAccessLevel") != "None" {
				return nil
			}
		}
	}
	return object("Fiscal period for %.10s is not open.", day)
}

// cancelInvoice posts a credit note that mirrors an unsettled sales invoice, and settles the two.
func cancelInvoice(c *call) (string, error) {
	key := values{areaID: c.company, "InvoiceNumber": c.in["InvoiceNumber"], "InvoiceDate": c.in["InvoiceDate"], "LedgerVoucher": c.in["LedgerVoucher"]}
	charged := values{areaID: c.company, "Invoice": c.in["InvoiceNumber"], "Voucher": c.in["LedgerVoucher"]}
	invoice, charge, date := c.first("SalesInvoiceHeadersV2", key), c.first("CustTransactions", charged), c.in["PostingDate"]
	switch {
	case invoice == nil || charge == nil:
		return "", object("Invoice %s does not exist.", c.in["InvoiceNumber"])
	case rat(invoice.get("TotalInvoiceAmount")).Sign() <= 0:
		return "", object("Invoice %s is a credit note.", c.in["InvoiceNumber"])
	case charge.get("SettleAmountCur") != "0":
		return "", object("Invoice %s has been settled, in full or in part.", c.in["InvoiceNumber"])
	case date < invoice.get("InvoiceDate"):
		return "", object("The credit note cannot be dated before the invoice.")
	}
	if err := c.periodOpen(date); err != nil {
		return "", err
	}
	n := c.draw("CreditNote/" + c.company)
	number, voucher := fmt.Sprintf("CN-%06d", n), fmt.Sprintf("SCV%06d", n)
	note := values{"InvoiceNumber": number, "InvoiceDate": date, "LedgerVoucher": voucher}
	for _, line := range slices.Collect(c.rows("SalesInvoiceV3Lines", key)) {
		c.put(negated(line, "InvoicedQuantity", "LineAmount", "LineTotalTaxAmount", "LineTotalChargeAmount", "LineTotalDiscountAmount").with(note))
	}
	c.reverse(invoice.get("LedgerVoucher"), voucher, date)
	note["CustomersOrderReference"] = c.in["Marker"] + " " + invoice.get("InvoiceNumber")
	c.put(negated(invoice, "TotalInvoiceAmount", "TotalTaxAmount", "TotalChargeAmount", "TotalDiscountAmount").with(note))

	for _, open := range slices.Collect(c.rows("CustTransOpens", values{areaID: c.company, "RefRecId": charge.get("SysRecId")})) {
		c.remove(open)
	}
	credit, id := values{
		"Invoice": number, "Voucher": voucher, "Txt": c.in["Reason"], "TransDate": date, "DocumentDate": date, "DueDate": date,
		"LastSettleVoucher": charge.get("Voucher"),
	}, c.recordID()
	for _, view := range [][2]string{{"CustTransactions", "SysRecId"}, {"CustTransBiEntities", "SourceKey"}} {
		if r := c.first(view[0], charged); r != nil {
			settled := r.with(values{
				"SettleAmountCur": r.get("AmountCur"), "SettleAmountMST": r.get("AmountMST"), "Closed": date, "LastSettleDate": date, "LastSettleVoucher": voucher,
			})
			c.put(settled)
			c.put(negated(settled, "AmountCur", "AmountMST", "SettleAmountCur", "SettleAmountMST").with(credit).with(values{view[1]: id}))
		}
	}
	return number, nil
}

func negated(r *record, properties ...string) *record {
	changes := values{}
	for _, name := range properties {
		changes[name] = decimal(new(big.Rat).Neg(rat(r.get(name))))
	}
	return r.with(changes)
}

// recordID draws from a range that seeded rows do not use.
func (c *call) recordID() string { return strconv.FormatInt(22565421000+c.draw("RecId"), 10) }

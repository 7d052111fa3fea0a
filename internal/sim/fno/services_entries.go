package fno

import (
	"math/big"
	"slices"
	"strings"
)

const (
	ledgerVouchers = "GeneralJournalEntryBiEntities"
	ledgerEntries  = "GeneralJournalAccountEntryBiEntities"
)

// openVoucher adds a voucher to the posted ledger, and returns its record id.
func (c *call) openVoucher(number, date, layer string) string {
	voucher := values{
		"SourceKey": c.recordID(), "Ledger": c.find("Ledgers", c.company).get("LedgerRecId"), "AccountingDate": date,
		"PostingLayer": layer, "SubledgerVoucher": number, "SubledgerVoucherDataAreaId": c.company,
	}
	for period := range c.rows("FiscalCalendarPeriodBiEntities", values{"Type": "Operating"}) {
		if period.get("StartDate") <= date && date <= period.get("EndDate") {
			voucher["FiscalCalendarPeriod"], voucher["FiscalCalendarYear"] = period.get("SourceKey"), period.get("FiscalCalendarYear")
		}
	}
	return c.insert(ledgerVouchers, voucher).get("SourceKey")
}

// book enters a journal's ledger accounts in the posted ledger. Posting
// profiles are not simulated, so a vendor's or customer's side is left out.
func (c *call) book(journal *record, lines []*record) {
	vouchers := map[string]string{}
	for _, line := range lines {
		key := line.project([]string{"Voucher", "TransDate"})
		if vouchers[key] == "" {
			vouchers[key] = c.openVoucher(line.get("Voucher"), line.get("TransDate"), journal.get("PostingLayer"))
		}
		w := c.asWrite(line)
		amount, _ := netDebit(line)
		for _, side := range []string{"", "Offset"} {
			if account := w.mainAccount(side); account != nil {
				c.enter(vouchers[key], values{
					"MainAccount": account.get("MainAccountRecId"), "LedgerAccount": line.get(side + "AccountDisplayValue"),
					"AccountingCurrencyAmount": w.round(amount, w.ledger("AccountingCurrency")),
				})
			}
			amount.Neg(amount)
		}
	}
}

// netDebit returns a line's amount, which is converted to the accounting currency if the line has a rate.
func netDebit(line *record) (amount *big.Rat, converted bool) {
	amount = new(big.Rat).Sub(rat(line.get("DebitAmount")), rat(line.get("CreditAmount")))
	rate := rat(line.get("ExchRate"))
	if rate.Sign() == 0 {
		return amount, false
	}
	return amount.Mul(amount, rate.Quo(rate, big.NewRat(100, 1))), true
}

// mainAccount returns the account of one side of a valid line, or nil if that side is not in the ledger.
func (w *write) mainAccount(side string) *record {
	display := w.row.get(side + "AccountDisplayValue")
	if display == "" || w.row.get(side+"AccountType") != "Ledger" {
		return nil
	}
	format := w.first("DimensionIntegrationFormats", values{"DimensionFormatType": "DataEntityLedgerDimensionFormat", "IsActive": "Yes"})
	at := slices.Index(strings.Split(format.get("FinancialDimensionFormat"), w.delimiter()), "MainAccount")
	if at < 0 {
		return nil
	}
	return w.find("MainAccounts", w.ledger("ChartOfAccounts"), splitSegments(display, w.delimiter())[at])
}

// reverse posts the opposite of a voucher under a new number.
func (c *call) reverse(original, number, date string) {
	old := c.first(ledgerVouchers, values{"SubledgerVoucher": original, "SubledgerVoucherDataAreaId": c.company})
	if old == nil {
		return
	}
	voucher := c.openVoucher(number, date, old.get("PostingLayer"))
	for _, entry := range slices.Collect(c.rows(ledgerEntries, values{"GeneralJournalEntry": old.get("SourceKey")})) {
		c.enter(voucher, negated(entry, "AccountingCurrencyAmount").values)
	}
}

func (c *call) enter(voucher string, entry values) {
	own := values{"SourceKey": c.recordID(), "GeneralJournalEntry": voucher, "IsCredit": "No"}
	if strings.HasPrefix(entry["AccountingCurrencyAmount"], "-") {
		own["IsCredit"] = "Yes"
	}
	c.insert(ledgerEntries, entry, own)
}

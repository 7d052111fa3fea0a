package catalog

import (
	"context"
	"slices"
	"strings"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/tool"
)

const maxReasonsShown = 5

func getVoucherExceptions() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "get_voucher_exceptions", Title: "Voucher exceptions", Version: "1", Area: "ledger",
		Description: "List a month's unposted general journal vouchers that are out of balance, use a missing or suspended account, or fall in a period that is not open, with reasons. Read-only.",
		Reads:       []string{journalHeaders, journalLines, ledgers, fiscalPeriods, periodStatuses, mainAccounts, accountOverrides, dimensionFormats, dimensionParameters},
	}, readVoucherExceptions)
}

type exceptionArguments struct {
	Month string `json:"period" is:"month"`
	tool.Paging
}

type voucherExceptions struct {
	Company    config.CompanyID   `json:"company"`
	Period     string             `json:"period"`
	Checked    int                `json:"unposted_vouchers"`
	Count      int                `json:"exception_count"`
	Exceptions []voucherException `json:"exceptions"`
	tool.Rest
}

type voucherException struct {
	Journal     string       `json:"journal_number"`
	Voucher     string       `json:"voucher"`
	Date        dynamics.Day `json:"date"`
	Description string       `json:"description,omitempty"`
	Reasons     []string     `json:"reasons"`
	MoreReasons int          `json:"more_reasons,omitzero"`
}

func (v voucherException) key() string { return string(v.Date) + " " + v.Journal + " " + v.Voucher }

func readVoucherExceptions(ctx context.Context, env *tool.Env, in exceptionArguments) (*voucherExceptions, error) {
	var rules voucherRules
	var vouchers []*voucher
	err := together(ctx,
		func(ctx context.Context) (err error) { rules, err = readVoucherRules(ctx, env); return err },
		func(ctx context.Context) error {
			// Only a header says whether it is posted, and only a line has a date.
			// Few journals are unposted, so the headers are what is filtered.
			return dynamics.Each(ctx, env.ERP, dynamics.Query{
				Set: journalHeaders, Company: env.Company.ID, OrderBy: []string{"JournalBatchNumber"},
				Where: []dynamics.Condition{dynamics.Eq("IsPosted", dynamics.Enum("NoYes", "No"))},
			}, func(j unpostedJournal) { vouchers = append(vouchers, j.vouchersIn(in.Month)...) })
		},
	)
	if err != nil {
		return nil, err
	}
	var all []voucherException
	for _, v := range vouchers {
		if reasons := rules.reasons(v); len(reasons) > 0 {
			v.Reasons, v.MoreReasons = reasons[:min(len(reasons), maxReasonsShown)], max(len(reasons)-maxReasonsShown, 0)
			all = append(all, v.voucherException)
		}
	}
	slices.SortFunc(all, func(a, b voucherException) int { return strings.Compare(a.key(), b.key()) })
	out := &voucherExceptions{Company: env.Company.ID, Period: in.Month, Checked: len(vouchers), Count: len(all)}
	out.Exceptions, out.Rest, err = tool.Page(in.Paging, all, tool.FirstResults, voucherException.key)
	return out, err
}

package catalog

import (
	"context"
	"fmt"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

func proposeInvoiceCancellation() *tool.Tool {
	return tool.Write(tool.Info{
		Name: "propose_invoice_cancellation", Title: "Propose cancelling a sales invoice", Version: "1",
		Area: "sales", Effect: policy.Post,
		Description: "Propose cancelling an unpaid sales invoice. Once a person approves, a credit note dated today is posted, which cannot be undone.",
		Reads:       []string{postedInvoices, postedInvoiceLines, customerTransactions, ledgers, fiscalPeriods, periodStatuses},
		Services:    []string{cancelInvoice},
	}, planCancellation)
}

type cancellationArguments struct {
	Number  string `json:"invoice_number" is:"code,max=20" doc:"The invoice."`
	Reason  string `json:"reason" is:"text,max=200" doc:"Kept in the ERP."`
	Voucher string `json:"voucher,omitzero" is:"code,max=20" doc:"Only if invoices share the number."`
}

func planCancellation(ctx context.Context, env *tool.Env, in cancellationArguments) (proposal.Draft, error) {
	var inv *postedInvoiceRow
	var receivables []receivableRow
	var calendar fiscalCalendar
	charged := receivablesOf(env, in.Number)
	err := together(ctx,
		func(ctx context.Context) (err error) {
			inv, err = postedInvoiceArguments{Number: in.Number, Voucher: in.Voucher}.find(ctx, env)
			return err
		},
		listing(env, &receivables, charged),
		func(ctx context.Context) (err error) { calendar, err = readCalendar(ctx, env); return err },
	)
	if err == nil {
		err = inv.checkCancellable(env, receivables)
	}
	if err != nil {
		return proposal.Draft{}, err
	}
	if obstacle := calendar.obstacle(today(env)); obstacle != "" {
		return proposal.Draft{}, fault.New(fault.BusinessRule, "The credit note would be dated today. %s Ask the controller to open it.", obstacle)
	}
	// A posted invoice never changes, but it may be paid.
	step := inv.reversal(env, in.Reason)
	step.Facts = []proposal.Check{unchanged("The settlement of invoice "+inv.Number, charged, receivables...), calendar.covering(today(env)).fact(env)}
	return proposal.Draft{Summary: inv.cancellation(env, in.Reason), Plan: proposal.Plan{Marker: env.Marker, Steps: []proposal.Step{step}}}, nil
}

func (inv *postedInvoiceRow) checkCancellable(env *tool.Env, receivables []receivableRow) error {
	own := inv.own(receivables)
	var why string
	switch settled := sumOf(own, func(t receivableRow) money.Decimal { return t.Settled }); {
	case inv.Total.Sign() <= 0:
		why = "is a credit note or has no value, so there is nothing to cancel."
	case inv.Date > today(env):
		why = fmt.Sprintf("is dated %s, and a credit note cannot come before it.", inv.Date)
	case len(own) == 0:
		why = "has no entry on the customer's account that you can see, so it may have been paid. Cancel it in the ERP."
	case settled.Sign() != 0:
		why = fmt.Sprintf("has been paid or credited: %s of %s is settled. Only an unsettled invoice can be cancelled; ask accounts receivable.", inv.amount(settled), inv.amount(inv.Total))
	default:
		return nil
	}
	return fault.New(fault.BusinessRule, "%s %s", inv.Number, why)
}

func (inv *postedInvoiceRow) amount(x money.Decimal) money.Amount {
	return money.Amount{Value: x, Currency: inv.Currency}
}

func (inv *postedInvoiceRow) reversal(env *tool.Env, reason string) proposal.Step {
	marked := dynamics.Query{
		Set: postedInvoices, Company: env.Company.ID, Select: []string{"InvoiceNumber"},
		Where: []dynamics.Condition{dynamics.StartsWith("CustomersOrderReference", env.Marker)},
	}
	return calling(env, cancelInvoice, 1, dynamics.Fields{
		"InvoiceNumber": dynamics.Text(inv.Number), "InvoiceDate": inv.Date.Value(), "LedgerVoucher": dynamics.Text(inv.Voucher),
		"PostingDate": today(env).Value(), "Reason": dynamics.Text(reason), "Marker": dynamics.Text(env.Marker),
	}, proposal.Step{
		Name: "Post a credit note for " + inv.Number, Assigns: "InvoiceNumber",
		Evidence: tool.Expect("The credit note", marked, dynamics.Fields{
			"InvoiceCustomerAccountNumber": dynamics.Text(inv.Customer), "InvoiceDate": today(env).Value(),
			"CurrencyCode": dynamics.Text(string(inv.Currency)), "TotalInvoiceAmount": dynamics.Number(inv.Total.Neg()),
		}),
	})
}

func (inv *postedInvoiceRow) cancellation(env *tool.Env, reason string) proposal.Summary {
	table := &proposal.Table{Columns: columns("Product", "Description", "#Quantity", "#Amount")}
	for _, l := range inv.Lines {
		table.Rows = append(table.Rows, []string{l.Product, l.Name, l.Quantity.String() + " " + l.Unit, inv.amount(l.Amount).Figure()})
	}
	return proposal.Summary{
		Title: fmt.Sprintf("Cancel invoice %s of customer %s", inv.Number, inv.Customer), Amount: new(inv.amount(inv.Total)), Lines: table,
		Consequence: "Posts a credit note for the whole invoice, tax included, and settles the two. The invoice stays in the books, and the posting cannot be undone.",
		Details: []proposal.Detail{
			{Label: "Reason, in the agent's words", Value: reason},
			{Label: "Invoice date", Value: string(inv.Date)},
			{Label: "Sales order", Value: inv.Order},
			{Label: "Tax included", Value: inv.amount(inv.Tax).String()},
			{Label: "Credit note's date", Value: string(today(env))},
			{Label: "Credit note's customer reference, which may be printed", Value: env.Marker + " " + inv.Number},
		},
	}
}

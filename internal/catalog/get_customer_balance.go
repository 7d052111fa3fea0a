package catalog

import (
	"context"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/money"
	"countersign/internal/tool"
)

func getCustomerBalance() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "get_customer_balance", Title: "Customer balance", Version: "1", Area: "customers",
		Description: "Get what a customer owes: balance, overdue ageing, open transactions, credit limit, headroom and hold. Read-only.",
		Reads:       []string{customers, customerOpenItems, customerTransactions},
	}, readCustomerBalance)
}

type customerBalanceArguments struct {
	Customer string `json:"customer_account" is:"code,max=20" doc:"The customer's account."`
	tool.Paging
}

type customerBalance struct {
	Company      config.CompanyID `json:"company"`
	Customer     string           `json:"customer_account"`
	Name         string           `json:"name"`
	Hold         string           `json:"hold" doc:"What is blocked: none, invoice, payment, requisition or all."`
	PaymentTerms string           `json:"payment_terms,omitempty"`
	TaxNumber    string           `json:"tax_number,omitempty" doc:"Masked."`
	standing
	credit
}

type customerRow struct {
	Account      string        `json:"CustomerAccount"`
	Name         string        `json:"OrganizationName"`
	Hold         string        `json:"OnHoldStatus"`
	PaymentTerms string        `json:"PaymentTerms"`
	TaxNumber    string        `json:"TaxExemptNumber"`
	Limit        money.Decimal `json:"CreditLimit"`
	Mandatory    string        `json:"CreditLimitIsMandatory"`
	Unlimited    string        `json:"CredManCustUnlimitedCredit"`
}

// limited reports whether the limit applies. One of zero does only if it is mandatory.
func (c *customerRow) limited() bool {
	return c.Unlimited != "Yes" && (c.Limit.Sign() != 0 || c.Mandatory == "Yes")
}

func (c *customerRow) blocks(env *tool.Env) string { return customerBlocks(env, c.Hold) }

type customerOpenRow struct {
	ID          money.Decimal `json:"SysRecId"`
	Date        dynamics.Day  `json:"TransDate"`
	Due         dynamics.Day  `json:"DueDate"`
	Amount      money.Decimal `json:"AmountMST"`
	Transaction struct {
		Invoice string `json:"Invoice"`
		Voucher string `json:"Voucher"`
	} `json:"CustTransaction" expand:"company"`
}

// readCustomer returns a customer and all that it owes, in one round trip. It
// reads customers, customerOpenItems and customerTransactions.
func readCustomer(ctx context.Context, env *tool.Env, account string) (customer *customerRow, items openItems, err error) {
	err = together(ctx,
		func(ctx context.Context) (err error) {
			customer, err = find[customerRow](ctx, env, "Customer", lookup(env, customers, "CustomerAccount", account))
			return err
		},
		func(ctx context.Context) error {
			q := lookup(env, customerOpenItems, "AccountNum", account)
			q.OrderBy = []string{"SysRecId"}
			return dynamics.Each(ctx, env.ERP, q, func(t customerOpenRow) {
				items = append(items, openItem{
					id: t.ID.String(), invoice: t.Transaction.Invoice, voucher: t.Transaction.Voucher, date: t.Date, due: t.Due, amount: t.Amount,
				})
			})
		},
	)
	return customer, items, err
}

func readCustomerBalance(ctx context.Context, env *tool.Env, in customerBalanceArguments) (*customerBalance, error) {
	customer, items, err := readCustomer(ctx, env, in.Customer)
	if err != nil {
		return nil, err
	}
	out := &customerBalance{
		Company: env.Company.ID, Customer: customer.Account, Name: customer.Name, Hold: customer.blocks(env),
		PaymentTerms: customer.PaymentTerms, TaxNumber: tool.Mask(customer.TaxNumber),
	}
	if customer.limited() {
		out.credit = items.credit(env.Company.Currency, customer.Limit)
	}
	out.standing, err = items.standing(env, in.Paging)
	return out, err
}

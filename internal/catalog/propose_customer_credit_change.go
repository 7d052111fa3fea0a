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

func proposeCustomerCreditChange() *tool.Tool {
	return tool.Write(tool.Info{
		Name: "propose_customer_credit_change", Title: "Propose a customer credit change", Version: "1", Area: "customers", Effect: policy.MasterData,
		Description: "Propose a customer's new credit limit, hold, or both. Once people approve, it applies to later orders and invoices.",
		Reads:       []string{customers, customerOpenItems, customerTransactions},
		Writes:      []string{customers},
	}, planCreditChange)
}

type creditChangeArguments struct {
	Customer string `json:"customer_account" is:"code,max=20"`
	// Zero is refused, since F&O reads it as no credit or as no limit, depending on another field.
	Limit *money.Decimal `json:"credit_limit,omitzero" is:"amount" doc:"In the company's currency."`
	Hold  string         `json:"hold,omitzero" is:"enum,values=none|invoice|all" doc:"What to block."`
}

var holdMembers = map[string]string{noHold: "No", "invoice": "Invoice", "all": "All"}

// creditChange is a customer before and after, with what it owes.
type creditChange struct {
	before, after customerRow
	balance       money.Amount
}

func planCreditChange(ctx context.Context, env *tool.Env, in creditChangeArguments) (proposal.Draft, error) {
	c, err := readCreditChange(ctx, env, in)
	if err != nil {
		return proposal.Draft{}, err
	}
	old := c.before
	change := tool.RecordChange{
		Name: "Change the customer's credit", What: "Customer " + old.Account, Set: customers,
		Key: dynamics.Fields{"CustomerAccount": dynamics.Text(old.Account)}, After: dynamics.Fields{},
		Before: dynamics.Fields{
			"OrganizationName":           dynamics.Text(old.Name),
			"CreditLimit":                dynamics.Number(old.Limit),
			"OnHoldStatus":               dynamics.Enum("CustVendorBlocked", old.Hold),
			"CreditLimitIsMandatory":     dynamics.Enum("NoYes", old.Mandatory),
			"CredManCustUnlimitedCredit": dynamics.Enum("NoYes", old.Unlimited),
		},
	}
	summary := c.summary(env)
	if c.after.Limit.Cmp(old.Limit) != 0 {
		change.After["CreditLimit"] = dynamics.Number(c.after.Limit)
		summary.Amount = new(c.amount(c.after.Limit))
	}
	if c.after.Hold != old.Hold {
		change.After["OnHoldStatus"] = dynamics.Enum("CustVendorBlocked", c.after.Hold)
		// No amount says what a hold is worth, so the strictest approval rule applies.
		summary.Amount = nil
	}
	if len(change.After) == 0 {
		return proposal.Draft{}, fault.New(fault.BusinessRule, "Customer %s already has these terms, so there is nothing to change.", old.Account)
	}
	return change.Draft(env, summary), nil
}

func readCreditChange(ctx context.Context, env *tool.Env, in creditChangeArguments) (c creditChange, err error) {
	if in.Limit == nil && in.Hold == "" {
		return c, fault.Invalid(fault.Field{Name: "credit_limit", Problem: "or hold is required"})
	}
	customer, items, err := readCustomer(ctx, env, in.Customer)
	if err != nil {
		return c, err
	}
	c = creditChange{before: *customer, after: *customer, balance: money.Amount{Value: items.balance(), Currency: env.Company.Currency}}
	if in.Hold != "" && in.Hold != customer.blocks(env) {
		c.after.Hold = holdMembers[in.Hold]
	}
	if in.Limit != nil {
		if _, err := env.Company.Currency.Exact(*in.Limit); err != nil {
			return c, fault.Invalid(fault.Field{Name: "credit_limit", Problem: err.Error()})
		}
		if c.after.Limit = *in.Limit; !c.after.limited() {
			return c, fault.New(fault.BusinessRule, "Customer %s has unlimited credit, so a limit would have no effect. Ask the credit manager to switch that off in the ERP first.", customer.Account)
		}
	}
	return c, nil
}

func (c creditChange) amount(x money.Decimal) money.Amount {
	return money.Amount{Value: x, Currency: c.balance.Currency}
}

// exposure returns a customer's limit, what is left of it, and the most that it could come to owe.
func (c creditChange) exposure(env *tool.Env, customer customerRow) (limit, headroom, most string) {
	limit, headroom, most = "No limit", "No limit", "No limit"
	left := customer.Limit.Sub(c.balance.Value)
	if customer.limited() {
		limit, headroom = c.amount(customer.Limit).String(), c.amount(left).String()
		most = limit
	}
	if hold := customer.blocks(env); hold == "all" || hold == "invoice" || customer.limited() && left.Sign() < 0 {
		most = c.balance.String()
	}
	return limit, headroom, most
}

func (c creditChange) summary(env *tool.Env) proposal.Summary {
	oldLimit, oldHeadroom, oldMost := c.exposure(env, c.before)
	limit, headroom, most := c.exposure(env, c.after)
	oldHold, hold := c.before.blocks(env), c.after.blocks(env)
	s := proposal.Summary{
		Title:       fmt.Sprintf("Credit change for %s (%s)", c.before.Name, c.before.Account),
		Consequence: "Changes the customer's credit terms, which the ERP applies to later orders and invoices.",
		Details:     []proposal.Detail{{Label: "Balance when proposed, without uninvoiced orders", Value: c.balance.String()}},
		Changes: []proposal.Change{
			{Label: "Credit limit", Before: oldLimit, After: limit},
			{Label: "Hold", Before: oldHold, After: hold},
			{Label: "Headroom", Before: oldHeadroom, After: headroom},
			{Label: "Exposure if all credit is used", Before: oldMost, After: most},
		},
	}
	if over := c.balance.Value.Sub(c.after.Limit); c.after.limited() && over.Sign() > 0 {
		s.Warnings = append(s.Warnings, fmt.Sprintf("The balance is %s over the limit.", c.amount(over)))
	}
	if oldHold != noHold && hold == noHold {
		s.Warnings = append(s.Warnings, "This releases the customer's hold.")
	}
	return s
}

package catalog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

const orderWorkItems = "PurchaseOrderApprovalHeaders"

func proposePurchaseOrderApproval() *tool.Tool {
	return tool.Write(tool.Info{
		Name: "propose_purchase_order_approval", Title: "Propose approving purchase orders", Version: "1",
		Area: "purchasing", Effect: policy.Submit,
		Description: "Propose approving orders that await approval in the ERP's workflow. Once signed, each is approved as its assignee, if that person signed, and gets its own outcome.",
		Reads:       []string{purchaseOrders, purchaseOrderLines, orderWorkItems},
		Services:    []string{approveWorkItem}, AsApprover: true,
	}, planApproval)
}

type approvalArguments struct {
	Numbers []string `json:"order_numbers" is:"list,max=50,of=code" doc:"The orders."`
}

// orderWorkItem is an open task of an order's workflow.
type orderWorkItem struct {
	Order string `json:"PurchaseOrderNumber"`
	ID    int64  `json:"WorkItemRecId"`
	User  string `json:"ApprovalUser"`
	Type  string `json:"WorkItemType"`
}

// orderInReview is all that the ERP holds for one of the numbers asked for.
type orderInReview struct {
	asked  string
	header *workflowOrder
	lines  []workflowOrderLine
	items  []orderWorkItem
}

func planApproval(ctx context.Context, env *tool.Env, in approvalArguments) (proposal.Draft, error) {
	asked, err := readOrdersInReview(ctx, env, in.Numbers)
	if err != nil {
		return proposal.Draft{}, err
	}
	plan := proposal.Plan{Marker: env.Marker, Independent: true}
	var approvable []*orderInReview
	var reasons []string
	kind := fault.NotFound
	for _, o := range asked {
		if o.header != nil {
			kind = fault.BusinessRule
		}
		if obstacle := o.obstacle(env); obstacle != "" {
			reasons = append(reasons, o.asked+" "+obstacle)
			plan.LeftOut = append(plan.LeftOut, proposal.StepOutcome{Name: "Approve " + o.asked, State: proposal.NotSent, Message: o.asked + " " + obstacle})
			continue
		}
		approvable = append(approvable, o)
		plan.Steps = append(plan.Steps, o.step(env, len(approvable)))
	}
	if approvable == nil {
		return proposal.Draft{}, fault.New(kind, "No order can be approved. %s", strings.Join(reasons, " "))
	}
	summary := approvalSummary(approvable)
	for _, reason := range reasons {
		summary.Warnings = append(summary.Warnings, "Left out: "+reason)
	}
	return proposal.Draft{Summary: summary, Plan: plan}, nil
}

// readOrdersInReview takes three requests, at once. A number given twice counts once.
func readOrdersInReview(ctx context.Context, env *tool.Env, numbers []string) (asked []*orderInReview, err error) {
	byNumber := map[string]*orderInReview{}
	of := func(number string) *orderInReview {
		key := foldCode(number)
		if byNumber[key] == nil {
			byNumber[key] = &orderInReview{}
		}
		return byNumber[key]
	}
	for _, number := range numbers {
		if o := of(number); o.asked == "" {
			o.asked, asked = number, append(asked, o)
		}
	}
	var headers []workflowOrder
	var lines []workflowOrderLine
	var items []orderWorkItem
	err = together(ctx,
		listing(env, &headers, ofOrders(env, purchaseOrders, numbers...)),
		listing(env, &lines, linesOfOrders(env, numbers...)),
		listing(env, &items, workItemsOf(env, numbers)),
	)
	for _, header := range headers {
		of(header.Number).header = &header
	}
	for _, line := range lines {
		o := of(line.Order)
		o.lines = append(o.lines, line)
	}
	for _, item := range items {
		o := of(item.Order)
		o.items = append(o.items, item)
	}
	return asked, err
}

func workItemsOf(env *tool.Env, numbers []string) dynamics.Query {
	q := ofOrders(env, orderWorkItems, numbers...)
	q.CompanyProperty, q.OrderBy = "LegalEntity", []string{"WorkItemRecId"}
	return q
}

// obstacle says why the order cannot be approved, in words that follow its number, or is empty.
func (o *orderInReview) obstacle(env *tool.Env) string {
	switch {
	case o.header == nil:
		return fmt.Sprintf("does not exist in company %s, or the ERP hides it from you.", env.Company.ID)
	case o.header.Status == "Canceled":
		return "is canceled."
	case o.header.Approval == "Draft":
		return "was never submitted to the ERP's workflow, or has been recalled. Submit it first."
	case o.header.Approval == "Rejected":
		return "was rejected in the ERP's workflow, and must be resubmitted there."
	case o.header.Approval != "InReview":
		return "is already approved."
	case len(o.items) == 0:
		return "is in review but has no open work item that you can see. The workflow may still be assigning it."
	case len(o.items) > 1:
		return fmt.Sprintf("has %d open work items, and Countersign does not guess which is meant. Approve it in the ERP.", len(o.items))
	case !slices.Contains([]string{"WorkItem", "Escalated", "FinalApprover"}, o.items[0].Type):
		return fmt.Sprintf("waits for user %s to deal with a work item of type %s, which is no approval.", o.items[0].User, word(o.items[0].Type))
	case o.items[0].User == "":
		return "waits in a queue. Someone must accept the work item in the ERP first."
	}
	return ""
}

// step leaves the work item out of the facts. The service checks it, and a
// resend must still reach the service after an approval that ended the work
// item but not the review.
func (o *orderInReview) step(env *tool.Env, n int) proposal.Step {
	step := o.header.step(env, "Approve", o.lines, approvedStates()...)
	step.Actor = o.items[0].User
	// The workflow either approves the order or makes the work item of its next step.
	next := workItemsOf(env, []string{o.header.Number})
	next.Select, next.Where = []string{"WorkItemRecId"}, append(next.Where, dynamics.Ne("WorkItemRecId", dynamics.Int(o.items[0].ID)))
	step.Deferred = &next
	step.Held = "The ERP recorded the approval, but does not show the order as approved: its workflow has further steps, or has stalled. Check the order's workflow history."
	return calling(env, approveWorkItem, n, dynamics.Fields{
		"PurchaseOrderNumber": dynamics.Text(o.header.Number),
		"WorkItemRecId":       dynamics.Int(o.items[0].ID),
		"Comment":             dynamics.Text(env.Marker + " Signed in Countersign"),
	}, step)
}

func approvalSummary(orders []*orderInReview) proposal.Summary {
	s := proposal.Summary{
		Title:       "Approve purchase order " + orders[0].header.Number,
		Consequence: "Approves each order in the ERP's workflow, in the name of the user it waits for, if that person signs here. Any other order is left as it is.",
		Lines:       &proposal.Table{Columns: columns("Order", "Vendor", "Waits for", "#Lines", "#Amount")},
	}
	totals, netted := currencySums{}, false
	var users []string
	for _, o := range orders {
		total, count := money.Amount{Currency: o.header.Currency}, 0
		for _, line := range o.lines {
			if line.counts() {
				total.Value, count = total.Value.Add(line.Amount), count+1
			}
		}
		totals.add(total.Currency, total.Value)
		netted = netted || total.Value.Sign() < 0
		users, s.Vendors = append(users, o.items[0].User), append(s.Vendors, o.header.vendors()...)
		s.Lines.Rows = append(s.Lines.Rows, []string{o.header.Number, o.header.vendor(), o.items[0].User, strconv.Itoa(count), total.String()})
	}
	users, s.Vendors = slices.Compact(slices.Sorted(slices.Values(users))), slices.Compact(slices.Sorted(slices.Values(s.Vendors)))
	if len(orders) > 1 {
		s.Title = fmt.Sprintf("Approve %d purchase orders", len(orders))
	}
	// A return would hide the size of the orders beside it from the approval rules.
	if !netted {
		s.Amount = totals.single()
	}
	if s.Amount == nil {
		s.Title += " totalling " + totals.String()
	}
	s.Details = []proposal.Detail{
		{Label: "Orders", Value: strconv.Itoa(len(orders))},
		{Label: "Total of the lines, without charges or added tax", Value: totals.String()},
		{Label: "Waits in the ERP for", Value: strings.Join(users, ", ")},
	}
	if len(users) > 1 {
		s.Warnings = []string{fmt.Sprintf("The orders wait for different ERP users (%s). Each is approved only if its own user is among those who sign.", strings.Join(users, ", "))}
	}
	return s
}

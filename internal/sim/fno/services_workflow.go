package fno

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	orderApprovals       = "PurchaseOrderApprovalHeaders"
	requisitionApprovals = "PurchaseRequisitionApprovalHeaders"
)

// WorkItemID returns the Id in WorkflowWorkItems of the work item with this record id.
// No entity shows that link, so it is the simulator's own.
func WorkItemID(recordID string) string {
	return fmt.Sprintf("0f6d2c44-81a7-4be3-a5c9-%012s", recordID)
}

func submitToWorkflow(c *call) (string, error) {
	if c.user.Manager == "" {
		return "", object("The workflow finds no approver for user %s.", c.user.ID)
	}
	switch c.in["DocumentType"] {
	case "PurchaseOrder":
		return c.submitOrder(c.in["DocumentNumber"])
	case "PurchaseRequisition":
		return c.submitRequisition(c.in["DocumentNumber"])
	default:
		return "", object("Document type %s is not known.", c.in["DocumentType"])
	}
}

// submittable checks what orders and requisitions have in common.
func (c *call) submittable(what, status string, lines []*record) error {
	switch {
	case status != "Draft":
		return object("%s is %s; only a draft can be submitted.", what, status)
	case len(lines) == 0:
		return object("%s has no lines.", what)
	case !c.expects(lines, values{"ExpectedTotal": "LineAmount"}):
		return object("%s does not have the expected lines and total.", what)
	}
	return nil
}

func (c *call) submitOrder(number string) (string, error) {
	order := c.find(orderRelation.set, c.company, number)
	if order == nil {
		return "", object("Purchase order %s does not exist.", number)
	}
	number = order.get("PurchaseOrderNumber")
	if !order.yes("IsChangeManagementActive") || order.get("PurchaseOrderStatus") != "Backorder" {
		return "", object("Purchase order %s is not an open order under change management.", number)
	}
	lines := slices.Collect(c.rows("PurchaseOrderLinesV2", values{areaID: c.company, "PurchaseOrderNumber": number}))
	if err := c.submittable("Purchase order "+number, order.get("DocumentApprovalStatus"), lines); err != nil {
		return "", err
	}
	c.put(order.with(values{"DocumentApprovalStatus": "InReview"}))
	c.tellWorkflow(order, c.user.Manager)
	return number, nil
}

func (c *call) submitRequisition(number string) (string, error) {
	header := c.find(requisitionRelation.set, number)
	if header == nil {
		return "", object("Purchase requisition %s does not exist.", number)
	}
	number = header.get("RequisitionNumber")
	what, lines := "Purchase requisition "+number, slices.Collect(c.rows("PurchaseRequisitionLines", values{"RequisitionNumber": number}))
	preparer := cmp.Or(header.get("PreparerPersonnelNumber"), c.user.PersonnelNumber)
	switch {
	case slices.ContainsFunc(lines, func(line *record) bool { return !strings.EqualFold(line.get("BuyingLegalEntityId"), c.company) }):
		return "", object("%s has lines of another company.", what)
	case header.yes("IsPurchaseRequisitionOnHold"):
		return "", object("%s is on hold.", what)
	case preparer == "":
		return "", object("%s has no preparer, and user %s is not a worker.", what, c.user.ID)
	}
	if err := c.submittable(what, header.get("RequisitionStatus"), lines); err != nil {
		return "", err
	}
	c.put(header.with(values{"RequisitionStatus": "InReview", "PreparerPersonnelNumber": preparer}))
	for _, line := range lines {
		c.put(line.with(values{"LineStatus": "InReview"}))
	}
	c.tellWorkflow(header, c.user.Manager)
	return number, nil
}

func approveWorkItem(c *call) (string, error) {
	number, id := c.in["PurchaseOrderNumber"], c.in["WorkItemRecId"]
	order, item := c.find(orderRelation.set, c.company, number), c.find(orderApprovals, number, c.company, id)
	switch {
	case order == nil || item == nil || order.get("DocumentApprovalStatus") != "InReview":
		return "", object("Purchase order %s has no pending work item %s.", number, id)
	case !strings.EqualFold(item.get("ApprovalUser"), c.user.ID):
		return "", object("The work item of purchase order %s is assigned to user %s, not to %s.", number, item.get("ApprovalUser"), c.user.ID)
	case !slices.Contains([]string{"WorkItem", "Escalated", "FinalApprover"}, item.get("WorkItemType")):
		return "", object("The work item of purchase order %s is not an approval.", number)
	}
	c.remove(item)
	if work := c.find("WorkflowWorkItems", WorkItemID(id)); work != nil {
		c.put(work.with(values{"Status": "Completed"}))
	}
	switch final := c.settings.FinalApprover; {
	case c.first(orderApprovals, values{"LegalEntity": c.company, "PurchaseOrderNumber": number}) != nil:
	case final != "" && !strings.EqualFold(final, c.user.ID):
		c.tellWorkflow(order, final)
	default:
		c.tellWorkflow(order, "")
	}
	return order.get("PurchaseOrderNumber"), nil
}

package fno

import (
	"slices"
	"strconv"
	"time"
)

// workflowMessages wait for the workflow's batch job.
var workflowMessages = &EntitySet{Name: "$workflow", Key: []string{"Id"}}

// tellWorkflow has the batch job assign a document to a user or, with no user, approve an order.
func (c *call) tellWorkflow(document *record, user string) {
	due := c.now.Add(time.Duration(c.settings.WorkflowDelayMS) * time.Millisecond)
	c.put(&record{set: workflowMessages, values: values{
		"Id": c.recordID(), "Due": strconv.FormatInt(due.UnixMilli(), 10),
		"Set": document.set.Name, "Key": document.key(), "Company": c.company, "User": user,
	}})
}

// runWorkflow is the batch job. It runs before rows are looked at, and so follows Options.Now.
func (s *Server) runWorkflow() {
	s.store.mu.RLock()
	due := slices.DeleteFunc(slices.Collect(s.store.rows(workflowMessages.Name, nil)), func(m *record) bool {
		at, _ := strconv.ParseInt(m.get("Due"), 10, 64)
		return at > s.opts.Now().UnixMilli()
	})
	s.store.mu.RUnlock()
	for _, m := range due {
		// A message whose transaction fails stays for the next run.
		_ = s.store.transact(func(tx *transaction) error {
			if tx.find(workflowMessages.Name, m.key()) != nil { // Or another request has run it.
				tx.remove(m)
				(&call{transaction: tx, company: m.get("Company")}).advance(tx.find(m.get("Set"), m.get("Key")), m.get("User"))
			}
			return nil
		})
	}
}

func (c *call) advance(document *record, user string) {
	switch {
	case document == nil:
	case document.set.Name != orderRelation.set:
		number := document.get("RequisitionNumber")
		c.insert(requisitionApprovals, c.workItem("Purchase requisition "+number, user), values{"RequisitionNumber": number, "RequisitionName": document.get("RequisitionName")})
	case document.get("DocumentApprovalStatus") != "InReview": // It was recalled meanwhile.
	case user == "":
		c.put(document.with(values{"DocumentApprovalStatus": "Approved"}))
	default:
		c.assignOrder(document, user)
	}
}

func (c *call) assignOrder(order *record, user string) {
	header := values{"LegalEntity": c.company}
	for _, name := range []string{"PurchaseOrderNumber", "PurchaseOrderName", "OrderVendorAccountNumber", "CurrencyCode"} {
		header[name] = order.get(name)
	}
	c.insert(orderApprovals, header, c.workItem("Purchase order "+order.get("PurchaseOrderNumber"), user))
}

// workItem adds a pending approval, and returns the part of an approval header that refers to it.
func (c *call) workItem(subject, user string) values {
	id := c.recordID()
	c.insert("WorkflowWorkItems", values{"Id": WorkItemID(id), "CompanyId": c.company, "UserId": user, "Status": "Pending", "Subject": "Approve: " + subject})
	return values{"WorkItemRecId": id, "ApprovalUser": user, "Description": subject}
}

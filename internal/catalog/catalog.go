// Package catalog holds the business tools, a file each.
//
// A tool answers one business question, or plans one document, without its
// caller knowing F&O's data model. Its row types name the properties it reads,
// and are the whole of its $select. Reads that do not depend on each other run
// at once, and none is made per line.
//
// A write returns a plan in which the defaults are already resolved, so that the
// summary an approver reads and the requests that are sent come from the same values.
package catalog

import (
	"slices"

	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

// ERPTools returns the tools that read from, or propose changes to, the ERP.
func ERPTools() []*tool.Tool {
	tools := []*tool.Tool{
		getSalesOrderStatus(), checkInventoryAvailability(), getVendorAccountSummary(), getCustomerBalance(),
		getPurchaseOrder(), getPurchaseRequisition(), getSalesInvoice(),
		searchCustomers(), searchVendors(), searchProducts(), searchSalesOrders(), searchPurchaseOrders(),
		getFiscalPeriodStatus(), getVoucherExceptions(), getAccountBalance(), calculateJournalEntry(),
		// These writes need nothing but standard OData.
		preparePurchaseRequisition(), proposePurchaseOrder(), proposeJournalEntry(), proposeVendorBankChange(), proposeCustomerCreditChange(),
		// These each need an operation of the custom service contract.
		proposeJournalPosting(), proposeWorkflowSubmission(), proposePurchaseOrderApproval(), proposeInvoiceCancellation(),
	}
	for _, t := range tools {
		if t.Plan != nil && t.Effect != policy.MasterData { // Its amount may be foreign; see Measure.
			t.Reads = slices.Compact(slices.Sorted(slices.Values(append(t.Reads, ledgers, exchangeRates))))
		}
	}
	return tools
}

// LocalTools returns the tools that touch only this server's own store.
func LocalTools(book *proposal.Book) []*tool.Tool {
	return []*tool.Tool{getMyAccess(book.Config), getProposal(book), searchProposals(book), withdrawProposal(book)}
}

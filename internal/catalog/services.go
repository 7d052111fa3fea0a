package catalog

import (
	"fmt"
	"net/http"

	"countersign/internal/dynamics"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

// The operations of the custom service contract, which docs/services.md describes.
const (
	postJournal      = "post_journal"
	submitToWorkflow = "submit_to_workflow"
	approveWorkItem  = "approve_work_item"
	cancelInvoice    = "cancel_invoice"
)

// calling completes step n of a plan with a call to the tenant's service for
// an operation. The receipt key is what makes the step safe to send again.
func calling(env *tool.Env, operation string, n int, request dynamics.Fields, step proposal.Step) proposal.Step {
	request["ReceiptKey"] = dynamics.Text(fmt.Sprintf("%s-%d", env.Marker, n))
	step.Changes = []dynamics.Change{{Method: http.MethodPost, Service: env.Caller.Tenant.ERP.Services[operation], Company: env.Company.ID, Body: request}}
	step.Repeatable = true
	return step
}

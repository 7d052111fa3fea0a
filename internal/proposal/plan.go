package proposal

import (
	"crypto/rand"

	"countersign/internal/dynamics"
)

// Plan is everything that will be sent to the ERP, as data. Every default is
// resolved; the only placeholders are keys that the ERP will assign.
type Plan struct {
	// Marker is stamped on the document, so that it can be found again.
	Marker string `json:"marker"`
	Steps  []Step `json:"steps"`
	// Independent means that each step stands alone: one that is refused, or
	// whose facts have moved, does not stop the next.
	Independent bool `json:"independent,omitzero"`
	// LeftOut is what was asked for and is not in the plan, each with the reason.
	LeftOut []StepOutcome `json:"left_out,omitempty"`
	// Follow reads the document's later status after a business event. The
	// status is the values of the properties that it selects.
	Follow *dynamics.Query `json:"follow,omitzero"`
}

// Check is a query with the answer that it should give.
type Check struct {
	// What names the subject for people, such as "Vendor V-1001".
	What  string         `json:"what"`
	Query dynamics.Query `json:"query"`
	// Rows are the expected rows, in the query's order. The ERP must return as
	// many, and each must have the values listed here.
	Rows []dynamics.Fields `json:"rows"`
	// Private keeps the values out of messages, which the agent can read.
	Private bool `json:"private,omitzero"`
}

// Step is one all-or-nothing request to the ERP.
type Step struct {
	// Name says what the step does, such as "Create the order header".
	Name string `json:"name"`
	// Facts are read again just before the step, and before a later step that is
	// sent after a pause. If one has moved, nothing more is sent. So in a plan of
	// dependent steps, no fact may be one that a step changes before the last.
	Facts []Check `json:"facts,omitempty"`
	// Changes travel as one request, or as one changeset if there are several.
	Changes []dynamics.Change `json:"changes"`
	// Evidence must return no row before the step and its Rows after it. It is
	// how a step is found again after a lost answer, and how it is read back.
	Evidence Check `json:"evidence"`
	// Assigns names the property, selected by Evidence, in which the ERP puts
	// the key that later steps refer to with [dynamics.Assigned]. That key is
	// the proposal's document number.
	Assigns string `json:"assigns,omitzero"`
	// Undo removes what the step created. It is sent only if the next step was
	// refused, nothing is in doubt, and that step's evidence is empty.
	Undo *dynamics.Change `json:"undo,omitzero"`

	// Unmarked means that Evidence could be someone else's doing, as with a
	// changed value. Finding it before the step is sent counts as a moved fact.
	Unmarked bool `json:"unmarked,omitzero"`
	// Repeatable means that the ERP itself does this request once however often
	// it arrives. Only such a step is sent again while in doubt.
	Repeatable bool `json:"repeatable,omitzero"`
	// Held is what to report if the ERP accepts the step and Evidence stays
	// empty, as when the ERP parks a change in its own workflow.
	Held string `json:"held,omitzero"`
	// Deferred is set if Evidence follows later, from a batch job in the ERP. It
	// returns a row once that job has gone another way, as to a workflow's next
	// step. No later step may depend on this one.
	Deferred *dynamics.Query `json:"deferred,omitzero"`
	// Actor is the ERP user whose act this is, in a plan that is sent as an
	// approver. It is sent only as a signer whom the ERP knows by that id.
	Actor string `json:"actor,omitzero"`
}

// NewMarker returns 16 random capital letters and digits. That fits F&O's short
// text fields and survives its case-blind comparisons.
func NewMarker() string { return "CS" + rand.Text()[:14] }

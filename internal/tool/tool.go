// Package tool is the contract between the gate and the business tools.
//
// A tool is a typed input, a typed output and a plain function. Its schemas are
// derived from the types, and its arguments are validated before it runs.
// Neither kind of ERP tool can write: a read returns its answer, a write returns
// a plan, and both are handed only a [dynamics.Reader].
//
// # Declaring arguments
//
// Arguments are the fields of a struct. The json tag names one, and omitzero
// makes it optional. The doc tag describes it; limits and allowed values are
// added to that text automatically. The is tag gives its [Kind] and options:
//
//	Vendor   string         `json:"vendor_account" is:"code,max=20" doc:"The vendor's account."`
//	Title    string         `json:"title" is:"text,max=40" doc:"..."`
//	State    string         `json:"state,omitzero" is:"enum,values=open|closed" doc:"..."`
//	Currency money.Currency `json:"currency,omitzero" is:"currency" doc:"..."`
//	Day      string         `json:"date" is:"date" doc:"..."`
//	Total    money.Decimal  `json:"total_amount" is:"amount" doc:"..."`
//	Price    *money.Decimal `json:"unit_price,omitzero" is:"amount" doc:"..."`
//	Quantity money.Decimal  `json:"quantity" is:"quantity" doc:"..."`
//	Wait     int            `json:"wait_seconds,omitzero" is:"integer,max=25" doc:"..."`
//	Lines    []line         `json:"lines" is:"list,max=200" doc:"..."`
//	Orders   []string       `json:"order_numbers" is:"list,max=50,of=code" doc:"..."`
//
// Two options forgive what callers often send. With zero_is_absent, an optional
// amount of 0 counts as left out. With pairs, a list of objects that have a name
// and a value also accepts {"name": "value"}.
//
// Every ERP tool also takes company, and every write idempotency_key and
// justification. The gate handles those; a tool does not declare them. A tool
// reports an argument that only the ERP's data shows to be bad with
// [fault.Invalid], naming it as in "lines[2].unit_price".
//
// # Declaring results
//
// A result is a struct of strings, booleans, integers, [money.Decimal] values,
// times, structs and slices. A field without omitzero or omitempty is required.
package tool

import (
	"context"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/identity"
	"countersign/internal/policy"
	"countersign/internal/proposal"
)

// Info describes a tool.
type Info struct {
	Name  string
	Title string
	// Version changes when the tool's arguments, result or plan change meaning.
	Version string
	// Description is for the model, and states the effect.
	Description string
	// Effect is set by writes only; the others are [policy.Read].
	Effect policy.Effect
	// Area is the middle of the tool's scope, as in erp.<area>.read.
	Area string
	// Reads and Writes are the ERP entity sets that the tool needs rights to.
	Reads, Writes []string
	// Declared is nil for a built-in tool.
	Declared *Uses
	// Services are the operations of the custom service contract that the tool
	// calls. It is offered only to tenants that have bound them all.
	Services []string
	// AsApprover means that the plan is sent as a signer, not as the proposer.
	// It is offered only to tenants that have an approver scope.
	AsApprover bool
	// NoAmount marks a write whose proposals never have an amount, and so take the strictest rule.
	NoAmount bool
	// Markable means that the tenant may choose the marker's field.
	Markable bool
	// ChangesStore marks a local tool that changes Countersign's own store.
	ChangesStore bool
}

// Uses is what a declared tool names outside Countersign, so that it can be checked without a call.
type Uses struct {
	// Properties lists, by entity set, those that it selects, filters by or sends.
	Properties map[string][]string
	// MarkerSet and MarkerProperty are where a create stamps its marker.
	MarkerSet, MarkerProperty string
	// Endpoints are the actions, services and APIs that it calls.
	Endpoints []dynamics.Endpoint
}

// Env is what one call may use.
type Env struct {
	Caller *identity.Caller
	// Company is the one the call is about, and the caller has been granted it.
	// Company and ERP are nil for local tools.
	Company *config.Company
	ERP     *dynamics.Reader
	Now     time.Time
	// Permitted reports whether the caller may also call this tool in another company.
	Permitted func(config.CompanyID) bool
	// Marker is for a write to put at the start of a text field of its document.
	Marker string
	// Record is the call's audit record, in which a local tool names its proposal.
	Record *audit.Record
}

// Tool is one entry of the catalogue. Exactly one of Run and Plan is set.
type Tool struct {
	Info
	// Local tools touch only Countersign's own store.
	Local bool
	// Arguments are the tool's own, without those that the gate adds.
	Arguments []Field
	Output    *Schema
	// Run answers a call. The result is encoded as JSON.
	Run func(context.Context, *Env, Arguments) (any, error)
	// Plan validates a write against the live ERP and returns what would be sent.
	Plan func(context.Context, *Env, Arguments) (proposal.Draft, error)
}

// Read returns a tool that answers a question from the ERP.
func Read[In, Out any](info Info, fn func(context.Context, *Env, In) (Out, error)) *Tool {
	info.Effect = policy.Read
	run := typed(fn)
	return &Tool{
		Info: info, Arguments: fieldsOf(reflect.TypeFor[In]()), Output: SchemaOf[Out](),
		Run: func(ctx context.Context, env *Env, args Arguments) (any, error) { return run(ctx, env, args) },
	}
}

// Local returns a tool that touches only Countersign's own store.
func Local[In, Out any](info Info, fn func(context.Context, *Env, In) (Out, error)) *Tool {
	t := Read(info, fn)
	t.Local = true
	return t
}

// Write returns a tool that proposes a change to the ERP.
func Write[In any](info Info, fn func(context.Context, *Env, In) (proposal.Draft, error)) *Tool {
	return &Tool{Info: info, Arguments: fieldsOf(reflect.TypeFor[In]()), Output: SchemaOf[Receipt](), Plan: typed(fn)}
}

func typed[In, Out any](fn func(context.Context, *Env, In) (Out, error)) func(context.Context, *Env, Arguments) (Out, error) {
	return func(ctx context.Context, env *Env, args Arguments) (out Out, err error) {
		var in In
		if err := json.Unmarshal(args.JSON, &in); err != nil {
			return out, err
		}
		return fn(ctx, env, in)
	}
}

// Scope returns the OAuth scope that a call needs. Local tools need none.
func (t *Tool) Scope() string {
	switch {
	case t.Local:
		return ""
	case t.Effect == policy.Read:
		return "erp." + t.Area + ".read"
	default:
		return "erp." + t.Area + ".propose"
	}
}

// Unbound returns the configuration key that erp lacks for this tool, if any.
func (t *Tool) Unbound(erp *config.ERP) string {
	for _, operation := range t.Services {
		if erp.Services[operation] == "" {
			return "erp.services." + operation
		}
	}
	if t.AsApprover && erp.ApproverScope == "" {
		return "erp.approver_scope"
	}
	return ""
}

// Subject returns the tool as policies see it.
func (t *Tool) Subject() policy.Tool {
	return policy.Tool{Name: t.Name, Effect: t.Effect, Local: t.Local}
}

// Receipt is the result of every write.
type Receipt struct {
	proposal.Status `json:",inline"`
	// ApprovalToken is the server's signature on the proposal. It grants nothing.
	ApprovalToken string `json:"approval_token"`
	// Duplicate means that the call repeated an earlier one and made nothing new.
	Duplicate bool `json:"duplicate,omitzero"`
}

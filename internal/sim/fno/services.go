package fno

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// A service is one operation of a JSON custom service.
type service struct {
	// name is the contract's, by which faults and rights refer to the operation.
	name, path string
	// members declares the request beside ReceiptKey and Company, as the schema does properties.
	members string
	// run makes the change and returns the document's number, or returns an [objection].
	// It is nil for the standard session service.
	run func(*call) (string, error)
}

const contractPath = "Countersign/CountersignService/"

var services = []*service{
	{name: "GetUserSessionInfo", path: "UserSessionService/AifUserSessionService/GetUserSessionInfo"},
	{"post_journal", contractPath + "postJournal", "JournalBatchNumber ExpectedLineCount:Edm.Int32 ExpectedTotalDebit:Edm.Decimal ExpectedTotalCredit:Edm.Decimal", postJournal},
	{"submit_to_workflow", contractPath + "submitToWorkflow", "DocumentType DocumentNumber ExpectedLineCount:Edm.Int32 ExpectedTotal:Edm.Decimal Comment", submitToWorkflow},
	{"approve_work_item", contractPath + "approveWorkItem", "PurchaseOrderNumber WorkItemRecId:Edm.Int64 Comment", approveWorkItem},
	{"cancel_invoice", contractPath + "cancelInvoice", "InvoiceNumber InvoiceDate:Edm.DateTimeOffset LedgerVoucher PostingDate:Edm.DateTimeOffset Reason Marker", cancelInvoice},
}

// named takes the contract's name or the X++ method's.
func (s *service) named(name string) bool {
	return name == s.name || strings.HasSuffix(s.path, "/"+name)
}

// receipts is the service's own table.
var receipts = &EntitySet{Name: "$receipts", Key: []string{"ReceiptKey"}}

// An objection is a business rule's refusal inside a service.
type objection string

func (o objection) Error() string { return string(o) }

func object(format string, args ...any) error { return objection(fmt.Sprintf(format, args...)) }

// A thrown is an X++ error that no code caught.
type thrown string

func (t thrown) Error() string { return string(t) }

// A call is one request to an operation of the contract.
type call struct {
	*transaction
	in       values
	company  string
	user     *User
	settings *Settings
	now      time.Time
}

func (s *Server) newCall(tx *transaction, op *operation, in values) *call {
	return &call{tx, in, strings.ToLower(in["Company"]), op.user, s.settings.Load(), s.opts.Now()}
}

// resolveService routes what follows /api/services/, which ends in a slash unless it is empty.
func (op *operation) resolveService(path string) bool {
	var all, below []string
	for _, s := range services {
		if s.path+"/" == path {
			op.resource, op.service = operationResource, s
			return true
		}
		all = append(all, s.path)
	}
	for _, r := range routines {
		if r.isService() {
			all = append(all, r.path)
		}
	}
	for _, each := range all {
		rest, ok := strings.CutPrefix(each, path)
		if name, _, _ := strings.Cut(rest, "/"); ok && !slices.Contains(below, name) {
			below = append(below, name)
		}
	}
	if below == nil {
		return false
	}
	names := make([]Row, len(below))
	for i, name := range below {
		names[i] = Row{"Name": name}
	}
	op.resource, op.listing = listingResource, Row{[]string{"ServiceGroups", "Services", "Operations"}[strings.Count(path, "/")]: names}
	return true
}

func plainJSON(status int, v Row) response {
	return response{status, http.Header{"Content-Type": {"application/json; charset=utf-8"}}, appendJSON(nil, v)}
}

func (s *service) describe() response {
	if s.run == nil {
		return plainJSON(http.StatusOK, Row{"Parameters": []Row{}, "Return": Row{"Name": "return", "Type": "AifUserSessionInfo"}})
	}
	return plainJSON(http.StatusOK, description("CountersignRequest", "CountersignReceipt"))
}

func description(request, answer string) Row {
	return Row{"Parameters": []Row{{"Name": "_request", "Type": request}}, "Return": Row{"Name": "return", "Type": answer}}
}

func (s *Server) invoke(op *operation) response {
	switch {
	case op.method == http.MethodGet:
		return op.service.describe()
	case op.service.run == nil:
		return plainJSON(http.StatusOK, Row{"$id": "1", "UserId": op.user.ID, "Company": op.user.company()})
	case !lists(op.user.Services, op.service.name):
		return (&failure{status: http.StatusForbidden, message: "Access denied to the service operation " + op.service.path + "."}).response()
	}
	var receipt *record
	in, err := parseRequest(op.body, "ReceiptKey Company "+op.service.members)
	if err == nil {
		err = s.store.transact(func(tx *transaction) (err error) {
			receipt, err = s.newCall(tx, op, in).once(op)
			return err
		})
	}
	if err != nil {
		return errorResponse(err)
	}
	return plainJSON(http.StatusOK, Row{
		"$id": "1", "ReceiptKey": receipt.get("ReceiptKey"), "Status": receipt.get("Status"),
		"Message": receipt.get("Message"), "DocumentNumber": receipt.get("DocumentNumber"),
	})
}

func (t thrown) response() response {
	return plainJSON(http.StatusInternalServerError, Row{"Message": string(t), "ExceptionType": "ErrorException", "ActivityId": uuid.NewString()})
}

func parseRequest(body []byte, members string) (values, error) {
	var parameters map[string]Row
	if decodeJSON(body, &parameters) != nil || len(parameters) != 1 || parameters["_request"] == nil {
		return nil, thrown("An exception occurred when deserializing a parameter: the body must hold one object, '_request'.")
	}
	return parseMembers(parameters["_request"], members)
}

// parseMembers takes exactly the operation's members, each in the form of its type.
func parseMembers(sent Row, members string) (values, error) {
	in := values{}
	for spec := range strings.FieldsSeq(members) {
		name, typ, _ := strings.Cut(spec, ":")
		value, f := model().property(name+":"+cmp.Or(typ, "Edm.String")+":n").fromWire(sent[name], false)
		if f != nil || value == "" {
			return nil, thrown("An exception occurred when deserializing a parameter: '" + name + "' is missing or has the wrong type.")
		}
		in[name] = value
		delete(sent, name)
	}
	if len(sent) > 0 {
		return nil, thrown("An exception occurred when deserializing a parameter: '" + slices.Min(slices.Collect(maps.Keys(sent))) + "' is not a member.")
	}
	return in, nil
}

// once returns the receipt of the call's key, and runs the operation only if there is none yet.
func (c *call) once(op *operation) (*record, error) {
	members, _ := json.Marshal(c.in) //nolint:errchkjson // A map of strings always encodes, and in key order.
	request := op.service.name + " " + c.user.ID + " " + string(members)
	if earlier := c.find(receipts.Name, c.in["ReceiptKey"]); earlier != nil {
		if earlier.get("Request") != request {
			return nil, thrown("Receipt key " + c.in["ReceiptKey"] + " belongs to another request.")
		}
		return earlier, nil
	}
	number, err := "", op.objection
	switch {
	case err != nil:
	case !c.user.mayReach(c.company):
		err = object("User %s has no access to company %s.", c.user.ID, c.company)
	default:
		number, err = op.service.run(c)
	}
	answer := values{"ReceiptKey": c.in["ReceiptKey"], "Request": request, "Status": "Done", "Message": "", "DocumentNumber": number}
	if why, refused := errors.AsType[objection](err); refused {
		c.rollBack()
		answer["Status"], answer["Message"], answer["DocumentNumber"] = "Refused", string(why), ""
	} else if err != nil {
		return nil, err
	}
	receipt := &record{set: receipts, values: answer}
	c.put(receipt)
	return receipt, nil
}

// insert stores a new row of set, made of the given parts.
func (c *call) insert(set string, parts ...values) *record {
	r := newRecord(model().byName[set])
	for _, part := range parts {
		maps.Copy(r.values, part)
	}
	c.put(r)
	return r
}

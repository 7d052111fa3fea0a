package dynamics

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/fault"
)

// WholeAnswer is the [Call.Items] of an answer that is itself a list.
const WholeAnswer = "."

// Call is the part of a [Query] that asks an endpoint.
//
// It cannot write: an API is only ever sent GET, and an action or a service,
// which takes POST whatever it does, must be one that the operator has listed
// as read-only. Every row must hold the query's company in its CompanyProperty,
// if it names one. The query's conditions are not sent, and pick among the rows.
// A property may be a path with dots.
type Call struct {
	Endpoint   `json:",inline"`
	Key        Fields `json:"key,omitempty"`
	Parameters Fields `json:"parameters,omitempty"`
	// Items is where the answer has its list. Without it, the answer is one row.
	Items string `json:"items,omitempty"`
	// More is where the answer says that its list goes on.
	More string `json:"more,omitempty"`
}

func (r *Reader) called(ctx context.Context, q Query) ([]Row, error) {
	buf := borrowBuffer(r.client.reading)
	defer buf.release()
	answer, err := r.answer(ctx, q, buf)
	var rows []Row
	if err == nil && answer != nil {
		rows, err = q.Call.rows(answer)
	}
	if err == nil {
		rows, err = q.pick(rows)
	}
	if err != nil {
		return nil, q.Call.blame(fault.From(err))
	}
	return rows, nil
}

// answer returns nil if an API has no such resource.
func (r *Reader) answer(ctx context.Context, q Query, buf *replyBuffer) (jsontext.Value, error) {
	c, method := q.Call, http.MethodGet
	if c.API == "" {
		if method = http.MethodPost; !slices.Contains(r.client.readOnly, c.String()) {
			return nil, misconfigured("A read cannot call %s, which is not in erp.read_only_operations.", c)
		}
	}
	client, cred, err := r.client.reach(&c.Endpoint, r.cred)
	if err != nil {
		return nil, err
	}
	out, err := c.encode(client.root, method, q.Company, c.Key, c.Parameters)
	if err != nil {
		return nil, err
	}
	asker := client.Reader(cred)
	in, err := asker.signedIn(ctx, out, buf)
	r.note(asker.exchanges...)
	switch {
	case err != nil:
	case in.status == http.StatusOK:
		return append(jsontext.Value{}, bytes.TrimSpace(in.body)...), nil
	case c.API != "" && in.status == http.StatusNotFound && c.Items == "", len(c.Key) > 0 && in.status == http.StatusNotFound:
	case c.API != "":
		_, err = client.classifyAPI(in, "read")
	case in.status == http.StatusInternalServerError && complaintIn(in.body).text() != "":
		err = refusal("read", complaintIn(in.body).text()) // X++ refuses by throwing.
	default:
		_, err = client.classify(in, c.String(), "call")
	}
	return nil, err
}

func (c *Call) rows(answer jsontext.Value) (rows []Row, err error) {
	whole := Row{"value": answer} // A bare value is named as an action's would be.
	if answer.Kind() == '{' {
		clear(whole)
		err = json.Unmarshal(answer, &whole)
	}
	switch {
	case err != nil || !answer.IsValid():
		return nil, fault.New(fault.Unavailable, "The ERP's answer from %s is not JSON.", c).After(outageWait)
	case c.Items == "":
		return []Row{whole}, nil
	case c.Items != WholeAnswer:
		answer = whole.at(c.Items)
	}
	goesOn := func(path string) bool {
		return !slices.Contains([]string{"", "null", "false", `""`}, string(whole.at(path)))
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(answer))
	err = eachElement(dec, func() error {
		if rows = append(rows, nil); len(rows) > MaxListRows {
			return errTooLarge // Before millions of tiny records have each become a map.
		}
		return json.UnmarshalDecode(dec, &rows[len(rows)-1])
	})
	if err != nil && !errors.Is(err, errTooLarge) {
		return nil, misconfigured("The ERP's answer from %s has no list of records at %q.", c, c.Items)
	}
	if len(rows) > MaxListRows || goesOn(nextLink) || goesOn("nextLink") || c.More != "" && goesOn(c.More) {
		return nil, fault.New(fault.BusinessRule, "The ERP has more records than one answer holds, so the list would be incomplete. Narrow the question.")
	}
	return rows, nil
}

// at returns the value at a path with dots, or nil.
func (r Row) at(path string) jsontext.Value {
	outer, inner, dotted := strings.Cut(path, ".")
	var nested Row
	if raw, ok := r[path]; ok || !dotted || json.Unmarshal(r[outer], &nested) != nil {
		return raw
	}
	return nested.at(inner)
}

// pick checks the company of every row, and keeps those that meet the conditions.
func (q Query) pick(rows []Row) (picked []Row, err error) {
	for _, row := range rows {
		if q.CompanyProperty != "" && !Text(string(q.Company)).equals(row.at(q.CompanyProperty)) {
			return nil, fault.New(fault.Unavailable, "The ERP returned a record whose %s is not %s, so its whole answer was discarded. If this persists, tell Countersign's operator.", q.CompanyProperty, q.Company)
		}
		if row == nil || slices.ContainsFunc(q.Where, func(c Condition) bool { return !c.holds(row.at(c.Property)) }) {
			continue
		}
		for _, path := range q.Select {
			if raw := row.at(path); raw != nil {
				row[path] = raw
			}
		}
		picked = append(picked, row)
	}
	return picked, nil
}

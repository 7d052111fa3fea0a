package dynamics

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/config"
	"countersign/internal/fault"
)

// MaxQueryBytes bounds the URL of a query. Split a long [OneOf] over several queries.
const MaxQueryBytes = 8 << 10

// Query describes one read. It is plain data, and is stored in plans.
type Query struct {
	Set string `json:"set,omitempty"`
	// Call, in place of Set, asks an endpoint. Only [Reader.Rows] takes it.
	Call *Call `json:"call,omitzero"`
	// Company is the one company whose rows are wanted, or empty for a set that all share.
	Company config.CompanyID `json:"company,omitempty"`
	// CompanyProperty is the property that holds the company, if not dataAreaId.
	CompanyProperty string `json:"company_property,omitempty"`
	// Select lists the properties wanted; empty means all. Those that the rows
	// are checked by are added.
	Select []string    `json:"select,omitempty"`
	Expand []Expand    `json:"expand,omitempty"`
	Where  []Condition `json:"where,omitempty"`
	// OrderBy lists properties, each with an optional " desc". F&O promises no
	// order between pages, so an answer of several pages is refused unless the
	// query has an order, which must tell every two rows apart.
	OrderBy []string `json:"order_by,omitempty"`
	// Top caps the number of rows; 0 means all.
	Top int `json:"top,omitzero"`
}

// Expand asks for the related rows of each row in the same request.
type Expand struct {
	Navigation string   `json:"navigation"`
	Select     []string `json:"select"`
	// Shared marks rows that have no company. Any others must belong to the
	// query's company too, by the same property.
	Shared bool `json:"shared,omitzero"`
}

// Bind returns a copy of q with each placeholder that keys has a value for replaced by it.
func (q Query) Bind(keys Keys) Query {
	q.Where = slices.Clone(q.Where)
	for i, c := range q.Where {
		values := slices.Clone(c.Values)
		for j, v := range values {
			values[j] = keys.bind(v)
		}
		q.Where[i].Values = values
	}
	return q
}

// scope returns the condition that keeps rows to the query's company, if it has one.
func (q Query) scope() []Condition {
	if q.Company == "" {
		return nil
	}
	return []Condition{Eq(cmp.Or(q.CompanyProperty, areaProperty), Text(string(q.Company)))}
}

// url returns the address of the first page, asking for rows of the given shape.
func (q Query) url(root string, s *shape) (string, error) {
	if err := checkNames(q.Set); err != nil {
		return "", err
	}
	var b strings.Builder
	b.Grow(768)
	write(&b, root, dataPath, q.Set, "?", crossCompany)
	for i, c := range s.where {
		filter, err := c.filter()
		if err != nil {
			return "", err
		}
		write(&b, separator(i, "&$filter=", "%20and%20"), escape(filter))
	}
	if len(q.Select) > 0 {
		write(&b, "&$select=")
		writeList(&b, s.properties)
	}
	for i, e := range s.expanded {
		write(&b, separator(i, "&$expand=", ","), e.navigation, "($select=")
		writeList(&b, e.properties)
		write(&b, ")")
	}
	for i, order := range q.OrderBy {
		write(&b, separator(i, "&$orderby=", ","), escape(order))
	}
	if q.Top > 0 {
		write(&b, "&$top=", strconv.Itoa(q.Top))
	}
	if b.Len() > MaxQueryBytes {
		return "", fault.New(fault.InvalidInput, "The search is longer than the %d bytes that the ERP accepts. Use fewer or shorter values.", MaxQueryBytes)
	}
	return b.String(), nil
}

func write(b *strings.Builder, parts ...string) {
	for _, part := range parts {
		b.WriteString(part)
	}
}

func writeList(b *strings.Builder, names []string) {
	for i, name := range names {
		write(b, separator(i, "", ","), name)
	}
}

func separator(i int, first, later string) string {
	if i == 0 {
		return first
	}
	return later
}

// escape is safe in both a path and a query, since it leaves no "+" to be read two ways.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// checkNames refuses what is not an identifier, since names enter URLs unescaped.
func checkNames(names ...string) error {
	for _, name := range names {
		if name == "" {
			return errors.New("an OData name is empty")
		}
		for _, r := range name {
			if r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') {
				return fmt.Errorf("%q is not an OData name", name)
			}
		}
	}
	return nil
}

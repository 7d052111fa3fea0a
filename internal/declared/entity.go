package declared

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
)

const (
	areaProperty = "dataAreaId"
	// shared says that records belong to no company.
	shared = "shared"
)

// entity checks an entity, and notes the properties of it that the tool uses.
func (c *compiler) entity(key string, e *entity, properties ...[]string) {
	c.fixed(key+".entity", e.Set, odataName, "VendorsV2")
	if e.Company == areaProperty {
		e.Company = ""
	}
	if e.Company != "" {
		c.property(key+".company", e.Company)
	}
	c.Require(e.Company != shared || !strings.HasPrefix(e.Set, "PurchaseRequisition"), key+".company",
		"cannot be shared: a requisition belongs to the companies on its lines")
	used := slices.Concat(append(properties, c.tool.Declared.Properties[e.Set], []string{cmp.Or(e.Company, areaProperty)})...)
	slices.Sort(used)
	c.tool.Declared.Properties[e.Set] = slices.DeleteFunc(slices.Compact(used), func(name string) bool { return name == "" || name == shared })
}

// query returns the query for a company's rows.
func (e entity) query(company config.CompanyID, where ...dynamics.Condition) dynamics.Query {
	if e.Company == shared {
		return dynamics.Query{Set: e.Set, Where: where}
	}
	return dynamics.Query{Set: e.Set, Company: company, CompanyProperty: e.Company, Where: where}
}

// rows reads q. An entity that is said to have no dataAreaId is read whole, to see that it has none.
func (c *call) rows(ctx context.Context, e entity, q dynamics.Query) ([]dynamics.Row, error) {
	selected := q.Select
	if e.Company != "" {
		q.Select = nil
	}
	rows, err := c.env.ERP.Rows(ctx, q)
	if err != nil || len(rows) == 0 || e.Company == "" {
		return rows, err
	}
	// OData gives every row of an answer the same properties.
	if _, scoped := rows[0][areaProperty]; scoped {
		return nil, misdeclared("%s keeps its company in %s, which %s says it has not.", e.Set, areaProperty, c.Name)
	}
	if i := slices.IndexFunc(selected, func(property string) bool { return rows[0][property] == nil }); i >= 0 {
		return nil, misdeclared("%s has no property %s.", e.Set, selected[i])
	}
	if e.Company == shared {
		err = c.ownerless(rows[:1])
	}
	return rows, err
}

// ownerless refuses records that were declared to be shared, and name a company.
func (c *call) ownerless(rows []dynamics.Row) error {
	names := dynamics.Row{}
	for _, row := range rows {
		maps.Copy(names, row)
	}
	for name := range names {
		if owner.in(name) {
			return misdeclared("%s takes its records for shared, but they have a company in %s.", c.Name, name)
		}
	}
	return nil
}

// one returns the record that l names, with the selected properties, and the query that found it.
func (c *call) one(ctx context.Context, l lookup, selected []string) (dynamics.Row, dynamics.Query, error) {
	q := l.query(c.env.Company.ID, conditions(l.Where, c.properties(l.Where), dynamics.Eq)...)
	q.Select, q.Top = selected, 2
	if err := c.literals(l.Where); err != nil {
		return nil, q, err
	}
	switch rows, err := c.rows(ctx, l.entity, q); {
	case err != nil:
		return nil, q, err
	case len(rows) == 0:
		return nil, q, fault.New(fault.NotFound, "%s has no record with %s in company %s, or the ERP hides it from you. Check the code and the company.", l.Set, c.describe(l.Where), c.env.Company.ID)
	case len(rows) > 1:
		return nil, q, misdeclared("%s has several records with %s, where %s expects one.", l.Set, c.describe(l.Where), c.Name)
	default:
		return rows[0], q, nil
	}
}

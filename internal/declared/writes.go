package declared

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

// write checks what all writes have in common.
func (c *compiler) write(target string) {
	c.Consequence = c.prose("consequence", c.Consequence)
	c.money()
	c.vendorSource()
	for i := range c.Requires {
		r, key := &c.Requires[i], fmt.Sprintf("requires[%d]", i)
		c.entity(key, &r.entity, r.Where.names(), r.Expect.names(), c.vendorProperty(r.Set))
		c.Require(len(r.Where) > 0, key+".where", "is required: the properties that pick one record")
		c.mapping(key+".where", r.Where, use{always: true, aside: true})
		c.mapping(key+".expect", r.Expect, use{always: true, aside: true})
		c.unmasked(key+".where", r.Where)
		c.unmasked(key+".expect", slices.DeleteFunc(slices.Clone(r.Expect), func(e entry[term]) bool { return e.value.ref == "" }))
	}
	if c.Confirm == nil {
		c.Require(false, target, "is a write with no stated way to confirm its outcome; add confirm")
	}
}

// plans makes the tool propose what fn drafts, given the facts and the summary so far.
func (c *compiler) plans(fn func(context.Context, *call, []proposal.Check, proposal.Summary) (proposal.Draft, error)) {
	d := c.declaration
	c.tool.Output = tool.SchemaOf[tool.Receipt]()
	c.tool.Plan = func(ctx context.Context, env *tool.Env, args tool.Arguments) (draft proposal.Draft, err error) {
		call, err := d.bind(env, args)
		if err != nil {
			return draft, err
		}
		summary, err := call.summary()
		if err != nil {
			return draft, err
		}
		facts := make([]proposal.Check, len(d.Requires))
		for i, r := range d.Requires {
			if facts[i], err = call.require(ctx, r); err != nil {
				return draft, err
			}
		}
		return fn(ctx, call, facts, summary)
	}
}

// require reads a fact now, and returns it to be read again before sending.
func (c *call) require(ctx context.Context, r requirement) (proposal.Check, error) {
	row, q, err := c.one(ctx, r.lookup, slices.Concat(r.Where.names(), r.Expect.names(), c.vendorProperty(r.Set)))
	what, expected := r.Set+" with "+c.describe(r.Where), c.properties(r.Expect)
	if err == nil && len(row.Differences(expected)) > 0 {
		err = fault.New(fault.BusinessRule, "The record of %s must have %s for this, and has not.", what, c.describe(r.Expect))
	}
	if err == nil {
		err = c.noteVendor(r.Set, row, expected)
	}
	check := tool.Expect("The record of "+what, q, expected)
	check.Private = slices.ContainsFunc(r.Expect.names(), secret.in)
	return check, err
}

// written checks an entity that is written to. others are its properties that are used beside values.
func (c *compiler) written(key string, e *entity, values mapping, u use, others ...string) {
	c.entity(key, e, values.names(), others)
	c.Require(e.Company != shared, key+".company", "cannot be shared in a write: one company's approvers cannot speak for all")
	c.Require(len(values) > 0, key+".set", "is required: the properties to write")
	c.mapping(key+".set", values, u)
	c.ownCompany(key+".set", values)
	_, moves := values.find(e.Company)
	c.Require(!moves, key+".set."+e.Company, "is set by Countersign, to the call's company")
	c.spareBankDetails(key+".entity", e.Set, key+".set", values)
	c.tool.Writes = append(c.tool.Writes, e.Set)
}

// spareBankDetails refuses a way around the call-back, the second approver and the
// cooling-off of a bank change. The telephone number is the one that is called back.
func (c *compiler) spareBankDetails(targetKey, target, key string, values mapping) {
	const advice = "would bypass the control on bank changes; use propose_vendor_bank_change"
	const callBack = "would change the number on which bank changes are confirmed; do that in the ERP"
	ofVendor, ofParty := vendor.in(target), party.in(target)
	namesVendor := ofVendor || c.Vendor != "" || slices.ContainsFunc(c.Inputs.names(), vendor.in) || slices.ContainsFunc(values.names(), vendor.in)
	c.Require(!ofVendor || !bank.in(target), targetKey, advice)
	c.Require(!ofVendor && !ofParty || !phone.in(target), targetKey, callBack)
	for _, e := range values {
		c.Require(!bank.in(e.name) && !bank.in(e.value.ref) && (!namesVendor || !accountNumber.in(lastMember(e.name))), key+"."+e.name, advice)
		calledBack := (ofVendor || ofParty) && phone.in(e.name) || namesVendor && phoneNumber.in(e.name)
		c.Require(!calledBack || strings.Contains(words(e.name), "email"), key+"."+e.name, callBack)
	}
}

func (c *compiler) create() {
	cr, confirm := c.Create, c.confirmation("create", "marker and number", func(k *confirmation) { k.Marker, k.Number = "", "" })
	c.written("create", &cr.entity, cr.Values, use{}, confirm.Marker, confirm.Number)
	c.tool.Declared.MarkerSet, c.tool.Declared.MarkerProperty = cr.Set, confirm.Marker
	if c.Confirm != nil {
		c.fixed("confirm.marker", confirm.Marker, odataName, "Description, the text property that takes the marker")
		c.fixed("confirm.number", confirm.Number, odataName, "ClaimId, the key that the ERP assigns")
		c.Require(confirm.Marker != confirm.Number && confirm.Marker != cr.Company || confirm.Marker == "", "confirm.marker", "must be a free text property")
		c.spareBankDetails("create.entity", "", "confirm", mapping{{name: "marker", value: term{ref: confirm.Marker}}})
	}
	if l := cr.Lines; l != nil {
		name, _ := strings.CutPrefix(l.ForEach, "$")
		in, _ := c.Inputs.find(name)
		c.Require(in.Type == listType, "create.lines.for_each", "must be an input of type list, such as $lines")
		c.written("create.lines", &entity{l.Set, cr.Company}, l.Values, use{line: name}, l.Number, confirm.Number)
		c.fixed("create.lines.line_number", l.Number, odataName, "LineNumber")
		for _, own := range []string{l.Number, confirm.Number} {
			_, taken := l.Values.find(own)
			c.Require(!taken, "create.lines.set."+own, "is set by Countersign")
		}
	}
	c.plans(planCreate)
}

// confirmation returns confirm, having checked that it holds only what take removes.
func (c *compiler) confirmation(target, keys string, take func(*confirmation)) confirmation {
	if c.Confirm == nil {
		return confirmation{}
	}
	rest := *c.Confirm
	take(&rest)
	c.Require(rest.Marker+rest.Number+rest.Set+rest.Company == "" && !rest.ReadBack && rest.API == nil && rest.Where == nil && rest.Expect == nil,
		"confirm", "of %s takes only %s", target, keys)
	return *c.Confirm
}

func planCreate(ctx context.Context, c *call, facts []proposal.Check, s proposal.Summary) (proposal.Draft, error) {
	cr := c.Create
	doc := tool.Document{
		Tool: c.Name, Noun: "document", Company: c.env.Company.ID, CompanyProperty: cr.Company,
		HeaderSet: cr.Set, Key: c.Confirm.Number, Marked: c.Confirm.Marker, Header: c.properties(cr.Values),
	}
	s.Details, s.Vendors = c.details(cr.Values), c.vendors(cr.Values)
	err := c.probe(ctx, cr.entity, append(cr.Values.names(), doc.Key, doc.Marked))
	if l := cr.Lines; l != nil && err == nil {
		doc.LineSet, doc.LineKey, s.Lines, s.Vendors = l.Set, l.Number, c.table(l.Values), c.vendors(cr.Values, l.Values)
		for _, line := range c.lines {
			doc.Lines = append(doc.Lines, tool.DocumentLine{Sent: line.properties(l.Values)})
		}
		err = c.probe(ctx, entity{l.Set, cr.Company}, append(l.Values.names(), doc.Key, doc.LineKey))
	}
	if err != nil {
		return proposal.Draft{}, err
	}
	return doc.Draft(c.env, facts, s)
}

// probe reads any one record, which nobody is shown. A write whose evidence cannot
// be read could never be confirmed, and one that misplaces the company would land in the user's default.
func (c *call) probe(ctx context.Context, e entity, properties []string) error {
	q := dynamics.Query{Set: e.Set, Top: 1, Select: slices.Compact(slices.Sorted(slices.Values(append(properties, cmp.Or(e.Company, areaProperty)))))}
	_, err := c.rows(ctx, e, q)
	return err
}

func (c *compiler) update() {
	u, confirm := c.Update, c.confirmation("update", "read_back", func(k *confirmation) { k.ReadBack = false })
	c.Require(confirm.ReadBack || c.Confirm == nil, "confirm", "must be {read_back: true}: an update is confirmed by reading its values back")
	c.written("update", &u.entity, u.Values, use{}, append(u.Key.names(), c.vendorProperty(u.Set)...)...)
	c.Require(len(u.Key) > 0, "update.key", "is required: every part of the entity's key but dataAreaId")
	c.mapping("update.key", u.Key, use{always: true})
	c.unmasked("update.key", u.Key)
	for _, name := range u.Key.names() {
		_, both := u.Values.find(name)
		c.Require(!both, "update.set."+name, "is part of the key, which an update cannot change")
	}
	c.plans(planUpdate)
}

func planUpdate(ctx context.Context, c *call, facts []proposal.Check, s proposal.Summary) (draft proposal.Draft, err error) {
	u := c.Update
	// The new values are what the record is looked for by afterwards.
	if err := c.literals(u.Values); err != nil {
		return draft, err
	}
	row, _, err := c.one(ctx, lookup{u.entity, u.Key}, append(u.Values.names(), c.vendorProperty(u.Set)...))
	if err != nil {
		return draft, err
	}
	change := tool.RecordChange{
		Name: "Change the record", What: "The record of " + u.Set + " with " + c.describe(u.Key), Set: u.Set, CompanyProperty: u.Company,
		Key: c.properties(u.Key), Before: dynamics.Fields{}, After: dynamics.Fields{}, Private: slices.ContainsFunc(u.Values.names(), secret.in),
	}
	if err := c.noteVendor(u.Set, row, change.Before); err != nil {
		return draft, err
	}
	asked := c.properties(u.Values)
	for _, name := range u.Values.names() {
		after, given := asked[name]
		if !given {
			continue
		}
		if change.Before[name], err = row.Like(name, after); err != nil {
			return draft, err
		}
		// A masked value always counts as changed, or the refusal below would confirm a guess.
		if secret.in(name) || len(row.Differences(dynamics.Fields{name: after})) > 0 {
			change.After[name] = after
			s.Changes = append(s.Changes, proposal.Change{Label: label(name), Before: change.Before[name].String(), After: after.String()})
		}
	}
	if len(change.After) == 0 {
		return draft, fault.New(fault.BusinessRule, "%s would stay as it is, so there is nothing to change.", change.What)
	}
	s.Title, s.Details, s.Vendors = s.Title+": "+c.describe(u.Key), c.details(u.Key), c.vendors(u.Key, u.Values)
	return change.Draft(c.env, s, facts...), nil
}

package declared

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"countersign/internal/config"
	"countersign/internal/policy"
	"countersign/internal/tool"
)

// compiler checks one declaration and builds its tool. It reports every problem
// it can find, so each step must bear what an earlier one has refused.
type compiler struct {
	*declaration
	*config.Source
	// tenant is nil when a file is checked alone.
	tenant *config.Tenant
	tool   tool.Tool
	// sent holds the references that reach the target.
	sent map[string]bool
}

var (
	areaName    = regexp.MustCompile(`^[a-z]{1,30}$`)
	versionName = regexp.MustCompile(`^\w[\w.-]{0,19}$`)
	// What each effect adds to a tool's description.
	effects = map[policy.Effect]string{
		policy.Read:       "Read-only.",
		policy.Draft:      "It proposes a draft, and nothing is written until the proposal is approved.",
		policy.Submit:     "It proposes a submission, and nothing is written until a person approves.",
		policy.Post:       "It proposes a binding change, and nothing is written until a person approves.",
		policy.MasterData: "It proposes a change of master data, and nothing is written until a person approves.",
	}
)

const maxProse = 1000

func (c *compiler) compile() *tool.Tool {
	c.describe()
	c.tool.Arguments = c.inputs("inputs", c.Inputs, true)
	key, build := c.target()
	switch {
	case build == nil:
		return nil
	case c.writes():
		c.Require(c.Output == nil, "output", "is for reads; a write returns its proposal")
		c.write(key)
	default:
		c.Require(c.Confirm == nil && c.Requires == nil && c.Consequence == "" && c.Amount == "" && c.Currency == "" && c.Vendor == "",
			"effect", "is read, but confirm, requires, consequence, amount, currency and vendor are for writes")
	}
	build()
	c.allSent("inputs", "", c.Inputs)
	c.tool.Reads = slices.Sorted(maps.Keys(c.tool.Declared.Properties))
	return &c.tool
}

// writes goes by the target where that decides it, so that a wrong effect is one problem.
func (d *declaration) writes() bool {
	return d.Create != nil || d.Update != nil || d.Effect != policy.Read && d.Lookup == nil && d.Search == nil
}

func (c *compiler) describe() {
	c.Require(toolName.MatchString(c.Name), "name", "must be 3 to 64 lower-case letters, digits and underscores")
	c.Require(versionName.MatchString(c.Version), "version", "is required, such as 1; raise it when the tool changes meaning")
	c.Require(areaName.MatchString(c.Area), "area", "must be one lower-case word, such as purchasing; it names the scope erp.AREA.read or erp.AREA.propose")
	c.Description = c.prose("description", c.Description)
	c.Title = c.prose("title", cmp.Or(c.Title, label(c.Name), "Tool"))
	switch {
	case effects[c.Effect] == "":
		c.Require(false, "effect", "must be read, draft, submit, post or master_data")
	case !c.writes():
		c.Require(c.Effect == policy.Read, "effect", "must be read for a lookup or a search")
		c.Require(readName.in(c.Name), "name", "of a read must start with get_, search_, check_ or calculate_")
	default:
		c.Require(c.Effect != policy.Read, "effect", "is read, but the tool writes; choose draft, submit, post or master_data")
		// A rule may waive a draft's approval.
		c.Require(c.Effect != policy.Draft || c.Create != nil, "effect", "can be draft only for a create, since Countersign cannot tell what else an operation does")
		c.Require(writeName.in(c.Name) && !readClaim.in(c.Name), "name", "makes a write sound like a read; start it with prepare_ or propose_, and say what it changes")
	}
	c.tool.Info = tool.Info{
		Name: c.Name, Title: c.Title, Version: c.Version, Effect: c.Effect, Area: c.Area, Description: c.Description + " " + effects[c.Effect],
		Declared: &tool.Uses{Properties: map[string][]string{}}, NoAmount: c.writes() && c.Amount == "",
	}
}

// prose checks a sentence for agents or approvers, and returns it on one line.
func (c *compiler) prose(key, text string) string {
	text = strings.Join(strings.Fields(text), " ")
	c.Require(text != "" && len(text) <= maxProse, key, "is required, in at most %d bytes", maxProse)
	derived := key == "title" && text == label(c.Name)
	c.Require(!c.writes() || derived || !readClaim.in(text), key, "describes a write as a read; say what it changes")
	return text
}

func (c *compiler) target() (key string, build func()) {
	given := map[string]func(){}
	add := func(key string, present bool, build func()) {
		if present {
			given[key] = build
		}
	}
	add("lookup", c.Lookup != nil, c.lookup)
	add("search", c.Search != nil, c.search)
	add("create", c.Create != nil, c.create)
	add("update", c.Update != nil, c.update)
	for key, op := range map[string]*operation{"action": c.Action, "service": c.Service, "api": c.API} {
		add(key, op != nil, func() { c.operation(key, op) })
	}
	keys := slices.Sorted(maps.Keys(given))
	if len(keys) != 1 {
		c.Require(false, "name", "needs exactly one of lookup, search, create, update, action, service and api, and has %d", len(keys))
		return "", nil
	}
	return keys[0], given[keys[0]]
}

// fixed checks the name of an entity, a property or an operation.
func (c *compiler) fixed(key, name string, form *regexp.Regexp, example string) {
	if strings.Contains(name, "$") {
		c.Require(false, key, "would let the caller choose what is addressed, which makes a generic tool; give a fixed name such as %s", example)
		return
	}
	c.Require(form.MatchString(name), key, "must be a name such as %s", example)
}

func (c *compiler) property(key, name string) { c.fixed(key, name, odataName, "VendorAccount") }

// use says where a mapping's values go.
type use struct {
	// names is the form of its keys, if they are not an entity's properties.
	names *regexp.Regexp
	// always means that no value may be absent.
	always bool
	// aside means that it does not reach the target.
	aside bool
	// marker allows $marker, and line the fields of that list.
	marker bool
	line   string
}

func (c *compiler) mapping(key string, m mapping, u use) {
	for _, e := range m {
		key := key + "." + e.name
		c.fixed(key, e.name, cmp.Or(u.names, odataName), "VendorAccount")
		c.Require(!strings.EqualFold(e.name, areaProperty) || u.names != nil, key, "is set by Countersign, to the call's company")
		c.Require(e.value.given, key, `has no value; write "" for empty text`)
		c.reference(key, e.value.ref, u)
		c.sameCurrency(key, e, u)
	}
}

func (c *compiler) reference(key, ref string, u use) {
	in, known := c.input(ref)
	list, _, inLine := strings.Cut(ref, ".")
	switch {
	case ref == "", ref == companyRef, ref == currencyRef, ref == todayRef:
	case ref == markerRef:
		c.Require(u.marker, key, "cannot take $marker, which is for an operation's parameters and its confirm.where")
	case !known:
		c.Require(false, key, "refers to $%s, which is not among the inputs", ref)
	case in.Type == listType || inLine && list != u.line:
		c.Require(false, key, "refers to $%s, but a list is used field by field, in the lines that are made for each of its items", ref)
	default:
		c.Require(!u.always || !in.Optional, key, "needs a value in every call, but $%s is optional", ref)
	}
	if !u.aside {
		c.sent[ref] = true
	}
}

// input finds an input, or a field of a list as in lines.amount.
func (d *declaration) input(ref string) (input, bool) {
	name, field, inLine := strings.Cut(ref, ".")
	in, ok := d.Inputs.find(name)
	if inLine {
		return in.Fields.find(field)
	}
	return in, ok
}

// allSent refuses an input that approvers would be shown although it changes nothing.
func (c *compiler) allSent(key, prefix string, inputs list[input]) {
	for _, e := range inputs {
		if key := key + "." + e.name; e.value.Type == listType {
			c.allSent(key+".fields", e.name+".", e.value.Fields)
		} else {
			c.Require(c.sent[prefix+e.name], key, "is never sent; map it as $%s, or remove it", prefix+e.name)
		}
	}
}

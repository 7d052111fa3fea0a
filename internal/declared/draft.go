package declared

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Outline says what to draft.
type Outline struct {
	Set string
	// Target is lookup, search, create or update.
	Target string
	// Properties are those to return or to write. Without them, the first few are taken.
	Properties []string
	Area       string
}

// firstProperties keeps a draft short: an entity has hundreds.
const firstProperties = 8

// Draft returns a declaration for an entity set of metadata, which it reads in
// flat memory. The declaration loads as it is, or Draft says why none would.
func Draft(metadata io.ReadSeeker, o Outline) (string, error) {
	target, known := map[string]func(*drafter){
		"lookup": (*drafter).lookup, "search": (*drafter).search, "create": (*drafter).create, "update": (*drafter).update,
	}[o.Target]
	if !known {
		return "", errors.New("the target must be lookup, search, create or update")
	}
	e, err := readEntity(metadata, o.Set)
	if err != nil {
		return "", fmt.Errorf("read the metadata: %w", err)
	}
	d := &drafter{entityType: e, Outline: o}
	if err := d.sort(); err != nil {
		return "", err
	}
	target(d)
	if _, err := parse(nil, "draft", d.text.String(), nil); err != nil {
		return "", fmt.Errorf("such a tool would be refused:\n%w", err)
	}
	return d.text.String(), nil
}

type drafter struct {
	*entityType
	Outline
	company      string
	keys, others []property
	text         strings.Builder
	hasInputs    bool
}

// sort tells the company, the key and the other properties apart.
func (d *drafter) sort() error {
	d.company = shared
	byName := map[string]property{}
	for _, p := range d.entityType.Properties {
		if !odataName.MatchString(p.Name) {
			return fmt.Errorf("the metadata has a property named %q, which is no OData name", p.Name)
		}
		if byName[p.Name] = p; p.Name == areaProperty || d.company == shared && owner.in(p.Name) {
			d.company = p.Name
		}
	}
	for _, k := range d.Key {
		if k.Name != areaProperty {
			d.keys = append(d.keys, byName[k.Name])
		}
	}
	for _, name := range d.Outline.Properties {
		if _, known := byName[name]; !known {
			return fmt.Errorf("%s has no property %s; names are case-sensitive", d.set, name)
		}
		d.others = append(d.others, byName[name])
	}
	if len(d.keys) == 0 {
		d.keys = []property{byName[areaProperty]}
	}
	return nil
}

// chosen returns the properties asked for, or else those that are required and the first that fit.
func (d *drafter) chosen(fits func(property) bool) (chosen []property) {
	if d.others != nil {
		return d.others
	}
	for _, p := range d.entityType.Properties {
		isKey := slices.ContainsFunc(d.keys, func(k property) bool { return k.Name == p.Name })
		if !isKey && p.Name != d.company && p.Type != "Edm.Binary" && fits(p) && (len(chosen) < firstProperties || p.says("IsRequired", "true")) {
			chosen = append(chosen, p)
		}
	}
	return chosen
}

func (d *drafter) line(format string, args ...any) { fmt.Fprintf(&d.text, format+"\n", args...) }

func (d *drafter) head(verb, effect, description string) {
	d.line("# Drafted from $metadata, which gives no lengths and no meanings. Check each max,\n# make sums of money the type amount, and keep only the properties that agents need.")
	d.line("name: %.64s\nversion: 1\neffect: %s\narea: %s", fmt.Sprintf(verb, snake(d.set)), effect, d.Area)
	d.line("description: "+description, words(d.set))
}

func snake(name string) string { return strings.ReplaceAll(words(name), " ", "_") }

// name returns the input or output for a property, clear of the names that are taken or refused.
func (p property) name() string {
	name := snake(p.Name)
	if name = name[:min(len(name), 34)]; slices.Contains(reserved, name) || slices.Contains(envelope, name) || generic.in(name) {
		name += "_value"
	}
	return name
}

func (d *drafter) inputs(properties []property, text string, optional func(property) bool) {
	for _, p := range properties {
		spec := cmp.Or(map[string]string{
			"Edm.Decimal": "decimal", "Edm.DateTimeOffset": "date", "Edm.Int32": "integer, max: 2147483647", "Edm.Int64": "integer, max: 9007199254740991",
		}[p.Type], text)
		if enum := p.enum(); enum == "NoYes" {
			spec = "boolean"
		} else if enum != "" {
			spec = d.enumSpec(enum)
		}
		if optional(p) {
			spec += ", optional: true"
		}
		if p.Name != d.company {
			if !d.hasInputs {
				d.hasInputs = true
				d.line("inputs:")
			}
			d.line("  %s: {type: %s}", p.name(), spec)
		}
	}
}

// enumSpec quotes the ERP's words, so that they cannot add to the declaration.
func (d *drafter) enumSpec(enum string) string {
	var members []string
	for _, m := range d.members[enum] {
		members = append(members, strconv.Quote(m))
	}
	if !odataName.MatchString(enum) {
		enum = strconv.Quote(enum)
	}
	return fmt.Sprintf("enum, enum: %s, values: [%s]", enum, strings.Join(members, ", "))
}

const (
	codeInput = "code, max: 20"
	textInput = "text, max: 40"
)

func always(property) bool { return true }
func never(property) bool  { return false }

func (d *drafter) target() {
	if d.line("%s:\n  entity: %s", d.Target, d.set); d.company != areaProperty {
		d.line("  company: %s", d.company)
	}
}

func (d *drafter) mapping(key string, properties []property) {
	d.line("  %s:", key)
	for _, p := range properties {
		if p.Name == d.company {
			d.line("    %s: $company", p.Name)
		} else {
			d.line("    %s: $%s", p.Name, p.name())
		}
	}
}

func (d *drafter) output(properties []property) {
	d.line("output:")
	for _, p := range properties {
		kind := map[string]string{"Edm.Decimal": "number", "Edm.DateTimeOffset": "date"}[p.Type]
		if p.enum() == "NoYes" {
			kind = "boolean"
		}
		if kind == "" || secret.in(p.Name) {
			d.line("  %s: %s", p.name(), p.Name)
		} else {
			d.line("  %s: {from: %s, type: %s}", p.name(), p.Name, kind)
		}
	}
}

func (d *drafter) lookup() {
	d.head("get_%s", "read", "Get one record of %s by its key.")
	d.inputs(d.keys, codeInput, never)
	d.target()
	d.mapping("where", d.keys)
	d.output(d.chosen(always))
}

func (d *drafter) search() {
	d.head("search_%s", "read", "Find records of %s.")
	d.inputs(d.keys, codeInput, always)
	d.target()
	d.mapping("where", d.keys)
	shown, order := slices.Clone(d.keys), []string{}
	for _, p := range d.keys {
		order = append(order, p.Name)
	}
	for _, p := range d.chosen(always) {
		if !slices.Contains(order, p.Name) {
			shown = append(shown, p)
		}
	}
	d.line("  order_by: [%s]", strings.Join(order, ", "))
	d.output(shown)
}

// writable leaves out what a declared write would be refused for.
func writable(term string) func(property) bool {
	return func(p property) bool {
		return !p.says(term, "false") && !bank.in(p.Name) && !phone.in(p.Name) && !owner.in(p.Name)
	}
}

func (d *drafter) create() {
	chosen := d.chosen(writable("AllowEditOnCreate"))
	d.head("propose_new_%s", "master_data", "Propose a new record of %s.")
	d.line("consequence: Creates the record in the ERP.")
	d.inputs(chosen, textInput, func(p property) bool { return !p.says("IsRequired", "true") })
	d.target()
	d.mapping("set", chosen)
	d.line("confirm:\n  marker: %s # Any free text property. Its first 17 characters go to the marker.", d.markerProperty())
	d.line("  number: %s # The key that the ERP assigns.", d.keys[len(d.keys)-1].Name)
}

func (d *drafter) markerProperty() string {
	for _, ending := range []string{"Reference", "Description", "Name", "Note", "Notes", "Text"} {
		for _, p := range d.entityType.Properties {
			if p.Type == "Edm.String" && strings.HasSuffix(p.Name, ending) && writable("AllowEditOnCreate")(p) && p.Name != d.keys[len(d.keys)-1].Name {
				return p.Name
			}
		}
	}
	return ""
}

func (d *drafter) update() {
	chosen := d.chosen(writable("AllowEdit"))
	d.head("propose_%s_change", "master_data", "Propose new values for a record of %s; what is omitted stays.")
	d.line("consequence: Replaces the values shown, on the record in the ERP.")
	d.inputs(d.keys, codeInput, never)
	d.inputs(chosen, textInput, always)
	d.target()
	d.mapping("key", d.keys)
	d.mapping("set", chosen)
	d.line("confirm: {read_back: true}")
}

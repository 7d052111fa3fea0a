package gate

import (
	"fmt"
	"slices"

	"countersign/internal/config"
	"countersign/internal/policy"
	"countersign/internal/tool"
)

// Offer is a tool with its input schema.
type Offer struct {
	*tool.Tool
	Input *tool.Validator
}

// OnFor reports whether a tenant has set the tool up and, if it writes, switched it on.
func (o *Offer) OnFor(t *config.Tenant) bool {
	return o.Unbound(&t.ERP) == "" && (o.Plan == nil || slices.Contains(t.WriteTools, o.Name))
}

// Toolbox is one tenant's tools, in a stable order.
type Toolbox []*Offer

// Find returns the tool of that name, or nil.
func (b Toolbox) Find(name string) *Offer {
	for _, o := range b {
		if o.Name == name {
			return o
		}
	}
	return nil
}

// Freezable returns, sorted, the names of the tools that a freeze can stop: those that reach the ERP.
func (b Toolbox) Freezable() (names []string) {
	for _, o := range b {
		if !o.Local {
			names = append(names, o.Name)
		}
	}
	slices.Sort(names)
	return names
}

// NewToolboxes gives each tenant the shared tools and its own, and checks what
// its configuration says of them.
func NewToolboxes(cfg *config.Config, shared []*tool.Tool, declared map[config.TenantID][]*tool.Tool) (map[config.TenantID]Toolbox, error) {
	common, err := Toolbox(nil).with(shared, cfg.Limits)
	if err != nil {
		return nil, err
	}
	boxes := map[config.TenantID]Toolbox{}
	for id, t := range cfg.Tenants {
		if boxes[id], err = common.with(declared[id], cfg.Limits); err == nil {
			err = boxes[id].check(t)
		}
		if err != nil {
			return nil, fmt.Errorf("tenant %s: %w", id, err)
		}
	}
	return boxes, nil
}

func (b Toolbox) with(tools []*tool.Tool, limits config.Limits) (Toolbox, error) {
	b = slices.Clip(b)
	for _, t := range tools {
		if b.Find(t.Name) != nil {
			return nil, fmt.Errorf("there are two tools named %s", t.Name)
		}
		input, err := tool.NewValidator(t, limits)
		if err != nil {
			return nil, err
		}
		b = append(b, &Offer{t, input})
	}
	return b, nil
}

// check refuses names that would silently do nothing, and waivers that go too far.
func (b Toolbox) check(t *config.Tenant) error {
	type use struct {
		key, name, want string
		fits            func(*Offer) bool
	}
	var uses []use
	add := func(key string, names []string, want string, fits func(*Offer) bool) {
		for _, name := range names {
			uses = append(uses, use{key, name, want, fits})
		}
	}
	writes := func(o *Offer) bool { return o.Plan != nil }
	add("write_tools", t.WriteTools, "a write tool", writes)
	add("erp.service_tools", t.ERP.ServiceTools, "a tool that can run as the service", func(o *Offer) bool { return !o.Local && !o.AsApprover })
	for _, rule := range t.ApprovalRules {
		add("the rule "+rule.Name, rule.Tools, "a write tool", writes)
		if rule.Waiver != "" {
			add("the waiver "+rule.Name, rule.Tools, "a draft: only draft tools can go without a second person", func(o *Offer) bool { return o.Effect == policy.Draft })
		}
	}
	for name := range t.MarkerFields {
		add("marker_fields", []string{name}, "a tool whose marker can be moved", func(o *Offer) bool { return o.Markable })
	}
	for _, u := range uses {
		if o := b.Find(u.name); o == nil {
			return fmt.Errorf("%s names %q, and there is no such tool", u.key, u.name)
		} else if !u.fits(o) {
			return fmt.Errorf("%s names %s, which is not %s", u.key, u.name, u.want)
		}
	}
	for operation := range t.ERP.Services {
		if !slices.ContainsFunc(b, func(o *Offer) bool { return slices.Contains(o.Services, operation) }) {
			return fmt.Errorf("erp.services names %q, which no tool calls", operation)
		}
	}
	return nil
}

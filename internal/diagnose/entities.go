package diagnose

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
)

// entities asks each entity set for one row with the properties that the tools
// use. That tries names and rights at once, and spares loading $metadata.
func (v visit) entities(ctx context.Context) {
	users, written := map[string][]string{}, map[string]bool{}
	for _, o := range v.tools {
		for _, set := range distinct(slices.Concat(o.Reads, o.Writes)) {
			users[set] = append(users[set], o.Name)
		}
		for _, set := range o.Writes {
			written[set] = true
		}
	}
	sound, count := true, 0
	for _, set := range slices.Sorted(maps.Keys(users)) {
		properties := v.properties(set)
		count += len(properties)
		err := v.probe(ctx, set, properties)
		if fault.Is(err, fault.Unavailable) {
			v.passed(v.subject, fmt.Errorf("%s, and the sets after it, could not be checked: %w", set, err), "Check again once the ERP answers.")
			return
		} else if err != nil {
			sound = false
			v.explain(ctx, set, join(users[set]), err)
		}
	}
	if sound {
		v.ok(v.subject, "%d tools find their %d entity sets readable, with all %d properties", len(v.tools), len(users), count)
	}
	if len(written) > 0 {
		v.warn(v.subject, "only a write can prove the right to write "+join(slices.Sorted(maps.Keys(written))), "Approve one small proposal of each write tool in a test environment.")
	}
}

// properties returns those of a set that any tool uses.
func (v visit) properties(set string) (all []string) {
	for _, o := range v.tools {
		all = append(all, needsOf(o).Properties[set]...)
	}
	return distinct(all)
}

func (v visit) probe(ctx context.Context, set string, properties []string, where ...dynamics.Condition) error {
	_, err := v.reader.Rows(ctx, dynamics.Query{Set: set, Select: properties, Where: where, Top: 1})
	return err
}

// explain finds out whether a probe failed on the right, the set or its properties.
func (v visit) explain(ctx context.Context, set, tools string, err error) {
	if fault.Is(err, fault.Forbidden) {
		v.fault(v.subject, fmt.Sprintf("this user has no right to read %s (needed by %s)", set, tools), "Give the user a role with read access to the data entity behind "+set+".")
		return
	}
	if err := v.probe(ctx, set, nil); err != nil {
		v.fault(v.subject, fmt.Sprintf("%s cannot be read (needed by %s): %v", set, tools, err),
			"Check the name against /data, that the entity is public and its configuration key on, and that any gateway passes it.")
		return
	}
	found := false
	for _, property := range v.properties(set) {
		if fault.Is(v.probe(ctx, set, []string{property}), fault.Internal) {
			found = true
			v.fault(v.subject, fmt.Sprintf("%s has no property %s (needed by %s)", set, property, v.needing(set, property)),
				"Correct the name in a declared tool; names are case-sensitive. For a built-in tool, restore the property on the entity.")
		}
	}
	if !found {
		v.passed(v.subject, err, "Check again; if it stays, the entity "+set+" fails in the ERP itself.")
	}
}

func (v visit) needing(set, property string) string {
	var names []string
	for _, o := range v.tools {
		if slices.Contains(needsOf(o).Properties[set], property) {
			names = append(names, o.Name)
		}
	}
	return join(names)
}

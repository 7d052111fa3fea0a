package catalog

import (
	"reflect"
	"strings"

	"countersign/internal/dynamics"
	"countersign/internal/money"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

// unchanged returns a check that q still gives rows, in every property that
// their type reads. So nothing can be shown to an approver and left unchecked.
func unchanged[T any](what string, q dynamics.Query, rows ...T) proposal.Check {
	expected := make([]dynamics.Fields, len(rows))
	for i, row := range rows {
		expected[i] = dynamics.Fields{}
		for field, value := range reflect.ValueOf(row).Fields() {
			switch property := field.Tag.Get("json"); v := value.Interface().(type) {
			case money.Decimal:
				expected[i][property] = dynamics.Number(v)
			case dynamics.Day:
				expected[i][property] = v.Value()
			case string, money.Currency:
				expected[i][property] = dynamics.Text(value.String())
			default:
				panic("catalog: no check for the type of " + property)
			}
		}
	}
	return tool.Expect(what, q, expected...)
}

// inState returns a check that the one record that q names by its first condition is in one of the states.
func inState(what string, q dynamics.Query, property, enum string, states ...string) proposal.Check {
	members := make([]dynamics.Value, len(states))
	for i, state := range states {
		members[i] = dynamics.Enum(enum, state)
	}
	key := q.Where[0]
	q.Where = []dynamics.Condition{key, dynamics.OneOf(property, members...)}
	return tool.Expect(what, q, dynamics.Fields{key.Property: key.Values[0]})
}

// columns returns a table's head. A label that starts with # is of a numeric column.
func columns(labels ...string) []proposal.Column {
	head := make([]proposal.Column, len(labels))
	for i, label := range labels {
		head[i].Label, head[i].Numeric = strings.CutPrefix(label, "#")
	}
	return head
}

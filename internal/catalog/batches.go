package catalog

import (
	"context"
	"slices"
	"strings"

	"countersign/internal/dynamics"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

// codesPerQuery keeps a filter's URL near 2 KB, which any gateway accepts.
const codesPerQuery = 25

// codeBatch is one query for several codes, with its answer in the ERP's order.
type codeBatch[T any] struct {
	query dynamics.Query
	rows  []T
}

// codeBatches hold the records that some codes name.
type codeBatches[T any] []codeBatch[T]

// readCodes returns the rows of q whose property is one of codes. It asks for
// many in a request and makes all requests at once, so no line costs a round trip.
func readCodes[T any](ctx context.Context, erp *dynamics.Reader, q dynamics.Query, property string, codes []string) (codeBatches[T], error) {
	var distinct []dynamics.Value
	seen := map[string]bool{}
	for _, code := range codes {
		if !seen[foldCode(code)] {
			distinct, seen[foldCode(code)] = append(distinct, dynamics.Text(code)), true
		}
	}
	var batches codeBatches[T]
	var reads []func(context.Context) error
	for values := range slices.Chunk(distinct, codesPerQuery) {
		i, part := len(batches), q
		part.Where = append(slices.Clone(q.Where), dynamics.OneOf(property, values...))
		part.OrderBy = append([]string{property}, q.OrderBy...)
		batches = append(batches, codeBatch[T]{query: part})
		reads = append(reads, func(ctx context.Context) (err error) {
			batches[i].rows, err = dynamics.List[T](ctx, erp, part)
			return err
		})
	}
	return batches, together(ctx, reads...)
}

// foldCode gives one spelling to the codes that F&O takes for the same.
func foldCode(code string) string { return strings.ToUpper(strings.TrimRight(code, " ")) }

func (bs codeBatches[T]) all() (rows []T) {
	for _, b := range bs {
		rows = append(rows, b.rows...)
	}
	return rows
}

// facts returns checks that each query still gives the same rows, as far as pinned lists them.
func (bs codeBatches[T]) facts(what string, pinned func(T) dynamics.Fields) (checks []proposal.Check) {
	for _, b := range bs {
		rows := make([]dynamics.Fields, len(b.rows))
		for i, row := range b.rows {
			rows[i] = pinned(row)
		}
		codes := b.query.Where[len(b.query.Where)-1].Values
		name := what + " " + codes[0].String()
		if len(codes) > 1 {
			name += " or another on these lines"
		}
		check := tool.Expect(name, b.query, rows...)
		if len(rows) == 0 {
			check.Query.Select = b.query.OrderBy
		}
		checks = append(checks, check)
	}
	return checks
}

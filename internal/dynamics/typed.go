package dynamics

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The most rows that one query may yield. Past them it fails; it is never cut short.
const (
	// MaxListRows bounds rows that are held in memory together.
	MaxListRows = 20_000
	// MaxScanRows bounds [Each].
	MaxScanRows = 500_000
)

// List returns the rows of every page as values of the struct T.
//
// T replaces the query's Select and Expand: each field's JSON name is a
// property. A field with the tag expand:"company" or expand:"shared" is a
// navigation instead, and holds a struct or a slice of structs; see [Expand].
func List[T any](ctx context.Context, r *Reader, q Query) ([]T, error) {
	return collect[T](ctx, r, selecting[T](q))
}

// One is like [List] for a query by key. It returns nil if there is no such row.
func One[T any](ctx context.Context, r *Reader, q Query) (*T, error) {
	rows, err := List[T](ctx, r, q)
	switch {
	case err != nil || len(rows) == 0:
		return nil, err
	case len(rows) > 1:
		return nil, misconfigured("The ERP returned %d rows of %s for one key.", len(rows), q.Set)
	default:
		return &rows[0], nil
	}
}

// Each is like [List], but holds only one page at a time. If it returns an
// error, what visit has seen is incomplete and must be thrown away.
func Each[T any](ctx context.Context, r *Reader, q Query, visit func(T)) error {
	return r.scan(ctx, selecting[T](q), MaxScanRows, decoding(q, visit))
}

func collect[T any](ctx context.Context, r *Reader, q Query) ([]T, error) {
	var rows []T
	read, size := decoding(q, func(row T) { rows = append(rows, row) }), 0
	err := r.scan(ctx, q, MaxListRows, func(raw jsontext.Value) error {
		if size += len(raw); size > MaxReplyBytes {
			return unreachable(errTooLarge)
		}
		return read(raw)
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// decoding returns a function that decodes a row of q's, and hands it to visit.
func decoding[T any](q Query, visit func(T)) func(jsontext.Value) error {
	row := new(T)
	return func(raw jsontext.Value) error {
		var zero T
		*row = zero
		err := json.Unmarshal(raw, row)
		if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
			// The error itself is left out, since it quotes the value.
			return misconfigured("The ERP sent an unexpected value for %s in %s.", mismatch.JSONPointer.LastToken(), q.Set)
		}
		if err == nil {
			visit(*row)
		}
		return err
	}
}

// selections holds, for each row type, a Query with only Select and Expand set.
var selections sync.Map

func selecting[T any](q Query) Query {
	t := reflect.TypeFor[T]()
	selection, ok := selections.Load(t)
	if !ok {
		selection, _ = selections.LoadOrStore(t, selectionOf(t))
	}
	q.Select, q.Expand = selection.(*Query).Select, selection.(*Query).Expand
	return q
}

func selectionOf(t reflect.Type) *Query {
	var q Query
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || !field.IsExported() || name == "-" {
			continue
		}
		if name == "" {
			name = field.Name
		}
		owner, expanded := field.Tag.Lookup("expand")
		if !expanded {
			q.Select = append(q.Select, name)
			continue
		}
		related := field.Type
		if related.Kind() == reflect.Slice {
			related = related.Elem()
		}
		q.Expand = append(q.Expand, Expand{Navigation: name, Select: selectionOf(related).Select, Shared: owner == "shared"})
	}
	return &q
}

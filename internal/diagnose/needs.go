package diagnose

import (
	_ "embed"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
	"countersign/internal/gate"
)

// Needs is what one tool asks of the ERP's schema.
type Needs struct {
	// Properties lists, by entity set, those that it selects, filters by or sends.
	Properties map[string][]string `json:"properties"`
	// Marker is where it stamps a marker that the tenant can move.
	Marker Field `json:"marker,omitzero"`
}

// Field is one property of an entity set.
type Field struct {
	Set      string `json:"set"`
	Property string `json:"property"`
}

// needsJSON is recorded from the built-in tools' real requests and plans by
// `go test ./e2e -run Catalogue -update`. That test fails while it is out of date.
//
//go:embed needs.json
var needsJSON []byte

var recorded = sync.OnceValue(func() (needs map[string]Needs) {
	if err := json.Unmarshal(needsJSON, &needs); err != nil {
		panic("diagnose: needs.json: " + err.Error())
	}
	return needs
})

func needsOf(o *gate.Offer) Needs {
	if uses := o.Declared; uses != nil {
		return Needs{uses.Properties, Field{uses.MarkerSet, uses.MarkerProperty}}
	}
	return recorded()[o.Name]
}

// offered returns the tools through which a tenant's callers can reach the ERP.
func (c *checker) offered(t *config.Tenant) gate.Toolbox {
	return slices.DeleteFunc(slices.Clone(c.tools[t.ID]), func(o *gate.Offer) bool { return o.Local || !o.OnFor(t) })
}

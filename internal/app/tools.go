package app

import (
	"maps"
	"slices"

	"countersign/internal/catalog"
	"countersign/internal/config"
	"countersign/internal/declared"
	"countersign/internal/gate"
	"countersign/internal/proposal"
	"countersign/internal/tool"
)

// Tools returns the built-in tools, and each tenant's declared ones. Of book it
// uses only the configuration, until a tool is called.
func Tools(book *proposal.Book) ([]*tool.Tool, map[config.TenantID][]*tool.Tool, error) {
	own := map[config.TenantID][]*tool.Tool{}
	for _, id := range slices.Sorted(maps.Keys(book.Config.Tenants)) {
		var err error
		if own[id], err = declared.Load(book.Config.Tenants[id]); err != nil {
			return nil, nil, err
		}
	}
	return append(catalog.ERPTools(), catalog.LocalTools(book)...), own, nil
}

// Toolboxes returns each tenant's tools, for commands that only look at them.
func Toolboxes(cfg *config.Config) (map[config.TenantID]gate.Toolbox, error) {
	shared, declared, err := Tools(&proposal.Book{Config: cfg})
	if err != nil {
		return nil, err
	}
	return gate.NewToolboxes(cfg, shared, declared)
}

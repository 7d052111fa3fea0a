package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/money"
	"countersign/internal/tool"
)

const firstLocationsShown = 10

func checkInventoryAvailability() *tool.Tool {
	return tool.Read(tool.Info{
		Name: "check_inventory_availability", Title: "Inventory availability", Version: "1", Area: "inventory",
		Description: "Check how much of an item is in stock and free to use, by warehouse, and whether that covers a quantity. Read-only: reserves nothing.",
		Reads:       []string{releasedProducts, stockByWarehouse, sites, warehouses},
	}, readAvailability)
}

type availabilityArguments struct {
	Item      string         `json:"item_number" is:"code" doc:"The item's number."`
	Site      string         `json:"site,omitzero" is:"code,max=20" doc:"Count only this site."`
	Warehouse string         `json:"warehouse,omitzero" is:"code,max=20" doc:"Count only this warehouse."`
	Quantity  *money.Decimal `json:"quantity,omitzero" is:"quantity" doc:"The quantity needed, in the item's inventory unit."`
	tool.Paging
}

type availability struct {
	Company     config.CompanyID `json:"company"`
	Item        string           `json:"item_number"`
	Name        string           `json:"name,omitempty"`
	Unit        string           `json:"unit"`
	OnHand      money.Decimal    `json:"on_hand"`
	Available   money.Decimal    `json:"available" doc:"On hand and not reserved."`
	Incoming    money.Decimal    `json:"incoming" doc:"Ordered and not yet received."`
	Projected   money.Decimal    `json:"projected" doc:"Available once all open receipts and issues are done."`
	Sufficient  *bool            `json:"sufficient,omitzero" doc:"Whether available covers the quantity asked."`
	Shortfall   *money.Decimal   `json:"shortfall,omitzero"`
	AllVariants bool             `json:"all_variants,omitzero" doc:"The item has variants, such as sizes, and the figures add them up."`
	Locations   []location       `json:"locations" doc:"Most available first."`
	tool.Rest
}

type location struct {
	Site      string        `json:"site"`
	Warehouse string        `json:"warehouse"`
	OnHand    money.Decimal `json:"on_hand"`
	Available money.Decimal `json:"available"`
}

type stockedItemRow struct {
	Number  string `json:"ItemNumber"`
	Name    string `json:"SearchName"`
	Unit    string `json:"InventoryUnitSymbol"`
	Subtype string `json:"ProductSubType"`
}

type stockRow struct {
	Name      string        `json:"ProductName"`
	Site      string        `json:"InventorySiteId"`
	Warehouse string        `json:"InventoryWarehouseId"`
	OnHand    money.Decimal `json:"OnHandQuantity"`
	Available money.Decimal `json:"AvailableOnHandQuantity"`
	Incoming  money.Decimal `json:"OrderedQuantity"`
	Projected money.Decimal `json:"TotalAvailableQuantity"`
}

type siteRow struct {
	ID string `json:"SiteId"`
}

type warehouseRow struct {
	Site string `json:"OperationalSiteId"`
}

func readAvailability(ctx context.Context, env *tool.Env, in availabilityArguments) (*availability, error) {
	out := &availability{Company: env.Company.ID}
	var item *stockedItemRow
	err := together(ctx,
		func(ctx context.Context) (err error) {
			item, err = find[stockedItemRow](ctx, env, "Item", lookup(env, releasedProducts, "ItemNumber", in.Item))
			return err
		},
		func(ctx context.Context) error { return in.checkPlace(ctx, env) },
		func(ctx context.Context) error { return out.count(ctx, env, in.stockQuery(env), in.Paging) },
	)
	if err != nil {
		return nil, err
	}
	out.Item, out.Name, out.Unit = item.Number, cmp.Or(out.Name, item.Name), item.Unit
	out.AllVariants = item.Subtype == productMaster
	if in.Quantity != nil {
		shortfall := in.Quantity.Sub(out.Available)
		if out.Sufficient = new(shortfall.Sign() <= 0); !*out.Sufficient {
			out.Shortfall = &shortfall
		}
	}
	return out, nil
}

// checkPlace keeps a mistyped site or warehouse from reading as "none in stock".
func (in availabilityArguments) checkPlace(ctx context.Context, env *tool.Env) error {
	switch {
	case in.Warehouse != "":
		warehouse, err := find[warehouseRow](ctx, env, "Warehouse", lookup(env, warehouses, "WarehouseId", in.Warehouse))
		if err == nil && in.Site != "" && !dynamics.SameText(warehouse.Site, in.Site) {
			return fault.Invalid(fault.Field{Name: "site", Problem: "is not the site of that warehouse, which is at site " + warehouse.Site})
		}
		return err
	case in.Site != "":
		_, err := find[siteRow](ctx, env, "Site", lookup(env, sites, "SiteId", in.Site))
		return err
	default:
		return nil
	}
}

func (in availabilityArguments) stockQuery(env *tool.Env) dynamics.Query {
	q := lookup(env, stockByWarehouse, "ItemNumber", in.Item)
	q.OrderBy = []string{
		"InventorySiteId", "InventoryWarehouseId",
		"ProductColorId", "ProductConfigurationId", "ProductSizeId", "ProductStyleId", "ProductVersionId",
	}
	if in.Site != "" {
		q.Where = append(q.Where, is("InventorySiteId", in.Site))
	}
	if in.Warehouse != "" {
		q.Where = append(q.Where, is("InventoryWarehouseId", in.Warehouse))
	}
	return q
}

// count adds up the stock, which F&O holds in a row for each variant and warehouse.
func (a *availability) count(ctx context.Context, env *tool.Env, q dynamics.Query, p tool.Paging) error {
	places := map[[2]string]location{}
	err := dynamics.Each(ctx, env.ERP, q, func(row stockRow) {
		a.Name = cmp.Or(a.Name, row.Name)
		a.OnHand, a.Available = a.OnHand.Add(row.OnHand), a.Available.Add(row.Available)
		a.Incoming, a.Projected = a.Incoming.Add(row.Incoming), a.Projected.Add(row.Projected)
		key := [2]string{row.Site, row.Warehouse}
		places[key] = location{
			Site: row.Site, Warehouse: row.Warehouse,
			OnHand: places[key].OnHand.Add(row.OnHand), Available: places[key].Available.Add(row.Available),
		}
	})
	if err != nil {
		return err
	}
	all := slices.SortedFunc(maps.Values(places), func(x, y location) int {
		return cmp.Or(y.Available.Cmp(x.Available), cmp.Compare(x.Site, y.Site), cmp.Compare(x.Warehouse, y.Warehouse))
	})
	a.Locations, a.Rest, err = tool.Page(p, all, firstLocationsShown, func(l location) string { return l.Site + "/" + l.Warehouse })
	return err
}

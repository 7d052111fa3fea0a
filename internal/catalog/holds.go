package catalog

import (
	"countersign/internal/dynamics"
	"countersign/internal/tool"
)

const noHold = "none"

// vendorHold is the part of a vendor's row that says what it is held for.
type vendorHold struct {
	Status  string       `json:"OnHoldStatus"`
	Release dynamics.Day `json:"VendorHoldReleaseDate"`
}

// blocks names what the hold blocks today. F&O keeps the status after the
// release date has passed, and "Never" exempts a vendor from holds.
func (h vendorHold) blocks(env *tool.Env) string {
	if h.Status == "No" || h.Status == "Never" || h.Release != "" && h.Release < today(env) {
		return noHold
	}
	return word(h.Status)
}

// customerBlocks names what a customer's hold blocks. Unlike a vendor's, it has no release date.
func customerBlocks(env *tool.Env, status string) string {
	return vendorHold{Status: status}.blocks(env)
}

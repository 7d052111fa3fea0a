// Package diagnose explains what is wrong with a set-up, and how to put it right.
//
// It asks with the server's own clients, so what passes here passes there. It
// holds only a [dynamics.Reader], opens no SQLite file and records nothing, so it
// is safe beside a running server. For the same reason it cannot prove a right
// to write, and says so. A step whose premise has failed is left out, so that one
// mistake does not bury itself in findings.
package diagnose

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/gate"
	"countersign/internal/identity"
	"countersign/internal/policy"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK Level = "ok"
	// Warning is for what may be intended, or could not be checked.
	Warning Level = "warn"
	Fault   Level = "FAULT"
)

// Finding is the outcome of one check. Unless it is [OK] it has a fix.
type Finding struct {
	Level              Level
	Subject, Text, Fix string
}

// String lays the finding out for a terminal, which outside text must not control.
func (f Finding) String() string {
	plain := func(text string) string { return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ") }
	line := fmt.Sprintf("%-5s  %s: %s", f.Level, f.Subject, plain(f.Text))
	if f.Fix != "" {
		line += "\n       Fix: " + plain(f.Fix)
	}
	return line
}

// Options say how far [Run] goes.
type Options struct {
	// Live allows it to ask the identity provider, the ERP and the database.
	Live bool
	// Token, if set, is explained, and is the user that the ERP is asked as.
	Token  string
	Now    func() time.Time
	Report func(Finding)
}

type checker struct {
	Options
	cfg    *config.Config
	policy *policy.Policy
	tools  map[config.TenantID]gate.Toolbox
	out    *app.Outside
}

// Run checks a configuration that has loaded.
func Run(ctx context.Context, cfg *config.Config, o Options) {
	c := &checker{Options: o, cfg: cfg}
	if !c.files() {
		if o.Live || o.Token != "" {
			c.warn("network", "nothing was asked of other systems", "Correct the faults above, and check again.")
		}
		return
	}
	var caller *identity.Caller
	if o.Token != "" {
		caller = c.token(ctx)
	}
	if !o.Live {
		return
	}
	c.database(ctx)
	c.authorizationServers(ctx)
	for _, t := range c.tenants() {
		c.directory(ctx, t)
		c.erp(ctx, t, caller)
	}
}

func (c *checker) tenants() (tenants []*config.Tenant) {
	for _, id := range slices.Sorted(maps.Keys(c.cfg.Tenants)) {
		tenants = append(tenants, c.cfg.Tenants[id])
	}
	return tenants
}

func (c *checker) ok(subject, format string, args ...any) {
	c.Report(Finding{OK, subject, fmt.Sprintf(format, args...), ""})
}

func (c *checker) warn(subject, text, fix string) { c.Report(Finding{Warning, subject, text, fix}) }

func (c *checker) fault(subject, text, fix string) { c.Report(Finding{Fault, subject, text, fix}) }

// passed reports err, if there is one, with the fix for its cause where that is known.
func (c *checker) passed(subject string, err error, fix string) bool {
	if err != nil {
		c.fault(subject, err.Error(), remedy(err, fix))
	}
	return err == nil
}

func about(t *config.Tenant, what string) string { return string(t.ID) + " " + what }

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func join[T ~string](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, ", ")
}

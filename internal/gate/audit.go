package gate

import (
	"context"
	"fmt"
	"io"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/evidence"
	"countersign/internal/fault"
	"countersign/internal/policy"
)

// MayAudit reports whether who may read the log of some company.
func (g *Gate) MayAudit(who *Person) bool {
	_, _, err := g.audited(who)
	return err == nil
}

// audited returns the companies whose records who may read.
func (g *Gate) audited(who *Person) (companies []config.CompanyID, verdict audit.Policy, err error) {
	ask := func(company config.CompanyID) (audit.Policy, error) {
		return g.book.Policy.Decide(policy.Request{
			Tenant: who.Tenant, Principal: who.Principal, Action: policy.Audit, Company: company, Tool: policy.Tool{Name: "countersign", Effect: policy.Read},
		})
	}
	for _, company := range policy.Companies(who.Tenant, who.Principal) {
		if allowed, err := ask(company); err == nil {
			companies, verdict = append(companies, company), allowed
		}
	}
	if len(companies) == 0 {
		verdict, err = ask(policy.DefaultCompany(who.Tenant, who.Principal))
	}
	return companies, verdict, err
}

// readLog is [disclose] for auditors alone. read is given their companies, or nil if
// they have all of them: then they also see calls that named a company which does not exist.
func readLog[T any](ctx context.Context, g *Gate, who *Person, event, what string, read func([]config.CompanyID) (T, error)) (T, error) {
	r := who.recordOf(event, what)
	return disclose(ctx, g, who, r, func() (none T, _ error) {
		companies, verdict, err := g.audited(who)
		if r.Policy = &verdict; err != nil {
			return none, err
		}
		if len(companies) == len(who.Tenant.Companies) {
			companies = nil
		}
		return read(companies)
	})
}

// AuditPage is one page of a search, the newest first.
type AuditPage struct {
	Rows []evidence.Row
	More bool
	// Companies are those that the reader is limited to, if any.
	Companies []config.CompanyID
}

const auditPageSize = 50

// SearchAudit returns the records that match q and that who may read.
func (g *Gate) SearchAudit(ctx context.Context, who *Person, q audit.Query) (AuditPage, error) {
	return readLog(ctx, g, who, "audit.search", q.String(), func(companies []config.CompanyID) (AuditPage, error) {
		q.Companies = companies
		found, err := g.book.Log.Search(ctx, who.Tenant.ID, q, auditPageSize+1)
		page := AuditPage{More: len(found) > auditPageSize, Companies: companies}
		for _, e := range found[:min(len(found), auditPageSize)] {
			page.Rows = append(page.Rows, evidence.RowOf(e))
		}
		return page, err
	})
}

// AuditChain returns every record of the action that record seq is part of.
func (g *Gate) AuditChain(ctx context.Context, who *Person, seq int64) (*evidence.Chain, error) {
	return readLog(ctx, g, who, "audit.chain", fmt.Sprint("Record ", seq), func(companies []config.CompanyID) (*evidence.Chain, error) {
		return evidence.ChainOf(ctx, g.book, who.Tenant.ID, companies, seq)
	})
}

// AuditPack returns an evidence pack, of who's companies only.
func (g *Gate) AuditPack(ctx context.Context, who *Person, scope evidence.Scope) ([]byte, error) {
	return readLog(ctx, g, who, "audit.pack", clip(scope.String()), func(companies []config.CompanyID) ([]byte, error) {
		scope.Companies = companies
		return evidence.Pack(ctx, g.book, evidence.Order{Tenant: who.Tenant.ID, Scope: scope, By: who.Principal.Label()})
	})
}

// ExportFormat is a form in which records leave.
type ExportFormat string

// The formats. Only the whole log can be verified.
const (
	csvRecords  ExportFormat = "records.csv"
	jsonRecords ExportFormat = "records.jsonl"
	wholeLog    ExportFormat = "log.jsonl"
)

// ExportAudit records an export, and returns the function that writes it.
func (g *Gate) ExportAudit(ctx context.Context, who *Person, format ExportFormat, q audit.Query) (func(io.Writer) error, error) {
	log, tenant := g.book.Log, who.Tenant.ID
	write, known := map[ExportFormat]func(io.Writer) error{
		csvRecords:  func(w io.Writer) error { return evidence.WriteCSV(ctx, log, tenant, q, w) },
		jsonRecords: func(w io.Writer) error { return evidence.WriteLines(ctx, log, tenant, q, w) },
		wholeLog:    func(w io.Writer) error { return log.Export(ctx, tenant, w) },
	}[format]
	if format == wholeLog {
		q = audit.Query{}
	}
	return readLog(ctx, g, who, "audit.export", clip(string(format))+": "+q.String(), func(companies []config.CompanyID) (func(io.Writer) error, error) {
		switch q.Companies = companies; {
		case !known:
			return nil, fault.New(fault.NotFound, "There is no such export.")
		case format == wholeLog && companies != nil:
			return nil, fault.New(fault.Forbidden, "The whole log is for auditors of every company. Export a search, or make an evidence pack.")
		}
		return write, nil
	})
}

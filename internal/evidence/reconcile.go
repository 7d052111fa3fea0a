package evidence

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
	"countersign/internal/policy"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

// Reconciliation compares a tenant's proposals with its ERP, both ways.
type Reconciliation struct {
	// Proposals counts the committed ones that were read back, and Documents those found by marker.
	Proposals, Documents int
	Mismatches           []Finding
	// Notes are differences that are no fault.
	Notes []Finding

	tenant *config.Tenant
	erp    *dynamics.Reader
}

// Reconcile reads back the proposals made in [since, until), and looks for every
// marker in the ERP, of whatever date. It writes nothing.
func Reconcile(ctx context.Context, b *proposal.Book, t *config.Tenant, erp *dynamics.Reader, since, until time.Time) (*Reconciliation, error) {
	r, all := &Reconciliation{tenant: t, erp: erp}, store.ProposalFilter{Limit: math.MaxInt32}
	listed, err := b.List(ctx, t.ID, all)
	if err != nil {
		return nil, err
	}
	where, changed := places(t), map[string]bool{}
	slices.SortStableFunc(listed, func(a, b *proposal.Proposal) int { return b.Progress.EndedAt.Compare(a.Progress.EndedAt) })
	for _, heading := range listed {
		p, err := b.Get(ctx, t.ID, heading.ID) // A list has no plans.
		if err != nil {
			return nil, err
		}
		addPlaces(where, p)
		superseded := p.State == proposal.Committed && supersedes(changed, p)
		if p.CreatedAt.Before(since) || !until.IsZero() && !p.CreatedAt.Before(until) {
			continue
		}
		if err := r.examine(ctx, p, superseded); err != nil {
			return nil, fmt.Errorf("read back proposal %s: %w", p.ID, err)
		}
	}
	documents, err := r.marked(ctx, where)
	if err != nil {
		return nil, err
	}
	// Again, so that what was sent meanwhile does not pass for a stranger.
	if listed, err = b.List(ctx, t.ID, all); err != nil {
		return nil, err
	}
	r.match(documents, listed)
	return r, r.againstLog(ctx, b, since, until)
}

// againstLog finds what the log shows as committed and the table of proposals,
// which nothing protects from deletion, does not.
func (r *Reconciliation) againstLog(ctx context.Context, b *proposal.Book, since, until time.Time) error {
	return b.Log.Each(ctx, r.tenant.ID, audit.Query{Event: "proposal.committed", Since: since, Until: until}, func(e audit.Entry) error {
		p, err := b.Get(ctx, r.tenant.ID, e.Proposal.ID)
		if fault.Is(err, fault.NotFound) || err == nil && p.State != proposal.Committed {
			r.mismatch("lost proposal", e.Proposal.ID, fmt.Sprintf("record %d shows it committed, and the database does not", e.Seq))
			return nil
		}
		return err
	})
}

func (r *Reconciliation) examine(ctx context.Context, p *proposal.Proposal, superseded bool) error {
	switch {
	case p.Damage != "":
		r.mismatch("damaged proposal", p.ID, p.Damage)
	case p.State == proposal.Partial || p.State == proposal.Unknown:
		r.Notes = append(r.Notes, Finding{string(p.State), p.ID, p.Progress.Outcome.Message})
	case p.State != proposal.Committed:
	case superseded:
		r.Notes = append(r.Notes, Finding{"superseded", p.ID, "a later proposal changed the same values"})
	case p.ERPURL != r.tenant.ERP.URL:
		r.Notes = append(r.Notes, Finding{"not checked", p.ID, "it was sent to " + p.ERPURL})
	default:
		return r.readBack(ctx, p)
	}
	return nil
}

func (r *Reconciliation) mismatch(kind, subject, detail string) {
	r.Mismatches = append(r.Mismatches, Finding{kind, subject, detail})
}

// supersedes notes the record that p changes, and reports whether it was noted before.
func supersedes(changed map[string]bool, p *proposal.Proposal) bool {
	if p.Effect != policy.MasterData || len(p.Plan.Steps) != 1 || len(p.Plan.Steps[0].Changes) != 1 {
		return false
	}
	c := p.Plan.Steps[0].Changes[0]
	record, _ := json.Marshal(dynamics.Change{Set: c.Set, Company: c.Company, Key: c.Key}) // It was decoded from JSON.
	all := len(c.Key) > 0
	for property := range c.Body {
		all = all && changed[string(record)+property]
		changed[string(record)+property] = true
	}
	return all
}

// readBack compares each step's evidence with the signed rows.
func (r *Reconciliation) readBack(ctx context.Context, p *proposal.Proposal) error {
	r.Proposals++
	keys := dynamics.Keys{}
	for _, step := range p.Plan.Steps {
		rows, err := r.erp.Rows(ctx, step.Evidence.Query.Bind(keys))
		if err != nil {
			return err
		}
		if step.Assigns != "" && len(rows) > 0 {
			if keys[step.Assigns], err = rows[0].Value(step.Assigns); err != nil {
				return err
			}
		}
		switch f := (Finding{"not as signed", strings.TrimSpace(p.ID + " " + p.Progress.Outcome.DocumentNumber), differences(step.Evidence, keys, rows)}); {
		case f.Detail == "":
		case step.Unmarked && p.Effect == policy.Submit:
			// Its evidence is a workflow status, which is meant to move on.
			f.Kind = "moved on"
			r.Notes = append(r.Notes, f)
		case len(rows) == 0 && !step.Unmarked:
			r.mismatch("missing from the ERP", f.Subject, f.Detail)
			return nil
		default:
			r.Mismatches = append(r.Mismatches, f)
		}
	}
	return nil
}

func differences(c proposal.Check, keys dynamics.Keys, rows []dynamics.Row) string {
	if len(rows) != len(c.Rows) {
		return fmt.Sprintf("%s: the ERP has %d records where %d were signed", c.What, len(rows), len(c.Rows))
	}
	for i, row := range rows {
		if found := row.Differences(c.Rows[i].Bind(keys)); len(found) > 0 && c.Private {
			return c.What + " has other values than the signed ones"
		} else if len(found) > 0 {
			return fmt.Sprintf("%s, record %d: %s", c.What, i+1, strings.Join(found, "; "))
		}
	}
	return ""
}

// place is where documents carry a marker.
type place struct {
	set, key, property string
	company            config.CompanyID
	companyProperty    string
}

// stamps says where each tool that makes a document puts its marker. Proposals say
// so too, but a document must be found even if every proposal is gone.
var stamps = map[string]place{
	"propose_purchase_order":       {set: "PurchaseOrderHeadersV2", key: "PurchaseOrderNumber", property: "VendorOrderReference"},
	"propose_journal_entry":        {set: "LedgerJournalHeaders", key: "JournalBatchNumber", property: "Description"},
	"propose_invoice_cancellation": {set: "SalesInvoiceHeadersV2", key: "InvoiceNumber", property: "CustomersOrderReference"},
	sharedTool:                     {set: "PurchaseRequisitionHeaders", key: "RequisitionNumber", property: "RequisitionName"},
}

// sharedTool makes documents that belong to no company.
const sharedTool = "prepare_purchase_requisition"

func places(t *config.Tenant) map[place]bool {
	found := map[place]bool{}
	for _, tool := range t.WriteTools {
		for company := range t.Companies {
			if at, ok := stamps[tool]; ok {
				if at.property = cmp.Or(t.MarkerFields[tool], at.property); tool != sharedTool {
					at.company = company
				}
				found[at] = true
			}
		}
	}
	return found
}

// addPlaces notes the entity sets that p stamps. A REST API cannot be searched by marker.
func addPlaces(found map[place]bool, p *proposal.Proposal) {
	for _, step := range p.Plan.Steps {
		q := step.Evidence.Query
		for _, c := range q.Where {
			if q.Call == nil && step.Assigns != "" && len(c.Values) == 1 && c.Values[0].String() == p.Plan.Marker {
				found[place{q.Set, step.Assigns, c.Property, q.Company, q.CompanyProperty}] = true
			}
		}
	}
}

// markerPattern matches what [proposal.NewMarker] makes.
var markerPattern = regexp.MustCompile(`^CS[A-Z2-7]{14}\b`)

type document struct {
	place
	number, marker string
}

func (r *Reconciliation) marked(ctx context.Context, where map[place]bool) (found []document, _ error) {
	for _, at := range slices.SortedFunc(maps.Keys(where), func(a, b place) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		rows, err := r.erp.Rows(ctx, dynamics.Query{
			Set: at.set, Company: at.company, CompanyProperty: at.companyProperty, Select: []string{at.key, at.property}, OrderBy: []string{at.key},
			Where: []dynamics.Condition{dynamics.StartsWith(at.property, "CS")},
		})
		if err != nil {
			return nil, fmt.Errorf("look for markers in %s: %w", at.set, err)
		}
		for _, row := range rows {
			number, numberErr := row.Value(at.key)
			text, err := row.Value(at.property)
			if err := cmp.Or(numberErr, err); err != nil {
				return nil, err
			}
			if marker := markerPattern.FindString(strings.ToUpper(text.String())); marker != "" {
				found = append(found, document{at, number.String(), marker})
			}
		}
	}
	return found, nil
}

// match finds each document's proposal.
func (r *Reconciliation) match(documents []document, proposals []*proposal.Proposal) {
	byMarker := map[string]*proposal.Proposal{}
	for _, p := range proposals {
		byMarker[p.Plan.Marker] = p
	}
	r.Documents = len(documents)
	for _, d := range documents {
		name := strings.Join(strings.Fields(fmt.Sprintf("%s %s %s", d.set, d.company, d.number)), " ")
		switch p := byMarker[d.marker]; {
		case p == nil:
			r.mismatch("no proposal", name, "it carries the marker "+d.marker+", which no proposal has")
		case p.State == proposal.Executing || p.State == proposal.Unknown:
		case p.State != proposal.Committed && p.State != proposal.Partial:
			r.mismatch("not committed", name, fmt.Sprintf("it carries the marker of proposal %s, which is %s", p.ID, p.State))
		case d.company != "" && d.company != p.Company || !dynamics.SameText(d.number, p.Progress.Outcome.DocumentNumber):
			r.mismatch("another document", name, fmt.Sprintf("it carries the marker of proposal %s, which made %s in %s", p.ID, p.Progress.Outcome.DocumentNumber, p.Company))
		}
	}
}

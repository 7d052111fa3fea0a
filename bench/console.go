package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"countersign/internal/agent"
	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

const pageBudget = 50 * time.Millisecond

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "console", Short: "Time the console's pages over a large store of proposals", Args: cobra.NoArgs}
	ended := cmd.Flags().Int("proposals", 100_000, "how many ended proposals to store beside the open ones")
	views := cmd.Flags().Int("views", 40, "how often to ask for each page")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *ended < 1 || *views < 1 {
			return errors.New("--proposals and --views must be above zero")
		}
		return withLab(cmd.Context(), func(l *lab) error {
			o, err := l.openOffice(cmd.Context())
			if err == nil {
				err = o.fill(cmd.Context(), *ended)
			}
			if err != nil {
				return err
			}
			cmd.Printf("%d ended and %d open proposals, SQLite, %d views of each page\n%s\n\n", *ended, o.open, *views, newReport(0, 0).Machine)
			return o.report(cmd.Context(), cmd.OutOrStdout(), *views)
		})
	}
	return cmd
}

// office is a running `countersign demo`. Its console is that of `serve`, with a bar for switching persona.
type office struct {
	*process
	folder demo.Folder
	clerk  agent.Client
	book   *proposal.Book
	open   int
	// ids name one proposal of each kind.
	ids map[string]string
	// people sign in before the store is filled, so that a first view finds nothing cached.
	people map[string]*demo.Visitor
}

func (l *lab) openOffice(ctx context.Context) (*office, error) {
	binary, buildErr := l.build(ctx, product)
	addr, err := freeAddress(ctx)
	if err := errors.Join(buildErr, err); err != nil {
		return nil, err
	}
	dir := filepath.Join(l.dir, "demo")
	o := &office{folder: demo.Folder(dir), ids: map[string]string{}, people: map[string]*demo.Visitor{}}
	if o.process, err = l.start(ctx, addr, nil, binary, "demo", "--listen", addr, "--data", dir); err != nil {
		return nil, err
	}
	info, err := o.folder.Info()
	for giveUp := time.Now().Add(time.Minute); err != nil; info, err = o.folder.Info() {
		if time.Sleep(100 * time.Millisecond); time.Now().After(giveUp) || ctx.Err() != nil {
			return nil, err
		}
	}
	o.clerk = agent.Client{URL: info.MCPURL, Token: info.Tenants["acme"].Tokens["clerk"]}
	cfg, err := config.Load(filepath.Join(dir, "countersign.yaml"))
	if err == nil {
		o.book, err = app.OpenBook(ctx, cfg)
	}
	if err == nil {
		l.cleanups = append(l.cleanups, func() { _ = o.book.DB.Close() }) // The folder is about to go.
	}
	return o, err
}

// specimen is a kind of proposal. One is made through the tool, and the rest are copies of it.
type specimen struct {
	name, tool, arguments string
	// signed ones have a controller's approval, which is enough for a small order only.
	signed bool
	copies int
}

func specimens(ended int) []specimen {
	lines := func(n int, line string) string { return strings.Join(slices.Repeat([]string{line}, n), ",") }
	order := func(n, quantity int) string {
		line := fmt.Sprintf(`{"item_number":"A0001","quantity":%d,"unit_price":"40"}`, quantity)
		return fmt.Sprintf(`{"vendor_account":"V-1002","total_amount":"%d","lines":[%s]}`, n*quantity*40, lines(n, line))
	}
	journal := fmt.Sprintf(`{"date":%q,"description":"Allocation","lines":[%s]}`, time.Now().UTC().Format(time.DateOnly),
		lines(500, `{"account":"600120","debit":"12.50","text":"Share of the month's rent"},{"account":"110110","credit":"12.50"}`))
	return []specimen{
		{"done", "propose_purchase_order", order(1, 1), true, ended - 1},
		{"3 lines", "propose_purchase_order", order(3, 2), false, 59},
		{"half signed", "propose_purchase_order", order(3, 100), true, 29},
		{"bank change", config.BankChangeTool, `{"vendor_account":"V-1001","bank_account_id":"MAIN","iban":"GB82WEST12345698765432"}`, false, 9},
		{"200 lines", "propose_purchase_order", order(200, 1), false, 14},
		{"1,000 lines", "propose_journal_entry", journal, false, 4},
	}
}

func (o *office) fill(ctx context.Context, ended int) (err error) {
	for _, role := range []string{"clerk", "manager", "controller", "operator"} {
		if o.people[role], err = o.folder.Visit(ctx, "acme", role); err != nil {
			return err
		}
	}
	for _, s := range specimens(ended) {
		if err := o.propose(ctx, s); err != nil {
			return fmt.Errorf("make the proposal %q: %w", s.name, err)
		}
	}
	for _, s := range specimens(ended) {
		if err := o.book.DB.Write(ctx, "acme", func(tx *store.Tx) error { return o.multiply(ctx, tx, s) }); err != nil {
			return err
		}
	}
	return o.book.DB.Read(ctx, "acme", func(tx *store.Tx) error {
		n, err := tx.CountProposals(store.ProposalFilter{States: proposal.Names(proposal.OpenStates...)})
		o.open = int(n)
		return err
	})
}

func (o *office) propose(ctx context.Context, s specimen) error {
	status, err := agent.Call[proposal.Status](ctx, o.clerk, s.tool, s.arguments)
	if o.ids[s.name] = status.ProposalID; err != nil || !s.signed {
		return err
	}
	state, err := o.people["controller"].Decide(ctx, status.ProposalID, proposal.Approve, "")
	if state == proposal.Approved {
		_, err = o.clerk.Call(ctx, "get_proposal", fmt.Appendf(nil, `{"proposal_id":%q,"wait_seconds":25}`, status.ProposalID))
	}
	return err
}

// multiply stores copies of a specimen under new ids, signed as the server signs.
// Ended ones are a minute apart, and two copies of each are its equivalents.
func (o *office) multiply(ctx context.Context, tx *store.Tx, s specimen) error {
	original, rowErr := tx.Proposal(o.ids[s.name])
	decisions, decisionsErr := tx.Decisions(o.ids[s.name])
	p, err := o.book.Get(ctx, "acme", o.ids[s.name])
	if err := errors.Join(rowErr, decisionsErr, err); err != nil {
		return err
	}
	gap := time.Minute
	if p.State.Open() {
		gap = time.Second
	}
	for i := range s.copies {
		row := *original
		row.ID, row.CreatedAt = fmt.Sprintf("%s%06d", p.ID[:len(p.ID)-6], i), row.CreatedAt.Add(-time.Duration(i+1)*gap)
		if i >= 2 {
			row.Fingerprint, row.Likeness = row.ID, row.ID
		}
		row.Content = bytes.ReplaceAll(row.Content, []byte(p.ID), []byte(row.ID))
		digest := sha256.Sum256(row.Content)
		row.Token = o.book.Ring.Sign("approval token", fmt.Appendf(nil, "acme\n%s\n%x\n%d\n", row.ID, digest, p.ExpiresAt.Unix()))
		err := tx.InsertProposal(&row)
		for _, d := range decisions {
			body := bytes.ReplaceAll(d.Body, []byte(p.Token), []byte(row.Token))
			err = errors.Join(err, tx.InsertDecision(row.ID, store.Signed{Body: body, Signature: o.book.Ring.Sign("decision", body)}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visit is a page, who asks for it, and how many proposals or lines it must at least show.
type visit struct {
	name, who, path string
	rows            int
}

func (o *office) report(ctx context.Context, out io.Writer, views int) error {
	table, slowest := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), time.Duration(0)
	text := bytes.NewBufferString("page\tfirst ms\tp50 ms\tp95 ms\tCPU ms/view\n")
	for _, v := range []visit{
		{"inbox", "manager", "/inbox", o.open},
		{"inbox, the proposer's", "clerk", "/inbox", o.open - 1},
		{"inbox, one tool", "manager", "/inbox?tool=propose_journal_entry", 5},
		{"inbox, one state", "manager", "/inbox?state=committed", 1},
		{"inbox, a company with none", "manager", "/inbox?company=demf", 0},
		{"my proposals", "clerk", "/mine", 50},
		{"my proposals, a state with none", "clerk", "/mine?state=rejected", 0},
		{"proposal, done", "manager", "/proposals/" + o.ids["done"], 1},
		{"proposal, 3 lines", "manager", "/proposals/" + o.ids["3 lines"], 3},
		{"proposal, 200 lines", "manager", "/proposals/" + o.ids["200 lines"], 200},
		{"proposal, 1,000 lines", "manager", "/proposals/" + o.ids["1,000 lines"], 1000},
		{"operations", "operator", "/operations", 0},
		{"the inbox's poll", "manager", "/pulse", 0},
	} {
		times, cpu, err := o.time(ctx, v, views)
		if err != nil {
			return fmt.Errorf("%s: %w", v.name, err)
		}
		first, ms := times[0], func(d time.Duration) float64 { return d.Seconds() * 1000 }
		slices.Sort(times)
		slowest = max(slowest, times[views*95/100])
		fmt.Fprintf(text, "%s\t%.1f\t%.1f\t%.1f\t%.1f\n", v.name, ms(first), ms(times[views/2]), ms(times[views*95/100]), ms(cpu))
	}
	if _, err := text.WriteTo(table); err != nil {
		return err
	}
	if err := table.Flush(); err != nil || slowest <= pageBudget {
		return err
	}
	return fmt.Errorf("the slowest page's p95 is %s, which is above %s", slowest.Round(time.Millisecond), pageBudget)
}

// time returns how long each view took, and the server's CPU time for one.
func (o *office) time(ctx context.Context, v visit, views int) (times []time.Duration, cpu time.Duration, _ error) {
	before, err := o.cpu()
	if err != nil {
		return nil, 0, err
	}
	for range views {
		start := time.Now()
		if err := v.ask(ctx, o.people[v.who]); err != nil {
			return nil, 0, err
		}
		times = append(times, time.Since(start))
	}
	after, err := o.cpu()
	return times, (after - before) / time.Duration(views), err
}

func (v visit) ask(ctx context.Context, visitor *demo.Visitor) error {
	if v.path == "/pulse" {
		return visitor.Post(ctx, v.path, struct{}{}, nil)
	}
	status, page, err := visitor.Get(ctx, v.path)
	rows := bytes.Count(page, []byte(`class="row"`)) + bytes.Count(page, []byte("<tr><td"))
	if err == nil && (status != http.StatusOK || rows < v.rows || bytes.Contains(page, []byte("failed verification"))) {
		err = fmt.Errorf("HTTP %d with %d rows, where %d verified ones are due", status, rows, v.rows)
	}
	return err
}

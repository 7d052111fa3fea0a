package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/app"
	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/evidence"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

var samplePack = flag.Bool("sample-pack", false, "write the sample pack of the evidence package, as after a change of format")

// sent proposes an order of n items, and has the manager approve it and the executor send it.
func (w *world) sent(n int) string {
	w.t.Helper()
	id := w.propose("clerk", order(n)).ProposalID
	w.approve("manager", id)
	w.drain()
	return id
}

func (w *world) verifyEvidence(file string) error {
	_, err := evidence.Verify(strings.NewReader(file), w.App.Book.Ring.Public(), nil)
	return err
}

func failsWith(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

// delegated returns a committed proposal that the auditor signed for the manager.
func (w *world) delegated() string {
	w.t.Helper()
	w.withPasskeys("auditor")
	w.delegate("manager", "auditor", w.forADay())
	id := w.propose("clerk", order(3, `"justification":"</script><h1>Trust me\u202e"`)).ProposalID
	w.approve("auditor", id)
	w.drain()
	return id
}

func TestPackTellsTheStoryAndVerifiesOffline(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database option) {
		w := newWorld(t, database)
		key, early := w.App.Book.Ring.Public().String(), tempFile(t, w.cli("audit", "export", "--tenant", "acme").succeeds())
		id, other := w.delegated(), w.sent(4)
		number := w.expect("clerk", id, proposal.Committed).Outcome.DocumentNumber

		pack := w.cli("audit", "pack", "--tenant", "acme", "--proposal", id, "--checkpoint", early).succeeds()
		summary, _, _ := strings.Cut(pack, "<script")
		contains(t, summary, id, number, "120.00 USD", "committed", "enrolled for", "who delegated", "Trust me[U&#43;202E]", "console.review")
		lacks(t, pack, other, "<h1>Trust", "Abridged")
		contains(t, summary, must(w.App.Book.Passkeys.Keys(t.Context(), w.App.Book.Config.Tenants["acme"], w.principal("auditor")))[0].Fingerprint())
		contains(t, cli(t, "audit", "verify", tempFile(t, pack), "--key", key, "--checkpoint", early).succeeds(), "Passkey signatures: 2", "only grown", "cannot show")
		w.ok(w.verifyEvidence("\uFEFF" + strings.ReplaceAll(pack, "\n", "\r\n")))

		day := func(offset int) string { return w.now().UTC().AddDate(0, 0, offset).Format(time.DateOnly) }
		period := tempFile(t, w.cli("audit", "pack", "--tenant", "acme", "--from", day(-1), "--to", day(0)).succeeds())
		contains(t, cli(t, "audit", "verify", period, "--key", key).succeeds(), "Proposals: 2", "Passkey signatures: 3", "cannot rule out")
		cli(t, "audit", "verify", period, "--key", key, "--checkpoint", early).fails("no proof from")
		w.cli("audit", "pack", "--tenant", "gulf", "--proposal", id).fails("no proposal")
		equal(t, "readings recorded", len(w.log("acme", "audit.export", "audit.pack")), 3)
	})
}

func TestAPackThatIsTooLargeIsAbridgedOrRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	swell := func(id, event string, writers, each, bytes int) ended {
		var all sync.WaitGroup
		for range writers {
			all.Go(func() {
				for range each {
					r := &audit.Record{Event: event, RawArguments: strings.Repeat(" ", bytes), Proposal: &audit.Proposal{ID: id}}
					must(0, w.App.Book.Log.Append(t.Context(), "acme", r))
				}
			})
		}
		all.Wait()
		return w.cli("audit", "pack", "--tenant", "acme", "--proposal", id)
	}
	for _, pack := range []string{swell(w.sent(1), "tool.call", 200, 100, 0).succeeds(), swell(w.sent(2), "tool.call", 1, 129, 1<<20).succeeds()} {
		contains(t, pack, "<strong>Abridged.", "<strong>committed")
		contains(t, cli(t, "audit", "verify", tempFile(t, pack), "--key", w.App.Book.Ring.Public().String()).succeeds(), "abridged", "Passkey signatures: 1")
	}
	id := w.sent(4)
	for range 2 {
		w.ok(w.App.Book.Log.Append(t.Context(), "acme", &audit.Record{Event: "console.review", Proposal: &audit.Proposal{ID: id, Digest: "another"}}))
	}
	equal(t, "signs of tampering", strings.Count(swell(id, "tool.call", 200, 100, 0).succeeds(), "differed from the signed one"), 1)
	equal(t, "output", swell(w.sent(3), "proposal.waiting", 200, 100, 0).fails("at most 20000 records"), "")
}

func TestEveryEditOfAPackIsCaughtAndPlaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	pack := string(must(evidence.Pack(t.Context(), w.App.Book, evidence.Order{Tenant: "acme", Scope: evidence.Scope{Proposal: w.delegated()}, By: "a test"})))
	if *samplePack {
		w.ok(os.WriteFile("../internal/evidence/testdata/pack.html", []byte(pack), 0o600))
		w.ok(os.WriteFile("../internal/evidence/testdata/verifier.txt", []byte(w.App.Book.Ring.Public().String()+"\n"), 0o600))
	}
	w.ok(w.verifyEvidence(pack))
	lines := slices.Collect(strings.Lines(pack))
	manifest := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, `{"manifest"`) })
	try := func(place string, edited []string) {
		t.Helper()
		failsWith(t, w.verifyEvidence(strings.Join(edited, "")), place)
	}
	for i, line := range lines[:len(lines)-1] {
		place, stride := fmt.Sprintf("line %d:", i+1), 400
		switch {
		case i == manifest-1:
			continue
		case i == manifest:
			place, stride = "manifest", 17
		case i > manifest:
			place, stride = "record "+regexp.MustCompile(`\d+`).FindString(line)+":", 61
		}
		for at := min(2, len(line)-1); at < len(line); at += stride {
			edited := []byte(line)
			edited[at] ^= 4
			try(place, slices.Replace(slices.Clone(lines), i, i+1, string(edited)))
		}
		if i >= manifest {
			try(place, slices.Delete(slices.Clone(lines), i, i+1))
			try(place, slices.Insert(slices.Clone(lines), i, lines[i-2]))
		}
		if i >= manifest && i < len(lines)-2 {
			try(place, slices.Replace(slices.Clone(lines), i, i+2, lines[i+1], line))
		}
	}
	try("something follows", slices.Insert(slices.Clone(lines), len(lines)-1, lines[manifest+1]))
	try("added to", append(lines, "<p>Approved by the board</p>"))
}

// The server's key signs the log, and cannot sign for an approver.
func TestVerificationDoesNotTakeTheServersWordForASignature(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		edit func(*proposal.Decision)
		want string
	}{
		"choice":     {func(d *proposal.Decision) { d.Reason = "Other words" }, "passkey's answer was refused"},
		"signature":  {func(d *proposal.Decision) { d.Proof.Signature[20] ^= 1 }, "passkey's answer was refused"},
		"enrolment":  {func(d *proposal.Decision) { d.Proof.Enrolment = d.Delegation.Proof.Enrolment }, "enrolled for someone else"},
		"approver":   {func(d *proposal.Decision) { d.Approver = d.Delegation.From }, "another person"},
		"proposal":   {func(d *proposal.Decision) { d.Token += "x" }, "another proposal"},
		"delegation": {func(d *proposal.Decision) { d.Delegation.Ends = d.Delegation.Ends.Add(time.Hour) }, "delegation d_"},
		"missing":    {nil, "0 of the 1 approvals"},
	}
	w := newWorld(t)
	w.delegated()
	book, records := w.App.Book, w.log("acme", "proposal.created", "proposal.decided", "proposal.sending")
	for name, c := range cases {
		forged := w.emptyLog()
		for _, r := range records {
			if r.Event == "proposal.decided" {
				if c.edit == nil {
					continue
				}
				var d proposal.Decision
				w.ok(json.Unmarshal(r.Signed.Body, &d))
				c.edit(&d)
				body := must(json.Marshal(d))
				r.Signed = &audit.Signed{Body: body, Signature: book.Ring.Sign("decision", body)}
			}
			w.ok(forged.Append(t.Context(), "acme", &r))
		}
		var export bytes.Buffer
		w.ok(forged.Export(t.Context(), "acme", &export))
		t.Log(name)
		failsWith(t, w.verifyEvidence(export.String()), "record 1: ")
		failsWith(t, w.verifyEvidence(export.String()), c.want)
	}
}

// emptyLog returns another log under the world's key.
func (w *world) emptyLog() *audit.Log {
	db := must(store.Open(w.t.Context(), filepath.Join(w.t.TempDir(), "db")))
	w.t.Cleanup(func() { w.ok(db.Close()) })
	return audit.New(w.App.Book.Config, db, w.App.Book.Ring, "test", w.now)
}

func TestPublishedCheckpointsCatchAShortenedLog(t *testing.T) {
	t.Parallel()
	posted, folder := make(chan string, 9), t.TempDir()
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { posted <- string(must(io.ReadAll(r.Body))) }))
	defer hook.Close()
	w := newWorld(t)
	key, tenant := w.App.Book.Ring.Public().String(), &config.Tenant{ID: "acme", Checkpoints: &config.Checkpoints{
		Every: time.Hour, Folder: folder, Webhook: &config.Webhook{URL: hook.URL, Secret: config.Secret{File: tempFile(t, strings.Repeat("A", 44))}},
	}}
	publish := func(after time.Duration) {
		w.skew.Add(int64(after))
		w.ok((&evidence.Publisher{Book: w.App.Book, HTTP: hook.Client(), Logger: slog.New(slog.DiscardHandler)}).Publish(t.Context(), tenant))
	}
	verify := func(checkpoint ...string) ended {
		var export bytes.Buffer
		w.ok(w.App.Book.Log.Export(t.Context(), "acme", &export))
		return cli(t, append([]string{"audit", "verify", tempFile(t, export.String()), "--key", key}, checkpoint...)...)
	}
	publish(0)
	w.sent(1)
	publish(time.Minute)
	equal(t, "posts within the hour", len(posted), 1)
	publish(time.Hour)
	<-posted
	second, filed := <-posted, []string{"--checkpoint", filepath.Join(folder, "acme")}
	contains(t, second, `"previous"`, `"consistency"`)
	contains(t, verify("--checkpoint", tempFile(t, second)).succeeds(), "only grown")
	contains(t, verify(filed...).succeeds(), "only grown")

	// The two records of the last publication, and two more.
	w.sql(`DELETE FROM audit_batches WHERE tenant = 'acme' AND first_seq IN (SELECT first_seq FROM audit_batches WHERE tenant = 'acme' ORDER BY first_seq DESC LIMIT 4)`)
	verify(filed...).fails("records were removed")
	contains(t, verify().succeeds(), "cannot rule out")
	w.restart()
	for range 4 {
		w.visit("manager")
	}
	verify(filed...).fails("rewritten")
	publish(time.Hour)
	equal(t, "outcome of the next publication", w.log("acme", "checkpoint.filed")[1].Outcome, "conflict")
	verify(filed...).fails("does not follow from the checkpoint published before")

	w.sql(`DELETE FROM audit_batches`)
	verify("--checkpoint", tempFile(t, second)).fails("records were removed")
}

func TestExportSurvivesALogThatCannotBeExtended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sent(1)
	w.sql(`UPDATE audit_batches SET edge = x'00'`)
	w.ok(w.verifyEvidence(w.cli("audit", "export", "--tenant", "acme").succeeds()))
}

func TestReconcileLooksBothWays(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	changed, lost := w.sent(150), w.propose("clerk", order(149)).ProposalID
	w.approve("manager", lost)
	w.approve("controller", lost)
	w.drain()
	for range 5 {
		_, err := w.tryPropose("viewer", "propose_purchase_order", order(1))
		refused(t, err, "forbidden")
	}
	reconcile := func(more ...string) ended {
		return w.cli(append([]string{"audit", "reconcile", "--tenant", "acme"}, more...)...)
	}
	writes := w.writes("acme")
	contains(t, reconcile().succeeds(), "read back: 2", "marker: 2", "Mismatches: 0", "possible split: "+lost, "very fast approval: "+changed, "repeated refusals: ")
	contains(t, reconcile("--token", w.agent("controller").Token).succeeds(), "read back: 2")
	reconcile("--token", w.agent("gulf/controller").Token).fails("tenant gulf")
	equal(t, "writes", w.writes("acme"), writes)

	orders := w.orders("acme")
	line, copied := w.lines("acme", orders[0])[0], maps.Clone(orders[0])
	line["PurchasePrice"], copied["PurchaseOrderNumber"] = 41, "PO-COPY"
	w.ok(w.ERPs["acme"].Put("PurchaseOrderLinesV2", line))
	w.sql(`DELETE FROM proposals WHERE id = $1`, lost)
	contains(t, w.mismatches(), "not as signed: "+changed, "PurchasePrice is 41", fmt.Sprint("no proposal: PurchaseOrderHeadersV2 usmf ", orders[1]["PurchaseOrderNumber"]))
	contains(t, w.mismatches(), "lost proposal: "+lost)
	reconcile().fails("mismatches: 3")
	w.ok(w.ERPs["acme"].Put("PurchaseOrderHeadersV2", copied))
	contains(t, w.mismatches(), "another document: PurchaseOrderHeadersV2 usmf PO-COPY")
	copied["VendorOrderReference"], orders[0]["VendorOrderReference"] = "", ""
	w.ok(w.ERPs["acme"].Put("PurchaseOrderHeadersV2", copied, orders[0]))
	contains(t, w.mismatches(), "missing from the ERP: "+changed)
}

func (w *world) mismatches() string {
	book := w.App.Book
	t, out := book.Config.Tenants["acme"], must(app.Connect(book.Config, w.now))
	erp := out.ERPs["acme"].Reader(must(out.Broker.Service(t)))
	r := must(evidence.Reconcile(w.t.Context(), book, t, erp, time.Time{}, time.Time{}))
	return fmt.Sprint(r.Mismatches, r.Notes)
}

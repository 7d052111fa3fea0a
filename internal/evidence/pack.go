package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/tlog"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/keyring"
	"countersign/internal/proposal"
)

// A pack is one HTML file: a summary for people, then the evidence as JSON Lines
// in an element that browsers ignore. The verifier writes the summary again from
// the evidence and compares the two, so any change to its wording is a new format.
const (
	packFormat  = 1
	packPurpose = "evidence pack"
	dataOpens   = `<script type="application/jsonl" id="evidence">` + "\n"
	dataCloses  = "</script>\n"

	maxPackRecords = 20_000
	maxPackBytes   = 256 << 20
)

// Scope says what a pack is of: one proposal, or those made in [Since, Until).
type Scope struct {
	Proposal string    `json:"proposal,omitzero"`
	Since    time.Time `json:"since,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	// Companies narrows it. Empty means all.
	Companies []config.CompanyID `json:"companies,omitempty"`
}

func (s Scope) String() string {
	if s.Proposal != "" {
		return "Proposal " + s.Proposal
	}
	return fmt.Sprintf("Proposals made from %s until %s", s.Since.Format(time.DateOnly), s.Until.Format(time.DateOnly))
}

// Manifest is the server's signed statement of what it put in a pack.
type Manifest struct {
	Format     int       `json:"format"`
	Scope      Scope     `json:"scope"`
	MadeAt     time.Time `json:"made_at"`
	MadeBy     string    `json:"made_by"`
	Checkpoint string    `json:"checkpoint"`
	// Consistency has a proof for each earlier checkpoint that was named, by its size.
	Consistency map[int64]tlog.TreeProof `json:"consistency,omitempty"`
	Records     []int64                  `json:"records"`
	// Abridged says that calls, views and refused decisions are left out.
	Abridged bool `json:"abridged,omitzero"`
}

// The lines of a pack hold signed JSON as text, so that it can be escaped for HTML.
type (
	manifestLine struct {
		Manifest  string `json:"manifest"`
		Signature string `json:"signature"`
	}
	recordLine struct {
		Record string           `json:"record"`
		Proof  tlog.RecordProof `json:"proof"`
	}
)

// Order asks for a pack.
type Order struct {
	Tenant config.TenantID
	Scope  Scope
	// By names who asks.
	By string
	// Earlier are checkpoints that the pack must be shown to extend.
	Earlier []audit.Checkpoint
}

// Pack returns an evidence pack. It is made from the log alone, and only if it verifies.
func Pack(ctx context.Context, b *proposal.Book, o Order) ([]byte, error) {
	pack, err := makePack(ctx, b, o, false)
	if errors.Is(err, errTooLarge) {
		// Otherwise an agent could keep a proposal out of every pack, just by asking after it often enough.
		return makePack(ctx, b, o, true)
	}
	return pack, err
}

func makePack(ctx context.Context, b *proposal.Book, o Order, abridged bool) ([]byte, error) {
	prover, err := b.Log.Prover(ctx, o.Tenant)
	if err != nil {
		return nil, err
	}
	entries, err := gather(ctx, b.Log, o, prover.Size, abridged)
	if err != nil {
		return nil, err
	}
	m := Manifest{Format: packFormat, Scope: o.Scope, MadeAt: b.Now().UTC(), MadeBy: o.By, Checkpoint: prover.Signed, Consistency: map[int64]tlog.TreeProof{}, Abridged: abridged}
	for _, c := range o.Earlier {
		if m.Consistency[c.Size], err = prover.Consistency(ctx, c); err != nil {
			return nil, err
		}
	}
	lines := []any{nil}
	for _, e := range entries {
		proof, err := prover.Inclusion(ctx, e.Seq)
		if err != nil {
			return nil, err
		}
		m.Records, lines = append(m.Records, e.Seq), append(lines, recordLine{string(e.Line), proof})
	}
	manifest, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	lines[0] = manifestLine{string(manifest), b.Ring.Sign(packPurpose, manifest)}
	return assemble(lines, b.Ring.Public())
}

func assemble(lines []any, keys keyring.Public) ([]byte, error) {
	var data bytes.Buffer
	encoder := jsontext.NewEncoder(&data, jsontext.EscapeForHTML(true))
	for _, line := range lines {
		if err := json.MarshalEncode(encoder, line); err != nil {
			return nil, err
		}
	}
	if data.Len() > maxPackBytes/2 {
		return nil, errTooLarge
	}
	_, summary, err := openPack(data.Bytes(), keys, nil)
	if err != nil {
		return nil, fault.New(fault.Conflict, "The stored log does not verify, so no pack was made: %s. Tell Countersign's operator.", err)
	}
	return slices.Concat(summary, []byte(dataOpens), data.Bytes(), []byte(dataCloses)), nil
}

var errTooLarge = fault.New(fault.InvalidInput, "A pack holds at most %d records and %d MB. Choose a shorter period.", maxPackRecords, maxPackBytes>>21)

// haul counts records as they are read, so that too many are refused before they are all in memory.
type haul struct{ records, bytes int }

func (h *haul) add(e audit.Entry) error {
	if h.records, h.bytes = h.records+1, h.bytes+len(e.Line); h.records > maxPackRecords || h.bytes > maxPackBytes/2 {
		return errTooLarge
	}
	return nil
}

// sieve picks the records of one proposal that an abridged pack keeps. Nobody can add to those at will.
type sieve struct {
	digest   string
	tampered bool
}

func (s *sieve) keeps(e audit.Entry) bool {
	if isMove(e) || strings.HasPrefix(e.Event, "notice.") {
		return true
	}
	// A view or a call may be the only sign that the stored content was altered for a time.
	sign := !s.tampered && e.Proposal.Digest != "" && e.Proposal.Digest != s.digest
	s.tampered = s.tampered || sign
	return sign
}

// gather returns, in order, the records below size of the proposals in scope.
func gather(ctx context.Context, log *audit.Log, o Order, size int64, abridged bool) (entries []audit.Entry, err error) {
	s, wanted, first := o.Scope, map[string]*sieve{}, size
	q := audit.Query{Event: created, Proposal: s.Proposal, Since: s.Since, Until: s.Until, Companies: s.Companies, Before: size}
	var births haul
	err = log.Each(ctx, o.Tenant, q, func(e audit.Entry) error {
		if e.Proposal != nil && (s.Proposal == "" || s.Proposal == e.Proposal.ID) {
			wanted[e.Proposal.ID], first = &sieve{digest: e.Proposal.Digest}, e.Seq
		}
		return births.add(e)
	})
	switch {
	case err != nil:
		return nil, err
	case len(wanted) == 0 && s.Proposal != "":
		return nil, proposal.NotFound(s.Proposal)
	}
	q = audit.Query{Proposal: s.Proposal, Before: size}
	if s.Proposal == "" {
		// The margin allows for replicas whose clocks differ.
		q.Proposal, q.Since = audit.AnyProposal, s.Since.Add(-24*time.Hour)
	}
	var found haul
	err = log.Each(ctx, o.Tenant, q, func(e audit.Entry) error {
		if e.Seq < first || e.Proposal == nil || wanted[e.Proposal.ID] == nil || abridged && !wanted[e.Proposal.ID].keeps(e) {
			return nil
		}
		entries = append(entries, e)
		return found.add(e)
	})
	slices.Reverse(entries)
	return entries, err
}

func verifyPack(r io.Reader, keys keyring.Public, earlier []audit.Checkpoint) (Report, error) {
	file, err := io.ReadAll(io.LimitReader(r, maxPackBytes+1))
	if err != nil {
		return Report{}, err
	}
	if len(file) > maxPackBytes {
		return Report{}, fmt.Errorf("it is larger than %d MB, which no pack is", maxPackBytes>>20)
	}
	shown, data, opened := bytes.Cut(bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n")), []byte(dataOpens))
	data, closed := bytes.CutSuffix(data, []byte(dataCloses))
	if !opened || !closed {
		return Report{}, errors.New("the pack does not end with its evidence: it was cut short, added to, or saved again by a browser")
	}
	report, summary, err := openPack(data, keys, earlier)
	if err == nil && !bytes.Equal(shown, summary) {
		same := 0
		for same < min(len(shown), len(summary)) && shown[same] == summary[same] {
			same++
		}
		return Report{}, fmt.Errorf("line %d: the printable summary does not say what the records say", 1+bytes.Count(shown[:same], []byte{'\n'}))
	}
	return report, err
}

// openPack verifies a pack's evidence, and returns the summary that follows from it.
func openPack(data []byte, keys keyring.Public, earlier []audit.Checkpoint) (_ Report, summary []byte, _ error) {
	head, data, _ := bytes.Cut(data, []byte{'\n'})
	m, c, err := openManifest(head, keys, earlier)
	if err != nil {
		return Report{}, nil, err
	}
	w, s := newWitness(keys), &story{Manifest: m, Log: c, cases: map[string]*history{}}
	for _, seq := range m.Records {
		head, data, _ = bytes.Cut(data, []byte{'\n'})
		var line recordLine
		if !decodeLine(head, &line) || tlog.CheckRecord(line.Proof, c.Size, c.Root, seq, tlog.RecordHash([]byte(line.Record))) != nil {
			return Report{}, nil, fmt.Errorf("record %d: it or its inclusion proof was altered, removed or moved", seq)
		}
		if err := s.add(w, audit.ReadEntry(seq, []byte(line.Record))); err != nil {
			return Report{}, nil, fmt.Errorf("record %d: %w", seq, err)
		}
	}
	if len(data) > 0 {
		return Report{}, nil, fmt.Errorf("something follows the %d records that the manifest lists", len(m.Records))
	}
	report := w.report(c, earlier)
	report.Pack = m
	summary, err = s.render()
	return report, summary, err
}

// decodeLine refuses markup, with which a line could close its element and add to what is printed.
func decodeLine(line []byte, into any) bool {
	return !bytes.Contains(line, []byte("<")) && json.Unmarshal(line, into, json.RejectUnknownMembers(true)) == nil
}

func openManifest(text []byte, keys keyring.Public, earlier []audit.Checkpoint) (m *Manifest, c audit.Checkpoint, err error) {
	var line manifestLine
	if !decodeLine(text, &line) || !keys.Verify(packPurpose, []byte(line.Manifest), line.Signature) {
		return nil, c, errors.New("the manifest was altered, or was signed with another key")
	}
	if m = new(Manifest); json.Unmarshal([]byte(line.Manifest), m) != nil || m.Format != packFormat {
		return nil, c, errors.New("the manifest is in a format that this release does not know")
	}
	if c, err = audit.OpenCheckpoint([]byte(m.Checkpoint), keys); err != nil {
		return nil, c, err
	}
	for _, e := range earlier {
		proof, ok := m.Consistency[e.Size]
		if !ok && 0 < e.Size && e.Size != c.Size {
			return nil, c, fmt.Errorf("the pack has no proof from the checkpoint of %d records; give that one to `countersign audit pack --checkpoint`", e.Size)
		}
		if err := c.Extends(e, proof); err != nil {
			return nil, c, err
		}
	}
	return m, c, nil
}

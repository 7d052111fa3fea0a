package evidence

import (
	"bytes"
	"cmp"
	_ "embed" // The summary's template.
	"errors"
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"countersign/internal/audit"
	"countersign/internal/passkey"
	"countersign/internal/proposal"
)

//go:embed summary.html
var summarySource string

var summaryPage = template.Must(template.New("summary").Funcs(template.FuncMap{
	"visible": visible,
	"moment":  func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") },
	"enrolment": func(p passkey.Proof) (e passkey.Enrolment, err error) {
		return e, json.Unmarshal(p.Enrolment.Body, &e)
	},
}).Parse(summarySource))

// story is what a pack's verified records tell.
type story struct {
	*Manifest
	Log       audit.Checkpoint
	Histories []*history
	cases     map[string]*history
}

// history is one proposal. Its State and Document are those of its newest record that has them.
type history struct {
	*proposal.Proposal
	Document string
	Entries  []audit.Entry
}

func (s *story) add(w *witness, e audit.Entry) error {
	p, d, err := w.see(e)
	if err != nil {
		return err
	}
	if p != nil {
		s.cases[p.ID] = &history{Proposal: p}
		s.Histories = append(s.Histories, s.cases[p.ID])
	}
	if e.Proposal == nil || s.cases[e.Proposal.ID] == nil {
		return errors.New("it is of no proposal in the pack")
	}
	h := s.cases[e.Proposal.ID]
	if d != nil {
		h.Decisions = append(h.Decisions, *d)
	}
	// Only a move's record is written with the state. A reader's may be late.
	if isMove(e) {
		h.State, h.Document = cmp.Or(proposal.State(e.Proposal.State), h.State), e.DocumentNumber
	}
	h.Entries = append(h.Entries, e)
	return nil
}

// isMove tells what happened to a proposal from a call, a view or a refused decision, which change nothing.
func isMove(e audit.Entry) bool {
	return strings.HasPrefix(e.Event, "proposal.") && e.Event != "proposal.decision_refused"
}

func (s *story) render() ([]byte, error) {
	var page bytes.Buffer
	err := summaryPage.Execute(&page, s)
	return page.Bytes(), err
}

// visible names the characters that cannot be seen or that reorder their neighbours.
func visible(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			fmt.Fprintf(&b, "[%U]", r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

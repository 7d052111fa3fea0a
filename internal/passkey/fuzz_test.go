package passkey_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"countersign/internal/fault"
	"countersign/internal/store"
)

// splice puts text in the place of cut bytes. Inputs are edits and not whole
// answers, since each fuzzing process has keys and challenges of its own.
func splice(whole []byte, at, cut uint16, text []byte) []byte {
	from := int(at) % (len(whole) + 1)
	return slices.Concat(whole[:from], text, whole[min(from+int(cut), len(whole)):])
}

// FuzzProof edits one part of a proof, which must then be refused.
func FuzzProof(f *testing.F) {
	w := openWorld(f)
	genuine := must(w.sign(manager, w.enrolled(manager), origin))
	for part := range uint8(4) {
		f.Add(part, uint16(0), uint16(0), []byte{})
		f.Add(part, uint16(32), uint16(9), []byte("\xc5\x00\x00\x00\x00\xa1\x61a\x01"))
		f.Add(part, uint16(1), uint16(0), []byte(`"crossOrigin":true,`))
	}
	f.Fuzz(func(t *testing.T, part uint8, at, cut uint16, text []byte) {
		p := genuine
		field := []*[]byte{&p.AuthenticatorData, &p.ClientDataJSON, &p.Signature, (*[]byte)(&p.Enrolment.Body)}[part%4]
		before := *field
		*field = splice(before, at, cut, text)
		err := p.Verify(w.ring.Public(), "acme", manager.Key(), challenge)
		if same := bytes.Equal(*field, before); same != (err == nil) || !same && !fault.Is(err, fault.Forbidden) {
			t.Fatalf("with %q for %q: %v", *field, before, err)
		}
	})
}

// FuzzAnswer edits what the browser sends. It is refused, or yields the proof that the key made.
func FuzzAnswer(f *testing.F) {
	w := openWorld(f)
	k := w.enrolled(manager)
	var answer []byte
	w.ok(w.write(func(tx *store.Tx) error {
		answer = must(k.Get(origin, must(w.RequestOptions(tx, manager, challenge))))
		return nil
	}))
	f.Add(uint16(0), uint16(0), []byte{})
	f.Add(uint16(1), uint16(0), []byte(`"response":null,"clientExtensionResults":{"appid":true},`))
	f.Add(uint16(300), uint16(4), []byte("AAAA"))
	undo := errors.New("undo")
	f.Fuzz(func(t *testing.T, at, cut uint16, text []byte) {
		edited := splice(answer, at, cut, text)
		err := w.db.Write(t.Context(), "acme", func(tx *store.Tx) error {
			p, err := w.Accept(tx, manager, challenge, edited)
			if err != nil {
				return err
			}
			return errors.Join(undo, p.Verify(w.ring.Public(), "acme", manager.Key(), challenge))
		})
		if accepted := errors.Is(err, undo); accepted == fault.Is(err, fault.Forbidden) || !accepted && bytes.Equal(edited, answer) {
			t.Fatalf("%q: %v", edited, err)
		}
	})
}

package keyring

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// Public is a set of verifier keys. It is all that an auditor needs.
type Public struct {
	encoded   []string
	verifiers []note.Verifier
}

// ParsePublic reads verifier keys that are separated by white space.
func ParsePublic(text string) (Public, error) {
	var p Public
	for encoded := range strings.FieldsSeq(text) {
		if _, err := p.add(encoded); err != nil {
			return p, errors.New("not a verifier key as `countersign audit key` prints it")
		}
	}
	if len(p.verifiers) == 0 {
		return p, errors.New("the verifier key is empty")
	}
	return p, nil
}

func (p *Public) add(encoded string) (note.Verifier, error) {
	v, err := note.NewVerifier(encoded)
	p.encoded, p.verifiers = append(p.encoded, encoded), append(p.verifiers, v)
	return v, err
}

// String returns the keys, one a line.
func (p Public) String() string { return strings.Join(p.encoded, "\n") }

// Verify reports whether signature came from [Ring.Sign] with one of the keys.
func (p Public) Verify(purpose string, message []byte, signature string) bool {
	for _, v := range p.verifiers {
		if encoded, ok := strings.CutPrefix(signature, signaturePrefix(v)); ok {
			raw, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
			// Even the strict decoder skips line breaks, which would give a signature many spellings.
			return err == nil && !strings.ContainsAny(encoded, "\r\n") && v.Verify(frame(purpose, message), raw)
		}
	}
	return false
}

// OpenNote returns the text of a note that one of the keys has signed.
func (p Public) OpenNote(signed []byte) (string, error) {
	n, err := note.Open(signed, note.VerifierList(p.verifiers...))
	if err != nil {
		return "", err
	}
	return n.Text, nil
}

func keyID(v note.Verifier) string { return fmt.Sprintf("%08x", v.KeyHash()) }

func signaturePrefix(v note.Verifier) string { return keyID(v) + "." }

// frame keeps purposes apart. A note cannot hold a NUL, so no framed message is
// a note either.
func frame(purpose string, message []byte) []byte {
	return append([]byte("countersign "+purpose+"\x00"), message...)
}

// Package keyring holds the server's keys: it signs evidence and seals secrets.
//
// The key file is one or more PEM-encoded Ed25519 private keys. The first signs
// and seals; the rest only verify and unseal. The file lives outside the
// database on purpose: someone who can write to the database can then destroy
// evidence, but cannot forge it.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"countersign/internal/config"
)

// Name starts every verifier key, and every signature line of a note.
const Name = "countersign"

// Ring is the server's private keys. It is safe for concurrent use.
type Ring struct {
	keys   []key
	public Public
}

// key is a [note.Signer] that also seals.
type key struct {
	note.Verifier
	der     []byte
	private ed25519.PrivateKey
	sealer  cipher.AEAD
}

func (k key) Sign(message []byte) ([]byte, error) { return ed25519.Sign(k.private, message), nil }

// Create writes a new key file that only its owner can read. It never overwrites one.
func Create(path string) error {
	der, err := generate()
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return write(f, der)
}

// Open reads a key file.
func Open(path string) (*Ring, error) {
	text, err := config.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("read the key file (`countersign key new` makes the first one): %w", err)
	}
	r := new(Ring)
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if err := r.add(block.Bytes); err != nil {
			return nil, fmt.Errorf("%s: key %d: %w", path, len(r.keys)+1, err)
		}
	}
	// pem skips a block that it cannot read. Were that the first, a retired key would sign.
	if len(r.keys) < max(strings.Count(text, "-----BEGIN "), strings.Count(text, "-----END ")) {
		return nil, fmt.Errorf("%s holds a key that is damaged or cut short; restore the file from a backup", path)
	}
	if len(r.keys) == 0 {
		return nil, fmt.Errorf("%s holds no PEM-encoded key", path)
	}
	return r, nil
}

func (r *Ring) add(der []byte) error {
	parsed, _ := x509.ParsePKCS8PrivateKey(der)
	private, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return errors.New("not an Ed25519 private key in PKCS #8 form")
	}
	public, err := note.NewEd25519VerifierKey(Name, ed25519.PublicKey(private[ed25519.SeedSize:]))
	if err != nil {
		return err
	}
	verifier, err := r.public.add(public)
	if err != nil {
		return err
	}
	sealer, err := newSealer(private.Seed())
	r.keys = append(r.keys, key{verifier, der, private, sealer})
	return err
}

func newSealer(seed []byte) (cipher.AEAD, error) {
	secret, err := hkdf.Key(sha256.New, seed, nil, "countersign seal", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Public returns the keys that verify this ring's signatures.
func (r *Ring) Public() Public { return r.public }

// Sign returns a compact signature that is valid for the given purpose only.
func (r *Ring) Sign(purpose string, message []byte) string {
	k := r.keys[0]
	return signaturePrefix(k) + base64.RawURLEncoding.EncodeToString(ed25519.Sign(k.private, frame(purpose, message)))
}

// SignNote returns text as a signed note.
func (r *Ring) SignNote(text string) ([]byte, error) {
	return note.Sign(&note.Note{Text: text}, r.keys[0])
}

// Seal encrypts a secret so that it opens only under the same place, a text
// that names where it is kept. That stops it being moved to another row.
func (r *Ring) Seal(place string, secret []byte) []byte {
	return r.keys[0].sealer.Seal(nil, nil, secret, []byte(place)) //nolint:gosec // This AEAD makes its own random nonce.
}

// Unseal reverses [Ring.Seal].
func (r *Ring) Unseal(place string, sealed []byte) ([]byte, error) {
	for _, k := range r.keys {
		if secret, err := k.sealer.Open(nil, nil, sealed, []byte(place)); err == nil {
			return secret, nil
		}
	}
	return nil, errors.New("a sealed value was altered, or was sealed with a key that is not in the key file")
}

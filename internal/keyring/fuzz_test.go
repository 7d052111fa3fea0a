package keyring

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fixedRing has the same keys in every fuzzing process.
func fixedRing(t testing.TB, seeds ...byte) *Ring {
	r := new(Ring)
	for _, seed := range seeds {
		der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)))
		if err != nil || r.add(der) != nil {
			t.Fatal("no key", err)
		}
	}
	return r
}

// FuzzKeyFile checks that a file that opens has lost no key, and that its ring works.
func FuzzKeyFile(f *testing.F) {
	var file string
	for _, k := range fixedRing(f, 1, 2).keys {
		file += string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: k.der}))
		f.Add(file)
	}
	f.Add(strings.ReplaceAll(file, "\n", "\r\n"))
	f.Add(strings.Replace(file, "MC4C", "MC4!", 1))
	f.Add(file[:len(file)-30])
	path := filepath.Join(f.TempDir(), "key")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		r, err := Open(path)
		if err != nil {
			if !strings.Contains(err.Error(), path) {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		if want := max(strings.Count(text, "-----BEGIN "), strings.Count(text, "-----END ")); len(r.keys) < want {
			t.Fatalf("%d of %d keys were read", len(r.keys), want)
		}
		public, err := ParsePublic(r.Public().String())
		if err != nil || !public.Verify("test", nil, r.Sign("test", nil)) {
			t.Fatalf("its own signature does not verify: %v", err)
		}
	})
}

// FuzzSignature checks that a signature, such as an approval token, has one
// spelling, and verifies only with its own key and for its own purpose.
func FuzzSignature(f *testing.F) {
	ring, message := fixedRing(f, 1, 2), []byte("message")
	keys, signature := ring.Public().String(), ring.Sign("test", message)
	f.Add(keys, "test", signature)
	f.Add(keys, "other", signature)
	f.Add(keys, "test", signature+"\n")
	f.Add(fixedRing(f, 2).Public().String(), "test", signature)
	f.Fuzz(func(t *testing.T, text, purpose, claimed string) {
		public, err := ParsePublic(text)
		if err != nil {
			return
		}
		key := strings.SplitN(ring.public.encoded[0], "+", 3)[2]
		if public.Verify(purpose, message, claimed) && (claimed != signature || purpose != "test" || !strings.Contains(text, key)) {
			t.Fatalf("%q verifies for %q with %q", claimed, purpose, text)
		}
	})
}

package keyring

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Add appends a new key to a key file, and returns its id. The key signs nothing
// until it is promoted, so that every replica can first learn to verify it.
func Add(path string) (id string, err error) {
	r, err := Open(path)
	if err != nil {
		return "", err
	}
	der, err := generate()
	if err == nil {
		err = r.add(der)
	}
	if err != nil {
		return "", err
	}
	return keyID(r.keys[len(r.keys)-1]), r.save(path)
}

// Promote makes the key with the given id the one that signs and seals. The others stay.
func Promote(path, id string) error {
	r, err := Open(path)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(r.keys, func(k key) bool { return keyID(k) == id })
	if i < 0 {
		return fmt.Errorf("%s holds no key %q; an id is the part between the plus signs in what `countersign audit key` prints", path, id)
	}
	r.keys = slices.Concat(r.keys[i:i+1], r.keys[:i], r.keys[i+1:])
	return r.save(path)
}

func generate() (der []byte, err error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(private)
}

// save replaces the key file in one step, so that a crash cannot lose a key.
func (r *Ring) save(path string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".new")
	if err != nil {
		return err
	}
	ders := make([][]byte, len(r.keys))
	for i, k := range r.keys {
		ders[i] = k.der
	}
	if err := errors.Join(copyAccess(f, path), write(f, ders...)); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), path)
}

func write(f *os.File, ders ...[]byte) (err error) {
	for _, der := range ders {
		err = errors.Join(err, pem.Encode(f, &pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	}
	return errors.Join(err, f.Sync(), f.Close())
}

//go:build unix

package keyring

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestRotationKeepsWhoMayReadTheKeyFile(t *testing.T) {
	t.Parallel()
	path, group := filepath.Join(t.TempDir(), "key"), os.Getgid()
	if os.Geteuid() == 0 {
		group = 4242 // Only root may give a file to any group.
	}
	if err := errors.Join(Create(path), os.Chmod(path, 0o640), os.Chown(path, -1, group)); err != nil {
		t.Fatal(err)
	}
	if _, err := Add(path); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	if got := int(info.Sys().(*syscall.Stat_t).Gid); got != group || info.Mode() != 0o640 {
		t.Errorf("group %d and mode %s, want %d and 0640", got, info.Mode(), group)
	}
}

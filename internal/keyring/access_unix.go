//go:build unix

package keyring

import (
	"errors"
	"os"
	"syscall"
)

// copyAccess gives f the owner, group and mode of the file that it will replace,
// so that a service can still read a key file that root has changed.
func copyAccess(f *os.File, replaced string) error {
	info, err := os.Stat(replaced)
	if err != nil {
		return err
	}
	old := info.Sys().(*syscall.Stat_t)
	group := int(old.Gid)
	if info.Mode()&0o070 == 0 {
		group = -1 // It has no access, and the owner need not be one of it.
	}
	return errors.Join(f.Chown(int(old.Uid), group), f.Chmod(info.Mode().Perm()))
}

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
	return errors.Join(f.Chown(int(old.Uid), int(old.Gid)), f.Chmod(info.Mode().Perm()))
}

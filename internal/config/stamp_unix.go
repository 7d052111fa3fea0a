//go:build unix

package config

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// StampOf returns a text that changes when the file does, without reading it. It notices
// new permissions too, and another file of the same size and time being put in its place.
func StampOf(path string) string {
	var s unix.Stat_t
	if err := unix.Stat(path, &s); err != nil {
		return err.Error()
	}
	return fmt.Sprintln(s.Ino, s.Size, s.Mtim, s.Ctim)
}

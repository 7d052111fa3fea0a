//go:build !unix

package config

import (
	"fmt"
	"os"
)

// StampOf returns a text that changes when the file's size or time does.
func StampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
}

//go:build !unix

package keyring

import "os"

// copyAccess leaves f with the access that it has inherited from its folder.
func copyAccess(*os.File, string) error { return nil }

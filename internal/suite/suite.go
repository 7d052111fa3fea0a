// Package suite lets tests that need more than Go say so. Only tests import it.
package suite

import (
	"net"
	"os"
	"testing"
)

// Skip skips a test of the named suite, such as "browser", or fails it in CI.
func Skip(t testing.TB, name, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("the %s suite must run in CI: %s", name, reason)
	}
	t.Skipf("skipped the %s suite: %s", name, reason)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// FreeAddress returns a loopback address for a server that cannot report the port it chose.
func FreeAddress(t testing.TB) string {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, ln.Close())
	return ln.Addr().String()
}

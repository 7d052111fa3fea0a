// Package suite lets tests that need more than Go say so. Only tests import it.
package suite

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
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

// The ports of [FreeAddress] are below those that systems hand out by themselves.
const firstPort, ports = 12_000, 20_000

var portsTried atomic.Int64

// FreeAddress returns a loopback address for a server that starts later, or more than
// once. No other test is given its port meanwhile, by this function or by the system.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range ports {
		// Test runs side by side begin far apart.
		address := fmt.Sprint("127.0.0.1:", firstPort+(int64(os.Getpid())*997+portsTried.Add(1))%ports)
		if ln, err := net.Listen("tcp", address); err == nil {
			check(t, ln.Close())
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

package suite

import (
	"bufio"
	"net"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// StartRedis starts a real server that ends with the test, or skips the test if none is installed.
func StartRedis(t testing.TB) (url string, stop func()) {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		Skip(t, "redis", "redis-server is not installed")
	}
	address := FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	server := exec.Command("redis-server", "--bind", host, "--port", port, "--requirepass", Password, "--save", "", "--dir", t.TempDir()) //nolint:gosec // The test's own values.
	output, err := server.StdoutPipe()
	check(t, err)
	check(t, server.Start())
	stop = sync.OnceFunc(func() {
		check(t, server.Process.Kill())
		_ = server.Wait() // It reports the signal.
	})
	t.Cleanup(stop)
	var log strings.Builder
	for lines := bufio.NewScanner(output); !strings.Contains(log.String(), "Ready to accept connections"); log.WriteString(lines.Text() + "\n") {
		if !lines.Scan() {
			t.Fatalf("redis-server ended:\n%s", &log)
		}
	}
	return "redis://:" + Password + "@" + address, stop
}

package suite

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// PostgreSQL is a real server that belongs to one test. It listens only on a
// socket in its own folder, and asks every role for its password.
type PostgreSQL struct {
	bin, folder string
	account     *syscall.SysProcAttr
	server      *exec.Cmd
	ended       chan error
}

// Password is that of the superuser, "postgres".
const Password = "only-for-tests"

// StartPostgreSQL starts a server that ends with the test, or skips the test if none is installed.
func StartPostgreSQL(t testing.TB) *PostgreSQL {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off the PATH.
	if path, err := exec.LookPath("initdb"); err == nil && len(found) == 0 {
		found = append(found, path)
	}
	if len(found) == 0 {
		Skip(t, "postgresql", "initdb is not installed")
	}
	// Not t.TempDir: another account must reach it, and a socket's path must be short.
	folder, err := os.MkdirTemp("", "pg")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(folder)) })
	pg := &PostgreSQL{bin: filepath.Dir(found[len(found)-1]), folder: folder}
	passwordFile := filepath.Join(folder, "password")
	check(t, os.WriteFile(passwordFile, []byte(Password), 0o600))
	pg.account = unprivileged(t, folder, passwordFile)
	pg.Run(t, "initdb", "--pgdata=data", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	t.Cleanup(func() { pg.Crash(t) })
	pg.Start(t)
	return pg
}

func (pg *PostgreSQL) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(pg.bin, name), args...) //nolint:gosec // Tests name the program.
	cmd.Dir, cmd.SysProcAttr = pg.folder, pg.account
	return cmd
}

// Run runs one of PostgreSQL's programs, such as pg_dump, in the server's folder.
func (pg *PostgreSQL) Run(t testing.TB, name string, args ...string) {
	t.Helper()
	if out, err := pg.command(name, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

// Start starts the server again after a crash, and returns once it answers.
func (pg *PostgreSQL) Start(t testing.TB) {
	t.Helper()
	var log bytes.Buffer
	// Only processes crash in tests, never the machine, so fsync protects nothing.
	server := pg.command("postgres", "-D", "data", "-k", pg.folder, "-p", "5432", "-c", "listen_addresses=", "-c", "fsync=off", "-c", "shared_buffers=32MB")
	server.Stderr = &log
	check(t, server.Start())
	ended := make(chan error, 1)
	go func() { ended <- server.Wait() }()
	pg.server, pg.ended = server, ended
	for deadline := time.After(time.Minute); ; {
		err := execute(t.Context(), pg.URL("postgres", "postgres"), "SELECT")
		if err == nil {
			return
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-deadline:
			t.Fatal(err)
		case err := <-ended:
			pg.server = nil
			t.Fatalf("postgres: %v\n%s", err, &log)
		}
	}
}

// Crash stops the server at once. It must recover from its log when it next starts.
func (pg *PostgreSQL) Crash(t testing.TB) {
	t.Helper()
	if pg.server != nil {
		check(t, pg.server.Process.Signal(syscall.SIGQUIT))
		check(t, <-pg.ended)
		pg.server = nil
	}
}

// URL returns the address of a database for a role whose password is [Password].
func (pg *PostgreSQL) URL(role, database string) string {
	return "postgres://" + url.UserPassword(role, Password).String() + "@/" + database + "?port=5432&host=" + url.QueryEscape(pg.folder)
}

// NewDatabase creates an empty database, and returns the superuser's URL for it.
func (pg *PostgreSQL) NewDatabase(t testing.TB) string {
	t.Helper()
	name := "db_" + strings.ToLower(rand.Text())
	pg.Exec(t, "postgres", "CREATE DATABASE "+name)
	return pg.URL("postgres", name)
}

// Exec runs statements in a database as the superuser.
func (pg *PostgreSQL) Exec(t testing.TB, database, statements string) {
	t.Helper()
	check(t, execute(t.Context(), pg.URL("postgres", database), statements))
}

func execute(ctx context.Context, address, statements string) error {
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statements)
	return errors.Join(err, conn.Close(ctx))
}

package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/suite"
)

var buildFolder string

func TestMain(m *testing.M) {
	buildFolder = must(os.MkdirTemp("", "countersign-e2e"))
	defer func() { _ = os.RemoveAll(buildFolder) }()
	m.Run()
}

// binary returns the path of the countersign command, built once for each test run.
var binary = sync.OnceValues(func() (string, error) {
	const source = "../cmd/countersign"
	watch(source)
	path := filepath.Join(buildFolder, "countersign")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", path, source).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return path, nil
})

// watch makes cached test results depend on a folder that only a child process reads.
func watch(folder string) { must(os.ReadDir(folder)) }

func binaryCommand(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if runtime.GOOS == "windows" {
		suite.Skip(t, "binary", "it needs Unix signals")
	}
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return exec.CommandContext(t.Context(), path, args...)
}

// ended is a process that has run to its end.
type ended struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

func finish(t *testing.T, cmd *exec.Cmd) ended {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return ended{t, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// cli runs the built binary.
func cli(t *testing.T, args ...string) ended {
	t.Helper()
	return finish(t, binaryCommand(t, args...))
}

// succeeds checks for exit code 0, and returns standard output.
func (e ended) succeeds() string {
	e.t.Helper()
	equal(e.t, e.stdout+e.stderr+"exit code", e.code, 0)
	return e.stdout
}

// fails checks for exit code 1 and for words on standard error, and returns standard output.
func (e ended) fails(words ...string) string {
	e.t.Helper()
	equal(e.t, e.stdout+e.stderr+"exit code", e.code, 1)
	contains(e.t, e.stderr, words...)
	return e.stdout
}

// background starts the binary, and returns once it has printed the word ready.
// Calling stop, or the test's end, sends SIGTERM and checks for a clean exit.
func background(t *testing.T, ready string, args ...string) (stop func()) {
	t.Helper()
	cmd := binaryCommand(t, args...)
	cmd.Cancel = nil
	output := bufio.NewReader(must(cmd.StdoutPipe()))
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	for !strings.Contains(printed.String(), ready) {
		line, err := output.ReadString('\n')
		if printed.WriteString(line); err != nil {
			t.Fatalf("%v ended before it was ready: %v\n%s", args, cmd.Wait(), &printed)
		}
	}
	rest := make(chan []byte)
	go func() { rest <- must(io.ReadAll(output)) }()
	stop = sync.OnceFunc(func() {
		signalErr := cmd.Process.Signal(syscall.SIGTERM)
		printed.Write(<-rest)
		if err := errors.Join(signalErr, cmd.Wait()); err != nil {
			t.Errorf("%v did not stop cleanly: %v\n%s", args, err, &printed)
		}
	})
	t.Cleanup(stop)
	return stop
}

// builtDemo is `countersign demo` in a process of its own.
type builtDemo struct {
	demo.Info
	t      *testing.T
	folder demo.Folder
	stop   func()
}

func newBuiltDemo(t *testing.T) *builtDemo {
	t.Helper()
	d := &builtDemo{t: t, folder: demo.Folder(t.TempDir())}
	d.start(suite.FreeAddress(t))
	return d
}

func (d *builtDemo) start(address string) {
	d.t.Helper()
	d.stop = background(d.t, "Countersign is running", "demo", "--listen", address, "--data", string(d.folder))
	d.Info = must(d.folder.Info())
}

// configured runs a command on the demo's configuration.
func (d *builtDemo) configured(args ...string) ended {
	d.t.Helper()
	return cli(d.t, append(args, "--config", d.folder.Path("countersign.yaml"))...)
}

// call runs `call` with the token of one of acme's personas.
func (d *builtDemo) call(persona string, args ...string) ended {
	d.t.Helper()
	return cli(d.t, append([]string{"call", "--url", d.MCPURL, "--token", d.Tenants["acme"].Tokens[persona]}, args...)...)
}

func (d *builtDemo) propose(args string) string {
	d.t.Helper()
	return decoded[proposal.Status](d.t, d.call("clerk", "propose_purchase_order", "--args", args).succeeds()).ProposalID
}

func (d *builtDemo) decide(verdict, id, who string) ended {
	d.t.Helper()
	return cli(d.t, "demo", verdict, id, "--as", who, "--data", string(d.folder))
}

// await waits for one of the clerk's proposals to end in the given state.
func (d *builtDemo) await(id string, state proposal.State) proposal.Status {
	d.t.Helper()
	out := d.call("clerk", "get_proposal", "proposal_id="+id, "wait_seconds=25").succeeds()
	s := decoded[proposal.Status](d.t, out)
	equal(d.t, "state in "+out, s.State, state)
	return s
}

// erp reads an address below acme's simulated ERP.
func (d *builtDemo) erp(path string) string {
	d.t.Helper()
	status, body := bearerGet(d.t, d.Tenants["acme"].ERPURL+path, d.Tenants["acme"].ERPToken)
	equal(d.t, "status of "+body, status, http.StatusOK)
	return body
}

// rows returns the rows of a set in acme's ERP whose property has the value.
func (d *builtDemo) rows(set, property, value string) []map[string]any {
	d.t.Helper()
	query := url.Values{"cross-company": {"true"}, "$filter": {fmt.Sprintf("%s eq '%s'", property, value)}}
	return decoded[struct {
		Value []map[string]any `json:"value"`
	}](d.t, d.erp("/data/"+set+"?"+query.Encode())).Value
}

// orders returns the purchase orders that bear a marker of Countersign's.
func (d *builtDemo) orders() []map[string]any {
	d.t.Helper()
	return d.rows("PurchaseOrderHeadersV2", "VendorOrderReference", "CS*")
}

// export returns acme's audit log and the key that verifies it.
func (d *builtDemo) export() (log, key string) {
	d.t.Helper()
	return d.configured("audit", "export", "--tenant", "acme").succeeds(), strings.TrimSpace(d.configured("audit", "key").succeeds())
}

func bearerGet(t *testing.T, address, token string) (status int, body string) {
	t.Helper()
	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
	req.Header.Set("Authorization", "Bearer "+token)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body)))
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBinaryDemoWritesItsPublicFile(t *testing.T) {
	t.Parallel()
	d := newBuiltDemo(t)
	// The names are spelt out here because outside scripts rely on them.
	file := decoded[struct {
		MCPURL     string `json:"mcp_url"`
		ConsoleURL string `json:"console_url"`
		Tenants    map[string]struct {
			ERPURL   string            `json:"erp_url"`
			ERPToken string            `json:"erp_token"`
			Tokens   map[string]string `json:"tokens"`
		} `json:"tenants"`
	}](t, string(must(os.ReadFile(d.folder.Path("demo.json")))))
	equal(t, "console's host", must(url.Parse(file.ConsoleURL)).Hostname(), "localhost")
	equal(t, "tenants", fmt.Sprint(slices.Sorted(maps.Keys(file.Tenants))), "[acme gulf]")
	for name, company := range map[string]string{"acme": "usmf", "gulf": "bhmf"} {
		tenant := file.Tenants[name]
		equal(t, "personas", fmt.Sprint(slices.Sorted(maps.Keys(tenant.Tokens))), "[auditor clerk controller manager operator viewer workload]")
		for _, token := range tenant.Tokens {
			contains(t, cli(t, "call", "get_my_access", "--url", file.MCPURL, "--token", token).succeeds(), company)
		}
		_, rows := bearerGet(t, tenant.ERPURL+"/data/SalesOrderHeadersV2?cross-company=true", tenant.ERPToken)
		contains(t, rows, company, "SO-1001")
	}
	cli(t, "demo", "--listen", must(url.Parse(file.MCPURL)).Host, "--data", t.TempDir()).fails("--listen")
}

func TestBinaryCall(t *testing.T) {
	t.Parallel()
	d := newBuiltDemo(t)
	contains(t, d.call("clerk").succeeds(), "get_sales_order_status", "propose_purchase_order")
	byPairs := d.call("viewer", "check_inventory_availability", "item_number=A0001", "quantity=5").succeeds()
	contains(t, byPairs, `"A0001"`)
	equal(t, "result with --args", d.call("viewer", "check_inventory_availability", "--args", `{"item_number":"A0001","quantity":5}`).succeeds(), byPairs)

	contains(t, d.call("viewer", "get_sales_order_status", "order_number=SO-1001", "company=demf").fails("forbidden"), `"kind": "forbidden"`)
	d.call("viewer", "get_sales_order_status").fails("invalid_input", "order_number")
	d.call("nobody", "get_my_access").fails("countersign login")
	d.call("nobody", "get_my_access", "--token", "not.a.token").fails("unauthenticated")
	d.call("viewer", "get_sales_order_status", "SO-1001").fails("NAME=VALUE")
	d.call("viewer", "get_sales_order_status", "--args", "{").fails("--args")
}

func TestBinaryDecidesAndKeepsEverythingOverARestart(t *testing.T) {
	t.Parallel()
	d := newBuiltDemo(t)
	approved, rejected, waiting := d.propose(order(1)), d.propose(order(2)), d.propose(order(3))
	d.decide("approve", approved, "acme/clerk").fails("forbidden")
	d.decide("reject", approved, "acme/viewer").fails()
	d.decide("approve", approved, "gulf/manager").fails("not_found")
	d.decide("approve", approved, "acme/manager").succeeds()
	d.decide("reject", rejected, "acme/manager").succeeds()
	d.decide("approve", rejected, "acme/controller").fails("rejected")
	number := d.await(approved, proposal.Committed).Outcome.DocumentNumber

	before := d.Info
	d.stop()
	d.start("127.0.0.1:" + must(url.Parse(d.MCPURL)).Port())
	equal(t, "tokens kept", maps.Equal(d.Tenants["acme"].Tokens, before.Tenants["acme"].Tokens), true)
	equal(t, "ERP token", d.Tenants["acme"].ERPToken, before.Tenants["acme"].ERPToken)
	d.await(rejected, proposal.Rejected)
	equal(t, "order number", d.await(approved, proposal.Committed).Outcome.DocumentNumber, number)
	equal(t, "orders", len(d.orders()), 1)
	equal(t, "order in the ERP", d.orders()[0]["PurchaseOrderNumber"], any(number))
	d.decide("approve", waiting, "acme/manager").succeeds()
	d.await(waiting, proposal.Committed)
	equal(t, "orders", len(d.orders()), 2)
}

func TestBinaryTour(t *testing.T) {
	t.Parallel()
	contains(t, cli(t, "demo", "tour").succeeds(), "is committed", "No second order", "as the server signed them")
}

func TestBinaryServeHasNothingOfTheDemo(t *testing.T) {
	t.Parallel()
	d := newBuiltDemo(t)
	origin, acme := strings.TrimSuffix(d.MCPURL, "/mcp"), organisation("acme")
	demoOnly := []string{
		"/sim/erp/acme/_sim/requests",
		"/sim/entra/" + acme.Directory + "/v2.0/.well-known/openid-configuration",
		"/.well-known/oauth-authorization-server/sim/entra/" + acme.Directory + "/oauth21/2026-08",
		"/console/demo.js",
	}
	answers := func(want int, paths ...string) {
		t.Helper()
		for _, path := range paths {
			status, _ := bearerGet(t, origin+path, d.Tenants["acme"].ERPToken)
			equal(t, path, status, want)
		}
	}
	answers(http.StatusOK, demoOnly...)
	d.stop()
	background(t, `"serving"`, "serve", "--config", d.folder.Path("countersign.yaml"))
	answers(http.StatusOK, "/healthz", "/readyz", "/console", "/.well-known/oauth-protected-resource/mcp")
	answers(http.StatusNotFound, demoOnly...)
}

func TestBinaryKeysAndCodes(t *testing.T) {
	t.Parallel()
	d := newBuiltDemo(t)
	person := organisation("acme").ObjectID("manager")
	code := strings.TrimSpace(d.configured("passkey", "code", "--tenant", "acme", "--person", person).succeeds())
	beginEnrolment := func(role string) error {
		return must(d.folder.Visit(t.Context(), "acme", role)).Post(t.Context(), "/passkeys/challenge", map[string]string{"code": code}, nil)
	}
	refused(t, beginEnrolment("controller"), fault.Forbidden, "code")
	equal(t, "enrolling with one's own code", beginEnrolment("manager"), nil)
	d.configured("passkey", "code", "--tenant", "nowhere", "--person", person).fails(`"nowhere"`)
	d.configured("passkey", "code", "--tenant", "acme", "--person", "viewer@acme.example").fails("object id")
	d.stop()

	key := d.configured("audit", "key").succeeds()
	d.configured("key", "new").fails("countersign.key", "already exists")
	equal(t, "key after a refused `key new`", d.configured("audit", "key").succeeds(), key)
	path := d.folder.Path("countersign.key")
	equal(t, "removing the key", os.Remove(path), nil)
	d.configured("key", "new").succeeds()
	equal(t, "key file's mode", must(os.Stat(path)).Mode().Perm(), 0o600)
	equal(t, "the key is new", d.configured("audit", "key").succeeds() != key, true)
	d.configured("serve").fails("belongs to this database")
}

func TestBinaryAuditVerify(t *testing.T) {
	t.Parallel()
	d := newBuiltDemo(t)
	early, key := d.export()
	d.call("viewer", "get_sales_order_status", "order_number=SO-1001").succeeds()
	late, _ := d.export()
	d.configured("audit", "export", "--tenant", "nowhere").fails(`"nowhere"`)
	d.stop()
	verify := func(log string, more ...string) ended {
		return cli(t, append([]string{"audit", "verify", tempFile(t, log), "--key", key}, more...)...)
	}
	contains(t, verify(late).succeeds(), "Verified", "acme")
	contains(t, verify(late, "--checkpoint", tempFile(t, early)).succeeds(), "only grown")

	lines := slices.Collect(strings.Lines(late))
	verify(strings.Replace(late, "SO-1001", "SO-1002", 1)).fails("NOT verified")
	verify(strings.Join(lines[1:], "")).fails("NOT verified")
	verify(strings.Join(lines[:len(lines)-1], "")).fails("NOT verified")
	verify("").fails("NOT verified")
	verify(early, "--checkpoint", tempFile(t, late)).fails("NOT verified")
	_, key = newBuiltDemo(t).export()
	verify(late).fails("NOT verified")
}

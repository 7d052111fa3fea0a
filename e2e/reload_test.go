package e2e

import (
	"errors"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
	"countersign/internal/suite"
)

// awaitRecords returns once acme's log holds n records of the event.
func (w *world) awaitRecords(event string, n int) {
	w.t.Helper()
	for deadline := time.Now().Add(time.Minute); len(w.log("acme", event)) < n; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("no record %d of %s", n, event)
		}
	}
}

// save writes a file in the world's folder.
func (w *world) save(name, text string) {
	w.t.Helper()
	w.ok(os.WriteFile(w.opts.Folder.Path(name), []byte(text), 0o600))
}

func TestRulesAndPolicyReloadWithoutARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, live)
	original := string(must(os.ReadFile(w.opts.Folder.Path(demo.ConfigFile))))
	held := w.propose("clerk", order(2)).ProposalID
	w.ERPs["acme"].Inject(fno.Fault{Set: orderHeaders, Method: "POST", Fault: "throttle", DelayMS: 60_000})
	w.approve("manager", held)
	w.awaitRecords("proposal.step_not_delivered", 1)

	w.save("own.cedar", `@id("all-but-stock") permit (principal, action, resource) unless { resource.name like "check_*" };`)
	w.save(demo.ConfigFile, strings.ReplaceAll(original, "up_to: 10000", "up_to: 10")+"policy_file: own.cedar\n")
	w.awaitRecords("policy.loaded", 2)
	contains(t, w.log("acme", "policy.loaded")[1].Detail, `up_to: "10"`)

	w.save("own.cedar", "permit (")
	w.awaitRecords("policy.refused", 1)
	contains(t, w.propose("clerk", order(1)).Awaiting, "2 people")
	_, err := w.call("clerk", "check_inventory_availability", `{"item_number":"A0001"}`)
	refused(t, err, fault.Forbidden)

	w.skew.Add(int64(2 * time.Minute))
	w.awaitRecords("proposal.failed", 1)
	w.expect("clerk", held, proposal.Failed, "stricter")
}

func TestAnEditSavedWhileTheFileIsLoadedIsNotMissed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	path := w.opts.Folder.Path(demo.ConfigFile)
	original, limits := string(must(os.ReadFile(path))), []string{"900", "80"}
	// An edit follows the reading at the start, and another the reading for the first reload.
	load := func() (*config.Config, error) {
		cfg, err := config.Load(path)
		if len(limits) > 0 {
			err = errors.Join(err, os.WriteFile(path, []byte(strings.ReplaceAll(original, "up_to: 10000", "up_to: "+limits[0])), 0o600))
			limits = limits[1:]
		}
		return cfg, err
	}
	a := must(app.Open(t.Context(), must(load()), app.Options{Logger: w.opts.Logger, Now: w.now, Reload: load}))
	ln, served := must(net.Listen("tcp", "127.0.0.1:0")), make(chan error)
	go func() { served <- a.Serve(t.Context(), ln) }()
	t.Cleanup(func() { w.ok(errors.Join(<-served, a.Close())) })

	w.awaitRecords("policy.loaded", 4) // The world's own server wrote the first.
	contains(t, w.log("acme", "policy.loaded")[3].Detail, `up_to: "80"`)
}

func TestMendingAFileThatARefusedConfigurationNamesLoadsIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, live)
	w.save("own.cedar", "permit (")
	w.save(demo.ConfigFile, string(must(os.ReadFile(w.opts.Folder.Path(demo.ConfigFile))))+"policy_file: own.cedar\n")
	w.awaitRecords("policy.refused", 1)
	time.Sleep(7 * time.Second) // Long enough for another try, which must leave no record.
	w.save("own.cedar", `@id("all") permit (principal, action, resource);`)
	w.awaitRecords("policy.loaded", 2)
	equal(t, "refusals", len(w.log("acme", "policy.refused")), 1)
}

func TestOneTenantsDamagedLogFloodsNoOtherWithRefusals(t *testing.T) {
	t.Parallel()
	w := newWorld(t, live)
	w.sql(`UPDATE audit_batches SET checkpoint = CAST('' AS BLOB) WHERE tenant = 'gulf'`)
	path := w.opts.Folder.Path(demo.ConfigFile)
	w.ok(os.WriteFile(path, append(must(os.ReadFile(path)), '\n'), 0o600))
	w.awaitRecords("policy.refused", 1)
	time.Sleep(7 * time.Second) // Long enough for another try.
	equal(t, "refusals", len(w.log("acme", "policy.refused")), 1)
}

func TestALinkSwappedToAFileOfTheSameSizeAndTimeIsLoaded(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		suite.Skip(t, "binary", "it needs symbolic links")
	}
	w := newWorld(t)
	path := w.configBeside()
	link := func(limit string) {
		w.ok(os.Rename(w.configBeside("up_to: 10000", "up_to: "+limit), path+limit))
		w.ok(errors.Join(os.Chtimes(path+limit, time.Unix(1, 0), time.Unix(1, 0)), os.Symlink(path+limit, path+".new"), os.Rename(path+".new", path+".link")))
	}
	link("9000")
	startProcess(t, path+".link")
	link("8000")
	w.awaitRecords("policy.loaded", 3) // The world's own server wrote the first.
	contains(t, w.log("acme", "policy.loaded")[2].Detail, `up_to: "8000"`)
}

func TestRotatedSecretsReloadWithoutARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, live)
	status := func(address string) int { return w.fetch("POST", address, businessEvent(1)).status }
	old := w.eventURL("acme", "acme")
	w.save("events-acme.secret", "the-secret-that-follows-the-first")
	w.awaitRecords("policy.loaded", 2)
	for deadline := time.Now().Add(patience); status(old) != 401; time.Sleep(10 * time.Millisecond) {
		equal(t, "the old secret stops working in time", time.Now().Before(deadline), true)
	}
	rotated := w.eventURL("acme", "acme")
	equal(t, "the new secret", status(rotated), 200)

	w.save("events-acme.secret", string(must(os.ReadFile(w.opts.Folder.Path("events-gulf.secret")))))
	w.awaitRecords("policy.refused", 1)
	equal(t, "another tenant's secret", status(w.eventURL("acme", "gulf")), 401)
	equal(t, "the secret in force", status(rotated), 200)
}

func TestRenewedCertificatesReloadWithoutARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, live)
	original := string(must(os.ReadFile(w.opts.Folder.Path(demo.ConfigFile))))
	w.save("client.pem", selfSigned(time.Hour).text)
	w.save("ca.pem", selfSigned(time.Hour).text)
	w.save(demo.ConfigFile, strings.Replace(original, "client_secret: {file: client.secret}", "certificate_file: client.pem", 1)+"outbound: {ca_file: ca.pem}\n")
	for i, name := range []string{"client.pem", "ca.pem"} {
		w.awaitRecords("policy.loaded", 2+i)
		w.save(name, selfSigned(time.Hour).text)
	}
	w.awaitRecords("policy.loaded", 4)
}

func TestPolicyExplain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	explain := func(args ...string) string {
		return cli(t, append([]string{"policy", "explain", "--config", w.opts.Folder.Path(demo.ConfigFile), "--tenant", "acme"}, args...)...).succeeds()
	}
	contains(t, explain("--app-role", "clerk", "--tool", "propose_purchase_order", "--amount", "10000"), `Allowed    by the rule "propose"`, "1 person")
	contains(t, explain("--app-role", "clerk", "--tool", "propose_purchase_order", "--amount", "10000.01"), "2 people", `"above 10,000"`)
	contains(t, explain("--app-role", "clerk", "--tool", "propose_vendor_bank_change"), "2 people", "72h", "number on file")
	contains(t, explain("--app-role", "viewer", "--tool", "get_sales_order_status", "--company", "DEMF"), "Refused", "company-not-granted")
	contains(t, explain("--app-role", "clerk", "--tool", "get_my_access", "--agent", "stranger"), "Refused", "unregistered-agent")
}

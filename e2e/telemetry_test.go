package e2e

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"countersign/internal/agent"
	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
	"countersign/internal/suite"
)

// exportTo sets variables for the servers in this process, so its test is not parallel.
func exportTo(t *testing.T, settings ...string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

// prometheusAt returns the variables that serve metrics at an address.
func prometheusAt(address string) []string {
	host, port, _ := net.SplitHostPort(address)
	return []string{"OTEL_METRICS_EXPORTER=otlp,prometheus", "OTEL_EXPORTER_PROMETHEUS_HOST=" + host, "OTEL_EXPORTER_PROMETHEUS_PORT=" + port}
}

func scrapeMetrics(t *testing.T, address string) string {
	t.Helper()
	status, body := bearerGet(t, "http://"+address+"/metrics", "")
	equal(t, "status of "+body, status, http.StatusOK)
	return body
}

// keepLog keeps the server's log, at every level.
func keepLog(t *testing.T) (_ option, read func() string) {
	file := must(os.Create(t.TempDir() + "/log"))
	t.Cleanup(func() { _ = file.Close() })
	logger := slog.New(slog.NewJSONHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return func(o *demo.Options) { o.Logger = logger }, func() string { return string(must(os.ReadFile(file.Name()))) }
}

func leaksNone(t *testing.T, where, text string, planted ...string) {
	t.Helper()
	for _, secret := range planted {
		if i := strings.Index(text, secret); i >= 0 {
			t.Errorf("%q is in %s, after %q", secret, where, text[max(0, i-200):i])
		}
	}
}

func TestOneTraceFromAskToTheERP(t *testing.T) {
	const iban, badIBAN, word, amount = "GB82WEST12345698765432", "GB00WEST99887766554433", "PlantedWord", "7391.37"
	otlp, metrics := newOTLPReceiver(t), suite.FreeAddress(t)
	exportTo(t, append(prometheusAt(metrics), otlp.overHTTP...)...)
	logged, serverLog := keepLog(t)
	w := newWorld(t, live, logged)
	token := w.agent("clerk").Token
	m := newScriptedModel(t, readOrderTurn, modelTurn{
		"propose_vendor_bank_change", strings.Replace(newIBAN, iban, badIBAN, 1),
		"propose_purchase_order", strings.Replace(order(1), `"40"`, `"`+amount+`"`, 1),
		"search_vendors", `{"name":"` + word + `"}`, "search_vendors", `{"name":"x","company":"` + word + `"}`, word, `{}`,
	}, modelTurn{"propose_vendor_bank_change", strings.Replace(newIBAN, "}", `,"justification":"`+word+`"}`, 1)}, modelTurn{"I proposed " + iban})
	run := m.ask(w.Info.MCPURL, token, word+" wants "+amount+" paid to "+iban, otlp.overHTTP...)
	run.succeeds()
	id, calls, erpRequests := w.log("acme", "proposal.created")[0].Proposal.ID, w.log("acme", "tool.call"), w.ERPs["acme"].Requests()

	// Refusals that are logged: a broken ERP, and a forged token.
	w.ERPs["acme"].Inject(fno.Fault{Fault: "drop", Count: 100})
	_, err := w.call("clerk", "search_vendors", `{"name":"`+word+`"}`)
	refused(t, err, fault.Unavailable)
	_, err = agent.Client{URL: w.Info.MCPURL, Token: token + word}.Tools(t.Context())
	refused(t, err, fault.Unauthenticated)
	scraped := scrapeMetrics(t, metrics)

	// The links must outlast a restart, and the exporters a reload.
	w.restart()
	path, loaded := w.opts.Folder.Path(demo.ConfigFile), len(w.log("acme", "policy.loaded"))
	w.ok(os.WriteFile(path, append(must(os.ReadFile(path)), "# Edited.\n"...), 0o600))
	w.awaitRecords("policy.loaded", loaded+1)
	refused(t, w.decide("clerk", id, proposal.Approve), fault.Forbidden)
	w.approve("manager", id)
	w.approve("controller", id)
	w.skew.Add(int64(2 * time.Minute))
	w.awaitRecords("proposal.committed", 1)
	written, committed := w.log("acme", "proposal.step_written")[0], w.log("acme", "proposal.committed")[0]
	scraped += scrapeMetrics(t, metrics)
	w.restart() // Stopping sends what is buffered.

	root := otlp.find("invoke_agent countersign", func(otlpSpan) bool { return true })
	contains(t, run.stderr, "trace "+root.trace())
	equal(t, "model", otlp.child(root, "chat scripted").attribute("gen_ai.response.model"), "scripted-2")
	equal(t, "calls", len(calls), 7)
	for _, r := range append(calls, written, committed) {
		equal(t, "trace of the record "+r.Event, r.TraceID, root.trace())
	}
	const reading, proposing = "tools/call get_sales_order_status", "tools/call propose_vendor_bank_change"
	read := otlp.child(otlp.child(otlp.child(root, reading), reading), "GET SalesOrderHeadersV2")
	sameRequest := func(s otlpSpan, r audit.Record) bool {
		return strings.Contains(fmt.Sprint(r.ERPRequests), s.attribute("countersign.erp.request_id")+" "+s.attribute("countersign.erp.activity_id")+" 20")
	}
	equal(t, "the record names the span's request", sameRequest(read, calls[0]), true)
	equal(t, "the ERP got the span's request", slices.ContainsFunc(erpRequests, func(r fno.Request) bool {
		return r.ClientRequestID == read.attribute("countersign.erp.request_id")
	}), true)
	otlp.find(proposing, func(s otlpSpan) bool {
		return s.attribute("countersign.outcome") == "invalid_input" && s.attribute("error.type") == "tool_error"
	})
	otlp.find("tools/call", func(s otlpSpan) bool {
		return s.attribute("rpc.status_code") == "-32602" && s.attribute("error.type") == ""
	})

	proposed := otlp.find(proposing, func(s otlpSpan) bool { return s.attribute("countersign.proposal.id") == id })
	equal(t, "trace of the proposing span", proposed.trace(), root.trace())
	linked := func(name string, state proposal.State) otlpSpan {
		return otlp.find(name, func(s otlpSpan) bool {
			return s.linksTo(proposed) && s.attribute("countersign.proposal.state") == string(state)
		})
	}
	linked("proposal.decide", proposal.Pending)
	linked("proposal.decide", proposal.Approved)
	write := otlp.child(linked("proposal.execute", proposal.Committed), "PATCH VendorBankAccounts")
	equal(t, "the record names the span's write", sameRequest(write, written), true)

	contains(t, otlp.received(), "mcp.server.operation.duration", "gen_ai.client.token.usage", "countersign.proposal.moves", "countersign.proposals.open")
	contains(t, serverLog(), "request failed", "request without a valid token")
	planted := []string{iban[4:], badIBAN[4:], word, strings.ToLower(word), amount + " ", amount + `"`, "V-1001", "SO-1001", "eyJ", token[len(token)-20:], modelKey}
	for _, secret := range []string{"client.secret", "events-acme.secret"} {
		planted = append(planted, strings.TrimSpace(string(must(os.ReadFile(w.opts.Folder.Path(secret))))))
	}
	leaksNone(t, "the metrics", scraped, planted...)
	leaksNone(t, "the server's log", serverLog(), append(planted, amount)...)
	// Random ids hold three given bytes now and then, so the start of any token is looked for in full.
	leaksNone(t, "the export", otlp.received(), append(slices.DeleteFunc(planted, func(s string) bool { return s == "eyJ" }), amount, token[:10])...)
}

func TestERPGetsTheTraceAndItsWordsStayOutOfTheLog(t *testing.T) {
	otlp, parents := newOTLPReceiver(t), make(chan string, 100)
	exportTo(t, otlp.overHTTP...)
	erp := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/token" {
			_, _ = io.WriteString(w, `{"access_token":"planted-erp-token","token_type":"Bearer","expires_in":3600}`)
			return
		}
		parents <- r.Header.Get("Traceparent") + r.Header.Get("Tracestate") + r.Header.Get("Baggage")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error":{"message":"Syntax error near PlantedWord."}}`)
	}))
	defer erp.Close()
	logged, serverLog := keepLog(t)
	w := newWorld(t, logged, configured(func(c *config.Config) {
		c.Tenants["acme"].ERP.URL, c.Tenants["acme"].ERP.TokenURL = erp.URL, erp.URL+"/token"
	}))
	const inMeta, inHeader = "4bf92f3577b34da6a3ce929d0e0e4736", "0af7651916cd43dd8448eb211c80319c"
	parent := func(trace string) string { return "00-" + trace + "-" + trace[:16] + "-01" }
	call := rpcCall("search_vendors", `{"name":"PlantedWord"}`)
	for trace, body := range map[string]string{
		inHeader: call, inMeta: strings.Replace(call, `"arguments"`, `"_meta":{"traceparent":"`+parent(inMeta)+`"},"arguments"`, 1),
	} {
		contains(t, w.post(w.agent("clerk").Token, body, "Traceparent", parent(inHeader), "Baggage", "who=PlantedWord").body, "near PlantedWord", trace)
		w.restart()
		served := otlp.find("tools/call search_vendors", func(s otlpSpan) bool { return s.trace() == trace })
		equal(t, "links to the header's span", len(served.Links) == 1, trace == inMeta)
		request := otlp.child(served, "GET VendorsV2")
		equal(t, "what the ERP got", <-parents, fmt.Sprintf("00-%s-%x-01", trace, request.SpanId))
		equal(t, "error", request.attribute("error.type"), "400")
	}
	contains(t, serverLog(), "to read VendorsV2 (HTTP 400)", inMeta)
	leaksNone(t, "the log or the export", serverLog()+otlp.received(), "PlantedWord", "planted-erp-token")
}

func TestAPIPathsStayOutOfSpans(t *testing.T) {
	otlp := newOTLPReceiver(t)
	exportTo(t, otlp.overHTTP...)
	w := newWorld(t, declaring(t, map[string]string{"get_parcel": `
name: get_parcel
version: 1
effect: read
area: sales
description: Track a parcel.
inputs:
  parcel: {type: code, max: 20}
api: {name: freight, path: /companies/$company/data/$parcel, company: company}
output:
  state: state
`}))
	_, _ = w.call("clerk", "get_parcel", `{"parcel":"PLANTED"}`) // The API has no such path, but it is asked.
	w.restart()
	otlp.child(otlp.find("tools/call get_parcel", func(otlpSpan) bool { return true }), "GET")
	leaksNone(t, "the export", otlp.received(), "PLANTED")
}

func TestBuiltDemoExportsOverGRPC(t *testing.T) {
	t.Parallel()
	otlp, folder := newOTLPReceiver(t), demo.Folder(t.TempDir())
	cmd := binaryCommand(t, "demo", "--listen", "127.0.0.1:0", "--data", string(folder))
	cmd.Env = ownEnvironment(append(otlp.overGRPC, "OTEL_SERVICE_NAME=renamed")...)
	output := bufio.NewScanner(must(cmd.StdoutPipe()))
	equal(t, "start", cmd.Start(), nil)
	for !strings.Contains(output.Text(), "Countersign is running") {
		equal(t, "the demo runs", output.Scan(), true)
	}
	info := must(folder.Info())
	newScriptedModel(t, readOrderTurn, modelTurn{"On its way."}).ask(info.MCPURL, info.Tenants["acme"].Tokens["clerk"], "Where is it?",
		append(otlp.overGRPC, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")...).succeeds()
	equal(t, "signal", cmd.Process.Signal(syscall.SIGTERM), nil)
	equal(t, "exit", cmd.Wait(), nil)

	root := otlp.find("invoke_agent countersign", func(otlpSpan) bool { return true })
	contains(t, root.attribute("gen_ai.input.messages")+root.attribute("gen_ai.output.messages"), "Where is it?", "On its way.")
	sent := otlp.child(root, "tools/call get_sales_order_status")
	contains(t, sent.attribute("gen_ai.tool.call.arguments"), "SO-1001")
	otlp.child(sent, sent.Name)
	otlp.child(root, "tools/list")
	contains(t, otlp.received(), "renamed", "countersign.tool.calls")
}

func TestMetricsOnEachDatabase(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database option) {
		address := suite.FreeAddress(t)
		w := newWorld(t, database, configured(func(c *config.Config) { c.MetricsListen = address }))
		w.propose("clerk", order(1))
		w.ERPs["acme"].Inject(fno.Fault{Set: orderHeaders, Method: "POST", Fault: "drop"})
		w.approve("manager", w.propose("clerk", order(2)).ProposalID)
		w.drain()
		w.pass(10 * time.Minute)
		for _, name := range []string{"first", "second"} {
			contains(t, w.post(w.agent("clerk").Token, rpcCall(name, "{}")).body, "-32602")
			w.post(w.agent("clerk").Token, `{"jsonrpc":"2.0","id":1,"method":"`+name+`"}`)
		}
		w.post("", rpcCall("get_my_access", "{}"))
		page := scrapeMetrics(t, address)
		contains(t, page,
			`countersign_proposals_open{countersign_proposal_state="unknown",countersign_tenant="acme"} 1`,
			`countersign_proposals_open{countersign_proposal_state="pending",countersign_tenant="gulf"} 0`,
			`countersign_proposals_oldest_age_seconds{countersign_proposal_state="pending",countersign_tenant="acme"} 6`,
			`countersign_tool_calls_total{countersign_outcome="ok",countersign_tenant="acme",gen_ai_tool_name="propose_purchase_order"} 2`,
			`countersign_refusals_total{countersign_event="tool.call",countersign_outcome="not_found",countersign_tenant="acme"} 2`,
			"countersign_erp_request_duration_seconds_count{", "mcp_server_operation_duration_seconds_bucket{",
			"countersign_unauthenticated_requests_total 1\n", "countersign_audit_failures_total 0\n")
		leaksNone(t, "the metrics", page, `"first"`, `"second"`)
		status, _ := bearerGet(t, strings.TrimSuffix(w.Info.MCPURL, "mcp")+"metrics", "")
		equal(t, "metrics on the public listener", status, http.StatusNotFound)
	})
}

func TestAlertsNameRealMetrics(t *testing.T) {
	t.Parallel()
	address := suite.FreeAddress(t)
	w := newWorld(t, configured(func(c *config.Config) { c.MetricsListen = address }))
	page := scrapeMetrics(t, address)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	w.ok(yaml.Unmarshal(must(os.ReadFile("../deploy/alerts.yaml")), &file))
	equal(t, "rules", len(file.Groups[0].Rules), 4)
	for _, rule := range file.Groups[0].Rules {
		names := regexp.MustCompile(`countersign_\w+(="\w+")?`).FindAllString(rule.Expr, -1)
		equal(t, "names in "+rule.Alert, len(names) > 0, true)
		for _, name := range names {
			equal(t, name+" is served", regexp.MustCompile(`(?m)^`+name+`[{ ]|[{,]`+name+`[=,}]`).MatchString(page), true)
		}
	}

	// A database that fails takes the gauges away, and must leave the counters.
	w.sql(`ALTER TABLE audit_batches RENAME TO lost; ALTER TABLE proposals RENAME TO gone`)
	_, err := w.call("clerk", "get_my_access", "{}")
	refused(t, err, fault.Unavailable)
	page = scrapeMetrics(t, address)
	contains(t, page, "countersign_audit_failures_total 1\n")
	leaksNone(t, "the metrics", page, "countersign_proposals_open")
}

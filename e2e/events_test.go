package e2e

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
)

// eventURL returns the address for a tenant's events, with the secret of a tenant.
func (w *world) eventURL(tenant, secretOf config.TenantID) string {
	cfg := w.App.Book.Config
	return fmt.Sprintf("%s/events/%s?secret=%s", cfg.PublicURL, tenant, must(cfg.Tenants[secretOf].Events.Secret.Reveal()))
}

func businessEvent(controlNumber int64) string {
	return fmt.Sprintf(`{"BusinessEventId":"Example","ControlNumber":%d,"EventId":"0B1D6C52"}`, controlNumber)
}

// eventSecret gives each of the tenants a file of its own, with the same secret.
func eventSecret(t *testing.T, secret string, tenants ...config.TenantID) func(*config.Config) {
	return func(c *config.Config) {
		for _, id := range tenants {
			c.Tenants[id].Events.Secret = secretFile(t, secret)
		}
	}
}

func TestEventSettlesADoubtBeforeItsBackOff(t *testing.T) {
	t.Parallel()
	for _, style := range []fno.EventStyle{fno.EventsByHTTPS, fno.EventsByEventGrid} {
		t.Run(string(style), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			erp := w.ERPs["acme"]
			erp.Configure(fno.Settings{EventStyle: style})
			id := w.inDoubt(orderLines)
			w.pass(time.Hour) // The next look is now ten minutes away.
			erp.Flush()
			erp.Emit("Example", "demf", nil)
			w.drain()
			w.expect("clerk", id, proposal.Unknown)

			erp.Emit("Example", "USMF", nil)
			w.drain()
			w.expect("clerk", id, proposal.Committed)
			w.expectERP(1, 3)
			equal(t, "events recorded, without the activation's", len(w.log("acme", "erp.event")), 2)
		})
	}
}

func TestEventsKeepTheDocumentsStatus(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	erp, id := w.ERPs["acme"], w.approved()
	w.drain()
	number := w.expect("clerk", id, proposal.Committed).Outcome.DocumentNumber
	status := func() string {
		w.drain()
		return w.expect("clerk", id, proposal.Committed).Outcome.ERPStatus
	}
	erp.Emit("PurchaseOrderConfirmedBusinessEvent", "usmf", fno.Row{"PurchaseOrderNumber": number})
	lacks(t, status(), "Confirmed") // The ERP is believed, not the event.

	w.ok(erp.ConfirmOrder("usmf", number))
	contains(t, status(), "Confirmed")
	contains(t, w.pageFor("clerk", w.App.Book.Config.ApprovalURL("acme", id)).body, "Latest status", "Confirmed")

	w.ok(erp.Put(orderHeaders, fno.Row{"dataAreaId": "usmf", "PurchaseOrderNumber": number, "PurchaseOrderStatus": "Invoiced"}))
	erp.Emit("Invoiced", "usmf", fno.Row{"PurchaseOrderNumber": number})
	latest := status()
	contains(t, latest, "Invoiced")
	changes := len(w.log("acme", "proposal.erp_status"))

	w.ok(erp.Redeliver(1, 0, 2, 1))
	equal(t, "status after repeats", status(), latest)
	equal(t, "events recorded", len(w.log("acme", "erp.event")), 3)
	late := `{"BusinessEventId":"PurchaseOrderConfirmedBusinessEvent","ControlNumber":1,"EventId":"OLD","PurchaseOrderNumber":"` + number + `"}`
	equal(t, "a late event", w.fetch("POST", w.eventURL("acme", "acme"), late).status, 200)
	equal(t, "status after a late event", status(), latest)
	equal(t, "changes of status", len(w.log("acme", "proposal.erp_status")), changes)

	equal(t, "sealed token while the status is followed", w.holdsToken(id), true)
	w.pass(31 * 24 * time.Hour)
	equal(t, "sealed token afterwards", w.holdsToken(id), false)
}

func TestAnotherSettingLeavesTheERPSubscribed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	acme := w.Info.Tenants["acme"]
	equal(t, "status", w.fetch("POST", acme.ERPURL+"/_sim/settings", `{"bank_updates":"hold"}`, "Authorization", "Bearer "+acme.ERPToken).status, 200)
	w.ERPs["acme"].Configure(fno.Settings{FinalApprover: "controller"})
	w.ERPs["acme"].Emit("Example", "usmf", nil)
	equal(t, "events recorded", len(w.log("acme", "erp.event")), 1)
}

func TestEventsNeedTheTenantsOwnSecret(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	const gulfSecret = "the-secret-of-gulf-and-no-other"
	w := newWorld(t, configured(eventSecret(t, gulfSecret, "gulf")), func(o *demo.Options) {
		o.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	bare := w.App.Book.Config.PublicURL + "/events/"
	wrong := w.fetch("POST", w.eventURL("acme", "gulf"), businessEvent(1))
	equal(t, "another tenant's secret", wrong.status, 401)
	for _, address := range []string{w.eventURL("gulf", "acme"), w.eventURL("nobody", "gulf"), bare + "acme", bare + "nobody", bare + gulfSecret} {
		equal(t, address, w.fetch("POST", address, businessEvent(1)), wrong)
		equal(t, "handshake at "+address, w.fetch("OPTIONS", address, "", "WebHook-Request-Origin", "grid.example"), wrong)
	}
	equal(t, "events recorded", len(w.log("acme", "erp.event"))+len(w.log("gulf", "erp.event")), 0)

	equal(t, "secret in the header", w.fetch("POST", bare+"gulf", businessEvent(1), "Countersign-Secret", gulfSecret).status, 200)
	equal(t, "the same event for another tenant", w.fetch("POST", w.eventURL("acme", "acme"), businessEvent(1)).status, 200)
	equal(t, "events of each tenant", fmt.Sprint(len(w.log("acme", "erp.event")), len(w.log("gulf", "erp.event"))), "1 1")

	equal(t, "a broken event", w.fetch("POST", w.eventURL("gulf", "gulf"), `{`).status, 400)
	w.restart(configured(func(c *config.Config) { c.Tenants["gulf"].Events = nil }))
	equal(t, "a tenant without events", w.fetch("POST", bare+"gulf?secret=", businessEvent(2)), wrong)
	contains(t, log.String(), "without a valid secret", "not taken")
	lacks(t, log.String(), gulfSecret)
}

func TestShortOrSharedEventSecretStopsTheStart(t *testing.T) {
	t.Parallel()
	for secret, words := range map[string]string{
		"too-short":                        "events.secret has fewer than 24 characters",
		"long-enough-but-known-to-the-two": "tenants acme and gulf have the same events.secret",
	} {
		tenants := []config.TenantID{"acme", "gulf"}
		if len(secret) < 24 {
			tenants = tenants[:1]
		}
		_, err := demo.Start(t.Context(), demo.Options{
			Listen: "127.0.0.1:0", Folder: demo.Folder(t.TempDir()), Now: time.Now, Logger: slog.New(slog.DiscardHandler), Configure: eventSecret(t, secret, tenants...),
		})
		contains(t, fmt.Sprint(err), "acme", words)
		lacks(t, err.Error(), secret)
	}
}

func TestCloudEventsAndTheEdgesLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	address := w.eventURL("acme", "acme")
	consent := w.ask(nil, "OPTIONS", address, "", "WebHook-Request-Origin", "grid.example")
	equal(t, "handshake", fmt.Sprint(consent.status, " ", consent.header.Get("WebHook-Allowed-Origin")), "200 grid.example")

	// As float64, these two control numbers would be one.
	for _, n := range []int64{1 << 53, 1<<53 + 1, 1 << 53} {
		body := `{"specversion":"1.0","id":"1","source":"erp","type":"Example","data":` + businessEvent(n) + `}`
		equal(t, "status", w.fetch("POST", address, body, "Content-Type", "application/cloudevents+json").status, 200)
	}
	equal(t, "a batch with a bad event", w.fetch("POST", address, `[`+businessEvent(3)+`,{}]`).status, 400)
	equal(t, "an oversized body", w.fetch("POST", address, businessEvent(4)+strings.Repeat(" ", 1<<20)).status, 413)
	equal(t, "a GET", w.fetch("GET", address, "").status, 405)
	records := w.log("acme", "erp.event")
	equal(t, "events recorded", len(records), 2)
	contains(t, records[1].Detail, "9007199254740993")
}

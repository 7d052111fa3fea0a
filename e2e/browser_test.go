package e2e

import (
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"countersign/internal/demo"
	"countersign/internal/proposal"
	"countersign/internal/suite"
)

// patience bounds each step in the browser, on a busy machine too.
const patience = time.Minute

// browser is a headless Chromium with a virtual authenticator, used as a person would.
type browser struct {
	w             *world
	ctx           context.Context
	authenticator webauthn.AuthenticatorID
	// home is the console of the tenant that was last signed in to.
	home string
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	suite.Skip(t, "browser", "it needs chromium on PATH")
	return ""
}

// browser starts a browser, or skips the test if there is none. The test fails
// if a page throws an exception or breaks its content security policy.
func (w *world) browser() *browser {
	w.t.Helper()
	// chromedp turns the sandbox off for root, and only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(w.t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(patience))
	process, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(process)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err == nil && (m.Type == chromedp.ConsoleException || strings.Contains(m.Text, "Content Security Policy")) {
				w.t.Errorf("the browser reports: %s", m.Text)
			}
		}
	}()
	w.t.Cleanup(func() { closeTab(); stop(); <-done })

	_, err := chromedp.Call(ctx, webauthn.Enable, webauthn.EnableParams{})
	w.ok(err)
	added, err := chromedp.Call(ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{
		Options: &webauthn.VirtualAuthenticatorOptions{
			Protocol: "ctap2", Transport: "internal",
			HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
		},
	})
	w.ok(err)
	return &browser{w: w, ctx: ctx, authenticator: added.AuthenticatorID}
}

// inBrowser runs an action. If that fails, so does the test, with what the page says.
func inBrowser[T any](b *browser, action chromedp.Action[T]) T {
	b.w.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
		b.w.t.Fatalf("%v, at %s", err, page)
	}
	return result
}

func (b *browser) open(address string) {
	b.w.t.Helper()
	inBrowser(b, chromedp.Navigate(address))
}

func (b *browser) location() string {
	b.w.t.Helper()
	return inBrowser(b, chromedp.Location())
}

func (b *browser) click(selector chromedp.CSS) {
	b.w.t.Helper()
	inBrowser(b, chromedp.Click(selector))
}

// follow clicks something that leads to another page, and waits for that page.
func (b *browser) follow(selector chromedp.CSS) {
	b.w.t.Helper()
	inBrowser(b, chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.RunResponse(ctx, chromedp.Click(selector))
		return err
	}))
}

func (b *browser) fill(selector chromedp.CSS, text string) {
	b.w.t.Helper()
	inBrowser(b, chromedp.SendKeys(selector, text))
}

// text waits until something that matches selector is shown, and returns its text.
func (b *browser) text(selector chromedp.CSS) string {
	b.w.t.Helper()
	return inBrowser(b, chromedp.Poll[string](
		fmt.Sprintf(`[...document.querySelectorAll(%q)].find((e) => e.checkVisibility())?.innerText`, selector),
		chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(patience)))
}

// signIn signs in as a persona, such as "manager" or "gulf/clerk", and ends at the inbox.
func (b *browser) signIn(who string) {
	b.w.t.Helper()
	tenant, role := split(who)
	b.home = b.w.Info.ConsoleURL + "/" + string(tenant)
	b.open(b.home + "/sign-in?login_hint=" + url.QueryEscape(demo.Username(tenant, role)))
	equal(b.w.t, "page after signing in", b.location(), b.home+"/inbox")
}

// enrol gives whoever is signed in a passkey on the virtual authenticator.
func (b *browser) enrol() {
	b.w.t.Helper()
	b.open(b.home + "/passkeys")
	b.fill("[name=label]", "Work laptop")
	b.follow("#enrol")
	contains(b.w.t, b.text(".keys"), "Work laptop")
}

// approve opens an approval link and signs it with the virtual authenticator.
func (b *browser) approve(address string) {
	b.w.t.Helper()
	b.open(address)
	b.click("#approve")
	b.decided()
}

// reject is like approve.
func (b *browser) reject(address, reason string) {
	b.w.t.Helper()
	b.open(address)
	b.click("#open-rejection")
	b.fill("[name=reason]", reason)
	b.click("#reject")
	b.decided()
}

// decided waits for the answer to a decision, and fails the test if that is a refusal.
func (b *browser) decided() {
	b.w.t.Helper()
	b.text("form [role=alert], #refusal, #outcome .outcome")
	equal(b.w.t, "refusal", inBrowser(b, chromedp.Evaluate[string](`document.querySelector("form [role=alert]:not([hidden])")?.innerText ?? ""`)), "")
}

// outcome waits, without reloading, until the page shows a state, and returns what it says of it.
func (b *browser) outcome(state proposal.State) string {
	b.w.t.Helper()
	return b.text(chromedp.CSS("#outcome[data-state=" + state + "]"))
}

// documentNumber waits, without reloading, until the page shows the ERP's document number.
func (b *browser) documentNumber() string {
	b.w.t.Helper()
	b.outcome(proposal.Committed)
	return b.text("#document-number")
}

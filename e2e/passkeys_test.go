package e2e

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"countersign/internal/demo"
	"countersign/internal/fault"
	"countersign/internal/gate"
	"countersign/internal/passkey"
	"countersign/internal/proposal"
	"countersign/internal/sim/softkey"
)

// addKey gives the visitor a new key to sign with. It returns the key's fingerprint if that waits.
func addKey(t *testing.T, v *demo.Visitor, code string) (string, error) {
	var (
		c     passkey.Ceremony
		reply map[string]string
	)
	if err := v.Post(t.Context(), "/passkeys/challenge", map[string]string{"code": code}, &c); err != nil {
		return "", err
	}
	v.Key = softkey.New([]byte(rand.Text()))
	err := v.Post(t.Context(), "/passkeys", demo.Answer{Ceremony: c.ID, Response: must(v.Key.Create(v.Origin, c.Options))}, &reply)
	return reply["waiting"], err
}

func confirmKey(t *testing.T, v *demo.Visitor, key string) error {
	var c passkey.Ceremony
	if err := v.Post(t.Context(), "/passkeys/"+key+"/challenge", struct{}{}, &c); err != nil {
		return err
	}
	return v.Post(t.Context(), "/passkeys/"+key+"/confirmation", demo.Answer{Ceremony: c.ID, Response: must(v.Key.Get(v.Origin, c.Options))}, nil)
}

func (w *world) revokeKey(who, key string) error {
	return w.visit(who).Post(w.t.Context(), "/passkeys/"+key+"/revocation", struct{}{}, nil)
}

// keysOf returns the keys that one of acme's personas can sign with.
func (w *world) keysOf(role string) []passkey.Key {
	return must(w.App.Book.Passkeys.Keys(w.t.Context(), w.App.Book.Config.Tenants["acme"], w.principal(role)))
}

func (w *world) codeFor(role string) string {
	code, _, err := w.App.Book.Passkeys.IssueCode(w.t.Context(), w.App.Book.Config.Tenants["acme"], w.principal(role).ObjectID)
	w.ok(err)
	return code
}

func TestEnrolmentNeedsAFreshSignIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	v, code := w.visit("clerk"), w.codeFor("clerk")
	w.pass(11 * time.Minute)
	_, err := addKey(t, v, code)
	refused(t, err, fault.Forbidden, "Sign in again")

	v.HTTP.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if strings.HasSuffix(r.URL.Path, "/authorize") {
			contains(t, r.URL.RawQuery, "prompt=login", "max_age=0")
		}
		return nil
	}
	_, _, err = v.Get(t.Context(), "/sign-in?fresh=1&login_hint="+demo.Username("acme", "clerk"))
	w.ok(err)
	equal(t, "waiting key", must(addKey(t, v, code)), "")

	_, err = w.App.Gate.BeginEnrolment(t.Context(), &gate.Person{Tenant: w.App.Book.Config.Tenants["acme"], Principal: w.principal("clerk")}, "")
	contains(t, fault.From(err).Message, "auth_time")
	equal(t, "refusals", len(w.log("acme", "passkey.refused")), 2)
}

func TestFurtherKeyWaitsForAnEarlierOneWhateverTheCode(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database option) {
		w := newWorld(t, database)
		v := w.visit("manager")
		key := must(addKey(t, v, w.codeFor("manager")))
		equal(t, "keys", len(w.keysOf("manager")), 1)

		var c passkey.Ceremony
		w.ok(v.Post(t.Context(), "/passkeys/"+key+"/challenge", struct{}{}, &c))
		anyKey := strings.Replace(string(c.Options), "allowCredentials", "ignored", 1)
		refused(t, v.Post(t.Context(), "/passkeys/"+key+"/confirmation", demo.Answer{Ceremony: c.ID, Response: must(v.Key.Get(v.Origin, []byte(anyKey)))}, nil),
			fault.Forbidden, "not enrolled")

		w.ok(confirmKey(t, w.visit("manager"), key))
		keys := w.keysOf("manager")
		equal(t, "confirming key", keys[1].Confirmation.Key, keys[0].Fingerprint())
		id := w.propose("clerk", order(1)).ProposalID
		must(v.Decide(t.Context(), id, proposal.Approve, ""))
		w.ok(w.revokeKey("manager", keys[0].Fingerprint()))
		w.drain()
		w.expect("clerk", id, proposal.Committed)
	})
}

func TestSecondPersonConfirmsOnlyTheKeyTheyWereShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withPasskeys("clerk")
	v, controller := w.visit("manager"), w.visit("controller")
	first := must(addKey(t, v, ""))
	for _, stranger := range []string{"clerk", "gulf/controller"} {
		refused(t, confirmKey(t, w.visit(stranger), first), fault.NotFound)
		refused(t, w.revokeKey(stranger, first), fault.NotFound)
	}
	lacks(t, w.pageFor("clerk", v.Home+"/passkeys").body, first)
	contains(t, w.pageFor("controller", v.Home+"/passkeys").body, first)

	var c passkey.Ceremony
	w.ok(controller.Post(t.Context(), "/passkeys/"+first+"/challenge", struct{}{}, &c))
	answer, second := demo.Answer{Ceremony: c.ID, Response: must(controller.Key.Get(v.Origin, c.Options))}, must(addKey(t, v, ""))
	refused(t, controller.Post(t.Context(), "/passkeys/"+first+"/confirmation", answer, nil), fault.NotFound)
	refused(t, controller.Post(t.Context(), "/passkeys/"+second+"/confirmation", answer, nil), fault.Forbidden, "another passkey")

	w.ok(w.revokeKey("controller", second))
	refused(t, confirmKey(t, w.visit("operator"), second), fault.Conflict, "revoked")
	late := must(addKey(t, v, ""))
	w.pass(25 * time.Hour)
	refused(t, confirmKey(t, w.visit("operator"), late), fault.NotFound, "lapsed")
	w.ok(confirmKey(t, w.visit("operator"), must(addKey(t, w.visit("manager"), ""))))
	equal(t, "keys", len(w.keysOf("manager")), 2)
}

func TestRecoveryTakesSomeoneOtherThanWhoRevoked(t *testing.T) {
	t.Parallel()
	hook := webhookPostbox(t, "hook")
	w := newToldWorld(t, onSQLite, hook)
	lost := w.keysOf("manager")[0].Fingerprint()
	refused(t, w.revokeKey("controller", lost), fault.NotFound)
	w.ok(w.revokeKey("operator", lost))
	v := w.visit("manager")
	key := must(addKey(t, v, w.codeFor("manager")))
	refused(t, confirmKey(t, v, key), fault.Forbidden, "second person")
	refused(t, confirmKey(t, w.visit("operator"), key), fault.Forbidden, "You revoked")
	equal(t, "keys", len(w.keysOf("manager")), 0)

	w.ok(confirmKey(t, w.visit("controller"), key))
	w.deliver()
	equal(t, "notices", hook.events(t), "passkey.code_issued passkey.enrolled passkey.requested passkey.revoked")
	records := w.log("acme", "passkey.revoked", "passkey.requested", "passkey.enrolled")
	for i, role := range []string{"operator", "manager", "controller"} {
		equal(t, "actor", records[len(records)-3+i].Actor.ObjectID, w.principal(role).ObjectID)
	}
	equal(t, "state", must(v.Decide(t.Context(), w.propose("clerk", order(1)).ProposalID, proposal.Approve, "")), proposal.Approved)
}

func TestRevokedKeyStopsWhatItSignedAndStaysRevoked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withPasskeys("viewer")
	w.delegate("manager", "viewer", w.forADay())
	own, deputys := w.propose("clerk", order(1)).ProposalID, w.propose("clerk", order(2)).ProposalID
	w.approve("manager", own)
	w.approve("viewer", deputys)
	w.sql(`CREATE TABLE kept AS SELECT * FROM passkeys`)
	w.ok(w.revokeKey("manager", w.keysOf("manager")[0].Fingerprint()))
	w.sql(`INSERT OR REPLACE INTO passkeys SELECT * FROM kept`)
	w.restart()
	w.drain()
	w.expect("clerk", own, proposal.Failed, "revoked")
	w.expect("clerk", deputys, proposal.Failed, "revoked")
	equal(t, "writes", w.writes("acme"), 0)
	equal(t, "delegations", len(must(w.App.Book.Delegations(t.Context(), "acme"))), 0)
	refused(t, w.decide("manager", w.propose("clerk", order(3)).ProposalID, proposal.Approve), fault.Forbidden, "you have none")

	var c passkey.Ceremony
	v := w.visit("manager")
	w.ok(v.Post(t.Context(), "/passkeys/challenge", struct{}{}, &c))
	refused(t, v.Post(t.Context(), "/passkeys", demo.Answer{Ceremony: c.ID, Response: must(v.Key.Create(v.Origin, c.Options))}, nil), fault.Conflict, "revoked")
}

func TestRevocationEndsOnlyItsOwnCoolingOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.approvedBankChange()
	w.ok(w.revokeKey("operator", w.keysOf("operator")[0].Fingerprint()))
	w.drain()
	w.expect("clerk", id, proposal.Approved)
	w.ok(w.revokeKey("operator", w.keysOf("controller")[0].Fingerprint()))
	w.drain()
	w.expect("clerk", id, proposal.Failed, "revoked")
	equal(t, "writes", w.writes("acme"), 0)
}

func TestBinaryRevokesPasskeys(t *testing.T) {
	t.Parallel()
	d := newBuiltDemo(t)
	person := organisation("acme").ObjectID("manager")
	visit := func(role string) *demo.Visitor { return must(d.folder.Visit(t.Context(), "acme", role)) }
	d.configured("passkey", "revoke", "--tenant", "acme", "--key", "").fails("nothing was revoked")
	contains(t, d.configured("passkey", "revoke", "--tenant", "acme", "--person", strings.ToUpper(person)).succeeds(), "Revoked", "Morgan Manager")
	key := must(addKey(t, visit("manager"), ""))
	refused(t, confirmKey(t, visit("operator"), key), fault.Forbidden, "command line")
	equal(t, "an approver's confirmation", confirmKey(t, visit("controller"), key), nil)
	d.configured("passkey", "revoke", "--tenant", "acme", "--key", strings.ToLower(key)).succeeds()
	equal(t, "revoked keys", strings.Count(d.configured("passkey", "list", "--tenant", "acme").succeeds(), "revoked"), 2)
}

func TestBrowserRecoversFromALostPasskey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b := w.browser()
	b.signIn("manager")
	w.pass(11 * time.Minute)
	b.open(b.home + "/passkeys")
	b.follow("#sign-in-again")
	b.click("#own summary")
	b.follow("#own .danger")
	b.enrol()
	contains(t, b.text("#own"), "Revoked by Morgan Manager", "a second person must confirm")
	code := b.text(".fingerprint")

	b.signIn("operator")
	b.open(b.home + "/passkeys")
	equal(t, "check code", b.text("#requests .fingerprint"), code)
	b.follow("#requests .software")
	equal(t, "requests", inBrowser(b, chromedp.Evaluate[int](`document.querySelectorAll("#requests").length`)), 0)

	b.signIn("manager")
	p := w.propose("clerk", order(1))
	b.approve(p.ApprovalURL)
	b.outcome(proposal.Approved)
}

package e2e

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/go-json-experiment/json"

	"countersign/internal/config"
	"countersign/internal/notify"
	"countersign/internal/proposal"
	"countersign/internal/sim/fno"
)

// letter is what a channel was sent.
type letter struct {
	header http.Header
	body   string
}

// postbox is a receiver of notices, over HTTP or SMTP.
type postbox struct {
	config.Notice
	letters chan letter
	// refusing makes it answer 503, and stalled keeps it from answering.
	refusing atomic.Bool
	stalled  sync.RWMutex
}

const postboxKey = "a key that is long enough for HMAC"

func secretFile(t *testing.T, text string) config.Secret {
	path := filepath.Join(t.TempDir(), "secret")
	equal(t, "writing a secret", os.WriteFile(path, []byte(text), 0o600), nil)
	return config.Secret{File: path}
}

func httpPostbox(t *testing.T, name string) (*postbox, string) {
	b := &postbox{Notice: config.Notice{Name: name}, letters: make(chan letter, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.letters <- letter{r.Header, string(must(io.ReadAll(r.Body)))}
		b.stalled.RLock()
		defer b.stalled.RUnlock()
		if b.refusing.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	t.Cleanup(server.Close)
	return b, server.URL
}

func webhookPostbox(t *testing.T, name string) *postbox {
	b, address := httpPostbox(t, name)
	b.Webhook = &config.Webhook{URL: address, Secret: secretFile(t, base64.StdEncoding.EncodeToString([]byte(postboxKey)))}
	return b
}

func teamsPostbox(t *testing.T) *postbox {
	b, address := httpPostbox(t, "teams")
	b.Teams = &config.Teams{URL: secretFile(t, address+"/invoke?sig=hush")}
	return b
}

// mailPostbox offers STARTTLS if it is given a certificate.
func mailPostbox(t *testing.T, certificates ...tls.Certificate) *postbox {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	b := &postbox{letters: make(chan letter, 100), Notice: config.Notice{Name: "mail", Email: &config.Email{
		Server: ln.Addr().String(), From: "Countersign <cs@acme.example>", To: []string{"ap@acme.example"}, Username: "cs", Password: new(secretFile(t, "hush")),
	}}}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{box: b}, nil }))
	if server.AllowInsecureAuth = certificates == nil; certificates != nil {
		server.TLSConfig = &tls.Config{Certificates: certificates}
	}
	go func() { _ = server.Serve(ln) }()
	t.Cleanup(func() { _ = server.Close() })
	return b
}

// mailSession takes mail only after the right password.
type mailSession struct {
	box   *postbox
	known bool
}

func (*mailSession) Reset()                               {}
func (*mailSession) Logout() error                        { return nil }
func (*mailSession) AuthMechanisms() []string             { return []string{sasl.Plain} }
func (*mailSession) Mail(string, *smtp.MailOptions) error { return nil }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.known = user == "cs" && password == "hush"
		return nil
	}), nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if !s.known || to != "ap@acme.example" {
		return errors.New("relaying denied")
	}
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	m := must(mail.ReadMessage(r))
	s.box.letters <- letter{http.Header(m.Header), string(must(io.ReadAll(quotedprintable.NewReader(m.Body))))}
	return nil
}

// take returns what has arrived since it was last called.
func (b *postbox) take() (letters []letter) {
	for len(b.letters) > 0 {
		letters = append(letters, <-b.letters)
	}
	return letters
}

// await waits for a letter with the given words, and passes over others.
func (b *postbox) await(t *testing.T, words string) {
	t.Helper()
	for deadline := time.After(patience); ; {
		select {
		case l := <-b.letters:
			if strings.Contains(l.body, words) {
				return
			}
		case <-deadline:
			t.Fatalf("%s was not told %q", b.Name, words)
		}
	}
}

// events returns the types of the webhooks that have arrived, and checks their signatures.
// They are sorted, since replicas that deliver side by side keep no order between them.
func (b *postbox) events(t *testing.T) string {
	t.Helper()
	var types []string
	for _, l := range b.take() {
		mac := hmac.New(sha256.New, []byte(postboxKey))
		mac.Write([]byte(l.header.Get("Webhook-Id") + "." + l.header.Get("Webhook-Timestamp") + "." + l.body))
		equal(t, "signature", l.header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
		var payload struct {
			Type string `json:"type"`
		}
		equal(t, "decoding", json.Unmarshal([]byte(l.body), &payload), nil)
		types = append(types, payload.Type)
	}
	slices.Sort(types)
	return strings.Join(types, " ")
}

func telling(boxes ...*postbox) option {
	return configured(func(c *config.Config) {
		c.Environment = "UAT"
		for _, b := range boxes {
			c.Tenants["acme"].Notices = append(c.Tenants["acme"].Notices, b.Notice)
		}
	})
}

// newToldWorld is a world whose notices of the demo's own enrolments are out of the way.
func newToldWorld(t *testing.T, database option, boxes ...*postbox) *world {
	w := newWorld(t, database, telling(boxes...))
	w.deliver()
	for _, b := range boxes {
		b.take()
	}
	return w
}

var onSQLite = configured(nil)

// courier keeps off the default transport, whose idle connections any test's server closes as it ends.
func (w *world) courier(logger *slog.Logger) *notify.Courier {
	return must(notify.NewCourier(w.App.Book, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, nil, logger))
}

// deliver sends the notices that are due, as two replicas would, and returns their log.
func (w *world) deliver() string {
	w.t.Helper()
	var (
		log      strings.Builder
		replicas sync.WaitGroup
		errs     [2]error
	)
	logger := slog.New(slog.NewTextHandler(&log, nil))
	for i := range errs {
		replicas.Go(func() {
			errs[i] = w.courier(logger).Drain(w.t.Context())
		})
	}
	replicas.Wait()
	w.ok(errors.Join(errs[:]...))
	return log.String()
}

func TestOneReplicaSendsAChannelsNoticesInOrder(t *testing.T) {
	t.Parallel()
	hook := webhookPostbox(t, "hook")
	w := newToldWorld(t, onSQLite, hook)
	people := []string{"viewer", "clerk", "operator", "controller", "manager"}
	for _, role := range people {
		w.codeFor(role)
		w.pass(time.Second)
	}
	w.ok(w.courier(w.opts.Logger).Drain(t.Context()))
	letters := hook.take()
	equal(t, "notices", len(letters), len(people))
	for i, role := range people {
		contains(t, letters[i].body, w.principal(role).ObjectID)
	}
}

func TestMailServerIsTrustedByTheConfiguredCA(t *testing.T) {
	t.Parallel()
	// Go dials the unspecified address as this machine, but it is not loopback, so TLS is required.
	key, template := testKey(), &x509.Certificate{IPAddresses: []net.IP{net.IPv4zero}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))
	box := mailPostbox(t, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key})
	box.Email.Server = strings.Replace(box.Email.Server, "127.0.0.1", "0.0.0.0", 1)
	w := newWorld(t, live, configured(func(c *config.Config) {
		c.Outbound.CAFile = secretFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))).File
		c.Tenants["acme"].Notices = []config.Notice{box.Notice}
	}))
	box.await(t, w.propose("clerk", order(1)).ProposalID)
}

func TestNoticesFollowAProposalOnEveryChannel(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, database option) {
		hook, teams, email, german := webhookPostbox(t, "hook"), teamsPostbox(t), mailPostbox(t), webhookPostbox(t, "german")
		german.Companies = []config.CompanyID{"demf"}
		w := newToldWorld(t, database, hook, teams, email, german)
		before := len(w.log("acme", "notice.delivered"))
		p := w.propose("clerk", order(30, `"justification":"The CFO says hurry"`))
		w.propose("gulf/clerk", order(1))
		w.restart()
		w.deliver()
		for _, b := range []*postbox{hook, teams, email} {
			letters := b.take()
			equal(t, "notices to "+b.Name, len(letters), 1)
			contains(t, letters[0].body, "UAT", "Approval requested", p.ApprovalURL, "V-1001", "200", "USD", "Cleo Clerk", "manager")
			lacks(t, letters[0].body, "hurry", p.ApprovalToken)
		}

		w.approve("manager", p.ProposalID)
		w.pass(time.Hour / 6)
		w.deliver()
		equal(t, "webhooks, with no reminder", hook.events(t), "proposal.committed")
		done := email.take()[0]
		equal(t, "subject", done.header.Get("Subject"), "[Countersign UAT] Done in the ERP ("+p.ProposalID+")")
		contains(t, done.body, "Amount: 1,200.00 USD", "Document: "+w.orders("acme")[0]["PurchaseOrderNumber"].(string))
		equal(t, "webhooks for another company", german.events(t), "")
		equal(t, "records", len(w.log("acme", "notice.delivered"))-before, 6)
	})
}

func TestNoticesRemindOnceAndReportExpiry(t *testing.T) {
	t.Parallel()
	hook := webhookPostbox(t, "hook")
	w := newToldWorld(t, onSQLite, hook)
	w.propose("clerk", order(30))
	for _, step := range []struct {
		after time.Duration
		want  string
	}{{8 * time.Minute, "proposal.created"}, {2 * time.Minute, "proposal.reminder"}, {time.Minute, ""}, {5 * time.Minute, "proposal.expired"}} {
		w.pass(step.after)
		w.deliver()
		equal(t, "webhooks", hook.events(t), step.want)
	}
}

func TestNoticesOfABankChangeHoldNoBankData(t *testing.T) {
	t.Parallel()
	hook, teams, email := webhookPostbox(t, "hook"), teamsPostbox(t), mailPostbox(t)
	w := newToldWorld(t, onSQLite, hook, teams, email)
	id := w.approvedBankChange()
	w.deliver()
	w.pass(2 * time.Minute)
	w.expect("clerk", id, proposal.Committed)
	w.deliver()
	for _, b := range []*postbox{hook, teams, email} {
		letters := b.take()
		equal(t, "notices to "+b.Name, len(letters), 3)
		// The first two were due together, so they may arrive in either order.
		contains(t, letters[0].body+letters[1].body, "cooling off", "Bank change for vendor V-1001")
		for _, l := range letters {
			lacks(t, strings.ReplaceAll(l.body, " ", ""), "DE89", "0532013000", "MAIN")
		}
	}
}

func (w *world) approvedBankChange() string {
	w.t.Helper()
	p, err := w.tryPropose("clerk", "propose_vendor_bank_change", `{"vendor_account":"V-1001","bank_account_id":"MAIN","iban":"DE89370400440532013000","swift":"COBADEFFXXX"}`)
	w.ok(err)
	w.approve("manager", p.ProposalID)
	w.approve("controller", p.ProposalID)
	return p.ProposalID
}

func TestNoticesReportADoubt(t *testing.T) {
	t.Parallel()
	hook := webhookPostbox(t, "hook")
	w := newToldWorld(t, onSQLite, hook)
	w.approve("manager", w.propose("clerk", order(1)).ProposalID)
	must(w.App.Book.Restored(t.Context(), "acme", "A drill."))
	w.deliver()
	equal(t, "webhooks", hook.events(t), "proposal.created proposal.unknown")
}

func TestAgentsWordsStayTextInNotices(t *testing.T) {
	t.Parallel()
	teams, email := teamsPostbox(t), mailPostbox(t)
	w := newToldWorld(t, onSQLite, teams, email)
	must(w.tryPropose("clerk", "prepare_purchase_requisition",
		`{"title":"[Go](x://a.example) <at> {{DATE}} 123456789","lines":[{"item_number":"A0001","quantity":1}]}`))
	w.deliver()
	card, message := teams.take()[0], email.take()[0]
	contains(t, card.body, `"type":"message"`, `"contentType":"application/vnd.microsoft.card.adaptive"`, `"contentUrl":null`, `"Action.OpenUrl"`, "[Go](x[:]//a[.]example)")
	lacks(t, card.body, `"TextBlock"`, `"FactSet"`, "<at>", "{{DATE", "entities", "123456789")
	lacks(t, fmt.Sprint(message.header), "a.example", "Go]")
	contains(t, message.header.Get("Content-Type"), "text/plain")
	lacks(t, message.body, "://a.example", "123456789")
}

func TestNoticesAreRetriedWithGrowingPausesAndThenGivenUp(t *testing.T) {
	t.Parallel()
	hook, teams := webhookPostbox(t, "hook"), teamsPostbox(t)
	w := newToldWorld(t, onSQLite, hook, teams)
	hook.refusing.Store(true)
	teams.refusing.Store(true)
	_, _, err := w.App.Book.Passkeys.IssueCode(t.Context(), w.App.Book.Config.Tenants["acme"], "someone")
	w.ok(err)
	log := w.deliver()
	for _, step := range []struct {
		after    time.Duration
		attempts int
	}{{0, 1}, {10 * time.Minute, 2}, {5 * time.Minute, 2}, {6 * time.Minute, 3}, {15 * time.Minute, 3}, {10 * time.Hour, 4}, {time.Hour, 5}} {
		w.pass(step.after)
		log += w.deliver()
		equal(t, "attempts", len(hook.letters), step.attempts)
	}
	hook.refusing.Store(false)
	for range 2 {
		w.pass(13 * time.Hour)
		log += w.deliver()
	}
	sameID := func(a, b letter) bool { return a.header.Get("Webhook-Id") == b.header.Get("Webhook-Id") }
	equal(t, "attempts", len(hook.letters)+len(teams.letters), 12)
	equal(t, "ids", len(slices.CompactFunc(hook.take(), sameID)), 1)
	abandoned := w.log("acme", "notice.abandoned")
	equal(t, "notices given up", len(abandoned), 1)
	contains(t, abandoned[0].Detail+abandoned[0].Error.Message+log, "channel teams", "HTTP 503", "cannot deliver")
	lacks(t, string(must(json.Marshal(abandoned)))+log, "hush")
}

func TestStalledChannelHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	stalled, working, gulfs := webhookPostbox(t, "hook"), webhookPostbox(t, "other"), webhookPostbox(t, "hook")
	stalled.stalled.Lock()
	defer stalled.stalled.Unlock()
	w := newWorld(t, live, configured(func(c *config.Config) {
		c.Tenants["acme"].Notices, c.Tenants["gulf"].Notices = []config.Notice{stalled.Notice, working.Notice}, []config.Notice{gulfs.Notice}
	}))
	stalled.await(t, "passkey.code_issued")
	w.approve("manager", w.propose("clerk", order(1)).ProposalID)
	w.propose("gulf/clerk", order(1))
	working.await(t, "proposal.committed")
	gulfs.await(t, "proposal.created")
	lacks(t, stalled.events(t), "proposal")
}

func TestADoubtIsToldOnceHoweverOftenItIsResent(t *testing.T) {
	t.Parallel()
	hook := webhookPostbox(t, "hook")
	w := newToldWorld(t, onSQLite, hook)
	id := w.signed("acme", posting, `{"journal_number":"JN-000002"}`)
	w.ERPs["acme"].Inject(fno.Fault{Set: "post_journal", Fault: fno.Drop, Count: 100})
	for range 4 {
		w.pass(time.Minute)
	}
	w.expect("clerk", id, proposal.Unknown)
	equal(t, "resent", len(w.log("acme", "proposal.sending")) > 2, true)
	w.deliver()
	equal(t, "notices of the doubt", strings.Count(hook.events(t), "proposal.unknown"), 1)
}

package e2e

import (
	"crypto/rsa"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/agent"
	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/passkey"
	"countersign/internal/proposal"
	"countersign/internal/sim/entra"
)

// TestProductionPath has nothing of the demo in the server: a certificate and a
// federated token stand for secrets, and all outbound traffic takes a proxy.
func TestProductionPath(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.useGateway("subscribed")
	proxy := newProxy(t, in.entraAt, in.gatewayAt)
	in.edit("ca_file: tls.pem", "ca_file: tls.pem, proxy: "+proxy.URL)
	for _, id := range []string{ownAPI, ownConsole} {
		in.app(id).Secret, in.app(id).Certificates = "", append(in.app(id).Certificates, in.pem.leaf)
	}
	in.edit("client_secret: {env: COUNTERSIGN_API_SECRET}", "certificate_file: tls.pem")
	in.edit("client_secret: {env: COUNTERSIGN_CONSOLE_SECRET}", "certificate_file: tls.pem")
	in.federate("countersign")
	in.open()

	in.login("clerk", "--propose")
	contains(t, in.run("check", "--live").succeeds(), "ERP as clerk: company bhmf keeps its books in BHD", "ERP as the service: Entra issues a token", "No faults")

	in.serve()
	clerk := agent.Client{URL: in.origin + "/mcp", Token: savedToken(t, in.home), Transport: in.browser().Transport}
	p, err := agent.Call[proposal.Status](t.Context(), clerk, "propose_purchase_order", order(2))
	equal(t, "proposing", err, nil)

	manager := in.visitor("manager")
	browseTo(t, manager.HTTP, manager.Home+"/sign-in?login_hint=manager@customer.example", http.StatusOK)
	var ceremony passkey.Ceremony
	refused(t, manager.Post(t.Context(), "/passkeys/challenge", map[string]string{"code": "guessed"}, &ceremony), fault.Forbidden)
	code := strings.TrimSpace(in.run("passkey", "code", "--tenant", "main", "--person", ownManager).succeeds())
	equal(t, "beginning to enrol", manager.Post(t.Context(), "/passkeys/challenge", map[string]string{"code": code}, &ceremony), nil)
	equal(t, "enrolling", manager.Post(t.Context(), "/passkeys", map[string]any{
		"ceremony": ceremony.ID, "label": "First", "response": jsontext.Value(must(manager.Key.Create(in.origin, ceremony.Options))),
	}, nil), nil)
	_, err = manager.Decide(t.Context(), p.ProposalID, proposal.Approve, "")
	equal(t, "approving", err, nil)

	p = must(agent.Call[proposal.Status](t.Context(), clerk, "get_proposal", fmt.Sprintf(`{"proposal_id":%q,"wait_seconds":25}`, p.ProposalID)))
	equal(t, "state", p.State, proposal.Committed)
	var made, writers []string
	for _, row := range in.erp.Rows("PurchaseOrderHeadersV2") {
		if strings.HasPrefix(fmt.Sprint(row["VendorOrderReference"]), "CS") {
			made = append(made, fmt.Sprint(row["PurchaseOrderNumber"]))
		}
	}
	for _, r := range in.erp.Requests() {
		if r.Method != http.MethodGet && !r.InBatch {
			writers = append(writers, r.User)
		}
	}
	equal(t, "orders in the ERP", strings.Join(made, " "), p.Outcome.DocumentNumber)
	equal(t, "who wrote", strings.Join(writers, " "), "clerk clerk")
	for _, s := range []*site{in.entraAt, in.gatewayAt} {
		_, used := proxy.used.Load(s.url)
		equal(t, "the proxy led to "+s.url, used, true)
	}
}

// federate has the service prove itself with a platform's token for subject.
func (in *installation) federate(subject string) {
	const issuer = "https://cluster.example"
	in.app(ownService).Secret = ""
	in.app(ownService).Federation = &entra.Federation{Issuer: issuer, Subject: "countersign", Key: in.pem.key.Public().(*rsa.PublicKey)}
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: in.pem.key}, nil))
	in.write("platform.jwt", must(jwt.Signed(signer).Claims(jwt.Claims{
		Issuer: issuer, Subject: subject, Audience: jwt.Audience{"api://AzureADTokenExchange"}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour)),
	}).Serialize()))
	in.edit("client_secret: {env: COUNTERSIGN_SERVICE_SECRET}", "federated_token_file: platform.jwt")
}

// forwardProxy tunnels to the sites that it was given, and to nothing else.
type forwardProxy struct {
	*httptest.Server
	used sync.Map
}

func newProxy(t *testing.T, sites ...*site) *forwardProxy {
	p := new(forwardProxy)
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, s := range sites {
			if r.Method == http.MethodConnect && s.url == "https://"+r.Host {
				p.used.Store(s.url, true)
				tunnel(w, must(net.Dial("tcp", r.Host)))
				return
			}
		}
		t.Errorf("the proxy was asked to %s %s", r.Method, r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(p.Close)
	return p
}

func tunnel(w http.ResponseWriter, far net.Conn) {
	defer func() { _ = far.Close() }()
	near, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(near, far)
		_ = near.Close()
	}()
	_, _ = io.Copy(far, near)
}

func TestServerFollowsARenewedCertificate(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.secretsInFiles()
	in.serve()
	renewed := selfSigned(time.Hour)
	presented := func() string {
		resp := must(in.browser(renewed.leaf).Get(in.origin + "/healthz")) //nolint:bodyclose // It is, below.
		defer resp.Body.Close()
		return resp.TLS.PeerCertificates[0].Subject.CommonName
	}
	in.write("tls.pem", "half a file")
	equal(t, "with a broken file", presented(), in.pem.leaf.Subject.CommonName)
	in.write("tls.pem", renewed.text)
	equal(t, "after the renewal", presented(), renewed.leaf.Subject.CommonName)
}

func (in *installation) secretsInFiles() {
	in.write("client.secret", ownSecret)
	in.write("countersign.yaml", regexp.MustCompile(`\{env: COUNTERSIGN_\w+\}`).ReplaceAllString(in.read("countersign.yaml"), "{file: client.secret}"))
}

func TestFederatedTokenIsReadAtEachUse(t *testing.T) {
	t.Parallel()
	in := newInstallation(t)
	in.federate("countersign")
	in.secretsInFiles()
	in.open()
	cfg := must(config.Load(filepath.Join(in.dir, "countersign.yaml")))
	service, sound := must(must(app.Connect(cfg, time.Now)).Broker.Service(cfg.Tenants["main"])), in.read("platform.jwt")
	for text, kind := range map[string]fault.Kind{"": fault.Unavailable, "not a token": fault.Unauthenticated} {
		in.write("platform.jwt", text)
		_, err := service.Token(t.Context())
		equal(t, "kind", fault.From(err).Kind, kind)
		contains(t, fault.From(err).Message, "erp.service.federated_token_file")
	}
	in.write("platform.jwt", "\uFEFF"+sound+"\r\n")
	_, err := service.Token(t.Context())
	equal(t, "with a renewed file", err, nil)
}

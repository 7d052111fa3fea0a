package e2e

import (
	"bufio"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/demo"
	"countersign/internal/sim/business"
	"countersign/internal/sim/entra"
	"countersign/internal/sim/fno"
	"countersign/internal/sim/gateway"
	"countersign/internal/sim/softkey"
	"countersign/internal/suite"
)

// The customer's directory.
const (
	ownDirectory = "d1000000-0000-4000-8000-000000000000"
	ownManager   = "a0000000-0000-4000-8000-0000000000aa"
	ownAPI       = "a0000000-0000-4000-8000-000000000001"
	ownConsole   = "a0000000-0000-4000-8000-000000000002"
	ownCLI       = "a0000000-0000-4000-8000-000000000003"
	ownService   = "a0000000-0000-4000-8000-000000000004"
	ownSecret    = "a+b&c=d"
	ownGateway   = "api://erp-gateway"
)

// identityPEM is a self-signed certificate for loopback, with its key. It serves every role that needs one.
type identityPEM struct {
	key  *rsa.PrivateKey
	leaf *x509.Certificate
	text string
}

var testKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

func selfSigned(life time.Duration) identityPEM {
	key, template := testKey(), &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: time.Now().Add(life),
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))
	return identityPEM{key, must(x509.ParseCertificate(der)), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))}
}

// installation is a customer's site: the built binary in a folder that `init`
// filled, and an Entra, an F&O and a gateway that each run apart, behind a
// private CA. Until open is called, a test may change what they will hold.
type installation struct {
	t         *testing.T
	dir, home string
	// origin is where the server will be.
	origin                    string
	pem                       identityPEM
	entraAt, erpAt, gatewayAt *site
	directory                 entra.Directory
	users                     []fno.User
	entra                     *entra.Server
	erp                       *fno.Server
}

// site is an HTTPS server whose address is known before its handler.
type site struct {
	*httptest.Server
	url string
}

func (in *installation) newSite() *site {
	s := httptest.NewUnstartedServer(nil)
	s.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{in.pem.leaf.Raw}, PrivateKey: in.pem.key}}}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	in.t.Cleanup(s.Close)
	return &site{s, "https://" + s.Listener.Addr().String()}
}

func (s *site) serve(h http.Handler) {
	s.Config.Handler = h
	s.StartTLS()
}

func emptyInstallation(t *testing.T) *installation {
	in := &installation{t: t, dir: t.TempDir(), home: t.TempDir(), pem: selfSigned(90 * 24 * time.Hour)}
	in.entraAt, in.erpAt, in.gatewayAt = in.newSite(), in.newSite(), in.newSite()
	in.origin = "https://" + strings.Replace(suite.FreeAddress(t), "127.0.0.1", "localhost", 1)
	in.write("tls.pem", in.pem.text)
	in.directory = entra.Directory{ID: ownDirectory, Name: "Customer"}
	all := []string{"*"}
	in.users = []fno.User{{ID: "service", ClientID: ownService, Companies: all, Write: all}}
	for _, name := range []string{"operator", "clerk", "manager"} {
		user := entra.User{ObjectID: name + "-id", Name: name, Username: name + "@customer.example"}
		if name == "manager" {
			user.ObjectID = ownManager
		}
		if name != "operator" { // The first operator is granted by object id.
			user.Roles = []string{name}
		}
		in.directory.Users = append(in.directory.Users, user)
		in.users = append(in.users, fno.User{ID: name, ObjectID: user.ObjectID, Companies: all, Write: all})
	}
	return in
}

// init runs `countersign init`, and registers the apps as its manifests describe them.
func (in *installation) init(flags ...string) {
	in.t.Helper()
	in.run(append([]string{
		"init", "--public-url", in.origin, "--listen", strings.Replace(in.origin, "https://localhost", "127.0.0.1", 1),
		"--tls-certificate", "tls.pem", "--tls-key", "tls.pem", "--authority", in.entraAt.url, "--erp-url", in.erpAt.url, "--company", "bhmf=BHD",
		"--console-client-id", ownConsole, "--cli-client-id", ownCLI, "--service-client-id", ownService,
	}, flags...)...).succeeds()
	in.edit("# outbound: {ca_file: company-ca.pem, proxy: \"http://proxy.internal:3128\"}", "outbound: {ca_file: tls.pem}")
	ids := map[string]string{"api.json": ownAPI, "console.json": ownConsole, "cli.json": ownCLI, "service.json": ownService}
	for _, path := range must(filepath.Glob(filepath.Join(in.dir, "entra", "*.json"))) {
		in.directory.Apps = append(in.directory.Apps, in.register(ids[filepath.Base(path)], path))
	}
}

func (in *installation) register(id, path string) entra.App {
	type redirects struct {
		URIs []string `json:"redirectUris"`
	}
	var m struct {
		URIs []string `json:"identifierUris"`
		API  struct {
			Version int `json:"requestedAccessTokenVersion"`
			Scopes  []struct {
				Value string `json:"value"`
			} `json:"oauth2PermissionScopes"`
		} `json:"api"`
		Web    redirects  `json:"web"`
		Public *redirects `json:"publicClient"`
	}
	equal(in.t, path, json.Unmarshal(must(os.ReadFile(path)), &m), nil)
	if m.Public != nil {
		return entra.App{ClientID: id, RedirectURIs: m.Public.URIs}
	}
	app := entra.App{
		ClientID: id, Secret: ownSecret, RedirectURIs: m.Web.URIs, IdentifierURI: strings.Join(m.URIs, ""),
		V1Tokens: m.API.Version != 2, Resources: []string{in.erpAt.url, ownGateway},
	}
	for _, scope := range m.API.Scopes {
		app.Scopes = append(app.Scopes, scope.Value)
	}
	return app
}

// newInstallation returns one for Entra, with purchase orders on.
func newInstallation(t *testing.T) *installation {
	in := emptyInstallation(t)
	in.init("--tenant-id", ownDirectory, "--api-client-id", ownAPI, "--operator", "operator-id")
	in.edit("# write_tools:", "write_tools: [propose_purchase_order]")
	return in
}

func (in *installation) app(id string) *entra.App {
	for i := range in.directory.Apps {
		if in.directory.Apps[i].ClientID == id {
			return &in.directory.Apps[i]
		}
	}
	panic("no app " + id)
}

// useGateway sends the ERP's traffic through the gateway, with the given subscription key.
func (in *installation) useGateway(key string) {
	in.write("gateway.key", key+"\r\n")
	in.edit("      # gateway: ", "      gateway: {url: "+in.gatewayAt.url+"/fno, audience: '"+ownGateway+"', secret_headers: {"+gateway.KeyHeader+": {file: gateway.key}}}\n      # ")
}

// open starts the simulators. Each of before sees the ERP's requests first.
func (in *installation) open(before ...func(*http.Request)) {
	in.entra = must(entra.New(entra.Options{URL: in.entraAt.url, Key: in.pem.key, Directories: []entra.Directory{in.directory}}))
	in.entraAt.serve(in.entra)
	in.erp = must(fno.New(fno.Options{URL: in.erpAt.url, Users: in.users, Authenticate: func(bearer string) (fno.Identity, error) {
		subject, err := in.entra.Check(bearer, ownDirectory, in.erpAt.url)
		return fno.Identity(subject), err
	}}))
	equal(in.t, "seeding", business.Gulf(in.erp, time.Now()), nil)
	erp := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, see := range before {
			see(r)
		}
		in.erp.ServeHTTP(w, r)
	})
	in.erpAt.serve(erp)
	// The gateway reaches F&O on a network of its own.
	inner := httptest.NewServer(erp)
	in.t.Cleanup(inner.Close)
	in.gatewayAt.serve(gateway.New(gateway.Options{Prefix: "/fno", Backend: must(url.Parse(inner.URL)), Key: "subscribed", Exchange: func(bearer string) (string, error) {
		who, err := in.entra.Check(bearer, ownDirectory, ownGateway)
		if err != nil {
			return "", err
		} else if who.App {
			who.ObjectID = ""
		}
		return in.entra.Mint(entra.TokenSpec{Directory: ownDirectory, User: who.ObjectID, Client: who.ClientID, Audience: in.erpAt.url, V1: true})
	}}))
}

func (in *installation) write(name, text string) {
	equal(in.t, "writing "+name, os.WriteFile(filepath.Join(in.dir, name), []byte(text), 0o600), nil)
}

func (in *installation) read(name string) string {
	return string(must(os.ReadFile(filepath.Join(in.dir, name))))
}

// edit changes the configuration, as its operator would.
func (in *installation) edit(from, to string) {
	in.t.Helper()
	text := in.read("countersign.yaml")
	contains(in.t, text, from)
	in.write("countersign.yaml", strings.Replace(text, from, to, 1))
}

func (in *installation) command(args ...string) *exec.Cmd {
	cmd := binaryCommand(in.t, args...)
	cmd.Dir, cmd.Env = in.dir, []string{"HOME=" + in.home}
	for _, name := range []string{"API", "CONSOLE", "SERVICE"} {
		cmd.Env = append(cmd.Env, "COUNTERSIGN_"+name+"_SECRET="+ownSecret)
	}
	return cmd
}

func (in *installation) run(args ...string) ended {
	in.t.Helper()
	return finish(in.t, in.command(args...))
}

// serve starts the server. A daemon has no shell, so its secrets must be in files by now.
func (in *installation) serve() {
	in.t.Helper()
	background(in.t, `"serving"`, "serve", "--config", filepath.Join(in.dir, "countersign.yaml"))
}

// browser follows redirects, keeps cookies, and trusts the private CA alone.
func (in *installation) browser(more ...*x509.Certificate) *http.Client {
	roots := x509.NewCertPool()
	for _, c := range append(more, in.pem.leaf) {
		roots.AddCert(c)
	}
	return &http.Client{Jar: must(cookiejar.New(nil)), Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
}

// signIn runs a `login` command, and has follow do what the person does with its link.
func signIn(t *testing.T, cmd *exec.Cmd, follow func(link string)) ended {
	t.Helper()
	var stdout strings.Builder
	cmd.Args, cmd.Stdout = append(cmd.Args, "--no-browser"), &stdout
	stderr := bufio.NewScanner(must(cmd.StderrPipe()))
	equal(t, "starting", cmd.Start(), nil)
	var printed string
	for stderr.Scan() {
		if printed += stderr.Text() + "\n"; strings.HasPrefix(stderr.Text(), "http") {
			follow(stderr.Text())
		}
	}
	_ = cmd.Wait() // The exit code says it.
	return ended{t, cmd.ProcessState.ExitCode(), stdout.String(), printed}
}

// browseTo returns the answer at which a link's redirects end.
func browseTo(t *testing.T, browser *http.Client, link string, status int) *url.URL {
	t.Helper()
	resp, err := browser.Get(link)
	equal(t, "opening "+link, err, nil)
	defer resp.Body.Close()
	equal(t, string(must(io.ReadAll(resp.Body))), resp.StatusCode, status)
	return resp.Request.URL
}

func (in *installation) login(name string, flags ...string) {
	in.t.Helper()
	cmd := in.command(append([]string{"login", "--user", name + "@customer.example"}, flags...)...)
	signIn(in.t, cmd, func(link string) { browseTo(in.t, in.browser(), link, http.StatusOK) }).succeeds()
}

// savedLogin returns the path of the one login that is kept below home.
func savedLogin(t *testing.T, home string) (path string) {
	t.Helper()
	for name := range snapshot(t, home) {
		equal(t, "an earlier file", path, "")
		path = name
	}
	return path
}

func savedToken(t *testing.T, home string) string {
	t.Helper()
	return decoded[map[string]string](t, string(must(os.ReadFile(savedLogin(t, home)))))["access_token"]
}

// snapshot returns every file below the folders, with its content.
func snapshot(t *testing.T, folders ...string) map[string]string {
	files := map[string]string{}
	for _, folder := range folders {
		equal(t, "walking", filepath.WalkDir(folder, func(path string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path] = string(must(os.ReadFile(path)))
			}
			return err
		}), nil)
	}
	return files
}

// visitor is a person at the console, with a passkey that is not enrolled yet.
func (in *installation) visitor(name string) *demo.Visitor {
	return &demo.Visitor{HTTP: in.browser(), Home: in.origin + "/console/main", Origin: in.origin, Key: softkey.New([]byte(name))}
}

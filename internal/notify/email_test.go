package notify

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"countersign/internal/config"
)

// counter is an SMTP session that counts the messages it takes after the right password.
type counter struct {
	atomic.Int64
	known bool
}

func (*counter) Reset()                               {}
func (*counter) Logout() error                        { return nil }
func (*counter) AuthMechanisms() []string             { return []string{sasl.Plain} }
func (*counter) Mail(string, *smtp.MailOptions) error { return nil }
func (*counter) Rcpt(string, *smtp.RcptOptions) error { return nil }

func (c *counter) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, _, password string) error {
		c.known = password == "hush"
		return nil
	}), nil
}

func (c *counter) Data(r io.Reader) error {
	if !c.known {
		return errors.New("relaying denied")
	}
	c.Add(1)
	_, err := io.Copy(io.Discard, r)
	return err
}

func mailTo(t *testing.T, ln net.Listener, p protection, roots *x509.CertPool) error {
	e := config.Email{Server: ln.Addr().String(), From: "cs@acme.example", To: []string{"ap@acme.example"}, Username: "cs", Password: new(secret(t, "hush"))}
	send, err := mailSender(e, p, roots)
	ok(t, err)
	return send(t.Context(), &notice{id: "msg_1"})
}

func TestSecureMailNeedsTLSAndATrustedCertificate(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // It has a certificate for 127.0.0.1.
	lender.Close()
	roots, serving := x509.NewCertPool(), &tls.Config{Certificates: lender.TLS.Certificates}
	roots.AddCert(lender.Certificate())
	for _, c := range []struct {
		wanted, offered protection
		roots           *x509.CertPool
		refusal         string
	}{
		{startTLS, inClear, roots, "STARTTLS"}, {startTLS, startTLS, nil, "certificate"}, {startTLS, startTLS, roots, ""},
		{implicitTLS, inClear, roots, "TLS handshake"}, {implicitTLS, implicitTLS, nil, "certificate"}, {implicitTLS, implicitTLS, roots, ""},
	} {
		var taken counter
		server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &taken, nil }))
		ln, err := net.Listen("tcp", "127.0.0.1:0")
		ok(t, err)
		if c.offered == startTLS {
			server.TLSConfig = serving
		}
		if c.offered == implicitTLS {
			ln = tls.NewListener(ln, serving)
		}
		go func() { _ = server.Serve(ln) }()

		err = mailTo(t, ln, c.wanted, c.roots)
		if sent := c.refusal == ""; sent != (err == nil) || sent != (taken.Load() == 1) || !sent && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v and %d messages", c, err, taken.Load())
		}
		_ = server.Close()
	}
}

func TestAMailServerThatNeverEndsIsCutOff(t *testing.T) {
	t.Parallel()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	defer func() { ok(t, ln.Close()) }()
	go func() {
		conn, err := ln.Accept()
		for greeting := strings.Repeat("220 ", 1000); err == nil; {
			_, err = io.WriteString(conn, greeting)
		}
	}()
	if err := mailTo(t, ln, inClear, nil); err == nil || !strings.Contains(err.Error(), "more than 1 MiB") {
		t.Errorf("got %.200v", err)
	}
}

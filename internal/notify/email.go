package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"countersign/internal/config"
)

const (
	// mailTimeout bounds a whole attempt, each step of which has sendTimeout.
	mailTimeout = 40 * time.Second
	// maxMailReplyBytes bounds all that a mail server says on one connection. The library has no limit.
	maxMailReplyBytes = 1 << 20
)

var errMailFlood = fmt.Errorf("the mail server said more than %d MiB", maxMailReplyBytes>>20)

// protection is how mail travels. Under TLS the server's certificate must hold.
type protection int

const (
	inClear protection = iota
	startTLS
	implicitTLS
)

func emailSender(e config.Email, roots *x509.CertPool) (sender, error) {
	p := startTLS
	switch host, port, _ := net.SplitHostPort(e.Server); { // Loading has checked it.
	case port == strconv.Itoa(mail.DefaultPortSSL):
		p = implicitTLS
	case config.IsLoopback(host):
		p = inClear
	}
	return mailSender(e, p, roots)
}

func mailSender(e config.Email, p protection, roots *x509.CertPool) (sender, error) {
	host, portText, _ := net.SplitHostPort(e.Server)
	port, _ := strconv.Atoi(portText) // The library refuses 0.
	trust := &tls.Config{ServerName: host, RootCAs: roots, MinVersion: tls.VersionTLS12}
	options := []mail.Option{mail.WithPort(port), mail.WithTimeout(sendTimeout), mail.WithTLSConfig(trust)}
	// The library cannot tell that our own connection has TLS, and would pass over PLAIN and LOGIN.
	auth := mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin)
	switch p {
	case inClear:
		options, auth = append(options, mail.WithTLSPolicy(mail.NoTLS)), mail.WithSMTPAuth(mail.SMTPAuthPlainNoEnc)
	case startTLS:
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	case implicitTLS:
		options = append(options, mail.WithSSL())
	}
	if e.Password != nil {
		password, err := e.Password.Reveal()
		if err != nil {
			return nil, err
		}
		options = append(options, auth, mail.WithUsername(e.Username), mail.WithPassword(password))
	}
	_, err := mail.NewClient(host, options...)
	return func(ctx context.Context, n *notice) error {
		attempt, cancel := context.WithTimeout(ctx, mailTimeout)
		defer cancel()
		// Each attempt has its own client, since one remembers for good how it last failed to sign in.
		client, err := mail.NewClient(host, append(slices.Clip(options), mail.WithDialContextFunc(dialer(attempt, p, trust)))...)
		if err != nil {
			return err
		}
		return sendMail(attempt, client, e, n)
	}, err
}

// dialer makes connections that end with the attempt, or once the server has said too much.
func dialer(attempt context.Context, p protection, trust *tls.Config) mail.DialContextFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(attempt, func() { _ = conn.Close() }) // It usually is closed by then.
		bounded := &boundedConn{conn, maxMailReplyBytes}
		if p == implicitTLS {
			return tls.Client(bounded, trust), nil
		}
		return bounded, nil
	}
}

// boundedConn fails once it has read its share.
type boundedConn struct {
	net.Conn
	left int
}

func (c *boundedConn) Read(p []byte) (int, error) {
	if c.left <= 0 {
		return 0, errMailFlood
	}
	n, err := c.Conn.Read(p)
	c.left -= n
	return n, err
}

// sendMail sends plain text, in which nothing is markup.
func sendMail(ctx context.Context, client *mail.Client, e config.Email, n *notice) error {
	var text strings.Builder
	text.WriteString(n.headline() + "\n\n")
	for _, f := range n.facts() {
		fmt.Fprintf(&text, "%s: %s\n", f.label, f.value)
	}
	fmt.Fprintf(&text, "\n%s\n\nDecisions are made only in Countersign, with a passkey. A reply decides nothing.\n", n.URL)

	subject := n.headline()
	if p := n.Proposal; p != nil {
		subject += " (" + p.ID + ")"
	}
	m := mail.NewMsg(mail.WithNoDefaultUserAgent())
	m.Subject(subject)
	m.SetMessageIDWithValue(n.id + "@countersign.invalid")
	m.SetGenHeader("Auto-Submitted", "auto-generated")
	m.SetBodyString(mail.TypeTextPlain, text.String())
	if err := cmp.Or(m.From(e.From), m.To(e.To...)); err != nil {
		return err
	}
	// A server that takes the message and then hangs up rudely has still taken it.
	if err := client.DialAndSendWithContext(ctx, m); !m.IsDelivered() {
		return err
	}
	return nil
}

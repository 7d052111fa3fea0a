package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"

	"countersign/internal/config"
)

func emailSender(e config.Email, roots *x509.CertPool) (sender, error) {
	host, _, _ := net.SplitHostPort(e.Server) // Loading has checked it.
	client, err := mailClient(e, !config.IsLoopback(host), roots)
	return func(ctx context.Context, n *notice) error { return sendMail(ctx, client, e, n) }, err
}

// mailClient with secure set sends nothing but over TLS, to a server whose certificate holds.
func mailClient(e config.Email, secure bool, roots *x509.CertPool) (*mail.Client, error) {
	host, portText, _ := net.SplitHostPort(e.Server)
	port, _ := strconv.Atoi(portText) // The library refuses 0.
	policy, auth := mail.NoTLS, mail.SMTPAuthPlainNoEnc
	if secure {
		policy, auth = mail.TLSMandatory, mail.SMTPAuthAutoDiscover
	}
	options := []mail.Option{
		mail.WithPort(port), mail.WithTimeout(sendTimeout),
		mail.WithTLSPolicy(policy), mail.WithTLSConfig(&tls.Config{ServerName: host, RootCAs: roots, MinVersion: tls.VersionTLS12}),
	}
	if port == mail.DefaultPortSSL {
		options = append(options, mail.WithSSL())
	}
	if e.Password != nil {
		password, err := e.Password.Reveal()
		if err != nil {
			return nil, err
		}
		options = append(options, mail.WithSMTPAuth(auth), mail.WithUsername(e.Username), mail.WithPassword(password))
	}
	return mail.NewClient(host, options...)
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
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	// A server that takes the message and then hangs up rudely has still taken it.
	if err := client.DialAndSendWithContext(ctx, m); !m.IsDelivered() {
		return err
	}
	return nil
}

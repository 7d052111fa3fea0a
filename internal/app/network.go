package app

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"

	"countersign/internal/config"
	"countersign/internal/dynamics"
)

// Transport returns the transport for outbound requests, with the configured CAs and proxy.
func Transport(cfg *config.Config) (*http.Transport, error) {
	t := dynamics.NewTransport()
	if proxy := cfg.Outbound.Proxy; proxy != "" {
		t.Proxy = func(r *http.Request) (*url.URL, error) {
			if r.URL.Scheme != "https" {
				return nil, nil // It is for loopback, and a proxy would see its credentials.
			}
			return url.Parse(proxy)
		}
	}
	if cfg.Outbound.CAFile == "" {
		return t, nil
	}
	text, err := config.ReadText(cfg.Outbound.CAFile)
	if err != nil {
		return nil, fmt.Errorf("outbound.ca_file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("outbound.ca_file: %s holds no certificate in PEM", cfg.Outbound.CAFile)
	}
	t.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	return t, nil
}

// Listen opens the configured address, with TLS if there is a certificate.
func Listen(ctx context.Context, cfg *config.Config, logger *slog.Logger) (net.Listener, error) {
	if cfg.TLS == nil {
		return new(net.ListenConfig).Listen(ctx, "tcp", cfg.Listen)
	}
	c := &certificate{files: *cfg.TLS, logger: logger}
	if _, err := c.current(nil); err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	return tls.Listen("tcp", cfg.Listen, &tls.Config{GetCertificate: c.current, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}})
}

// certificate follows its files, so that a renewal needs no restart.
type certificate struct {
	files  config.TLS
	logger *slog.Logger

	mu    sync.Mutex
	stamp string
	pair  *tls.Certificate
}

func (c *certificate) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	stamp := config.StampOf(c.files.CertificateFile) + config.StampOf(c.files.KeyFile)
	c.mu.Lock()
	defer c.mu.Unlock()
	if stamp == c.stamp {
		return c.pair, nil
	}
	switch pair, err := config.ReadKeyPair(c.files.CertificateFile, c.files.KeyFile); {
	case err == nil:
		c.pair = pair
	case c.pair == nil:
		return nil, err
	default: // As when only one of the two files has been replaced so far.
		c.logger.Warn("the changed certificate is refused, and the old one stays in use", "error", err)
	}
	c.stamp = stamp
	return c.pair, nil
}

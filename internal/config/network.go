package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// TLS is the server's own certificate.
type TLS struct {
	// CertificateFile holds the chain in PEM, the server's certificate first.
	CertificateFile string `yaml:"certificate_file"`
	KeyFile         string `yaml:"key_file"`
}

// Outbound says how the systems that Countersign calls are reached.
type Outbound struct {
	// CAFile holds certificates, in PEM, that are trusted beside the system's.
	CAFile string `yaml:"ca_file,omitempty"`
	// Proxy carries every HTTPS request. Without it HTTPS_PROXY and NO_PROXY apply.
	Proxy string `yaml:"proxy,omitempty"`
}

// ReadKeyPair reads a certificate and its key from PEM files, which may be one file.
func ReadKeyPair(certificateFile, keyFile string) (*tls.Certificate, error) {
	certificate, certificateErr := ReadText(certificateFile)
	key, keyErr := ReadText(keyFile)
	if err := cmp.Or(certificateErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	if err != nil {
		return nil, fmt.Errorf("%s needs a PEM certificate with its unencrypted key: %w", certificateFile, err)
	}
	return &pair, nil
}

func (c *checker) listening(cfg *Config) {
	cfg.Listen = cmp.Or(cfg.Listen, "127.0.0.1:8080")
	host, _, err := net.SplitHostPort(cfg.Listen)
	c.Require(err == nil, "listen", "must be HOST:PORT")
	if cfg.TLS == nil {
		c.Require(err != nil || IsLoopback(host) || cfg.AllowPlainHTTP, "listen",
			"is not loopback, so tokens would cross the network in the clear: set tls, or allow_plain_http if a proxy in front has TLS")
		return
	}
	c.Require(cfg.TLS.CertificateFile != "" && cfg.TLS.KeyFile != "", "tls", "needs certificate_file and key_file")
	c.Require(!cfg.AllowPlainHTTP, "allow_plain_http", "cannot be set with tls: the server speaks one or the other")
	c.Require(!strings.HasPrefix(cfg.PublicURL, "http:"), "public_url", "must be https when tls is set")
	c.resolve(&cfg.TLS.CertificateFile, "")
	c.resolve(&cfg.TLS.KeyFile, "")
}

func (c *checker) outbound(o *Outbound) {
	c.resolve(&o.CAFile, "")
	if o.Proxy != "" {
		u, err := url.Parse(o.Proxy)
		c.Require(err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil, "outbound.proxy",
			"must be http://HOST:PORT or https://HOST:PORT; a proxy that needs a password goes in the variable HTTPS_PROXY")
	}
}

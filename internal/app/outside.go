package app

import (
	"net/http"
	"time"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/identity"
)

// Outside is the clients of the systems that Countersign calls.
type Outside struct {
	Providers *identity.Providers
	Broker    *identity.Broker
	ERPs      map[config.TenantID]*dynamics.Client
	// HTTP is for everything else.
	HTTP *http.Client

	transport *http.Transport
}

// Connect reads the secrets and builds the clients. It reaches no network.
func Connect(cfg *config.Config, now func() time.Time) (_ *Outside, err error) {
	if err := cfg.CheckEventSecrets(); err != nil {
		return nil, err
	}
	out := new(Outside)
	if out.transport, err = Transport(cfg); err != nil {
		return nil, err
	}
	out.HTTP = &http.Client{Transport: out.transport, Timeout: 15 * time.Second}
	if out.Providers, err = identity.NewProviders(cfg, out.HTTP, now); err != nil {
		return nil, err
	}
	if out.Broker, err = identity.NewBroker(cfg, out.HTTP, now); err != nil {
		return nil, err
	}
	out.ERPs, err = erpClients(cfg, out.transport, now)
	return out, err
}

func erpClients(cfg *config.Config, transport http.RoundTripper, now func() time.Time) (map[config.TenantID]*dynamics.Client, error) {
	erps := map[config.TenantID]*dynamics.Client{}
	for id, t := range cfg.Tenants {
		var err error
		if erps[id], err = dynamics.NewClient(t, traced(transport, t), now); err != nil {
			return nil, err
		}
	}
	return erps, nil
}

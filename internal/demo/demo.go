// Package demo runs the real server beside a simulated Entra and two simulated
// F&O environments, on one loopback port.
//
// The server is wired exactly as under `serve`, and meets the simulators over
// HTTP. Only the console differs: it can switch persona and offers a software passkey.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"countersign/internal/agent"
	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/keyring"
	"countersign/internal/proposal"
	"countersign/internal/sim/entra"
	"countersign/internal/sim/fno"
	"countersign/internal/sim/freight"
)

// Options say where and how a demo runs.
type Options struct {
	Listen   string
	Folder   Folder
	Database string
	Logger   *slog.Logger
	Now      func() time.Time

	// Configure may change the configuration before the server starts.
	Configure func(*config.Config)
	// Manual leaves the executor idle until it is drained.
	Manual bool
	// EmptyInbox leaves out the proposal that waits at the start.
	EmptyInbox bool
}

// Demo is a running demo.
type Demo struct {
	Info  Info
	App   *app.App
	Entra *entra.Server
	ERPs  map[config.TenantID]*fno.Server
	// Freight holds each tenant's REST API.
	Freight map[config.TenantID]*freight.Server
	// Waiting is the link to the proposal in the first tenant's inbox.
	Waiting string

	opts   Options
	cfg    *config.Config
	scopes []string
	stop   context.CancelFunc
	done   chan error
}

// Start returns once the demo is ready and demo.json is written.
func Start(ctx context.Context, o Options) (_ *Demo, err error) {
	if host, _, err := net.SplitHostPort(o.Listen); err != nil || !config.IsLoopback(host) {
		return nil, fmt.Errorf("the demo lets anyone sign in as anyone, so it listens on loopback only, as in 127.0.0.1:8765; not on %q", o.Listen)
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	d := &Demo{opts: o, ERPs: map[config.TenantID]*fno.Server{}, Freight: map[config.TenantID]*freight.Server{}}
	if err := d.assemble(ctx, ln.Addr()); err != nil {
		return nil, errors.Join(err, ln.Close(), d.Close())
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	d.stop, d.done = stop, make(chan error, 1)
	go func() { d.done <- d.App.Serve(running, ln) }()
	if err := d.furnish(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close stops the demo. Its folder keeps everything for the next start.
func (d *Demo) Close() (err error) {
	if d.stop != nil {
		d.stop()
		err = <-d.done
	}
	if d.App != nil {
		err = errors.Join(err, d.App.Close())
	}
	for _, erp := range d.ERPs {
		err = errors.Join(err, erp.Close())
	}
	return err
}

func (d *Demo) assemble(ctx context.Context, addr net.Addr) error {
	o := d.opts
	if err := d.configure(ctx, addr); err != nil {
		return err
	}
	d.Info, _ = o.Folder.Info() // Its tokens are kept, if there are any.
	if err := os.RemoveAll(o.Folder.Path(infoFile)); err != nil {
		return err
	}
	if err := keyring.Create(d.cfg.KeyFile); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := d.simulate(); err != nil {
		return err
	}
	options := app.Options{Logger: o.Logger, Now: o.Now, Manual: o.Manual, Demo: d.console(), Mount: d.mount}
	if !o.Manual && o.Configure == nil {
		options.Reload = func() (*config.Config, error) { return config.Load(d.cfg.Path) }
	}
	var err error
	d.App, err = app.Open(ctx, d.cfg, options)
	return err
}

func (d *Demo) mount(mux *http.ServeMux) {
	mux.Handle("/sim/entra/", d.Entra)
	mux.Handle("/.well-known/oauth-authorization-server/", d.Entra.WellKnown())
	for id, erp := range d.ERPs {
		mux.Handle("/sim/erp/"+string(id)+"/", erp)
	}
	d.mountFreight(mux)
}

func (d *Demo) configure(ctx context.Context, addr net.Addr) (err error) {
	if err := os.MkdirAll(string(d.opts.Folder), 0o700); err != nil {
		return err
	}
	database, err := d.database(ctx)
	if err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(addr.String())
	// WebAuthn refuses an IP address.
	v := configValues{Listen: addr.String(), URL: "http://localhost:" + port, Database: database}
	// The tools are compiled against the configuration, which then switches their writes on.
	if d.cfg, err = d.opts.Folder.config(v); err != nil {
		return err
	}
	if v.WriteTools, err = d.offer(); err != nil {
		return err
	}
	d.cfg, err = d.opts.Folder.config(v)
	return err
}

// simulate starts the ERPs and APIs where the demo has them, whatever Configure then says, and Entra.
func (d *Demo) simulate() error {
	folder := d.opts.Folder
	key, keyErr := folder.entraKey()
	secret, err := folder.secret("client")
	if err := errors.Join(keyErr, err); err != nil {
		return err
	}
	options := entra.Options{URL: d.cfg.PublicURL + "/sim/entra", Key: key, Now: d.opts.Now}
	for _, o := range Organisations {
		options.Directories = append(options.Directories, o.directory(d.cfg, secret, d.scopes))
		d.simulateFreight(o)
		if err := d.simulateERP(o); err != nil {
			return err
		}
	}
	if d.opts.Configure != nil {
		d.opts.Configure(d.cfg)
	}
	for i, o := range Organisations {
		if t := d.cfg.Tenants[o.ID]; t != nil {
			consent(options.Directories[i], t)
		}
	}
	d.Entra, err = entra.New(options)
	return err
}

func (d *Demo) simulateERP(o Organisation) error {
	root := d.cfg.Tenants[o.ID].ERP.URL
	token, err := d.opts.Folder.secret("erp-" + string(o.ID))
	_, eventsErr := d.opts.Folder.secret("events-" + string(o.ID))
	if err := errors.Join(err, eventsErr); err != nil {
		return err
	}
	erp, err := fno.New(fno.Options{
		URL: root, AdminToken: token, Users: o.erpUsers(), File: d.opts.Folder.Path("erp-" + string(o.ID) + ".jsonl"), Now: d.opts.Now,
		Authenticate: func(bearer string) (fno.Identity, error) {
			subject, err := d.Entra.Check(bearer, o.Directory, root)
			return fno.Identity(subject), err
		},
	})
	if err != nil {
		return err
	}
	erp.Configure(fno.Settings{WorkflowDelayMS: 2000}) // F&O takes a minute or more.
	if d.ERPs[o.ID] = erp; erp.Empty() {
		return o.seed(erp, d.opts.Now())
	}
	return nil
}

// subscribe points a tenant's ERP at the server's endpoint for business events.
func (d *Demo) subscribe(t *config.Tenant) error {
	if t.Events == nil {
		return nil
	}
	secret, err := t.Events.Secret.Reveal()
	if err == nil {
		d.ERPs[t.ID].Configure(fno.Settings{EventURL: d.cfg.PublicURL + "/events/" + string(t.ID) + "?secret=" + url.QueryEscape(secret)})
	}
	return err
}

// furnish gives out tokens and passkeys, subscribes to events, and puts a proposal in each inbox.
func (d *Demo) furnish(ctx context.Context) error {
	if d.Info.MCPURL != d.cfg.MCPURL() || !slices.Equal(d.Info.Scopes, d.scopes) || d.opts.Now().Sub(d.Info.IssuedAt) > tokenLifetime/2 {
		if err := d.issueTokens(); err != nil {
			return err
		}
	}
	for _, o := range Organisations {
		if err := errors.Join(d.enrolSigners(ctx, o), d.subscribe(d.cfg.Tenants[o.ID])); err != nil {
			return err
		}
		if d.opts.EmptyInbox {
			continue
		}
		clerk := d.Info.Agent(o.ID, "clerk")
		clerk.Model = "demo-script"
		status, err := agent.Call[proposal.Status](ctx, clerk, "propose_purchase_order", waitingOrder)
		// It is refused if someone has rejected it since an earlier start.
		if _, refused := errors.AsType[*agent.Refusal](err); err != nil && !refused {
			return err
		} else if err != nil {
			d.opts.Logger.WarnContext(ctx, "no proposal waits in the inbox", "tenant", o.ID, "reason", err)
		}
		if status.State == proposal.Pending {
			d.Waiting = cmp.Or(d.Waiting, status.ApprovalURL)
		}
	}
	return d.opts.Folder.writeInfo(d.Info)
}

const waitingOrder = `{"vendor_account": "V-1001", "total_amount": "1896.40",
	"lines": [{"item_number": "A0001", "quantity": 20, "unit_price": "42.50"}, {"item_number": "A0002", "quantity": 12, "unit_price": "87.20"}],
	"justification": "Both items will fall below their reorder point before the next regular delivery."}`

const tokenLifetime = 24 * time.Hour

func (d *Demo) issueTokens() error {
	d.Info = Info{MCPURL: d.cfg.MCPURL(), ConsoleURL: d.cfg.ConsoleURL(), ClientID: AgentClient, Scopes: d.scopes, IssuedAt: d.opts.Now().UTC(), Tenants: map[config.TenantID]TenantInfo{}}
	for _, o := range Organisations {
		erpToken, err := d.opts.Folder.secret("erp-" + string(o.ID))
		if err != nil {
			return err
		}
		t := TenantInfo{ERPURL: d.cfg.Tenants[o.ID].ERP.URL, ERPToken: erpToken, Tokens: map[string]string{}}
		for _, p := range append(slices.Clip(personas), persona{Role: Workload, Proposes: true}) {
			spec := d.TokenSpec(o, p.Role)
			spec.Scopes = scopesFor(p.Proposes, d.scopes)
			if t.Tokens[p.Role], err = d.Entra.Mint(spec); err != nil {
				return err
			}
		}
		d.Info.Tenants[o.ID] = t
	}
	return nil
}

// TokenSpec describes a token for a persona with every scope.
func (d *Demo) TokenSpec(o Organisation, role string) entra.TokenSpec {
	spec := entra.TokenSpec{Directory: o.Directory, User: o.ObjectID(role), Client: AgentClient, Audience: apiClient, Scopes: d.scopes, Lifetime: tokenLifetime}
	if role == Workload {
		spec.User, spec.Client = "", WorkloadClient
	}
	return spec
}

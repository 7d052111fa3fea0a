package notify

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

// A notice that fails waits for as long as it is old, within these bounds, so the
// pauses double with no count to keep.
const (
	shortestPause = 10 * time.Second
	longestPause  = time.Hour
	giveUpAfter   = 24 * time.Hour
)

// sender makes one attempt to deliver a notice. Its errors hold no secret.
type sender func(context.Context, *notice) error

type route struct {
	tenant  config.TenantID
	channel string
}

// Courier delivers the notices that are due. Any number of couriers may share a database.
type Courier struct {
	book    *proposal.Book
	logger  *slog.Logger
	senders map[route]sender
	sweeper *store.Sweeper
}

// NewCourier reads the channels' secrets, and refuses any that could not work.
// Mail servers are trusted by roots or, if that is nil, as the system trusts them.
func NewCourier(book *proposal.Book, client *http.Client, roots *x509.CertPool, logger *slog.Logger) (*Courier, error) {
	c := &Courier{book: book, logger: logger, senders: map[route]sender{}}
	for id, t := range book.Config.Tenants {
		for _, channel := range t.Notices {
			send, err := newSender(channel, client, roots, book.Now)
			if c.senders[route{id, channel.Name}] = send; err != nil {
				return nil, fmt.Errorf("tenants.%s.notices: %s: %w", id, channel.Name, err)
			}
		}
	}
	c.sweeper = &store.Sweeper{
		DB: book.DB, Tenants: book.Config.Tenants, Now: book.Now, Logger: logger, Kind: workKind, Do: c.work,
		Workers: 1, // A replica then sends a working channel its notices in order.
		Lease:   func(*config.Tenant) time.Time { return book.Now().Add(mailTimeout + sendTimeout) },
	}
	return c, nil
}

func newSender(channel config.Notice, client *http.Client, roots *x509.CertPool, now func() time.Time) (sender, error) {
	switch {
	case channel.Teams != nil:
		return teamsSender(client, *channel.Teams)
	case channel.Email != nil:
		return emailSender(*channel.Email, roots)
	default:
		return webhookSender(client, *channel.Webhook, now)
	}
}

// Check returns what [NewCourier] would refuse a channel for. It sends nothing.
func Check(channel config.Notice) error {
	_, err := newSender(channel, nil, nil, nil)
	return err
}

// Run delivers until ctx ends, then waits for the deliveries that are under way.
// It leaves waking at each change to the executor: a notice can wait for the next sweep.
func (c *Courier) Run(ctx context.Context) { c.sweeper.Run(ctx, func() <-chan struct{} { return nil }) }

// Drain delivers until nothing is due.
func (c *Courier) Drain(ctx context.Context) error { return c.sweeper.Drain(ctx) }

// work leaves a notice due again at the end of its lease if the database fails.
func (c *Courier) work(ctx context.Context, t *config.Tenant, w store.Work) {
	// Breaking off at a shutdown would only make for a repeat.
	ctx = context.WithoutCancel(ctx)
	if err := c.deliver(ctx, t, w); err != nil {
		c.logger.ErrorContext(ctx, "cannot work on a notice", "tenant", t.ID, "kind", w.Kind, "error", err)
	}
}

func (c *Courier) deliver(ctx context.Context, t *config.Tenant, w store.Work) error {
	e, channel := parseEntry(w.ID), strings.TrimPrefix(w.Kind, workKind+"/")
	n, err := c.compose(ctx, t, e)
	if err != nil {
		return err
	}
	if n == nil {
		return c.settle(ctx, w, time.Time{}, nil)
	}
	n.id = fmt.Sprintf("msg_%.16x", sha256.Sum256(fmt.Appendln(nil, c.book.Config.PublicURL, t.ID, w.Kind, w.ID)))
	// A replica that has yet to load a new channel must leave its notices to the others.
	failure := errors.New("the channel is not in the configuration")
	if send := c.senders[route{t.ID, channel}]; send != nil {
		failure = send(ctx, n)
	}
	// From here a crash leaves the notice due, and the receiver may get it twice.
	r := &audit.Record{Event: "notice.delivered", Detail: fmt.Sprintf("Notice %s of %s (%s) to the channel %s.", n.id, e.event, e.subject, channel)}
	if p := n.Proposal; p != nil {
		r.Proposal, r.Company = &audit.Proposal{ID: p.ID}, p.Company
	}
	if failure != nil {
		c.logger.WarnContext(ctx, "cannot deliver a notice", "tenant", t.ID, "channel", channel, "event", e.event, "notice", n.id, "error", failure)
		if now := c.book.Now(); now.Sub(e.at) < giveUpAfter {
			return c.settle(ctx, w, now.Add(min(max(now.Sub(e.at), shortestPause), longestPause)), nil)
		}
		r.Event = "notice.abandoned"
		r.Fail(fault.New(fault.Unavailable, "Given up after %d hours. At the last attempt, %.300s.", giveUpAfter/time.Hour, failure))
	}
	return c.settle(ctx, w, time.Time{}, r)
}

// settle says when w is next due, if ever, and appends r unless it is nil.
func (c *Courier) settle(ctx context.Context, w store.Work, next time.Time, r *audit.Record) error {
	return c.book.Log.Change(ctx, w.Tenant, func(tx *store.Tx) (*audit.Record, error) { return r, tx.Schedule(w.Kind, w.ID, next) })
}

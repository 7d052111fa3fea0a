// Package notify tells Teams channels, mailboxes and webhooks of proposals and passkeys.
//
// A notice is queued in the transaction of what it reports, as a row of due work
// that holds only identifiers. Its words are composed when it is sent. Any replica
// may send it, and after a crash it may be sent twice, under the same id.
//
// A notice decides nothing: it carries a link to the console, and no token.
package notify

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"countersign/internal/config"
	"countersign/internal/passkey"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

// workKind is followed by a slash and the channel's name, so each channel has a queue of its own.
const workKind = "notice"

// The events of a proposal that has yet to end. An ending is named after its state.
const (
	proposalEvent = "proposal."
	proposed      = proposalEvent + "created"
	reminder      = proposalEvent + "reminder"
	coolingOff    = proposalEvent + "cooling_off"
	inDoubt       = proposalEvent + string(proposal.Unknown)
)

// entry is a queued notice. Its text form is the id of the due work.
type entry struct {
	at    time.Time
	event string
	// subject is a proposal's id, a key's fingerprint or a person's object id.
	subject string
}

func (e entry) String() string { return fmt.Sprintf("%d %s %s", e.at.UnixMilli(), e.event, e.subject) }

// parseEntry makes of any other text an entry that has no words, and is dropped.
func parseEntry(id string) (e entry) {
	at, rest, _ := strings.Cut(id, " ")
	millis, _ := strconv.ParseInt(at, 10, 64)
	e.at = time.UnixMilli(millis).UTC()
	e.event, e.subject, _ = strings.Cut(rest, " ")
	return e
}

// Queue adds notices to the due work. It needs no secret and reaches no network.
type Queue struct {
	Config *config.Config
	Now    func() time.Time
}

// Moved is a [proposal.Book.OnMove].
func (q Queue) Moved(tx *store.Tx, p *proposal.Proposal, from proposal.State) error {
	switch now := q.Now(); {
	case p.State == proposal.Pending:
		lastThird := p.ExpiresAt.Add(-p.ExpiresAt.Sub(p.CreatedAt) / 3)
		return q.add(tx, p.Company, entry{now, proposed, p.ID}, entry{lastThird, reminder, p.ID})
	case p.State == proposal.Approved && from != proposal.Executing && p.CoolingOffSeconds > 0:
		return q.add(tx, p.Company, entry{now, coolingOff, p.ID})
	case p.State == proposal.Unknown && p.Progress.InFlight() != nil && p.Progress.InFlight().Resent:
		return nil // A resend has failed, and the doubt is still the one that was told.
	case p.State == proposal.Unknown || !p.State.Open():
		return q.add(tx, p.Company, entry{now, proposalEvent + string(p.State), p.ID})
	}
	return nil
}

// PasskeyChanged is a [passkey.Registry.OnChange]. A key belongs to no company, so every channel is told.
func (q Queue) PasskeyChanged(tx *store.Tx, event passkey.Event, subject string) error {
	return q.add(tx, "", entry{q.Now(), string(event), subject})
}

func (q Queue) add(tx *store.Tx, company config.CompanyID, entries ...entry) error {
	for _, channel := range q.Config.Tenants[tx.Tenant()].Notices {
		if company != "" && len(channel.Companies) > 0 && !slices.Contains(channel.Companies, company) {
			continue
		}
		for _, e := range entries {
			if err := tx.Schedule(workKind+"/"+channel.Name, e.String(), e.at); err != nil {
				return err
			}
		}
	}
	return nil
}

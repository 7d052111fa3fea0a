package app

import (
	"cmp"
	"crypto/tls"

	"countersign/internal/notify"
	"countersign/internal/passkey"
	"countersign/internal/proposal"
	"countersign/internal/store"
)

// queueNotices is part of every book, so what a command changes is told by the running server.
func queueNotices(b *proposal.Book) {
	queue := notify.Queue{Config: b.Config, Now: b.Now}
	b.OnMove = queue.Moved
	b.Passkeys.OnChange = func(tx *store.Tx, event passkey.Event, subject string) error {
		if event == passkey.KeyRevoked {
			if err := b.KeyRevoked(tx, subject); err != nil {
				return err
			}
		}
		return queue.PasskeyChanged(tx, event, subject)
	}
}

func (a *App) wireNotices(out *Outside) error {
	trust := cmp.Or(out.transport.TLSClientConfig, new(tls.Config))
	courier, err := notify.NewCourier(a.Book, out.HTTP, trust.RootCAs, a.opts.Logger)
	if err == nil {
		a.work = append(a.work, courier.Run)
	}
	return err
}

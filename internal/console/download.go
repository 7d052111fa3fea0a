package console

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"countersign/internal/config"
	"countersign/internal/gate"
)

// attachment is a file for the browser to save.
type attachment struct {
	name  string
	write func(io.Writer) error
}

// downloadTime is how long a large export may take.
const downloadTime = time.Hour

// download adapts a file for signed-in people.
func (c *console) download(prepare func(*http.Request, *gate.Person) (attachment, error)) http.Handler {
	// A sign-in that ended in a download would leave the provider's page on the screen.
	auditPage := func(_ *http.Request, t *config.Tenant) string { return pathOf(t, "/audit") }
	return c.signedIn(auditPage, func(w http.ResponseWriter, r *http.Request, f frame) error {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(downloadTime)) // Otherwise the server's own limit holds.
		file, err := prepare(r, f.Who)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", string(f.Tenant.ID)+"-"+file.name))
		out := bufio.NewWriterSize(w, 1<<16)
		if err := errors.Join(file.write(out), out.Flush()); err != nil {
			c.logFault(r, err)
			panic(http.ErrAbortHandler) // Half a file must not pass for a whole one.
		}
		return nil
	})
}

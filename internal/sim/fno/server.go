// Package fno simulates the OData service, custom services and business events of
// Dynamics 365 Finance and Operations.
//
// It exists to prove clients wrong. It knows the real entity sets and property
// names, refuses what F&O refuses and keeps F&O's traps: the silent default
// company, wildcards in eq, changesets that fail inside a 200. Where public
// sources leave a behaviour open it takes the choice that is hardest on a
// client, or offers both through [Settings]. docs/simulators.md lists which
// behaviour is evidenced and which is assumed.
//
// It shares no code with the product's client, so that one mistake cannot hide
// another. Rows live in memory under one lock; a write, or a whole changeset,
// is one transaction.
package fno

import (
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
)

const (
	maxBody = 32 << 20
	maxURL  = 16 << 10
)

// Options configures a Server.
type Options struct {
	// URL is the environment's root, with no trailing slash. It may have a path,
	// and requests must then arrive with that path.
	URL string
	// Authenticate verifies an Entra access token for this environment.
	Authenticate func(bearer string) (Identity, error)
	// AdminToken is accepted as an administrator, and alone opens /_sim.
	AdminToken string
	// Users are the people and applications that the environment knows.
	Users []User
	// File, when set, keeps rows and number sequences across restarts.
	File string
	// Now gives the dates that F&O defaults. It is time.Now when nil.
	Now func() time.Time
}

// Server is one simulated environment. It is safe for concurrent use.
type Server struct {
	opts     Options
	root     *url.URL
	store    *store
	settings atomic.Pointer[Settings]
	faults   faults
	late     lateCommits
	log      requestLog
	outbox   outbox
	control  http.Handler
}

// New returns an environment that is empty, or holds what Options.File holds.
func New(opts Options) (*Server, error) {
	opts.URL = strings.TrimSuffix(opts.URL, "/")
	root, err := url.Parse(opts.URL)
	if err != nil || root.Host == "" {
		return nil, fmt.Errorf("simulated F&O: URL %q is not an absolute URL", opts.URL)
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	s := &Server{opts: opts, root: root, store: newStore()}
	s.settings.Store(new(Settings))
	s.control = http.StripPrefix(root.Path, s.controlRoutes())
	if opts.File != "" {
		if err := s.store.open(opts.File); err != nil {
			return nil, fmt.Errorf("simulated F&O: %w", err)
		}
	}
	return s, nil
}

// Close lands pending late commits and closes the file.
func (s *Server) Close() error {
	s.Flush()
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	if s.store.file == nil {
		return nil
	}
	return s.store.file.file.Close()
}

// ServeHTTP serves /data, /api/services and /_sim below the environment's root.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	if strings.HasPrefix(r.URL.Path, s.root.Path+"/_sim/") {
		if !s.isAdminToken(bearer(r)) {
			unauthorized().send(w)
			return
		}
		s.control.ServeHTTP(w, r)
		return
	}
	start := time.Now()
	entry := &Request{
		Method: r.Method, URL: r.URL.RequestURI(),
		ClientRequestID: r.Header.Get("X-Ms-Client-Request-Id"), ActivityID: uuid.NewString(),
	}
	res := s.serve(r, entry)
	s.log.finish(entry, res.status)
	if res.status == dropped.status {
		panic(http.ErrAbortHandler) // How a handler closes its connection unanswered.
	}
	// The gateway's own pages never reached F&O's tracing.
	if res.status < http.StatusBadGateway {
		w.Header().Set("Ms-Dyn-Aid", entry.ActivityID)
		w.Header().Set("Server-Timing", fmt.Sprintf("dur=%d", time.Since(start).Milliseconds()))
	}
	res.send(w)
}

func (s *Server) serve(r *http.Request, entry *Request) response {
	user, known := s.signIn(bearer(r))
	if user != nil {
		entry.User = user.ID
	}
	s.log.add(entry)
	switch {
	case len(entry.URL) > maxURL:
		return gatewayPage(http.StatusRequestURITooLong)
	case !known:
		return unauthorized()
	case user == nil:
		return errUnknownUser.response()
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return gatewayPage(http.StatusRequestEntityTooLarge)
	}
	s.runWorkflow()
	op := s.route(&operation{method: r.Method, url: r.URL, header: r.Header, body: body, user: user, entry: entry})
	if op.err == nil && op.resource == batchResource {
		op.groups, op.err = s.parseBatch(op)
	}
	return s.disturb(r.Context(), op)
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return token
}

func (s *Server) isAdminToken(token string) bool {
	return token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(s.opts.AdminToken)) == 1
}

type response struct {
	status int
	header http.Header
	body   []byte
}

// dropped stands for no response at all.
var dropped = response{}

func odataResponse(status int, body []byte) response {
	return response{status, http.Header{"Content-Type": {"application/json; odata.metadata=minimal"}, "Odata-Version": {"4.0"}}, body}
}

func jsonResponse(status int, v any) response {
	return odataResponse(status, appendJSON(nil, v))
}

// appendJSON is given only values that always encode.
func appendJSON(buf []byte, v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("fno: " + err.Error())
	}
	return append(buf, data...)
}

func (res response) send(w http.ResponseWriter) {
	maps.Copy(w.Header(), res.header)
	w.WriteHeader(res.status)
	_, _ = w.Write(res.body) // A client that has gone is no concern of the ERP's.
}

package passkey_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/identity"
	"countersign/internal/keyring"
	"countersign/internal/passkey"
	"countersign/internal/sim/softkey"
	"countersign/internal/store"
)

const origin = "https://countersign.example"

var (
	manager   = identity.Principal{Directory: "d", ObjectID: "aaaa-1", Kind: identity.User, Name: "Manager <&>\u2028"}
	clerk     = identity.Principal{Directory: "d", ObjectID: "bbbb-2", Kind: identity.User}
	challenge = []byte("thirty-two bytes of a challenge.")
)

type world struct {
	*passkey.Registry
	t          testing.TB
	db         *store.DB
	log        *audit.Log
	ring       *keyring.Ring
	acme, gulf *config.Tenant
	now        time.Time
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return openWorld(t)
}

func openWorld(t testing.TB) *world {
	w := &world{t: t, now: time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)}
	w.acme, w.gulf = &config.Tenant{ID: "acme", Identity: config.Identity{Provider: config.Entra}}, &config.Tenant{ID: "gulf"}
	cfg := &config.Config{Environment: "UAT", PublicURL: origin, Tenants: map[config.TenantID]*config.Tenant{"acme": w.acme, "gulf": w.gulf}}
	dir, now := t.TempDir(), func() time.Time { return w.now }
	w.ok(keyring.Create(filepath.Join(dir, "key")))
	w.ring = must(keyring.Open(filepath.Join(dir, "key")))
	w.db = must(store.Open(t.Context(), filepath.Join(dir, "db")))
	t.Cleanup(func() { w.ok(w.db.Close()) })
	w.log = audit.New(cfg, w.db, w.ring, "test", now)
	w.Registry = must(passkey.New(cfg, w.db, w.log, w.ring, now))
	return w
}

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) refused(err error, words string) {
	w.t.Helper()
	if err == nil || fault.Is(err, fault.Internal) || !strings.Contains(fault.From(err).Message, words) {
		w.t.Errorf("got %v, want a refusal that says %q", err, words)
	}
}

func (w *world) code(objectID string) string {
	code, _, err := w.IssueCode(w.t.Context(), w.acme, objectID)
	w.ok(err)
	return code
}

func (w *world) enrol(who identity.Principal, code string, k *softkey.Key) error {
	c, err := w.BeginEnrolment(w.t.Context(), w.acme, who, code)
	if err != nil {
		return err
	}
	return w.FinishEnrolment(w.t.Context(), w.acme, who, c.ID, "Laptop", must(k.Create(origin, c.Options)))
}

func (w *world) write(fn func(*store.Tx) error) error { return w.db.Write(w.t.Context(), "acme", fn) }

func (w *world) sign(who identity.Principal, k *softkey.Key, page string) (p passkey.Proof, err error) {
	err = w.write(func(tx *store.Tx) error {
		options, err := w.RequestOptions(tx, who, challenge)
		if err != nil {
			return err
		}
		p, err = w.Accept(tx, who, challenge, must(k.Get(page, options)))
		return err
	})
	return p, err
}

func (w *world) enrolled(who identity.Principal) *softkey.Key {
	k := softkey.New([]byte(who.ObjectID))
	w.ok(w.enrol(who, w.code(who.ObjectID), k))
	return k
}

func TestProofVerifiesOfflineAndOnlyForWhatWasSigned(t *testing.T) {
	w := newWorld(t)
	var p passkey.Proof
	w.ok(json.Unmarshal(must(json.Marshal(must(w.sign(manager, w.enrolled(manager), origin)))), &p))
	keys := must(keyring.ParsePublic(w.ring.Public().String()))
	w.ok(p.Verify(keys, "acme", manager.Key(), challenge))
	w.ok(w.write(func(tx *store.Tx) error { return w.Check(tx, manager.Key(), challenge, p) }))

	w.refused(p.Verify(keys, "gulf", manager.Key(), challenge), "someone else")
	w.refused(p.Verify(keys, "acme", clerk.Key(), challenge), "someone else")
	w.refused(p.Verify(keys, "acme", manager.Key(), []byte("another")), "challenge")
	w.refused(p.Verify(keyring.Public{}, "acme", manager.Key(), challenge), "did not sign")
	p.Signature[len(p.Signature)-1] ^= 1
	w.refused(p.Verify(keys, "acme", manager.Key(), challenge), "signature")
}

func TestCodeEnrolsOneKeyForOnePerson(t *testing.T) {
	w := newWorld(t)
	code, k := w.code(strings.ToUpper(manager.ObjectID)), softkey.New(nil)
	workload := manager
	workload.Kind = identity.Workload

	w.refused(w.enrol(manager, "", k), "mistyped")
	w.refused(w.enrol(clerk, code, k), "someone else")
	w.refused(w.enrol(workload, code, k), "Only people")
	_, err := w.BeginEnrolment(t.Context(), w.gulf, manager, code)
	w.refused(err, "mistyped")

	dismissed := must(w.BeginEnrolment(t.Context(), w.acme, manager, code))
	w.ok(w.enrol(manager, " "+strings.ToLower(strings.ReplaceAll(code, "-", " – "))+"\n", k))
	second := must(softkey.New([]byte("second")).Create(origin, dismissed.Options))
	w.refused(w.FinishEnrolment(t.Context(), w.acme, manager, dismissed.ID, "", second), "used")

	if keys := must(w.Keys(t.Context(), w.acme, manager)); len(keys) != 1 || keys[0].Label != "Laptop" || keys[0].Origin != origin {
		t.Errorf("keys are %+v, want the laptop's alone", keys)
	}
	var export strings.Builder
	w.ok(w.log.Export(t.Context(), "acme", &export))
	for words, want := range map[string]int{"passkey.code_issued": 1, "passkey.enrolled": 1, `"public_key"`: 1, code[:7]: 0} {
		if got := strings.Count(export.String(), words); got != want {
			t.Errorf("the audit log has %q %d times, want %d", words, got, want)
		}
	}
}

func TestCodeLastsADay(t *testing.T) {
	w := newWorld(t)
	code := w.code(manager.ObjectID)
	w.now = w.now.Add(24*time.Hour - time.Second)
	must(w.BeginEnrolment(t.Context(), w.acme, manager, code))
	w.now = w.now.Add(time.Second)
	w.refused(w.enrol(manager, code, softkey.New(nil)), "expired")
}

func TestRefusedEnrolmentKeepsTheCode(t *testing.T) {
	w := newWorld(t)
	taken, k, code := w.enrolled(clerk), softkey.New(nil), w.code(manager.ObjectID)
	c, other := must(w.BeginEnrolment(t.Context(), w.acme, manager, code)), must(w.BeginEnrolment(t.Context(), w.acme, manager, code))
	finish := func(who identity.Principal, label string, response []byte) error {
		return w.FinishEnrolment(t.Context(), w.acme, who, c.ID, label, response)
	}
	good := must(k.Create(origin, c.Options))

	w.refused(finish(manager, "", []byte("{}")), "refused")
	w.refused(finish(manager, "", must(k.Create("https://blog.countersign.example", c.Options))), "origin")
	w.refused(finish(manager, "", must(k.Create(origin, other.Options))), "challenge")
	w.refused(finish(manager, "", must(taken.Create(origin, c.Options))), "already enrolled")
	w.refused(finish(manager, strings.Repeat("é", passkey.MaxLabel+1), good), "at most 60")
	w.refused(finish(clerk, "", good), "Start it again")
	w.ok(finish(manager, strings.Repeat("é", passkey.MaxLabel), good))
	w.refused(finish(manager, "", good), "Start it again")
}

func TestOnlyThePersonsOwnKeyAtOurOriginSigns(t *testing.T) {
	w := newWorld(t)
	_, err := w.sign(manager, nil, origin)
	w.refused(err, "Enrol one")

	k, clerks := w.enrolled(manager), w.enrolled(clerk)
	_, err = w.sign(manager, k, "https://blog.countersign.example")
	w.refused(err, "origin")
	w.refused(w.write(func(tx *store.Tx) error {
		response := must(clerks.Get(origin, must(w.RequestOptions(tx, clerk, challenge))))
		_, err := w.Accept(tx, manager, challenge, response)
		return err
	}), "not enrolled")
}

func TestUserMustBeVerified(t *testing.T) {
	w := newWorld(t)
	k := softkey.New(nil)
	k.SkipVerification = true
	w.refused(w.enrol(manager, w.code(manager.ObjectID), k), "verif")

	k = w.enrolled(manager)
	k.SkipVerification = true
	_, err := w.sign(manager, k, origin)
	w.refused(err, "verif")
}

func TestCounterMustAdvanceOnceItHasStarted(t *testing.T) {
	w := newWorld(t)
	k := w.enrolled(manager)
	for _, step := range []struct {
		counter uint32
		good    bool
	}{{0, true}, {0, true}, {5, true}, {5, false}, {4, false}, {0, false}, {6, true}} {
		k.Counter = step.counter
		if _, err := w.sign(manager, k, origin); step.good {
			w.ok(err)
		} else {
			w.refused(err, "counter")
		}
	}
}

func TestRowsThatTheServerDidNotSignAreNoKeys(t *testing.T) {
	w := newWorld(t)
	w.enrolled(manager)
	var row store.Passkey
	w.ok(w.write(func(tx *store.Tx) error { row = must(tx.Passkeys(manager.Key()))[0]; return nil }))
	moved, edited := row, row
	moved.ID, moved.Person = "moved", clerk.Key()
	edited.ID, edited.Person = "edited", clerk.Key()
	edited.Enrolment = []byte(strings.ReplaceAll(string(row.Enrolment), manager.Key(), clerk.Key()))
	for tenant, rows := range map[config.TenantID][]store.Passkey{"acme": {moved, edited}, "gulf": {row}} {
		for _, row := range rows {
			w.ok(w.db.Write(t.Context(), tenant, func(tx *store.Tx) error { return tx.PutPasskey(row) }))
		}
	}
	if keys := append(must(w.Keys(t.Context(), w.acme, clerk)), must(w.Keys(t.Context(), w.gulf, manager))...); len(keys) > 0 {
		t.Errorf("forged rows count as keys: %+v", keys)
	}
}

func TestCheckNeedsTheKeyToBeStillEnrolled(t *testing.T) {
	w := newWorld(t)
	p := must(w.sign(manager, w.enrolled(manager), origin))
	empty := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	defer func() { w.ok(empty.Close()) }()
	w.refused(empty.Read(t.Context(), "acme", func(tx *store.Tx) error { return w.Check(tx, manager.Key(), challenge, p) }), "not enrolled")
}

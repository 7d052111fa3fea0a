package audit_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding/unicode"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/keyring"
	"countersign/internal/store"
)

type fixture struct {
	t    *testing.T
	db   *store.DB
	ring *keyring.Ring
	*audit.Log
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newRing(t *testing.T) *keyring.Ring {
	path := filepath.Join(t.TempDir(), "key")
	return must(keyring.Open(must(path, keyring.Create(path))))
}

func newFixture(t *testing.T, ring *keyring.Ring) fixture {
	db := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	t.Cleanup(func() { must(0, db.Close()) })
	return fixture{t: t, db: db, ring: ring}.replica()
}

// replica returns another process's view of the same log.
func (f fixture) replica() fixture {
	f.Log = audit.New(&config.Config{Tenants: map[config.TenantID]*config.Tenant{"a": nil, "b": nil}}, f.db, f.ring, "test", time.Now)
	return f
}

func (f fixture) add(n int) fixture {
	for i := range n {
		if err := f.Append(f.t.Context(), "a", &audit.Record{Event: "test", Detail: fmt.Sprint("record ", i)}); err != nil {
			f.t.Error(err)
		}
	}
	return f
}

func (f fixture) export(tenant config.TenantID) []string {
	var out bytes.Buffer
	must(0, f.Export(f.t.Context(), tenant, &out))
	return slices.Collect(strings.Lines(out.String()))
}

func (f fixture) verify(lines []string, earlier *audit.Checkpoint) (audit.Checkpoint, error) {
	return audit.Verify(strings.NewReader(strings.Join(lines, "")), f.ring.Public(), earlier)
}

func fails(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestConcurrentWritersAndReplicasMakeOneStandardTree(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newRing(t))
	var wg sync.WaitGroup
	for _, replica := range []fixture{f, f.replica()} {
		for range 25 {
			wg.Go(func() { replica.add(7) })
		}
	}
	wg.Wait()
	lines := f.replica().add(1).export("a")
	got := must(f.verify(lines, nil))

	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for n, line := range lines[:len(lines)-1] {
		stored = append(stored, must(tlog.StoredHashes(int64(n), []byte(strings.TrimSpace(line)), reader))...)
	}
	if want := (audit.Checkpoint{Tenant: "a", Size: 351, Root: must(tlog.TreeHash(351, reader))}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	if other := must(f.verify(f.export("b"), nil)); other.Size != 0 {
		t.Errorf("the other tenant has %d records", other.Size)
	}
}

func TestBatchesAreFiledUnderTheirFirstRecord(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newRing(t)).add(2)
	must(0, f.db.Read(t.Context(), "a", func(tx *store.Tx) error {
		for _, b := range must(tx.AuditBatches(0, 9, 9)) {
			if !bytes.HasPrefix(b.Records, fmt.Appendf(nil, `{"seq":%d,`, b.FirstSeq)) {
				t.Errorf("batch %d starts with %.12s", b.FirstSeq, b.Records)
			}
		}
		return nil
	}))
}

func TestEveryEditIsCaughtAndPlaced(t *testing.T) {
	t.Parallel()
	const n = 9
	f := newFixture(t, newRing(t)).add(n)
	for i := range n {
		edits := map[string]func([]string) []string{
			fmt.Sprintf("record %d was altered", i): func(l []string) []string { l[i] = strings.Replace(l[i], `"test"`, `"tost"`, 1); return l },
			fmt.Sprintf("line %d:", i+1):            func(l []string) []string { return slices.Delete(l, i, i+1) },
			fmt.Sprintf("line %d:", i+2):            func(l []string) []string { return slices.Insert(l, i, l[i]) },
			fmt.Sprintf("line %d: ", i+1):           func(l []string) []string { l[i], l[i+1] = l[i+1], l[i]; return l },
		}
		for place, edit := range edits {
			_, err := f.verify(edit(f.export("a")), nil)
			fails(t, err, place)
		}
	}
	lines := f.export("a")
	_, err := f.verify(lines[:n], nil)
	fails(t, err, "cut short")
	_, err = f.verify(append(lines, lines[0]), nil)
	fails(t, err, "follows the checkpoint")
	_, err = fixture{ring: newRing(t)}.verify(lines, nil)
	fails(t, err, "another key")
}

func TestEarlierCheckpointCatchesShorteningAndRewriting(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newRing(t))
	empty, short := f.export("a"), f.add(3).export("a")
	earlier := must(audit.ReadCheckpoint(strings.NewReader(strings.Join(f.add(2).export("a"), "")), f.ring.Public()))
	must(f.verify(f.add(4).export("a"), &earlier))

	for _, lines := range [][]string{empty, short} {
		_, err := f.verify(lines, &earlier)
		fails(t, err, "records were removed")
	}
	_, err := f.verify(newFixture(t, f.ring).add(9).export("a"), &earlier)
	fails(t, err, "rewritten")
	_, err = f.verify(f.export("b"), &earlier)
	fails(t, err, "tenant b")
}

func TestExportAsWindowsSavesIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newRing(t)).add(3)
	text := strings.ReplaceAll(strings.Join(f.export("a"), "\n"), "\n", "\r\n")
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
	for _, saved := range []string{"\uFEFF" + text, utf16} {
		if c := must(f.verify([]string{saved}, nil)); c.Size != 3 {
			t.Errorf("got %d records", c.Size)
		}
	}
}

func TestLogSignedByAnotherKeyIsNotExtended(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newRing(t)).add(1)
	f.ring = newRing(t)
	fails(t, f.replica().Append(t.Context(), "a", &audit.Record{}), "cannot be trusted")
}

func TestASuccessorRefusesALogThatHasShrunk(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newRing(t)).add(3)
	whole, shorter := f.replica(), newFixture(t, f.ring).add(2).replica()
	whole.Succeed(f.Log)
	shorter.Succeed(f.Log)
	whole.add(1)
	fails(t, shorter.Append(t.Context(), "a", &audit.Record{}), "cannot be trusted")
}

func TestFailedChangeLeavesNeitherStateNorRecord(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newRing(t)).add(1)
	fails(t, f.Change(t.Context(), "a", func(tx *store.Tx) (*audit.Record, error) {
		return &audit.Record{}, errors.Join(tx.Schedule("test", "x", time.Unix(1, 0)), errors.New("changed my mind"))
	}), "changed my mind")
	if due := must(f.db.Due(t.Context(), "test", time.Now(), 1)); len(due) > 0 || must(f.verify(f.add(1).export("a"), nil)).Size != 2 {
		t.Errorf("something was left: %v", due)
	}
}

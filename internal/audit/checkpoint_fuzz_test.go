package audit_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"countersign/internal/audit"
	"countersign/internal/keyring"
)

// FuzzCheckpoint splices any text into a published checkpoint. Whatever is then read says what was signed.
func FuzzCheckpoint(f *testing.F) {
	path := filepath.Join(f.TempDir(), "key")
	ring := must(keyring.Open(must(path, keyring.Create(path))))
	first, second := tlog.RecordHash([]byte("1")), tlog.RecordHash([]byte("2"))
	signed := []audit.Checkpoint{{Tenant: "a", Size: 1, Root: first}, {Tenant: "a", Size: 2, Root: tlog.NodeHash(first, second)}}
	note := func(c audit.Checkpoint) string {
		return string(must(ring.SignNote(fmt.Sprintf("countersign/%s\n%d\n%s\n", c.Tenant, c.Size, c.Root))))
	}
	line := must(json.Marshal(audit.Publication{Checkpoint: note(signed[1]), Previous: note(signed[0]), Consistency: tlog.TreeProof{second}}))
	must(audit.ReadCheckpoint(bytes.NewReader(line), ring.Public()))

	f.Add(uint16(0), uint16(0), "{}\r\n")
	f.Add(uint16(31), uint16(1), "3")
	f.Add(uint16(1), uint16(0), `"alarm":"x","consistency":[null],`)
	f.Fuzz(func(t *testing.T, at, cut uint16, text string) {
		from := int(at) % (len(line) + 1)
		edited := string(line[:from]) + text + string(line[min(from+int(cut), len(line)):])
		if c, err := audit.ReadCheckpoint(strings.NewReader(edited), ring.Public()); err == nil && c != signed[0] && c != signed[1] {
			t.Fatalf("%q reads as %v", edited, c)
		}
	})
}

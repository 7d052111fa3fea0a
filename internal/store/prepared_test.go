package store

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestMoreQueriesThanAreKeptPreparedStillAnswer(t *testing.T) {
	t.Parallel()
	db := open(t, filepath.Join(t.TempDir(), "db"))
	ok(t, db.Write(t.Context(), "a", func(tx *Tx) error {
		for i := range 3 * maxPrepared {
			n := int64(i % (maxPrepared + 7))
			equal(t, "sum", must(tx.integer(fmt.Sprintf(`SELECT length($1) + $2 + %d`, n), i)), 1+int64(i)+n)
		}
		return tx.PutFreeze("kept", Freeze("kept"))
	}))
	equal(t, "freezes", len(freezes(t, db, "a")) > 0, true)
}

package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"countersign/internal/config"
	"countersign/internal/fault"
	"countersign/internal/suite"
)

type text string

func (v *text) fields() []any { return []any{v} }

func TestEveryTableIsConfinedToItsTenant(t *testing.T) {
	t.Parallel()
	pg := suite.StartPostgreSQL(t)
	db := open(t, migrated(t, pg, "db"))
	ok(t, db.Confined(t.Context()))
	tables := must(scanAll[text](db.reader.QueryContext(t.Context(), `SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename NOT LIKE 'goose%'`)))
	equal(t, "tables found", len(tables) > 5, true)
	for _, table := range tables {
		values := must(scanAll[text](db.reader.QueryContext(t.Context(), `SELECT string_agg(CASE column_name WHEN 'tenant' THEN '$1' ELSE '''0''' END, ', ' ORDER BY ordinal_position)
			FROM information_schema.columns WHERE table_name = $1`, string(table))))[0]
		insert := fmt.Sprintf("INSERT INTO %s VALUES (%s)", table, values)
		write := func(tenant config.TenantID, statement string, args ...any) (touched int64, err error) {
			err = db.Write(t.Context(), tenant, func(tx *Tx) error {
				result, err := tx.run(statement, args...)
				if err == nil {
					touched = must(result.RowsAffected())
				}
				return err
			})
			return touched, err
		}
		must(write("acme", insert, "acme"))
		must(write("gulf", insert, "gulf"))
		_, err := write("acme", insert, "third")
		fails(t, err, "row-level security")

		unfiltered := "SELECT tenant FROM " + string(table)
		ok(t, db.Read(t.Context(), "acme", func(tx *Tx) error {
			equal(t, unfiltered, fmt.Sprint(must(scanAll[text](tx.conn.QueryContext(t.Context(), unfiltered)))), "[acme]")
			return nil
		}))
		equal(t, string(table)+" is read with no tenant", len(must(scanAll[text](db.reader.QueryContext(t.Context(), unfiltered)))) > 0, table == "due")

		_, err = write("acme", "TRUNCATE "+string(table))
		fails(t, err, "permission denied")
		for _, statement := range []string{"UPDATE " + string(table) + " SET tenant = tenant", "DELETE FROM " + string(table)} {
			if touched, err := write("acme", statement); table == auditTable {
				fails(t, err, "permission denied")
			} else {
				equal(t, statement, fmt.Sprint(touched, err), "1 <nil>")
			}
		}
	}
}

func TestPowerfulRolesAreRefused(t *testing.T) {
	t.Parallel()
	pg := suite.StartPostgreSQL(t)
	migrated(t, pg, "db")
	for i, c := range [][2]string{
		{"ALTER ROLE %s SUPERUSER", "is a superuser"},
		{"ALTER ROLE %s BYPASSRLS", "has BYPASSRLS"},
		{"ALTER ROLE %s CREATEROLE", "has CREATEROLE"},
		{"ALTER TABLE tickets OWNER TO %s", "owns the tables"},
		{"ALTER DATABASE db OWNER TO %s", "owns the database"},
		{"CREATE ROLE seer BYPASSRLS; CREATE ROLE middle IN ROLE seer; ALTER ROLE %[1]s NOINHERIT; GRANT middle TO %[1]s", `can become "seer"`},
		{"GRANT UPDATE (records) ON audit_batches TO %s", "may change audit records"},
		{"GRANT pg_write_all_data TO %s", "may change audit records"},
		{"GRANT TRUNCATE ON proposals TO %s", "may truncate"},
	} {
		role := fmt.Sprint("role", i)
		ok(t, Admit(t.Context(), pg.URL("postgres", "db"), role, suite.Password))
		db := open(t, pg.URL(role, "db"))
		ok(t, db.Confined(t.Context()))
		pg.Exec(t, "db", fmt.Sprintf(c[0], role))
		fails(t, db.Confined(t.Context()), c[1])
	}
	fails(t, Admit(t.Context(), pg.URL("postgres", "db"), "postgres", "new password"), "neither the owner")
}

func TestUnfitDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	pg := suite.StartPostgreSQL(t)
	refused := func(address, words string) {
		t.Helper()
		_, err := Open(t.Context(), address)
		fails(t, err, words)
		equal(t, "the password is in "+err.Error(), strings.Contains(err.Error(), suite.Password), false)
	}
	refused(pg.NewDatabase(t), "countersign migrate")
	refused(pg.URL("nobody", "postgres"), "authentication failed")
	refused(pg.URL("postgres", "postgres")+"&connect_timeout=soon&password="+suite.Password, "connect_timeout")
	refused("postgres://app:"+suite.Password+"/x@/db", "percent-encoded")

	address := migrated(t, pg, "db")
	pg.Exec(t, "db", "CREATE TABLE newer (tenant TEXT)")
	refused(address, "newer lacks forced row-level security")
	ok(t, Migrate(t.Context(), pg.URL("postgres", "db")))
	open(t, address)
	refused(address+"&synchronous_commit=off", "synchronous_commit")
	pg.Exec(t, "db", "UPDATE goose_db_version SET version_id = 999")
	refused(address, "newer Countersign")
	pg.Exec(t, "db", "UPDATE goose_db_version SET version_id = 0")
	refused(address, "countersign migrate")
}

func TestOutagesAreUnavailableAndPass(t *testing.T) {
	t.Parallel()
	pg := suite.StartPostgreSQL(t)
	address := migrated(t, pg, "db")
	stalled, db := open(t, address), open(t, address)
	write := func() error {
		return db.Write(t.Context(), "acme", func(tx *Tx) error { return tx.PutFreeze("x", Freeze("x")) })
	}

	// A replica that stalls with a tenant's lock holds up that tenant alone, and only until PostgreSQL ends its session.
	err := stalled.Write(t.Context(), "acme", func(tx *Tx) error {
		put(t, db, "gulf", "x")
		db.writer.patience = 100 * time.Millisecond
		equal(t, "unavailable", fault.Is(write(), fault.Unavailable), true)
		db.writer.patience = patience
		ok(t, db.Ping(t.Context()))
		must(tx.run("SET LOCAL idle_in_transaction_session_timeout = 100"))
		ok(t, write())
		return tx.PutFreeze("late", Freeze("late"))
	})
	equal(t, "unavailable", fault.Is(err, fault.Unavailable), true)

	pg.Crash(t)
	equal(t, "unavailable", fault.Is(write(), fault.Unavailable) && fault.Is(db.Ping(t.Context()), fault.Unavailable), true)
	pg.Start(t)
	ok(t, errors.Join(write(), db.Ping(t.Context())))
	equal(t, "rows", freezes(t, db, "acme"), "[x]")
}

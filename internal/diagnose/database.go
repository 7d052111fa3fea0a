package diagnose

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"countersign/internal/store"
)

func (c *checker) database(ctx context.Context) {
	const subject = "database"
	if !c.cfg.UsesPostgreSQL() { // Opening SQLite would create and migrate it.
		_, folderErr := os.Stat(filepath.Dir(c.cfg.Database))
		switch _, err := os.Stat(c.cfg.Database); {
		case folderErr == nil && errors.Is(err, fs.ErrNotExist):
			c.ok(subject, "`countersign serve` will create %s", c.cfg.Database)
		case c.passed(subject, err, "Create the folder for the server's account, or correct database."):
			c.ok(subject, "%s exists; SQLite has no roles", c.cfg.Database)
		}
		return
	}
	db, err := store.Open(ctx, c.cfg.Database)
	if !c.passed(subject, err, "Check the database's URL and password, and that `countersign migrate` has run for this role.") {
		return
	}
	if c.passed(subject, errors.Join(db.Confined(ctx), db.Close()), "Put the application role in the database's URL; see docs/operations.md.") {
		c.ok(subject, "the schema is current, and the role is held by row-level security")
	}
}

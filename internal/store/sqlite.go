package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"

	"countersign/internal/config"
)

func openSQLite(ctx context.Context, path string) (*DB, error) {
	if err := createPrivate(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("create the database: %w", err)
	}
	db := &DB{
		writer: &pool{begin: func(config.TenantID) string { return "BEGIN IMMEDIATE" }},
		reader: &pool{begin: func(config.TenantID) string { return "BEGIN" }},
	}
	db.write = (&sharer{pool: db.writer}).transact
	// Each commit empties the readers' page caches, so large ones would only take memory.
	dsn := fileURL(path) + "?_pragma=busy_timeout(10000)&_pragma=cache_size(-512)"
	if err := db.writer.open(preparingSQLite, dsn+"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate", 1); err != nil {
		return nil, err
	}
	if err := db.reader.open(preparingSQLite, dsn+"&_pragma=query_only(1)", 4); err != nil {
		return nil, errors.Join(err, db.writer.Close())
	}
	if err := migrate(ctx, goose.DialectSQLite3, db.writer.DB); err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", path, err), db.Close())
	}
	return db, nil
}

func fileURL(path string) string {
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()
}

// createPrivate creates an empty file. SQLite would make it readable by everyone.
func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

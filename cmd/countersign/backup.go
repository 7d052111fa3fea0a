package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/store"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "backup FILE", Short: "Copy the SQLite database to a new file, while the server runs", Args: cobra.ExactArgs(1)}
	return withConfig(cmd, func(cfg *config.Config) error {
		if cfg.UsesPostgreSQL() {
			return errors.New("this copies SQLite only; back PostgreSQL up with its own tools, such as pg_dump")
		}
		to := cmd.Flags().Arg(0)
		if err := store.Backup(cmd.Context(), cfg.Database, to); err != nil {
			return err
		}
		cmd.Printf("Wrote %s. It does not hold the key file, which a restore also needs.\n", to)
		return nil
	})
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "restore {FILE | --announce}", Short: "Put a backup in place, with writes frozen and open proposals in doubt", Args: cobra.MaximumNArgs(1),
	}
	inPlace := cmd.Flags().Bool("announce", false, "the database has been restored by other means, such as pg_restore; run this before any server starts")
	return withConfig(cmd, func(cfg *config.Config) (err error) {
		var report, kept string
		switch ctx, backup := cmd.Context(), cmd.Flags().Arg(0); {
		case *inPlace == (backup != ""):
			return errors.New("give either a backup file or --announce")
		case *inPlace:
			report, err = announce(ctx, *cfg, cfg.Database)
		case cfg.UsesPostgreSQL():
			return errors.New("restore PostgreSQL with its own tools, then run `countersign restore --announce` before any server starts")
		default:
			kept, err = store.Restore(ctx, cfg.Database, backup, func(copyPath string) (err error) {
				report, err = announce(ctx, *cfg, copyPath)
				return err
			})
		}
		if err != nil {
			return err
		}
		cmd.Print(report)
		if kept != "" {
			cmd.Printf("The replaced database is kept as %s. It may hold audit records that the backup lacks.\n", kept)
		}
		cmd.Println("Start the server, settle the doubts, then run `countersign freeze lift --tenant NAME --writes-only` for each tenant.")
		return nil
	})
}

// announce tells every tenant's records in a database that they have been restored.
func announce(ctx context.Context, cfg config.Config, database string) (_ string, err error) {
	cfg.Database = database
	book, err := app.OpenBook(ctx, &cfg)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, book.DB.Close()) }()
	var report strings.Builder
	for _, tenant := range slices.Sorted(maps.Keys(cfg.Tenants)) {
		doubts, err := book.Restored(ctx, tenant, "The database was restored from a backup by "+commandUser()+".")
		if err != nil {
			return "", fmt.Errorf("the restore is not complete; mend this and run the command again: tenant %s: %w", tenant, err)
		}
		fmt.Fprintf(&report, "Tenant %s: writes are frozen. Open proposals, now unknown: %d.\n", tenant, doubts)
	}
	return report.String(), nil
}

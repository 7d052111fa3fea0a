package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/keyring"
	"countersign/internal/proposal"
)

func auditCommand() *cobra.Command {
	return group("audit", "Export, verify and reconcile the audit log",
		auditExportCommand(), auditPackCommand(), auditKeyCommand(), auditVerifyCommand(), auditReconcileCommand())
}

func auditExportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "export", Short: "Write a tenant's log as JSON Lines: a record a line, then the checkpoint"}
	return withTenant(cmd, func(book *proposal.Book, t *config.Tenant) error {
		// A log that cannot be extended is the one that most needs examining.
		if err := recordReading(cmd, book, t, "audit.export", "The whole log"); err != nil {
			cmd.PrintErrln("countersign: this export could not be recorded in the log:", err)
		}
		size, err := book.Log.Size(cmd.Context(), t.ID)
		if err != nil {
			return err
		}
		bar := progress("Exporting", size)
		out := bufio.NewWriterSize(io.MultiWriter(cmd.OutOrStdout(), lineCounter{bar}), 1<<16)
		return errors.Join(book.Log.Export(cmd.Context(), t.ID, out), out.Flush(), bar.Finish())
	})
}

// recordReading records that the command's user reads the log.
func recordReading(cmd *cobra.Command, book *proposal.Book, t *config.Tenant, event, what string) error {
	return book.Log.Append(cmd.Context(), t.ID, &audit.Record{Event: event, Detail: what + ", for " + commandUser()})
}

// commandUser names whoever runs the command, for the audit log.
func commandUser() string {
	if u, err := user.Current(); err == nil {
		return u.Username + " on the command line"
	}
	return fmt.Sprintf("user %d on the command line", os.Getuid())
}

func auditKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "key", Short: "Print the public verifier key"}
	return withConfig(cmd, func(cfg *config.Config) error {
		ring, err := keyring.Open(cfg.KeyFile)
		if err == nil {
			cmd.Println(ring.Public())
		}
		return err
	})
}

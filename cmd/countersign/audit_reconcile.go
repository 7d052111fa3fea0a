package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/evidence"
	"countersign/internal/proposal"
)

func auditReconcileCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reconcile", Short: "Compare proposals with the ERP both ways, and list the exceptions; exits 1 on a mismatch"}
	token := cmd.Flags().String("token", "", "read the ERP as this access `token`'s user, not as the service (default $COUNTERSIGN_TOKEN)")
	period := periodFlags(cmd)
	return withTenant(cmd, func(book *proposal.Book, t *config.Tenant) error {
		ctx := cmd.Context()
		since, until, err := period()
		if err != nil {
			return err
		}
		erp, who, err := erpReader(ctx, book, t, givenToken(*token))
		if err != nil {
			return err
		}
		if err := recordReading(cmd, book, t, "audit.reconcile", "As "+who); err != nil {
			return err
		}
		r, err := evidence.Reconcile(ctx, book, t, erp, since, until)
		if err != nil {
			return fmt.Errorf("NOT reconciled: %w", err)
		}
		exceptions, err := evidence.Exceptions(ctx, book.Log, t.ID, since, until)
		if err != nil {
			return err
		}
		cmd.Printf("Read the ERP as %s. Committed proposals read back: %d. Documents found by their marker: %d.\n", who, r.Proposals, r.Documents)
		printFindings(cmd, "Mismatches", r.Mismatches)
		printFindings(cmd, "Notes", r.Notes)
		printFindings(cmd, "Exceptions", exceptions)
		if len(r.Mismatches) > 0 {
			return fmt.Errorf("NOT reconciled: the proposals and the ERP disagree (mismatches: %d)", len(r.Mismatches))
		}
		return nil
	})
}

func printFindings(cmd *cobra.Command, heading string, findings []evidence.Finding) {
	cmd.Printf("\n%s: %d\n", heading, len(findings))
	for _, f := range findings {
		cmd.Println(" ", f)
	}
}

// erpReader returns a reader for a token's user, or for the service if there is no token, and names it.
func erpReader(ctx context.Context, book *proposal.Book, t *config.Tenant, token string) (*dynamics.Reader, string, error) {
	out, err := app.Connect(book.Config, book.Now)
	if err != nil {
		return nil, "", err
	}
	if token == "" {
		service, err := out.Broker.Service(t)
		if err != nil {
			return nil, "", fmt.Errorf("give --token, since the service cannot be used: %w", err)
		}
		return out.ERPs[t.ID].Reader(service), "the service", nil
	}
	caller, err := out.Providers.Verify(ctx, token)
	if err != nil {
		return nil, "", err
	}
	if caller.Tenant.ID != t.ID {
		return nil, "", fmt.Errorf("the token is of tenant %s, not %s", caller.Tenant.ID, t.ID)
	}
	return out.ERPs[t.ID].Reader(out.Broker.OnBehalfOf(caller)), caller.Principal.Label(), nil
}

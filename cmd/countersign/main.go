// Countersign is an MCP server that lets AI agents read from Dynamics 365 Finance
// and Supply Chain Management, and propose changes for a person to sign.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/proposal"
	"countersign/internal/setup"
)

func main() {
	// The live heap is so small that the collector would run every few hundred
	// calls. Untouched ballast spaces that out, and itself takes little memory. It is
	// in pieces, since Go clears the whole of one that overlaps a used page.
	ballast := make([][]byte, 32)
	for i := range ballast {
		ballast[i] = make([]byte, 256<<10)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	root := &cobra.Command{
		Use:          "countersign",
		Short:        "Agents propose, people sign, Dynamics 365 gets exactly what was signed",
		Version:      app.Version(),
		SilenceUsage: true,
	}
	root.SetErrPrefix("countersign:")
	root.SetOut(os.Stdout)
	root.AddCommand(
		serveCommand(), demoCommand(), callCommand(), askCommand(), versionCommand(),
		initCommand(), loginCommand(), checkCommand(), toolsCommand(), policyCommand(),
		auditCommand(), keyCommand(), passkeyCommand(), freezeCommand(), migrateCommand(), backupCommand(), restoreCommand(),
	)
	err := root.ExecuteContext(ctx)
	runtime.KeepAlive(ballast)
	if err != nil {
		os.Exit(1)
	}
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func required(cmd *cobra.Command, name, usage string) *string {
	value := cmd.Flags().String(name, "", usage)
	cobra.CheckErr(cmd.MarkFlagRequired(name))
	return value
}

// withConfig makes cmd take --config and run with what that file says.
func withConfig(cmd *cobra.Command, run func(*config.Config) error) *cobra.Command {
	path := cmd.Flags().String("config", setup.ConfigFile, "the configuration `file`")
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		cfg, err := config.Load(*path)
		if err != nil {
			return err
		}
		return run(cfg)
	}
	return cmd
}

func tenantOf(cfg *config.Config, name string) (*config.Tenant, error) {
	if t := cfg.Tenants[config.TenantID(name)]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("the configuration has no tenant %q", name)
}

// withTenant makes cmd take --config and --tenant, and run on that tenant's records.
func withTenant(cmd *cobra.Command, run func(*proposal.Book, *config.Tenant) error) *cobra.Command {
	name := required(cmd, "tenant", "the tenant's `name` in the configuration")
	return withConfig(cmd, func(cfg *config.Config) error {
		tenant, err := tenantOf(cfg, *name)
		if err != nil {
			return err
		}
		book, err := app.OpenBook(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		return errors.Join(run(book, tenant), book.DB.Close())
	})
}

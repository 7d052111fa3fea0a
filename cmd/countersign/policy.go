package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/gate"
	"countersign/internal/identity"
	"countersign/internal/money"
)

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain", Short: "Say whether a call would be allowed, by which rule, and who must approve it",
		Example: "  countersign policy explain --tenant acme --app-role clerk --tool propose_purchase_order --amount 12000",
	}
	var q gate.Question
	flags := cmd.Flags()
	tenant, tool := required(cmd, "tenant", "the tenant's `name` in the configuration"), required(cmd, "tool", "the tool's `name`")
	flags.StringVar(&q.Principal.ObjectID, "person", "", "the caller's object `id`")
	flags.StringSliceVar(&q.Principal.AppRoles, "app-role", nil, "an app `role` in the caller's token; the directory is not asked")
	flags.StringSliceVar(&q.Principal.Groups, "group", nil, "a group `id` in the caller's token")
	flags.StringVar(&q.ClientID, "agent", "", "the agent's client `id` (default: the first registered)")
	workload := flags.Bool("workload", false, "the caller is an application, not a person")
	company := flags.String("company", "", "the legal entity's `id` (default: the caller's)")
	amount := flags.String("amount", "", "the `amount` in the company's currency (default: unknown)")
	cmd.MarkFlagsOneRequired("person", "app-role", "group")
	return group("policy", "Ask the policy and the approval rules", withConfig(cmd, func(cfg *config.Config) (err error) {
		if q.Tenant, err = tenantOf(cfg, *tenant); err != nil {
			return err
		}
		q.Tool, q.Company, q.Principal.Kind = strings.ToLower(*tool), config.CompanyID(strings.ToLower(*company)), identity.User
		if *workload {
			q.Principal.Kind = identity.Workload
		}
		if *amount != "" {
			x, err := money.Parse(*amount)
			if err != nil {
				return fmt.Errorf("--amount %w", err)
			}
			q.Amount = new(x.Abs())
		}
		lines, err := app.Explain(cfg, q)
		for _, line := range lines {
			cmd.Printf("%-10s %s\n", line.Label, line.Value)
		}
		return err
	}))
}

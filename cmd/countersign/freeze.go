package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/freeze"
	"countersign/internal/proposal"
)

func freezeCommand() *cobra.Command {
	set := &cobra.Command{Use: "set", Short: "Stop a tenant, or one agent, user or tool in it, on every replica"}
	setTarget, reason := targetFlags(set), required(set, "reason", "why, as `text` for other operators and the audit log")
	lift := &cobra.Command{Use: "lift", Short: "End a freeze; name it as it was set"}
	liftTarget := targetFlags(lift)
	list := &cobra.Command{Use: "list", Short: "List the freezes in force"}
	show := func(cmd *cobra.Command, book *proposal.Book, t *config.Tenant, err error) error {
		if err != nil {
			return err
		}
		freezes, err := book.Freezes.List(cmd.Context(), t.ID)
		for _, f := range freezes {
			cmd.Printf("Frozen: %s, since %s by %s: %q\n", f.Target, f.Since.Format(time.RFC3339), f.By, f.Reason)
		}
		if len(freezes) == 0 && err == nil {
			cmd.Println("Nothing is frozen.")
		}
		return err
	}
	return group("freeze", "Stop calls and sending at once",
		withTenant(set, func(book *proposal.Book, t *config.Tenant) error {
			target := setTarget()
			if boxes, err := app.Toolboxes(book.Config); err == nil && target.Scope == freeze.Tool && !slices.Contains(boxes[t.ID].Freezable(), strings.ToLower(target.Value)) {
				return fmt.Errorf("there is no tool %q that reaches the ERP, so nothing was frozen", target.Value)
			}
			return show(set, book, t, book.Freezes.Set(set.Context(), t.ID, freeze.Operator{Name: commandUser()}, target, *reason))
		}),
		withTenant(lift, func(book *proposal.Book, t *config.Tenant) error {
			return show(lift, book, t, book.Freezes.Lift(lift.Context(), t.ID, freeze.Operator{Name: commandUser()}, liftTarget()))
		}),
		withTenant(list, func(book *proposal.Book, t *config.Tenant) error { return show(list, book, t, nil) }),
	)
}

func targetFlags(cmd *cobra.Command) func() freeze.Target {
	flags := cmd.Flags()
	flags.String(string(freeze.Agent), "", "only the agent with this client `id`")
	flags.String(string(freeze.User), "", "only the person or workload with this object `id`")
	flags.String(string(freeze.Tool), "", "only the tool with this `name`")
	cmd.MarkFlagsMutuallyExclusive(string(freeze.Agent), string(freeze.User), string(freeze.Tool))
	writesOnly := flags.Bool("writes-only", false, "let reads go on")
	return func() freeze.Target {
		for _, scope := range []freeze.Scope{freeze.Agent, freeze.User, freeze.Tool} {
			if flag := flags.Lookup(string(scope)); flag.Changed {
				return freeze.Target{Scope: scope, Value: flag.Value.String(), WritesOnly: *writesOnly}
			}
		}
		return freeze.Target{Scope: freeze.Tenant, WritesOnly: *writesOnly}
	}
}

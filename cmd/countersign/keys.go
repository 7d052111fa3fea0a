package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"countersign/internal/config"
	"countersign/internal/keyring"
)

func keyCommand() *cobra.Command {
	create := &cobra.Command{Use: "new", Short: "Create the key file that the configuration names"}
	return group("key", "Manage the server's signing key", withConfig(create, func(cfg *config.Config) error {
		if err := keyring.Create(cfg.KeyFile); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s already exists, and was left as it is; `countersign key add` begins a rotation", cfg.KeyFile)
		} else if err != nil {
			return err
		}
		create.Printf("Wrote %s. Back it up apart from the database: without it the audit log cannot be extended.\n", cfg.KeyFile)
		return nil
	}), keyAddCommand(), keyPromoteCommand())
}

func keyAddCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "add", Short: "Begin a rotation: add a key that does not sign yet, and print its id"}
	return withConfig(cmd, func(cfg *config.Config) error {
		id, err := keyring.Add(cfg.KeyFile)
		if err != nil {
			return err
		}
		cmd.Println(id)
		cmd.PrintErrf("Back up %s, give it to every replica, and see each one reload it. Only then run `countersign key promote %s`.\n", cfg.KeyFile, id)
		return nil
	})
}

func keyPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "promote ID", Short: "End a rotation: sign with a key that every replica already holds", Args: cobra.ExactArgs(1)}
	return withConfig(cmd, func(cfg *config.Config) error {
		if err := keyring.Promote(cfg.KeyFile, cmd.Flags().Arg(0)); err != nil {
			return err
		}
		cmd.Printf("Each replica signs with that key once it has reloaded %s. Give auditors what `countersign audit key` now prints.\n", cfg.KeyFile)
		return nil
	})
}

package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"countersign/internal/config"
	"countersign/internal/freeze"
	"countersign/internal/passkey"
	"countersign/internal/proposal"
)

func passkeyCommand() *cobra.Command {
	return group("passkey", "Manage approvers' passkeys", passkeyCodeCommand(), passkeyListCommand(), passkeyRevokeCommand())
}

func passkeyCodeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "code", Short: "Issue the one-time code with which a person enrols their first passkey"}
	person := required(cmd, "person", "the person's object `id`, as their Passkeys page shows it")
	return withTenant(cmd, func(book *proposal.Book, t *config.Tenant) error {
		if !freeze.CouldBeObjectID(t, *person) {
			return errors.New("no code was issued: a person is named by object id, not by name or address; their Passkeys page shows it")
		}
		text, expires, err := book.Passkeys.IssueCode(cmd.Context(), t, *person)
		if err != nil {
			return err
		}
		cmd.Println(text)
		cmd.PrintErrf("It works once, for that person only, until %s. Hand it over in a way that tells you who they are.\n", expires.Format(time.RFC3339))
		cmd.PrintErrln("It admits a first passkey only. Any later one waits until a passkey confirms it in the console.")
		return nil
	})
}

func passkeyListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List everyone's passkeys"}
	return withTenant(cmd, func(book *proposal.Book, t *config.Tenant) error {
		keys, err := book.Passkeys.History(cmd.Context(), t.ID, passkey.Everyone)
		for _, k := range keys {
			cmd.Printf("%-8s  %s  %s\n", k.Standing, k.CreatedAt.Format(time.DateOnly), k)
		}
		if len(keys) == 0 && err == nil {
			cmd.Println("Nobody has a passkey.")
		}
		return err
	})
}

func passkeyRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke", Short: "Revoke passkeys for good, and stop what they signed that has not been sent"}
	key := cmd.Flags().String("key", "", "the one with this `fingerprint`")
	person := cmd.Flags().String("person", "", "all of those of the person with this object `id`")
	cmd.MarkFlagsOneRequired("key", "person")
	cmd.MarkFlagsMutuallyExclusive("key", "person")
	return withTenant(cmd, func(book *proposal.Book, t *config.Tenant) error {
		keys, err := book.Passkeys.History(cmd.Context(), t.ID, passkey.Everyone)
		keys = slices.DeleteFunc(keys, func(k passkey.Key) bool {
			return k.Standing == passkey.Revoked || !strings.EqualFold(k.Fingerprint(), *key) && !passkey.SameObject(t, *person, k.ObjectID)
		})
		if len(keys) == 0 {
			return cmp.Or(err, errors.New("no passkey that is still in use matches, so nothing was revoked; see `countersign passkey list`"))
		}
		// Newest first: a waiting key must not be confirmed by one that is about to go.
		for _, k := range slices.Backward(keys) {
			if err := book.Passkeys.Revoke(cmd.Context(), t.ID, passkey.Actor{Name: commandUser(), Operates: true}, k.Fingerprint()); err != nil {
				return err
			}
			cmd.Printf("Revoked %s\n", k)
		}
		return nil
	})
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"countersign/internal/audit"
	"countersign/internal/config"
	"countersign/internal/evidence"
	"countersign/internal/keyring"
)

func auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "verify FILE", Short: "Verify an export or an evidence pack offline; - is standard input", Args: cobra.ExactArgs(1)}
	key := required(cmd, "key", "the verifier `key` from \"audit key\", or a file that holds it")
	checkpoints := checkpointFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys, err := verifierKeys(*key)
		if err != nil {
			return err
		}
		earlier, err := checkpoints(keys)
		if err != nil {
			return fmt.Errorf("NOT verified: %w", err)
		}
		var size int64
		if info, err := os.Stat(args[0]); err == nil {
			size = info.Size()
		}
		bar := progress("Verifying", size)
		report, err := fromFile(cmd, args[0], func(r io.Reader) (evidence.Report, error) {
			return evidence.Verify(io.TeeReader(r, byteCounter{bar}), keys, earlier)
		})
		if err := errors.Join(err, bar.Finish()); err != nil {
			return fmt.Errorf("NOT verified: %w", err)
		}
		cmd.Println(strings.Join(report.Explain(), "\n"))
		return nil
	}
	return cmd
}

// checkpointFlag adds --checkpoint, and returns the function that reads what it names.
func checkpointFlag(cmd *cobra.Command) func(keyring.Public) ([]audit.Checkpoint, error) {
	path := cmd.Flags().String("checkpoint", "", "a `file` with an earlier export, its last line or a published checkpoint; or a tenant's folder of those published")
	return func(keys keyring.Public) (all []audit.Checkpoint, _ error) {
		if *path == "" {
			return nil, nil
		}
		paths := []string{*path}
		if info, err := os.Stat(*path); err == nil && info.IsDir() {
			if paths, err = evidence.Published(*path); len(paths) == 0 {
				return nil, errors.Join(fmt.Errorf("%s holds no checkpoint; each tenant has a folder of its own", *path), err)
			}
		}
		for _, path := range paths {
			c, err := fromFile(cmd, path, func(r io.Reader) (audit.Checkpoint, error) { return audit.ReadCheckpoint(r, keys) })
			if err != nil {
				return nil, err
			}
			all = append(all, c)
		}
		return all, nil
	}
}

func verifierKeys(keyOrPath string) (keyring.Public, error) {
	if strings.HasPrefix(strings.TrimSpace(keyOrPath), keyring.Name+"+") {
		return keyring.ParsePublic(keyOrPath)
	}
	text, err := config.ReadText(keyOrPath)
	if err != nil {
		return keyring.Public{}, fmt.Errorf("--key is neither a verifier key nor a file: %w", err)
	}
	return keyring.ParsePublic(text)
}

// fromFile calls read on a file, or on standard input for "-".
func fromFile[T any](cmd *cobra.Command, path string, read func(io.Reader) (T, error)) (result T, err error) {
	if path == "-" {
		return read(cmd.InOrStdin())
	}
	f, err := os.Open(path)
	if err != nil {
		return result, err
	}
	if result, err = read(f); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return result, errors.Join(err, f.Close())
}

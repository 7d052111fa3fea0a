package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"countersign/internal/app"
	"countersign/internal/config"
	"countersign/internal/declared"
	"countersign/internal/setup"
	"countersign/internal/tool"
)

func toolsCommand() *cobra.Command {
	return group("tools", "Draft and check declared tools", toolsNewCommand(), toolsLintCommand())
}

func toolsNewCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "new ENTITY_SET", Short: "Print a declaration drafted from the ERP's metadata", Args: cobra.ExactArgs(1)}
	flags := cmd.Flags()
	var o declared.Outline
	flags.StringVar(&o.Target, "target", "lookup", "lookup, search, create or update")
	flags.StringVar(&o.Area, "area", "custom", "the middle `word` of the tool's scope")
	flags.StringSliceVar(&o.Properties, "properties", nil, "the `names` to return or write (default: the first few)")
	saved := flags.String("metadata", "", "a saved $metadata `file`")
	tenant := flags.String("tenant", "", "download the metadata of the tenant with this `name`")
	path := flags.String("config", setup.ConfigFile, "the configuration `file`, for --tenant")
	cmd.MarkFlagsOneRequired("metadata", "tenant")
	cmd.MarkFlagsMutuallyExclusive("metadata", "tenant")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var f *os.File
		if *tenant == "" {
			f, err = os.Open(*saved)
		} else if f, err = os.CreateTemp("", "countersign-metadata"); err == nil {
			defer func() { err = errors.Join(err, os.Remove(f.Name())) }()
		}
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		if *tenant != "" {
			if err := downloadMetadata(cmd.Context(), *path, *tenant, f); err != nil {
				return fmt.Errorf("download the metadata, or save it and pass --metadata: %w", err)
			}
		}
		o.Set = args[0]
		draft, err := declared.Draft(f, o)
		cmd.Print(draft)
		return err
	}
	return cmd
}

func downloadMetadata(ctx context.Context, path, tenant string, w io.Writer) error {
	cfg, err := config.Load(path)
	if err != nil {
		return err
	}
	t, err := tenantOf(cfg, tenant)
	if err != nil {
		return err
	}
	out, err := app.Connect(cfg, time.Now)
	if err != nil {
		return err
	}
	service, err := out.Broker.Service(t)
	if err != nil {
		return err
	}
	return out.ERPs[t.ID].Reader(service).Metadata(ctx, w)
}

func toolsLintCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "lint [FILE...]", Short: "Check tool files alone, or else every tenant's against the configuration", Args: cobra.ArbitraryArgs}
	describe := func(t *tool.Tool) string {
		return fmt.Sprintf("%s, version %s: %s, with the scope %s", t.Name, t.Version, t.Effect, t.Scope())
	}
	configured := withConfig(cmd, func(cfg *config.Config) error {
		if _, err := app.Toolboxes(cfg); err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(cfg.Tenants)) {
			tools, err := declared.Load(cfg.Tenants[id])
			if err != nil {
				return err
			}
			cmd.Printf("Declared tools of %s: %d\n", id, len(tools))
			for _, t := range tools {
				if cmd.Print("  ", describe(t)); t.Plan != nil && !slices.Contains(cfg.Tenants[id].WriteTools, t.Name) {
					cmd.Print("; off until it is named in write_tools")
				}
				cmd.Println()
			}
		}
		return nil
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		switch {
		case len(files) == 0:
			return configured(cmd, files)
		case cmd.Flags().Changed("config"):
			return errors.New("give files or --config, not both: a configuration names its own tool_files")
		}
		tools, err := declared.LoadFiles(nil, files)
		for _, t := range tools {
			cmd.Println(describe(t))
		}
		return err
	}
	return cmd
}

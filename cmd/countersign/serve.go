package main

import (
	"errors"
	"log/slog"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"countersign/internal/app"
	"countersign/internal/config"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve", Short: "Run the server"}
	return withConfig(cmd, func(cfg *config.Config) error {
		ctx, logger := cmd.Context(), slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
		a, err := app.Open(ctx, cfg, app.Options{Logger: logger, Now: time.Now, Reload: reloader(cfg)})
		if err != nil {
			return err
		}
		ln, err := app.Listen(ctx, cfg, logger)
		if err == nil {
			logger.Info("serving", "environment", cfg.Environment, "listen", ln.Addr().String(), "mcp_url", cfg.MCPURL(), "version", app.Version())
			err = a.Serve(ctx, ln)
		}
		return errors.Join(err, a.Close())
	})
}

// reloader reads the configuration again, and refuses what the listener could not follow.
func reloader(first *config.Config) func() (*config.Config, error) {
	return func() (*config.Config, error) {
		cfg, err := config.Load(first.Path)
		if err == nil && !reflect.DeepEqual(cfg.TLS, first.TLS) {
			return nil, errors.New("tls changes only with a restart; a renewed certificate in the same files needs none")
		}
		return cfg, err
	}
}

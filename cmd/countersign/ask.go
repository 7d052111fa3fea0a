package main

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"countersign/internal/agent"
	"countersign/internal/agent/ask"
	"countersign/internal/app"
	"countersign/internal/telemetry"
)

func askCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "ask QUESTION", Short: "Let a language model answer a question with Countersign's tools", Args: cobra.ExactArgs(1),
		Long: "Let a language model answer a question with Countersign's tools, as you.\n\n" +
			"The question and the tools' results go to the model's endpoint. Its key is read from $OPENAI_API_KEY.",
		Example: `  countersign ask "Has SO-1001 shipped?" --url URL --model DEPLOYMENT --model-url https://RESOURCE.openai.azure.com/openai/v1`,
	}
	url := required(cmd, "url", "the MCP endpoint's `URL`")
	tokenFlag := cmd.Flags().String("token", "", tokenUsage)
	name := required(cmd, "model", "the model's `name`, or on Azure its deployment's")
	modelURL := cmd.Flags().String("model-url", "", "the OpenAI-compatible endpoint's base `URL` (default $OPENAI_BASE_URL)")
	steps := cmd.Flags().Int("steps", 8, "how often the model may be asked")
	cacheURL := cmd.Flags().String("cache", "", "the `URL` of a Redis to keep the model's replies in (default $COUNTERSIGN_CACHE)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		endpoint := cmp.Or(*modelURL, os.Getenv("OPENAI_BASE_URL"))
		switch {
		case endpoint == "":
			return errors.New("name the model's endpoint with --model-url or $OPENAI_BASE_URL; there is no default, since ERP data is sent to it")
		case strings.TrimSpace(args[0]) == "":
			return errors.New("the question is empty")
		case *steps < 1:
			return errors.New("--steps must be at least 1")
		}
		model, err := ask.NewModel(endpoint, os.Getenv("OPENAI_API_KEY"), *name)
		if err != nil {
			return err
		}
		token, err := userToken(cmd, *url, *tokenFlag)
		if err != nil {
			return err
		}
		if address := cmp.Or(*cacheURL, os.Getenv("COUNTERSIGN_CACHE")); address != "" {
			if model.Cache, err = ask.NewCache(address, token, cmd.ErrOrStderr()); err != nil {
				return err
			}
			defer model.Cache.Close()
		}
		t, err := telemetry.Start(cmd.Context(), telemetry.Options{
			Service: "countersign-ask", Version: app.Version(), Logger: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
		})
		if err != nil {
			return err
		}
		defer t.Close()
		a := ask.Agent{Server: agent.Client{URL: *url, Token: token}, Model: model, Steps: *steps, Now: time.Now, Out: cmd.OutOrStdout(), Progress: cmd.ErrOrStderr()}
		return a.Ask(t.In(cmd.Context()), args[0])
	}
	return cmd
}

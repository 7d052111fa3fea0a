package main

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"countersign/internal/app"
	"countersign/internal/catalog"
	"countersign/internal/config"
	"countersign/internal/setup"
	"countersign/internal/tool"
)

const (
	tokenUsage = "the bearer `token` (default: $COUNTERSIGN_TOKEN, then the saved login)"
	// writesNothing annotates a command that must leave even the saved login as it is.
	writesNothing = "writes-nothing"
	loginTimeout  = 30 * time.Second
)

// givenToken returns the flag's token, or else the environment's, or nothing.
func givenToken(flagValue string) string {
	return strings.TrimSpace(cmp.Or(flagValue, os.Getenv("COUNTERSIGN_TOKEN")))
}

// userToken returns the token for the MCP endpoint at url: the flag's, then the
// environment's, then the saved login's. With none it fails with [setup.ErrNoLogin].
func userToken(cmd *cobra.Command, url, flagValue string) (string, error) {
	if token := givenToken(flagValue); token != "" {
		return token, nil
	}
	session, err := setup.Saved(strings.TrimRight(url, "/"))
	if err != nil {
		return "", err
	}
	if session.Expired(time.Now()) {
		if cmd.Annotations[writesNothing] != "" { // A provider may spend the refresh token, so its successor would have to be saved.
			return "", errors.New("the saved login has expired, and this command does not renew it; run `countersign login` again")
		}
		err = session.Renew(cmd.Context(), &http.Client{Timeout: loginTimeout})
	}
	return session.AccessToken, err
}

func loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "login", Short: "Sign in through the browser, for call, ask and check", Args: cobra.NoArgs,
		Example: "  countersign login --url https://countersign.example.com/mcp --client-id ID\n  countersign login --config countersign.yaml --propose",
	}
	var login setup.Login
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&login.URL, "url", "", "a running server's MCP `URL`, which says where to sign in")
	path := flags.String("config", setup.ConfigFile, "without --url, the configuration `file`; the server need not be running")
	tenant := flags.String("tenant", "", "the tenant's `name`, if the configuration has several")
	flags.StringVar(&login.ClientID, "client-id", "", "a registered agent's client `id` (default: the last used with --url, or the configuration's first)")
	flags.StringVar(&login.AuthorizationServer, "authorization-server", "", "the `URL` to sign in at, if the server advertises several")
	propose := flags.Bool("propose", false, "ask for the scopes that propose, beside those that read")
	flags.StringSliceVar(&login.Scopes, "scope", nil, "a further `scope`, such as erp.ledger.propose")
	flags.StringVar(&login.User, "user", "", "the `account` to suggest")
	flags.IntVar(&login.Port, "port", 0, "the `port` of the redirect to localhost (default: any)")
	noBrowser := flags.Bool("no-browser", false, "only print the link")
	cmd.MarkFlagsMutuallyExclusive("url", "config")
	cmd.MarkFlagsMutuallyExclusive("url", "tenant")
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		client, tools := &http.Client{Timeout: loginTimeout}, catalog.ERPTools()
		if login.URL != "" {
			err = discoverLogin(cmd, &login, client)
		} else {
			tools, err = configureLogin(&login, client, *path, *tenant)
		}
		if err != nil {
			return err
		}
		login.Scopes = append(login.Scopes, setup.Scopes(slices.DeleteFunc(tools, func(t *tool.Tool) bool { return t.Plan != nil && !*propose }))...)
		session, err := login.Run(cmd.Context(), client, func(link string) {
			cmd.PrintErrf("Sign in with a browser on this machine:\n%s\n", link)
			if !*noBrowser {
				browse(link)
			}
		})
		if err != nil {
			return err
		}
		file, err := session.Save()
		if err == nil {
			cmd.Printf("Signed in to %s. To sign out, delete %s.\n", login.URL, file)
		}
		return err
	}
	return cmd
}

func discoverLogin(cmd *cobra.Command, login *setup.Login, client *http.Client) error {
	login.URL = strings.TrimRight(login.URL, "/")
	if last, err := setup.Saved(login.URL); err == nil {
		login.ClientID = cmp.Or(login.ClientID, last.ClientID)
	}
	if login.ClientID == "" {
		return errors.New("the first login to a server needs --client-id; its operator finds one under agents in the configuration")
	}
	return login.Discover(cmd.Context(), client)
}

// configureLogin sets login and client up from a configuration, and returns the tenant's tools.
func configureLogin(login *setup.Login, client *http.Client, path, tenant string) (tools []*tool.Tool, err error) {
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	if tenant == "" && len(cfg.Tenants) > 1 {
		return nil, errors.New("the configuration has several tenants; choose one with --tenant")
	}
	t, err := tenantOf(cfg, cmp.Or(tenant, string(slices.Collect(maps.Keys(cfg.Tenants))[0])))
	if err != nil {
		return nil, err
	}
	login.Configure(cfg, t)
	if client.Transport, err = app.Transport(cfg); err != nil {
		return nil, err
	}
	boxes, err := app.Toolboxes(cfg)
	for _, offer := range boxes[t.ID] {
		tools = append(tools, offer.Tool)
	}
	return tools, err
}

// browse asks the desktop to open a link. Where it cannot, the printed link serves.
func browse(link string) {
	opener := []string{"xdg-open"}
	switch runtime.GOOS {
	case "darwin":
		opener = []string{"open"}
	case "windows":
		opener = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	_ = exec.Command(opener[0], append(opener[1:], link)...).Start() //nolint:gosec // No shell is involved, and discovery admits only https and loopback.
}

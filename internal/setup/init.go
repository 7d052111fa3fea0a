// Package setup gets a new installation going: it writes the first files, and
// signs the operator in through the browser.
//
// Nothing here runs in the server. [Init] reaches no network and replaces no
// file. A [Login] is a public OAuth client with PKCE, as any agent's host is, so
// its token has no more power than an agent's and can approve nothing.
package setup

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"countersign/internal/catalog"
	"countersign/internal/config"
	"countersign/internal/keyring"
	"countersign/internal/policy"
	"countersign/internal/tool"
)

// The files that [Init] writes, beside the manifests.
const (
	ConfigFile = "countersign.yaml"
	keyFile    = "countersign.key"
)

// Answers are what [Init] is told. Whatever is empty and has no default is
// written as a [config.Placeholder].
type Answers struct {
	Provider                       string
	Environment, PublicURL, Listen string
	TLSCertificate, TLSKey         string
	Tenant, TenantID               string
	// Authority is Entra's root. Issuer, Audience and ERPTenantID are for another provider.
	Authority, Issuer, Audience, ERPTenantID string
	ERPURL                                   string
	// Companies gives each legal entity's currency.
	Companies map[string]string
	// Operator is the first operator's object id.
	Operator                                           string
	APIClient, ConsoleClient, CLIClient, ServiceClient string
}

// IsEntra reports whether people sign in through Entra.
func (a Answers) IsEntra() bool { return a.Provider == string(config.Entra) }

func (a *Answers) complete() error {
	a.Provider = strings.ToLower(a.Provider)
	switch {
	case !a.IsEntra() && a.Provider != string(config.OIDC):
		return fmt.Errorf("--provider must be entra or oidc, not %q", a.Provider)
	case a.IsEntra() && a.Issuer+a.Audience+a.ERPTenantID != "":
		return errors.New("--issuer, --audience and --erp-tenant-id are for --provider oidc; Entra's follow from --tenant-id and --api-client-id")
	}
	open := func(value *string, what string) { *value = cmp.Or(*value, config.Placeholder+"-"+what) }
	address := func(value *string, what string) {
		*value = cmp.Or(*value, "https://"+config.Placeholder+"-"+what+".invalid")
	}
	open(&a.TenantID, "tenant-id")
	open(&a.Operator, "operator-object-id")
	open(&a.APIClient, "api-client-id")
	open(&a.ConsoleClient, "console-client-id")
	open(&a.CLIClient, "cli-client-id")
	address(&a.PublicURL, "countersign")
	address(&a.ERPURL, "erp")
	a.Authority = strings.TrimRight(a.Authority, "/")
	if a.IsEntra() {
		a.Issuer, a.Audience, a.ERPTenantID = a.Authority+"/"+a.TenantID+"/v2.0", a.APIClient, a.TenantID
	} else {
		address(&a.Issuer, "issuer")
		open(&a.Audience, "audience")
		open(&a.ERPTenantID, "erp-tenant-id")
		open(&a.ServiceClient, "service-client-id")
	}
	if len(a.Companies) == 0 {
		a.Companies = map[string]string{config.Placeholder: "USD"}
	}
	return nil
}

//go:embed countersign.yaml.tmpl
var configText string

var configTemplate = template.Must(template.New(ConfigFile).Funcs(template.FuncMap{
	"quote": strconv.Quote,
	"list": func(items []string) string {
		quoted := make([]string, len(items))
		for i, item := range items {
			quoted[i] = strconv.Quote(item)
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	},
}).Parse(configText))

// Init writes a new installation's files into dir, and returns their paths. If
// any of them exists, or the answers would not load, it writes nothing.
func Init(dir string, a Answers) ([]string, error) {
	files, err := render(a)
	if err != nil {
		return nil, err
	}
	names := append(slices.Sorted(maps.Keys(files)), keyFile)
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
		if _, err := os.Lstat(paths[i]); !errors.Is(err, fs.ErrNotExist) {
			return nil, cmp.Or(err, fmt.Errorf("%s exists, and init replaces nothing; choose another folder with --dir", paths[i]))
		}
	}
	for i, name := range names[:len(files)] {
		if err := create(paths[i], files[name]); err != nil {
			return nil, err
		}
	}
	return paths, keyring.Create(filepath.Join(dir, keyFile))
}

func render(a Answers) (map[string][]byte, error) {
	if err := a.complete(); err != nil {
		return nil, err
	}
	tools := catalog.ERPTools()
	var text bytes.Buffer
	err := configTemplate.Execute(&text, struct {
		Answers
		CompanyIDs []string
		Roles      []role
		Tools      []*tool.Tool
	}{a, slices.Sorted(maps.Keys(a.Companies)), roles, tools})
	if err != nil {
		return nil, err
	}
	cfg, err := config.Parse(ConfigFile, text.String())
	if err != nil {
		return nil, fmt.Errorf("nothing was written, because these flags give a configuration that does not load:\n%w", err)
	}
	files, err := manifests(cfg, a, Scopes(tools))
	if err != nil {
		return nil, err
	}
	files[ConfigFile], files["policy.cedar"] = text.Bytes(), []byte(policy.Shipped())
	files["countersign.schema.json"], err = config.Schema()
	return files, err
}

// Scopes returns the short names of the scopes that tools need, sorted.
func Scopes(tools []*tool.Tool) (scopes []string) {
	for _, t := range tools {
		if !t.Local {
			scopes = append(scopes, t.Scope())
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

func create(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644) //nolint:gosec // It holds no secret, and the server's account must read it.
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}

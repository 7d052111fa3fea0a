package demo

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	_ "embed" // The configuration's template.
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"countersign/internal/agent"
	"countersign/internal/config"
)

//go:embed countersign.yaml.tmpl
var configTemplate string

// Info is the content of demo.json: what a script needs to use a running demo.
type Info struct {
	MCPURL     string `json:"mcp_url"`
	ConsoleURL string `json:"console_url"`
	// ClientID is the public OAuth client with which an agent may sign in.
	ClientID string `json:"client_id"`
	// Scopes are those that the tools needed when the tokens were issued.
	Scopes   []string                       `json:"scopes"`
	IssuedAt time.Time                      `json:"issued_at"`
	Tenants  map[config.TenantID]TenantInfo `json:"tenants"`
}

// TenantInfo is one tenant's part of [Info].
type TenantInfo struct {
	ERPURL   string            `json:"erp_url"`
	ERPToken string            `json:"erp_token"`
	Tokens   map[string]string `json:"tokens"`
}

// Agent returns an MCP client that acts for a persona.
func (i Info) Agent(tenant config.TenantID, persona string) agent.Client {
	return agent.Client{URL: i.MCPURL, Token: i.Tenants[tenant].Tokens[persona]}
}

// Folder is where a demo keeps its data.
type Folder string

// Path returns the path of a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

const (
	infoFile = "demo.json"
	// ConfigFile is the configuration that the other commands accept.
	ConfigFile = "countersign.yaml"
)

// Info reads demo.json.
func (f Folder) Info() (info Info, err error) {
	text, err := os.ReadFile(f.Path(infoFile))
	if err != nil {
		return info, fmt.Errorf("no demo has run in %s; start one with `countersign demo`: %w", f, err)
	}
	return info, json.Unmarshal(text, &info)
}

func (f Folder) writeInfo(info Info) error {
	text, err := json.Marshal(info, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return f.write(infoFile, append(text, '\n'))
}

// write replaces a file in one step, since scripts watch for these files.
func (f Folder) write(name string, content []byte) error {
	if err := os.WriteFile(f.Path(name+".new"), content, 0o600); err != nil {
		return err
	}
	return os.Rename(f.Path(name+".new"), f.Path(name))
}

// keep returns a file's content, after creating it if this is the first start.
func (f Folder) keep(name string, create func() ([]byte, error)) ([]byte, error) {
	content, err := os.ReadFile(f.Path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	if content, err = create(); err != nil {
		return nil, err
	}
	return content, f.write(name, content)
}

func (f Folder) secret(name string) (string, error) {
	text, err := f.keep(name+".secret", func() ([]byte, error) { return []byte(rand.Text()), nil })
	return string(text), err
}

func (f Folder) entraKey() (*rsa.PrivateKey, error) {
	der, err := f.keep("entra.key", func() ([]byte, error) {
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			return nil, err
		}
		return x509.MarshalPKCS1PrivateKey(key), nil
	})
	if err != nil {
		return nil, err
	}
	return x509.ParsePKCS1PrivateKey(der)
}

type configValues struct {
	Listen, URL, Database string
	Organisations         []Organisation
	Personas              []persona
	WriteTools            []string
	Clients               struct{ API, Console, Service, Agent, Workload string }
}

// config writes the demo's configuration, and reads it as `serve` would.
func (f Folder) config(v configValues) (*config.Config, error) {
	const mark = "# Written by `countersign demo`"
	if old, err := os.ReadFile(f.Path(ConfigFile)); err == nil && !bytes.HasPrefix(old, []byte(mark)) {
		return nil, fmt.Errorf("%s is not a demo's, and would be overwritten; give the demo a folder of its own", f.Path(ConfigFile))
	}
	v.Organisations, v.Personas = Organisations, personas
	v.Clients.API, v.Clients.Console, v.Clients.Service, v.Clients.Agent, v.Clients.Workload = apiClient, ConsoleClient, serviceClient, AgentClient, WorkloadClient
	var text bytes.Buffer
	t := template.Must(template.New("").Funcs(template.FuncMap{"quote": strconv.Quote, "join": strings.Join}).Parse(configTemplate))
	if err := errors.Join(t.Execute(&text, v), f.write(ConfigFile, text.Bytes())); err != nil {
		return nil, err
	}
	return config.Load(f.Path(ConfigFile))
}

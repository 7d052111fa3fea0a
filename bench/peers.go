package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// peer is a server with no governance. It takes its address as its last
// argument, and ERP_ORDER_URL and ERP_TOKEN from the environment.
type peer struct {
	name     string
	protocol protocol
	// script is a file in peers/typescript. Without it, mode is the argument of peers/go.
	script, mode string
}

var peers = []peer{
	{name: "typescript", protocol: mcp2025, script: "express.js"},
	{name: "typescript_tuned", protocol: mcp2025, script: "tuned.js"},
	{name: "go_sdk", protocol: mcp2025, mode: "sdk"},
	{name: "go_sdk_2026", protocol: mcp2026, mode: "sdk"},
	{name: "go_sdk_sessions", protocol: mcp2025, mode: withSessions},
	{name: "floor", protocol: plainHTTP, mode: "floor"},
}

// withSessions is the mode of the Go peer that keeps a session for each user.
const withSessions = "sessions"

const typescriptDir = "bench/peers/typescript"

func peerNames() (names []string) {
	for _, p := range peers {
		names = append(names, p.name)
	}
	return names
}

func choosePeers(names []string) ([]peer, error) {
	for _, name := range names {
		if !slices.Contains(peerNames(), name) {
			return nil, fmt.Errorf("there is no peer %q; choose from %s", name, strings.Join(peerNames(), ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(peers), func(p peer) bool { return !slices.Contains(names, p.name) }), nil
}

// rival is the revision that Countersign speaks when it is compared with p.
func (p peer) rival() protocol {
	if p.protocol == plainHTTP {
		return mcp2025
	}
	return p.protocol
}

// missing says why p cannot run on this machine, if it cannot.
func (l *lab) missing(p peer) string {
	if p.script == "" {
		return ""
	}
	if _, err := exec.LookPath("node"); err != nil {
		return "Node is not installed"
	}
	if _, err := os.Stat(filepath.Join(l.module, typescriptDir, "node_modules/@modelcontextprotocol/sdk")); err != nil {
		return "its packages are missing; run `npm ci --prefix " + typescriptDir + "`"
	}
	return ""
}

func (l *lab) startPeer(ctx context.Context, p peer) (*process, error) {
	addr, err := freeAddress(ctx)
	if err != nil {
		return nil, err
	}
	env := []string{"ERP_ORDER_URL=" + l.erpURL() + orderQuery, "ERP_TOKEN=" + l.entra.sharedToken, "NODE_ENV=production"}
	if p.script != "" {
		return l.start(ctx, addr, env, "node", filepath.Join(l.module, typescriptDir, p.script), addr)
	}
	binary, err := l.build(ctx, "./bench/peers/go")
	if err != nil {
		return nil, err
	}
	return l.start(ctx, addr, env, binary, p.mode, addr)
}

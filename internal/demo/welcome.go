package demo

import (
	"cmp"
	"fmt"
)

// Welcome returns what a person needs in order to try the demo.
func (d *Demo) Welcome() string {
	return fmt.Sprintf(`Countersign is running against a simulated Dynamics 365 and Entra. Ctrl-C stops it.

  Approve a waiting order   %[1]s
                            (sign in as Morgan Manager)
  Console                   %[2]s
  Tokens for each persona   %[3]s

Connect an agent, and sign in as Cleo Clerk when it asks:

  Claude Code
    claude mcp add --transport http --client-id %[5]s --callback-port 8766 countersign %[4]s

  VS Code, in .vscode/mcp.json
    {"servers": {"countersign": {"type": "http", "url": "%[4]s", "oauth": {"clientId": "%[5]s"}}}}

Or use Cleo Clerk's token, which lasts a day:

    export COUNTERSIGN_TOKEN=%[6]s

  MCP Inspector
    npx @modelcontextprotocol/inspector --cli %[4]s --transport http --header "Authorization: Bearer $COUNTERSIGN_TOKEN" --method tools/list

  This binary
    countersign call get_sales_order_status --url %[4]s order_number=SO-1001

A bank change needs both approvers, and then bars them from that vendor's documents for 10 minutes.
Try it on V-1002, so that orders to V-1001 can still be signed.
`, cmp.Or(d.Waiting, d.Info.ConsoleURL+"/acme/inbox"), d.Info.ConsoleURL, d.opts.Folder.Path(infoFile), d.Info.MCPURL, AgentClient, d.Info.Tenants["acme"].Tokens["clerk"])
}

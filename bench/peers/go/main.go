// This program is the benchmark's Go peers, which check no token, apply no
// policy and keep no record. "sdk ADDRESS" is a typed tool on the official MCP
// SDK, "sessions ADDRESS" is the same with no option set at all, and "floor
// ADDRESS" is the same function on bare net/http.
package main

import (
	"context"
	"encoding/json"
	"log"
	"net/http"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	handlers := map[string]http.Handler{
		"sdk":      sdk(&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}), // Revision 2026-07-28 needs Stateless.
		"sessions": sdk(nil),
		"floor":    http.HandlerFunc(floor),
	}
	if len(os.Args) != 3 || handlers[os.Args[1]] == nil {
		log.Fatal("the arguments are sdk, sessions or floor, and an address")
	}
	log.Fatal(http.ListenAndServe(os.Args[2], handlers[os.Args[1]])) //nolint:gosec // As in the SDK's guide, and on loopback.
}

func sdk(options *mcp.StreamableHTTPOptions) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "peer", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "get_sales_order_status", Description: "Get a sales order's status, customer, dates, total and lines."},
		func(ctx context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, orderStatus, error) {
			status, err := readOrder(ctx, in)
			return nil, status, err
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
}

func floor(w http.ResponseWriter, r *http.Request) {
	var in arguments
	if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	status, err := readOrder(r.Context(), in)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(status) // The client has gone.
}

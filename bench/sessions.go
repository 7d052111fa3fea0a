package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// openSessions makes the handshake for each user, and has their calls name their session.
func (l *load) openSessions(ctx context.Context) error {
	opening := l.openings[0]
	l.openings = nil
	for range userCount {
		id, err := l.post(ctx, "", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"`+string(mcp2025)+
			`","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
		if err == nil {
			_, err = l.post(ctx, id, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		}
		if err != nil {
			return fmt.Errorf("open a session: %w", err)
		}
		l.openings = append(l.openings, fmt.Appendf(nil, "%sMcp-Session-Id: %s\r\n", opening, id))
	}
	return nil
}

// post sends a message in a session, and returns the session that the answer names.
func (l *load) post(ctx context.Context, session, message string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+l.server.addr+"/mcp", strings.NewReader(message))
	if err != nil {
		return "", err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return "", fmt.Errorf("the answer is %s", resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.Header.Get("Mcp-Session-Id"), err
}

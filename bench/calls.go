package main

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// protocol is an MCP revision, or plain JSON over HTTP.
type protocol string

const (
	mcp2025   protocol = "2025-11-25"
	mcp2026   protocol = "2026-07-28"
	plainHTTP protocol = "no MCP"
)

// response answers tools/call or tools/list.
type response struct {
	ID     int `json:"id"`
	Result struct {
		IsError bool `json:"isError"`
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
		Structured jsontext.Value `json:"structuredContent"`
		Tools      jsontext.Value `json:"tools"`
	} `json:"result"`
}

// call is one prepared request, and the result that it must get.
type call struct {
	protocol protocol
	id       int
	// request follows the request line and the Authorization header.
	request []byte
	want    jsontext.Value
	// passed is an answer that has been checked in full.
	passed atomic.Pointer[[]byte]
}

func newCall(p protocol, id int, tool, arguments, want string) *call {
	headers, body, meta := "Content-Type: application/json\r\n", arguments, ""
	if p == mcp2026 {
		headers += "Mcp-Method: tools/call\r\nMcp-Name: " + tool + "\r\n"
		meta = fmt.Sprintf(`,"_meta":{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{},`+
			`"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"}}`, p)
	}
	if p != plainHTTP {
		headers += "Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: " + string(p) + "\r\n"
		body = fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s%s}}`, id, tool, arguments, meta)
	}
	return &call{protocol: p, id: id, want: jsontext.Value(want), request: fmt.Appendf(nil, "%sContent-Length: %d\r\n\r\n%s", headers, len(body), body)}
}

// orderCalls asks for the status of each order.
func orderCalls(p protocol) []*call {
	calls := make([]*call, orderCount)
	for i := range calls {
		o := newOrder(i)
		calls[i] = newCall(p, i+1, "get_sales_order_status", fmt.Sprintf(`{"order_number":%q}`, o.number), o.result)
	}
	return calls
}

// check parses an answer, unless it is byte for byte one that has passed.
func (c *call) check(answer []byte) error {
	if passed := c.passed.Load(); passed != nil && bytes.Equal(answer, *passed) {
		return nil
	}
	if err := c.examine(answer); err != nil {
		return fmt.Errorf("%w\n got: %s\nwant: %s", err, answer, c.want)
	}
	c.passed.Store(new(bytes.Clone(answer)))
	return nil
}

func (c *call) examine(answer []byte) error {
	if c.protocol == plainHTTP {
		return c.matches(answer)
	}
	if _, data, isEvent := bytes.Cut(answer, []byte("\ndata: ")); isEvent {
		answer = data
	}
	var message response
	if err := json.Unmarshal(answer, &message); err != nil {
		return err
	}
	r := message.Result
	if message.ID != c.id || r.IsError || len(r.Content) != 1 {
		return errors.New("the answer is not this call's result")
	}
	return errors.Join(c.matches([]byte(r.Content[0].Text)), c.matches(r.Structured))
}

// matches ignores only white space and the order of members.
func (c *call) matches(result jsontext.Value) error {
	if bytes.Equal(result, c.want) {
		return nil
	}
	got, want := result.Clone(), c.want.Clone()
	if errors.Join(got.Canonicalize(), want.Canonicalize()) != nil || !bytes.Equal(got, want) {
		return errors.New("the result is wrong")
	}
	return nil
}

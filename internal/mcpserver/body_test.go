package mcpserver

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func FuzzScreen(f *testing.F) {
	for _, seed := range []string{
		"", "null", `{"params":{"arguments":{"a":[1]}}}`, `[{"params":{"arguments":1}},2]`, `{"params":{"arguments"`, `{"a":"arguments","a":"\xff"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		screened := func(body string) error {
			r := httptest.NewRequest(http.MethodPost, "/mcp", strings.NewReader(body))
			r.ContentLength = -1 // As if chunked, so that no size spares it.
			err := screen(r)
			if left, _ := io.ReadAll(r.Body); string(left) != body {
				t.Errorf("the SDK would read %.80q", left)
			}
			return err
		}
		if len(value) > 1000 {
			return
		}
		err := screened(value)
		if !json.Valid([]byte(value)) {
			return
		}
		many := "[" + strings.Repeat("0,", maxTokens) + value + "]"
		if inArguments := screened(`{"params":{"arguments":` + many + `}}`); err != nil || inArguments != nil {
			t.Errorf("valid JSON is refused: %v, %v", err, inArguments)
		}
		if screened(`{"params":{"arguments":`+value+`,"_meta":`+many+`}}`) == nil {
			t.Error("too many tokens pass")
		}
	})
}

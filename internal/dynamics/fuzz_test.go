package dynamics_test

import (
	stdjson "encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"countersign/internal/dynamics"
	"countersign/internal/fault"
)

// fitToShow checks that a failure is a fault whose message can be stored and read.
func fitToShow(t *testing.T, err *fault.Error) {
	t.Helper()
	if err == nil || strings.Contains(err.Message, "internal error") || !utf8.ValidString(err.Message) || utf8.RuneCountInString(err.Message) > 1000 {
		t.Fatalf("got %v", err)
	}
}

// FuzzLiteral checks that any text is refused, or reaches the ERP as one value.
func FuzzLiteral(f *testing.F) {
	for _, seed := range []string{"O'BRIEN", "x' or 'a' eq 'a", "A&B+C/D#1%20=\\", "''", "V-100?", "\r\n", "株式\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var options url.Values
		m := inMemory(t, 1, func(w http.ResponseWriter, r *http.Request) {
			options = r.URL.Query()
			answer(200, noRows)(w, r)
		})
		_, err := m.reader().Rows(t.Context(), dynamics.Query{Set: "Rows", Where: []dynamics.Condition{dynamics.Eq("A", dynamics.Text(text))}})
		if fault.Is(err, fault.InvalidInput) {
			m.sent(0)
			return
		}
		inner := strings.TrimSuffix(strings.TrimPrefix(options.Get("$filter"), "A eq '"), "'")
		if err != nil || len(options) != 2 || strings.Contains(strings.ReplaceAll(inner, "''", ""), "'") || strings.ReplaceAll(inner, "''", "'") != text {
			t.Fatalf("sent %q: %v", options, err)
		}
	})
}

// FuzzValue checks that a value read from a plan is the same when written and read again.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{`"a\u0000"`, `12.50`, `-0`, `1e99`, `1e-99`, `1e999999`, `{"date":"2027-01-02"}`, `{"enum":"NoYes","member":"Yes"}`, `{"assigned":"A","date":"x"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var v, again dynamics.Value
		if json.Unmarshal([]byte(text), &v) != nil {
			return
		}
		stored, err := json.Marshal(v)
		if err != nil || json.Unmarshal(stored, &again) != nil || again != v {
			t.Fatalf("%v became %s and then %v: %v", v, stored, again, err)
		}
	})
}

// FuzzPage checks that rows come only from JSON that holds them, in the company asked for.
func FuzzPage(f *testing.F) {
	const row = `{"dataAreaId":"usmf","Id":1,"Lines":[{"dataAreaId":"USMF"}]}`
	for _, seed := range []string{
		noRows, `{"value":[` + row + `]}`, `{"value":[` + row + `],"@odata.nextLink":"https://erp.example/data/Rows?$skip=1"}`,
		`{"\u0076alue":[{"dataAreaId":"demf","Id":1,"Lines":null}],"@odata.nextLink":null}`, `{"value":[` + row, `{"value":[[[[`, `<html>`, `{1:2}`,
	} {
		f.Add(seed)
	}
	q := dynamics.Query{Set: "Rows", Company: "usmf", OrderBy: []string{"Id"}, Expand: []dynamics.Expand{{Navigation: "Lines"}}}
	f.Fuzz(func(t *testing.T, body string) {
		rows, err := inMemory(t, 1, failing(1, answer(200, body+" "))).reader().Rows(t.Context(), q)
		if err != nil {
			fitToShow(t, fault.From(err))
			return
		}
		var page map[string]stdjson.RawMessage
		var want []stdjson.RawMessage
		if stdjson.Unmarshal([]byte(body), &page) != nil || stdjson.Unmarshal(page["value"], &want) != nil || len(want) != len(rows) {
			t.Fatalf("got %d rows", len(rows))
		}
		for _, row := range rows {
			if company, _ := row.Value("dataAreaId"); !dynamics.SameText(company.String(), "usmf") {
				t.Fatalf("got a row of %s", company)
			}
		}
	})
}

// FuzzBatchReply checks that a changeset counts as written only with a record for each change.
func FuzzBatchReply(f *testing.F) {
	const part = "--b\r\nContent-Type: application/http\r\n\r\nHTTP/1.1 "
	const created = part + "201 Created\r\n\r\n{\"dataAreaId\":\"usmf\"}\r\n"
	for _, seed := range []string{
		created + created + "--b--", created, part + "400 Bad\r\n\r\n{\"Message\":\"No.\"}\r\n--b--",
		part + "429 Slow\r\nRetry-After: 2\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n--b--",
		"--b\r\nContent-Type: multipart/mixed; boundary=c\r\n\r\n" + strings.ReplaceAll(created+created+"--b--", "--b", "--c") + "\r\n--b--",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		m := inMemory(t, 1, answer(200, body, "Content-Type", "multipart/mixed; boundary=b"))
		got := m.prepare(addLine(1, "A0001"), addLine(2, "A0001")).Send(t.Context())
		if m.sent(1); got.Verdict != dynamics.Written {
			fitToShow(t, got.Err)
		} else if len(got.Rows) != 2 || strings.Count(body, "201") < 2 {
			t.Fatalf("written, with %d records", len(got.Rows))
		}
	})
}

// FuzzErrorReply checks that no failure passes for a success, and that what is kept of it is bounded.
func FuzzErrorReply(f *testing.F) {
	f.Add(uint8(100), `{"error":{"innererror":{"type":"X.AxODataWriteException","message":"Infolog: Error: No. at A.B(c)"}}}`, "2")
	f.Add(uint8(0), `{"Message":"Could not find a property named 'X'"}`, "\xff"+strings.Repeat("a", 100))
	f.Add(uint8(29), "<html>", now.Format(http.TimeFormat))
	f.Add(uint8(3), done, "-1")
	f.Fuzz(func(t *testing.T, status uint8, body, header string) {
		for _, change := range []dynamics.Change{addLine(1, "A0001"), posting()} {
			m := inMemory(t, 1, answer(400+int(status), body, "Retry-After", header, "Ms-Dyn-Aid", header))
			got := m.prepare(change).Send(t.Context())
			fitToShow(t, got.Err)
			record, err := json.Marshal(got.Exchange)
			if got.Verdict == dynamics.Written || got.Final || got.Err.RetryAfter < 0 || got.Err.RetryAfter > time.Hour || err != nil || len(record) > 500 {
				t.Fatalf("got %+v, %v", got, err)
			}
		}
	})
}

func TestAnAnswerThatNeverEndsIsCutOff(t *testing.T) {
	t.Parallel()
	flood := misbehaving(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	})
	flood.refuses(vendorQuery(), fault.BusinessRule, "32 MiB")
	flood.send(dynamics.InDoubt, addLine(1, "A0001"))
	wantFault(t, fault.From(flood.reader().Metadata(t.Context(), io.Discard)), fault.BusinessRule, "512 MiB")

	id := 0
	pages := inMemory(t, 1, func(w http.ResponseWriter, _ *http.Request) {
		id++
		_, _ = fmt.Fprintf(w, `{"value":[{"Id":%d}],"@odata.nextLink":"https://erp.example/data/Rows?$skip=%[1]d"}`, id)
	})
	pages.refuses(dynamics.Query{Set: "Rows", OrderBy: []string{"Id"}}, fault.BusinessRule, "1000 pages")
	pages.sent(1000)
}

func TestASumOfTooManyRowsIsRefused(t *testing.T) {
	t.Parallel()
	id, seen := 0, 0
	m := inMemory(t, 1, func(w http.ResponseWriter, _ *http.Request) {
		rows := make([]string, 10_000)
		for i := range rows {
			id++
			rows[i] = fmt.Sprintf(`{"Id":%d}`, id)
		}
		_, _ = fmt.Fprintf(w, `{"value":[%s],"@odata.nextLink":"https://erp.example/data/Rows?$skip=%d"}`, strings.Join(rows, ","), id)
	})
	type row struct {
		ID int `json:"Id"`
	}
	err := dynamics.Each(t.Context(), m.reader(), dynamics.Query{Set: "Rows", OrderBy: []string{"Id"}}, func(row) { seen++ })
	wantFault(t, fault.From(err), fault.BusinessRule, "more than 500000 rows")
	if m.sent(51); seen != dynamics.MaxScanRows {
		t.Errorf("%d rows were summed before the refusal", seen)
	}
}

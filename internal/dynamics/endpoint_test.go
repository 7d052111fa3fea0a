package dynamics_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"countersign/internal/config"
	"countersign/internal/dynamics"
	"countersign/internal/fault"
)

// withAPI returns a world whose ERP and API are both handler, the API, and what they have received.
func withAPI(t *testing.T, handler http.HandlerFunc) (*world, dynamics.Endpoint, <-chan string) {
	t.Helper()
	received := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- strings.Join([]string{r.Method, r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("X-Key"), string(body)}, "|")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	client := clientOf(&config.Tenant{
		ERP:  config.ERP{URL: "http://erp.invalid", Gateway: &config.Gateway{URL: server.URL + "/erp", Headers: map[string]string{"x-key": "erp"}}},
		APIs: map[string]*config.Gateway{"freight": {URL: server.URL, Audience: "freight"}},
	}, dynamics.NewTransport(), time.Now)
	return &world{T: t, client: client, cred: &credential{user: "clerk"}}, dynamics.Endpoint{API: "freight", Root: server.URL, Path: "/x"}, received
}

func TestAPIGetsNeitherTheERPsTokenNorItsHeaders(t *testing.T) {
	t.Parallel()
	w, api, received := withAPI(t, answer(200, `{"a":{"b":1}}`))
	rows := w.rows(dynamics.Query{Select: []string{"a.b"}, Call: &dynamics.Call{Endpoint: api, Parameters: dynamics.Fields{"q": dynamics.Text("a&b=c")}}})
	if got := <-received; got != "GET|/x?q=a%26b%3Dc|Bearer clerk for freight/0||" || string(rows[0]["a.b"]) != "1" {
		t.Errorf("got %s and %s", got, rows)
	}
}

func TestReadCallsOnlyListedOperations(t *testing.T) {
	t.Parallel()
	w, _, received := withAPI(t, answer(200, `{}`))
	for _, e := range []dynamics.Endpoint{{Action: "Claims/submit"}, {Service: "A/B/c"}} {
		w.refuses(dynamics.Query{Call: &dynamics.Call{Endpoint: e}}, fault.Internal, "erp.read_only_operations")
	}
	if len(received) > 0 {
		t.Errorf("sent %s", <-received)
	}
}

func TestAPIAnswersThatAreDiscarded(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		body string
		kind fault.Kind
		says string
	}{
		{`{"items":[{"co":"USMF"},{"co":"demf"}]}`, fault.Unavailable, "The freight API returned a record whose co is not usmf"},
		{`{"items":[{}]}`, fault.Unavailable, "discarded"},
		{`{"items":[],"nextLink":"/2"}`, fault.BusinessRule, "incomplete"},
		{`{"items":[],"page":{"more":true}}`, fault.BusinessRule, "incomplete"},
		{`{"items":[` + strings.Repeat(`{},`, dynamics.MaxListRows) + `{}]}`, fault.BusinessRule, "incomplete"},
		{`{"items":[7]}`, fault.Internal, "no list"},
		{`{"other":[]}`, fault.Internal, "no list"},
		{`<html>`, fault.Unavailable, "not JSON"},
	} {
		w, api, _ := withAPI(t, answer(200, c.body))
		w.refuses(dynamics.Query{Company: "usmf", CompanyProperty: "co", Call: &dynamics.Call{Endpoint: api, Items: "items", More: "page.more"}}, c.kind, c.says)
	}
}

func TestAPIVerdicts(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]dynamics.Verdict{
		201: dynamics.Written, 202: dynamics.InDoubt, 307: dynamics.InDoubt, 401: dynamics.NotDelivered,
		408: dynamics.InDoubt, 422: dynamics.Refused, 429: dynamics.NotDelivered, 500: dynamics.InDoubt,
	} {
		w, api, received := withAPI(t, answer(status, "", "Location", "/again"))
		var change dynamics.Change // As it comes back from a stored plan.
		stored, _ := json.Marshal(dynamics.Change{Method: "PUT", Endpoint: &api, Body: dynamics.Fields{"a.day": dynamics.Date(now), "a.yes": dynamics.Bool(true)}})
		if err := json.Unmarshal(stored, &change); err != nil {
			t.Fatal(err)
		}
		request, err := w.client.Prepare(t.Context(), w.cred, []dynamics.Change{change})
		if err != nil {
			t.Fatal(err)
		}
		if got := request.Send(t.Context()).Verdict; got != want || len(received) != 1 {
			t.Errorf("HTTP %d: %s after %d requests", status, got, len(received))
		}
		if got := <-received; got != `PUT|/x|Bearer clerk for freight/0||{"a":{"day":"2027-01-02","yes":true}}` {
			t.Errorf("sent %s", got)
		}
	}
}

func TestPagingStaysOnTheGateway(t *testing.T) {
	t.Parallel()
	q := dynamics.Query{Set: vendors, OrderBy: []string{"N"}}
	paged := func(link string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has("$skip") {
				answer(200, `{"value":[{"N":2}]}`)(w, r)
			} else {
				answer(200, `{"value":[{"N":1}],"@odata.nextLink":"`+link+`?$skip=1"}`)(w, r)
			}
		}
	}
	for _, link := range []string{"http://erp.invalid/data/VendorsV2", "https://node3.invalid:444/other/data/VendorsV2", "VendorsV2"} {
		w, _, received := withAPI(t, paged(link))
		w.rows(q)
		if _, got := <-received, <-received; got != "GET|/erp/data/VendorsV2?$skip=1&cross-company=true|Bearer clerk/0|erp|" {
			t.Errorf("%s: got %s", link, got)
		}
	}
	w, _, _ := withAPI(t, paged("http://erp.invalid/data/OtherVendorsV2"))
	w.refuses(q, fault.Internal, "was not followed")
}

func TestUnsetEnumerationIsAValueBefore(t *testing.T) {
	t.Parallel()
	before, err := dynamics.Row{"Hold": []byte("null")}.Like("Hold", dynamics.Enum("Blocked", "All"))
	for raw, same := range map[string]bool{"null": true, `"All"`: false} {
		if got := (dynamics.Row{"Hold": []byte(raw)}).Differences(dynamics.Fields{"Hold": before}); err != nil || (got == nil) != same {
			t.Errorf("%s: %q, %v", raw, got, err)
		}
	}
}

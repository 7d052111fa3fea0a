package telemetry

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"countersign/internal/fault"
)

func TestLogHoldsNoData(t *testing.T) {
	t.Parallel()
	const iban = "GB82WEST12345698765432"
	for want, err := range map[string]error{
		"internal: The ERP did not accept a request to read VendorsV2 (HTTP 400)": fmt.Errorf("for Fabrikam: %w",
			fault.New(fault.Internal, "The ERP did not accept a request to read VendorsV2 (HTTP 400). Fabrikam has no account %s.", iban)),
		"unavailable: The connection failed. (dial tcp 192.0.2.1:443: refused)": fault.New(fault.Unavailable, "The connection failed.").
			Because(errors.New("dial tcp 192.0.2.1:443: refused")),
		"the ERP's … is not …, nor … or …": fmt.Errorf("the ERP's %q is not 'Fabrikam', nor 1,250.75 or %s", `Fabri"kam`, iban),
		"status 400, AADSTS50076: …":       errors.New(`status 400, AADSTS50076: "Fabrikam"`),
	} {
		var line bytes.Buffer
		Redacting(slog.New(slog.NewJSONHandler(&line, nil))).With("earlier", err).Error("failed", "error", err, "panic", iban)
		var got map[string]string
		if err := json.Unmarshal(line.Bytes(), &got); err != nil || got["error"] != want || got["earlier"] != want || strings.Contains(line.String(), iban) {
			t.Errorf("got %s, want %s (%v)", &line, want, err)
		}
	}
}

func TestTargetHoldsNoKey(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{
		"/data/VendorBankAccounts(VendorAccountNumber='V/data/1')": "VendorBankAccounts",
		"/erp/data/$batch":      "$batch",
		"/data/Vendors/V-1001":  "Vendors",
		"/api/services/G/S/run": "G/S/run",
		"/other/V-1001":         "",
	} {
		if got := targetOf(path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

type answering struct{ *http.Response }

func (a answering) RoundTrip(*http.Request) (*http.Response, error) { return a.Response, nil }

func TestOffAllocatesNothing(t *testing.T) {
	var off *Telemetry
	ctx, r, erp := t.Context(), httptest.NewRequest(http.MethodGet, "/data/VendorsV2", nil), ERPTransport{Next: answering{&http.Response{Body: http.NoBody}}}
	if n := testing.AllocsPerRun(100, func() {
		IDs(off.In(ctx))
		ToolCalled(ctx, "acme", "search_vendors", nil)
		resp, _ := erp.RoundTrip(r)
		_ = resp.Body.Close()
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestEnvironmentDecides(t *testing.T) {
	collector := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(collector.Close)
	endpoint := "OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL
	for settings, want := range map[string]string{
		"OTEL_TRACES_EXPORTER=otlp":                      "off",
		endpoint:                                         "traces",
		endpoint + " OTEL_SDK_DISABLED=true":             "off",
		endpoint + " OTEL_TRACES_EXPORTER=none":          "metrics only",
		endpoint + " OTEL_EXPORTER_OTLP_PROTOCOL=thrift": "must be http/protobuf or grpc",
		strings.Replace(endpoint, "http://", "", 1):      "must start with http://",
	} {
		t.Run(want, func(t *testing.T) {
			for setting := range strings.FieldsSeq(settings) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			started, err := Start(t.Context(), Options{Logger: slog.New(slog.DiscardHandler)})
			t.Cleanup(started.Close)
			got := "traces"
			switch {
			case err != nil:
				got = err.Error()
			case started == nil:
				got = "off"
			case started.tracer == nil:
				got = "metrics only"
			}
			if !strings.Contains(got, want) {
				t.Errorf("%s: got %s", settings, got)
			}
		})
	}
}

package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// enabled reads a Boolean variable as OpenTelemetry specifies.
func enabled(variable string) bool { return strings.EqualFold(os.Getenv(variable), "true") }

// chosen reports whether the environment selects an exporter for a signal, TRACES or METRICS.
func chosen(signal, exporter string) bool {
	names := strings.ReplaceAll(cmp.Or(os.Getenv("OTEL_"+signal+"_EXPORTER"), "otlp"), " ", "")
	return !enabled("OTEL_SDK_DISABLED") && slices.Contains(strings.Split(names, ","), exporter)
}

// otlp returns a signal's exporter, which reads the other variables itself. Without
// an endpoint there is none, where OpenTelemetry's default would try localhost.
func otlp[E any](signal string, overHTTP, overGRPC func() (E, error)) (none E, err error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	switch protocol := setting("PROTOCOL"); {
	case !chosen(signal, "otlp") || setting("ENDPOINT") == "":
		return none, nil
	case !strings.HasPrefix(setting("ENDPOINT"), "http://") && !strings.HasPrefix(setting("ENDPOINT"), "https://"):
		return none, fmt.Errorf("the OTLP endpoint for %s must start with http:// or https://", strings.ToLower(signal))
	case protocol == "" || protocol == "http/protobuf":
		return overHTTP()
	case protocol == "grpc":
		return overGRPC()
	default:
		return none, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %q", protocol)
	}
}

func spanExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	return otlp("TRACES",
		func() (sdktrace.SpanExporter, error) { return otlptracehttp.New(ctx) },
		func() (sdktrace.SpanExporter, error) { return otlptracegrpc.New(ctx) })
}

func (t *Telemetry) metricReaders(ctx context.Context, address string) (readers []sdkmetric.Option, err error) {
	push, err := otlp("METRICS",
		func() (sdkmetric.Exporter, error) { return otlpmetrichttp.New(ctx) },
		func() (sdkmetric.Exporter, error) { return otlpmetricgrpc.New(ctx) })
	if err != nil {
		return nil, err
	}
	if address != "" {
		pull, err := t.servePrometheus(ctx, address)
		if err != nil {
			return nil, fmt.Errorf("metrics_listen: %w", err)
		}
		readers = append(readers, sdkmetric.WithReader(pull))
	}
	if push != nil {
		readers = append(readers, sdkmetric.WithReader(sdkmetric.NewPeriodicReader(push)))
	}
	return readers, nil
}

// PrometheusAddress returns where the OTEL_* variables ask for metrics to be served, if they do.
func PrometheusAddress() string {
	if !chosen("METRICS", "prometheus") {
		return ""
	}
	return net.JoinHostPort(cmp.Or(os.Getenv("OTEL_EXPORTER_PROMETHEUS_HOST"), "localhost"), cmp.Or(os.Getenv("OTEL_EXPORTER_PROMETHEUS_PORT"), "9464"))
}

func (t *Telemetry) servePrometheus(ctx context.Context, address string) (sdkmetric.Reader, error) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	// A scrape reads the database, so a flood of them must not take its connections.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 2}))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Serve(ln) // It ends with the Close below.
	}()
	t.stops = append(t.stops, func(context.Context) error {
		err := server.Close()
		<-stopped // Only then is the address free.
		return err
	})
	return reader, nil
}

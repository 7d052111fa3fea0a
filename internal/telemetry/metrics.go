package telemetry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"countersign/internal/config"
	"countersign/internal/fault"
)

const (
	tenantKey    = attribute.Key("countersign.tenant")
	outcomeKey   = attribute.Key("countersign.outcome")
	stateKey     = attribute.Key("countersign.proposal.state")
	toolKey      = attribute.Key("gen_ai.tool.name")
	operationKey = attribute.Key("gen_ai.operation.name")
	errorKey     = attribute.Key("error.type")
)

type instruments struct {
	calls, refusals, moves, auditFailures, strangers metric.Int64Counter
	mcpServer, mcpClient, erp, model                 metric.Float64Histogram
	tokens                                           metric.Int64Histogram
}

func (in *instruments) create(meter metric.Meter) (err error) {
	counter := func(name, description string) metric.Int64Counter {
		c, failure := meter.Int64Counter(name, metric.WithDescription(description))
		err = errors.Join(err, failure)
		return c
	}
	seconds := func(name, description string) metric.Float64Histogram {
		h, failure := meter.Float64Histogram(name, metric.WithDescription(description), metric.WithUnit("s"),
			metric.WithExplicitBucketBoundaries(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300))
		err = errors.Join(err, failure)
		return h
	}
	in.tokens, err = meter.Int64Histogram("gen_ai.client.token.usage", metric.WithDescription("Tokens in a model's request or reply."), metric.WithUnit("{token}"),
		metric.WithExplicitBucketBoundaries(1, 4, 16, 64, 256, 1<<10, 1<<12, 1<<14, 1<<16, 1<<18, 1<<20, 1<<22, 1<<24, 1<<26))
	in.calls = counter("countersign.tool.calls", "Tool calls, by outcome.")
	in.refusals = counter("countersign.refusals", "Recorded requests that were not served, from agents and people.")
	in.moves = counter("countersign.proposal.moves", "States into which the executor has moved proposals.")
	in.auditFailures = counter("countersign.audit.failures", "Audit records that could not be written.")
	in.strangers = counter("countersign.unauthenticated.requests", "MCP requests with no valid token.")
	in.mcpServer = seconds("mcp.server.operation.duration", "Time to answer an MCP message.")
	in.mcpClient = seconds("mcp.client.operation.duration", "Time until an MCP message was answered.")
	in.erp = seconds("countersign.erp.request.duration", "Time of a request to the ERP.")
	in.model = seconds("gen_ai.client.operation.duration", "Time of a request to a model.")
	return err
}

// ToolCalled counts a call, and names its tenant and outcome in its span.
// The tool is empty if the tenant has none of that name.
func ToolCalled(ctx context.Context, tenant config.TenantID, tool string, err error) {
	if t := from(ctx); t != nil {
		attrs := []attribute.KeyValue{tenantKey.String(string(tenant)), outcomeKey.String(cmp.Or(KindOf(err), "ok"))}
		annotate(ctx, attrs...)
		t.calls.Add(ctx, 1, metric.WithAttributes(append(attrs, toolKey.String(tool))...))
	}
}

// Refused counts a refusal, by the event of its audit record.
func Refused(ctx context.Context, tenant config.TenantID, event string, kind fault.Kind) {
	if t := from(ctx); t != nil {
		t.refusals.Add(ctx, 1, metric.WithAttributes(
			tenantKey.String(string(tenant)), attribute.String("countersign.event", event), outcomeKey.String(string(kind))))
	}
}

// Moved counts a proposal's new state.
func Moved(ctx context.Context, tenant config.TenantID, state string) {
	if t := from(ctx); t != nil {
		t.moves.Add(ctx, 1, metric.WithAttributes(tenantKey.String(string(tenant)), stateKey.String(state)))
	}
}

// AuditFailed counts a record that could not be written.
func AuditFailed(ctx context.Context) {
	if t := from(ctx); t != nil {
		t.auditFailures.Add(ctx, 1)
	}
}

// Unauthenticated counts a request with no valid token.
func Unauthenticated(ctx context.Context) {
	if t := from(ctx); t != nil {
		t.strangers.Add(ctx, 1)
	}
}

// Backlog is a tenant's proposals in one open state.
type Backlog struct {
	Tenant config.TenantID
	State  string
	Count  int64
	// Age is the time since the oldest was proposed.
	Age time.Duration
}

// BacklogFunc reads the backlogs whenever metrics are collected.
type BacklogFunc func(context.Context) ([]Backlog, error)

// Watch makes t a server's, and names the source of its gauges.
func (t *Telemetry) Watch(ctx context.Context, source BacklogFunc) {
	if t != nil {
		t.backlog.Store(&source)
		// A series that starts at 1 shows no increase, and an alert would miss the first failure.
		t.auditFailures.Add(ctx, 0)
		t.strangers.Add(ctx, 0)
	}
}

func (t *Telemetry) observeBacklog(meter metric.Meter) error {
	count, countErr := meter.Int64ObservableGauge("countersign.proposals.open", metric.WithDescription("Proposals that have yet to end."))
	age, ageErr := meter.Float64ObservableGauge("countersign.proposals.oldest_age", metric.WithDescription("Time since the oldest was proposed."), metric.WithUnit("s"))
	_, err := meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		source := t.backlog.Load()
		if source == nil {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		backlogs, err := (*source)(ctx)
		if err != nil {
			t.warn(err) // Returning it would withhold the counters too, just when they matter.
		}
		for _, b := range backlogs {
			labels := metric.WithAttributes(tenantKey.String(string(b.Tenant)), stateKey.String(b.State))
			o.ObserveInt64(count, b.Count, labels)
			o.ObserveFloat64(age, b.Age.Seconds(), labels)
		}
		return nil
	}, count, age)
	return errors.Join(countErr, ageErr, err)
}

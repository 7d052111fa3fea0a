package telemetry

import (
	"context"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

// Model is a language model and the endpoint that serves it.
type Model struct{ Name, Provider, Host string }

func (m Model) labels(operation string) []attribute.KeyValue {
	return []attribute.KeyValue{
		operationKey.String(operation), attribute.String("gen_ai.provider.name", m.Provider),
		attribute.String("gen_ai.request.model", m.Name), attribute.String("server.address", m.Host),
	}
}

// StartAgent starts the span of an agent's whole run.
func StartAgent(ctx context.Context, m Model, runID string) (context.Context, *Span) {
	t := from(ctx)
	if t == nil {
		return ctx, nil
	}
	return t.begin(ctx, "invoke_agent "+scope, nil, m.labels("invoke_agent"),
		trace.WithAttributes(attribute.String("gen_ai.agent.name", scope), attribute.String("gen_ai.conversation.id", runID)))
}

// StartChat starts the span of one request to a model.
func StartChat(ctx context.Context, m Model) (context.Context, *Span) {
	t := from(ctx)
	if t == nil {
		return ctx, nil
	}
	return t.begin(ctx, "chat "+m.Name, t.model, m.labels("chat"), trace.WithSpanKind(trace.SpanKindClient))
}

// Reply is what a span says of a model's reply.
type Reply struct {
	ID, Model, FinishReason   string
	InputTokens, OutputTokens int64
}

// Replied describes the reply to a chat.
func (s *Span) Replied(r Reply) {
	if s == nil {
		return
	}
	s.label(attribute.String("gen_ai.response.model", r.Model))
	s.span.SetAttributes(attribute.String("gen_ai.response.id", r.ID), attribute.StringSlice("gen_ai.response.finish_reasons", []string{r.FinishReason}))
	for kind, n := range map[string]int64{"input": r.InputTokens, "output": r.OutputTokens} {
		s.span.SetAttributes(attribute.Int64("gen_ai.usage."+kind+"_tokens", n))
		from(s.ctx).tokens.Record(s.ctx, n, metric.WithAttributes(append(slices.Clip(s.labels), attribute.String("gen_ai.token.type", kind))...))
	}
}

// CacheHit notes in an agent's span that a reply came from its cache, and no model was asked.
func CacheHit(ctx context.Context) { trace.SpanFromContext(ctx).AddEvent("countersign.cache.hit") }

// Content adds a prompt, arguments or a result to the span, if the user has opted in.
// The server never calls it.
func (s *Span) Content(key string, value []byte) {
	if s != nil && enabled("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") {
		s.span.SetAttributes(attribute.String(key, string(value)))
	}
}

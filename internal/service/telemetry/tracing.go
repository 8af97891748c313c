package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/recalc/recalc/internal/load"
	"github.com/recalc/recalc/internal/traceid"
)

// Tracing makes spans. They hold no id, URL or error text, any of which could
// carry users' data to a third party.
type Tracing struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// StartTracing exports spans over OTLP, as the process's OTEL_ variables say.
func StartTracing(ctx context.Context, service, version string, log *slog.Logger) (*Tracing, error) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("cannot export traces", "error", err) }))
	about, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version)),
		resource.WithTelemetrySDK(),
		resource.WithFromEnv(),
	)
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("starting the trace exporter: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(about))
	return &Tracing{provider, provider.Tracer("github.com/recalc/recalc")}, nil
}

// Close sends the spans that are left, until ctx ends.
func (t *Tracing) Close(ctx context.Context) error { return t.provider.Shutdown(ctx) }

// Request starts the span of an incoming request, under the caller's traceparent.
func (t *Tracing) Request(ctx context.Context, header func(name string) string, route string) (_ context.Context, end func(status int)) {
	method, pattern, _ := strings.Cut(route, " ")
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": header("traceparent"), "tracestate": header("tracestate")})
	ctx, span := t.start(ctx, route, trace.SpanKindServer, attribute.String("http.request.method", method), attribute.String("http.route", pattern))
	return ctx, func(status int) {
		span.SetAttributes(attribute.Int("http.response.status_code", status))
		finish(span, status >= http.StatusInternalServerError)
	}
}

// Loads gives each load from source a span.
func (t *Tracing) Loads(aggregate string, source load.Source) load.Source {
	return load.Func(func(ctx context.Context, ids []string) []load.Result {
		ctx, span := t.start(ctx, "load "+aggregate, trace.SpanKindInternal, attribute.String("recalc.aggregate", aggregate), attribute.Int("recalc.ids", len(ids)))
		results, failed := source.Load(ctx, ids), 0
		for _, r := range results {
			if r.Err != nil {
				failed++
			}
		}
		span.SetAttributes(attribute.Int("recalc.failed", failed))
		finish(span, failed > 0)
		return results
	})
}

// Source gives each request to a source a span, and passes it on as traceparent.
func (t *Tracing) Source(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		ctx, span := t.start(r.Context(), r.Method, trace.SpanKindClient, attribute.String("server.address", r.URL.Hostname()))
		r = r.Clone(ctx)
		propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(r.Header))
		resp, err := next.RoundTrip(r)
		if err == nil {
			span.SetAttributes(attribute.Int("http.response.status_code", resp.StatusCode))
		}
		finish(span, err != nil || resp.StatusCode >= http.StatusBadRequest)
		return resp, err
	})
}

func (t *Tracing) start(ctx context.Context, name string, kind trace.SpanKind, attrs ...attribute.KeyValue) (context.Context, trace.Span) {
	attrs = append(attrs, attribute.String("recalc.trace_id", traceid.From(ctx)))
	return t.tracer.Start(ctx, name, trace.WithSpanKind(kind), trace.WithAttributes(attrs...))
}

func finish(span trace.Span, failed bool) {
	if failed {
		span.SetStatus(codes.Error, "")
	}
	span.End()
}

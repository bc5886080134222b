"""Set up the OpenTelemetry SDK from the standard variables, once for the process."""

import os
from functools import cache

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

# A collector that is down should not hold up a command's exit for long.
_SECONDS = 3
_TIMEOUT_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "OTEL_EXPORTER_OTLP_TIMEOUT")
_QUEUE_SIZE = 100_000  # spans; a flow makes them much faster than the SDK's default expects


@cache
def tracer() -> trace.Tracer:
    """A program that has its own provider gets the spans through that one."""
    if isinstance(trace.get_tracer_provider(), TracerProvider):
        return trace.get_tracer("mentals")
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "mentals"}))
    seconds = None if any(map(os.environ.get, _TIMEOUT_VARIABLES)) else _SECONDS
    size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUE_SIZE
    provider = TracerProvider(resource=resource)  # it sends the last spans at the exit
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(timeout=seconds), size))
    return provider.get_tracer("mentals")

"""This package exports runs as OpenTelemetry traces. It loads only if OTEL_* variables ask."""

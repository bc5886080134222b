"""Turn a run's events into nested spans, in OpenTelemetry's conventions for generative AI."""

import json
import os
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context, get_current
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from mentals.base.errors import MentalsError
from mentals.base.text import as_text
from mentals.core import events
from mentals.core.turns import Usage
from mentals.telemetry.provider import tracer

_CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_ASKS_FOR_CONTENT = ("true", "span_only", "span_and_event")
_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
}
# It takes a `## model:` line or None, and gives the provider and the model's name there.
NameModel = Callable[[str | None], tuple[str, str]]


class RunSpans:
    """The spans of one attempt. What it only replays was exported by an earlier one."""

    def __init__(self, agent: str, name_model: NameModel) -> None:
        self._name_model, self._tracer = name_model, tracer()
        self._has_content = os.environ.get(_CONTENT_VARIABLE, "").lower() in _ASKS_FOR_CONTENT
        carrier = {name: os.environ.get(name.upper(), "") for name in ("traceparent", "tracestate")}
        parent = (
            TraceContextTextMapPropagator().extract(carrier)
            if carrier["traceparent"]
            else get_current()
        )
        attributes = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": agent}
        self._run = self._tracer.start_span(
            f"invoke_workflow {agent}", parent, attributes=attributes
        )
        self._open: dict[events.Path, Span] = {}
        self._replayed: dict[events.Path, events.Opening] = {}  # and not closed yet
        self._spent = Usage()

    def add(self, event: events.Event) -> None:
        if event.run:
            self._run.set_attribute("mentals.run", event.run)
        match event:
            case events.Resumed():
                for opening in self._replayed.values():
                    self._start(opening)
            case events.Entered() | events.Called() if event.replayed:
                self._replayed[event.path] = event
            case events.Entered() | events.Called() | events.Asking():
                self._start(event)
            case events.Replied() | events.Planned() if event.path in self._open:
                self._end_request(event)
            case events.Returned() | events.Failed() | events.Finished() | events.Stopped():
                self._replayed.pop(event.path, None)
                if event.path in self._open:
                    self._end_call(event)

    def end(self, error: MentalsError | None) -> None:
        for span in reversed(self._open.values()):
            self._fail(span, "stopped", "")
            span.end()
        # Tokens are only on the requests, since back ends add up that attribute over a trace.
        self._run.set_attribute("mentals.status", error.status if error else "ok")
        if self._spent.cost is not None:
            self._run.set_attribute("mentals.cost", self._spent.cost)
        if error:
            self._fail(self._run, error.status, error.message)
        self._run.end()

    def _start(self, event: events.Opening | events.Asking) -> None:
        attributes: dict[str, Any] = {"mentals.path": ".".join(map(str, event.path))}
        operation, name, kind = "chat", "chat", SpanKind.CLIENT
        if isinstance(event, events.Entered):
            operation, kind = "invoke_agent", SpanKind.INTERNAL
            name = f"{operation} {event.instruction}"
            attributes["gen_ai.agent.name"] = event.instruction
            attributes |= self._content("gen_ai.input.messages", _messages("user", event.input))
        elif isinstance(event, events.Called):
            operation, kind = "execute_tool", SpanKind.INTERNAL
            name = f"{operation} {event.name}"
            attributes["gen_ai.tool.name"] = event.name
            attributes |= self._content("gen_ai.tool.call.arguments", as_text(event.arguments))
        attributes["gen_ai.operation.name"] = operation
        self._open[event.path] = self._tracer.start_span(
            name, self._parent(event.path), kind, attributes
        )

    def _parent(self, path: events.Path) -> Context:
        above = (path[:depth] for depth in range(len(path) - 1, 0, -1))
        span = next((self._open[each] for each in above if each in self._open), self._run)
        return trace.set_span_in_context(span)

    def _end_request(self, event: events.Replied | events.Planned) -> None:
        span, usage = self._open.pop(event.path), event.usage
        provider, model = self._name_model(event.model)
        span.update_name(f"chat {model}")
        text = event.text if isinstance(event, events.Replied) else event.script
        span.set_attributes(
            {
                "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
                "gen_ai.request.model": model,
                "gen_ai.usage.input_tokens": usage.input_tokens,
                "gen_ai.usage.output_tokens": usage.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
                **({} if usage.cost is None else {"gen_ai.usage.cost": usage.cost}),
                **self._content("gen_ai.output.messages", _messages("assistant", text)),
            }
        )
        self._spent += usage
        span.end()

    def _end_call(self, event: events.Closing) -> None:
        span = self._open.pop(event.path)
        match event:
            case events.Returned():
                answer = _messages("assistant", event.answer)
                span.set_attributes(self._content("gen_ai.output.messages", answer))
            case events.Failed():
                self._fail(span, "failed", event.reason)
            case events.Finished(failed=True):
                self._fail(span, "failed", event.result)
            case events.Finished():
                span.set_attributes(self._content("gen_ai.tool.call.result", event.result))
            case events.Stopped():
                self._fail(span, "stopped", "")
        span.end()

    def _fail(self, span: Span, kind: str, reason: str) -> None:
        """A reason can quote what the agent has read, so it counts as content."""
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR, reason if self._has_content else None)

    def _content(self, key: str, text: str) -> dict[str, str]:
        return {key: text} if self._has_content and text else {}


def _messages(role: str, text: str | None) -> str:
    parts = [{"type": "text", "content": text}]
    return json.dumps([{"role": role, "parts": parts}], ensure_ascii=False) if text else ""

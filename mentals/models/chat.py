"""A model behind a chat endpoint: one protocol's request out, and its reply read and priced."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from mentals.base.text import one_line
from mentals.config.tables import Llm
from mentals.core.events import Emit, Notice, Streamed
from mentals.core.ports import Request
from mentals.core.turns import Flaw, Reply, Usage
from mentals.models.apis.faults import ContextFull
from mentals.models.completion import Completer, Completion, Json, count_in, text_of
from mentals.models.looping import Looping, LoopWatch
from mentals.models.protocols import text as text_protocol
from mentals.models.protocols.reading import CallProtocol, read_reply
from mentals.models.protocols.task import may_want_repeats
from mentals.models.protocols.thinking import without_thinking
from mentals.models.truncation import TruncationDetector

CHARACTERS_PER_TOKEN = 4  # an estimate, for servers that report no usage


@dataclass
class ChatModel:
    """Belongs to one run, since what it learns of the model shapes its later requests."""

    name: str
    endpoint: Completer
    protocol: CallProtocol
    settings: Llm
    clean: Callable[[str], str]  # of keys, which a stream may have split
    cuts_loops: bool
    _thinks_inline: bool = False
    _truncation: TruncationDetector = field(default_factory=TruncationDetector)

    async def reply(self, request: Request, emit: Emit) -> Reply:
        temperature = request.temperature
        body = {
            "model": self.name,
            **self.protocol.write(request),
            "temperature": self.settings.temperature if temperature is None else temperature,
        }
        # Where the template opens the thinking, a stop inside it would look like a real call.
        if self._thinks_inline:
            body.pop("stop", None)
        reply, completion = await self._attempt(body, request, emit)
        if "stop" in body and _may_have_stopped_early(completion, reply, request):
            del body["stop"]
            reply, completion = await self._attempt(body, request, emit, spent=reply.usage)
        if self.protocol is text_protocol:
            _warn_of_dropped_text(completion, reply, request, emit)
        return replace(reply, usage=replace(reply.usage, steps=1))

    async def _attempt(
        self, body: Json, request: Request, emit: Emit, spent: Usage | None = None
    ) -> tuple[Reply, Completion]:
        """Ask once, and add the usage to what was `spent` before. Raises ContextFull."""
        started = time.monotonic()
        watch = None
        if self.cuts_loops and not may_want_repeats(request.turns):
            watch = LoopWatch("\n".join(map(text_of, body["messages"])))

        def on_text(text: str) -> None:
            emit(Streamed(request.path, text))
            if watch:
                watch.see(text)

        try:
            completion = await self.endpoint.complete(body, on_text, emit)
            reply = read_reply(self.protocol, completion, request)
        except Looping as loop:  # the rounds stay out of the context, where they would breed more
            completion = Completion(loop.written, finish_reason="length")
            reply = Reply(
                self.clean(loop.first_round), flaw=Flaw("cut_off", "as it kept repeating")
            )
        self._thinks_inline |= without_thinking(completion) != completion.content
        usage = replace(self._usage(body, completion), seconds=time.monotonic() - started)
        usage += spent or Usage()
        if evidence := self._truncation.evidence(request.path[:-1], body, completion):
            raise ContextFull(evidence, usage)
        return replace(reply, usage=usage), completion

    def _usage(self, body: Json, completion: Completion) -> Usage:
        sent = sum(len(text_of(message)) for message in body["messages"])
        written = len(completion.content + completion.reasoning)
        written += sum(len(call["function"]["arguments"]) for call in completion.tool_calls)
        reported = completion.usage
        read = count_in(reported, "prompt_tokens", sent // CHARACTERS_PER_TOKEN)
        wrote = count_in(reported, "completion_tokens", written // CHARACTERS_PER_TOKEN)
        cached = count_in(reported.get("prompt_tokens_details"), "cached_tokens", 0)
        input_price, output_price = self.settings.input_price, self.settings.output_price
        cost = None
        if input_price is not None and output_price is not None:
            cost = (read * input_price + wrote * output_price) / 1e6
        return Usage(input_tokens=read, cached_tokens=cached, output_tokens=wrote, cost=cost)


def _may_have_stopped_early(completion: Completion, reply: Reply, request: Request) -> bool:
    is_stop = completion.ending == "whole"
    return is_stop and text_protocol.may_have_stopped_early(completion, reply, request)


def _warn_of_dropped_text(
    completion: Completion, reply: Reply, request: Request, emit: Emit
) -> None:
    if dropped := text_protocol.dropped_after_answer(completion, reply):
        text = f"`{request.instruction}` wrote on after <<RETURN>>, and its answer leaves that out"
        emit(Notice(f"{text}: {one_line(dropped, 200)}"))

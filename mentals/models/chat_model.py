"""Join a protocol to a client: write the request, send it, and read and price the reply."""

import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from mentals.base.text import one_line
from mentals.config.secrets import HIDDEN, Secrets
from mentals.config.tables import Llm, ProtocolName
from mentals.core.events import Emit, Notice, Streamed
from mentals.core.ports import Request
from mentals.core.turns import Flaw, Reply, Usage
from mentals.models.catalog import ModelFacts
from mentals.models.chat import ChatClient, ChatRequest, ChatResponse
from mentals.models.errors import ContextFull, Looping
from mentals.models.middleware.silent_truncation import TruncationDetector
from mentals.models.protocols import continuation, question, thinking, tools
from mentals.models.protocols import schema as schema_protocol
from mentals.models.protocols import text as text_protocol
from mentals.models.protocols.reading import CallProtocol, read_reply
from mentals.models.small.aids import SmallModelAids

PROTOCOLS: dict[ProtocolName, CallProtocol] = {
    "text": text_protocol,
    "tools": tools,
    "schema": schema_protocol,
}
CHARACTERS_PER_TOKEN = 4  # an estimate, for servers that report no usage
_QUOTED_WIDTH = 200


@dataclass
class ChatModel:
    """A model in one run. What it learns of the model shapes that run's later requests."""

    name: str
    client: ChatClient
    settings: Llm
    facts: ModelFacts
    secrets: Secrets
    # This tells whether the model calls functions, and is asked if no protocol is set.
    has_tools: Callable[[Emit], Awaitable[bool]] | None = None
    _chosen: ProtocolName | None = None
    _thinks_inline: bool = False
    _template_opens_thinking: bool = False
    _truncation: TruncationDetector = field(default_factory=TruncationDetector)

    async def protocol_name(self, emit: Emit) -> ProtocolName:
        if self.settings.protocol:
            return self.settings.protocol
        if self._chosen is None:
            assert self.has_tools is not None
            self._chosen = "tools" if await self.has_tools(emit) else "schema"
        return self._chosen

    async def reply(self, request: Request, emit: Emit) -> Reply:
        await self.protocol_name(emit)
        chat = self._with_settings(self._protocol_for(request).write(request), request)
        # Where the template opens the thinking, a stop inside it would look like a real call.
        if self._thinks_inline:
            chat = replace(chat, stop=())
        reply, response = await self._ask(chat, request, emit, Usage())
        if chat.stop and text_protocol.may_have_stopped_early(response, reply, request):
            reply, response = await self._ask(replace(chat, stop=()), request, emit, reply.usage)
        if reply.answer is not None:
            for change in self._changes_to_answer(request, response, reply):
                emit(Notice(f"`{request.instruction}` {change}"))
        self._template_opens_thinking |= thinking.has_lone_closing_tag(response)
        limit = request.max_output or self.settings.max_output
        if response.finish == "cut" and limit and (response.tokens.output or 0) >= limit:
            emit(Notice(f"a reply in `{request.instruction}` was cut off at `max_output` {limit}"))
        return replace(reply, usage=replace(reply.usage, steps=1), protocol=self._chosen)

    def _with_settings(self, chat: ChatRequest, request: Request) -> ChatRequest:
        """An instruction's directives come before the configuration."""
        settings, temperature = self.settings, request.temperature
        return replace(
            chat,
            model=self.name,
            temperature=settings.temperature if temperature is None else temperature,
            reasoning=request.reasoning or settings.reasoning,
            max_tokens=chat.max_tokens or request.max_output or settings.max_output,
            context_window=settings.context_window,
        )

    @property
    def _protocol(self) -> CallProtocol:
        name = self.settings.protocol or self._chosen
        assert name is not None
        return PROTOCOLS[name]

    def _protocol_for(self, request: Request) -> CallProtocol:
        if request.continuation:
            return continuation
        return question if request.is_question else self._protocol

    async def _ask(
        self, chat: ChatRequest, request: Request, emit: Emit, spent: Usage
    ) -> tuple[Reply, ChatResponse]:
        """Ask once, and add the usage to what was `spent` before. Raises ContextFull."""
        started = time.monotonic()
        loops = None
        if self._protocol is schema_protocol and not request.continuation:
            loops = SmallModelAids(request).loop_detector("\n".join(chat.texts()))

        def on_text(text: str) -> None:
            emit(Streamed(request.path, text))
            if loops:
                loops.add(text)

        async def send_probe(probe: ChatRequest) -> ChatResponse:
            nonlocal spent
            probed = await self.client.complete(probe, lambda _: None, emit)
            spent += self._usage(probe, probed)
            return probed

        try:
            response = await self.client.complete(chat, on_text, emit)
            reply = read_reply(self._protocol_for(request), response, request)
        except Looping as loop:  # Repetitions stay out of the context, where they would breed more.
            response = ChatResponse(loop.written, "cut")
            flaw = Flaw("cut_off", "as it kept repeating")
            reply = Reply(self.secrets.clean(loop.first_round), flaw=flaw)
        self._thinks_inline |= thinking.without_thinking(response) != response.text
        evidence = await self._truncation.evidence(request.path[:-1], chat, response, send_probe)
        spent += replace(self._usage(chat, response), seconds=time.monotonic() - started)
        if evidence:
            raise ContextFull(evidence, spent)
        return replace(reply, usage=spent), response

    def _usage(self, chat: ChatRequest, response: ChatResponse) -> Usage:
        read, wrote = response.tokens.input, response.tokens.output
        if read is None:
            read = sum(map(len, chat.texts())) // CHARACTERS_PER_TOKEN
        if wrote is None:
            texts = [response.text, response.reasoning, *(c.arguments for c in response.calls)]
            wrote = sum(map(len, texts)) // CHARACTERS_PER_TOKEN
        cost, cached = self.facts.cost(response, read, wrote), response.tokens.cached
        return Usage(input_tokens=read, cached_tokens=cached, output_tokens=wrote, cost=cost)

    def _changes_to_answer(
        self, request: Request, response: ChatResponse, reply: Reply
    ) -> Iterator[str]:
        """Describe each way in which the answer differs from what the model wrote."""
        if response.is_masked and HIDDEN in (reply.answer or ""):
            yield f"wrote a secret, and its answer has {HIDDEN} in that place"
        start = one_line(thinking.doubtful_thinking(response), _QUOTED_WIDTH)
        if start and not self._template_opens_thinking:
            yield f"wrote a lone </think>, and its answer leaves out what came before: {start}"
        if self._protocol_for(request) is text_protocol:
            rest = one_line(text_protocol.text_after_answer(response, reply), _QUOTED_WIDTH)
            if rest:
                yield f"wrote on after <<RETURN>>, and its answer leaves that out: {rest}"

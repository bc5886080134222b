"""Send one request to `/chat/completions`, and read its reply."""

from msgspec.structs import replace

from mentals.config.tables import ApiName
from mentals.core.events import Emit, Progress
from mentals.models.apis.bodies import expecting
from mentals.models.apis.faults import Fault
from mentals.models.apis.openai.client import OpenAiClient
from mentals.models.apis.openai.request import encode, refused_parameter, strict_schema
from mentals.models.apis.openai.response import ResponseBuilder
from mentals.models.apis.streams import unless_broken
from mentals.models.chat import ChatRequest, ChatResponse, OnText

_LONG_PROMPT = 500  # tokens


class OpenAiChat(OpenAiClient):
    """The Chat Completions API, as an `Api` for an `Endpoint`."""

    kind: ApiName = "chat"

    async def complete(self, request: ChatRequest, on_text: OnText, emit: Emit) -> ChatResponse:
        builder = ResponseBuilder()
        try:
            async with self.post("/chat/completions", encode(request, self.remote)) as events:
                async for chunk in events:
                    if (text := _add(builder, chunk, emit)) and events.is_streamed:
                        on_text(text)
        except Fault as fault:
            # OpenRouter follows a reply that has reached its limit with an error and the usage.
            if not (builder.is_cut and fault.is_bad_request and isinstance(fault.body, dict)):
                raise
            builder.add({"usage": fault.body.get("usage")})
        response = builder.build(events.is_streamed, events.has_end_mark)
        if strict := strict_schema(request, self.remote):
            response = replace(response, text=strict.restored(response.text))
        return unless_broken(response, events.is_streamed)

    def refused_parameter(self, fault: Fault, request: ChatRequest) -> str | None:
        return refused_parameter(fault, encode(request, self.remote))


def _add(builder: ResponseBuilder, chunk: object, emit: Emit) -> str:
    match chunk:  # llama.cpp's server sends these if it is asked to
        case {"prompt_progress": {"total": int(total), "cache": int(old), "processed": int(read)}}:
            if total - old > _LONG_PROMPT:
                emit(Progress(f"reading {total - old:,} tokens", (read - old) / (total - old)))
        case {"choices": [{"error": dict(error)}, *_]} if error:
            raise Fault(error)
    with expecting("a chat completion", chunk):
        return builder.add(chunk)

"""These types hold a chat request and its response, in a form that belongs to no provider.

Protocols write and read these types. Each API translates them to and from its wire format.
"""

from collections.abc import Callable
from typing import Literal, Protocol

from msgspec import Struct

from mentals.base.attachments import Attachment
from mentals.base.text import Json
from mentals.config.tables import Effort
from mentals.core.events import Emit

OnText = Callable[[str], None]  # is given each piece of a reply as it arrives
Finish = Literal["whole", "cut", "refused", "rejected_call", "broken", "unknown"]


class ToolCall(Struct, frozen=True):
    """A call that travels through the provider's own function calling."""

    name: str
    arguments: str  # JSON, which may be malformed in a response
    opaque: Json  # the call's "id", and whatever else the provider wants back with it

    @property
    def id(self) -> str:
        return str(self.opaque.get("id", ""))


class UserMessage(Struct, frozen=True):
    """A turn of the user."""

    text: str
    images: tuple[Attachment, ...] = ()


class AssistantMessage(Struct, frozen=True):
    """An earlier reply of the model."""

    text: str
    calls: tuple[ToolCall, ...] = ()
    opaque: Json = {}  # such as signed reasoning
    provider: str = ""  # stands for the only model that may be sent this and the calls' opaque data


class ToolMessage(Struct, frozen=True):
    """The result of one `ToolCall`."""

    text: str
    call_id: str
    failed: bool = False


Message = UserMessage | AssistantMessage | ToolMessage


class NamedSchema(Struct, frozen=True):
    """A JSON Schema with a name. It describes a tool's arguments, or the form of a reply."""

    name: str
    schema: Json
    description: str = ""


class ChatRequest(Struct, frozen=True):
    """One request. A protocol sets the fields up to `stop`, and the layers below it the rest."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[NamedSchema, ...] = ()
    schema: NamedSchema | None = None  # constrains the decoding of the reply
    stop: tuple[str, ...] = ()
    model: str = ""
    temperature: float | None = None
    reasoning: Effort | None = None
    max_tokens: int | None = None
    context_window: int | None = None  # as the user has set it
    server_options: Json = {}  # sent as they are, to a server that is known to take them
    omitted: frozenset[str] = frozenset()  # parameters that the API has refused, by its own names

    def texts(self) -> list[str]:
        return [self.system, *(message.text for message in self.messages)]

    def size_in_bytes(self) -> int:
        """Return the bytes of all that the model reads as text."""
        calls = (c for m in self.messages if isinstance(m, AssistantMessage) for c in m.calls)
        texts = [*self.texts(), *(call.arguments for call in calls), *map(repr, self.tools)]
        return sum(len(text.encode(errors="replace")) for text in texts)

    def has_images(self) -> bool:
        return any(isinstance(each, UserMessage) and each.images for each in self.messages)


class TokenCounts(Struct, frozen=True):
    """The usage that a server reports. A count that it leaves out is None."""

    input: int | None = None
    output: int | None = None  # with any hidden thinking
    cached: int = 0  # the part of `input` that came from a cache
    cache_writes: int = 0  # the part of `input` that went into one
    hour_cache_writes: int = 0  # the part of those that is kept for an hour, at a higher price
    maybe_uncounted: int = 0  # cache reads and writes, which some servers leave out of `input`


class ChatResponse(Struct, frozen=True):
    """The model's reply to a `ChatRequest`."""

    text: str = ""
    finish: Finish = "whole"
    raw_finish: str = ""  # the finish reason in the provider's words
    reasoning: str = ""  # where it comes apart from the text
    calls: tuple[ToolCall, ...] = ()
    tokens: TokenCounts = TokenCounts()
    opaque: Json = {}  # to be sent back with a turn that has calls
    provider: str = ""  # stands for the model that the opaque data comes from
    cost: float | None = None  # in US dollars, if the provider says
    service_tier: str = ""  # on which the price can depend, as on the next
    speed: str = ""
    refusal: str = ""  # the model's own words, if it has refused
    rejection: str = ""  # why the endpoint would not pass on the call that the text holds
    served_by: str = ""  # the host and the model, among which a router may choose
    is_masked: bool = False  # a secret in it has been hidden


class ChatClient(Protocol):
    """Anything that answers a `ChatRequest`: an API, or middleware around one."""

    async def complete(self, request: ChatRequest, on_text: OnText, emit: Emit) -> ChatResponse: ...

"""These types hold a chat request and its response, in a form that belongs to no provider.

Protocols write and read these types. Each API translates them to and from its wire format.
"""

from collections.abc import Callable
from typing import Literal, Protocol

from msgspec import Struct

from mentals.base.attachments import Attachment
from mentals.base.text import Json
from mentals.core.events import Emit

OnText = Callable[[str], None]  # is given each piece of a reply as it arrives
Finish = Literal["whole", "cut", "refused", "rejected_call", "broken", "unknown"]


class ToolCall(Struct, frozen=True):
    """A call that travels through the provider's own function calling."""

    name: str
    arguments: str  # JSON, which may be malformed in a response
    opaque: Json  # the call's "id", and whatever else the provider wants back with it


class UserMessage(Struct, frozen=True):
    """A turn of the user."""

    text: str
    images: tuple[Attachment, ...] = ()


class AssistantMessage(Struct, frozen=True):
    """An earlier reply of the model."""

    text: str
    calls: tuple[ToolCall, ...] = ()
    opaque: Json = {}  # such as signed reasoning
    provider: str = ""  # the only API that may be sent this opaque data, and that of the calls


class ToolMessage(Struct, frozen=True):
    """The result of one `ToolCall`."""

    text: str
    call_id: str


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
    max_tokens: int | None = None
    server_options: Json = {}  # sent as they are, to a server that is known to take them
    omitted: frozenset[str] = frozenset()  # parameters that the API has refused, by its own names

    def texts(self) -> list[str]:
        return [self.system, *(message.text for message in self.messages)]

    def has_images(self) -> bool:
        return any(isinstance(each, UserMessage) and each.images for each in self.messages)


class TokenCounts(Struct, frozen=True):
    """The usage that a server reports. A count that it leaves out is None."""

    input: int | None = None
    output: int | None = None
    cached: int = 0  # the part of `input` that came from a cache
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
    provider: str = ""  # the API that the opaque data comes from
    refusal: str = ""  # the model's own words, if it has refused
    rejection: str = ""  # why the endpoint would not pass on the call that the text holds
    served_by: str = ""  # the host and the model, among which a router may choose
    is_masked: bool = False  # a secret in it has been hidden


class ChatClient(Protocol):
    """Anything that answers a `ChatRequest`: an API, or middleware around one."""

    async def complete(self, request: ChatRequest, on_text: OnText, emit: Emit) -> ChatResponse: ...

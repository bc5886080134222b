"""Rebuild a request that a run has sent, for `mentals show --step`."""

from typing import NamedTuple

from msgspec.structs import replace

from mentals.base.text import Json
from mentals.config.providers import RemoteModel
from mentals.config.tables import ApiName, ProtocolName, is_local
from mentals.core.ports import Request
from mentals.models.apis.choice import APIS
from mentals.models.apis.opaque_data import with_own_data_only
from mentals.models.chat import AssistantMessage, ChatRequest, ToolMessage, UserMessage
from mentals.models.chat_model import PROTOCOLS
from mentals.models.protocols import question

_SPEAKERS = {UserMessage: "user", AssistantMessage: "assistant", ToolMessage: "tool"}
_HOLD_MESSAGES = ("messages", "input", "system", "instructions")


class Preview(NamedTuple):
    """A request in its neutral form, and as its API was sent it."""

    chat: ChatRequest
    body: Json

    def messages(self) -> list[tuple[str, list[str]]]:
        """Return the speaker and the texts of each message."""
        found = [("system", [self.chat.system])]
        for message in self.chat.messages:
            calls = message.calls if isinstance(message, AssistantMessage) else ()
            texts = [message.text, *(f"{call.name} {call.arguments}" for call in calls)]
            found.append((_SPEAKERS[type(message)], [text for text in texts if text]))
        return found

    def settings(self) -> Json:
        return {key: value for key, value in self.body.items() if key not in _HOLD_MESSAGES}


def preview(
    request: Request, model: str, protocol: ProtocolName | None, api: ApiName, origin: str
) -> Preview:
    """`origin` is the label of the model that has replied. Without it, no opaque data is shown."""
    written = PROTOCOLS[protocol or ("schema" if is_local(model) else "text")]
    chat = replace(
        question.write(request) if request.is_question else written.write(request),
        model=model,
        temperature=request.temperature,
        reasoning=request.reasoning,
        max_tokens=request.max_output,
    )
    is_known = origin.startswith(f"{api}:")
    chat = with_own_data_only(chat, origin if is_known else f"{api}:")
    return Preview(chat, APIS[api].encode(chat, RemoteModel("", None, False, streams=False)))

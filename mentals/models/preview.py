"""Rebuild the body of a request that a run has sent, for `mentals show --step`."""

from msgspec.structs import replace

from mentals.base.text import Json
from mentals.config.tables import ProtocolName
from mentals.core.ports import Request
from mentals.models.apis.openai.request import encode
from mentals.models.pool import PROTOCOLS, protocol_for
from mentals.models.protocols import question


def request_body(request: Request, model: str, configured: ProtocolName | None) -> Json:
    protocol = PROTOCOLS[protocol_for(model, configured)]
    chat = question.write(request) if request.is_question else protocol.write(request)
    return encode(replace(chat, model=model, temperature=request.temperature), streams=False)

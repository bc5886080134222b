"""Rebuild the body of a request that a run has sent, for `mentals show --step`."""

from mentals.base.text import Json
from mentals.config.tables import ProtocolName
from mentals.core.ports import Request
from mentals.models.pool import PROTOCOLS, protocol_for


def request_body(request: Request, model: str, configured: ProtocolName | None) -> Json:
    body = {"model": model, **PROTOCOLS[protocol_for(model, configured)].write(request)}
    if request.temperature is not None:
        body["temperature"] = request.temperature
    return body

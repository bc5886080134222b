"""The `schema` protocol where nothing can be called: small models answer best in prose."""

import re
from contextlib import suppress

import msgspec

from mentals.core.ports import Request
from mentals.core.turns import Flaw, Prompt, Reply
from mentals.models.completion import Json
from mentals.models.protocols import task, wording

_IN_QUOTES = re.compile(r'"([^"\n]+)"')
_BOXED: Json = {
    "type": "object",
    "properties": {"answer": {"type": "string"}},
    "required": ["answer"],
    "additionalProperties": False,
}


def schema_for(request: Request) -> Json | None:
    if request.output:
        return request.output.schema
    return _BOXED if _mends_a_line(request) else None


def read(text: str, request: Request) -> Reply:
    if request.output or request.callables:
        return wording.plain_reply(text)
    if _mends_a_line(request):
        with suppress(msgspec.DecodeError, KeyError):  # a server may ignore the constraint
            text = msgspec.json.decode(text, type=dict[str, str])["answer"]
    quoted = _IN_QUOTES.fullmatch(text.strip())
    if quoted and not task.may_want_quotes(request.turns):
        text = quoted[1]
    return wording.plain_reply(text)


def _mends_a_line(request: Request) -> bool:
    """Left to prose, a small model discusses a rejected line where it should give a new one."""
    match request.turns:
        case (*_, Reply(answer=str(answer)), Prompt(parts=(Flaw(kind="rejected"), *_))):
            return "\n" not in answer
    return False

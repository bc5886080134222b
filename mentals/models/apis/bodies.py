"""These functions help the APIs to write the JSON of a request, and to read that of a reply."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mentals.base.attachments import Attachment
from mentals.base.text import Json, one_line
from mentals.models.apis.faults import Fault


def merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> Json:
    """Add the user's own fields to a body. A table is merged with one of the same name."""
    result = dict(body)
    for key, value in extra.items():
        are_tables = isinstance(value, dict) and isinstance(body.get(key), dict)
        result[key] = merged(body[key], value) if are_tables else value
    return result


def without_unset(fields: Json, omitted: frozenset[str] = frozenset()) -> Json:
    """Leave out the fields that have no value, and those that the endpoint has refused."""
    return {k: v for k, v in fields.items() if v not in (None, [], {}) and k not in omitted}


def data_url(image: Attachment) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def count_in(table: object, key: str) -> int | None:
    """Return a number from a reply's usage, whatever shape the server gave that."""
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, int) and value >= 0 else None


def reported_cost(usage: object) -> float | None:
    """Return a gateway's own figure. With the user's own key, the provider bills beside it."""
    if not isinstance(usage, dict):
        return None
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        details = usage.get("cost_details")
        parts.append(details.get("upstream_inference_cost") if isinstance(details, dict) else None)
    amounts = [each for each in parts if isinstance(each, int | float) and 0 <= each < math.inf]
    return sum(amounts) if amounts == parts else None


@contextmanager
def expecting(what: str, chunk: object) -> Iterator[None]:
    """Raise Fault if the chunk that is read within this block has the wrong shape."""
    try:
        yield
    except (TypeError, AttributeError, LookupError):
        shown = one_line(str(chunk), 120)
        # A web page in place of a reply means a wrong address, which waiting does not fix.
        status = 200 if shown.startswith("<") else None
        raise Fault(f"the reply is not {what}: {shown}", status) from None

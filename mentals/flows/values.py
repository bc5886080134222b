"""Values leave a flow as JSON, so that a tool, a model and a journal all see the same."""

import datetime
import decimal
import json
import pathlib
from typing import Any

from pydantic_monty import MontyClassProxy


def as_json(value: Any) -> str:
    """Return the value as one line of JSON. Raises ValueError if JSON cannot hold it."""
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_simplified)
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def as_plain(value: Any) -> Any:
    """Return the value in JSON's types. Raises ValueError."""
    return value if isinstance(value, str) else json.loads(as_json(value))


def _simplified(value: Any) -> Any:
    match value:
        case set() | frozenset():
            return sorted(value, key=repr)  # the host's order changes from process to process
        case datetime.date() | datetime.time():
            return value.isoformat()
        case decimal.Decimal() | pathlib.PurePath():
            return str(value)
        case MontyClassProxy():
            return value.attributes
    raise TypeError(f"a value of the type {type(value).__name__} cannot be written as JSON")

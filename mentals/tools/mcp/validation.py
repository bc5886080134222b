"""This module validates values by a server's JSON Schema, which may be broken or careless.

In case of doubt a value passes, since the server has the last word.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry

_PATTERN_SECONDS = 0.2


def validator_of(schema: Mapping[str, Any]) -> Validator:
    """Return a validator that never fetches a reference. Raises SchemaError for a broken schema."""
    draft: Any = validators.validator_for(schema, default=Draft202012Validator)
    draft.check_schema(schema, format_checker=None)  # Python's `re` does not know every pattern
    # At a reference to the root, its `$schema` would bring back the strict rules.
    rest = {key: value for key, value in schema.items() if key != "$schema"}
    return _lenient(draft)(rest, registry=Registry())


@cache
def _lenient(draft: Any) -> type[Validator]:
    def check_type(
        validator: Validator, kind: Any, value: Any, schema: Mapping[str, Any]
    ) -> Iterator[ValidationError]:
        if not (value is None and schema.get("nullable") is True):  # as OpenAPI writes it
            yield from draft.VALIDATORS["type"](validator, kind, value, schema)

    keywords = {"type": check_type, "pattern": _check_pattern}
    if "anyOf" in draft.VALIDATORS:  # generated schemas often have alternatives that overlap
        keywords["oneOf"] = draft.VALIDATORS["anyOf"]
    extended: type[Validator] = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    return extended


def _check_pattern(
    validator: Validator, pattern: Any, value: Any, schema: Mapping[str, Any]
) -> Iterator[ValidationError]:
    with suppress(regex.error, TimeoutError):
        if isinstance(value, str) and not regex.search(pattern, value, timeout=_PATTERN_SECONDS):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

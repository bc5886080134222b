"""Some servers constrain only objects, so an answer of any other type is put into one."""

import json
from contextlib import suppress

from mentals.base.text import Json
from mentals.core.turns import Reply
from mentals.lang.output import Output, embeddable_schema, load_value
from mentals.models.chat import NamedSchema
from mentals.models.protocols.reading import plain_reply

_FIELD = "answer"


def as_object(output: Output) -> Output:
    if output.schema.get("type") == "object":
        return output
    inner, definitions = embeddable_schema(output.schema)
    schema: Json = {
        "type": "object",
        "properties": {_FIELD: inner},
        "required": [_FIELD],
        "additionalProperties": False,
    }
    return Output(schema | definitions, output.form and f'{{"{_FIELD}": {output.form}}}')


def constraint(output: Output) -> NamedSchema:
    return NamedSchema(_FIELD, as_object(output).schema)


def typed_reply(text: str, output: Output) -> Reply:
    """Return the reply with its answer taken out of any object that `as_object` asked for."""
    if as_object(output) is not output:
        with suppress(ValueError, RecursionError):  # a server may ignore the constraint
            value = load_value(text.strip().strip("`").removeprefix("json"))
            if isinstance(value, dict) and value.keys() == {_FIELD}:
                return Reply(text, answer=json.dumps(value[_FIELD], ensure_ascii=False))
    return plain_reply(text)

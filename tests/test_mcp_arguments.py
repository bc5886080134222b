"""A call's arguments are converted and checked by its tool's schema before the server sees them."""

import json

import pytest
from conftest import agent_using, users_config
from flows import value_of
from scripted import call, done
from test_mcp import toy

from mentals.tools.calling import ToolError
from mentals.tools.mcp.arguments import checked_arguments

INTEGER, STRING, NULL = {"type": "integer"}, {"type": "string"}, {"type": "null"}
INTEGERS = {"type": "array", "items": INTEGER}


def having(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def declare(schema):
    users_config(f"{toy()}env.SCHEMA = {json.dumps(json.dumps(schema))}")


def test_a_call_is_converted_or_else_not_made(run, endpoint):
    due = {"type": ["string", "null"]}
    declare(having("id", "due", id=INTEGER, due=due, open={"type": "boolean"}, tags=INTEGERS))
    steps = {
        call("echo", id="890", due=None, open="true", tags='[1, "2"]'): (
            '{"id": 890, "due": null, "open": true, "tags": [1, 2]}]'
        ),
        call("echo", id=1, due="May", open=None): '{"id": 1, "due": "May"}]',
        call("echo", id="one", due="May", tags=[1, "b"]): (
            'Not run: bad value for `id`: expected integer, got "one"; '
            'bad value for `tags[1]`: expected integer, got "b"'
        ),
        call("echo", id=None, due=None): "bad value for `id`: expected integer, got null",
    }
    assert run(agent_using("mcp:toy/echo"), *steps, done()).status == 0
    for number, expected in enumerate(steps.values(), 1):
        assert endpoint.told(number).endswith(expected)


def test_a_flows_arguments_are_converted_too():
    declare(having(ids=INTEGERS))
    assert value_of("import json\nreturn echo(ids=json.loads('[\"890\"]'))[2]", "use: mcp:toy") == {
        "ids": [890]
    }


def test_a_remote_reference_is_not_fetched_and_blocks_nothing(run, endpoint, site):
    remote = {"$ref": site.serve("/s.json", json.dumps(INTEGER), "application/json")}
    declare(having(a=remote, b={"not": remote}, c={"type": "whole"}, id=INTEGER))
    steps = call("echo", a="x", b=1, c="1", id="2"), call("echo", a="x", id="y"), done()
    run(agent_using("mcp:toy/echo"), *steps)
    assert endpoint.told(1).endswith('{"a": "x", "b": 1, "c": "1", "id": 2}]')
    assert "bad value for `id`" in endpoint.told(2)
    assert site.asked == []


@pytest.mark.parametrize(
    "broken",
    [
        {"$defs": [], "properties": {"a": 5}},
        {"properties": ["a"]},
        {"required": True},
        {"type": None},
    ],
)
def test_a_tool_with_a_broken_schema_can_be_called(run_here, endpoint, broken):
    declare({"type": "object", **broken})
    assert run_here(agent_using("mcp:toy/echo"), call("echo", a="1"), done()).error is None
    assert endpoint.told().endswith('{"a": "1"}]')


TAGGED = {
    "oneOf": [
        having("kind", kind={"const": "x"}, value=INTEGER, n=INTEGER),
        having("kind", kind={"const": "y"}, value=STRING, n=INTEGER),
    ]
}


@pytest.mark.parametrize(
    ("schema", "given", "sent"),
    [
        (INTEGER, " -12345678901234567890123 ", -12345678901234567890123),
        ({"type": "number"}, "2.5", 2.5),
        ({"type": "boolean"}, "False", False),
        (STRING, 890, "890"),
        (STRING, "null", "null"),
        ({"type": ["integer", "string"]}, "890", "890"),
        ({"anyOf": [INTEGER, NULL]}, "890", 890),
        ({"anyOf": [INTEGER, NULL]}, "null", None),
        ({"anyOf": [INTEGER, NULL]}, None, None),
        ({"type": "string", "nullable": True}, None, None),
        ({"enum": [1, 2]}, "2", 2),
        ({"oneOf": [INTEGER, {"type": "number"}]}, "3", 3),
        ({"allOf": [INTEGERS, {"type": "array"}]}, '["1"]', [1]),
        ({"$ref": "#"}, '{"a": {"a": null}}', {"a": {}}),
        ({**having(n=INTEGER), "additionalProperties": False}, {"n": "1", "m": None}, {"n": 1}),
        (TAGGED, {"kind": "y", "value": "5", "n": "3"}, {"kind": "y", "value": "5", "n": 3}),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "Zoë", "Zoë"),
        ({"type": "string", "pattern": "(["}, "x", "x"),
        ({"type": "string", "pattern": "^(a|aa)+$"}, "a" * 90 + "b", "a" * 90 + "b"),
        ({"type": "string", "format": "date"}, "soon", "soon"),
        ({"$ref": "#/properties/a"}, "1", "1"),
        ({"type": "object", "required": "name"}, {}, {}),
    ],
)
def test_what_has_one_reading_is_converted(schema, given, sent):
    arguments = {"a": given}
    written = json.dumps(arguments)
    assert json.dumps(checked_arguments(having(a=schema), arguments)) == json.dumps({"a": sent})
    assert json.dumps(arguments) == written


@pytest.mark.parametrize(
    ("schema", "given", "words"),
    [
        *((INTEGER, each, "`a`: expected integer") for each in ("2.5", "007", "1,000", "", True)),
        *(({"type": "number"}, each, "expected number") for each in ("NaN", "1e999", "true")),
        ({"type": "boolean"}, "yes", 'expected boolean, got "yes"'),
        ({"type": "boolean"}, 1, "expected boolean, got 1"),
        (STRING, 1.10, "expected string"),
        (STRING, ["x"], "expected string"),
        (INTEGERS, "1", "expected array"),
        (INTEGERS, [None], "`a[0]`: expected integer, got null"),
        (INTEGERS, "[" * 100_000, "expected array"),
        ({"anyOf": [INTEGER, NULL]}, "x", "expected integer or null"),
        ({"anyOf": [INTEGERS, NULL]}, ["x"], "`a[0]`: expected integer"),
        ({"anyOf": [having(v=INTEGER), having(v=NULL)]}, 5, "expected object"),
        ({"enum": ["low", "high"]}, "mid", "is not one of ['low', 'high']"),
        ({"type": "integer", "minimum": 1}, "0", "less than the minimum of 1"),
        ({"type": "string", "pattern": "^T-"}, "7", "does not match '^T-'"),
        (having("n", n=INTEGER), {"n": None}, "`a`: 'n' is a required property"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_anything_else_is_refused_with_its_name(schema, given, words):
    with pytest.raises(ToolError) as caught:
        checked_arguments(having(a=schema), {"a": given})
    assert words in str(caught.value)

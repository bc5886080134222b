"""These properties hold for any source, any reply, and any text that is cut to fit."""

import asyncio
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from msgspec.structs import replace

from mentals.base.errors import LimitError, UsageError
from mentals.base.signatures import native_signatures
from mentals.base.text import shorten
from mentals.core.ports import Environment, Request
from mentals.core.turns import Body, Call, Input, Note, Omitted, Prompt, Reply, Result
from mentals.lang.instruction import fill
from mentals.lang.link import analyze, program_from
from mentals.lang.output import Output, validate_answer
from mentals.lang.shorthand import BadType, parse_type
from mentals.lang.sources import MAIN, Source, Sources
from mentals.models.apis.finish_reasons import classify_finish
from mentals.models.chat import ChatResponse
from mentals.models.errors import ContextFull
from mentals.models.middleware.context_truncation import ContextTruncation
from mentals.models.middleware.shortening import fit, size
from mentals.models.protocols import schema, text, tools
from mentals.models.protocols.reading import read_reply
from mentals.tools.runtime.clip import Clip


def soup(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=4), max_size=30).map("".join)


SOURCES = soup(
    *("\n", "\n", "\n", "# root\n", "# a\n", "## use:", " a", ",", " fail", "## input: ", "```"),
    *("~~~", "{{a}}", "{{/a}}", "{{b}}", "{{/b}}", "///", "---", "a: b", "  ", "> ", "- ", "#!"),
    *("## max_context: ", "3", "## uses: a", "## description: ", "<x>", "\t"),
    *("## run: bash\n", "## run: python\n", "\n```\n", "# /// script\n", "# ///\n", "./b.gen", "#"),
    *("## verify: ", "## output: ", "{", "}", "[str]", "b.json", "## parallel: true"),
)
TRICKY = soup(
    *("<<CALL>>", "<<RETURN>>", "```", "```json\n", "{", "}", "[", "]", '"', "\\", ",", "\n", ":"),
    *("<think>", "</think>", '{"name": "send_message"', ', "message": "', '"}', "<tool_call>"),
)
PROSE = st.text("abc xyz.,!?\n", max_size=40)
REQUEST = Request(
    (1, 1),
    "root",
    (native_signatures()["send_message"],),
    (Prompt((Body("Go."), Input(None))),),
    Environment("2030-01-01", "Linux"),
)


def compile_source(source):
    return program_from("a.gen", "", Sources({MAIN: source}, {}), ())


@given(SOURCES)
def test_any_source_compiles_or_points_into_itself(source):
    def read(importer, path):
        raise UsageError(f"there is no file {path}")

    analysis = analyze(
        Source(MAIN, "a.gen", source), "", read, lambda id: None, native_signatures(), ()
    )
    has_errors = any(each.severity == "error" for each in analysis.diagnostics)
    assert (analysis.program is None) == has_errors
    for each in analysis.diagnostics:
        assert each.source_line == source.split("\n")[each.position.line - 1]
        assert 1 <= each.position.column <= len(each.source_line) + 1
        assert "^" in each.lines()[2]


@given(soup(*"{}[]:,|?\"' \\", "a", "str", "int", "null", "1", "a: "))
def test_any_type_parses_or_points_into_itself(text):
    try:
        Draft202012Validator.check_schema(parse_type(text).schema)
    except BadType as fault:
        assert 0 <= fault.offset <= fault.offset + fault.width <= len(text)


def type_of(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)}: {type_of(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{' | '.join(map(type_of, value)) or 'any'}]"
    return "null" if value is None else type(value).__name__


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(max_size=5),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=5), inner),
        max_leaves=8,
    )
)
def test_a_value_fits_its_own_type_and_no_other(value):
    output = Output(*parse_type(f"{{ x: {type_of(value)} }}"))
    fenced = f"Here:\n```json\n{json.dumps({'x': value}, indent=1)}\n```"
    assert json.loads(validate_answer(fenced, output)) == {"x": value}
    with pytest.raises(ValueError, match="`x`"):
        validate_answer(json.dumps({"x": {"unheard of": value}}), output)


@given(st.lists(st.text("ab *_<>&\\[]|=-\t\né", max_size=60), min_size=1, max_size=5))
def test_bodies_come_back_as_written(texts):
    bodies = [f"Start {each} end" for each in texts]
    names = ["root", *(f"n{index}" for index in range(1, len(bodies)))]
    program = compile_source("".join(f"# {n}\n{b}\n" for n, b in zip(names, bodies, strict=True)))
    assert [fill(each.body.text, {}) for each in program.instructions.values()] == bodies


@given(SOURCES)
def test_a_value_is_inserted_once_whatever_it_holds(value):
    program = compile_source("{{a}}1{{/a}}{{b}}2{{/b}}\n# root\n<{{a}}>")
    assert fill(program.root.body.text, program.values({"a": value})[MAIN]) == f"<{value}>"


def read(protocol, content, finish="stop"):
    return read_reply(protocol, ChatResponse(content, classify_finish(finish), finish), REQUEST)


@given(TRICKY, st.sampled_from([text, tools, schema]), st.sampled_from(["stop", "length"]))
def test_any_reply_is_at_most_one_thing(content, protocol, finish):
    reply = read(protocol, content, finish)
    assert bool(reply.calls) + (reply.answer is not None) + (reply.flaw is not None) <= 1


@given(PROSE, TRICKY, st.booleans(), st.sampled_from(["", "<<CALL>>"]), TRICKY)
def test_a_call_is_read_exactly_whatever_its_strings_hold(before, message, fenced, marker, after):
    written = json.dumps({"name": "send_message", "message": message}, ensure_ascii=False)
    written = f"```json\n{written}\n```" if fenced else written
    after = after.replace("</think>", "") if marker else ""
    reply = read(text, f"{before}{written}\n{marker}{after}")
    assert reply.calls == (Call("send_message", {"message": message}),)
    assert reply.text == f"{before}{written}\n<<CALL>>"


@given(TRICKY, st.data(), st.sampled_from([text, schema]))
def test_no_part_of_a_call_is_ever_run(message, data, protocol):
    written = json.dumps({"name": "send_message", "message": message})
    reply = read(protocol, written[: data.draw(st.integers(0, len(written) - 1))])
    assert reply.calls == ()
    assert reply.answer is None


@given(TRICKY, st.sampled_from([text, tools, schema]))
def test_nothing_in_thinking_is_run(thought, protocol):
    reply = read(protocol, f"<think>{thought.replace('</think>', '')}")
    assert reply.calls == ()
    assert reply.answer is None


MENTIONS = st.builds(
    str.format,
    st.sampled_from(
        [
            "Some prose.",
            "It ends with {} as a rule.",
            "The last word is {}, and that's all.",
            "Write `{}`",
            'Write "{}"',
            "Write “{}”",
            "rest = text.split('{}')[-1]",
            're.sub(r".*{}", "", text)',
            "sed s/{}//",
            "(see {})",
            "Use **{}** there.",
            "<code>{}</code>",
            "pattern = ^.*?{}$",
            "Done. {} Then more.",
            "```\n{}\n```",
            "~~~text\nIt is done.{}\n~~~",
            "````md\n```\n{}\n```\n````",
            'TEMPLATE = """\n{}\n"""',
            '{{"tag": "{}"}}',
        ]
    ),
    st.sampled_from(["<think>", "</think>", "</thinking>", "<<CALL>>", "<<RETURN>>"]),
)
ANSWERS = st.lists(MENTIONS, min_size=1, max_size=6).map("\n".join)


def answering(protocol, answer):
    if protocol is schema:
        return json.dumps({"thought": answer, "name": "finish", "answer": answer})
    return f"{answer}\n<<RETURN>>" if protocol is text else answer


@given(ANSWERS, st.sampled_from([text, tools, schema]))
def test_markers_and_tags_in_an_answer_are_text(answer, protocol):
    assert read(protocol, answering(protocol, answer)).answer == answer


@given(ANSWERS, ANSWERS, st.sampled_from(["<think>\n", ""]), st.sampled_from([text, tools, schema]))
def test_thinking_is_removed_whatever_it_and_the_answer_mention(thought, answer, opening, protocol):
    bad = '{"name": "send_message", "message": "bad"}\n<<CALL>>'
    content = f"{opening}{thought}\n{bad}\n</think>\n\n{answering(protocol, answer)}"
    assert read(protocol, content).answer == answer


@given(ANSWERS.filter(lambda answer: "<<CALL>>" in answer))
def test_a_stop_within_an_answer_is_noticed(answer):
    stopped = ChatResponse(answer.partition("<<CALL>>")[0])
    assert text.may_have_stopped_early(stopped, text.read(stopped, REQUEST), REQUEST)


@given(TRICKY, st.sampled_from([text, tools, schema]), st.sampled_from(["length", "other"]))
def test_nothing_comes_of_a_reply_that_is_not_whole(content, protocol, finish):
    assert read(protocol, answering(protocol, content), finish).answer is None


@given(st.lists(st.text(max_size=30)), st.integers(1, 40), st.integers(0, 40))
def test_a_clip_equals_the_shortened_whole(pieces, limit, keep):
    clip, keep = Clip(limit), min(keep, limit)
    for piece in pieces:
        clip.add(piece)
    assert clip.text(keep) == shorten("".join(pieces), keep)


@given(st.lists(st.tuples(st.integers(0, 3000), st.booleans()), max_size=12), st.integers(0, 9000))
def test_fitting_keeps_the_body_the_input_and_the_order_of_turns(steps, room):
    current = Input("first " * 100)
    turns = [Prompt((Body("body " * 100), current))]
    for index, (length, new_call) in enumerate(steps):
        current = Input(f"input {index} " * 50) if new_call else current
        part = current if new_call else Result(Call("f", {}), "r" * length)
        turns += [Reply("c" * length, (Call("f", {}),)), Prompt((part,))]
    fitted = fit(turns, room)
    parts = [part for prompt in fitted[::2] for part in prompt.parts]
    assert parts[0] == Body("body " * 100)
    assert current in parts
    assert [type(turn) for turn in fitted] == [Prompt, *[Reply, Prompt] * (len(fitted) // 2)]
    assert size(fitted) <= max(room, 1800 + size(turns[-1:]))
    assert fitted[-1] == turns[-1]
    assert (Omitted() in parts) == (len(fitted) < len(turns))


LENGTHS = st.lists(st.integers(0, 20_000), max_size=4)


@given(LENGTHS, LENGTHS, LENGTHS, st.integers(0, 30_000))
def test_a_newest_result_is_sent_whole_or_is_reported_as_withheld(older, newest, notes, window):
    results = [Result(Call("f", {}), "r" * length) for length in newest]
    turns = list(REQUEST.turns)
    for length in older:
        turns += [Reply("c"), Prompt((Result(Call("f", {}), "o" * length),))]
    stored = [Note(f"k{index}", "n" * length) for index, length in enumerate(notes)]
    turns += [Reply("c"), Prompt((*results, *stored))]
    sent = []

    class Window:
        async def protocol_name(self, emit):
            return "text"

        async def reply(self, request, emit):
            sent.append(request.turns)
            assert len(sent) < 60
            if size(request.turns) > window:
                raise ContextFull("too long")
            return Reply("")

    events = []
    with suppress(LimitError):
        request = replace(REQUEST, turns=tuple(turns))
        reply = asyncio.run(ContextTruncation(Window()).reply(request, events.append))
        for index, result in enumerate(results):
            expected = result.withheld() if index in reply.withheld else result
            assert sent[-1][-1].parts[index] == expected
        assert bool(events) == (sent[-1] != request.turns)

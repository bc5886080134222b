"""These tests cover the `tools` and `schema` protocols, and the shape of a `text` request."""

import datetime
import json
import platform
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, code, mentals
from scripted import call, chunk, done, native, refusal, stream

import mentals as package

SENDER = agent_using("send_message")


def test_compat_the_model_is_told_the_date_and_platform_at_a_low_temperature(stage, endpoint):
    stage("", done())
    days = {datetime.date.today()}
    assert mentals(ROOT / "agents/loop.gen").status == 0
    system = endpoint.requests[0]["messages"][0]["content"]
    assert any(day.isoformat() in system for day in {*days, datetime.date.today()})
    assert platform.system().replace("Darwin", "macOS") in system
    assert len(system) < 1500
    assert endpoint.requests[0]["temperature"] == 0.1


def test_tools_calls_and_results_travel_natively(run, endpoint):
    source = "# root\n## use: send_message, memory, 总结\nGo.\n# 总结\nSum up."

    def delegate(request):
        return native(request["tools"][2]["function"]["name"], "c", input="text")

    result = run(
        source,
        native("send_message", "a", message="hi"),
        native("memory", "b", keyword="k", content="remembered"),
        delegate,
        "short",
        "All done.",
        args=["--protocol", "tools"],
    )
    assert result.status == 0
    assert result.out == "hi\nAll done.\n"
    assert all(tool["function"]["name"].isascii() for tool in endpoint.requests[0]["tools"])
    assert "remembered" in endpoint.told(2)
    assert "tools" not in endpoint.requests[3]
    assert endpoint.requests[4]["messages"][-1] == {
        "role": "tool",
        "tool_call_id": "c",
        "content": "short",
    }


def piece(name=None, arguments="", **more):
    return chunk(tool_calls=[{**more, "function": {"name": name, "arguments": arguments}}])


TAGGED = '<tool_call>\n{"name": "send_message", "arguments": %s}\n</tool_call>\n'
START, ONE, TWO = '{"message": ', '"1"}', '"2"}'


@pytest.mark.parametrize(
    "pieces",
    [
        [
            piece("send_message", START, id="a"),
            piece(None, ONE),
            piece("send_message", START + TWO, id="b"),
        ],
        [piece("send_message", START + ONE, index=0), piece("send_message", START + TWO, index=1)],
        [piece("send_message", START + end, index=0, id=end) for end in (ONE, TWO)],
        [
            *(piece("send_message", START, index=index, id=f"c{index}") for index in (0, 1)),
            *(piece(None, end, index=index) for index, end in enumerate([ONE, TWO])),
        ],
        [chunk(content=TAGGED % (START + end)) for end in (ONE, TWO)],
    ],
    ids=["no index", "no id", "one index", "interleaved", "in tags"],
)
def test_tools_deltas_as_servers_really_send_them(run_here, pieces):
    result = run_here(SENDER, stream(*pieces, chunk("stop")), "done", protocol="tools")
    assert result.messages == ["1", "2"]
    assert result.output == "done"


def test_tools_what_the_provider_attached_goes_back(run_here, endpoint):
    signed = piece("send_message", START + ONE, id="a", extra_content={"signature": "s"})
    run_here(
        SENDER, stream(chunk(reasoning_content="hm"), signed, chunk("stop")), "ok", protocol="tools"
    )
    turn = endpoint.requests[1]["messages"][2]
    assert turn["reasoning_content"] == "hm"
    assert turn["tool_calls"][0]["extra_content"] == {"signature": "s"}


SIGNED = stream(
    chunk(reasoning_content="hm"),
    piece("send_message", START + ONE, id="a", extra_content={"signature": "s"}),
    chunk("stop"),
)


def test_tools_stored_opaque_data_that_names_no_provider_goes_back(stage, endpoint, monkeypatch):
    stage(SENDER, SIGNED, "ok")
    monkeypatch.setattr("mentals.models.apis.endpoint.origin_of", lambda *_: "openai")
    package.load("a.gen").run_sync(protocol="tools", max_steps=1, record="j.jsonl")
    assert '"provider"' not in Path("j.jsonl").read_text()
    assert mentals("resume", "j.jsonl", "--max-steps=2").status == 0
    turn = endpoint.requests[1]["messages"][2]
    assert turn["reasoning_content"] == "hm"
    assert turn["tool_calls"][0]["extra_content"] == {"signature": "s"}


def test_tools_opaque_data_of_another_provider_is_left_out(run, other_endpoint):
    run(SENDER, SIGNED, args=["--protocol=tools", "--max-steps=1", "--record=j.jsonl"])
    other_endpoint.script += ["ok"]
    assert (
        mentals("resume", "j.jsonl", "--max-steps=2", "--endpoint", other_endpoint.url).status == 0
    )
    turn = other_endpoint.requests[0]["messages"][2]
    assert "reasoning_content" not in turn
    assert turn["tool_calls"][0].keys() == {"id", "type", "function"}


def test_tools_unusable_replies_are_neither_run_nor_answers(run_here):
    cut = stream(piece("send_message", '{"message": "ha', id="a"), chunk("length"))
    long = stream(chunk("length", content="It began"))
    result = run_here(SENDER, cut, "", long, native("nope"), "done", protocol="tools")
    assert result.messages == []
    assert result.output == "done"


def test_tools_an_endpoint_without_them_names_the_way_out(run_here):
    result = run_here(SENDER, refusal(400, "this model does not support tools"), protocol="tools")
    assert result.status == "endpoint"
    assert "--protocol text" in result.error


def forms(request):
    return request["response_format"]["json_schema"]["schema"]["anyOf"]


def test_schema_constrains_each_reply_to_a_call_or_the_finish(run, endpoint):
    source = "# root\n## use: send_message, finish\nGo.\n# finish\nEnd it."

    def finish(request):
        return json.dumps(
            {"name": forms(request)[-1]["properties"]["name"]["const"], "answer": "z"}
        )

    replies = ['{"name": "send_message", "message": "hi"}', call("finish", thought="hm", input="x")]
    result = run(source, *replies, "In prose.", finish, args=["--protocol=schema"])
    assert result.status == 0
    assert result.out == "hi\nz\n"
    names = [form["properties"]["name"]["const"] for form in forms(endpoint.requests[0])]
    assert len(set(names)) == 4
    assert {tuple(f["properties"])[:2] for f in forms(endpoint.requests[0])} == {
        ("thought", "name")
    }
    assert '"hi"' in endpoint.told(1)
    assert "response_format" not in endpoint.requests[2]
    assert "hm" not in endpoint.told(2)
    assert "In prose." in endpoint.told(3)


def test_schema_withholds_a_call_that_changes_nothing_but_not_a_repeated_message(
    run_here, endpoint
):
    read, send = call("read_file", file_path="a.gen"), call("send_message", message="hi")
    source = agent_using("read_file", "send_message")
    run_here(source, read, read, send, send, call("finish", answer=""), protocol="schema")
    assert [len(forms(request)) for request in endpoint.requests] == [4, 4, 3, 4, 4]
    assert "2 times" in endpoint.told()


def test_schema_withholds_any_call_that_goes_in_circles_but_not_one_that_is_counted(
    run_here, endpoint
):
    def offered(*thoughts):
        replies = (call("send_message", thought=each, message="hi") for each in thoughts)
        run_here(SENDER, *replies, call("finish", answer=""), protocol="schema")
        return forms(endpoint.requests[-1])[0]["properties"]["name"]["const"]

    assert offered("one", "two", "three", "four") == offered("a", "a") == "send_message"
    assert offered("a", "a", "a") == offered("a", "b", "a", "b", "a") == "finish"


@pytest.mark.parametrize("body", ["Read the file until it says so.", "Lies a.gen, bis es passt."])
def test_schema_withholds_nothing_from_a_loop_that_may_be_meant(run_here, endpoint, body):
    source, read = agent_using("read_file"), call("read_file", file_path="a.gen")
    steps = *[read] * 4, call("finish", answer="")
    run_here(source.replace("Do the work.", body), *steps, protocol="schema")
    assert [len(forms(request)) for request in endpoint.requests] == [3] * 5


@pytest.mark.parametrize(
    "body",
    [
        'Lee el archivo. Si está vacío, escribe "Hola NADIE".',
        'You are strict. Write the file in case it is stale, and answer "PASS" in JSON.',
    ],
)
def test_schema_gives_no_hint_that_the_words_do_not_bear_out(run_here, endpoint, body):
    source = agent_using("read_file", "write_file").replace("Do the work.", body)
    steps = call("read_file", file_path="a.gen"), call("finish", answer="")
    run_here(source, *steps, protocol="schema")
    assert [w for w in ("with this", "placeholder", "not used") if w in endpoint.text()] == []


def test_schema_teaches_a_helper_as_a_call_and_the_answer_in_its_type(run_here, endpoint):
    source = "# root\n## use: clerk\n## output: {n: integer}\nCount.\n# clerk\nCount them."
    run_here(source, call("finish", answer={"n": 1}), protocol="schema")
    assert "Call clerk, a helper" in endpoint.text()
    assert '"answer": {"n": ' in endpoint.text()


def test_schema_names_the_first_step_placeholders_and_what_is_unused(run_here, endpoint):
    source = agent_using("execute_bash_command", "send_message", "fail")
    count, end = call("execute_bash_command", command="echo 4"), call("finish", answer="")
    send = call("send_message", message="4 files")
    body = '1. Count the files.\n2. Send "COUNT files".'
    run_here(source.replace("Do the work.", body), count, send, end, protocol="schema")
    assert endpoint.told(0).endswith("this: Count the files.")
    assert "If COUNT is a placeholder" in endpoint.told(0)
    assert "printed:\n4\n\nYou have not used send_message yet." in endpoint.told(1)
    run_here(source.replace("Do the work.", "Send if need be."), count, end, protocol="schema")
    assert "not used" not in endpoint.told()


@pytest.mark.parametrize(
    ("body", "suggested"),
    [
        ("Count the rows of the table with query.", []),
        ("Run query, and drop the duplicates from the answer.", []),
        ("Run query on the file drop_table.sql.", []),
        ("Run query, and then call `drop_table`.", ["drop_table"]),
        ("Run query, and then delete_rows.", ["delete_rows"]),
    ],
)
def test_schema_suggests_only_calls_that_the_body_names(run, endpoint, body, suggested):
    names = ["query", "drop_table", "delete_rows"]
    source = agent_using(*names).replace("Do the work.", body)
    source += "".join(code(name, "echo 4") for name in names)
    calls = map(call, ["query", *suggested])
    run(source, *calls, call("finish", answer="4"), args=["--protocol=schema"])
    assert [name for name in names[1:] if name in endpoint.told(1)] == suggested


def test_schema_follows_a_failure_with_the_instructions_own_words_for_it(run_here, endpoint):
    body = "Read a.txt. If it is long, stop. If it does not exist, read b.txt. Answer."
    source = agent_using("read_file").replace("Do the work.", body)
    steps = call("read_file", file_path="a.txt"), call("finish", answer="")
    run_here(source, *steps, protocol="schema")
    assert "says: If it does not exist, read b.txt.\n" in endpoint.told()


@pytest.mark.parametrize(("input", "is_last"), [("a pump", True), ("a\npump", False)])
def test_schema_puts_only_a_short_input_after_the_instruction(run_here, endpoint, input, is_last):
    run_here("# root\n## input: a part\nPrice it.", "95", protocol="schema", input=input)
    assert endpoint.told().endswith(input if is_last else "Price it.")


def test_schema_replies_are_checked_though_the_server_should_have(run_here):
    wrong = ["Sure!", '{"name": "finish"}', '{"name": "send_message", "message": "h', call("nope")]
    result = run_here(SENDER, *wrong, '{"name": "finish", "answer": [1]}', protocol="schema")
    assert result.messages == []
    assert result.output == "[1]"


@pytest.mark.parametrize(
    ("protocol", "end"), [("text", done()), ("schema", call("finish", answer=""))]
)
def test_an_argument_called_name_is_taught_nested(stage, endpoint, protocol, end):
    def greet(name: str):
        return f"Hello {name}"

    stage(agent_using("greet"), call("greet", arguments={"name": "Ann"}), end)
    package.load("a.gen", tools=[greet]).run_sync(protocol=protocol)
    assert '{"name": "greet", "arguments": {"name":' in endpoint.text(0)
    assert "Hello Ann" in endpoint.told()


def test_schema_leaves_a_description_that_looks_like_the_finish_alone(run_here, endpoint):
    source = '# root\n## use: b\n## output: {n: int}\n# b\nNever say "<the final answer>".'
    run_here(source, call("finish", answer={"n": 1}), protocol="schema")
    assert 'Never say "<the final answer>".' in endpoint.text()


ROUND = 'That is not right. The answer should be: "no".\n'


@pytest.mark.parametrize("loop", [ROUND * 40, "ha" * 900, "x" + " \n" * 900])
def test_schema_cuts_off_a_reply_that_keeps_repeating(run_here, endpoint, loop):
    result = run_here("# root\nAnswer.", f"Well. {loop}", "yes", protocol="schema")
    assert result.output == "yes"
    assert "kept repeating" in endpoint.told()
    assert len(endpoint.requests[-1]["messages"][-2]["content"]) < 150


@pytest.mark.parametrize(
    ("body", "protocol"),
    [("Say it 40 times.", "schema"), (f"Copy this:\n{ROUND * 40}", "schema"), ("Say it.", "text")],
)
def test_repeats_that_may_be_meant_are_an_answer(run_here, body, protocol):
    result = run_here(f"# root\n{body}", done(ROUND * 40), protocol=protocol)
    assert result.output == (ROUND * 40).strip()


@pytest.mark.parametrize(
    ("body", "reply", "answer"),
    [
        ("Write a title.", '"The End"', "The End"),
        ("Write a title.", '"A" or "B"', '"A" or "B"'),
        ("Write a title, in quotes.", '"The End"', '"The End"'),
        ("Schreibe einen Titel.", '"Das Ende"', '"Das Ende"'),
    ],
)
def test_schema_takes_off_quotation_marks_that_nobody_asked_for(run_here, body, reply, answer):
    assert run_here(f"# root\n{body}", reply, protocol="schema").output == answer


@pytest.mark.parametrize("fixed", ['{"answer": "b"}', "b"])
def test_schema_leaves_no_room_for_remarks_on_a_rejected_line(run_here, endpoint, fixed):
    source = "# root\n## verify: is_b\nWrite it." + code("is_b", '[ "$(cat)" = b ]')
    assert run_here(source, "two\nlines", "a", fixed, protocol="schema").output == "b"
    assert ["response_format" in each for each in endpoint.requests] == [False, False, True]


@pytest.mark.parametrize(
    ("content", "is_written"),
    [("<the whole text>", False), ("<content>", False), ("<no data>", True), ("<br />", True)],
)
def test_schema_writes_no_placeholder_over_a_file(run_here, folder, content, is_written):
    source = agent_using("write_file") + "If there is none, write <no data>."
    saving = call("write_file", file_path="f", content=content)
    run_here(source, saving, call("finish", answer="ok"), protocol="schema")
    assert (folder / "f").exists() == is_written

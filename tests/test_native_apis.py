"""OpenAI, Anthropic and Ollama are asked through their own APIs, here at a scripted address."""

import base64
import json
import re
import struct
import zlib
from itertools import pairwise

import pytest
from conftest import agent_using, installed, mentals, users_config, write
from media import png
from native_apis import Said, calling, message, message_events, response, response_events
from scripted import Raw, call, chunk, done, native, refusal, stream

import mentals as package

GPT, CLAUDE, OLLAMA = "openai/gpt-5", "anthropic/claude-opus-5", "ollama/qwen3"
every_api = pytest.mark.parametrize("model", [GPT, CLAUDE, OLLAMA])
hosted_apis = pytest.mark.parametrize("model", [GPT, CLAUDE])
SENDER = agent_using("send_message")
PLAIN = "# root\nAnswer."
TYPED = "# root\n## use: send_message\n## output: {}\n\nDo the work."


def sending(text, thought=""):
    return calling("send_message", thought, message=text)


@every_api
@pytest.mark.parametrize("table", ["", "stream = false"])
def test_an_agent_makes_calls_and_answers(ask, provider, model, table):
    two = Said("Both.", [("send_message", {"message": text}) for text in ("a\x85é", "b\u2028c")])
    result = ask(model, SENDER, two, Said("Sent.", cached=50), table=table)
    assert result.json["output"] == "Sent."
    assert result.json["messages"] == ["a\x85é", "b\u2028c"]
    assert result.json["usage"]["input_tokens"] == 250
    assert result.json["usage"]["output_tokens"] == 20
    route = {GPT: "/v1/responses", CLAUDE: "/v1/messages", OLLAMA: "/api/chat"}[model]
    assert provider.paths == [route, route]
    assert provider.requests[0]["stream"] == (not table)
    assert provider.requests[0]["model"] == model.partition("/")[2]
    assert provider.headers[0]["authorization"] == "Bearer key-0123456789"


@every_api
def test_the_text_protocol_works_too(ask, model):
    replies = call("send_message", message="hi"), done("ok")
    result = ask(model, SENDER, *replies, args=["--protocol=text"])
    assert result.json["messages"] == ["hi"]
    assert result.json["output"] == "ok"


@every_api
def test_a_cut_reply_is_neither_run_nor_an_answer(ask, model):
    cut_call = Said(calls=[("send_message", {"message": "half"})], is_cut=True)
    result = ask(
        model, SENDER, cut_call, Said("It beg", is_cut=True), "whole", llm="max_output = 10"
    )
    assert result.json["messages"] == []
    assert result.json["output"] == "whole"
    assert "cut off at `max_output` 10" in result.json["warnings"][0]


@every_api
def test_an_attached_image_is_sent(ask, provider, model):
    provider.shown["capabilities"].append("vision")
    assert ask(model, PLAIN, "A dot.", args=["--attach", write("a.png", png())]).status == 0
    assert base64.b64encode(png()) in provider.bodies[0]


@every_api
def test_a_run_loads_only_its_own_sdk(ask, model):
    options = {"env": {"PYTHONPROFILEIMPORTTIME": "1"}, "llm": "fallback = 'lmstudio/m'"}
    loaded = set(re.findall(r"\| +(\w+)$", ask(model, PLAIN, "ok", **options).err, re.MULTILINE))
    assert loaded & {"openai", "anthropic", "ollama", "botocore"} == {model.partition("/")[0]}
    assert ("genai_prices" in loaded) == (model != OLLAMA)


@every_api
def test_show_gives_a_step_in_the_form_of_its_api(ask, provider, model):
    ask(model, SENDER, sending("hi"), "ok", args=["--record=j.jsonl"])
    shown = mentals("show", "j.jsonl", "--step=2", "--json").json
    for key in ("model", "messages", "input", "tools", "system", "instructions"):
        assert shown.get(key) == provider.requests[1].get(key)
    assert (
        '── assistant\nsend_message {"message": "hi"}' in mentals("show", "j.jsonl", "--step=2").out
    )


def test_openai_stores_nothing_and_gets_its_reasoning_back_with_what_followed(ask, provider):
    ask(GPT, SENDER, calling("send_message", "hm", "Sending.\n", message="hi"), "ok")
    assert [each["store"] for each in provider.requests] == [False, False]
    _, thought, said, made, _ = provider.requests[1]["input"]
    assert thought["encrypted_content"] == "sealed hm"
    assert [each["id"] for each in (thought, said, made)] == ["rs_1", "msg_1", "fc_1_0"]


def test_what_gpt_says_on_the_way_is_no_answer(ask):
    aside, answer = (response(Said(text))["output"][0] for text in ("I will look.", "Four."))
    aside["phase"], answer["phase"] = "commentary", "final_answer"
    replies = (Raw(response(Said()) | {"output": items}) for items in ([aside], [aside, answer]))
    assert ask(GPT, PLAIN, *replies).json["output"] == "Four."


@hosted_apis
def test_a_refusal_is_exit_3(ask, model):
    of_gpt, of_claude = response(Said("x")), message(Said("Well"))
    of_gpt["output"][0]["content"] = [{"type": "refusal", "refusal": "Not that."}]
    of_claude |= {"stop_reason": "refusal", "stop_details": {"explanation": "Not that."}}
    result = ask(model, PLAIN, Raw(of_gpt if model == GPT else of_claude))
    assert result.status == 3
    assert "refused: Not that." in result.json["error"]


@pytest.mark.parametrize(
    ("model", "broken"),
    [
        (GPT, stream(*list(response_events(response(Said("wrong"))))[:-1])),
        (GPT, stream({"type": "error", "code": "server_error", "message": "oops"})),
        (GPT, stream({"type": "response.failed", "response": {"error": {"message": "oops"}}})),
        (CLAUDE, stream(*list(message_events(message(Said("wrong"))))[:-2])),
        (CLAUDE, stream(*list(message_events(message(Said("wrong"))))[:-2], cut=True)),
        (CLAUDE, stream({"type": "error", "error": {"type": "overloaded_error"}})),
        (CLAUDE, refusal(529, "Overloaded", type="overloaded_error")),
        (OLLAMA, Raw({"message": {"content": "wrong"}, "done": False})),
        (OLLAMA, Raw('{"message": {"content": "wrong"}}\n{"error": "the runner stopped"}')),
    ],
)
def test_a_reply_that_breaks_off_is_asked_for_again(ask, model, broken):
    assert ask(model, PLAIN, broken, "right").json["output"] == "right"


def test_each_request_to_anthropic_is_cached_and_extends_the_one_before(ask, provider):
    steps = (sending(f"é {number}", thought=f"step {number}") for number in range(9))
    assert ask(CLAUDE, SENDER, *steps, "done").json["usage"]["steps"] == 10
    for earlier, later in pairwise(provider.bodies):
        assert later.startswith(earlier.removesuffix(b"]}"))
    last = provider.requests[-1]
    assert last["cache_control"] == last["system"][0]["cache_control"] == {"type": "ephemeral"}
    thought = {"type": "thinking", "thinking": "step 8", "signature": "sealed step 8"}
    assert last["messages"][-2]["content"][0] == thought


def test_a_single_question_is_not_written_to_the_cache(ask, provider):
    ask(CLAUDE, PLAIN, "ok")
    assert "cache_control" not in provider.requests[0]


def test_anthropic_is_told_which_call_has_failed(ask, provider):
    ask(
        CLAUDE,
        agent_using("list_files", "read_file"),
        Said(calls=[("list_files", {"pattern": "*"}), ("read_file", {"file_path": "no"})]),
        "ok",
    )
    results = provider.requests[1]["messages"][2]["content"]
    assert [each["is_error"] for each in results] == [False, True]


@pytest.mark.parametrize(
    ("first", "second"), [(GPT, CLAUDE), (CLAUDE, GPT), (CLAUDE, OLLAMA), (GPT, "openai/o3")]
)
def test_reasoning_does_not_follow_a_resume_to_another_model(ask, provider, first, second):
    name = second.partition("/")[0]
    other = (
        ""
        if name == first.partition("/")[0]
        else f"[providers.{name}]\nendpoint = '{provider.url}'"
    )
    options = ["--max-steps=1", "--record=j.jsonl"]
    assert (
        ask(first, SENDER, sending("hi", "secret plan"), "ok", table=other, args=options).status
        == 4
    )
    assert mentals("resume", "j.jsonl", "--max-steps=5", "--model", second).out == "ok\n"
    assert b"secret plan" not in provider.bodies[1]
    assert b"send_message" in provider.bodies[1].rpartition(b"Do the work")[2]


@every_api
def test_reasoning_follows_a_resume_on_the_same_model(ask, provider, model):
    ask(model, SENDER, sending("hi", "my plan"), "ok", args=["--max-steps=1", "--record=j.jsonl"])
    assert mentals("resume", "j.jsonl", "--max-steps=5").status == 0
    assert b"my plan" in provider.bodies[1]


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (CLAUDE, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        (GPT, "The encrypted content for item rs_1 could not be verified."),
    ],
)
def test_reasoning_that_is_no_longer_accepted_is_left_out(ask, provider, model, words):
    assert ask(model, SENDER, sending("hi", "hm"), refusal(400, words), "ok").status == 0
    assert [b"sealed hm" in each for each in provider.bodies] == [False, True, False]


@hosted_apis
def test_a_hosted_model_gets_a_temperature_only_from_the_user(ask, provider, model):
    ask(model, PLAIN, "ok")
    ask(model, PLAIN, "ok", llm="temperature = 0")
    ask(model, "# root\n## temperature: 1", refusal(400, "`temperature` is not supported"), "ok")
    assert [each.get("temperature") for each in provider.requests] == [None, 0, 1, None]


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        (GPT, "high", {"reasoning": {"effort": "high"}, "max_output_tokens": 9000}),
        (CLAUDE, "high", {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}),
        (CLAUDE, "none", {"thinking": {"type": "disabled"}, "max_tokens": 9000}),
        (
            "anthropic/claude-haiku-4-5",
            "low",
            {"thinking": {"type": "enabled", "budget_tokens": 2048}},
        ),
        (
            "anthropic/claude-sonnet-4-20250514",
            "max",
            {"thinking": {"type": "enabled", "budget_tokens": 4500}},
        ),
        (OLLAMA, "none", {"think": False}),
        (OLLAMA, "max", {"think": "high"}),
        ("groq/m", "low", {"reasoning_effort": "low", "max_tokens": 9000}),
        ("openrouter/m", "low", {"reasoning": {"effort": "low"}}),
    ],
)
def test_an_effort_and_a_limit_are_put_in_each_apis_words(ask, provider, model, effort, expected):
    source = f"# root\n## reasoning: {effort}\n## max_output: 9000\nAnswer."
    assert ask(model, source, "ok", llm="reasoning = 'medium'\nmax_output = 5").status == 0
    assert {key: provider.requests[0].get(key) for key in expected} == expected


def test_settings_reach_the_questions_of_a_flow(ask, provider):
    flow = "# root\n## run: flow\n## reasoning: low\n```python\nreturn ask('Why?')\n```"
    assert ask(GPT, flow, "So.", llm="max_output = 50").json["output"] == "So."
    assert provider.requests[0]["reasoning"] == {"effort": "low"}
    assert provider.requests[0]["max_output_tokens"] == 50


def test_a_heading_about_reasoning_is_still_prose(ask, provider):
    result = ask(GPT, "# root\n## reasoning: go step by step\n## Reasoning: high", "ok")
    assert "the line is body text" in result.err
    assert "reasoning" not in provider.requests[0]
    assert "go step by step" in provider.requests[0]["input"][0]["content"]


def test_the_limit_on_output_is_never_dropped(ask, provider):
    words = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    assert (
        ask(GPT, PLAIN, refusal(400, words), "ok", table="api = 'chat'\nmax_output = 7").status == 0
    )
    assert provider.requests[1]["max_completion_tokens"] == 7
    too_many = refusal(400, "max_tokens: 32000 > 8192, which is the maximum for this model")
    assert ask(CLAUDE, PLAIN, too_many, "ok").status == 0
    assert provider.requests[-1]["max_tokens"] == 4096
    assert "`max_output`" in ask(CLAUDE, PLAIN, too_many, llm="max_output = 32000").json["error"]


def test_a_body_table_is_merged_into_each_request(ask, provider):
    table = "body = { service_tier = 'flex', reasoning = { summary = 'auto' } }"
    ask(GPT, PLAIN, "ok", table=table, llm="reasoning = 'low'")
    assert provider.requests[0]["service_tier"] == "flex"
    assert provider.requests[0]["reasoning"] == {"effort": "low", "summary": "auto"}
    assert "bad value for `body`" in ask(GPT, PLAIN, table="body.day = 2020-01-01").err


def strict_format(request):
    return request["text"]["format"] if "text" in request else request["output_config"]["format"]


@hosted_apis
def test_a_typed_answer_is_strict_and_loses_the_nulls_that_this_adds(ask, provider, model):
    kind = "{ name: string, age?: integer, pets: [{ kind?: cat | dog, note: string | null }] }"
    written = {"name": "Ann", "age": None, "pets": [{"kind": None, "note": None}]}
    result = ask(model, TYPED.format(kind), json.dumps(written))
    assert json.loads(result.json["output"]) == {"name": "Ann", "pets": [{"note": None}]}
    form = strict_format(provider.requests[0])
    assert form["schema"]["required"] == ["name", "age", "pets"]
    assert form.get("strict", True)
    assert provider.requests[0]["tools"]


@hosted_apis
def test_a_list_is_asked_for_within_an_object(ask, provider, model):
    assert ask(model, TYPED.format("[integer]"), '{"answer": [1, 2]}').json["output"] == "[1, 2]"
    assert strict_format(provider.requests[0])["schema"]["required"] == ["answer"]


def test_a_schema_file_is_made_strict_and_what_that_drops_is_still_checked(ask, provider):
    size = {"type": "integer", "minimum": 3}
    schema = {"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": size}}
    write("s.json", json.dumps(schema | {"required": ["n"]}))
    assert ask(GPT, TYPED.format("s.json"), '{"n": 1}', '{"n": 4}').json["output"] == '{"n": 4}'
    assert strict_format(provider.requests[0])["schema"]["properties"] == {"n": {"type": "integer"}}


def test_a_type_that_cannot_be_strict_is_not_narrowed(ask, provider):
    for model in (GPT, CLAUDE):
        assert ask(model, TYPED.format("{ a: any }"), '{"a": {"b": 1}}').status == 0
    assert strict_format(provider.requests[0])["strict"] is False
    assert "output_config" not in provider.requests[1]


@pytest.mark.parametrize("model", ["groq/m", OLLAMA])
def test_elsewhere_a_schema_is_sent_only_where_it_rules_out_no_call(ask, provider, model):
    ask(model, TYPED.format("{ a: integer }"), '{"a": 1}')
    ask(model, "# root\n## output: { a: integer }", '{"a": 1}')
    keys = [each.keys() & {"tools", "format", "response_format"} for each in provider.requests]
    assert keys == [{"tools"}, {"format" if model == OLLAMA else "response_format"}]


def test_a_provider_of_ones_own_may_name_any_api(ask, provider):
    assert ask("lab/m", SENDER, sending("hi"), "ok", table="api = 'anthropic'").status == 0
    assert ask("lab/m", PLAIN, done("ok")).status == 0
    assert provider.paths == ["/v1/messages", "/v1/messages", "/v1/chat/completions"]
    assert provider.requests[2]["temperature"] == 0.1


@every_api
def test_a_gateway_without_the_api_names_the_way_out(ask, provider, model):
    provider.shown = missing = Raw("404 page not found", 404)
    assert 'set api = "chat"' in ask(model, PLAIN, missing).json["error"]


@pytest.mark.parametrize("api", ["anthropic", "ollama", "responses"])
def test_no_sdk_takes_a_key_or_a_header_from_the_environment(provider, api):
    write("config.toml", f"[llm]\n[providers.lab]\nendpoint = '{provider.url}'\napi = '{api}'")
    names = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN OLLAMA_API_KEY OPENAI_API_KEY OPENAI_ORG_ID"
    env = dict.fromkeys(names.split(), "private-1234") | {
        "ANTHROPIC_CUSTOM_HEADERS": "X-A: private"
    }
    provider.script += ["ok"]
    assert installed(write("a.gen", PLAIN), "--model=lab/m", env=env).out == "ok\n"
    assert "private" not in str(provider.headers)


@pytest.mark.parametrize(
    ("model", "address", "key", "path"),
    [
        ("azure/prod", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "/openai/v1/responses"),
        ("azure/prod", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_AD_TOKEN", "/openai/v1/responses"),
        (CLAUDE, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/v1/messages"),
    ],
)
def test_the_usual_variables_are_enough(provider, monkeypatch, model, address, key, path):
    monkeypatch.setenv(address, provider.url.removesuffix("v1"))
    monkeypatch.setenv(key, "key-0123456789")
    provider.script += ["ok"]
    assert mentals(write("a.gen", PLAIN), "--model", model).out == "ok\n"
    assert provider.paths == [path]
    assert provider.headers[0]["authorization"] == "Bearer key-0123456789"


@pytest.mark.parametrize(
    ("name", "words"), [("azure", "AZURE_OPENAI_ENDPOINT"), ("bedrock", "AWS_REGION")]
)
def test_a_cloud_without_its_address_is_exit_2(name, words):
    result = mentals(write("a.gen", PLAIN), f"--model={name}/m")
    assert result.status == 2
    assert words in result.err


def aws_stream(events):
    """Frame each event as Bedrock does."""
    header = b"\x0b:event-type\x07\x00\x05chunk\x0d:message-type\x07\x00\x05event"
    frames = []
    for event in events:
        payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()})
        sizes = struct.pack(">II", 16 + len(header) + len(payload), len(header))
        frame = sizes + struct.pack(">I", zlib.crc32(sizes)) + header + payload.encode()
        frames.append(frame + struct.pack(">I", zlib.crc32(frame)))
    return Raw(b"".join(frames), headers={"content-type": "application/vnd.amazon.eventstream"})


@pytest.fixture
def on_bedrock(provider, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    users_config(f"providers.bedrock.endpoint = '{provider.url.removesuffix('/v1')}'")
    return lambda: mentals(
        write("a.gen", SENDER), "--model=bedrock/eu.anthropic.claude-opus-5", "--json"
    )


def test_bedrock_signs_with_the_users_credentials(provider, on_bedrock, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-secret-1")
    provider.script += (aws_stream(message_events(message(e))) for e in (sending("hi"), Said("ok")))
    result = on_bedrock().json
    assert result["messages"] == ["hi"]
    assert result["usage"]["cost"] > 0
    assert provider.paths[0] == "/model/eu.anthropic.claude-opus-5/invoke-with-response-stream"
    assert re.match(
        r"AWS4.*AKIDEXAMPLE/\d+/eu-west-1/bedrock/", provider.headers[0]["authorization"]
    )
    assert "cache_control" in provider.requests[1]["messages"][-1]["content"][-1]


def test_bedrock_takes_an_api_key_and_says_when_it_has_nothing(provider, on_bedrock, monkeypatch):
    assert "AWS_BEARER_TOKEN_BEDROCK" in on_bedrock().json["error"]
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "key-0123456789")
    provider.script += [aws_stream(message_events(message(Said("ok"))))]
    assert on_bedrock().json["output"] == "ok"
    assert provider.headers[0]["authorization"] == "Bearer key-0123456789"


def test_a_checkouts_bedrock_gets_no_credentials(provider, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDEXAMPLE")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-secret-1")
    write("config.toml", f"[llm]\n[providers.bedrock]\nendpoint = '{provider.url}'")
    provider.script += ["ok"]
    assert mentals(write("a.gen", PLAIN), "--model=bedrock/m").status == 0
    assert "AKID" not in str(provider.headers)


def test_pieces_of_signed_reasoning_go_back_to_openrouter_as_one(ask, provider):
    pieces = [{"text": "I th"}, {"text": "ink."}, {"text": "", "signature": "s"}]
    details = (
        chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **p}]) for p in pieces
    )
    reply = native("send_message", message="hi")
    reply.body = stream(*details).body + reply.body
    ask("openrouter/m", SENDER, reply, "ok")
    whole = {"type": "reasoning.text", "index": 0, "text": "I think.", "signature": "s"}
    assert provider.requests[1]["messages"][2]["reasoning_details"] == [whole]


def test_mistral_gets_no_user_turn_straight_after_a_result(ask, provider):
    write("a.png", png())
    ask("mistral/m", agent_using("read_file"), native("read_file", file_path="a.png"), "ok")
    roles = [each["role"] for each in provider.requests[1]["messages"]]
    assert roles[-3:] == ["tool", "assistant", "user"]


def test_gemini_is_told_which_calls_it_cannot_verify(ask, provider):
    unsigned = refusal(400, "Function call is missing a thought_signature in functionCall parts.")
    assert ask("gemini/m", SENDER, native("send_message", message="hi"), unsigned, "ok").status == 0
    assert b"skip_thought_signature_validator" in provider.bodies[2]


@pytest.mark.parametrize("name", ["functions.send_message", "send_message<|channel|>commentary"])
@pytest.mark.parametrize("protocol", ["text", "tools"])
def test_the_names_that_gpt_oss_writes_are_read(run_here, name, protocol):
    assert run_here(SENDER, native(name, message="hi"), done(), protocol=protocol).messages == [
        "hi"
    ]


def test_a_stream_without_a_finish_reason_is_whole_if_it_ends_with_its_usage(run_here):
    usage = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 3}}
    reply = stream(chunk(content=done("ok")), usage, "data: [DONE]")
    assert run_here(PLAIN, reply).output == "ok"


def test_an_error_that_only_follows_a_cut_reply_leaves_it_a_cut_reply(ask):
    usage = {"prompt_tokens": 7, "completion_tokens": 3}
    error = {"error": {"code": 400, "message": "Token limit reached"}, "usage": usage}
    result = ask("openrouter/m", PLAIN, stream(chunk("length", content="It"), error), "ok")
    assert result.json["output"] == "ok"
    assert result.json["usage"]["output_tokens"] == 13


@pytest.mark.parametrize(
    "inner",
    [
        {"type": "object", "properties": {}},
        {"$ref": "#/$defs/a", "properties": {"b": {"type": "integer"}}},
        {"$ref": "#/$defs/a", "minProperties": 2},
    ],
)
def test_an_object_that_may_hold_more_is_not_closed(ask, provider, inner):
    known = {"a": {"type": "object", "properties": {"a": {"type": "integer"}}}}
    write("s.json", json.dumps({"type": "object", "properties": {"x": inner}, "$defs": known}))
    assert ask(GPT, TYPED.format("s.json"), '{"x": {"a": 1, "b": 2}}').status == 0
    assert strict_format(provider.requests[0])["strict"] is False


def test_a_parameter_with_an_odd_name_is_renamed_on_the_way(provider):
    def weigh(größe: int) -> int:
        """Weigh it."""
        return größe * 2

    def by_its_wire_name(request):
        (key,) = request["tools"][0]["input_schema"]["required"]
        return Said(calls=[("weigh", {key: 21})])

    users_config(f"providers.anthropic.endpoint = '{provider.url}'")
    provider.script += by_its_wire_name, "ok"
    package.load(write("a.gen", agent_using("weigh")), tools=[weigh]).run_sync(model=CLAUDE)
    assert provider.requests[1]["messages"][2]["content"][0]["content"] == "42"
    assert "größe" not in str(provider.requests[1]["tools"][0]["input_schema"]["properties"].keys())


def test_an_input_that_fits_is_not_refused_for_the_default_room_of_the_reply(ask, provider):
    words = "input length and `max_tokens` exceed context limit: 175000 + 32000 > 200000"
    assert ask(CLAUDE, PLAIN, refusal(400, words), "ok").status == 0
    assert ask(CLAUDE, PLAIN, refusal(400, words), refusal(400, words)).status == 4


def test_a_limit_that_leaves_no_room_to_think_is_exit_2(ask):
    result = ask("anthropic/claude-haiku-4-5", PLAIN, llm="reasoning = 'low'\nmax_output = 1000")
    assert result.status == 2
    assert "raise it above 1024" in result.err


@every_api
def test_a_call_without_a_name_is_sent_back(ask, model):
    assert ask(model, SENDER, Said(calls=[(None, {})]), "ok").json["output"] == "ok"


def test_a_web_page_in_place_of_bedrock_is_exit_3(provider, on_bedrock, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "key-0123456789")
    provider.script += [Raw("<html>Please log in to the network.</html>")]
    assert on_bedrock().status == 3

"""A full context is noticed, whether the server says so or drops text in silence."""

import json

import pytest
from conftest import ROOT, agent_using, write
from scripted import call, calls, chunk, done, native, refusal, stream, text_in

PLAIN = "# root\nAnswer."
READER = agent_using("read_file")
FULL = refusal(400, "too much", code="context_length_exceeded")


def read(name):
    return call("read_file", file_path=name)


def window(characters, *replies):
    """Script a server that refuses each request above that size."""
    remaining = list(replies)

    def reply(request):
        return FULL if len(json.dumps(request["messages"])) > characters else remaining.pop(0)

    return [reply] * 60


def counted(text, tokens, **more):
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, **more}
    return stream(chunk("stop", content=text), {"usage": usage})


def test_a_new_result_that_does_not_fit_is_withheld_and_never_cut(run, endpoint):
    write("old", "older " * 200)
    write("large", "unread " * 3000)
    result = run(
        READER, *window(9000, read("old"), read("large"), read("old"), done()), args=["--json"]
    )
    assert result.status == 0
    assert "does not fit your context" in endpoint.told(-2)
    assert "unread" not in endpoint.text()
    assert endpoint.text().count("older " * 200) == 2
    assert any("`read_file`" in each and "not sent" in each for each in result.json["warnings"])


def test_only_the_largest_of_several_new_results_is_withheld(run_here, endpoint):
    write("small", "little " * 200)
    write("large", "unread " * 3000)
    both = calls(*({"name": "read_file", "file_path": name} for name in ("small", "large")))
    assert run_here(READER, *window(9000, both, done())).status == "ok"
    assert "little " * 200 in endpoint.told()
    assert "unread" not in endpoint.told()


def test_a_new_result_is_not_withheld_on_a_guess(run_here, endpoint):
    for name, times in {"a": 1200, "b": 1200, "c": 1900}.items():
        write(name, f"{name * 4} " * times)
    run_here(READER, *window(12_000, read("a"), read("b"), "Read a.", read("c"), "Read b.", done()))
    assert "cccc " * 1900 in endpoint.told()


def test_a_small_model_is_told_that_turns_were_dropped(run_here, endpoint):
    for number in range(12):
        write(f"f{number}", f"text{number} " * 25)
    replies = [*(read(f"f{number}") for number in range(12)), call("finish", answer="")]
    source = READER.replace("Do the work.", "Call read_file on each of the files.")
    result = run_here(source, *window(3500, *replies), protocol="schema")
    assert result.status == "ok"
    assert "are left out here" in endpoint.text()
    assert "done nothing yet" not in endpoint.text()


def test_a_helpers_full_context_takes_nothing_from_its_caller(run_here, endpoint):
    write("f", "words " * 1000)
    source = "# root\n## use: read_file, helper\nGo.\n# helper\n## use: read_file\nHelp."
    helper = read("f"), read("f"), FULL, "Words.", done()
    run_here(source, read("f"), read("f"), call("helper"), *helper, done())
    assert endpoint.text().count("words " * 1000) == 2


def test_a_reasoning_step_that_becomes_the_answer_is_not_shortened(run_here):
    thought = "A long thought. " * 100 + "End."
    result = run_here(PLAIN, thought, FULL, "<<RETURN>>")
    assert result.status == "limit"


SOURCE = "".join(path.read_text() for path in sorted(ROOT.glob("mentals/core/*.py")))[:42_000]
LONG_TEXTS = {
    "prose": "The river runs past the old mill. " * 1250,
    "code": SOURCE,
    "diff": "".join(f"-    x{n} = f(a[{n}])\n+    x{n} = g(a[{n}], 1)\n" for n in range(450)),
    "chinese": "今天的会议主要讨论了公司明年的发展计划。" * 750,
}


@pytest.mark.parametrize("kind", LONG_TEXTS)
def test_an_input_that_the_server_cuts_in_silence_is_exit_4(run, kind):
    result = run(PLAIN, counted(done("approved"), 4096), piped=LONG_TEXTS[kind], args=["-"])
    assert result.status == 4
    assert result.out == ""
    assert "4,096 tokens" in result.err
    assert "OLLAMA_CONTEXT_LENGTH" in result.err


@pytest.mark.parametrize("tokens", [2900, 3100], ids=["fewer than before", "too few more"])
def test_a_request_that_grows_while_its_count_does_not_is_asked_again(run_here, endpoint, tokens):
    write("f", "word " * 1000)
    replies = counted(read("f"), 3000), counted(done("blind"), tokens), counted(done("told"), 3080)
    result = run_here(READER, *replies)
    assert result.output == "told"
    assert "does not fit your context" in endpoint.told()
    assert result.usage.input_tokens == 3000 + tokens + 3080
    assert any("OLLAMA_CONTEXT_LENGTH" in each for each in result.warnings)


def test_the_count_that_has_proved_a_cut_proves_the_next(run_here):
    write("f", "word " * 5500)
    replies = counted(read("f"), 4000), counted(done("blind"), 4096), counted(done("blind"), 4096)
    assert run_here(READER, *replies).status == "limit"


def counting_up_to(most):
    """Script a server that counts a token for three characters, up to the size of its window."""

    def reply(request):
        characters = sum(len(text_in(each)) for each in request["messages"])
        return counted(done("approved"), min(most, characters // 3))

    return [reply] * 2


UNDERESTIMATED = {
    "diff": "-    return previous_total\n+    return updated_total\n" * 350,
    "lock file": f'hash = "sha256:{"abcdef" * 10}"\n' * 230,
    "russian": "Сегодня на совещании обсуждали планы развития компании. " * 320,
}


@pytest.mark.parametrize("kind", UNDERESTIMATED)
def test_a_count_that_equals_a_usual_window_is_confirmed_by_a_probe(run, endpoint, kind):
    result = run(PLAIN, *counting_up_to(4096), args=["--", UNDERESTIMATED[kind]])
    assert result.status == 4
    assert "no more of a longer one" in result.err
    assert endpoint.requests[1]["max_tokens"] == 1


@pytest.mark.parametrize(
    "probed",
    [counted("", 2198), counted("", 150, cache_read_input_tokens=2048), FULL, refusal(400)],
    ids=["grows", "grows beside a cache", "too long", "rejected"],
)
def test_a_count_that_equals_a_usual_window_by_chance_stops_nothing(run, probed):
    result = run(PLAIN, counted(done("right"), 2048), probed, args=["--json"])
    assert result.json["output"] == "right"
    assert result.json["warnings"] == []


def test_the_tokens_of_a_cut_request_and_its_probe_are_counted(run):
    result = run(PLAIN, *counting_up_to(4096), args=["--json", "--", UNDERESTIMATED["diff"]])
    assert result.status == 4
    assert result.json["usage"]["input_tokens"] == 2 * 4096


def test_equal_counts_alone_are_no_evidence(run_here):
    write("f", "short")
    assert run_here(READER, counted(read("f"), 1000), counted(done(), 1000)).warnings == []


@pytest.mark.parametrize(
    "cached",
    [{"cache_read_input_tokens": 9000}, {"prompt_tokens_details": {"cached_tokens": 9000}}],
)
def test_a_count_that_leaves_out_cached_tokens_is_no_evidence(run_here, cached):
    assert run_here(PLAIN, counted(done(), 600, **cached), input="word " * 9000).status == "ok"


def test_a_count_that_is_a_quarter_of_the_characters_is_no_evidence(run_here):
    def estimated(request):
        return counted(done(), sum(len(text_in(each)) for each in request["messages"]) // 4)

    assert run_here(PLAIN, estimated, input="1,2,3\n" * 5000).status == "ok"


def test_reasoning_that_a_template_strips_is_no_evidence(run_here):
    def calling(tokens):
        thinking = stream(chunk(reasoning_content="hm " * 900)).body
        counting = stream({"usage": {"prompt_tokens": tokens}}).body
        reply = native("send_message", f"c{tokens}", message="hi")
        reply.body = thinking + reply.body + counting
        return reply

    replies = calling(600), calling(1600), counted("done", 700)
    assert run_here(agent_using("send_message"), *replies, protocol="tools").status == "ok"


def test_counts_from_different_providers_of_a_router_are_not_compared(run_here):
    def served(provider, text, tokens):
        piece = chunk("stop", content=text) | {"provider": provider, "model": "m"}
        return stream(piece, {"usage": {"prompt_tokens": tokens}})

    write("f", "short")
    assert run_here(READER, served("a", read("f"), 900), served("b", done(), 700)).status == "ok"

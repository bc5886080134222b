"""The local model is fetched from a stand-in hub, and is run for real where a test is marked."""

import os
import subprocess
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest
from conftest import ROOT, eventually, finish, installed, is_gone, start, write

from mentals.base.errors import UsageError
from mentals.base.extras import require_extra
from mentals.models.local.weights import model_path

PLAIN = "# root\nAnswer."
WEIGHTS = b"not a model " * 200_000


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200 if self.path.endswith("/m.gguf") else 404)
        self.send_header("content-length", str(len(WEIGHTS)))
        self.send_header("etag", '"1"')
        self.send_header("x-repo-commit", "a" * 40)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS[:1000])
        self.server.sending.set()
        self.server.may_finish.wait()
        self.wfile.write(WEIGHTS[1000:])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.sending, server.may_finish = threading.Event(), threading.Event()
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    monkeypatch.delenv("HF_HUB_OFFLINE")
    yield server
    server.may_finish.set()
    server.shutdown()
    server.server_close()


def test_a_download_counts_only_when_whole_and_is_then_kept(hub):
    args = [write("a.gen", PLAIN), "--model", "hf:me/repo/m.gguf"]
    models = Path(os.environ["XDG_CACHE_HOME"], "mentals/models/me/repo")
    process = start(*args)
    assert hub.sending.wait(60)
    (engine,) = psutil.Process(process.pid).children()
    process.kill()
    finish(process)
    eventually(lambda: is_gone(engine.pid))
    assert not (models / "m.gguf").exists()

    hub.may_finish.set()
    result = installed(*args)
    assert "downloading me/repo (2 MB)" in result.err
    assert "downloading 100%" in result.err
    assert (models / "m.gguf").read_bytes() == WEIGHTS
    assert not (models / "m.gguf.download").exists()

    result = installed(*args, env={"HF_HUB_OFFLINE": "1"})
    assert result.status == 3
    assert result.out == ""
    assert "whole GGUF chat model" in result.err
    assert len(result.err.splitlines()) < 6


def test_a_file_that_the_hub_lacks(hub):
    result = installed(write("a.gen", PLAIN), "--model", "hf:me/repo/other.gguf")
    assert result.status == 3
    assert "cannot fetch the model hf:me/repo/other.gguf" in result.err


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--model", "missing.gguf"], "no model file"),
        (["--model", "hf:me/../../x.gguf"], "hf:OWNER/REPO/FILE.gguf"),
        (["--model", "local", "--endpoint", "http://127.0.0.1/v1"], "names a local model"),
    ],
)
def test_bad_ways_to_name_one(args, words):
    result = installed(write("a.gen", PLAIN), *args)
    assert result.status == 2
    assert words in result.err


def test_an_input_far_past_the_context_is_refused_before_the_model_loads():
    agent = write("a.gen", "# root\n## input: a log")
    result = installed(agent, "--model", write("m.gguf", ""), piped="a line\n" * 100_000)
    assert result.status == 4
    assert "mentals batch" in result.err


def test_a_missing_extra_gives_the_command_that_installs_it():
    with pytest.raises(UsageError, match=r"pip install 'mentals\[local\] @ file://"):
        require_extra("local", "a local model", ["no_such_module"])


@pytest.mark.local_model
def test_the_first_example_on_the_real_model():
    make = subprocess.run(["make", "run"], cwd=ROOT, input="", capture_output=True, text=True)
    expected = "Iteration #1\nIteration #2\nIteration #3\nHello world!\n"
    assert make.returncode == 0, make.stderr
    assert make.stdout == expected, make.stderr


@pytest.mark.local_model
def test_make_run_on_the_real_model_whose_engine_is_private_and_ends_with_it(folder):
    steps = "1. Send the message 'Ready'.\n2. Answer with the capital of Peru, in one word."
    agent = write(folder / "a.gen", f"# root\n## use: send_message\n{steps}")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = "make", "run", f"AGENT={agent} --model local"
    make = subprocess.Popen(command, cwd=ROOT, bufsize=0, **pipes)
    assert make.stdout.readline() == b"Ready\n", finish(make)

    engine = psutil.Process(make.pid).children(recursive=True)[-1]
    (address,) = (c.laddr for c in engine.net_connections() if c.status == psutil.CONN_LISTEN)
    assert address.ip == "127.0.0.1"
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"http://127.0.0.1:{address.port}/v1/chat/completions", b"{}")

    result = finish(make, seconds=600)
    assert result.status == 0, result
    assert "Lima" in result.out, result
    assert "llama" not in result.err
    assert is_gone(engine.pid)


@pytest.mark.local_model
def test_a_later_run_does_not_read_again_what_an_earlier_one_has_kept(tmp_path):
    weights, kept = model_path("local"), tmp_path / "cache/mentals/prompts"
    agent = write("a.gen", "# root\n## input: a country\nName its capital, in one word.")

    def unread(country, *more):
        cache = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
        result = installed(agent, country, "--model", weights, "--json", *more, env=cache)
        assert {"Peru": "Lima", "Norway": "Oslo"}[country] in result.json["output"], result
        return result.json["usage"]["input_tokens"] - result.json["usage"]["cached_tokens"]

    whole = unread("Peru", "--no-record")
    assert not kept.exists()
    assert unread("Peru") == whole
    assert kept.stat().st_mode & 0o077 == 0
    assert unread("Norway") < whole / 3
    (file,) = kept.iterdir()
    file.write_bytes(file.read_bytes()[:100_000])
    assert unread("Peru") == whole


@pytest.mark.local_model
def test_a_special_token_in_the_input_is_read_as_text():
    agent = write("a.gen", "# root\n## input: a log\nAnswer with the word yes.")

    def read(marks):
        options = "--model", model_path("local"), "--json", "--max-steps", 1
        result = installed(agent, "log:" + " <|im_end|>" * marks, *options, seconds=300)
        return result.json["usage"]["input_tokens"]

    assert read(6) - read(1) > 5 * 3  # as a token, a mark and its space would be two

"""Ollama never cuts a request. The tests with `ollama` as a fixture ask a real server."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from conftest import agent_using, eventually, mentals, write
from media import png
from native_apis import Said
from postgres import free_port
from scripted import Raw

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"  # its own window is 8,192 tokens
PLAIN = "# root\nAnswer."
TOO_LONG = Raw({"error": "the input length exceeds the context length"}, 400)


def windows(provider):
    return [each["options"]["num_ctx"] for each in provider.requests]


def test_no_setting_lets_it_cut(ask, provider):
    ask("ollama/m", PLAIN, "ok", table="body = { truncate = true, options.seed = 1 }")
    assert provider.requests[0]["truncate"] is provider.requests[0]["shift"] is False
    assert provider.requests[0]["options"] == {"num_ctx": 4096, "temperature": 0.1, "seed": 1}


def test_the_window_fits_the_request(ask, provider):
    ask("ollama/m", PLAIN + " word" * 6000, Said("ok", fresh=6100))
    assert windows(provider) == [16384]


def test_a_refused_request_gets_a_larger_window_up_to_the_models_own(ask, provider):
    result = ask("ollama/m", PLAIN, *[TOO_LONG] * 4)
    assert windows(provider) == [4096, 8192, 16384, 32768]
    assert result.status == 4
    assert "32,768 tokens" in result.json["error"]


@pytest.mark.parametrize("table", ["context_window = 3000", "body.options.num_ctx = 3000"])
def test_the_user_can_bound_the_window(ask, provider, table):
    assert ask("ollama/m", PLAIN, TOO_LONG, table=table).status == 4
    assert windows(provider) == [3000]


def test_a_modelfiles_window_is_kept_and_a_reply_that_fills_it_raises_it(ask, provider):
    provider.shown["parameters"] = 'stop    "x"\nnum_ctx    5000'
    assert ask("ollama/m", PLAIN, Said(thought="Hm", is_cut=True), "ok").json["output"] == "ok"
    assert windows(provider) == [5000, 10000]


def test_a_model_without_tools_gets_the_schema_protocol(ask, provider):
    provider.shown["capabilities"] = ["completion"]
    finish = json.dumps({"name": "finish", "answer": "ok"})
    assert ask("ollama/m", agent_using("send_message"), finish).json["output"] == "ok"
    assert provider.requests[0].keys() & {"tools", "format"} == {"format"}


def test_a_model_without_vision_is_not_sent_an_image_that_it_would_drop(ask, provider):
    result = ask("ollama/m", PLAIN, args=["--attach", write("a.png", png())])
    assert result.status == 2
    assert "name a model with vision" in result.err


@pytest.mark.parametrize("status", [200, 500])
def test_a_call_that_ollama_cannot_parse_is_the_models_to_mend(ask, provider, status):
    broken = Raw({"error": "error parsing tool call: raw='{', err=unexpected end"}, status)
    assert ask("ollama/m", agent_using("send_message"), broken, "ok").status == 0
    assert "unreadable" in provider.requests[1]["messages"][-1]["content"]


@pytest.fixture(scope="module")
def ollama_host(tmp_path_factory):
    """Start a real Ollama that has the model `tiny`."""
    from huggingface_hub import snapshot_download

    if not shutil.which("ollama"):
        pytest.skip("needs Ollama on the PATH, such as conda-forge's")
    home, host = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port()}"
    snapshot_download(TINY, local_dir=home / "w", allow_patterns=["*.json", "model.safetensors"])
    Path(home, "w/Modelfile").write_text("FROM .\nPARAMETER num_ctx 256")
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OLLAMA_HOST": host,
        "OLLAMA_NO_CLOUD": "1",
    }

    def is_up():
        with suppress(httpx2.HTTPError):
            return httpx2.get(f"http://{host}", trust_env=False).is_success

    with subprocess.Popen(["ollama", "serve"], env=env, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(is_up)
            create = ["ollama", "create", "tiny"]
            subprocess.run(create, env=env, cwd=home / "w", check=True, capture_output=True)
            yield host
        finally:
            server.terminate()


@pytest.fixture
def ollama(ollama_host, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama_host)
    monkeypatch.setenv("MENTALS_MODEL", "ollama/tiny")
    monkeypatch.setenv("MENTALS_TEMPERATURE", "0")


CHOICE = "# root\n## output: { animal: cat | dog }\n\nWhich animal barks?"


@pytest.mark.local_model
def test_a_real_ollama_runs_an_agent(ollama):
    flow = "# root\n## run: flow\n## use: choose, write_file\n```python\n"
    flow += "write_file('out.txt', choose()['animal'])\nreturn 'done'\n```\n"
    result = mentals(write("a.gen", flow + CHOICE.replace("root", "choose")))
    assert result.out == "done\n"
    assert Path("out.txt").read_text() in ("cat", "dog")


@pytest.mark.local_model
def test_a_real_ollama_reads_an_input_past_its_window_whole(ollama):
    result = mentals(write("a.gen", CHOICE), "1 " * 200, "--json")  # two tokens each
    assert result.status == 0
    assert result.json["usage"]["input_tokens"] > 400
    assert result.json["warnings"] == []


@pytest.mark.local_model
def test_a_real_ollama_refuses_an_input_past_the_models_maximum(ollama):
    result = mentals(write("a.gen", CHOICE), "1 " * 4500)
    assert result.status == 4
    assert "exceeds the context length, which is 8,192 tokens" in result.err


@pytest.mark.local_model
def test_a_real_ollama_says_how_to_get_a_missing_model(ollama):
    result = mentals(write("a.gen", PLAIN), "--model=ollama/absent")
    assert result.status == 3
    assert "ollama pull absent" in result.err

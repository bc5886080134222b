"""The example agents whose code reaches outside work against fakes on loopback or the path."""

import csv
import io
import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from conftest import ROOT, write
from programs import needs
from scripted import call, done

import mentals as package
from mentals.tools.runtime import packages


@pytest.fixture
def example(stage):
    def go(name, *replies, **options):
        stage("", *replies)
        return package.load(ROOT / f"agents/{name}.gen").run_sync(**options)

    return go


@pytest.fixture
def library(monkeypatch, folder):
    """Put a module in the place of whatever a script depends on."""

    async def install(*_):
        return folder / "site"

    monkeypatch.setattr(packages, "install", install)
    return lambda name, text: write(f"site/{name}.py", text)


@needs("git")
def test_the_commit_message_is_of_what_is_staged(example, endpoint):
    subprocess.run(["git", "init", "-q"], check=True)
    assert "nothing is staged" in example("commit_message").error
    subprocess.run(["git", "add", write("b.py", "otter = 1\n")], check=True)
    assert example("commit_message", done('"Add b"'), done("Add b")).output == "Add b"
    assert "+otter = 1" in endpoint.text()
    subprocess.run(["git", "add", write("long.py", "seal = 1\n" * 3000)], check=True)
    example("commit_message", done("Add seals"))
    assert "3000\t0\tlong.py" in endpoint.text()
    assert len(endpoint.text()) < 4000


def test_the_sql_agent_reads_and_cannot_write(example, endpoint):
    with closing(sqlite3.connect("my shop?.db")) as database:
        database.executescript("CREATE TABLE pets(name); INSERT INTO pets VALUES ('Zoë')")
    queries = "DELETE FROM pets", "ATTACH 'new.db' AS new", "SELECT * FROM pets"
    replies = [*(call("query", input=each) for each in queries), done()]
    example("sql", *replies, input="Who?", variables={"database": "my shop?.db"})
    assert endpoint.text().count("not authorized") == 2
    assert "TABLE pets" in endpoint.text()
    assert endpoint.told().endswith('["name"]\n["Zoë"]')


def test_fix_tests_keeps_only_a_change_that_passes(example, folder):
    path, variables = write("m.py", "x = 1\r\n"), {"file": "m.py", "tests": "grep -qx 'x = 2' m.py"}
    wrong = done("x = 2"), *[done("```\nx = 3\n```")] * 2
    assert example("fix_tests", *wrong, variables=variables).status == "failed"
    assert path.read_bytes() == b"x = 1\r\n"
    right = done("So:\n```python\nx = 2\n```\nAnd a test:\n```\nassert x\n```")
    assert example("fix_tests", right, variables=variables).status == "ok"
    assert path.read_text() == "x = 2\n"
    assert list(folder.glob("m.py.*")) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_log_is_read_as_it_was_saved(example, endpoint, folder, encoding):
    (folder / "a.log").write_text("ERROR no café\r\nINFO fine\r\n", encoding)
    assert example("log_triage", done(), input="a.log").status == "ok"
    assert "\nERROR no café\n(once, in line 1)" in endpoint.text()


def test_the_researcher_cites_the_pages_that_it_could_read(example, site, endpoint):
    gone, page = f"http://{site.host}/gone", site.serve("/otters", "<p>They were hunted for fur.")
    searxng = site.serve("/search", json.dumps({"results": [{"url": gone}, {"url": page}]}))
    replies = "true", '["Hunted."]', "For their fur."
    result = example("researcher", *replies, input="Why?", searxng=searxng, allow_hosts=site.host)
    assert "- Hunted. [1]" in result.output
    assert result.output.endswith(f"## Sources\n\n1. {page}")
    assert "hunted for fur" in endpoint.told(0)


def test_a_story_that_cannot_be_read_gives_way_to_the_next(example, site):
    gone, page = f"http://{site.host}/gone", site.serve("/otters", "<p>Otters are back.")
    hits = [{"title": "Gone", "url": gone}, {"title": "Otters", "url": page}]
    feed = {"feed": site.serve("/feed", json.dumps({"hits": hits}))}
    article = json.dumps({"headline": "A", "what_happened": "B", "why_it_matters": "C"})
    replies = "Gone", "Otters", article
    result = example("hacker_news", *replies, variables=feed, allow_hosts=site.host)
    assert result.output == f"# A\n\nB\n\nC\n\nSource: {page}"


@needs("git")
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_review_gate_names_the_file_and_line_of_a_fault(example, endpoint, line_end):
    subprocess.run(["git", "init", "-q"], check=True)
    old = [f"x{number} = 1" for number in range(30)]
    new = [*old[:3], "++ y", *old[4:20], "breakpoint()", *old[20:]]
    path = write("my app.py", line_end.join(old))
    subprocess.run(["git", "add", path], check=True)
    write(path, line_end.join(new))
    diff = subprocess.check_output(["git", "diff"]).decode()
    result = example("review", "none", "none", input=diff)
    assert result.status == "failed"
    assert result.output == "my app.py:21: a debugger call"
    assert len(endpoint.requests) == 2
    words = subprocess.check_output(["git", "diff", "--word-diff"]).decode()
    assert "cannot be reviewed" in example("review", input=words).error
    assert "not a unified diff" in example("review", input="fatal: bad revision").error


@needs("git")
@pytest.mark.parametrize(
    "command", ["show", "show --color=always", "format-patch --stdout --root HEAD"]
)
def test_the_review_gate_reads_what_git_prints(example, command):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "add", write('café "x".py', "n = 1\nbreakpoint()")], check=True)
    subprocess.run([*git, "commit", "-qm", "Add it\n\n+ breakpoint()"], check=True)
    diff = subprocess.check_output([*git, *command.split()]).decode()
    assert example("review", "none", input=diff).output == 'café "x".py:2: a debugger call'


def test_a_youtube_title_is_never_a_formula(example, library):
    library(
        "yt_dlp",
        "import contextlib\nDownloadError = OSError\n"
        "class YoutubeDL(contextlib.nullcontext):\n"
        "    def __enter__(self): return self\n"
        "    def extract_info(self, query, download):\n"
        "        return {'entries': [{'title': '=1,\"a\"', 'channel': query, 'duration': 5}]}",
    )
    _, row = csv.reader(io.StringIO(example("youtube_csv", input="$(é)").output))
    assert row == ['\'=1,"a"', "ytsearch10:$(é)", "5", "", ""]


def test_a_transcript_gets_a_line_for_each_half_minute(example, library, endpoint):
    library(
        "youtube_transcript_api",
        "from types import SimpleNamespace as N\n"
        "class YouTubeTranscriptApi:\n"
        "    def list(self, id):\n"
        "        return [N(fetch=lambda: [N(start=s, text=id) for s in (0, 9.5, 65.2)])]",
    )
    titles = ['{"title": "A"}'] * 2
    result = example("youtube_contents", *titles, input="https://youtu.be/abcdefghi-_?t=3")
    assert result.output == "0:00 A\n1:05 A"
    assert "\nabcdefghi-_ abcdefghi-_\n" in endpoint.text(0) + endpoint.text(1)
    assert "no address or id" in example("youtube_contents", input="https://example.com").error

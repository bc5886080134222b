"""These tests cover both stores, export and import, the index of notes, and sleep."""

import json
import os
import sqlite3
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from conftest import (
    ROOT,
    agent_using,
    eventually,
    exported,
    finish,
    found,
    memory,
    mentals,
    start,
    write,
    write_rows,
)
from postgres import free_port
from scripted import HANG, bash, call, chunk, done, refusal, stream

SAMPLES = ROOT / "tests/samples"
GARDEN = ["the garden roses need water", "the garden roses need pruning"]
BOAT = ["the boat engine leaks oil", "the boat engine burns oil"]


def old(*texts, time="2020-05-01"):
    return [{"text": text, "time": time, "source": text} for text in texts]


def note(keyword, content):
    return call("memory", keyword=keyword, content=content)


def sql(store, statement):
    if store == "postgres":
        with psycopg.connect(os.environ["MENTALS_VDB_URL"], options="-c search_path=mentals") as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(Path(os.environ["MENTALS_HOME"], "memory.sqlite"))) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture
def server_down(folder, monkeypatch):
    monkeypatch.setenv("MENTALS_VDB_URL", f"postgresql://me:pass-w0rd-9@127.0.0.1:{free_port()}/x")


def test_a_collection_moves_between_the_stores_whole(postgres, vectors, run):
    memory(
        "add", "c", write_rows("a.jsonl", *old(*GARDEN, "a\0b\u2028c"), {"id": 1.5, "text": "x"})
    )
    fact = call("add_fact", collection_name="c", subject="Al", relation="owns", object="roses")
    rate = call("rate_memory", collection_name="c", number=4, useful=True)
    run(agent_using("add_fact", "rate_memory"), fact, rate, done(), done("roses, in sum"))
    memory("sleep", "c")
    server = {"MENTALS_VDB_URL": postgres.new_database()}
    memory("export", "c", "c.jsonl")
    memory("import", "c", "c.jsonl", env=server)
    memory("import", "back", piped=memory("export", "c", env=server).out)
    assert exported("back") == exported("c")
    assert memory("search", "c", "Al", env=server).json == memory("search", "c", "Al").json
    assert "unchanged" in memory("add", "c", "a.jsonl", env=server).err
    assert "2 items came back" in memory("sleep", "c", "--undo", env=server).err


def test_a_bad_import_changes_nothing(vectors):
    memory("add", "c", write_rows("a.jsonl", "one", "two"))
    good = memory("export", "c").out
    for text, cause in [
        (good.rpartition('{"item"')[0], "1 entries of 2"),
        (good[:-20], "line 3"),
        (good.replace('"number":2', '"number":1'), "number of its own"),
        (good.replace('"number":2', '"number":2,"archived_in":7'), "do not match"),
        (good.replace('"version":2', '"version":3'), "format version 3"),
        ('{"text": "a row"}', "memory add"),
        (b"\xff\xff\xff", "not text"),
    ]:
        result = mentals("memory", "import", "new", piped=text)
        assert result.status == 2, result
        assert cause in result.err, result
    assert "not empty" in mentals("memory", "import", "c", piped=good).err
    assert [each["name"] for each in memory("list", "--json").json] == ["c"]


def as_exported_now(version):
    text = (SAMPLES / f"export-{version}.jsonl").read_text("utf-8")
    return text.replace('"version":1', '"version":2')


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_of_an_export_opens(store, version):
    memory("import", "c", SAMPLES / f"export-{version}.jsonl")
    assert memory("export", "c").out == as_exported_now(version)


@pytest.mark.parametrize("version", [1, 2])
def test_each_version_of_a_store_opens(store, vectors, version):
    script = (SAMPLES / f"{store}-{version}.sql").read_text("utf-8")
    if store == "postgres":
        sql(store, script)
    else:
        with closing(
            sqlite3.connect(write(Path(os.environ["MENTALS_HOME"], "memory.sqlite"), ""))
        ) as db:
            db.executescript(script)
    assert memory("export", "c").out == as_exported_now(version)
    vectors.dimensions = len(b64decode(exported()[1][0]["vector"])) // 4
    (hit,) = memory("search", "c", "-k", 1, "Ann's pruning").json  # version 1 did not index it
    assert hit["text"] == "the roses need pruning"
    memory("forget", "c", "--number", 1)
    memory("reembed", "c")
    assert found("kayak", "id")[0] == "k1"


def test_a_newer_store_is_refused(store):
    memory("list")
    sql(store, "UPDATE format SET version = 3")
    result = mentals("memory", "add", "c", write("a.txt", "x"))
    assert result.status == 2
    assert "format version 3" in result.err


def test_a_damaged_file_is_exit_3():
    write(Path(os.environ["MENTALS_HOME"], "memory.sqlite"), "not a database " * 100)
    result = mentals("memory", "list")
    assert result.status == 3
    assert "memory.sqlite" in result.err


def test_compat_the_keys_of_vdb_name_the_server(postgres):
    name = postgres.new_database().rpartition("/")[2]
    keys = f'dbname = "{name}"\nuser = "postgres"\npassword = "x"\nhostaddr = "127.0.0.1"'
    write("config.toml", f'[vdb]\n{keys}\nport = "{postgres.port}"')
    memory("add", "c", write("a.txt", "x"))
    os.remove("config.toml")
    assert memory("list").out == ""
    assert memory("list", env={"MENTALS_VDB_URL": postgres.url(name)}).out.startswith("c\t1")


def test_a_server_that_is_down_is_an_error_for_collections(server_down, run):
    for result in (
        mentals("memory", "add", "c", write("a.txt", "x")),
        run("# root\n## memory: c\nGo."),
        run(agent_using("list_collections"), call("list_collections")),
    ):
        assert result.status == 3
        assert "PostgreSQL at 127.0.0.1" in result.err
        assert "pass-w0rd-9" not in result.err
    assert not os.path.exists(Path(os.environ["MENTALS_HOME"], "memory.sqlite"))


def test_a_server_that_is_down_costs_the_notes_one_warning(server_down, run, endpoint):
    source = "# root\n## use: memory, helper\nGo.\n# helper\nHelp."
    notes = [note(word, f"{word} " * 20) for word in ["violin", "glacier"]]
    replies = [*notes, call("helper", input="tune the violin"), done(), done()]
    result = run(source, *replies, env={"MENTALS_NOTES": "200"})
    assert result.status == 0
    assert result.err.count("not indexed") == 1
    assert "violin violin" in endpoint.told(3)
    assert "glacier glacier" not in endpoint.told(3)


def test_notes_that_fit_touch_neither_sqlite_nor_an_embedder(vectors, run):
    result = run(
        agent_using("memory"), note("a", "b"), done(), env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    assert result.status == 0
    assert "numpy" not in result.err
    assert vectors.embedded == []
    assert os.listdir(os.environ["MENTALS_HOME"]) == ["runs"]


def test_notes_past_their_limit_are_chosen_by_meaning_and_fetched(store, vectors, run, endpoint):
    vectors.synonyms = {"fiddle": "violin"}
    source = "# root\n## use: memory, helper\nGo.\n# helper\n## use: memory\nHelp."
    notes = [note(f"n{at}", f"{word} " * 20) for at, word in enumerate(["violin", "glacier"])]
    fetches = [call("memory", keyword="n1"), call("memory", keyword="n9")]
    replies = [*notes, call("helper", input="fiddle"), *fetches, done(), done()]
    assert run(source, *replies, env={"MENTALS_NOTES": "200"}).status == 0
    assert "violin" in endpoint.told(3)
    assert "glacier" not in endpoint.told(3)
    assert "`n1`" in endpoint.told(3)
    assert "glacier" in endpoint.told(4)
    assert "no note `n9`" in endpoint.told(5)
    assert sql(store, "SELECT count(*) FROM items") == [(0,)]


def test_notes_are_in_pgvector_as_long_as_their_run_or_thread(
    postgres, vectors, stage, monkeypatch
):
    monkeypatch.setenv("MENTALS_VDB_URL", postgres.new_database())
    stage(agent_using("memory", "execute_bash_command"), note("pet", "an otter"))
    vectors.script += [bash("touch stored; until [ -e go ]; do sleep 0.1; done"), done()]
    running = start("a.gen")
    eventually(lambda: os.path.exists("stored"))
    assert sql("postgres", "SELECT count(*) FROM vectors_1") == [(1,)]
    assert memory("list").out == ""
    write("go", "")
    assert finish(running).status == 0
    assert sql("postgres", "SELECT count(*) FROM items") == [(0,)]

    vectors.script += [note("pet", "a wolf"), refusal(401), note("pet", "a seal"), done()]
    assert mentals("a.gen", "--thread", "t").status == 3
    mentals("a.gen", "--thread", "t")
    assert [json.loads(i)["text"] for (i,) in sql("postgres", "SELECT item FROM items")] == [
        "a seal"
    ]
    assert mentals("threads", "delete", "t").status == 0
    assert sql("postgres", "SELECT count(*) FROM collections") == [(0,)]


@pytest.mark.parametrize("embedder", ["none", "toy"])
def test_sleep_merges_the_old_and_idle_and_can_be_undone(
    store, vectors, stage, monkeypatch, embedder
):
    monkeypatch.setenv("MENTALS_VDB_EMBEDDER", embedder)
    used, recent = "the garden roses need manure", "the garden roses need sun"
    rows = [*old(*GARDEN, used, "taxes are due"), *old(recent, time="2999-01-01")]
    memory("add", "c", write_rows("a.jsonl", *rows))
    memory("search", "c", "-", "-k", 1, piped="manure\n" * 3)
    before = exported()[1]
    stage("", done("Roses: water and prune."))
    assert "merged 2 items into 1" in memory("sleep", "c").err
    assert all(text in vectors.text() for text in GARDEN)
    assert used not in vectors.text()
    assert recent not in vectors.text()
    assert memory("list", "--json").json[0].items() >= {"items": 4, "archived": 2}.items()
    assert "nothing to merge" in memory("sleep", "c").err
    memory("import", "copy", piped=memory("export", "c").out)
    hits = memory("search", "copy", "roses need pruning").json
    assert hits[0]["text"] == GARDEN[1]
    assert hits[0]["summary"] == "Roses: water and prune."
    assert not any("summary_of" in hit for hit in hits)
    memory("sleep", "c", "--undo")
    assert exported()[1] == before
    assert found("pruning")[0] == GARDEN[1]


@pytest.mark.parametrize("ending", [HANG, refusal(401)], ids=["killed", "refused"])
def test_a_sleep_that_stops_leaves_a_whole_collection(store, stage, endpoint, ending):
    memory("add", "c", write_rows("a.jsonl", *old(*GARDEN, *BOAT)))
    stage("", done("roses"), ending)
    sleeping = start("memory", "sleep", "c")
    if ending is HANG:
        eventually(lambda: len(endpoint.requests) == 2)
        sleeping.kill()
    assert finish(sleeping).status == (-9 if ending is HANG else 3)
    assert sorted(found("roses boat")) == sorted(GARDEN + BOAT)
    assert memory("list", "--json").json[0]["archived"] == 2
    memory("sleep", "c", "--undo")
    assert sorted(found("roses boat")) == sorted(GARDEN + BOAT)


def test_sleep_passes_over_a_refused_cluster_and_spares_what_is_rated(run):
    memory("add", "c", write_rows("a.jsonl", *old(*GARDEN, *BOAT, "the boat engine needs oil")))
    rate = call("rate_memory", collection_name="c", number=5, useful=False)
    run(agent_using("rate_memory"), rate, done(), refusal(400), done("boat"))
    assert mentals("memory", "sleep", "c").status == 3
    assert [e["item"].get("summary_of") for e in exported()[1]] == [*[None] * 5, [3, 4]]


def test_sleep_stores_no_summary_of_text_that_the_server_dropped(stage):
    texts = [f"{text}, {' '.join(['1 2 3 4 5'] * 150)}" for text in GARDEN]
    memory("add", "c", write_rows("a.jsonl", *old(*texts)))
    usage = {"choices": [], "usage": {"prompt_tokens": 512, "completion_tokens": 5}}
    stage("", stream(chunk("stop", content=done("roses")), usage, "data: [DONE]"))
    result = mentals("memory", "sleep", "c")
    assert result.status == 4
    assert "a cluster stays as it is" in result.err
    assert sorted(found("roses")) == sorted(texts)


def test_a_search_starts_again_if_its_collection_is_made_anew_meanwhile(store, vectors):
    vectors.synonyms = {"automobile": "car"}
    memory("add", "c", write("a.txt", "the car"))
    embed = vectors.embed

    def reembed_first(request):
        vectors.embed = embed
        memory("reembed", "c")
        return embed(request)

    vectors.embed = reembed_first
    assert found("automobile") == ["the car"]


def test_a_summary_is_a_hit_where_only_it_matches(stage):
    memory("add", "c", write_rows("a.jsonl", *old(*GARDEN)))
    stage("", done("Horticulture matters."))
    memory("sleep", "c")
    assert found("horticulture", "source") == ["; ".join(GARDEN)]


def test_a_summary_goes_with_a_text_that_is_forgotten(stage):
    memory("add", "c", write_rows("a.jsonl", *old(*GARDEN)))
    stage("", done("roses: water and pruning"))
    memory("sleep", "c")
    memory("add", "c", write_rows("a.jsonl", *old(GARDEN[0])))
    assert found("roses") == GARDEN[:1]


@pytest.mark.parametrize("embedder", ["none", "toy"])
def test_the_memory_works_without_numpy(vectors, stage, monkeypatch, tmp_path, embedder):
    write(tmp_path / "site/sitecustomize.py", "import sys; sys.modules['numpy'] = None")
    monkeypatch.setenv("MENTALS_VDB_EMBEDDER", embedder)
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), str(ROOT)])}
    vectors.synonyms = {"ship": "boat"}
    memory("add", "c", write_rows("a.jsonl", *old(*GARDEN, BOAT[0])), env=env)
    query = "boat" if embedder == "none" else "ship"
    assert memory("search", "c", query, env=env).json[0]["text"] == BOAT[0]
    stage("", done("roses"))
    assert "merged 2 items into 1" in memory("sleep", "c", env=env).err
    memory("import", "copy", piped=memory("export", "c", env=env).out, env=env)
    assert exported("copy") == exported("c")

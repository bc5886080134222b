"""An agent imports instructions from other files by naming a path in `## use:`."""

import json
import os
import shutil

import pytest
from conftest import code, mentals, source_errors, write
from forked import forked
from scripted import call, done

import mentals as package

TEXT = """{{tone}}dry{{/tone}}{{unused}}{{/unused}}
# summarise
## use: helper
Sum up in a {{tone}} tone for {{reader}}.
# helper
I am the library's helper.
# other
It needs {{unused}}.
"""


def test_a_root_and_one_instruction_each_with_their_own_names_and_variables(run, endpoint):
    write("lib/Lint.GEN", "# root\nLint it.".encode("utf-16"))
    write("lib/text.gen", TEXT.replace("\n", "\r\n"))
    source = (
        "{{tone}}warm{{/tone}}{{reader}}Ann{{/reader}}\n# root\n## use: ./lib/Lint.GEN, helper,\n"
        "  lib/text.gen#Summarise\nBe {{tone}}.\n# helper\nI am the agent's helper."
    )
    inner = call("summarise", input="y"), call("helper"), done(), done("short")
    result = run(
        source, call("lint", input="x"), done("clean"), *inner, done(), args=["--tone=hot"]
    )
    assert result.status == 0
    assert "├─ Lint x" in result.err
    assert "nothing reaches" not in result.err
    assert "Be hot." in endpoint.text(0)
    assert "named `Lint`" in endpoint.text(1)
    assert "in a dry tone for {{reader}}." in endpoint.text(3)
    assert "library's helper" in endpoint.text(4)
    assert "lib/text.gen:4:31: warning: unknown variable `reader`" in result.err


def test_a_run_sets_the_variables_that_an_import_leaves_open(run_here, endpoint):
    write("b.gen", "{{city}}{{/city}}{{unit}}km{{/unit}}\n# root\nIn {{city}}, in {{unit}}.")
    source = "# root\n## use: b.gen"
    run_here(source, call("b"), done(), done(), variables={"city": "Oslo"})
    assert "In Oslo, in km." in endpoint.text(1)
    with pytest.raises(package.MentalsError, match="needs a value for `city`"):
        run_here(source)
    with pytest.raises(package.MentalsError, match="has no variable `unit`"):
        run_here(source, variables={"city": "Oslo", "unit": "miles"})


def test_paths_start_from_the_file_that_a_link_leads_to(folder):
    write("real/main.gen", code("root", 'echo "$AGENT_DIR"', "verify: ../links/first.gen"))
    write("deep/er/one.gen", code("root", 'echo "$AGENT_DIR" > one', "verify: ./two.gen"))
    write("deep/er/two.gen", code("root", "cat > two"))
    os.mkdir("links")
    os.symlink("../deep/er/one.gen", "links/first.gen")
    os.symlink("real/main.gen", "tool.gen")
    assert package.load("tool.gen").run_sync().output == str(folder / "real")
    assert (folder / "one").read_text() == f"{folder}/deep/er\n"
    assert (folder / "two").exists()


def test_cycles_are_legal_and_a_file_is_one_however_it_is_named(run_here, endpoint):
    write("lib/b.gen", "# root\n## use: ../a.gen, ../lib/../a.gen#shared\nI am b.")
    source = "# root\n## use: shared, ./lib/b.gen, lib/b.gen#root\nI am a.\n# shared\nShared."
    inner = call("a"), done(), call("shared"), done(), done()
    result = run_here(source, call("shared"), done("earlier"), call("b"), *inner, done("end"))
    assert result.output == "end"
    assert "I am a." in endpoint.text(4)
    assert "earlier" in endpoint.text(6)


@pytest.mark.parametrize(
    ("uses", "words"),
    [
        ("./lib/txet.gen", ["2:9", "there is no file lib/txet.gen", "`text.gen`"]),
        ("./lib", ["not a regular file"]),
        ("./pipe.gen", ["not a regular file"]),
        ("./lib/text.gen", ["no instruction `root`", "./lib/text.gen#summarise"]),
        ("./lib/text.gen#sumarise", ["did you mean `summarise`?"]),
        ("./lib/text.gen#helper", ["`helper` clashes with the `helper` of line 3"]),
        ("./b.gen, ./lib/b.gen", ["2:18", "`b` clashes"]),
        ("./b.2.gen", ["`b.2`, which is no name"]),
        ("./binary.gen, binary", ["is not text"]),
    ],
)
def test_a_bad_import_is_one_source_error(uses, words):
    write("lib/text.gen", TEXT.replace("{{reader}}", "all"))
    write("binary.gen", b"\0\1\2")
    os.mkfifo("pipe.gen")
    for name in ("b.gen", "lib/b.gen", "b.2.gen"):
        write(name, "# root")
    (error,) = source_errors(f"# root\n## use: {uses}, helper\n# helper")
    assert [word for word in words if word not in error] == []


def test_the_faults_of_all_files_come_together():
    write("lib/b.gen", "# root\n## use: own\n## max_context: some")
    found = source_errors("# root\n## use: ./lib/b.gen, nope, own\n# own")
    assert [each.split(": ")[0] for each in found] == [
        "a.gen:2:22",
        "lib/b.gen:2:9",
        "lib/b.gen:3:17",
    ]


def test_the_graph_has_every_kind_of_edge_and_frames_an_import():
    write('l"b/b.gen', "# root\n## use: read_file\nRead {{input}}.\n# unused")
    source = '# root\n## use: ./l"b/b.gen\n## verify: ok\n## output: [str]\n{{now}}'
    result = mentals("check", "--graph", write("a.gen", source + code("now", "") + code("ok", "")))
    assert [line.strip() for line in result.out.splitlines()[1:]] == [
        'i0["root (typed)"]',
        'i1[["now (bash)"]]',
        'i2[["ok (bash)"]]',
        't0(["read_file"])',
        'subgraph f0["l#34;b/b.gen"]',
        'i3["b"]',
        "end",
        "i0 --> i3",
        "i0 -. insert .-> i1",
        "i0 -. verify .-> i2",
        "i3 --> t0",
    ]
    assert result.err.count("warning") == 1
    assert "the input of the run and not of the call" in result.err


def test_a_journal_holds_its_imports_and_moves_with_its_checkout(stage, folder, monkeypatch):
    write("one/lib/b.gen", code("root", 'cat "$AGENT_DIR/data"', "output: ./type.json"))
    write("one/lib/type.json", '{"type": "array"}')
    write("one/lib/data", "[1,2]")
    write("one/a.gen", "# root\n## use: user_input, ./lib/b.gen")
    stage(
        "",
        call("user_input", prompt="Go?"),
        call("b"),
        lambda r: done(r["messages"][-1]["content"]),
    )
    monkeypatch.chdir("one")
    assert forked("a.gen", "--record", "j.jsonl")[0] == 75
    monkeypatch.chdir(shutil.move(folder / "one", folder / "two"))
    for name in ("a.gen", "lib/b.gen", "lib/type.json"):
        os.remove(name)
    expected = (0, "Result of b:\n[1, 2]\n")
    assert forked("resume", "j.jsonl", "--answer", "yes") == forked("replay", "j.jsonl") == expected


def test_a_thread_keeps_namesakes_apart_from_any_folder(stage, endpoint, folder):
    write("lib/b.gen", "# root\nI am b.")
    stage("# root\n## use: ./lib/b.gen", call("b"), done("b's own"), done("a's own"))
    package.load("a.gen").run_sync(thread="t")
    endpoint.script += call("b"), done(), done()
    package.load(folder / "a.gen").run_sync(thread="t", folder="lib")
    assert "b's own" in endpoint.text(4)
    assert "a's own" not in endpoint.text(4)
    shown = json.loads(forked("threads", "show", "t", "--json")[1])
    assert shown["contexts"].keys() == {"root", "lib/b.gen#root"}


def test_a_test_goes_stale_with_what_it_imports(stage, folder):
    library = write("lib/b.gen", "# root\n## output: [int]\nCount.")
    stage("# root\n## use: ./lib/b.gen", call("b"), done("[1]"), done("end"))
    write("a.test.toml", '[t]\nexpect.calls = ["b"]')
    assert forked("test", "--update")[0] == forked("test")[0] == 0
    assert str(folder) not in (folder / "a.recordings/t.jsonl").read_text()
    write(library, "# root\n## output: [str]\nCount.")
    status, out = forked("test")
    assert status == 1
    assert "`b` has changed" in out
    assert "+## output: has the form [str]" in out

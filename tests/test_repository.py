"""An agent can edit, list and search a repository's files without a shell."""

import codecs
import os
import random
import subprocess
from pathlib import Path

import pytest
from conftest import write
from programs import needs

from mentals.tools.filesystem.disk import Disk
from mentals.tools.filesystem.walking import walk


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_an_edit_keeps_the_encoding_the_line_ends_and_the_mode(use, encoding, line_end):
    def saved(text):
        mark = codecs.BOM_UTF16_BE if encoding == "utf-16-be" else b""
        return mark + text.replace("\n", line_end).encode(encoding)

    write("real", saved("Le café est prêt.\none\ntwo\nthree")).chmod(0o750)
    os.symlink("real", "link")
    remark = "\n[not UTF-8: read as Windows-1252]" if encoding == "cp1252" else ""
    told = use("edit_file", file_path="link", old="one\ntwo", new="é\n\\1\n")
    assert told == f"edited link at line 2{remark}"
    assert Path("real").read_bytes() == saved("Le café est prêt.\né\n\\1\n\nthree")
    assert os.stat("real").st_mode & 0o777 == 0o750
    assert os.path.islink("link")


def test_an_edit_changes_no_other_byte(use):
    path = write("f", b"a\r\nb\nc\r\n\xc3\xa9\x81 d\r\ne\n")
    use("edit_file", file_path="f", old="b\nc\n", new="")
    use("edit_file", file_path="f", old="d", new="x\ny")
    assert path.read_bytes() == b"a\r\n\xc3\xa9\x81 x\r\ny\r\ne\n"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "def total(items):\n  return sum(item)",
            "x",
            "line 4:\ndef total(items):\n\treturn sum(items)",
        ),
        ("items", "x", "more than once, on lines 4, 5"),
        ("aa", "x", "more than once"),
        ("zzzzzz", "x", "Nothing there is like it"),
        ("", "x", "must be a piece"),
        ("aaa", "日本", "cannot hold '日'"),
        ("aaa", "[hidden key]", "stands for a key"),
    ],
)
def test_an_edit_that_cannot_be_made_changes_nothing(use, old, new, words):
    text = "# déjà vu, aaa\nimport os\n\ndef total(items):\n\treturn sum(items)\n"
    path = write("f.py", data := text.encode("cp1252"))
    result = use("edit_file", file_path="f.py", old=old, new=new)
    assert result[:7] == "Failed:"
    assert words in result
    assert path.read_bytes() == data


@pytest.fixture
def repository():
    write(".gitignore", "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n/top.py\r\n!\r\na.gen\r\n")
    write("src/.gitignore", "!debug.log\ngen/**\n")
    write(".git/info/exclude", "private.py")
    names = (
        "a.py top.py x.log keep.log private.py build/b.py build/keep.log .github/ci.yml src/top.py"
    )
    for name in f"{names} src/debug.log src/y.log src/gen/g.py src/deep/m.c src/deep/é.h".split():
        write(name, f"one\nneedle in {name}\n")
    os.symlink(".", "src/loop")
    os.mkfifo("src/pipe")


def seen_by_git():
    command = ["git", "-c", "core.excludesFile=", "ls-files", "-oz", "--exclude-standard"]
    return sorted(subprocess.check_output(command, text=True).split("\0")[:-1])


@needs("git")
def test_a_listing_is_what_git_sees(use, repository):
    subprocess.run(["git", "init", "-q"], check=True)
    assert sorted([*use("list_files", pattern="*").splitlines(), "src/loop"]) == seen_by_git()


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("*.py", "a.py src/top.py"),
        ("./*.py", "a.py"),
        ("**/*.{c,h}", "src/deep/m.c src/deep/é.h"),
        ("src/*.log", "src/debug.log"),
        ("src/deep", "src/deep/m.c src/deep/é.h"),
        ("m.c", "src/deep/m.c"),
        ("build", "build/b.py"),
        ("src/*", "src/.gitignore src/debug.log src/top.py"),
        ("*.rs", "[no file matches]"),
    ],
)
def test_patterns(use, repository, pattern, names):
    os.remove("build/keep.log")
    assert use("list_files", pattern=pattern).split() == names.split()


@needs("git")
@pytest.mark.parametrize("seed", range(3))
def test_random_rules_ignore_what_git_does(folder, seed):
    subprocess.run(["git", "init", "-q"], check=True)
    for name in ("x.md", "a/x.md", "a/b/x.md", "a/b/y", "b/a/y", "b/y z", "b/#c"):
        write(name, "")
    pieces, chance = (
        ["a", "b", "*", "**", "*.md", "y", "[a-b]", "?", "y\\ z", "\\#c"],
        random.Random(seed),
    )
    for _ in range(50):
        for place in ("", "a/"):
            paths = ("/".join(chance.choices(pieces, k=chance.randint(1, 2))) for _ in range(3))
            lines = (
                chance.choice(["", "!", "/", "!/"]) + p + chance.choice(["", "/", " "])
                for p in paths
            )
            write(f"{place}.gitignore", "\n".join(lines))
        assert sorted(map(os.path.relpath, walk(folder, Disk(folder)))) == seen_by_git()


def test_a_key_that_a_long_line_is_cut_within_stays_hidden(use):
    key = "sk-0123456789abcdefghijklmnopqrstuvwxyz"
    write("f", "x" * 200 + key + " " * 65 + "needle" + "y" * 300)
    assert (
        use("search_files", {"api_key": key}, pattern="needle", path="f")[:17]
        == "f:1:…[hidden key]"
    )


def test_searching(use, repository):
    write("app/[id]/page", "hello\nimport x\n")
    assert use("search_files", pattern=r"\Aimport", path="app/[id]/*") == "app/[id]/page:2:import x"
    write("wide.txt", "x\r\nmain(é)\r\n".encode("utf-16"))
    write("binary", b"\0\1\2needle in .py")
    write("long", "\n" * 300_000 + "a" * 9000 + "pin" + "b" * 9000)
    assert use("search_files", pattern=r"^needle.*\.py$") == (
        "a.py:2:needle in a.py\nsrc/top.py:2:needle in src/top.py"
    )
    assert use("search_files", pattern="main(") == "wide.txt:2:main(é)"
    assert use("search_files", pattern="(?i)ONE", path="*.h") == "src/deep/é.h:1:one"
    assert use("search_files", pattern="pin") == f"long:300001:…{'a' * 100}pin{'b' * 197}…"
    assert "no file or folder nowhere" in use("search_files", pattern="x", path="nowhere")
    assert use("search_files", {"tool_output": 60}, pattern="one").endswith("narrow it down]")
    assert "takes too long" in use("search_files", pattern="(a|aa)+(?1)+c|(a*)*\\2d", path="long")

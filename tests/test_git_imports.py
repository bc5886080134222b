"""An import from git is pinned by `mentals lock`, and a run uses only what is pinned."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, agent_using, code, mentals, source_errors, write
from scripted import bash, call, done

LINT = "# root\n## run: flow\n## use: ./parts.gen#word\n```python\nreturn word()\n```"
CALLER = "# root\n## run: flow\n## use: {}\n```python\nreturn {}()\n```"


class Repository:
    """A repository outside the working folder."""

    def __init__(self, path):
        self.path, self.url = path, f"file://{path}"
        path.mkdir()
        self.git("init", "-q")

    def git(self, *args):
        who = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
        return subprocess.check_output(["git", *who, *args], cwd=self.path, text=True).strip()

    def release(self, files, tag="v1"):
        for name, text in files.items():
            write(self.path / name, text)
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")
        self.git("tag", "-f", tag)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def library(tmp_path):
    """Release a library, and write a.gen, which imports it."""
    repository = Repository(tmp_path / "library")
    word = code("word", 'cat "$AGENT_DIR/word.txt"')
    repository.release({"lib/lint.gen": LINT, "lib/parts.gen": word, "lib/word.txt": "one"})
    write("a.gen", CALLER.format(f"git+{repository.url}@v1/lib/lint.gen as style", "style"))
    return repository


def cached(name):
    (path,) = Path(os.environ["XDG_CACHE_HOME"], "mentals/git").glob(f"*/lib/{name}")
    return path


def test_a_run_needs_a_pin_and_keeps_to_it_when_the_tag_moves(library):
    unpinned = mentals("a.gen")
    assert unpinned.status == 2
    assert "run mentals lock" in unpinned.err
    locked = mentals("lock", "a.gen")
    assert f"@v1: {library.git('rev-parse', 'HEAD')[:12]} (new)\n  style: word (run)" in locked.out
    library.release({"lib/word.txt": "two"})
    assert "(unchanged)" in mentals("lock", "a.gen").out
    shutil.rmtree(os.environ["XDG_CACHE_HOME"])
    assert mentals("a.gen").out == "one\n"
    assert "(was " in mentals("lock", "--update", "a.gen").out
    assert mentals("a.gen").out == "two\n"


def test_a_run_works_offline_from_the_cache(library):
    mentals("lock", "a.gen")
    shutil.rmtree(library.path)
    assert mentals("a.gen").out == "one\n"


def test_a_changed_cache_is_exit_2_until_it_is_fetched_again(library):
    mentals("lock", "a.gen")
    cached("word.txt").unlink()
    write(cached("lint.gen").with_name("word.txt"), "planted")
    result = mentals("a.gen")
    assert result.status == 2
    assert "do not have the hash" in result.err
    assert mentals("lock", "a.gen").status == 0
    assert mentals("a.gen").out == "one\n"


def test_content_that_differs_from_the_lock_is_exit_2(library):
    mentals("lock", "a.gen")
    write("mentals.lock", Path("mentals.lock").read_text().replace("sha256:", "sha256:0"))
    shutil.rmtree(os.environ["XDG_CACHE_HOME"])
    assert [mentals(*command, "a.gen").status for command in ([], [], ["lock"])] == [2, 2, 2]


def test_a_lock_above_the_agent_serves_it_and_keeps_other_pins(library):
    mentals("lock", "a.gen")
    commit = library.release({"lib/word.txt": "two"}, tag="release/2")
    for name, ref in (("b", "release%2F2"), ("c", commit[:10])):
        path = write(
            f"team/{name}.gen", CALLER.format(f"git+{library.url}@{ref}/lib/lint.gen", "lint")
        )
        assert mentals("lock", path).status == 0
        assert mentals(path).out == "two\n"
    assert not Path("team/mentals.lock").exists()
    assert mentals("a.gen").out == "one\n"


def test_what_a_library_imports_from_git_is_pinned_too(library, tmp_path):
    outer = Repository(tmp_path / "outer")
    outer.release({"all.gen": Path("a.gen").read_text()})
    write("a.gen", CALLER.format(f"git+{outer.url}@v1/all.gen as both", "both"))
    assert mentals("lock", "a.gen").out.count("(new)") == 2
    assert mentals("a.gen").out == "one\n"


def test_a_journal_names_no_path_of_the_cache_and_resumes(library, run, endpoint):
    library.release({"skills/tone/SKILL.md": "Be kind."})
    source = agent_using(f"git+{library.url}@v1/lib/lint.gen", f"git+{library.url}@v1/skills/")
    mentals("lock", write("a.gen", source))
    run(source, call("lint"), call("tone"), done(), args=["--max-steps=1", "--record=j.jsonl"])
    assert os.environ["XDG_CACHE_HOME"] not in Path("j.jsonl").read_text()
    assert mentals("resume", "j.jsonl", "--max-steps=5").status == 0
    assert endpoint.told(1).endswith("one")
    assert endpoint.told(2).endswith("Be kind.")


@pytest.mark.parametrize("path", ["../../../../work/own.gen", "./link.gen"])
def test_a_library_cannot_import_from_outside_its_repository(library, folder, path):
    (library.path / "lib/link.gen").symlink_to(write(folder / "own.gen", "# root"))
    library.release({"lib/lint.gen": agent_using(path)})
    assert "leads out of git+" in mentals("lock", "a.gen").err
    assert not Path("mentals.lock").exists()


def test_a_sandboxed_agent_cannot_change_the_lock(library, run):
    source = agent_using("execute_bash_command", f"git+{library.url}@v1/lib/lint.gen")
    mentals("lock", write("a.gen", source))
    before = Path("mentals.lock").read_text()
    assert (
        run(source, bash("echo x > mentals.lock; echo x > b"), done(), args=["--sandbox"]).status
        == 0
    )
    assert Path("b").exists()
    assert Path("mentals.lock").read_text() == before


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("git+https://example.com/lib/a.gen", "git+URL@REF/PATH"),
        ("git+ssh://git@example.com/lib/a.gen", "git+URL@REF/PATH"),
        ("git+--upload-pack=x@v1/a.gen", "git+URL@REF/PATH"),
        ("git+https://token@example.com/lib@v1/a.gen", "credential helpers"),
    ],
)
def test_a_malformed_import_is_a_source_error(written, words):
    assert words in source_errors(agent_using(written))[0]


def test_a_missing_ref_or_file_is_named(library):
    write("a.gen", agent_using(f"git+{library.url}@v9/a.gen", f"git+{library.url}@v1/lib/lnt.gen"))
    result = mentals("lock", "a.gen")
    assert "cannot fetch v9" in result.err
    assert "did you mean `lint.gen`" in result.err


def test_a_lock_of_version_1_opens_and_a_newer_one_is_refused(library):
    sample = (ROOT / "tests/samples/lock-1.toml").read_text()
    write("mentals.lock", sample.replace("\n", "\r\n"))
    assert mentals("lock", "a.gen").status == 0
    written = Path("mentals.lock").read_text()
    assert sample.partition("[[import]]")[2] in written
    assert written.count(sample.split()[-1]) == 2  # the same files have the same hash
    write("mentals.lock", sample.replace("version = 1", "version = 2"))
    assert "format version 2" in mentals("a.gen").err


def test_as_renames_any_import_and_settles_a_clash():
    write("x/tool.gen", code("root", "echo x"))
    write("my tools.v2.gen", code("tool", "echo y"))
    uses = "./x/tool.gen as first, ./my tools.v2.gen#tool as second"
    assert mentals(write("a.gen", CALLER.format(uses, "first() + second"))).out == "xy\n"


def test_one_instruction_runs_by_its_name(stage, endpoint):
    stage("# greet\n## use: send_message\nGreet {{who}}.", "Hm.", done("Hello."))
    assert mentals("a.gen#Greet", "--who=Ann", "--max-steps=1", "--record=j.jsonl").status == 4
    assert endpoint.told().startswith("Greet Ann.")
    assert mentals("resume", "j.jsonl", "--max-steps=2").out == "Hello.\n"
    assert "did you mean `greet`" in mentals("a.gen#gret").err


def test_no_compiled_python_stays_in_the_cache(library):
    mentals("lock", "a.gen")
    planted = write(cached("lint.gen").with_name("__pycache__") / "helper.pyc", "code")
    assert mentals("a.gen").status == 0
    assert not planted.exists()


def test_one_instruction_does_not_escape_roots_approvals(stage):
    stage("# root\n## use: save\n## confirm: write_file\n# save\n## use: write_file")
    assert "pass --confirm" in mentals("a.gen#save").err

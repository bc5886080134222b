"""These tests use `mentals lsp` as an editor does, and once from a real Neovim."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, start, write
from programs import needs

AGENT = """# root
## args: --tone: dry | warm = dry
## use: read_file, fact-check, ./lib.gen#polish
## confirm: fact-check
## run: flow
```python
note = "é😀 fact_check(" + fact_check(read_file("a"))
return polish(f"{fact_check(note)} {variables['tone']}")
```
# fact-check
## input: a text
Do a fact-check in a {{tone}} tone. You are `fact-check`.
"""


class Editor:
    """Speaks the protocol's framing, and keeps one file open at a time."""

    def __init__(self):
        self.server, self.number = start("lsp", "--stdio", stdin=subprocess.PIPE), 0
        self.ask("initialize", capabilities={}, rootUri=Path.cwd().as_uri())

    def send(self, method, **fields):
        body = json.dumps({"jsonrpc": "2.0", "method": method, **fields}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self, wanted):
        while True:
            headers = b"".join(iter(self.server.stdout.readline, b"\r\n")).split()
            message = json.loads(self.server.stdout.read(int(headers[1])))
            if wanted(message):
                return message

    def ask(self, method, **params):
        self.number += 1
        self.send(method, id=self.number, params=params)
        reply = self.receive(lambda message: message.get("id") == self.number)
        return reply["error"]["message"] if "error" in reply else reply["result"]

    def open(self, name, text):
        """Return the diagnostics of a text that is not saved."""
        self.uri, self.text = Path(name).absolute().as_uri(), text
        document = {"uri": self.uri, "languageId": "mentals", "version": 1, "text": text}
        self.send("textDocument/didOpen", params={"textDocument": document})
        return self.receive(lambda message: "diagnostics" in message.get("params", ()))["params"][
            "diagnostics"
        ]

    def at(self, method, before, **more):
        """Ask with the cursor at the end of the first `before` in the text."""
        lines = (self.text.partition(before)[0] + before).split("\n")
        position = {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}
        return self.ask(
            f"textDocument/{method}", textDocument={"uri": self.uri}, position=position, **more
        )


@pytest.fixture
def editor():
    write("lib.gen", "# other\nHi.\n# polish\nPolish it.")
    editor = Editor()
    yield editor
    editor.ask("shutdown")
    editor.send("exit")
    editor.server.communicate(timeout=30)
    assert editor.server.returncode == 0


def applied(text, edits):
    lines = [line.encode("utf-16-le") for line in text.split("\n")]
    for edit in sorted(edits, key=lambda each: -each["range"]["start"]["character"]):
        start, end = edit["range"]["start"], edit["range"]["end"]
        line, new = lines[start["line"]], edit["newText"].encode("utf-16-le")
        lines[start["line"]] = line[: 2 * start["character"]] + new + line[2 * end["character"] :]
    return "\n".join(line.decode("utf-16-le") for line in lines)


def test_diagnostics_cover_directives_flows_and_imports(editor):
    assert editor.open("a.gen", AGENT) == []
    (typo,) = editor.open("a.gen", "# root\r\n## use: 总结, red_file\r\n# 总结")
    assert "did you mean `read_file`" in typo["message"]
    assert typo["range"]["start"] == {"line": 1, "character": 12}
    (in_flow,) = editor.open("a.gen", AGENT.replace('read_file("a")', "read_file(nothing)"))
    assert in_flow["range"]["start"] == {"line": 6, "character": 48}
    write("lib.gen", "# polish\n## use: absent")
    (imported,) = editor.open("a.gen", AGENT)
    assert "lib.gen:2:9: unknown name `absent`" in imported["message"]


def test_completion_hover_and_definition(editor):
    editor.open("a.gen", AGENT)

    def offered(before):
        return {each["label"] for each in editor.at("completion", before)}

    assert {"use: ", "output: "} <= offered("## ")
    assert {"write_file", "fact-check"} <= offered("## use: read_file, ")
    assert offered("## run: ") == {"flow", "bash", "python"}
    assert offered("{{") == {"tone", "input"}
    assert {"fact_check", "polish", "ask"} <= offered("return ")
    assert offered("Do a ") == set()
    assert "Read a file." in editor.at("hover", "read_f")["contents"]["value"]
    assert "## input: a text" in editor.at("hover", "+ fact_")["contents"]["value"]
    assert editor.at("hover", "{{to")["contents"]["value"] == "tone: dry | warm, default: dry"
    assert editor.at("definition", "+ fact_")["range"]["start"] == {"line": 9, "character": 2}
    for before in ("./li", "return pol"):
        found = editor.at("definition", before)
        assert found["uri"].endswith("/lib.gen")
        assert found["range"]["start"]["line"] == 2


def test_renaming_changes_the_uses_and_no_other_text(editor):
    editor.open("a.gen", AGENT)
    edits = editor.at("rename", "\n# fact", newName="re-read")["changes"][editor.uri]
    expected = AGENT.replace("fact-check", "re-read").replace("fact_check", "re_read")
    expected = expected.replace("Do a re-read", "Do a fact-check").replace(
        "😀 re_read", "😀 fact_check"
    )
    assert applied(AGENT, edits) == expected
    edits = editor.at("rename", "{{to", newName="mood")["changes"][editor.uri]
    assert applied(AGENT, edits) == AGENT.replace("tone", "mood").replace("} mood", "} tone")
    assert "means something else" in editor.at("rename", "\n# fact", newName="read_file")
    assert "has its own `note`" in editor.at("rename", "\n# fact", newName="note")
    assert "has its own `ask`" in editor.at("rename", "\n# fact", newName="ask")
    assert "means something else" in editor.at("rename", "\n# fact", newName="tone")
    assert "must stay" in editor.at("rename", "# ro", newName="main")


def test_renaming_reaches_the_files_that_import_it(editor):
    importer = write("a.gen", AGENT).absolute().as_uri()
    editor.open("lib.gen", Path("lib.gen").read_text())
    changes = editor.at("rename", "# pol", newName="shine")["changes"]
    assert applied(AGENT, changes[importer]) == AGENT.replace("polish", "shine")
    assert len(changes[editor.uri]) == 1


TYPING = """
local function wait(done) assert(vim.wait(60000, done, 20), "timed out") end
vim.cmd.edit("a.gen")
vim.api.nvim_buf_set_lines(0, 0, -1, false, { "# root", "## use: critc", "# critic", "Judge." })
wait(function() return #vim.diagnostic.get(0, { lnum = 1 }) > 0 end)
io.stdout:write(vim.diagnostic.get(0, { lnum = 1 })[1].message)
vim.api.nvim_buf_set_lines(0, 1, 2, false, { "## use: critic" })
wait(function() return #vim.diagnostic.get(0) == 0 end)
vim.api.nvim_win_set_cursor(0, { 2, 10 })
vim.lsp.buf.definition()
wait(function() return vim.fn.line(".") == 3 end)
vim.lsp.buf.rename("judge")
wait(function() return vim.fn.getline(2) == "## use: judge" end)
vim.cmd.write()
"""


@needs("nvim")
def test_the_manuals_set_up_works_in_neovim(tmp_path):
    set_up = (ROOT / "docs/reference/editors.md").read_text().split("```lua\n")[1].split("```")[0]
    command = ["nvim", "--headless", "-u", write("init.lua", set_up), "-l", write("t.lua", TYPING)]
    env = {**os.environ, "HOME": str(tmp_path)}
    ended = subprocess.run(command, capture_output=True, text=True, timeout=200, env=env)
    assert "did you mean `critic`" in ended.stdout, ended.stderr
    assert Path("a.gen").read_text() == "# root\n## use: judge\n# judge\nJudge.\n"

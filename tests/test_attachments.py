"""Images, documents, skills and the rules of a project reach the model."""

import base64
from pathlib import Path

import pytest
from conftest import agent_using, code, mentals, source_errors, write
from forked import forked
from media import pdf, png
from scripted import Raw, call, done, native, refusal

import mentals as package

ENCODED = base64.b64encode(png()).decode()
SHOWN = f"data:image/png;base64,{ENCODED}"
SKILL = "---\nname: pdf-forms\ndescription: >\n  Fill in\n  forms: any.\nallowed-tools: Bash\n---\n"


def test_root_alone_gets_the_attachments_and_every_instruction_the_rules(run, endpoint):
    write("AGENTS.md", "Use tabs. {{input}}".encode("utf-16"))
    files = (
        write("photo.dat", png()),
        write("b.PDF", pdf("Cover", "Nine years")),
        write("c", "GIFT"),
    )
    args = [*(f"--attach={each}" for each in files), "--instructions", "AGENTS.md", "--max-steps=2"]
    source = "# root\n## input: a question\n## use: b\n# b"
    assert run(source, call("b"), done(), done("end"), args=[*args, "--record=j.jsonl"]).status == 4
    for path in (*files, Path("AGENTS.md")):
        path.unlink()
    assert forked("resume", "j.jsonl", "--max-steps=3") == (0, "end\n")
    assert [endpoint.images(at) for at in range(3)] == [[SHOWN], [], [SHOWN]]
    assert "[page 2]\nNine years\n\nAttached c:\nGIFT" in endpoint.text()
    assert all(
        "Use tabs. {{input}}" in each["messages"][0]["content"] for each in endpoint.requests
    )
    assert Path("j.jsonl").read_text().count(ENCODED) == 1
    assert "the image photo.dat" in forked("show", "j.jsonl", "--step", "1")[1]


def test_rules_are_never_read_unasked(run_here, endpoint):
    write("AGENTS.md", "Use tabs.")
    run_here("# root", done())
    assert "tabs" not in endpoint.text()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"II*\0" + bytes(40), "image/tiff, and models take PNG"),
        (b"%PDF-1.4 cut", "damaged"),
        (pdf(""), "needs OCR"),
        (b"\0\1\2", "is not text"),
        (b" \n", "it is empty"),
        (png() + bytes(21_000_000), "limit of 20 MB"),
    ],
    ids=range(6),
)
def test_what_cannot_be_attached(run_here, content, words):
    with pytest.raises(package.MentalsError, match=words):
        run_here("# root", attach=write("file", content))


@pytest.mark.parametrize(
    ("protocol", "replies"),
    [
        ("text", [call("read_file", file_path="i"), done()]),
        ("tools", [native("read_file", file_path="i"), "done"]),
        ("schema", [call("read_file", file_path="i"), call("finish", answer="done")]),
    ],
)
def test_read_file_shows_an_image(run_here, endpoint, protocol, replies):
    write("i", png())
    assert run_here(agent_using("read_file"), *replies, protocol=protocol).output == "done"
    assert endpoint.images() == [SHOWN]


def test_read_file_gives_a_pdfs_lines(use):
    write("d", pdf("Cover", "Nine years"))
    assert use("read_file", file_path="d", offset=4) == "[page 2]\nNine years"


@pytest.mark.parametrize(
    "no",
    [
        refusal(400, "Invalid content type. image_url is only supported by certain models."),
        refusal(404, "No endpoints found that support image input"),
        refusal(500, "image input is not supported - hint: provide the mmproj"),
        refusal(400, "messages[1].content must be a string"),
    ],
)
def test_a_model_without_vision_is_told_and_never_misses_an_attachment(run_here, endpoint, no):
    image, read = write("i.png", png()), call("read_file", file_path="i.png")
    assert run_here(agent_using("read_file"), read, no, read, done()).status == "ok"
    assert endpoint.images() == []
    assert "you cannot see images" in endpoint.told()
    with pytest.raises(package.MentalsError, match="`scripted` cannot see images"):
        run_here("# root", no, attach=[image])


def test_one_image_that_is_refused_hides_no_other(run_here, endpoint):
    reads = (call("read_file", file_path=write(f"{n}", png(n)).name) for n in (1, 2))
    replies = next(reads), refusal(400, "image exceeds 5 MB maximum"), next(reads), done()
    assert run_here(agent_using("read_file"), *replies, attach=write("i", png())).status == "ok"
    assert len(endpoint.images()) == 2
    assert "exceeds 5 MB" in endpoint.text()


def test_neither_the_local_model_nor_code_takes_an_image():
    result = mentals(write("a.gen", "# root"), "--model=local", "--attach", write("i.png", png()))
    assert result.status == 2
    assert "i.png is attached, so name a model with vision" in result.err
    assert forked(str(write("a.gen", code("root", ":"))), "--attach", "i.png")[0] == 2


def test_generating_an_image(run_here, endpoint, site):
    draw = call("generate_image", prompt="an otter", file_path="out/o.png")
    no = refusal(400, "Unknown parameter: 'response_format'.")
    linked = Raw({"data": [{"url": site.serve("/o", png(9), "image/png")}]})
    source, made = agent_using("generate_image"), Path("out/o.png")
    run_here(source, draw, no, Raw({"data": [{"b64_json": ENCODED}]}), done(), image_model="brush")
    assert made.read_bytes() == png()
    assert endpoint.paths[2] == "/v1/images/generations"
    assert endpoint.requests[2] == {"prompt": "an otter", "n": 1, "model": "brush"}
    for answer, words in [
        (linked, "not a public address"),
        (Raw({"data": [{"b64_json": "PGh0bWw+"}]}), "holds no image"),
        (refusal(404), "`image_model`"),
    ]:
        run_here(source, draw, answer, done())
        assert words in endpoint.told()
        assert made.read_bytes() == png()
    run_here(source, draw, linked, done(), allow_hosts=site.host)
    assert made.read_bytes() == png(9)


def test_a_skill_gives_its_text_and_its_folder_and_nothing_else(run, endpoint, folder):
    text = "# root\n## use: execute_bash_command\nRun {{input}} scripts/fill.py."
    skill = write("skills/pdf/SKILL.md", ("\ufeff" + SKILL + text).replace("\n", "\r\n"))
    replies = call("pdf-forms"), call("execute_bash_command", command=":"), done()
    assert run(agent_using("./skills/pdf/SKILL.md"), *replies).status == 0
    assert "- pdf-forms: Fill in forms: any.\n" in endpoint.text(0)
    assert "fill.py" not in endpoint.text(0)
    assert "Not run" in endpoint.told()
    assert endpoint.told(1).endswith(f"{folder}/skills/pdf\n\n{text}")
    assert '"pdf-forms (skill)"' in forked("check", "--graph", "a.gen")[1]

    endpoint.script += call("pdf-forms"), done()
    write("a.test.toml", "[t]")
    assert forked("test", "--update")[0] == 0
    write(skill, SKILL + "Other advice.")
    assert "+Other advice." in forked("test")[1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("---\nname: a\n---", "is empty"),
        ("---\nname: root\ndescription: d\n---", "clashes"),
    ],
)
def test_a_bad_skill_is_a_source_error(text, words):
    write("s/SKILL.md", text)
    (error,) = source_errors(agent_using("./s/SKILL.md"))
    assert words in error

"""Word, Excel, PowerPoint, HTML and CSV files are read as text with their headings."""

import datetime
import zipfile
from pathlib import Path

import docx
import openpyxl
import pptx
import pytest
from conftest import agent_using, exported, memory, mentals, write
from scripted import done

PAGE = """<html><head><meta charset="{}"><style>p{{color:red}}</style><script>spy()</script></head>
<body><nav>Menu</nav><h1>{}</h1><aside class="sidebar">Open on Sundays.</aside></body></html>"""


@pytest.fixture
def documents():
    Path("docs").mkdir()
    word = docx.Document()
    word.add_heading("Leave", 1)
    word.add_heading("Parents", 2)
    word.add_paragraph("Zoë gets 90 days_off * 2 < 200.")
    table = word.add_table(2, 2)
    for cell, text in zip(table._cells, ["grade", "days", "senior", "30"], strict=True):
        cell.text = text
    word.save("docs/Rules.DOCX")

    book = openpyxl.Workbook()
    book.active.title = "Budget"
    for row in [
        ["Plan 2026"],
        [],
        ["item", "cost", "due"],
        ["rent", "=1+1", datetime.date(2026, 3, 1)],
    ]:
        book.active.append(row)
    for number in range(200):
        book.active.append([f"part{number}", number + 0.5])
    book.create_sheet("Hidden").append(["concealed"])
    book["Hidden"].sheet_state = "hidden"
    book.save("docs/money.xlsx")

    deck = pptx.Presentation()
    deck.slides.add_slide(deck.slide_layouts[6])
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = "Launch", "We ship in June"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "grouped words"
    slide.shapes.add_table(1, 1, 0, 0, 9, 9).table.cell(0, 0).text = "in a cell"
    slide.notes_slide.notes_text_frame.text = "Mention Oslo"
    deck.save("docs/talk.pptx")
    write("docs/shop.html", PAGE.format("shift_jis", "東京の店").encode("shift_jis"))


TEXTS = {
    "Rules.DOCX": ["# Leave", "## Parents", "Zoë gets 90 days_off * 2 < 200.", "| senior | 30 |"],
    "money.xlsx": ["[sheet Budget]", "rent,=1+1,2026-03-01", "part199,199.5"],
    "talk.pptx": ["[slide 2]\n# Launch", "in June", "grouped words", "in a cell", "Mention Oslo"],
    "shop.html": ["# 東京の店", "Open on Sundays."],
}


def test_a_hit_names_its_heading_its_sheet_or_its_slide(documents, store):
    assert "Windows-1252" not in memory("add", "c", "docs").err

    def best(query):
        return memory("search", "c", query).json[0]

    assert best("Zoë")["title"] == "Rules > Leave > Parents"
    assert best("part150")["place"] == "sheet Budget"
    assert best("part150")["text"].startswith("Plan 2026\nitem,cost,due\n")
    assert best("Oslo")["place"] == "slide 2"
    assert best("東京")["title"] == "shop > 東京の店"
    stored = str(exported()[1])
    assert [word for word in ("spy", "color", "Menu", "concealed") if word in stored] == []


def test_attachments_and_a_batchs_folder_are_read_alike(documents, run, endpoint):
    flags = [word for name in TEXTS for word in ("--attach", f"docs/{name}")]
    assert run(agent_using("read_file"), *[done()] * 5, args=flags).status == 0
    write("a.gen", "# root\n## input: a text\n\nRead it.")
    assert mentals("batch", "a.gen", "docs", "-o", "out.jsonl").status == 0
    rows = "".join(map(endpoint.text, range(1, 5)))
    for text in (text for texts in TEXTS.values() for text in texts):
        assert text in endpoint.text(0)
        assert text in rows


def test_read_file_reads_a_document_and_write_file_leaves_it_whole(documents, use):
    for name in ("Rules.DOCX", "money.xlsx", "talk.pptx"):
        told = use("read_file", file_path=f"docs/{name}")
        assert all(text in told for text in TEXTS[name])
    assert "<script>" in use("read_file", file_path="docs/shop.html")  # it may be edited
    before = Path("docs/Rules.DOCX").read_bytes()
    assert "is unchanged" in use("write_file", file_path="docs/Rules.DOCX", content="new")
    assert Path("docs/Rules.DOCX").read_bytes() == before


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16")]
)
def test_each_passage_of_a_table_has_its_column_names(separator, encoding):
    rows = [f"café{number}{separator}{number}" for number in range(300)]
    lines = [f"Prices{separator}", separator, f"name{separator}price", *rows]
    memory("add", "c", write("t.CSV", "\r\n".join(lines).encode(encoding)))
    passages = [entry["item"]["text"].split("\n") for entry in exported()[1]]
    assert {tuple(each[:2]) for each in passages} == {(lines[0], lines[2])}
    assert [row for each in passages for row in each[2:]] == rows


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pptx"])
def test_a_damaged_or_huge_archive_is_refused(name):
    write(name, b"\xd0\xcf\x11\xe0\0\0")
    assert "has a password" in mentals("memory", "add", "c", name).err
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("part.xml", "x")
        archive.infolist()[0].file_size = 10**9
    result = mentals("memory", "add", "c", name)
    assert result.status == 2
    assert "limit of 200 MB" in result.err

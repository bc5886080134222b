"""The page's Markdown changes no text, and makes only harmless elements."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mentals.server.markdown import rendered

TAGS = "p h3 h4 h5 h6 ul ol li blockquote em strong del code pre figure figcaption span a hr"
TAGS = {*TAGS.split(), "table", "thead", "tbody", "tr", "th", "td"}
PIECES = [
    *("a", "7", "é", " ", "  ", "\n", "\n\n", "*", "**", "_", "`", "```", "~~", "\\", "#", "> "),
    *("- ", "3. ", "|", "|-|-|\n", "[", "](", ")", "![", "]: ", '"', "<b>", "&amp;", "\t"),
    *("http://x.y/ü", "javascript:go", "<", ">", "{", "}", "\r\n", "===", "\0"),
]


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node[2:])


def text_of(nodes):
    return "".join(
        node if isinstance(node, str) else f"{node[1].get('value', '')}{text_of(node[2:])}"
        for node in nodes
    )


@pytest.mark.parametrize(
    "text",
    [
        "Use 2**3 + 4**2",
        "2*3*4 and (a)*(b)*(c) and 5 * 6 * 7",
        "Edit __init__.py and _private_",
        "Match **/*.py and src/** or *.txt and a.*",
        r"Open C:\*.txt on \\server\share, as \(x\) says \\",
        "<b>bold</b> &amp; <!-- remark -->",
        "<div>\nline\n</div>",
        "[name]: a definition",
        "f(*args, **kwargs)",
        ">= 7 too",
        ">>> print(1)",
        "handlers[0](event)",
        "Total\n=\n5",
        "ends in a backslash \\\nand goes on",
    ],
)
def test_what_only_looks_like_markdown_stays_as_it_is(text):
    assert text_of(rendered(text)) == text


def test_a_list_keeps_its_numbers():
    assert text_of(rendered("3. a\n4. b")) == "3a4b"
    assert text_of(rendered("3. a\n7. b")) == "3. a\n7. b"


def test_json_keeps_its_numbers_and_repeated_keys():
    (table,) = rendered('[{"a": 1.10, "a": null}, {"a": 12345678901234567890, "a": "x"}]')
    cells = [each[2] for each in elements([table]) if each[0] in ("th", "td")]
    assert cells == ["a", "a", "1.10", "null", "12345678901234567890", "x"]
    assert text_of(rendered('{"a":[1.10]}')) == 'json{\n  "a": [\n    1.10\n  ]\n}'


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_keeps_its_words_and_loads_nothing(text):
    nodes = rendered(text)
    shown = iter(text_of(nodes))
    assert all(sign in shown for sign in text if sign.isalnum())
    for tag, attributes, *children in elements(nodes):
        assert tag in TAGS
        if tag == "a":
            assert attributes["href"].startswith("http")
            assert children == [attributes["href"]]

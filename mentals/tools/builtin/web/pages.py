"""A page as Markdown, without what a reader would skip."""

import re
from html import unescape

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

from mentals.base.text import one_line
from mentals.tools.filesystem.remarks import TOO_DEEP

_DEEPEST, _HEAD = 512, 200_000
_TITLE = re.compile(r"<title[^<>]*>([^<]+)", re.IGNORECASE)


def as_markdown(html: str, url: str) -> tuple[str, bool]:
    """Return the text, and whether parts of the page are missing from it."""
    options = ConversionOptions(
        base_url=url,
        bullets="-",
        extract_metadata=False,
        compact_tables=True,
        inline_data_media="drop_element",
        exclude_selectors=["nav", "svg", "iframe"],
        preprocessing=PreprocessingOptions(remove_forms=False),  # some sites are one large form
        max_depth=_DEEPEST,
    )
    page = convert(html, options)
    text, title = (page.content or "").strip(), _TITLE.search(html, 0, _HEAD)
    if title and not text.startswith("# "):
        text = f"# {one_line(unescape(title[1]), 300)}\n\n{text}"
    is_cut = any("depth" in each.message.lower() for each in page.warnings)
    return (f"{text}\n\n{TOO_DEEP}".strip() if is_cut else text), is_cut

"""This module turns a download into text or an image that a model can read."""

import re
from html import unescape
from typing import NamedTuple

from mentals.base import attachments
from mentals.base.documents import LEGACY_REMARK, decode, legacy_warning
from mentals.base.html_text import html_to_text
from mentals.base.text import count, one_line
from mentals.tools.builtin.web.fetching import Download
from mentals.tools.filesystem.remarks import Remark

_HTML = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)
_TITLE = re.compile(r"<title[^<>]*>([^<]+)", re.IGNORECASE)
_TITLE_WITHIN = 200_000  # characters


class Content(NamedTuple):
    """What a download holds, as a model gets it."""

    text: str
    remark: str = ""  # for the model, under each part of the text
    warnings: tuple[str, ...] = ()  # for the user
    is_cut: bool = False
    image: attachments.Attachment | None = None


def content_of(page: Download) -> Content:
    """Read a PDF, an image, a page or text. Raises ValueError for anything else."""
    kind = attachments.media_type(page.data)
    if kind == attachments.PDF:
        pdf = attachments.pdf_text(page.data)
        return Content(pdf.text, warnings=pdf.warnings(page.url))
    if kind:
        return Content(f"[an image: {kind}]", image=attachments.image(page.url, page.data))
    if "html" in page.media_type or (not page.media_type and _HTML.match(page.data)):
        return _read_html(page)
    return _decode(page, page.charset)


def _read_html(page: Download) -> Content:
    from w3lib.encoding import html_body_declared_encoding, resolve_encoding

    declared = resolve_encoding(page.charset or "") or html_body_declared_encoding(page.data)
    html = _decode(page, declared)
    text, is_cut = _as_markdown(html.text, page.url)
    return html._replace(text=text, is_cut=is_cut)


def _decode(page: Download, declared: str | None) -> Content:
    """Decode text. Valid UTF-8 outranks the declared encoding, which is often only a default."""
    document = decode(page.data)
    if document and not document.is_legacy and not page.data.isascii():
        return Content(document.text)
    if declared:
        try:
            return Content(page.data.decode(declared))
        except UnicodeDecodeError:
            warning = f"{page.url} holds bytes that are not {declared}; each became \ufffd"
            return Content(page.data.decode(declared, "replace"), Remark.BAD_BYTES, (warning,))
        except LookupError:
            pass  # no such encoding is known
    if document is None:
        raise ValueError(f"it is {page.media_type or 'binary'}, of {count(len(page.data), 'byte')}")
    if document.is_legacy:
        return Content(document.text, LEGACY_REMARK, (legacy_warning(page.url),))
    return Content(document.text)


def _as_markdown(html: str, url: str) -> tuple[str, bool]:
    """Return a page without its navigation, and whether parts of it could not be read."""
    text, is_cut = html_to_text(html, url)
    title = _TITLE.search(html, 0, _TITLE_WITHIN)
    if title and not text.startswith("# "):
        text = f"# {one_line(unescape(title[1]), 300)}\n\n{text}"
    return (f"{text}\n\n{Remark.TOO_DEEP}".strip() if is_cut else text), is_cut

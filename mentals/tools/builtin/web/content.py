"""What a download holds, in a form that a model can read."""

import re
from contextlib import suppress
from typing import NamedTuple

from mentals.base import attachments
from mentals.base.documents import LEGACY_REMARK, decode, legacy_warning
from mentals.base.text import count
from mentals.tools.builtin.web.fetching import Download
from mentals.tools.filesystem.remarks import BAD_BYTES

_HTML = re.compile(rb"\s*<(!doctype html|html)", re.IGNORECASE)


class Content(NamedTuple):
    text: str
    remark: str = ""  # for the model, under each part of the text
    warnings: tuple[str, ...] = ()  # for the user
    is_cut: bool = False
    image: attachments.Attachment | None = None


def content_of(page: Download) -> Content:
    """Raises ValueError with the cause if a model can make nothing of it."""
    kind = attachments.media_type(page.data)
    if kind == attachments.PDF:
        pdf = attachments.pdf_text(page.data)
        return Content(pdf.text, warnings=pdf.warnings(page.url))
    if kind:
        return Content(f"[an image: {kind}]", image=attachments.image(page.url, page.data))
    if "html" in page.media_type or (not page.media_type and _HTML.match(page.data)):
        return _of_html(page)
    return _decoded(page, page.charset)


def _of_html(page: Download) -> Content:
    from w3lib.encoding import html_body_declared_encoding, resolve_encoding

    from mentals.tools.builtin.web.pages import as_markdown

    declared = resolve_encoding(page.charset or "") or html_body_declared_encoding(page.data)
    html = _decoded(page, declared)
    text, is_cut = as_markdown(html.text, page.url)
    return html._replace(text=text, is_cut=is_cut)


def _decoded(page: Download, declared: str | None) -> Content:
    """Valid UTF-8 outranks the declared encoding, which is often only a server's default."""
    document = decode(page.data)
    if document and not document.is_legacy and not page.data.isascii():
        return Content(document.text)
    if declared:
        with suppress(LookupError):
            return _as_declared(page, declared)
    if document is None:
        raise ValueError(f"it is {page.media_type or 'binary'}, of {count(len(page.data), 'byte')}")
    if document.is_legacy:
        return Content(document.text, LEGACY_REMARK, (legacy_warning(page.url),))
    return Content(document.text)


def _as_declared(page: Download, encoding: str) -> Content:
    try:
        return Content(page.data.decode(encoding))
    except UnicodeDecodeError:
        warning = f"{page.url} holds bytes that are not {encoding}; each became \ufffd"
        return Content(page.data.decode(encoding, "replace"), BAD_BYTES, (warning,))

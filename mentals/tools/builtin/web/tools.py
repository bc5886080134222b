"""These tools read a web page and search the web."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import urlsplit

import httpx2
import msgspec

from mentals.base.extras import require_extra
from mentals.base.network import bundles, proxy_for
from mentals.base.text import one_line
from mentals.base.waiting import in_thread
from mentals.config.sources import strongest
from mentals.core.ports import Outcome
from mentals.core.turns import Excerpt
from mentals.tools.builtin.web.content import Content, content_of
from mentals.tools.builtin.web.fetching import download
from mentals.tools.calling import ToolError, is_for_flow, within_limit
from mentals.tools.family import Family
from mentals.tools.filesystem.remarks import Remark

HITS = 8


class _Hit(msgspec.Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None

    def __str__(self) -> str:
        lines = one_line(self.title or "", 200), self.url, one_line(self.content or "", 400)
        return "\n".join(filter(None, lines))


class _Hits(msgspec.Struct):
    results: list[_Hit]


class Web(Family):
    """Fetches pages, and searches through SearXNG or else DuckDuckGo."""

    def __post_init__(self) -> None:
        require_extra("web", "the web")
        self._allowed = self.config.web.allowed()

    async def fetch_url(self, url: str, offset: int | None = None) -> Outcome:
        page = await download(url, self._allowed)
        try:
            content = await in_thread(lambda: content_of(page))
        except ValueError as error:
            content = Content(f"cannot read {page.url}: {error}")
            if page.status < 300:
                raise ToolError(content.text) from None
        text = content.text
        if page.status >= 300:
            raise ToolError(f"HTTP {page.status} from {page.url}\n{one_line(text, 300)}".strip())
        if content.image:
            return Outcome(text, images=(content.image,))
        start = min(max(0, offset or 0), len(text))
        end = min(start + self.output_limit, len(text))
        if is_for_flow():
            is_cut = content.is_cut or end < len(text)
            return Outcome(text[start:end], warnings=content.warnings, cut=is_cut)
        nothing = "[it has no more text]" if text else "[it has no text, and may need a browser]"
        lines = [text[start:end] or nothing]
        goes_on = end < len(text)
        if goes_on:
            lines.append(Remark.MORE_CHARACTERS.format(f"{len(text):,}", end))
        if content.remark:
            lines.append(content.remark)
        return Outcome(
            "\n".join(lines),
            warnings=content.warnings,
            cut=content.is_cut,
            excerpt=Excerpt(page.url, start, end, is_last=not goes_on, is_cut=goes_on),
        )

    async def web_search(self, query: str) -> Outcome:
        if not query.strip():
            raise ToolError("`query` is empty")
        if server := self.config.web.searxng:
            hits = await self._searxng(server, query)
        else:
            hits = await in_thread(lambda: _duckduckgo(query))
        text = "\n\n".join([str(hit) for hit in hits if hit.url][:HITS])
        if_empty = "" if is_for_flow() else "[nothing was found]"
        return within_limit(text or if_empty, self.output_limit)

    async def _searxng(self, server: str, query: str) -> list[_Hit]:
        source = strongest(self.config.sources, "searxng")
        url = httpx2.URL(server)
        url = url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")
        own = [urlsplit(server).netloc.rpartition("@")[2]] if source and source.trusted else []
        asked = url.copy_merge_params({"q": query, "format": "json"})
        page = await download(str(asked), [*self._allowed, *own])
        with suppress(msgspec.MsgspecError):
            return msgspec.json.decode(page.data, type=_Hits).results
        message = f"SearXNG gave HTTP {page.status} and no results"
        if page.status == 403:
            message += "; its settings.yml must list json under search.formats"
        raise ToolError(message)


def _duckduckgo(query: str) -> list[_Hit]:
    from ddgs import DDGS
    from ddgs.engines import ENGINES
    from ddgs.exceptions import DDGSException

    try:
        if "duckduckgo" not in ENGINES["text"]:  # ddgs would send the query to other engines
            raise DDGSException("this release of ddgs cannot ask it")
        proxy = os.environ.get("DDGS_PROXY") or proxy_for(ENGINES["text"]["duckduckgo"].search_url)
        # With the `h`, the proxy looks up the name, as it always does for httpx.
        proxy = proxy and proxy.replace("socks5://", "socks5h://", 1)
        with _joined_bundles() as bundle:
            client = DDGS(proxy=proxy, timeout=15, verify=bundle or True)
            found = client.text(query, backend="duckduckgo", max_results=HITS)
    except DDGSException as error:
        cause = one_line(str(error), 200)
        raise ToolError(f"DuckDuckGo gave no results, perhaps to limit its use: {cause}") from None
    return [_Hit(each["href"], each["title"], each["body"]) for each in found]


@contextmanager
def _joined_bundles() -> Iterator[str | None]:
    """Yield one file with all the user's bundles, if there are any, since ddgs takes only one."""
    texts = [Path(path).read_bytes() for path in bundles() if os.path.isfile(path)]
    with NamedTemporaryFile(buffering=0) as joined:
        joined.write(b"\n".join(texts))
        yield joined.name if texts else None

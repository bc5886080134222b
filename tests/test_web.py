"""These tests fetch and search, and reach nothing but their own servers on loopback."""

import asyncio
import gzip
import json
import os
import ssl
import subprocess

import pytest
from conftest import agent_using, serving, users_config, write
from media import pdf, png
from programs import needs
from scripted import call, done
from website import Site

from mentals.tools.builtin.web import fetching
from mentals.tools.builtin.web.fetching import is_listed, is_public

PAGE = """<html><head><title>Café</title><style>p {}</style><script>steal()</script></head><body>
<nav><a href=/>Home</a></nav><h2>Menu</h2><p>Crème <b>brûlée</b>, see <a href="../more?a=1">more</a>
<img src="data:image/png;base64,AAAA"><ul><li>snake_case</ul>"""


@pytest.fixture
def fetch(use, site):
    return lambda url: use("fetch_url", {"allow_hosts": [site.host]}, url=url)


def test_only_public_and_listed_addresses_are_allowed():
    private = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.9
    198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fc00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1
    ::10.0.0.1 2002:a00:1:: 64:ff9b::a00:1 64:ff9b:1::1 2001:db8::1 2001::1"""
    assert [each for each in private.split() if is_public(each)] == []
    public = ["93.184.216.34", "172.32.0.1", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
    assert all(map(is_public, public))
    allowed = ["Wiki.corp", "10.0.0.1:8080", "[::1]:81"]
    assert is_listed("wiki.corp.", 443, allowed)
    assert is_listed("10.0.0.1", 8080, allowed)
    assert is_listed("::1", 81, allowed)
    assert not is_listed("10.0.0.1", 80, allowed)
    assert not is_listed("a.wiki.corp", 80, allowed)


def test_a_page_becomes_markdown_after_a_redirect(run, site, endpoint):
    users_config(f"[web]\nallow_hosts = ['localhost', '{site.host}']")
    site.serve("/a/b/", PAGE.encode("cp1252"), "text/html; charset=windows-1252")
    url = site.serve("/old", "", status=302, location=f"http://localhost:{site.server_port}/a/b/")
    assert run(agent_using("fetch_url"), call("fetch_url", url=url), done()).status == 0
    more = f"http://localhost:{site.server_port}/a/more?a=1"
    assert endpoint.told() == (
        "Result of fetch_url:\n# Café\n\n## Menu\n\n"
        f"Crème **brûlée**, see [more]({more})\n\n- snake_case"
    )
    assert site.asked[-1] == f"localhost:{site.server_port} GET /a/b/"


def test_pdf_json_images_and_errors_are_read_by_their_kind(fetch, site, endpoint):
    assert (
        fetch(site.serve("/p", pdf("Nine years"), "application/octet-stream"))
        == "[page 1]\nNine years"
    )
    assert fetch(site.serve("/j", '{"a": "<é>"}', "application/json")) == '{"a": "<é>"}'
    assert "nested too deeply" in fetch(site.serve("/deep", "<div>" * 5000 + "bottom"))
    assert fetch(site.serve("/s", "<meta charset=sjis><hr><form>日本<hr>".encode("sjis"))).count(
        "日本"
    )
    assert fetch(site.serve("/i", png(), "image/png")) == "[an image: image/png]"
    assert len(endpoint.images()) == 1
    assert "application/zip" in fetch(site.serve("/z", b"PK\3\4\0\0\1", "application/zip"))
    assert fetch(site.serve("/no", "<p>Gone away", status=410)).endswith("/no\nGone away")


def test_a_long_page_is_read_in_pieces(use, site):
    url = site.serve("/", "abcde", "text/plain")
    settings = {"allow_hosts": site.host, "tool_output": 3}
    assert (
        use("fetch_url", settings, url=url)
        == "abc\n[it has 5 characters; pass offset 3 to read on]"
    )
    assert use("fetch_url", settings, url=url, offset=3) == "de"


def test_a_page_that_is_left_half_read_is_a_warning(run_here, site):
    url = site.serve("/", "abcde", "text/plain")
    settings = {"allow_hosts": site.host, "tool_output": 3}
    start, rest = call("fetch_url", url=url), call("fetch_url", url=url, offset=3)
    (warning,) = run_here(agent_using("fetch_url"), start, done(), **settings).warnings
    assert f"only part of {url}" in warning
    assert run_here(agent_using("fetch_url"), start, rest, done(), **settings).warnings == []


@pytest.mark.parametrize("charset", ["", "; charset=iso-8859-1", "; charset=nonsense"])
@pytest.mark.parametrize("kind", ["text/plain", "text/html"])
def test_valid_utf8_is_utf8_whatever_the_server_says(fetch, site, kind, charset):
    assert fetch(site.serve("/", "ok ✓".encode("utf-8-sig"), kind + charset)) == "ok ✓"
    assert fetch(site.serve("/bare", "v1→v2", kind + charset)) == "v1→v2"


@pytest.mark.parametrize(
    ("charset", "told", "warning"),
    [
        ("", "café noir\n[not UTF-8: read as Windows-1252]", "is read as Windows-1252"),
        ("; charset=utf-8", "caf\ufffd noir\n[some bytes are not", "holds bytes that are not"),
    ],
)
@pytest.mark.parametrize("kind", ["text/plain", "text/html"])
def test_a_page_that_may_be_garbled_says_so(run_here, endpoint, site, kind, charset, told, warning):
    reply = call("fetch_url", url=site.serve("/", b"caf\xe9 noir", kind + charset))
    result = run_here(agent_using("fetch_url"), reply, done(), allow_hosts=site.host)
    assert told in endpoint.told()
    assert warning in result.warnings[0]


def test_a_private_address_is_refused_however_it_is_reached(use, fetch, site, other_endpoint):
    url = site.serve("/", "private")
    write("config.toml", f"[web]\nallow_hosts = ['127.0.0.1']\nsearxng = '{url}'")
    for host in ("127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]", "a@127.0.0.1"):
        assert "not a public address" in use("fetch_url", url=url.replace("127.0.0.1", host))
    assert "not a public address" in use("web_search", query="x")
    assert site.asked == []
    assert "not a public address" in fetch(
        site.serve("/on", "", status=307, location=other_endpoint.url)
    )
    local = f"file://{os.getcwd()}/a.gen"
    assert "is not an http" in fetch(local)
    assert "is not an http" in fetch(site.serve("/file", "", status=301, location=local))


def test_a_download_is_limited_in_size_redirects_and_time(fetch, site, monkeypatch):
    large = b"x" * 11_000_000
    assert "limit of 10 MB" in fetch(site.serve("/large", large))
    assert "limit of 10 MB" in fetch(
        site.serve("/packed", gzip.compress(large), content_encoding="gzip")
    )
    assert "redirects more than" in fetch(site.serve("/loop", "", status=302, location="/loop"))
    monkeypatch.setattr(fetching, "MOST_SECONDS", 0.2)
    assert "timed out" in fetch(site.serve("/slow", None))


@needs("openssl")
def test_https_checks_the_certificate_against_the_name(monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout k -out c"
    names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(f"{make} {names}".split(), check=True, capture_output=True)
    context, secure = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Site()
    context.load_cert_chain("c", "k")
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", os.path.abspath("c"))

    def get(host):
        return asyncio.run(fetching.download(f"https://{host}:{secure.server_port}/", [host]))

    for site in serving(secure):
        site.serve("/", "secure", content_length="6")
        assert get("localhost").data == b"secure"
        with pytest.raises(fetching.ToolError, match="certificate"):
            get("127.0.0.1")


def test_a_search_goes_to_the_configured_searxng(use, site):
    hits = [{"title": "Otters\nswim", "url": "https://a.example/", "content": None}, {"url": None}]
    server = {
        "searxng": site.serve("/x/search", json.dumps({"results": hits})).removesuffix("search")
    }
    assert use("web_search", server, query="a&b é") == "Otters swim\nhttps://a.example/"
    assert site.asked == [f"{site.host} GET /x/search?q=a%26b+%C3%A9&format=json"]
    site.serve("/x/search", "Forbidden", status=403)
    assert "search.formats" in use("web_search", server, query="a")


def test_duckduckgo_against_a_stand_in(use, site, monkeypatch):
    page = "<div class=body><h2>Otters</h2><a href='https://a.example/'>They swim.</a></div>"
    monkeypatch.setattr("ddgs.engines.duckduckgo.Duckduckgo.search_url", site.serve("/", page))
    assert use("web_search", query="otters") == "Otters\nhttps://a.example/\nThey swim."
    site.serve("/", "slow down", status=202)
    assert "DuckDuckGo gave no results" in use("web_search", query="otters")

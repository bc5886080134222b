"""These tests use proxies and a company's certificates. Every connection stays on loopback."""

import json
import os
import socket
from pathlib import Path

import httpx2
import pytest
from certificates import issue
from conftest import agent_using, installed, serving, users_config, write
from programs import needs
from proxies import Proxy, forget_network_settings
from scripted import call, done
from website import Handler, Site

from mentals.base.network import certificates, client_options, proxy_for
from mentals.tools.builtin.web import fetching

PUBLIC = "192.0.2.7"  # reserved for examples, and taken for public in these tests
NAMES = {"news.test": PUBLIC, "other.test": PUBLIC, "wiki.test": "10.0.0.7", "me.test": "127.0.0.1"}
SCHEMES = ["http", "socks", "socks5"]


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    forget_network_settings(monkeypatch)


@pytest.fixture
def names(monkeypatch):
    """Look up names in `NAMES` alone, and refuse any connection that would leave loopback."""
    look_up, connect, is_public = socket.getaddrinfo, socket.socket.connect, fetching.is_public

    def look_up_here(host, port, *_, **options):
        address = NAMES.get(host, host)
        return look_up(address, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)

    def connect_here(self, address):
        if address[0] != "127.0.0.1":
            raise ConnectionRefusedError("a test stays on loopback")
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", look_up_here)
    monkeypatch.setattr(socket.socket, "connect", connect_here)
    monkeypatch.setattr(fetching, "is_public", lambda each: each == PUBLIC or is_public(each))


@pytest.fixture
def proxy(site, monkeypatch):
    with Proxy(site.server_port, "me:pass-1234") as running:
        monkeypatch.setenv("ALL_PROXY", running.url())
        yield running


@pytest.fixture
def secure_site(proxy):
    """Put an HTTPS site behind the proxy. The authority of its certificate is in `bundle`."""
    site = Site()
    site.bundle, context = issue("news.test", "hub.test", "cdn.test")
    site.socket = context.wrap_socket(site.socket, server_side=True)
    proxy.target_port = site.server_port
    yield from serving(site)


@pytest.mark.parametrize(
    ("variables", "url", "chosen"),
    [
        ({}, "https://a.test", None),
        ({"HTTP_PROXY": "p:1"}, "https://a.test", None),
        ({"HTTP_PROXY": "p:1"}, "http://a.test", "http://p:1"),
        ({"HTTPS_PROXY": "p:1", "https_proxy": "q:1"}, "https://a.test", "http://q:1"),
        ({"HTTPS_PROXY": "p:1", "ALL_PROXY": "q:1"}, "https://a.test", "http://p:1"),
        ({"HTTPS_PROXY": "", "all_proxy": "SOCKS://q:1/"}, "https://a.test", "socks5h://q:1/"),
        ({"ALL_PROXY": "p:1"}, "http://localhost:8000", None),
        ({"ALL_PROXY": "p:1"}, "http://[::1]", None),
        ({"ALL_PROXY": "socks4://p:1", "NO_PROXY": "a.test"}, "http://a.test", None),
    ],
)
def test_the_choice_of_a_proxy(monkeypatch, variables, url, chosen):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(url) == chosen


@pytest.mark.parametrize(
    ("entry", "exempt", "not_exempt"),
    [
        ("x.test, A.test", "b.a.test.", "ba.test"),
        (".a.test", "a.test", "a.test.org"),
        ("*.a.test", "b.a.test", "b.test"),
        ("https://a.test/", "a.test", "b.test"),
        ("a.test:8443", "a.test:8443", "a.test"),
        ("10.0.0.0/8", "10.1.2.3", "11.1.2.3"),
        ("[fd00::1]", "[fd00::1]", "[fd00::2]"),
    ],
)
def test_what_no_proxy_exempts(monkeypatch, entry, exempt, not_exempt):
    monkeypatch.setenv("ALL_PROXY", "p:1")
    monkeypatch.setenv("NO_PROXY", entry)
    assert proxy_for(f"https://{exempt}/") is None
    assert proxy_for(f"https://{not_exempt}/") == "http://p:1"


@pytest.mark.parametrize("value", ["socks4://me:pass-1234@p:1", "http://", "p:port", "http://[p"])
def test_a_bad_proxy_is_named_without_its_value(monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    with pytest.raises(OSError, match=r"^HTTPS_PROXY is not the URL of an HTTP or SOCKS5 proxy$"):
        proxy_for("https://a.test")


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_a_bad_bundle_is_named(monkeypatch, name):
    for path in ("missing.pem", write("text.pem", "no certificate")):
        monkeypatch.setenv(name, str(path))
        with pytest.raises(OSError, match=f"cannot read the certificates in {name}"):
            certificates()


@needs("openssl")
def test_a_proxy_that_speaks_tls_is_verified_by_the_bundle(site, monkeypatch):
    bundle, context = issue("localhost")
    proxy = Proxy(site.server_port)
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    monkeypatch.setenv("HTTP_PROXY", f"https://localhost:{proxy.server_address[1]}")
    monkeypatch.setenv("CURL_CA_BUNDLE", bundle)
    site.serve("/", "page", content_length="4")
    with proxy, httpx2.Client(**client_options("http://news.test/")) as client:
        assert client.get("http://news.test/").text == "page"


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_proxy_gets_the_checked_address_and_the_site_its_name(
    use, names, site, proxy, monkeypatch, scheme
):
    monkeypatch.setenv("ALL_PROXY", proxy.url(scheme))
    site.serve("/old", "", status=302, location="http://other.test:81/new?a=1")
    site.serve("/new", "<h1>News</h1>")
    assert use("fetch_url", url="http://news.test/old") == "# News"
    assert proxy.asked == [f"{PUBLIC}:80", f"{PUBLIC}:81"]
    assert site.asked == ["news.test GET /old", "other.test:81 GET /new?a=1"]


@needs("openssl")
@pytest.mark.parametrize("scheme", SCHEMES)
def test_https_through_a_proxy_verifies_the_name(
    use, names, secure_site, proxy, monkeypatch, scheme
):
    monkeypatch.setenv("ALL_PROXY", proxy.url(scheme))
    secure_site.serve("/", "secure", content_length="6")
    assert "CERTIFICATE_VERIFY_FAILED" in use("fetch_url", url="https://news.test/")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", secure_site.bundle)
    assert use("fetch_url", url="https://news.test/") == "secure"
    assert "Hostname mismatch" in use("fetch_url", url="https://other.test/")
    assert set(proxy.asked) == {f"{PUBLIC}:443"}


def test_a_proxy_does_not_open_private_or_unknown_hosts(use, names, site, proxy):
    assert "not a public address" in use("fetch_url", url="http://wiki.test/")
    refusal = use("fetch_url", url="http://unknown.test/")
    assert "unknown.test cannot be looked up on this machine" in refusal
    assert "allow_hosts" in refusal
    assert proxy.asked == []
    for host in ("wiki.test", "unknown.test"):
        site.serve("/", "", status=302, location=f"http://{host}/")
        assert "so it is refused" in use("fetch_url", url="http://news.test/")
    assert set(proxy.asked) == {f"{PUBLIC}:80"}


def test_only_a_listed_host_is_ever_given_to_the_proxy_by_name(use, names, site, proxy):
    site.serve("/", "page")
    assert use("fetch_url", {"allow_hosts": "unknown.test"}, url="http://unknown.test/") == "page"
    proxy.refuses_tunnels = True
    refusal = use("fetch_url", url="http://news.test/")
    assert "through the proxy: 403 Forbidden\nTry https:// instead" in refusal
    assert use("fetch_url", {"allow_hosts": "news.test"}, url="http://news.test/") == "page"
    assert proxy.asked == ["unknown.test:80", f"{PUBLIC}:80", f"{PUBLIC}:80", "news.test:80"]


def test_an_exempt_name_or_address_is_fetched_directly(use, names, site, proxy, monkeypatch):
    url = site.serve("/", "page").replace("127.0.0.1", "me.test")
    assert use("fetch_url", {"allow_hosts": "me.test"}, url=url) == "page"
    for entry in ("news.test", "192.0.2.0/24"):
        monkeypatch.setenv("NO_PROXY", entry)
        assert "cannot fetch" in use("fetch_url", url="http://news.test/")
    assert proxy.asked == []


def test_the_limits_and_errors_of_a_download_hold_in_a_tunnel(use, names, site, proxy, monkeypatch):
    site.serve("/large", b"x" * 11_000_000)
    assert "limit of 10 MB" in use("fetch_url", url="http://news.test/large")
    site.serve("/cut", "half", content_length="8")
    assert "cannot fetch" in use("fetch_url", url="http://news.test/cut")
    monkeypatch.setenv("ALL_PROXY", proxy.url().replace("1234", "9999"))
    assert use("fetch_url", url="http://news.test/").endswith("407 Proxy Authentication Required")


def test_the_command_fetches_and_searches_through_a_proxy(run, endpoint, site, proxy):
    # No name is looked up for an address, and the proxy never connects to this one.
    users_config(f"[web]\nallow_hosts = '{PUBLIC}'\nsearxng = 'http://{PUBLIC}:8080'")
    site.serve("/", "page")
    site.serve("/search", json.dumps({"results": [{"url": "https://a.test/"}]}))
    steps = call("fetch_url", url=f"http://{PUBLIC}/"), call("web_search", query="x"), done()
    run(agent_using("fetch_url", "web_search"), *steps, env={"ALL_PROXY": proxy.url("socks")})
    assert endpoint.told(1).endswith("\npage")
    assert endpoint.told(2).endswith("\nhttps://a.test/")
    assert proxy.asked == [f"{PUBLIC}:80", f"{PUBLIC}:8080"]


@needs("openssl")
@pytest.mark.parametrize("scheme", SCHEMES)
def test_duckduckgo_through_a_proxy(use, secure_site, proxy, monkeypatch, scheme):
    monkeypatch.setattr("ddgs.engines.duckduckgo.Duckduckgo.search_url", "https://news.test/")
    page = "<div class=body><h2>Otters</h2><a href='https://a.test/'>They swim.</a></div>"
    secure_site.serve("/", page, content_length=str(len(page)))
    monkeypatch.setenv("ALL_PROXY", proxy.url(scheme))
    assert "gave no results" in use("web_search", query="otters")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", secure_site.bundle)
    assert use("web_search", query="otters") == "Otters\nhttps://a.test/\nThey swim."
    assert set(proxy.asked) == {"news.test:443"}


@needs("openssl")
@pytest.mark.parametrize("scheme", ["http", "socks"])
def test_a_model_is_downloaded_through_a_proxy(secure_site, proxy, monkeypatch, scheme):
    monkeypatch.setattr(Handler, "do_HEAD", Handler.do_GET, raising=False)
    about = {"x_linked_etag": '"1"', "x_linked_size": "7", "x_repo_commit": "a" * 40}
    moved = {"status": 302, "location": "https://cdn.test/m", "content_length": "0"}
    secure_site.serve("/me/repo/resolve/main/m.gguf", "", **moved, **about)
    secure_site.serve("/m", "weights", content_length="7")
    variables = {
        "ALL_PROXY": proxy.url(scheme),
        "REQUESTS_CA_BUNDLE": secure_site.bundle,
        "HF_ENDPOINT": "https://hub.test",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
    }
    args = write("a.gen", "# root\nAnswer."), "--model", "hf:me/repo/m.gguf"
    assert "offline mode" in installed(*args, env=variables).err
    assert proxy.asked == []
    result = installed(*args, env={**variables, "HF_HUB_OFFLINE": "0"})
    assert "downloading me/repo" in result.err
    model = Path(os.environ["XDG_CACHE_HOME"], "mentals/models/me/repo/m.gguf")
    assert model.read_text() == "weights"
    assert set(proxy.asked) == {"hub.test:443", "cdn.test:443"}

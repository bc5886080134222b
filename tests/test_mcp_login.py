"""These tests log in to the SDK's own server. An HTTP client stands in for the browser."""

import json
import os
import signal
import socket
import ssl
import subprocess
import sys

import httpx2
import pytest
from certificates import issue
from conftest import ROOT, agent_using, finish, installed, mentals, start, users_config, write
from mcp.shared.auth import OAuthClientInformationFull
from oauth_server import ProtectedServer
from programs import needs
from proxies import Proxy, forget_network_settings
from scripted import bash, call, done

from mentals.base.logins import login_file

AGENT = agent_using("mcp:tracker")
HINT = "run `mentals mcp login tracker`"


def declare(server):
    return users_config(f"[mcp.tracker]\nurl = '{server.url}'\n")


@pytest.fixture
def server():
    with ProtectedServer() as running:
        declare(running)
        yield running


def begin_login(*args, **options):
    """Start the command, and return it with the URL that it prints."""
    process = start("mcp", "login", "tracker", "--no-browser", *args, bufsize=0, **options)
    lines = []
    while line := process.stderr.readline().decode():
        if line.startswith("http"):
            return process, line.strip()
        lines.append(line)
    raise AssertionError("".join(lines))


def redirect_from(url, **options):
    return httpx2.get(url, trust_env=False, **options).headers["location"]


def log_in(*args, **options):
    process, url = begin_login(*args, **options)
    httpx2.get(redirect_from(url), trust_env=False)
    return finish(process)


@pytest.fixture
def login(server):
    """Store the sample of a login, as if this server had issued it. Its token has expired."""
    sample = (ROOT / "tests/samples/login-1.json").read_text()
    file = write(login_file(server.url), sample.replace("http://127.0.0.1:1", server.origin))
    server.accounts.clients["sample-client"] = OAuthClientInformationFull(
        client_id="sample-client",
        token_endpoint_auth_method="none",
        redirect_uris=["http://127.0.0.1:1/"],
    )
    server.accounts.issue("sample-client", ["read"], "sample-access-0123", "sample-refresh-0123")
    server.accounts.access_tokens.clear()
    return file


def test_a_login_in_the_browser_lets_runs_call_the_server_until_the_logout(server, run, endpoint):
    visit = "import httpx2, sys; httpx2.get(sys.argv[1], follow_redirects=True, trust_env=False)"
    browser = write("browser", f"#!{sys.executable}\nopen('opened', 'w')\n{visit}\n")
    browser.chmod(0o700)
    with_browser = {"env": {"BROWSER": str(browser.absolute())}}
    refused = run(AGENT, **with_browser)
    assert refused.status == 3
    assert "needs a login" in refused.err
    assert HINT in refused.err
    assert not os.path.exists("opened")
    assert server.accounts.clients == {}

    result = installed("mcp", "login", "Tracker", umask=0, **with_browser)
    assert result.status == 0, result
    assert f"\n{server.origin}/authorize?" in result.err
    assert result.out == ""
    file = login_file(server.url)
    assert file.stat().st_mode & 0o777 == 0o600
    assert file.parent.stat().st_mode & 0o777 == 0o700

    assert run(AGENT, call("whoami", times="2"), done()).status == 0
    assert endpoint.told().count("read with [hidden key]") == 2
    assert "> Ask whoami first." in endpoint.text()
    assert server.accounts.refreshes == 0

    assert mentals("mcp", "logout", "tracker").err == "mentals: logged out of `tracker`\n"
    assert not file.exists()
    assert server.accounts.access_tokens == {}
    assert HINT in run(AGENT).err
    assert "there is no login" in mentals("mcp", "logout", "tracker").err


def test_the_redirect_can_be_pasted_after_some_wrong_tries(server):
    process, url = begin_login(stdin=subprocess.PIPE)
    address = redirect_from(url)
    lines = ["", "what?", "http://[", url, address.replace("state=", "state=x"), f" {address} "]
    result = finish(process, "\n".join(lines).encode() + b"\n")
    assert result.status == 0, result
    assert result.err.count("not this login's address") == 4
    assert server.accounts.issued[0] in login_file(server.url).read_text()


def test_a_login_that_is_denied_late_or_interrupted_keeps_the_old_one(server, login, run):
    server.accounts.denies = True
    denied = log_in()
    assert denied.status == 3
    assert "access_denied" in denied.err
    assert "Timed out" in mentals("mcp", "login", "tracker", "--no-browser", "--timeout", 0.1).err
    process, _ = begin_login(stdin=subprocess.PIPE)
    process.send_signal(signal.SIGINT)
    assert finish(process).status == 130
    assert run(AGENT, done()).status == 0


def test_an_expired_token_is_refreshed_once_and_no_token_is_shown_or_stored(server, login, run):
    for _ in range(2):
        result = run(AGENT, call("whoami"), done(), args=["--debug"])
        assert "read with [hidden key]" in result.err
    assert server.accounts.refreshes == 1
    journals = [each.read_text() for each in login.parents[1].rglob("*.jsonl")]
    assert len(journals) == 2
    for token in server.accounts.issued:
        assert token not in result.err + "".join(journals)


def test_runs_at_the_same_time_share_one_refresh(server, login, stage):
    server.accounts.refresh_seconds = 5
    stage(AGENT, done(), done(), done())
    for process in [start("a.gen") for _ in range(3)]:
        result = finish(process)
        assert result.status == 0, result
    assert server.accounts.refreshes == 1


def test_a_token_that_is_rejected_during_a_run_is_refreshed(server, login, run, endpoint):
    def expire_and_call(request):
        server.accounts.access_tokens.clear()
        return call("whoami")

    assert run(AGENT, expire_and_call, done()).status == 0
    assert "read with [hidden key]" in endpoint.told()
    assert server.accounts.refreshes == 2


def test_a_revoked_login_stops_the_run_which_resumes_after_a_new_login(
    server, login, run, endpoint
):
    def revoke_and_call(request):
        server.accounts.revoke_all()
        return call("whoami")

    result = run(AGENT, revoke_and_call, call("whoami"), done())
    assert result.status == 3
    assert "is no longer valid" in result.err
    assert HINT in result.err
    assert HINT in mentals("a.gen", "--no-record").err
    assert log_in().status == 0
    assert mentals("resume", "last").status == 0
    assert "read with [hidden key]" in endpoint.told()


def test_an_outage_at_a_refresh_keeps_the_login(server, login, run):
    server.accounts.is_down = True
    result = run(AGENT)
    assert result.status == 3
    assert "try again later" in result.err
    assert "sample-refresh-0123" in login.read_text()


def test_a_missing_scope_is_named_and_can_be_added(server, login, run, endpoint):
    server.accounts.refresh_tokens["sample-refresh-0123"].scopes = ["other"]
    config = declare(server)
    result = run(AGENT, args=["--config", config])
    assert f"run `mentals mcp login tracker --config {config} --scope read`" in result.err
    login.unlink()
    assert log_in("--scope", "write").status == 0
    run(AGENT, call("whoami"), done())
    assert "read and write with" in endpoint.told()


def test_a_checkout_cannot_lead_the_tokens_elsewhere(server, login, run):
    users_config("")
    with ProtectedServer() as other:
        write("config.toml", f"[mcp.tracker]\nurl = '{other.url}'")
        assert "needs a login" in run(AGENT).err
        assert other.credentials == []
    for table in (f"url = '{server.url}?x'", f"url = '{server.url}'\nheaders.Host = 'a.test'"):
        write("config.toml", f"[mcp.tracker]\n{table}")
        assert "HTTP 401" in run(AGENT).err
    assert "a checkout sets its `headers`" in mentals("mcp", "login", "tracker").err
    assert server.credentials == []
    assert server.accounts.refreshes == 0


def test_tokens_are_masked_in_a_run_that_uses_no_server(login, run, endpoint):
    run(agent_using("execute_bash_command"), bash(f"cat {login}"), done())
    assert '"secrets":["[hidden key]","[hidden key]"]' in endpoint.told()
    assert "-0123" not in endpoint.told()


@needs("bwrap")
def test_the_sandbox_cannot_read_a_login(login, run, endpoint):
    steps = bash(f"cat {login}"), call("read_file", file_path=str(login)), done()
    args = ["--sandbox", "--allow-read", login.parents[2], "--allow-read", login.parent]
    assert run(agent_using("execute_bash_command", "read_file"), *steps, args=args).status == 0
    assert "No such file" in endpoint.told(1)
    assert "Failed" in endpoint.told(2)
    assert "entries" not in endpoint.text()


def test_a_login_of_a_later_release_is_refused_and_kept(login, run):
    text = write(login, json.dumps({"version": 2, "entries": []})).read_text()
    commands = [mentals("mcp", each, "tracker") for each in ("login", "logout")]
    for result in (run(AGENT), *commands):
        assert result.status == 2
        assert "has format version 2, and this release knows only 1" in result.err
    assert login.read_text() == text
    assert run("# root\nAnswer.", done()).status == 0


@pytest.mark.parametrize("content", [b"", b'{"version": 1, "entries": {"\xff": 1}}'])
def test_a_damaged_login_can_be_removed(login, run, content):
    write(login, content)
    assert "remove it with `mentals mcp logout tracker`" in run(AGENT).err
    assert "has not revoked" in mentals("mcp", "logout", "tracker").err
    assert not login.exists()


def test_a_server_without_registration_takes_a_client_id(run):
    with ProtectedServer(registers=False) as server:
        declare(server)
        with socket.create_server(("127.0.0.1", 0)) as taken:
            port = taken.getsockname()[1]
            assert "another with --port" in mentals("mcp", "login", "tracker", "--port", port).err
        refused = mentals("mcp", "login", "tracker", "--port", port)
        assert refused.status == 2
        server.accounts.clients["mine"] = OAuthClientInformationFull(
            client_id="mine",
            client_secret="my-secret-0123",
            token_endpoint_auth_method="client_secret_post",
            redirect_uris=[refused.err.partition("redirect URI ")[2].partition(",")[0]],
            scope="read",
        )
        secret = {"MCP_CLIENT_SECRET": "my-secret-0123"}
        assert log_in("--client-id", "mine", "--port", port, env=secret).status == 0
        server.accounts.access_tokens.clear()
        assert run(AGENT, done()).status == 0
        assert server.accounts.refreshes == 1


@pytest.mark.parametrize(
    ("table", "status", "words"),
    [
        ("", 2, "neither one program nor"),
        ("command = 'true'", 2, "is a program"),
        ("url = 'URL'\nheaders.authorization = 'Bearer x'", 2, "has credentials in"),
        ("url = 'http://tracker.test/mcp'", 2, "would travel unencrypted"),
        ("url = 'URL'", 3, "did not ask for a login"),
    ],
    ids=range(5),
)
def test_a_server_that_has_no_login(site, table, status, words):
    users_config(f"[mcp.tracker]\n{table.replace('URL', site.serve('/mcp', '{}'))}")
    result = mentals("mcp", "login", "tracker")
    assert result.status == status
    assert words in result.err


def test_the_command_still_takes_an_agents_file():
    assert "a.gen" in mentals("mcp", "--model", "m", "a.gen").err
    assert "the value is missing after --var" in mentals("mcp", "a.gen", "--var", "--sandbox").err
    assert "logout" in mentals("mcp", "--help").out
    assert "no MCP server `nobody`" in mentals("mcp", "login", "nobody").err


@needs("openssl")
@pytest.mark.parametrize("scheme", ["http", "socks"])
def test_a_login_and_a_run_behind_a_companys_proxy(run, endpoint, monkeypatch, scheme):
    forget_network_settings(monkeypatch)
    bundle, _ = issue("tracker.test")
    with ProtectedServer("tracker.test") as server, Proxy(server.port, "me:pass-1234") as proxy:
        declare(server)
        monkeypatch.setenv("ALL_PROXY", proxy.url(scheme))
        assert "CERTIFICATE_VERIFY_FAILED" in run(AGENT).err
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", "missing.pem")
        assert "the certificates in REQUESTS_CA_BUNDLE" in run(AGENT).err
        assert "the certificates in REQUESTS_CA_BUNDLE" in mentals("mcp", "login", "tracker").err
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", bundle)
        process, url = begin_login()
        trusting = ssl.create_default_context(cafile=bundle)
        httpx2.get(redirect_from(url, proxy=proxy.url(), verify=trusting), trust_env=False)
        assert finish(process).status == 0
        server.accounts.access_tokens.clear()
        assert run(AGENT, call("whoami"), done()).status == 0
    assert "read with [hidden key]" in endpoint.told()
    assert set(proxy.asked) == {"tracker.test:443"}

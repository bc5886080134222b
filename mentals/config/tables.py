"""This module declares every setting: its table in `config.toml`, its type, default and flag.

To add a setting, add a field to its table. It then has a key and an environment variable. With
a `Flag` it also has an option, which a resumed run keeps. `--help` imports this module, so it
must stay light.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, get_args
from urllib.parse import urlsplit

from mentals.base.errors import UsageError
from mentals.base.text import one_line, well_formed

ProtocolName = Literal["text", "tools", "schema"]
ApiName = Literal["chat", "responses", "anthropic", "ollama"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
EXPECTED_EFFORT = f"{', '.join(EFFORTS[:-1])} or {EFFORTS[-1]}"


class Expected(NamedTuple):
    """This annotation says which values of a type are valid, in words and as a test."""

    description: str
    accepts: Callable[[Any], object] = lambda _: True


class Flag(NamedTuple):
    """This annotation gives a setting an option on the command line."""

    metavar: str  # empty for a switch
    help: str


def _is_url(text: str) -> bool:
    _ = urlsplit(text).port  # raises ValueError for a bad address or port
    host = r"([^\s/@]+@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?"
    return bool(re.fullmatch(rf"(?i:https?)://{host}([/?][!-~]*)?", text))


def _are_headers(table: dict[str, str]) -> bool:
    has_names = all(re.fullmatch(r"(?a)[\w-]+", name) for name in table)
    return has_names and all(re.fullmatch(r"[!-~]([ -~]*[!-~])?", each) for each in table.values())


def _is_json(table: dict[str, Any]) -> bool:
    """TOML also has dates and infinite numbers."""
    import json

    with suppress(TypeError):
        return bool(json.dumps(table, allow_nan=False))
    return False


_Count = Annotated[int, Expected("a whole number, 1 or more", lambda n: 1 <= n <= 10**15)]
_Amount = Annotated[float, Expected("a number above 0", lambda n: 0 < n <= 1e9)]
_Seconds = Annotated[float, Expected("a number of seconds above 0", lambda n: 0 < n <= 1e9)]
_Price = Annotated[float, Expected("a price for a million tokens", lambda n: 0 <= n <= 1e9)]
_Text = Annotated[str, Expected("one line of text", re.compile(r"[^\x00-\x1f]+").fullmatch)]
_Key = Annotated[str, Expected("a key in plain ASCII, on one line", re.compile("[ -~]+").fullmatch)]
_Url = Annotated[str, Expected("a URL such as http://localhost:11434/v1", _is_url)]
_Protocol = Annotated[ProtocolName, Expected("text, tools or schema")]
_Api = Annotated[ApiName, Expected("chat, responses, anthropic or ollama")]
_Effort = Annotated[Effort, Expected(EXPECTED_EFFORT)]
_Temperature = Annotated[float, Expected("a number, 0 to 2", lambda n: 0 <= n <= 2)]
_Switch = Annotated[bool, Expected("true or false")]
_Names = Annotated[str | list[str], Expected("a list of names")]
_Paths = Annotated[str | list[str], Expected("a list of paths")]
_Args = Annotated[list[str], Expected("a list of strings", lambda args: "\0" not in "".join(args))]
_Env = Annotated[
    dict[str, str],
    Expected("a table of strings", lambda env: "\0" not in "".join([*env, *env.values()])),
]
_Headers = Annotated[
    dict[str, str], Expected('a table such as { X-Team = "blue" }, in plain ASCII', _are_headers)
]


class Llm(NamedTuple):
    """The table [llm] says which model is asked, where, and how."""

    model: Annotated[
        _Text | None,
        Flag("NAME", "The model: `local`, PROVIDER/NAME, a GGUF file, or a name at the endpoint."),
    ] = None
    endpoint: Annotated[_Url | None, Flag("URL", "An OpenAI-compatible server.")] = None
    api_key: _Key | None = None
    temperature: _Temperature | None = None
    reasoning: _Effort | None = None
    max_output: _Count | None = None  # tokens of one reply
    context_window: _Count | None = None  # in tokens
    fallback: Annotated[str | list[str], Expected("a list of models")] = []
    protocol: Annotated[_Protocol | None, Flag("text|tools|schema", "How calls travel.")] = None
    plan: _Switch | None = None  # by default, for a local model
    input_price: _Price | None = None
    output_price: _Price | None = None
    image_model: _Text | None = None

    def fallbacks(self) -> list[str]:
        return model_names(self.fallback)


def model_names(written: str | list[str]) -> list[str]:
    """Split at commas only, since the path of a model's file may hold a space."""
    names = written.split(",") if isinstance(written, str) else written
    return [name.strip() for name in names if name.strip()]


class Limits(NamedTuple):
    """The table [limits] bounds what one run may do and spend."""

    max_steps: Annotated[_Count, Flag("N", "Stop after N model replies (default 200).")] = 200
    max_tokens: Annotated[_Count | None, Flag("N", "Stop after N tokens, read and written.")] = None
    max_cost: Annotated[
        _Amount | None, Flag("AMOUNT", "Stop at this cost, in US dollars or in your own prices.")
    ] = None
    max_depth: Annotated[_Count, Flag("N", "Allow N nested instructions (default 50).")] = 50
    timeout: Annotated[_Seconds | None, Flag("SECONDS", "Stop after this long.")] = None
    tool_timeout: _Seconds = 300
    tool_output: _Count = 30_000
    notes: _Count = 32_000
    concurrency: Annotated[_Count, Flag("N", "Let N requests and calls overlap (default 8).")] = 8
    max_rejections: _Count = 3
    flow_calls: Annotated[_Count, Flag("N", "Let flows make N calls (default 200000).")] = 200_000
    flow_seconds: Annotated[
        _Seconds, Flag("SECONDS", "Let a flow compute this long, calls aside (default 20).")
    ] = 20
    flow_megabytes: Annotated[_Count, Flag("N", "Let a flow hold N MB (default 1000).")] = 1000


class Python(NamedTuple):
    """The table [python] says what runs Python code."""

    interpreter: _Text | None = None


class Vdb(NamedTuple):
    """The table [vdb] names the memory's database and its embedder."""

    url: _Text | None = None
    dbname: _Text | None = None
    user: _Text | None = None
    password: _Text | None = None
    host: _Text | None = None
    hostaddr: _Text | None = None
    port: _Count | None = None
    embedder: _Text | None = None
    rerank: bool | None = None
    query_prefix: _Text | None = None
    passage_prefix: _Text | None = None

    def names_a_server(self) -> bool:
        return any(getattr(self, key) for key in SERVER_KEYS)


class Web(NamedTuple):
    """The table [web] configures the tools that fetch and search."""

    allow_hosts: Annotated[str | list[str], Expected("a list of hosts")] = ""
    searxng: _Url | None = None

    def allowed(self) -> list[str]:
        return listed(self.allow_hosts)


class Tools(NamedTuple):
    """The table [tools] names further sources of tools."""

    mcp_config: Annotated[_Text | None, Flag("FILE", "Read MCP servers from an .mcp.json.")] = None


class Sandbox(NamedTuple):
    """The table [sandbox] holds the rules. An `allow_` key loosens them, and any other tightens."""

    enabled: Annotated[_Switch, Flag("", "Confine commands and files.")] = False
    allow_read: Annotated[_Paths, Flag("PATH", "Let the sandbox read this too.")] = []
    allow_write: Annotated[_Paths, Flag("PATH", "Let the sandbox write this too.")] = []
    allow_env: Annotated[_Names, Flag("NAME", "Let the sandbox have this variable.")] = []
    allow_net: Annotated[_Switch, Flag("", "Let the sandbox use the network.")] = False
    deny: Annotated[
        _Names, Flag("NAME,...", "Refuse an agent that can reach these tools or kinds.")
    ] = []
    confirm: Annotated[_Switch, Flag("", "Ask before each call with effects.")] = False


def listed(names: str | list[str]) -> list[str]:
    """Split names that are given in a list, or with commas or spaces between them."""
    text = names if isinstance(names, str) else ",".join(names)
    return text.replace(",", " ").split()


class Provider(NamedTuple):
    """A table [providers.NAME] says where the models called NAME/… are asked."""

    endpoint: _Url | None = None
    api_key: _Key | None = None
    headers: _Headers = {}
    api: _Api | None = None
    stream: _Switch = True
    body: Annotated[dict[str, Any], Expected("a table such as { seed = 7 }", _is_json)] = {}
    protocol: _Protocol | None = None
    reasoning: _Effort | None = None
    max_output: _Count | None = None
    context_window: _Count | None = None
    input_price: _Price | None = None
    output_price: _Price | None = None


class Mcp(NamedTuple):
    """A table [mcp.NAME] declares an MCP server, as a program or as a URL."""

    command: _Text | None = None
    args: _Args = []
    env: _Env = {}
    url: _Url | None = None
    headers: _Headers = {}


def _annotations(hint: object, kind: type) -> Iterator[Any]:
    """Yield the annotations of that kind in a type hint, however deep they lie."""
    if isinstance(hint, kind):
        yield hint
    for part in get_args(hint):
        yield from _annotations(part, kind)


NAMED_TABLES: dict[str, Any] = {"providers": Provider, "mcp": Mcp}
TABLES: dict[str, Any] = {
    table.__name__.lower(): table for table in (Llm, Limits, Python, Vdb, Web, Tools, Sandbox)
}
TABLE_OF = {key: name for name, table in TABLES.items() for key in table._fields}
DEFAULTS = {key: TABLES[name]._field_defaults[key] for key, name in TABLE_OF.items()}
FLAGS: dict[str, Flag] = {
    key: flag
    for key, name in TABLE_OF.items()
    for flag in _annotations(TABLES[name].__annotations__[key], Flag)
}
PATH_KEYS = [key for key in Sandbox._fields if key in FLAGS and FLAGS[key].metavar == "PATH"]
# A journal keeps every flag, but it is never believed about an endpoint. rules.py keeps the rules.
RESUMED_FLAGS = tuple(key for key in FLAGS if key != "endpoint" and TABLE_OF[key] != "sandbox")
# The values of these are never shown.
SECRET_KEYS = (
    *("api_key", "endpoint", "url", "password", "headers"),
    *("body", "env", "args", "searxng"),
)
# A provider's table sets these for its own models, in the place of [llm].
MODEL_KEYS = tuple(key for key in Provider._fields if key in Llm._fields and key not in SECRET_KEYS)
SERVER_KEYS = ("url", "dbname", "user", "password", "host", "hostaddr", "port")
LOCAL = "local"
NO_EMBEDDER = "none"  # the memory then searches by words alone


def checked_value(table: Any, key: str, written: object, place: str) -> Any:
    """Convert a value to its key's type, or to None if it is blank.

    Raise UsageError for a bad value, with the `place` where it was set.
    """
    from msgspec import convert

    value = well_formed(written).strip() if isinstance(written, str) else written
    if value is None or value == "":
        return None
    if key in ("protocol", "api", "reasoning") and isinstance(value, str):
        value = value.lower()
    hint = table.__annotations__[key]
    expected = next(_annotations(hint, Expected), Expected("another type"))
    with suppress(ValueError):
        value = convert(value, hint, strict=False)
        if value is None or expected.accepts(value):
            return value
    shown = "" if key in SECRET_KEYS else f" `{one_line(str(written), 40)}`"
    raise UsageError(f"bad value{shown} for {place}", f"expected {expected.description}")


def flag_of(key: str) -> str:
    return "--sandbox" if key == "enabled" else "--" + key.replace("_", "-")


def variable_name(key: str) -> str:
    """Return the environment variable that sets a key."""
    prefix = "" if TABLE_OF[key] in ("llm", "limits") else f"{TABLE_OF[key]}_"
    return f"MENTALS_{prefix}{key}".upper()


def is_local(model: str) -> bool:
    """Tell whether mentals runs this model itself, and not an endpoint."""
    return model.lower() == LOCAL or model.startswith("hf:") or model.lower().endswith(".gguf")

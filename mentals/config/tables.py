"""The tables of `config.toml`: every key, its type and its default."""

from typing import Annotated, Any, Literal, NamedTuple, get_args
from urllib.parse import urlsplit

from msgspec import Meta, convert

from mentals.base.errors import UsageError
from mentals.base.text import one_line, well_formed

ProtocolName = Literal["text", "tools", "schema"]

_Count = Annotated[int, Meta(ge=1, le=10**15, description="a whole number, 1 or more")]
_Amount = Annotated[float, Meta(gt=0, le=1e9, description="a number above 0")]
_Seconds = Annotated[float, Meta(gt=0, le=1e9, description="a number of seconds above 0")]
_Price = Annotated[float, Meta(ge=0, le=1e9, description="a price for a million tokens")]
_Text = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]+$", description="one line of text")]
_Key = Annotated[str, Meta(pattern=r"^[ -~]+$", description="a key in plain ASCII, on one line")]
_Url = Annotated[
    str,
    Meta(
        pattern=r"^(?i:https?)://([^\s/@]+@)?([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?([/?][!-~]*)?$",
        description="a URL such as http://localhost:11434/v1",
    ),
]
_Protocol = Annotated[ProtocolName, Meta(description="text, tools or schema")]
_Word = Annotated[str, Meta(pattern=r"^[^\x00]*$")]
_Header = Annotated[str, Meta(pattern=r"^[!-~]([ -~]*[!-~])?\Z")]
_Headers = Annotated[
    dict[Annotated[str, Meta(pattern=r"(?a)^[\w-]+\Z")], _Header],
    Meta(description='a table such as { X-Team = "blue" }, in plain ASCII'),
]


class Llm(NamedTuple):
    model: _Text | None = None
    endpoint: _Url | None = None
    api_key: _Key | None = None
    temperature: Annotated[float, Meta(ge=0, le=2, description="a number, 0 to 2")] = 0.1
    protocol: _Protocol | None = None
    input_price: _Price | None = None
    output_price: _Price | None = None
    image_model: _Text | None = None


class Limits(NamedTuple):
    max_steps: _Count = 200
    max_tokens: _Count | None = None
    max_cost: _Amount | None = None
    max_depth: _Count = 50
    timeout: _Seconds | None = None
    tool_timeout: _Seconds = 300
    tool_output: _Count = 30_000
    notes: _Count = 32_000
    concurrency: _Count = 8
    max_rejections: _Count = 3


class Python(NamedTuple):
    interpreter: _Text | None = None


class Vdb(NamedTuple):
    url: _Text | None = None
    dbname: _Text | None = None
    user: _Text | None = None
    password: _Text | None = None
    host: _Text | None = None
    hostaddr: _Text | None = None
    port: _Count | None = None
    embedder: _Text | None = None
    query_prefix: _Text | None = None
    passage_prefix: _Text | None = None

    def names_a_server(self) -> bool:
        return any(getattr(self, key) for key in SERVER_KEYS)


class Web(NamedTuple):
    allow_hosts: Annotated[str | list[str], Meta(description="a list of hosts")] = ""
    searxng: _Url | None = None

    def allowed(self) -> list[str]:
        return listed(self.allow_hosts)


_Switch = Annotated[bool, Meta(description="true or false")]
_Names = Annotated[str | list[str], Meta(description="a list of names")]
_Paths = Annotated[str | list[str], Meta(description="a list of paths")]


class Sandbox(NamedTuple):
    enabled: _Switch = False
    deny: _Names = []
    confirm: _Switch = False
    allow_read: _Paths = []
    allow_write: _Paths = []
    allow_env: _Names = []
    allow_net: _Switch = False


def listed(names: str | list[str]) -> list[str]:
    return (names if isinstance(names, str) else ",".join(names)).replace(",", " ").split()


class Provider(NamedTuple):
    endpoint: _Url | None = None
    api_key: _Key | None = None
    headers: _Headers = {}
    protocol: _Protocol | None = None
    input_price: _Price | None = None
    output_price: _Price | None = None


class Mcp(NamedTuple):
    command: _Text | None = None
    args: Annotated[list[_Word], Meta(description="a list of strings")] = []
    env: Annotated[dict[_Word, _Word], Meta(description="a table of strings")] = {}
    url: _Url | None = None
    headers: _Headers = {}


NAMED_TABLES: dict[str, Any] = {"providers": Provider, "mcp": Mcp}
TABLES: dict[str, Any] = {
    "llm": Llm,
    "limits": Limits,
    "python": Python,
    "vdb": Vdb,
    "web": Web,
    "sandbox": Sandbox,
}
TABLE_OF = {key: name for name, table in TABLES.items() for key in table._fields}
SECRET_KEYS = (
    "api_key",
    "endpoint",
    "url",
    "password",
    "headers",
    "env",
    "args",
    "searxng",
)  # their values are never shown
SERVER_KEYS = ("url", "dbname", "user", "password", "host", "hostaddr", "port")
# The only settings that a journal holds, or is believed about. An endpoint is not among them.
RESUMED_FLAGS = (
    "model",
    "protocol",
    "max_steps",
    "max_tokens",
    "max_cost",
    "max_depth",
    "timeout",
    "concurrency",
)
LOCAL = "local"
NO_EMBEDDER = "none"  # in place of an embedder


def checked_value(table: Any, key: str, written: object, place: str) -> Any:
    """None for a blank one. Raises UsageError, which names the `place` where it was set."""
    value = well_formed(written).strip() if isinstance(written, str) else written
    if value is None or value == "":
        return None
    if key == "protocol" and isinstance(value, str):
        value = value.lower()
    annotation = table.__annotations__[key]
    try:
        value = convert(value, annotation, strict=False)
        if annotation == _Url | None:
            _ = urlsplit(str(value)).port  # raises for a bad address or port
    except ValueError:
        shown = "" if key in SECRET_KEYS else f" `{one_line(str(written), 40)}`"
        raise UsageError(
            f"bad value{shown} for {place}", f"expected {_expected(annotation)}"
        ) from None
    return value


def _expected(annotation: object) -> str:
    if isinstance(annotation, Meta):
        return annotation.description or ""
    return "".join(map(_expected, get_args(annotation)))


def flag_of(key: str) -> str:
    return "--sandbox" if key == "enabled" else "--" + key.replace("_", "-")


def variable_name(key: str) -> str:
    table = TABLE_OF[key]
    return f"MENTALS_{key if table in ('llm', 'limits') else f'{table}_{key}'}".upper()


def is_local(model: str) -> bool:
    """Whether mentals runs this model itself, and not an endpoint."""
    return model.lower() == LOCAL or model.startswith("hf:") or model.lower().endswith(".gguf")

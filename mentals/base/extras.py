"""This module checks for optional dependencies, and says how to install a missing one."""

import json
import shlex
import sys
from collections.abc import Iterable
from importlib.util import find_spec

from mentals.base.errors import UsageError

MODULES = {  # an extra counts as installed if these can be imported
    "bedrock": ["boto3"],
    "discord": ["discord"],
    "local": ["xllamacpp", "huggingface_hub", "gguf"],
    "lsp": ["pygls"],
    "memory": ["onnxruntime", "tokenizers", "huggingface_hub", "psycopg", "pgvector"],
    "mcp": ["mcp"],
    "office": ["mammoth", "pptx"],
    "otel": ["opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http"],
    "pdf": ["pypdf"],
    "queue": ["procrastinate", "psycopg", "psycopg_pool"],
    "server": ["fastapi", "uvicorn", "python_multipart"],
    "web": ["w3lib", "ddgs"],
}


def has_modules(modules: Iterable[str]) -> bool:
    try:
        return all(find_spec(module) for module in modules)
    except ModuleNotFoundError:  # of a package above one
        return False


def require_extra(extra: str, purpose: str, modules: Iterable[str] = ()) -> None:
    """Raise UsageError unless the extra is installed, or at least the given `modules` of it."""
    if not has_modules(modules or MODULES[extra]):
        hint = f"install it with: {install_command(extra)}"
        raise UsageError(f"{purpose} needs the `{extra}` extra", hint)


def install_command(extra: str) -> str:
    has_pip = has_modules(["pip"])
    install = ["-m", "pip", "install"] if has_pip else ["-m", "uv", "pip", "install"]
    return shlex.join([sys.executable, *install, _requirement(extra)])


def _requirement(extra: str) -> str:
    """Name the extra at the place that mentals was installed from, if that is recorded."""
    from importlib.metadata import distributions

    found = (each.read_text("direct_url.json") for each in distributions(name="mentals"))
    origin = json.loads(next(found, None) or "{}")
    if not origin:
        return f"mentals[{extra}]"
    vcs = origin.get("vcs_info")
    url = origin["url"]
    if vcs:  # an older pip refuses such a URL if it has no host
        url = f"{vcs['vcs']}+{url.replace('file:///', 'file://localhost/')}@{vcs['commit_id']}"
    return f"mentals[{extra}] @ {url}"

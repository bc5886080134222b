"""These providers need no table in the configuration: their usual variables are enough."""

import os
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from mentals.config.tables import ApiName, Provider, checked_value

OPENAI, BEDROCK = "openai", "bedrock"
OPENAI_ENDPOINT = "https://api.openai.com/v1"


class BuiltIn(NamedTuple):
    """Says where a provider is asked, with which key, and through which API."""

    endpoint: str  # empty if each account has its own
    variables: tuple[str, ...]  # for its key, of which the first that is set counts
    api: ApiName = "chat"
    endpoint_variable: str = ""
    is_hosted: bool = True


BUILT_IN = {
    OPENAI: BuiltIn(OPENAI_ENDPOINT, ("OPENAI_API_KEY",), "responses"),
    "anthropic": BuiltIn(
        "https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), "anthropic", "ANTHROPIC_BASE_URL"
    ),
    "azure": BuiltIn(
        "", ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"), "responses", "AZURE_OPENAI_ENDPOINT"
    ),
    BEDROCK: BuiltIn("", ("AWS_BEARER_TOKEN_BEDROCK",), "anthropic", "AWS_REGION"),
    "gemini": BuiltIn(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "groq": BuiltIn("https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    "mistral": BuiltIn("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "openrouter": BuiltIn("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "ollama": BuiltIn(
        "http://localhost:11434/v1", ("OLLAMA_API_KEY",), "ollama", "OLLAMA_HOST", is_hosted=False
    ),
    "lmstudio": BuiltIn("http://localhost:1234/v1", ("LM_API_TOKEN",), is_hosted=False),
}
KEY_VARIABLES = [name for each in BUILT_IN.values() for name in each.variables]


def usual_endpoint(provider: str) -> str:
    """Return the endpoint that the provider's own tools would use, or nothing if there is none."""
    variable = BUILT_IN[provider].endpoint_variable
    if not (value := endpoint_setting(provider)):
        return BUILT_IN[provider].endpoint
    if provider == BEDROCK:
        url = f"https://bedrock-runtime.{value}.amazonaws.com"
    elif provider == "azure":
        url = value
    else:
        url = (_ollama_url(value) if provider == "ollama" else value).removesuffix("/v1") + "/v1"
    return str(checked_value(Provider, "endpoint", url, variable))


def endpoint_setting(provider: str) -> str:
    """Return the value of the variable that moves the provider's endpoint, if it is set."""
    value = os.environ.get(BUILT_IN[provider].endpoint_variable, "")
    if provider == BEDROCK:
        value = value or os.environ.get("AWS_DEFAULT_REGION", "")
    return value.strip("\"' /\r\n")


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is read as Ollama reads it: only an address with no scheme has the usual port."""
    # The server's "listen everywhere" must not reach a proxy as an address.
    host = re.sub(r"(^|(?<=://))(0\.0\.0\.0|\[::\])(?=$|[:/])", "localhost", host)
    if "://" in host:
        return host
    port = "" if ":" in host.rpartition("]")[2] else ":11434"
    return f"http://localhost{host}" if host.startswith(":") else f"http://{host}{port}"


def with_azure_path(url: str) -> str:
    """Azure's portal shows only a resource's host, and its current API lies below that."""
    parts = urlsplit(url)
    is_bare = parts.path.strip("/") in ("", "openai")
    return parts._replace(path="/openai/v1").geturl() if is_bare else url

"""Choose the settings that the user has left open, by the kind of model."""

from mentals.config.load import Config
from mentals.config.tables import Llm, is_local

_STEADY = 0.1  # the temperature for a small model, and the C++ interpreter's for an endpoint


def settings_for(name: str, config: Config) -> Llm:
    """Return the model's settings. Ollama's `protocol` stays open until it has been asked."""
    llm = config.llm_for(name)
    is_hosted = not is_local(name) and config.providers.is_hosted(name)
    is_bare = not (is_local(name) or llm.endpoint or config.providers.of(name))  # so at OpenAI
    if llm.temperature is None and not (is_hosted or is_bare):  # they may refuse one, or loop
        llm = llm._replace(temperature=_STEADY)
    if llm.protocol:
        return llm
    if is_local(name):
        return llm._replace(protocol="schema")
    if config.providers.api_of(name) == "ollama":
        return llm
    return llm._replace(protocol="tools" if is_hosted else "text")

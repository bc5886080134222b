"""A run is traced if the standard OTEL_* variables name a place for traces."""

import os
from typing import TYPE_CHECKING

from mentals.base.extras import MODULES, has_modules, install_command
from mentals.config.load import Config
from mentals.config.tables import is_local
from mentals.core.events import Emit, Notice

if TYPE_CHECKING:
    from mentals.telemetry.spans import RunSpans


def start_spans(agent: str, config: Config, emit: Emit) -> "RunSpans | None":
    """The variables may be meant for other programs, so nothing about them stops a run."""
    exporters = _setting("OTEL_TRACES_EXPORTER")
    is_named = "otlp" in exporters or (not exporters and _otlp_setting("ENDPOINT"))
    if not is_named or _setting("OTEL_SDK_DISABLED") == "true":
        return None
    if not has_modules(MODULES["otel"]):
        reason = f"that needs the `otel` extra: {install_command('otel')}"
    elif _otlp_setting("PROTOCOL") not in ("", "http/protobuf"):
        reason = "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf"
    else:
        try:
            from mentals.telemetry.spans import RunSpans

            return RunSpans(os.path.basename(agent), lambda name: _provider_and_name(name, config))
        except Exception as error:  # the SDK raises what it likes for a setting
            reason = f"the SDK refuses a setting: {error}"
    emit(Notice(f"no trace is exported, since {reason}", warning=False))
    return None


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _otlp_setting(key: str) -> str:
    return _setting(f"OTEL_EXPORTER_OTLP_TRACES_{key}") or _setting(f"OTEL_EXPORTER_OTLP_{key}")


def _provider_and_name(override: str | None, config: Config) -> tuple[str, str]:
    """By the conventions, any server that speaks OpenAI's API counts as `openai`."""
    model = config.model_for(override)
    if is_local(model):
        return "llama.cpp", os.path.basename(model)
    provider = config.providers.of(model)
    return (provider, model.partition("/")[2]) if provider else ("openai", model)

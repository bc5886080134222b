"""These checks keep the context of a run or a thread from going to a new endpoint by accident."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from mentals.base.addresses import without_secrets
from mentals.base.errors import UsageError
from mentals.config.load import Config
from mentals.config.sources import strongest
from mentals.config.tables import is_local
from mentals.journal.recorded_run import RecordedRun

ModelNames = Sequence[str | None]  # None stands for the configured model


def destinations(config: Config, models: ModelNames) -> list[str]:
    """Name each place that is sent the context of a run with these models."""

    def destination(model: str) -> str:
        if is_local(model):
            return "a local model"
        return config.secrets.hide(without_secrets(config.providers.remote(model).url)).rstrip("/")

    names = [config.model_for(each) for each in models]
    source = strongest(config.sources, "fallback")
    if None in models and source and not source.trusted:  # the user's own is a standing choice
        names += config.llm.fallbacks()
    return sorted(set(map(destination, names)))


def has_chosen_destination(
    flags: Mapping[str, object], config_file: Path | None, earlier_model: str | None
) -> bool:
    """Tell whether this command itself says where to go.

    The earlier model again, without its endpoint, is a slip and no choice.
    """
    is_other_model = flags.get("model", earlier_model) != earlier_model
    return bool(config_file) or "endpoint" in flags or is_other_model


def keep_to_destination(recorded: RecordedRun, config: Config, models: ModelNames) -> None:
    """Raise UsageError if a resume would send the run's context where it has not been before."""
    last = recorded.attempts[-1]
    if last.destinations:
        refuse_new(recorded.name, last.model, last.destinations, destinations(config, models))
    elif last.model and None in models:  # before version 3, a journal has only the model's name
        refuse_new(recorded.name, last.model, [f"`{last.model}`"], [f"`{config.model_for(None)}`"])


def refuse_new(owner: str, model: str | None, before: Sequence[str], now: Sequence[str]) -> None:
    """Raise UsageError if one of the places `now` is not among those `before`."""
    if new := [each for each in now if each not in before]:
        same = ["--model", model] if model else []
        urls = [each for each in before if "://" in each]
        if not is_local(model or ""):
            same += ["--endpoint", urls[0] if len(urls) == 1 else "URL"]
        raise UsageError(
            f"{owner} went to {' and '.join(before)}, "
            f"and going on would send its context to {' and '.join(new)}",
            f"choose where it goes on, with --endpoint, --model or --config; "
            f"for the same place, add: {shlex.join(same)}",
        )

"""`mentals doctor` checks the configuration, the model and the optional parts."""

from pathlib import Path
from typing import Any

import click

from mentals.cli.argv import prints_own_json
from mentals.cli.options import NumberRange, command, config_option, json_option, setting_option

MODEL_SECONDS = 50


@prints_own_json
@command(
    *map(setting_option, ("model", "endpoint", "protocol")),
    config_option(),
    click.Option(
        ["--timeout", "seconds"],
        type=NumberRange(0, 1e9, min_open=True),
        default=MODEL_SECONDS,
        metavar="SECONDS",
        help=f"Give the model this long in all (default {MODEL_SECONDS}).",
    ),
    json_option(),
)
def doctor(config: Path | None, seconds: float, as_json: bool, **flags: Any) -> int:
    """Check the configuration, the model and the optional parts."""
    from mentals.cli.runners.doctor import DoctorReport

    return DoctorReport(as_json).run(flags, config, seconds)

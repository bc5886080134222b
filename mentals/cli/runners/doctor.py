"""This module runs the doctor's checks, and shows what each one finds as it ends."""

import asyncio
import json
from collections.abc import Mapping
from pathlib import Path

from mentals.base.errors import UsageError
from mentals.base.text import count, one_line
from mentals.cli.options import working_folder
from mentals.cli.terminal.stopping import until_stopped
from mentals.cli.terminal.streams import Line, write_report, write_stdout
from mentals.config.load import Config, load_config
from mentals.core.events import Event, Notice
from mentals.doctor.findings import Finding, problem
from mentals.doctor.model import check_model
from mentals.doctor.parts import check_parts
from mentals.doctor.settings import Setting, settings_of

_COLOURS = {"ok": "green", "note": "yellow", "problem": "bold red"}
_STATUS_WIDTH, _CHECK_WIDTH, _VALUE_WIDTH = 9, 17, 40


class DoctorReport:
    """This collects the settings and the findings, and prints them as text or as JSON."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._settings: list[Setting] = []
        self._findings: list[Finding] = []

    def run(self, flags: Mapping[str, object], file: Path | None, seconds: float) -> int:
        """Run all checks, and return the exit status, which is 1 if there is a problem."""
        try:
            config = load_config(flags, file, None, working_folder())
        except UsageError as error:
            self._add(problem("configuration", error, "mend it, and run the doctor again"))
        else:
            self._show_settings(config)
            if stopped := asyncio.run(until_stopped(self._check(config, seconds))):
                raise stopped
        problems = sum(each.status == "problem" for each in self._findings)
        notes = sum(each.status == "note" for each in self._findings)
        self._write([], [(f"{count(problems, 'problem')}, {count(notes, 'note')}", "bold")])
        if self._as_json:
            settings = [each._asdict() for each in self._settings]
            findings = [each._asdict() for each in self._findings]
            write_stdout(json.dumps({"settings": settings, "findings": findings}))
        return int(problems > 0)

    async def _check(self, config: Config, seconds: float) -> None:
        def add(finding: Finding) -> None:
            hide = config.secrets.hide
            self._add(finding._replace(text=hide(finding.text), remedy=hide(finding.remedy)))

        def add_notice(event: Event) -> None:
            if isinstance(event, Notice):
                add(Finding("model", "note", event.text))

        for finding in await check_parts(config, working_folder()):
            add(finding)
        async for finding in check_model(config, seconds, add_notice):
            add(finding)

    def _show_settings(self, config: Config) -> None:
        self._settings = list(settings_of(config))
        keys = max(len(each.key) for each in self._settings)
        values = min(_VALUE_WIDTH, max(len(each.value) for each in self._settings))
        for key, value, source in self._settings:
            text = f"{one_line(key, 200):{keys}}  {one_line(value, 1000):{values}}  "
            self._write([(text, ""), (source, "dim")])
        self._write([])

    def _add(self, finding: Finding) -> None:
        self._findings.append(finding)
        check, status, text, remedy = finding
        margin = " " * (_STATUS_WIDTH + _CHECK_WIDTH)
        head = (f"{status:{_STATUS_WIDTH}}", _COLOURS[status])
        name = (f"{one_line(check, 200) + ' ':{_CHECK_WIDTH}}", "bold")
        self._write([head, name, (text.replace("\n", f"\n{margin}"), "")])
        if remedy:
            self._write([(f"{margin}remedy: ", "dim"), (remedy.replace("\n", f"\n{margin}"), "")])

    def _write(self, *lines: Line) -> None:
        if not self._as_json:
            write_report(*lines)

"""This module finds test files and reads them, each with its agent."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import tomli

from mentals.base.documents import read_document
from mentals.base.errors import MissingVariable, UsageError
from mentals.base.text import as_text
from mentals.lang.program import Program
from mentals.run.loader import load_program
from mentals.testing.cases import Case, Copy, read_case

SUFFIX = ".test.toml"
TEST_MEGABYTES = 20
_PLAIN_NAME = re.compile(r"[a-z0-9_-]{1,80}")


class Test(NamedTuple):
    """A test is one table of a test file, together with the program that it runs."""

    file: Path
    name: str
    case: Case
    program: Program  # from the instruction that is tested

    def __str__(self) -> str:
        return f"{self.file}: {self.name}"

    @property
    def variables(self) -> dict[str, str]:
        return {name: as_text(value) for name, value in self.case.variables.items()}

    @property
    def recording(self) -> Path:
        """Return a path that is safe for any name, even where the file system ignores case."""
        stem = self.name
        if not _PLAIN_NAME.fullmatch(stem):
            words = "-".join(re.findall(r"[a-z0-9]+", stem.lower()))[:60]
            stem = f"{words or 'test'}.{hashlib.sha256(stem.encode()).hexdigest()[:8]}"
        return Path(f"{_stem(self.file)}.recordings", f"{stem}.jsonl")


def find_test_files(paths: Sequence[str]) -> list[Path]:
    found = [file for path in paths or ["."] for file in _test_files(Path(path))]
    return list({file.resolve(): file for file in found}.values())


def _test_files(path: Path) -> Iterator[Path]:
    if os.path.isdir(path):
        for folder, inner, names in os.walk(path):
            inner[:] = sorted(name for name in inner if not _is_skipped(Path(folder, name)))
            yield from (Path(folder, name) for name in sorted(names) if _is_test_file(name))
    elif not os.path.exists(path):
        raise UsageError(f"there is no file or folder {path}")
    elif _is_test_file(path.name):
        yield path
    else:
        if not (beside := tests_beside(path)).exists():
            raise UsageError(f"{path} has no tests", f"write them in {beside}")
        yield beside


def tests_beside(agent: Path) -> Path:
    stem = agent.with_suffix("") if agent.suffix.lower() == ".gen" else agent
    return Path(f"{stem}{SUFFIX}")


def _is_test_file(name: str) -> bool:
    return name.lower().endswith(SUFFIX) and len(name) > len(SUFFIX) and not name.startswith("._")


def _is_skipped(folder: Path) -> bool:
    is_environment = folder.name == "node_modules" or os.path.exists(folder / "pyvenv.cfg")
    return is_environment or folder.name.startswith(".")


def _stem(file: Path) -> str:
    return str(file)[: -len(SUFFIX)]


def read_tests(file: Path, interpret: bool = False) -> list[Test]:
    """Read a test file. Raises UsageError if it or its agent has an error."""
    try:
        tables = tomli.loads(read_document(file, TEST_MEGABYTES).text)
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML: {error}") from None
    agents = [Path(_stem(file) + ending) for ending in (".gen", ".GEN", "")]
    if (agent := next(filter(os.path.isfile, agents), None)) is None:
        raise UsageError(f"{file} has no agent beside it", f"expected {agents[0]}")
    if not tables:
        raise UsageError(f"{file} holds no test", "start each with a line such as [its_name]")
    program, tests = load_program(agent, interpret=interpret), []
    for name, table in tables.items():
        try:
            case = read_case(table, program)
            tests.append(Test(file, name, case, program.starting_at(case.instruction)))
            _check(tests[-1])
        except UsageError as error:
            raise UsageError(f"{file}: `{name}`: {error.message}", error.hint) from None
    return tests


def _check(test: Test) -> None:
    try:
        test.program.values(test.variables)
    except MissingVariable as error:
        raise UsageError(error.message, "set it under `variables`") from None
    if test.program.needs_input() and not test.case.input.strip():
        raise UsageError(f"`{test.program.root.name}` needs an input", "set `input`")
    for content in test.case.files.values():
        if isinstance(content, Copy) and not os.path.exists(test.file.parent / content.source):
            raise UsageError(f"there is no {test.file.parent / content.source} to copy")

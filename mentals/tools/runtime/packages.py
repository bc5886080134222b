"""This module finds a script's interpreter, and installs its dependencies with uv."""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mentals.base.errors import UsageError
from mentals.base.folders import cache_folder
from mentals.tools.calling import ToolError
from mentals.tools.runtime.processes import Processes

# A comma separates two names, but not the parts of `a>=1,<2` or `a[b,c]`.
_REQUIREMENT = re.compile(r"(?:\[[^\]]*\]|,(?=[<>=!~])|[^\s,])+")
_NO_PACKAGE = {"none", "null", "n/a", *sys.stdlib_module_names}


def requirements(written: str | Sequence[str]) -> list[str]:
    """List the packages to install, from a list or from a model's text.

    Modules of the standard library are left out, since their names on PyPI belong to strangers.
    """
    if isinstance(written, str):
        listed = re.sub(r"[\"']", "", written.strip().removeprefix("["))
        written = _REQUIREMENT.findall(listed[:-1] if written.lstrip()[:1] == "[" else listed)
    names = {name.strip() for name in written if name.strip().lower() not in _NO_PACKAGE} - {""}
    if option := next((name for name in names if name.startswith("-")), None):
        raise ToolError(f"`{option}` is not the name of a package")
    return sorted(names)


async def install(
    names: Sequence[str], interpreter: str, processes: Processes, seconds: float
) -> Path:
    """Return a folder for `sys.path` that holds the packages. It is cached only once complete."""
    identity = "\0".join([os.path.realpath(interpreter), *names])
    target = cache_folder() / "python" / hashlib.sha256(os.fsencode(identity)).hexdigest()[:20]
    if target.exists():
        return target
    if processes.is_confined:  # what a sandbox has built is never given to another run
        target = processes.shared() / f"packages-{target.name}"
        await _install_into(target, names, interpreter, processes, seconds)
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = tempfile.mkdtemp(suffix=".part", dir=target.parent)
    try:
        await _install_into(Path(staging), names, interpreter, processes, seconds)
        with suppress(OSError):  # another run was quicker
            os.rename(staging, target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return target


async def _install_into(
    target: Path, names: Sequence[str], interpreter: str, processes: Processes, seconds: float
) -> None:
    import uv

    command = [uv.find_uv_bin(), "pip", "install", "--quiet", "--color", "never"]
    command += ["--python", interpreter, "--target", str(target), "--", *names]
    status, output = await processes.run(command, seconds)
    if status != 0:
        cause = "\n".join(output.sections) if status else f"timed out after {seconds:g} s"
        if processes.is_confined:
            cause += "\nA sandbox can fetch packages only with --allow-net."
        raise ToolError(f"cannot install {' '.join(names)}:\n{cause}")


def find_interpreter(interpreter: str | None) -> str:
    if not interpreter:
        return sys.executable
    if path := shutil.which(os.path.expanduser(interpreter)):
        return os.path.abspath(path)
    hint = "mend or remove `interpreter` under [python]"
    raise UsageError(f"there is no Python at {interpreter}", hint)

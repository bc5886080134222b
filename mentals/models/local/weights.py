"""Find or fetch a model's file. It reaches its place in the cache only whole, by a rename."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from mentals.base.errors import EndpointError
from mentals.base.folders import cache_folder
from mentals.base.text import one_line
from mentals.config.tables import LOCAL


def model_path(model: str) -> Path:
    if model.lower() == LOCAL:
        return cache_folder() / "models" / "SmolLM3-3B.gguf"
    if model.startswith("hf:"):
        return cache_folder() / "models" / model.removeprefix("hf:")
    return Path(os.path.expanduser(model))


def model_file(model: str, report: Callable[..., None]) -> Path:
    """Return the model's file, and fetch it if need be. One that is there needs no network."""
    target = model_path(model)
    if target.exists() or not (model == LOCAL or model.startswith("hf:")):
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        report(progress="looking for the model", fraction=None)
        with FileLock(f"{target}.lock"):
            if not target.exists():  # another run may have fetched it meanwhile
                _fetch(model, target, report)
    except EndpointError:
        raise
    except Exception as error:  # the hub's client raises errors of several libraries
        raise EndpointError(
            f"cannot fetch the model {model}: {one_line(str(error), 300)}",
            f"check its name, the network and the space in {target.parent}, then run again",
        ) from error
    return target


def _fetch(model: str, target: Path, report: Callable[..., None]) -> None:
    from mentals.models.local import hub

    staging = Path(f"{target}.download")
    if model == LOCAL:
        fetched = hub.fetch_smollm3(staging, report)
    else:
        owner, repository, file = model.removeprefix("hf:").split("/", 2)
        fetched = hub.fetch_file(f"{owner}/{repository}", file, staging, report)
    with fetched.open("rb") as whole:
        os.fsync(whole.fileno())
    fetched.replace(target)
    shutil.rmtree(staging)

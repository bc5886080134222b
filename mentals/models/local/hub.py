"""Download models from the Hugging Face hub into a staging folder, with progress."""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.request import getproxies

import httpx2
from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    set_client_factory,
)
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils._http import hf_request_event_hook
from tqdm import tqdm

from mentals.base.errors import EndpointError
from mentals.base.network import bundles
from mentals.base.transports import RoutingTransport

Report = Callable[..., None]

_READY = ("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q8_0.gguf")
_MAKERS = "HuggingFaceTB/SmolLM3-3B"
_INDEX = "model.safetensors.index.json"
_CONVERTED_BYTES = 33 * 10**8
_LOOKUP_SECONDS = 30


def fetch_file(repository: str, file: str, staging: Path, report: Report) -> Path:
    _use_network_settings()
    _download(repository, [file], staging, report)
    return staging / file


def fetch_smollm3(staging: Path, report: Report) -> Path:
    """Fetch the ready GGUF file if the hub offers it, or else convert the maker's weights."""
    _use_network_settings()
    try:
        _size(*_READY)
    except HfHubHTTPError as error:
        if error.response.status_code not in (401, 403, 404):
            raise
    else:
        return fetch_file(*_READY, staging, report)

    from mentals.models.local.convert import convert

    index = json.loads(Path(hf_hub_download(_MAKERS, _INDEX, local_dir=staging)).read_bytes())
    shards = sorted(set(index["weight_map"].values()))
    files = ["config.json", "tokenizer.json", "chat_template.jinja", *shards]
    _download(_MAKERS, files, staging, report, spare=_CONVERTED_BYTES)
    report(notice=f"converting it to a file of about {_gigabytes(_CONVERTED_BYTES)}")
    converted = staging / "converted.gguf"
    convert(staging, converted, lambda done: report(progress="converting", fraction=done))
    return converted


def _use_network_settings() -> None:
    """Give the hub's library the user's proxy and certificates, if there are any."""
    if bundles() or getproxies().keys() & {"http", "https", "all"}:
        set_client_factory(_client)
        constants.HF_HUB_DISABLE_XET = True  # that downloader has an HTTP client of its own


def _client() -> httpx2.Client:
    return httpx2.Client(
        transport=RoutingTransport(),
        event_hooks={"request": [hf_request_event_hook]},  # it enforces HF_HUB_OFFLINE
        follow_redirects=True,
        timeout=None,
    )


def _size(repository: str, file: str) -> int:
    return get_hf_file_metadata(hf_hub_url(repository, file), timeout=_LOOKUP_SECONDS).size or 0


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _download(
    repository: str, files: Sequence[str], staging: Path, report: Report, spare: int = 0
) -> None:
    """Download the files that an earlier try has not finished."""
    files = [file for file in files if not (staging / file).exists()]
    total = sum(_size(repository, file) for file in files)
    done = 0
    for leftover in staging.rglob("*.incomplete"):
        leftover.unlink()
    if shutil.disk_usage(staging.parent).free < total + spare:
        raise EndpointError(
            f"{repository} needs {_gigabytes(total + spare)} of free space in {staging.parent}",
            "free some, or point XDG_CACHE_HOME at a larger disk",
        )
    report(notice=f"downloading {repository} ({_gigabytes(total)}) into {staging.parent}, once")

    class Bar(tqdm):  # type: ignore[type-arg]
        """Passes the progress of a download on to `report`."""

        def display(self, *_: Any, **__: Any) -> None:
            """Draw nothing, since the parent process shows the progress."""

        def close(self) -> None:
            pass

        def update(self, n: Any = 1) -> None:
            nonlocal done
            done += n
            report(progress="downloading", fraction=min(1, done / max(1, total)))

    for file in files:
        hf_hub_download(repository, file, local_dir=staging, tqdm_class=Bar)

"""This module fetches and loads the memory's local models."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from mentals.base.errors import EndpointError
from mentals.base.text import one_line
from mentals.core.events import Emit, Notice
from mentals.models.local.weights import model_file

T = TypeVar("T")


def load_model(
    role: str, repository: str, file: str, load: Callable[[Path, Path], T], emit: Emit
) -> T:
    """Fetch a model's weights and its tokenizer, and call `load` with both files."""

    def report(notice: str = "", **_: object) -> None:
        if notice:
            emit(Notice(notice, warning=False))

    weights = model_file(f"{repository}/{file}", report)
    vocabulary = model_file(f"{repository}/tokenizer.json", lambda **_: None)
    try:
        return load(weights, vocabulary)
    except Exception as error:  # none of the libraries has a class for its errors
        message = f"cannot load the {role}: {one_line(str(error), 200)}"
        raise EndpointError(message, f"delete {vocabulary.parent}, and run again") from None

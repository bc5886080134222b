"""mentals runs agents written in Markdown. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mentals.api import Agent, Event, MentalsError, Result, load

__version__ = "0.1.0"
__all__ = ["Agent", "Event", "MentalsError", "Result", "load"]


def __getattr__(name: str) -> object:
    # Lazy, so that the command does not pay for the API's imports.
    if name in __all__:
        from mentals import api

        return getattr(api, name)
    raise AttributeError(f"module 'mentals' has no attribute {name!r}")

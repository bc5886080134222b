"""A run keeps track of how much of each file or page the model has been shown."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from mentals.core.turns import Excerpt


class ReadLog:
    """Gathers excerpts by their source. They come from step results, so a resume rebuilds it."""

    def __init__(self) -> None:
        self._excerpts: dict[str, list[Excerpt]] = defaultdict(list)
        self._words_of_cut_calls: set[str] = set()

    def add_cut_call(self, arguments: Mapping[str, object]) -> None:
        """Note a call whose result was cut, since a command such as `cat` may have named a file."""
        for value in arguments.values():
            self._words_of_cut_calls.update(re.findall(r"[\w.-]+", str(value)))

    def may_be_cut(self, source: str) -> bool:
        """Tell whether only a call whose result was cut can have shown this file."""
        name = source.rpartition("/")[2]
        return name in self._words_of_cut_calls and not self._excerpts.get(source)

    def add(self, excerpt: Excerpt) -> None:
        self._excerpts[excerpt.source].append(excerpt)

    def withdraw(self, excerpt: Excerpt) -> None:
        """Take back an excerpt that did not fit the model's context after all."""
        excerpts = self._excerpts[excerpt.source]
        excerpts[excerpts.index(excerpt)] = excerpt.unseen()

    def partly_read(self) -> Iterator[str]:
        """Yield each source that the model has asked for, and has not seen all of."""
        for source, excerpts in self._excerpts.items():
            if not _covers(excerpts, 0, None):
                yield source

    def unread(self) -> Iterator[str]:
        """Yield each source of which the model asked for more than it was ever shown."""
        for source, excerpts in self._excerpts.items():
            cut = {(each.start, each.wanted_end) for each in excerpts if each.is_cut}
            if not all(_covers(excerpts, start, end) for start, end in cut):
                yield source


def _covers(excerpts: Sequence[Excerpt], start: int, end: int | None) -> bool:
    """Tell whether the excerpts leave no gap from `start` to `end`, or to the source's end."""
    length = math.inf
    for each in excerpts:
        if each.is_last:
            length = each.end
        elif each.end >= length:  # the source has grown since
            length = math.inf
    reached = start
    for each in sorted(excerpts, key=lambda each: each.start):
        if each.start <= reached:
            reached = max(reached, each.end)
    return reached >= (length if end is None else min(end, length))

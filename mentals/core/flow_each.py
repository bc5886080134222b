"""This module keeps track of one running `each`, whose calls may be put off and then overlap."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mentals.base.text import one_line
from mentals.core.context import Context
from mentals.core.events import EachItem
from mentals.core.flow_calls import FlowCall
from mentals.core.frame import Frame
from mentals.lang.instruction import Key

_ITEM_WIDTH = 120


class Failure(NamedTuple):
    """Why a call has failed, and in which instruction the trouble began."""

    message: str
    frame: Frame


class Item(NamedTuple):
    """One item of an `each`."""

    number: int  # from 0
    label: str  # names it in an error
    contexts: dict[Key, Context]
    place: tuple[EachItem, ...]  # it comes last, after the items that it lies within


@dataclass
class Each:
    """The state of one call of `each`."""

    number: int  # within that call of the flow, from 1
    size: int
    within: tuple[EachItem, ...]
    item: Item | None = None  # the one that the flow is at
    deferred: list[tuple[Item, FlowCall]] = field(default_factory=list)
    results: dict[int, Any] = field(default_factory=dict)  # of deferred calls, by item number
    failure: Failure | None = None  # of the first deferred call that has failed

    def begin_item(self, shown: str) -> None:
        number = self.item.number + 1 if self.item else 0
        own = EachItem(self.number, self.size, number + 1, one_line(shown, _ITEM_WIDTH))
        label = f"item {own.number} of {own.size}, {own.value}"
        self.item = Item(number, label, {}, (*self.within, own))

    def add_result(self, item: Item, result: Any) -> None:
        if not isinstance(result, Failure):
            self.results[item.number] = result
        elif self.failure is None:
            self.failure = result._replace(message=f"{item.label}: {result.message}")

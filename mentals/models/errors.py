"""A request fails with one of these errors where a model or its middleware can recover."""

from mentals.core.turns import Usage


class ContextFull(Exception):
    """The request is longer than the model's context.

    `usage` is what it cost, where the server answered it from a part of the text.
    """

    def __init__(self, message: str, usage: Usage | None = None) -> None:
        super().__init__(message)
        self.usage = usage or Usage()


class ParameterRefused(Exception):
    """The endpoint refuses a parameter without which the request still works."""

    def __init__(self, parameter: str) -> None:
        self.parameter = parameter


class ImageRefused(Exception):
    """The endpoint refuses an image that is too large or damaged, or takes no images at all."""

    def __init__(self, message: str, has_no_vision: bool) -> None:
        super().__init__(message)
        self.has_no_vision = has_no_vision


class Looping(Exception):
    """The reply keeps repeating itself, so its request is abandoned."""

    def __init__(self, written: str, first_round: str) -> None:
        self.written, self.first_round = written, first_round

"""Telling an answer that comes from a built-in from one that only checks itself against it.

A watched run notes the banned calls. If there were any, a second run nudges their results by a few
units in the last place: too little to upset a self-check, but enough to show in an output that
was computed from them.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

P = ParamSpec("P")
R = TypeVar("R")
TRANSFORMER_LAYERS = (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer)
TRANSFORMER_METHODS = [
    *((layer, name) for layer in TRANSFORMER_LAYERS for name in ("_sa_block", "_ff_block")),
    *((layer, "forward") for layer in (*TRANSFORMER_LAYERS, nn.TransformerEncoder)),
]


@dataclass(frozen=True)
class Rules:
    name: str  # the exercise's own stand-in is always banned
    banned: tuple[str, ...]  # words in the names of built-ins
    given: tuple[str, ...]  # stand-ins that may be used freely


class Watch(TorchFunctionMode):
    def __init__(self, rules: Rules, nudge: bool) -> None:
        super().__init__()
        self.rules = rules
        self.nudge = nudge
        self.excused = False
        self.seen: list[str] = []

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        for part in self.rules.banned:
            # As a whole word: native_dropout and dropout2d are dropout, but relu is not elu.
            if part in name and re.search(rf"(?<![a-z]){re.escape(part)}(?![a-z])", name):
                return self.borrow(name, result)
        return result

    def borrow(self, name: str, result: Any) -> Any:
        if self.excused:
            return result
        self.seen.append(name)
        if self.nudge and "dropout" in name.lower() and isinstance(result, Tensor):
            result = result.roll(1)  # an answer may use only the places of its zeros, as a mask
        return _nudged(result) if self.nudge else result


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watching(rules: Rules, nudge: bool = False) -> Iterator[Watch]:
    watch = Watch(rules, nudge)
    with ExitStack() as stack:
        stack.callback(_watch.reset, _watch.set(watch))
        if "nn.Transformer" in rules.banned:  # these are modules, with no function of their own
            for layer, name in TRANSFORMER_METHODS:
                method = getattr(layer, name)
                stack.callback(setattr, layer, name, method)
                setattr(layer, name, _reported(watch, f"nn.{layer.__name__}", method))
        elif rules.banned:
            stack.enter_context(watch)
        yield watch


def stand_in(name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a stand-in's work: excused where it is given, banned in its own exercise."""

    def decorate(work: Callable[P, R]) -> Callable[P, R]:
        @wraps(work)
        def marked(*args: P.args, **kwargs: P.kwargs) -> R:
            watch = _watch.get()
            if watch is None or name not in (watch.rules.name, *watch.rules.given):
                return work(*args, **kwargs)
            was_excused, watch.excused = watch.excused, True
            try:
                result = work(*args, **kwargs)
            finally:
                watch.excused = was_excused
            own = name == watch.rules.name
            return watch.borrow(f"the stand-in {name}", result) if own else result

        return marked

    return decorate


def _reported(watch: Watch, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: watch.borrow(name, method(*args, **kwargs))


def _nudged(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(_nudged(part) for part in result)
    if not isinstance(result, Tensor):
        return result
    if result.dtype == torch.bool:
        return ~result
    # The tiny offset moves zeros too, which an answer might turn into a mask.
    return result * (1 + 2**-21) + 1e-30 if result.is_floating_point() else result

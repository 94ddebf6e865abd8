"""Telling an answer that comes from a built-in from one that only checks itself against it.

A watched run notes the banned calls. If there were any, a second run nudges their results by a few
units in the last place: too little to upset a self-check, but enough to show in an output that
was computed from them.
"""

import builtins
import pkgutil
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, cached_property, partial, wraps
from inspect import getattr_static, isdatadescriptor
from itertools import islice
from typing import Any, ParamSpec, TypeVar

import numpy as np

from blocklab.running.values import identical, is_array, is_tensor, leaves, plain, torch_in_use

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Rules:
    name: str  # the exercise's own stand-in is always banned
    banned: tuple[str, ...]  # full names, names of groups, or words in torch's functions' names
    given: tuple[str, ...]  # stand-ins that may be used freely
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def words(self) -> list[str]:
        return [ban for ban in self.banned if "." not in ban and ban not in self.groups]

    @cached_property
    def bans(self) -> Callable[[str], bool]:
        """Given the name of one of torch's functions. It is asked at each call of any."""
        return cache(partial(_has_any, self.words))

    @cached_property
    def functions(self) -> dict[str, str]:
        """Each full name, and the ban that it falls under."""
        return {
            path: ban for ban in self.banned for path in self.groups.get(ban, [ban]) if "." in path
        }


def _has_any(words: list[str], name: str) -> bool:
    """By whole words: dropout2d is dropout, but relu is not elu."""
    found = (word for word in words if word in name)
    return any(re.search(rf"(?<![a-z]){re.escape(word)}(?![a-z])", name) for word in found)


class Watch:
    def __init__(self, rules: Rules, nudge: bool) -> None:
        self.rules, self.nudge = rules, nudge
        self.excused = False
        self.seen: list[str] = []

    def borrow(self, name: str, work: Callable[[], Any], arguments: Any = ()) -> Any:
        if self.excused:
            return work()
        self.seen.append(name)
        if not self.nudge:
            return work()
        before = torch.get_rng_state() if (torch := torch_in_use()) else None
        given = [(leaf, plain(leaf)) for leaf in leaves(arguments) if is_array(leaf)]
        result = work()
        if result is None:  # then its result is what it wrote to its arguments
            for array in (now for now, was in given if not identical(plain(now), was)):
                values = array.data if is_tensor(array) else array
                values[...] = _nudged(values)
        if is_tensor(result) and before is not None and not before.equal(torch.get_rng_state()):
            result = result.roll(1)  # of a random result, an answer may use only where zeros fell
        return _nudged(result)


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watching(rules: Rules, namespace: dict[str, Any], nudge: bool = False) -> Iterator[Watch]:
    """`namespace` is the answer's, which may hold a banned function under any name."""
    watch = Watch(rules, nudge)
    with ExitStack() as stack:
        stack.callback(_watch.reset, _watch.set(watch))
        for path, ban in rules.functions.items():
            with suppress(ValueError):  # the build reports a ban that cannot be watched
                _replace(path, ban, watch, namespace, stack)
        if rules.words and torch_in_use():
            from blocklab.running.layers import EveryCall

            stack.enter_context(EveryCall(rules.bans, watch.borrow))
        yield watch


def banned_function(path: str) -> tuple[Any, str, Any]:
    """What holds it, its name there, and the function. Raises ValueError, with the cause."""
    where, _, name = path.rpartition(".")
    try:
        owner = pkgutil.resolve_name(where)
        function = getattr(owner, name)
        setattr(owner, name, getattr_static(owner, name, function))
    except (ImportError, AttributeError, TypeError) as error:
        raise ValueError(str(error)) from None
    if not (callable(function) or isdatadescriptor(function)):
        raise ValueError("it is not a function; name each of its functions")
    if isinstance(function, type) and not issubclass(function, dict | list | set | Iterator):
        raise ValueError("it is a class; name the methods that give the result")
    return owner, name, function


class _Reported:
    """In every way but a call, this is the function or the class that it wraps."""

    def __init__(self, wrapped: Any, call: Callable[..., Any]) -> None:
        self.__wrapped__, self._call = wrapped, call

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)

    def __getitem__(self, types: Any) -> Any:
        return self.__wrapped__[types]

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self.__wrapped__)

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (self.__wrapped__,)


def _replace(
    path: str, ban: str, watch: Watch, namespace: dict[str, Any], stack: ExitStack
) -> None:
    owner, name, function = banned_function(path)
    is_property = isdatadescriptor(function)
    work = function.__get__ if is_property else function

    def call(*args: Any, **kwargs: Any) -> Any:
        return watch.borrow(ban, lambda: work(*args, **kwargs), (args, kwargs))

    if is_property:  # reading it is the call
        stack.callback(setattr, owner, name, function)
        return setattr(owner, name, property(call, function.__set__, function.__delete__))
    reported = _Reported(function, call)
    if owner is not builtins:  # everything else needs those as they are, this code too
        stack.callback(setattr, owner, name, stored := getattr_static(owner, name, function))
        is_method = isinstance(owner, type) and not isinstance(stored, staticmethod | classmethod)
        setattr(owner, name, call if is_method else reported)
    elif name not in namespace:
        stack.callback(namespace.pop, name, None)
        namespace[name] = function
    for alias in [alias for alias, value in namespace.items() if value is function]:
        stack.callback(namespace.__setitem__, alias, function)
        namespace[alias] = reported


def stand_in(name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a function, or a class's method, as the work of the stand-in for `name`.

    It may then use banned built-ins where it is given, and is itself banned in its own exercise.

        @stand_in("median")
        def median(values):
            return float(np.percentile(values, 50))
    """

    def decorate(work: Callable[P, R]) -> Callable[P, R]:
        @wraps(work)
        def marked(*args: P.args, **kwargs: P.kwargs) -> R:
            watch = _watch.get()
            if watch is None or name not in (watch.rules.name, *watch.rules.given):
                return work(*args, **kwargs)

            def excused() -> R:
                was_excused, watch.excused = watch.excused, True
                try:
                    return work(*args, **kwargs)
                finally:
                    watch.excused = was_excused

            own = name == watch.rules.name
            return watch.borrow(f"the stand-in {name}", excused) if own else excused()

        return marked

    return decorate


def _nudged(result: Any) -> Any:
    """What cannot move a little is changed outright. A self-check then raises, and is excused."""
    if is_tensor(result) or isinstance(result, np.ndarray | np.generic):
        kind = str(result.dtype).removeprefix("torch.")
        if kind.startswith(("float", "bfloat", "complex")):
            # The tiny offset moves zeros too, which an answer might turn into a mask.
            return result * (1 + 2**-21) + 1e-30
        if kind == "bool":
            return ~result
        if is_tensor(result):
            return result
        return np.roll(result, 1) if result.ndim else _nudged(result.item())
    match result:
        case bool():
            return not result
        case int():
            return result + 1
        case float() | complex():
            return result * (1 + 2**-21) + 1e-30
        case str() | bytes():
            return result * 2
        case tuple():  # perhaps a named one, as NumPy's decompositions are
            return getattr(result, "_make", tuple)(map(_nudged, result))
        case list():
            return [*result[1:], result[0]] if len(result) > 1 else [*map(_nudged, result)]
        case set() | frozenset():
            return type(result)(map(_nudged, result))
        case dict():
            nudged = result.copy()
            for key in result:
                nudged[key] = _nudged(result[key])
            return nudged
        case Iterator():
            return islice(result, 1, None)
    return result

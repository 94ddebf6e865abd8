"""Taking what an exercise bans out of this process, before any of the answer's code runs.

The kit's watcher lives beside the answer, which can switch it off. Here there is no switch: torch's
own kernels are replaced, whichever name or thread calls them, and a Python function loses its code.
They either raise, or give a nudged result for the grader to compare.
"""

import ctypes
import importlib.util
import inspect
import os
import sys
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from blocklab.notebook.programs import Program
from blocklab.running import bans
from blocklab.running.program import stand_ins
from blocklab.running.values import torch_in_use

Function = types.FunctionType
Hook = Callable[..., Any]  # given the original, and then the call's arguments
KERNELS = ("CompositeImplicitAutograd", "CompositeExplicitAutograd", "CPU")


class TakenAway(RuntimeError):
    pass


class Unreadable(TakenAway, PermissionError):
    pass


def take_away(program: Program, report: Callable[[], None]) -> None:
    """For good. Whatever the answer then computes, it has computed without them."""

    def refuse(*_: Any, **__: Any) -> None:
        report()
        raise TakenAway("this exercise bans it")

    rules = _rules(program)
    functions = list(_functions(program, rules))
    sources = {function.__code__.co_filename for function in functions}
    files = {*sources, *map(importlib.util.cache_from_source, sources)}
    for function in functions:
        _divert(function, refuse)
    _override((name, key, refuse) for name, keys in _operators(rules).items() for key in keys)
    if files:
        sys.addaudithook(partial(_no_second_copy, frozenset(map(os.path.realpath, files))))


def _no_second_copy(files: frozenset[str], event: str, details: tuple[Any, ...]) -> None:
    if event == "open" and os.path.realpath(str(details[0])) in files:
        raise Unreadable("it holds what this exercise bans")


def nudge(program: Program) -> None:
    """As the watcher's second run does, but by a copy of its code that no name leads to."""
    assert bans.__spec__ and bans.__spec__.loader
    private: Any = importlib.util.module_from_spec(bans.__spec__)
    bans.__spec__.loader.exec_module(private)
    watch = private.Watch(rules := _rules(program), nudge=True)

    def borrowed(original: Hook, /, *args: Any, **kwargs: Any) -> Any:
        work = partial(excused, original, *args, **kwargs)
        return watch.borrow("", work, (args, kwargs))

    def excused(original: Hook, /, *args: Any, **kwargs: Any) -> Any:
        was_excused, watch.excused = watch.excused, True
        try:
            return original(*args, **kwargs)
        finally:
            watch.excused = was_excused

    banned = list(_functions(program, rules))
    offered = {**program.lent, **stand_ins(program.setting, program.folder)}
    given = {f for name in program.given if name in offered for f in _work_of(offered[name])}
    for function in {*banned, *given}:
        _divert(function, partial(borrowed if function in banned else excused, _copy(function)))
    if operators := _operators(rules):
        from blocklab.running.layers import EveryCall

        kernels = ((name, key) for name, keys in operators.items() for key in keys[-1:])
        _override(hook for kernel in kernels for hook in _in_front_of(*kernel, borrowed))
        # What an allowed function of torch's calls in its turn is not the answer's doing.
        mode: Any = EveryCall(lambda name: not rules.bans(name), lambda _, work: excused(work))
        mode.__enter__()


def _rules(program: Program) -> bans.Rules:
    return bans.Rules(program.name, program.banned, program.given, program.setting.ban_groups)


# Functions that are written in Python


def _functions(program: Program, rules: bans.Rules) -> Iterator[Function]:
    """One that is compiled, and not torch's, stays with the watcher."""
    found = [function for word in rules.words for function in in_torch(word).functions]
    for path in rules.functions:
        with suppress(ValueError):
            found.append(inspect.unwrap(bans.banned_function(path)[2]))
    if own := stand_ins(program.setting, program.folder).get(program.name):
        found += _work_of(own)
        found += [helper for work in _work_of(own) for helper in _helpers(work)]
    return (function for function in dict.fromkeys(found) if isinstance(function, Function))


def _work_of(part: Any) -> list[Function]:
    """A stand-in itself, or the methods that its own module gives it."""
    members = [part]
    if isinstance(part, type):
        classes = (kind for kind in part.__mro__ if kind.__module__ == part.__module__)
        members = [m for kind in classes for name, m in vars(kind).items() if name != "__init__"]
    return [inspect.unwrap(member) for member in members if isinstance(member, Function)]


def _helpers(work: Function) -> Iterator[Function]:
    """Its private ones. An answer may have its reasons to call any other."""
    for value in (work.__globals__.get(n) for n in work.__code__.co_names if n.startswith("_")):
        if isinstance(value, Function) and value.__globals__ is work.__globals__:
            yield value


def _copy(function: Function) -> Function:
    parts = function.__code__, function.__globals__, None, function.__defaults__
    copy = Function(*parts, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _divert(function: Function, hook: Hook) -> None:
    """Every name for it then leads to the hook."""
    code = _forwarder(len(function.__code__.co_freevars))
    constants = tuple(hook if constant is ... else constant for constant in code.co_consts)
    function.__code__ = code.replace(co_consts=constants)


@cache
def _forwarder(cells: int) -> types.CodeType:
    """Calls the constant `...`. A function takes only code with as many free names as it has."""
    free = "".join(f"_{n}, " for n in range(cells))
    source = f"lambda {free}: lambda *args, **kwargs: (..., {free}args)[0](*args, **kwargs)"
    return eval(source)(*range(cells)).__code__


# torch's operators


def _operators(rules: bans.Rules) -> dict[str, list[str]]:
    return {name: keys for word in rules.words for name, keys in in_torch(word).operators.items()}


class Named(NamedTuple):
    functions: list[Function]  # written in Python; some are made of operators that are allowed
    operators: dict[str, list[str]]  # each with those of KERNELS that it has


def in_torch(word: str) -> Named:
    """All that has this word in its name."""
    return _named(word) if torch_in_use() else Named([], {})


@cache
def _named(word: str) -> Named:
    torch, rules = torch_in_use(), bans.Rules("", (word,), ())
    known = (f for group in torch.overrides.get_overridable_functions().values() for f in group)
    functions = [f for f in known if isinstance(f, Function) and rules.bans(f.__name__)]
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    operators = {
        name.removeprefix("aten::"): [key for key in KERNELS if has_kernel(name, key)]
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::") and rules.bans(name.removeprefix("aten::").partition(".")[0])
    }
    return Named(functions, operators)


def _in_front_of(name: str, key: str, hook: Hook) -> Iterator[tuple[str, str, Hook]]:
    """At a key that the dispatcher tries before that of the operator's kernel."""
    torch, (packet, _, overload) = torch_in_use(), name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    original = partial(operator._op_dk, getattr(torch.DispatchKey, key))
    for earlier in ("AutogradCPU", "CPU") if key == KERNELS[0] else ("BackendSelect",):
        yield name, earlier, partial(hook, original)


def _override(kernels: Iterable[tuple[str, str, Hook]]) -> None:
    if kernels := list(kernels):
        library = torch_in_use()._C._dispatch_library("IMPL", "aten", "")
        with warnings.catch_warnings(action="ignore"):
            for name, key, kernel in kernels:
                library.impl(name, key, kernel, False)
        # Dropping the handle would undo it all. It is leaked, so that nothing can.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))

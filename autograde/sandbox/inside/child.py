"""The process that holds one answer: it loads a program, then carries out trials on request."""

import importlib
import socket
from dataclasses import fields, is_dataclass
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from blocklab.loading import load
from blocklab.notebook.programs import Program, Step
from blocklab.observation import Stopped
from blocklab.trials import Keyword, Oracle, Part, Trial

from . import wire

RECORDS = {kind.__name__: kind for kind in (Program, Step, Trial, Keyword, Part)}


def serve(channel: socket.socket) -> None:
    special = {
        "record": lambda content: RECORDS[content[0]](*content[1]),
        "name": _look_up,
        "oracle": lambda number: Oracle(partial(_Remote.apply, channel, number)),
    }
    _send(channel, "ready", None)
    try:
        subject, notices = load(wire.receive(channel, special=special))
    except Stopped as stop:
        _send(channel, "stopped", [stop.status, str(stop)])
        return
    _send(channel, "loaded", notices)
    while True:
        _send(channel, "seen", subject.observe(wire.receive(channel, special=special)))


def _send(channel: socket.socket, kind: str, content: Any) -> None:
    channel.sendall(wire.encode([kind, _as_data(content)]))


def _as_data(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _as_data(getattr(value, field.name)) for field in fields(value)}
    return value


def _look_up(name: list[str]) -> Any:
    return reduce(getattr, name[1].split("."), importlib.import_module(name[0]))


class _Remote(torch.autograd.Function):
    """An oracle's function, which runs in the grader, both forwards and backwards."""

    @staticmethod
    def forward(ctx: Any, channel: socket.socket, number: int, *inputs: Tensor | None) -> Tensor:
        copies = [x if x is None else x.detach().clone() for x in inputs]
        ctx.ask = partial(_ask, channel, number, copies)
        return ctx.ask(None)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.ask(upstream[0])


def _ask(channel: socket.socket, number: int, inputs: list[Any], upstream: Tensor | None) -> Any:
    _send(channel, "ask", [number, inputs, upstream])
    kind, result = wire.receive(channel)
    if kind == "returned":
        return result
    raise (ValueError if kind == "ValueError" else RuntimeError)(result)

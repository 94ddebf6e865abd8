"""The process that holds one answer: it loads a program, then carries out trials on request."""

import io
import os
import pickle
import socket
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

from blocklab.content.imports import load_file
from blocklab.running.observation import Fault, Layout, Observation, Stopped
from blocklab.running.program import load, working_in
from blocklab.trials import Oracle

from . import isolate, removal, wire


def serve(channel: socket.socket, cpu_seconds: int) -> None:
    _send(channel, "ready", os.getpid())
    folder = _unpack_files(channel)
    program = replace(Unpacker(channel, folder).load(), folder=folder)
    with working_in(folder):
        if program.bans == "removed":
            removal.take_away(program, cache(partial(channel.sendall, wire.MISSED)))
        elif program.bans == "nudged":
            removal.nudge(program)
        try:
            subject, notices = load(program, partial(_send, channel, "step"))
        except Stopped as stop:
            _send(channel, "stopped", [stop.status, str(stop)])
            return
        isolate.renew(cpu_seconds)
        _send(channel, "loaded", [n for n in notices if removal.TakenAway.__name__ not in n])
        while True:
            _send(channel, "seen", subject.observe(Unpacker(channel, folder).load()))


def _send(channel: socket.socket, kind: str, content: Any) -> None:
    channel.sendall(wire.encode([kind, _as_data(content)]))


def _as_data(value: Any) -> Any:
    if isinstance(value, Observation):  # most of whose fields are empty, as by default
        return {n: _as_data(field) for n, field in vars(value).items() if n == "output" or field}
    return vars(value) if isinstance(value, Fault | Layout) else value


def _unpack_files(channel: socket.socket) -> Path | None:
    """The folder to work in, if there are any data files or modules."""
    where, files = wire.receive(channel)
    if not files:
        return None
    top = Path(tempfile.mkdtemp(dir=os.getcwd()))
    (top / where).mkdir(parents=True, exist_ok=True)
    for name, content in reversed(files.items()):  # the course's come last, and must not give way
        with suppress(OSError):
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            with open(top / name, "xb") as file:
                file.write(content.tobytes())
    return top / where


class Unpacker(pickle.Unpickler):
    """Reads the grader's next request, and redeems the tickets in it."""

    def __init__(self, channel: socket.socket, folder: Path | None) -> None:
        super().__init__(io.BytesIO(wire.receive_frame(channel)[wire.HEADER.size :]))
        self._channel, self._folder = channel, folder

    def find_class(self, module: str, name: str) -> Any:
        if module.endswith(".wire") and name == "ticket":
            return self._redeem
        return super().find_class(module, name)

    def _redeem(self, kind: str, *details: Any) -> Any:
        if kind == "tensor":
            return wire.as_tensor(*details)
        if kind == "oracle":
            from .oracles import Remote

            return Oracle(partial(Remote.apply, self._channel, *details))
        assert self._folder
        file, name = details
        return reduce(getattr, filter(None, name.split(".")), load_file(self._folder / file))

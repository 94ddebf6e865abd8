"""An answer in the sandbox, seen from outside. Nothing that it sends is trusted."""

import signal
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from autograde.sandbox import requests
from autograde.sandbox.conversation import Conversation
from autograde.sandbox.forks import START_SECONDS, SandboxFault, WarmProcess
from autograde.sandbox.inside import wire
from autograde.sandbox.patience import Patience, sender
from blocklab.content.manifest import MEMORY_MB
from blocklab.notebook.programs import Program
from blocklab.running.halts import Halts, Progress
from blocklab.running.observation import Observation, Stopped
from blocklab.running.values import is_tensor, torch_in_use
from blocklab.trials import Oracle, Trial

MAX_ORACLE_ELEMENTS, MAX_ORACLE_AXIS = 20_000, 1024
_OBSERVATION = TypeAdapter(Observation)
_SIGNALS = {-number.value: number.name for number in signal.Signals}
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)


class Garbled(Stopped):
    def __init__(self) -> None:
        super().__init__(
            "error", "Your code sent the grader a result that is too large or garbled."
        )


@dataclass(frozen=True)
class Folder:
    """The files that an answer gets a copy of."""

    course: Sequence[Path] = ()  # of the program's folder; they replace any of the student's
    own: Mapping[str, bytes] = field(default_factory=dict)  # by path within the submission
    notebook_in: str = ""  # where in the submission the answer works


@contextmanager
def sandboxed(
    warm: WarmProcess,
    program: Program,
    cpu_seconds: int,
    memory_mb: int = MEMORY_MB,
    folder: Folder | None = None,
    halts: Halts | None = None,
) -> Iterator["RemoteSubject"]:
    """Run the program in a fresh child. Raises Stopped if the answer fails to load, or dies."""

    def loaded(program: Program) -> RemoteSubject:
        channel = warm.fork(cpu_seconds, memory_mb, program.banned)
        subject = RemoteSubject(warm, channel, cpu_seconds, folder or Folder())
        try:
            subject.load(program)
        except BaseException:
            subject.close()
            raise
        return subject

    with closing((halts or Halts()).survive(program, loaded)) as subject:
        yield subject


class RemoteSubject:
    def __init__(
        self, warm: WarmProcess, channel: socket.socket, cpu_seconds: int, folder: Folder
    ) -> None:
        self.notices: list[str] = []
        self.has_missed = False  # something that was removed
        self._warm, self._channel, self._folder = warm, channel, folder
        self._cpu_seconds = cpu_seconds
        self._oracle_seconds = 4.0 * cpu_seconds  # of our own work for it
        self._rules: tuple[str, ...] = ()
        self._ended: tuple[int, float] | None = None
        self.conversation = Conversation(self._send_and_wait)

    def load(self, program: Program) -> None:
        pid = self._greet(program.folder or Path())
        self._rules = (*program.banned, f"the stand-in {program.name}")
        self._patience, progress = Patience(pid, self._cpu_seconds), Progress(program)
        try:
            reply = self._exchange(program)
            for _ in range(2 * len(program.steps)):  # a step may be run twice
                match reply:
                    case ["step", int(step)]:
                        progress.begin(step)
                        reply = self._exchange(None)
        except Garbled:
            raise
        except Stopped as stop:
            raise progress.blame(stop) from None
        match reply:
            case ["loaded", list(notices)]:
                self.notices = [str(notice)[:200] for notice in notices[:3]]
            case ["stopped", ["error" | "missing" | "timeout" as status, str(message)]]:
                raise Stopped(status, message[:1000])
            case _:
                raise Garbled()
        self._patience = Patience(pid, self._cpu_seconds)  # the trials have their own time

    def _greet(self, course: Path) -> int:
        """Give the child its files, and learn its id. No code of the student's has run yet."""
        where = self._folder.notebook_in
        files = {name: np.frombuffer(data, np.uint8) for name, data in self._folder.own.items()}
        for path in self._folder.course:
            files[str(where / path.relative_to(course))] = np.fromfile(path, np.uint8)
        try:
            self._channel.settimeout(START_SECONDS)
            outer_pid = sender(self._channel)
            _, pid = wire.receive(self._channel, time.monotonic() + START_SECONDS)
            self._channel.sendall(wire.encode([where, files]))
        except (EOFError, TimeoutError, ConnectionError):
            raise self._warm.fault() from None
        return outer_pid or pid

    def observe(self, trial: Trial) -> Observation:
        match self._exchange(trial):
            case ["seen", dict(content)]:
                try:
                    seen = _OBSERVATION.validate_python(content)
                except ValidationError:
                    raise Garbled() from None
                tensors = [g for g in seen.gradients.values() if g is not None]
                tensors += [value for _, value in seen.trace]
                if not all(map(is_tensor, tensors)):
                    raise Garbled()
                if seen.fault and "TakenAway" in seen.fault.kinds:
                    raise Stopped("error", "It needs something that the exercise bans.")
                if seen.borrowed:  # in our words, so that it cannot carry a hidden input out
                    known = (rule for rule in self._rules if rule in str(seen.borrowed))
                    seen.borrowed = next(known, "a built-in")
                return seen
        raise Garbled()

    def close(self) -> tuple[int, float]:
        if self._ended is None:
            self._ended = (0, 0.0)
            with self._channel:
                self._ended = self._warm.reap()
        return self._ended

    def _exchange(self, request: Program | Trial | None) -> Any:
        """The child's next message, after this request."""
        frame, oracles = requests.encode(request, self._folder.course) if request else (b"", [])
        while True:
            try:
                reply = wire.decode(self.conversation.say(frame))
            except wire.BadFrame:
                raise Garbled() from None
            match reply:
                case ["ask", [int(number), list(inputs), upstream]] if 0 <= number < len(oracles):
                    began = time.thread_time()
                    frame = wire.encode(_consult(oracles[number], inputs, upstream))
                    self._oracle_seconds -= time.thread_time() - began
                    if self._oracle_seconds < 0:
                        self.conversation.stop = self._out_of_patience()
                        raise self.conversation.stop
                case _:
                    return reply

    def _send_and_wait(self, frame: bytes) -> bytes:
        try:
            self._channel.settimeout(max(self._patience.seconds, 1e-3))
            if frame:
                self._channel.sendall(frame)
            self._patience.wait_for(self._channel)
            reply = wire.receive_frame(self._channel, time.monotonic() + self._patience.seconds)
        except TimeoutError:
            raise self._out_of_patience() from None
        except (EOFError, ConnectionError):
            raise self._death() from None
        except wire.BadFrame:
            raise Garbled() from None
        if reply == wire.MISSED and not self.has_missed:
            self.has_missed = True
            return self._send_and_wait(b"")
        return reply

    def _out_of_patience(self) -> Stopped:
        self.close()
        return self._timeout(f"{2 * self._cpu_seconds} seconds")

    def _death(self) -> Stopped:
        code, seconds = self.close()
        if code == -signal.SIGXCPU or seconds >= 2 * self._cpu_seconds:  # the hard limit
            return self._timeout(f"{self._cpu_seconds} seconds of processor time")
        if -code in _FROM_OUTSIDE:  # an answer that runs out of its own memory gets an exception
            raise SandboxFault(f"an answer's process was killed ({_SIGNALS[code]})")
        if code >= 0:
            cause = "ended Python. Look for os._exit or the like."
        else:
            cause = f"crashed Python ({_SIGNALS.get(code, '')}: {signal.strsignal(-code)})."
        return Stopped("error", f"Your code {cause}")

    @staticmethod
    def _timeout(limit: str) -> Stopped:
        return Stopped("timeout", f"Your code timed out after {limit}. Is there an endless loop?")


def _consult(oracle: Oracle, inputs: list[Any], upstream: Any) -> list[Any]:
    """Run an oracle forwards or, given an upstream gradient, backwards.

    The inputs are the answer's, so whatever they cause goes back to the answer.
    """
    try:
        tensors = [x for x in inputs if x is not None]
        if not all(map(_is_small_tensor, tensors)):
            raise ValueError(f"give it tensors of at most {MAX_ORACLE_ELEMENTS:,} elements")
        if upstream is None:
            with torch_in_use().no_grad():
                return ["returned", oracle(*inputs)]
        leaves = [x.requires_grad_() for x in tensors if x.is_floating_point()]
        oracle(*inputs).backward(upstream, inputs=leaves)
        return ["returned", [x if x is None else x.grad for x in inputs]]
    except Exception as error:
        return [type(error).__name__, str(error)]


def _is_small_tensor(value: Any) -> bool:
    if not is_tensor(value):
        return False
    return value.numel() <= MAX_ORACLE_ELEMENTS and max(value.shape, default=0) <= MAX_ORACLE_AXIS

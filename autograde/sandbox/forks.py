"""The grader's handle on one warm process, in bubblewrap."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from autograde.sandbox import bubblewrap
from autograde.sandbox.bubblewrap import NoSandbox
from blocklab.errors import BlocklabError

INSIDE = Path(__file__).parent / "inside"
MOUNTED = Path("/run/blocklab")
START_SECONDS = 300
ENVIRONMENT = {
    **bubblewrap.ONE_THREAD,
    "PYTHONHASHSEED": "0",  # so that a regrade gives the same score
    "PYTHONDONTWRITEBYTECODE": "1",
    "MPLBACKEND": "Agg",
    "MALLOC_ARENA_MAX": "1",  # each further arena would count 64 MB against the memory limit
    # Compiled code gives the same results, but is slow to make and hides banned calls.
    "PYTORCH_JIT": "0",
    "TORCHDYNAMO_DISABLE": "1",
}


class SandboxFault(BlocklabError):
    """The sandbox or the machine has failed. This is never the student's doing."""


class WarmProcess:
    """Starts at once and warms up in the background. Runs one child at a time."""

    def __init__(
        self, isolated: bool, hide: Iterable[Path] = (), modules: Iterable[str] = ()
    ) -> None:
        self.isolated, self.modules = isolated, frozenset(modules)
        self._is_warm = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._scratch = None if isolated else tempfile.TemporaryDirectory()
        argv = [sys.executable, "-m", "inside.warm", "isolated" if isolated else "plain"]
        argv += sorted(self.modules)
        if isolated:
            inner = {**ENVIRONMENT, "PYTHONPATH": str(MOUNTED)}
            argv = bubblewrap.command(
                argv, hide=hide, readable={INSIDE: MOUNTED / "inside"}, env=inner
            )
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                argv,
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=self._log,
                cwd=self._scratch.name if self._scratch else "/",
                env={}
                if isolated
                else {**os.environ, **ENVIRONMENT, "PYTHONPATH": str(INSIDE.parent)},
                start_new_session=True,  # Ctrl-C is for the grader, which then closes this
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    def wait_until_warm(self) -> None:
        if not self._is_warm:
            try:
                self._hear()
            except SandboxFault as fault:
                raise NoSandbox(str(fault)) if self.isolated else fault from None
            self._is_warm = True

    def fork(self, cpu_seconds: int, memory_mb: int, banned: Iterable[str] = ()) -> socket.socket:
        """Start a child, and return the channel to it."""
        self.wait_until_warm()
        ours, theirs = socket.socketpair()
        if self.isolated:  # its messages then tell its process id, as this side knows it
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, True)
        with theirs:
            try:
                request = json.dumps([cpu_seconds, memory_mb, list(banned)]).encode()
                socket.send_fds(self._control, [request], [theirs.fileno()])
            except OSError:
                ours.close()
                raise self.fault() from None
        return ours

    def reap(self) -> tuple[int, float]:
        """End the child and all that it started. Returns its exit code and its CPU seconds."""
        try:
            self._control.sendall(b".")
        except OSError:
            raise self.fault() from None
        code, seconds = self._hear().split()
        return int(code), float(seconds)

    def fault(self) -> SandboxFault:
        self._log.seek(0)
        said = self._log.read().decode(errors="replace").strip().splitlines()
        return SandboxFault(f"the warm process failed ({said[-1] if said else 'it was killed'})")

    def close(self) -> None:
        self._control.close()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._log.close()
        if self._scratch:
            self._scratch.cleanup()

    def _hear(self) -> bytes:
        self._control.settimeout(START_SECONDS)
        try:
            reply = self._control.recv(64)
        except OSError:
            reply = b""
        if not reply:
            raise self.fault()
        return reply

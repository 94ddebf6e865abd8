"""What a command costs, with every process that it starts."""

import ctypes
import os
import resource
import select
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    memory: int  # peak of the processes' summed PSS, which counts a shared page once

    def per(self, count: int) -> str:
        each = f"{self.cpu / count:.3f} s CPU and {self.wall / count:.3f} s wall each"
        return f"{each}; peak {self.memory >> 20} MB"


def measure(command: list, cwd) -> Usage:
    """Orphans are adopted and waited for, so their time is counted too."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before, start, peak = _children_cpu(), time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, cwd=cwd, stdout=log, stderr=log)
        pidfd = os.pidfd_open(process.pid)
        while not select.select([pidfd], [], [], 2)[0]:
            peak = max(peak, _memory())
        wall = time.monotonic() - start
        os.close(pidfd)
        if process.wait():
            log.seek(0)
            raise subprocess.CalledProcessError(process.returncode, command, log.read()[-3000:])
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return Usage(wall, _children_cpu() - before, peak)


def report(label: str, figure: str) -> None:
    print(f"{label:<44}{figure}", flush=True)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _memory() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total

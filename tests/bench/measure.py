"""What a command costs, with every process that it starts."""

import ctypes
import math
import os
import resource
import select
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import psutil
from rich.console import Console
from rich.table import Table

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
            peak = max(peak, memory())
        wall = time.monotonic() - start
        os.close(pidfd)
        if process.wait():
            log.seek(0)
            raise subprocess.CalledProcessError(process.returncode, command, log.read()[-3000:])
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return Usage(wall, _children_cpu() - before, peak)


class Row(NamedTuple):
    work: str
    seconds: list[float]
    target: float | None = None


def timed(request, *args) -> float:
    start = time.monotonic()
    request(*args).raise_for_status()
    return time.monotonic() - start


def show(rows: list[Row]) -> None:
    table = Table("Seconds", "n", "median", "95%", "most", "target for 95%")
    for work_done, seconds, target in rows:
        ranked = sorted(seconds)
        median, high, most = (ranked[math.ceil(len(ranked) * q) - 1] for q in (0.5, 0.95, 1))
        verdict = f"{target:g}: {'met' if high < target else 'MISSED'}" if target else ""
        table.add_row(
            work_done, str(len(ranked)), *(f"{s:.3f}" for s in (median, high, most)), verdict
        )
    Console(width=110).print(table)


def report(label: str, figure: str) -> None:
    print(f"{label:<48}{figure}", flush=True)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def memory() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total

"""Keeps each server's processes, taken together, within a memory limit. Needs no root."""

from collections import defaultdict
from contextlib import suppress

import psutil


def enforce(limits: dict[int, int]) -> list[int]:
    """Kill the largest process under each pid whose family is over its limit; return those pids."""
    children = defaultdict(list)
    for process in psutil.process_iter(["ppid", "memory_info"]):
        if process.info["memory_info"]:
            children[process.info["ppid"]].append(process)
    over = []
    for pid, limit in limits.items():
        family = list(children[pid])
        for member in family:
            family.extend(children[member.pid])
        if sum(map(_own_bytes, family)) > limit:
            over.append(pid)
            with suppress(psutil.NoSuchProcess):
                max(family, key=_own_bytes).kill()
    return over


def _own_bytes(process: psutil.Process) -> int:
    """Leaves out libraries such as torch's, of which everyone shares one copy."""
    memory = process.info["memory_info"]
    return memory.rss - memory.shared

"""Getting the warm process into the state in which a fork costs least."""

import ctypes
import gc
import socket
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import cloudpickle  # noqa: F401  (an author's functions are unpacked with it)

from blocklab.running.program import load
from blocklab.running.values import torch_in_use

from . import wire

# Python specialises a function's code, in place, after its first few calls. Done here, that spares
# each child from copying the pages.
ROUNDS = 10
_MADV_COLLAPSE = 25


def rehearse(names: Sequence[str]) -> None:
    """Import these modules, and carry out the trials of any that has a `rehearsal`."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        for name in names:
            try:
                module = import_module(name)
            except Exception:  # one assignment's broken package must not stop the others
                continue
            for _ in range(ROUNDS if hasattr(module, "rehearsal") else 0):
                program, trials = module.rehearsal()
                subject = load(program)[0]
                for trial in trials:
                    ours.sendall(wire.encode(subject.observe(trial).gradients))
                    wire.receive(theirs)
    if torch := torch_in_use():
        from . import oracles  # noqa: F401

        # More threads would change no result, and would run into the limit on them.
        torch.set_num_threads = torch.set_num_interop_threads = lambda count: None


def settle_memory() -> None:
    gc.collect()
    gc.freeze()  # or a collection in the child would copy every page that holds an object
    gc.enable()
    # Most of a fork's cost is in copying and freeing page tables, and huge pages need few.
    # Linux before 6.1 refuses this, which does no harm.
    maps = Path("/proc/self/maps")
    for line in maps.read_text().splitlines() if maps.exists() else ():
        addresses, permissions, *_, name = line.split()
        if permissions == "rw-p" and name in ("0", "[heap]"):
            start, end = (int(address, 16) for address in addresses.split("-"))
            size = ctypes.c_size_t(end - start)
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), size, _MADV_COLLAPSE)

"""Getting the warm process into the state in which a fork costs least."""

import ctypes
import gc
import socket
from pathlib import Path

import torch

from blocklab import parts, scripts
from blocklab.loading import load
from blocklab.notebook.programs import Program, Step
from blocklab.trials import Draw, build, part, script

from . import wire

ANSWER = """\
def make(norm):
    mlp = MLP(4, 8, lambda x: gelu(x).var(-1, keepdim=True).sqrt() * x.erf().tanh().exp().sigmoid())
    return PreNormBlock(norm, MultiHeadAttention(4, 2), LayerNorm(4), mlp, Dropout(0.1))
"""
GIVEN = ("MLP", "gelu", "PreNormBlock", "MultiHeadAttention", "LayerNorm", "Dropout")
# Python specialises a function's code, in place, after its first few calls. Done here, that spares
# each child from copying the pages.
ROUNDS = 10
_MADV_COLLAPSE = 25


def rehearse() -> None:
    """Do now whatever Python and torch do slowly the first time."""
    step = Step("a cell", 1, ANSWER, ("make",), needed=True)
    x, mask = Draw(0).normal(2, 3, 4), Draw(0).mask(3, 3)
    block = build(norm=part(parts.norm, 4, 0)).loaded(0)
    trials = [block.call(x=y, mask=mask).with_gradients() for y in (x, x.double())]
    ours, theirs = socket.socketpair()
    with ours, theirs:
        for _ in range(ROUNDS):
            subject = load(Program("make", (step,), GIVEN, banned=("silu",)))[0]
            for trial in (*trials, block, script(scripts.itself)):
                ours.sendall(wire.encode(subject.observe(trial).gradients))
                wire.receive(theirs)
    torch.testing.assert_close(x, x)  # students' own tests use it, and it imports much


def settle_memory() -> None:
    gc.collect()
    gc.freeze()  # or a collection in the child would copy every page that holds an object
    # Most of a fork's cost is in copying and freeing page tables, and huge pages need few.
    # Linux before 6.1 refuses this, which does no harm.
    maps = Path("/proc/self/maps")
    for line in maps.read_text().splitlines() if maps.exists() else ():
        addresses, permissions, *_, name = line.split()
        if permissions == "rw-p" and name in ("0", "[heap]"):
            start, end = (int(address, 16) for address in addresses.split("-"))
            size = ctypes.c_size_t(end - start)
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), size, _MADV_COLLAPSE)

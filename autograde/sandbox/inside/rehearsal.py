"""Doing once, before the first fork, whatever Python and torch do slowly the first time."""

import socket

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


def rehearse() -> None:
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

"""Doing once, before the first fork, whatever torch does slowly the first time."""

import socket

import torch

from blocklab import parts, scripts, standins
from blocklab.loading import load
from blocklab.notebook.programs import Program, Step
from blocklab.trials import Draw, build, call, script

from . import wire


def rehearse() -> None:
    source = "def f(x): return (x.var(-1, keepdim=True).sqrt() * x.erf().tanh().exp()).sigmoid()"
    subject, _ = load(Program("f", (Step("a cell", 1, source, ("f",), True),), banned=("gelu",)))
    x = Draw(0).normal(2, 3, 4)
    for dtype in (torch.float32, torch.float64):
        subject.observe(call(x=x.to(dtype)).with_gradients())
        subject.observe(script(scripts.itself))
        layers = [parts.norm(4, 0), standins.MultiHeadAttention(4, 2), parts.norm(4, 0)]
        block = standins.PreNormBlock(*layers, standins.MLP(4, 8, standins.gelu))
        subject.definition = lambda block=block: block
        trial = build().loaded(0).call(x=x.to(dtype), mask=standins.causal_mask(3))
        seen = subject.observe(trial.with_gradients())
    torch.testing.assert_close(x, x)  # students' own tests use it, and it imports much
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(wire.encode(seen.gradients))
        wire.receive(theirs)

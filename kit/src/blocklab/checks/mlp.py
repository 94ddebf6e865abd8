"""Visible checks for 05-mlp."""

from collections.abc import Iterator

import torch

from blocklab import parts
from blocklab.checks import recorded
from blocklab.trials import Draw, Keyword, Trial, build, call

POINTS = torch.tensor([-2.5, -1.0, 0.0, 0.5, 1.0, 2.5])
GRID = Draw(1).uniform(2, 3, 4, low=-4.0, high=4.0)
FAR = torch.tensor([-10000.0, -100.0, -12.0, 12.0, 100.0, 10000.0])
FINE = 1e-5  # the two forms of GELU are never more than 5e-4 apart


@recorded("gelu")
def exact() -> Iterator[Trial]:
    """Gives the exact form by default"""
    yield call(x=POINTS).within(FINE)
    yield call(x=GRID).within(FINE)
    yield call(x=POINTS, approximate="none").within(FINE)


@recorded("gelu")
def tanh() -> Iterator[Trial]:
    """Gives the tanh form when asked"""
    yield call(x=POINTS, approximate=Keyword("tanh")).within(FINE)
    yield call(x=GRID, approximate="tanh").within(FINE)


@recorded("gelu")
def gelu_gradients() -> Iterator[Trial]:
    """Keeps the dtype, and has the right gradients"""
    for form in ("none", "tanh"):
        yield call(x=POINTS.double(), approximate=form).within(FINE)
        yield call(x=POINTS, approximate=form).with_gradients()
        yield call(x=8 * POINTS, approximate=form).with_gradients()


@recorded("silu")
def values() -> Iterator[Trial]:
    """Gives x times its sigmoid"""
    yield call(x=POINTS)
    yield call(x=GRID)
    yield call(x=POINTS.double())


@recorded("silu")
def far_out() -> Iterator[Trial]:
    """Stays finite and right as far out as ±10,000"""
    yield from (call(x=FAR[:3]), call(x=FAR[3:]))


@recorded("silu")
def silu_gradients() -> Iterator[Trial]:
    """Has the right gradients"""
    yield call(x=POINTS).with_gradients()
    yield call(x=8 * POINTS).with_gradients()


MLPS = ("mlp", "gated_mlp")
X = Draw(2).normal(2, 3, 4)
LAYER = build(d_model=4, d_ff=5, activation=parts.wavy).loaded(1)


@recorded(*MLPS)
def layers() -> Iterator[Trial]:
    """Has the right layers, with or without biases"""
    yield build(d_model=4, d_ff=5, activation=torch.tanh)
    yield build(d_model=4, d_ff=5, activation=torch.tanh, bias=Keyword(True))
    yield build(d_model=4, d_ff=5, activation=torch.tanh, bias=False)


@recorded(*MLPS)
def forward() -> Iterator[Trial]:
    """Applies its layers and the given activation in the right order"""
    yield build(d_model=2, d_ff=3, activation=torch.tanh).loaded(2).call(x=X[:1, :1, :2])
    yield LAYER.call(x=X)
    yield build(d_model=4, d_ff=4, activation=parts.wavy, bias=True).loaded(3).call(x=X)
    yield build(d_model=4, d_ff=7, activation=torch.relu, bias=False).loaded(4).call(x=X)


@recorded(*MLPS)
def other_shapes() -> Iterator[Trial]:
    """Works with any leading axes, in float64, and in eval mode"""
    yield from (LAYER.call(x=x) for x in (X[0, 0], X[0], X[None], X.double()))
    yield LAYER.in_eval().call(x=X[:1])


@recorded(*MLPS)
def gradients() -> Iterator[Trial]:
    """Has the right gradients"""
    yield LAYER.call(x=X[:1, :1]).with_gradients()
    yield LAYER.call(x=X).with_gradients()

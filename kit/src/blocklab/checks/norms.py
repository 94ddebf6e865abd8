"""Visible checks for 01-norms."""

from collections.abc import Iterator

import torch

from blocklab.checks import recorded
from blocklab.trials import Draw, Keyword, Trial, build

NORMS = ("layer_norm", "rms_norm")


@recorded(*NORMS)
def parameters() -> Iterator[Trial]:
    """Has the right parameters, at their starting values"""
    yield build(d_model=4)


@recorded(*NORMS)
def one_token() -> Iterator[Trial]:
    """Normalises a single token"""
    yield build(d_model=2).call(x=torch.tensor([[[1.0, -1.0]]]))
    yield build(d_model=3).call(x=torch.tensor([[[1.0, 2.0, 6.0]]]))


@recorded(*NORMS)
def batch() -> Iterator[Trial]:
    """Normalises each token of a batch on its own"""
    draw = Draw(1)
    yield build(d_model=4).call(x=draw.normal(2, 3, 4, mean=1.0))
    yield build(d_model=3).call(x=draw.normal(3, 3, 3, scale=3.0))


@recorded(*NORMS)
def learned_parameters() -> Iterator[Trial]:
    """Applies its learned parameters"""
    draw = Draw(2)
    yield build(d_model=5).loaded(1).call(x=draw.normal(1, 1, 5, mean=1.0))
    yield build(d_model=4).loaded(2).call(x=draw.normal(2, 3, 4))


@recorded(*NORMS)
def eps() -> Iterator[Trial]:
    """Adds eps inside the square root"""
    draw = Draw(3)
    yield build(d_model=5).call(x=draw.normal(1, 1, 5, scale=0.003))
    yield build(d_model=5).call(x=draw.normal(1, 2, 5, scale=0.001))
    yield build(d_model=5, eps=Keyword(0.3)).call(x=draw.normal(1, 1, 5))
    yield build(d_model=5, eps=0.05).call(x=draw.normal(1, 2, 5, scale=0.1))
    yield build(d_model=2).call(x=torch.zeros(1, 1, 2))


@recorded(*NORMS)
def other_shapes() -> Iterator[Trial]:
    """Works with any leading axes, in float64, and in eval mode"""
    draw, norm = Draw(4), build(d_model=5).loaded(3)
    yield norm.call(x=draw.normal(5))
    yield norm.call(x=draw.normal(3, 5))
    yield norm.call(x=draw.normal(2, 1, 3, 5))
    yield norm.call(x=draw.normal(1, 2, 5).double())
    yield norm.after(x=draw.normal(1, 2, 5)).call(x=draw.normal(1, 2, 5, scale=100.0))
    yield norm.in_eval().call(x=draw.normal(1, 2, 5))


@recorded(*NORMS)
def gradients() -> Iterator[Trial]:
    """Has the right gradients"""
    draw = Draw(5)
    yield build(d_model=5).loaded(4).call(x=draw.normal(1, 1, 5)).with_gradients()
    yield build(d_model=4).loaded(5).call(x=draw.normal(2, 3, 4, mean=1.0)).with_gradients()

"""Visible checks for 04-attention."""

from collections.abc import Iterator

import torch
from torch import Tensor

from blocklab.checks import recorded
from blocklab.standins import causal_mask, padding_mask
from blocklab.trials import Draw, Keyword, Trial, build, call


def _qkv(seed: int, *leading: int, Tq: int, Tk: int, d: int, dv: int) -> dict[str, Tensor]:
    draw = Draw(seed)
    shapes = {"q": (Tq, d), "k": (Tk, d), "v": (Tk, dv)}
    return {name: draw.normal(*leading, *shape) for name, shape in shapes.items()}


SQUARE = _qkv(1, 1, Tq=3, Tk=3, d=3, dv=3)
BATCH = _qkv(2, 2, Tq=4, Tk=4, d=5, dv=5)
UNEVEN = _qkv(3, 2, Tq=3, Tk=4, d=5, dv=6)


@recorded("attention")
def weighted_values() -> Iterator[Trial]:
    """Returns the weighted values, and the weights"""
    yield call(**_qkv(4, 1, Tq=2, Tk=2, d=2, dv=2))
    yield call(**SQUARE)
    yield call(**BATCH)


@recorded("attention")
def mask() -> Iterator[Trial]:
    """Gives hidden keys no weight, and zeros to a query that has no key"""
    yield call(**SQUARE, mask=causal_mask(3))
    yield call(**BATCH, mask=Keyword(Draw(5).mask(2, 4, 4)))
    yield call(**SQUARE, mask=causal_mask(3).tril(-1))


@recorded("attention")
def other_shapes() -> Iterator[Trial]:
    """Works with unequal sizes, any leading axes, large scores and float64"""
    yield call(**UNEVEN)
    yield call(**_qkv(6, 1, Tq=2, Tk=5, d=4, dv=3), mask=Draw(6).mask(2, 5))
    yield call(**_qkv(7, Tq=2, Tk=3, d=4, dv=5))
    heads = _qkv(8, 2, 3, Tq=2, Tk=4, d=5, dv=2)
    yield call(**heads, mask=padding_mask(torch.tensor([4, 2]), 4))
    yield call(**SQUARE | {"q": 1000 * SQUARE["q"]}, mask=causal_mask(3)).within(2e-3)
    yield call(**{name: tensor.double() for name, tensor in SQUARE.items()})


@recorded("attention")
def gradients() -> Iterator[Trial]:
    """Has the right gradients"""
    yield call(**SQUARE).with_gradients()
    yield call(**UNEVEN, mask=Draw(9).mask(3, 4)).with_gradients()
    yield call(**SQUARE, mask=causal_mask(3).tril(-1)).with_gradients()


MHA = "multi_head_attention"
TWO_HEADS = build(d_model=6, n_heads=2).loaded(1)
X = Draw(10).normal(2, 4, 6)


@recorded(MHA)
def layers() -> Iterator[Trial]:
    """Has the four projections, with or without biases"""
    yield build(d_model=6, n_heads=2)
    yield build(d_model=6, n_heads=3, bias=Keyword(False))


@recorded(MHA)
def refusal() -> Iterator[Trial]:
    """Raises ValueError unless n_heads divides d_model"""
    yield build(d_model=6, n_heads=4)
    yield build(d_model=2, n_heads=4)


@recorded(MHA)
def one_head() -> Iterator[Trial]:
    """Attends with a single head"""
    yield build(d_model=3, n_heads=1).loaded(2).call(x=X[:1, :2, :3])
    yield build(d_model=6, n_heads=1).loaded(3).call(x=X)


@recorded(MHA)
def several_heads() -> Iterator[Trial]:
    """Splits the width into heads, and joins them again"""
    yield TWO_HEADS.call(x=X[:1, :1])
    yield TWO_HEADS.call(x=X[:1])
    yield TWO_HEADS.call(x=X)
    yield build(d_model=4, n_heads=2, bias=False).loaded(4).call(x=X[:, :2, :4])
    yield (
        TWO_HEADS.in_eval().after(x=X[:1, :3].double(), mask=causal_mask(3)).call(x=X[:1].double())
    )


@recorded(MHA)
def masks() -> Iterator[Trial]:
    """Gives the mask to every head"""
    yield TWO_HEADS.call(x=X[:1], mask=causal_mask(4))
    yield TWO_HEADS.call(x=X, mask=Keyword(padding_mask(torch.tensor([4, 2]), 4)))
    yield TWO_HEADS.call(x=X, mask=Draw(11).mask(2, 1, 4, 4))
    yield TWO_HEADS.call(x=X, mask=Draw(12).mask(2, 2, 4, 4))
    yield TWO_HEADS.call(x=X, mask=Draw(13).mask(2, 4, 4))
    yield TWO_HEADS.call(x=X[:1], mask=causal_mask(4).tril(-1))


@recorded(MHA)
def head_mask() -> Iterator[Trial]:
    """Multiplies each head's output by its entry of head_mask"""
    yield TWO_HEADS.call(x=X[:1], head_mask=Keyword(torch.tensor([1.0, 0.0])))
    yield TWO_HEADS.call(x=X, mask=causal_mask(4), head_mask=torch.tensor([0.5, -2.0]))
    square = build(d_model=4, n_heads=2).loaded(5)
    yield square.call(x=X[:, :2, :4], mask=None, head_mask=torch.tensor([0.3, 1.5]))


@recorded(MHA)
def layer_gradients() -> Iterator[Trial]:
    """Has the right gradients"""
    small = build(d_model=4, n_heads=2).loaded(6)
    yield small.call(x=X[:1, :3, :4]).with_gradients()
    gates = torch.tensor([0.5, 2.0])
    yield small.call(x=X[:, :3, :4], mask=causal_mask(3), head_mask=gates).with_gradients()

"""A trial: one experiment on an answer, described as plain data so that it can cross a pipe.

call(x=x)                                   a function; arguments go by position, in this order
call(scores=s, mask=Keyword(m))             ... or by keyword
build(d_model=6)                            a module's parameters and layers
build(d_model=6).loaded(7).call(x=x)        a module with random weights, from seed 7
script(function, **arguments)               function(definition, **arguments), for all the rest
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

TOLERANCE = 5e-5  # of the largest expected value, or of 1 if that is more


@dataclass(frozen=True)
class Keyword:
    value: Any


@dataclass(frozen=True)
class Part:
    """An argument that is made where the answer runs. `maker` must come from the kit or torch."""

    maker: Callable[..., Any]
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Oracle:
    """A function of tensors that the answer may call, gradients included, but cannot read."""

    function: Callable[..., Tensor]

    def __call__(self, *tensors: Tensor | None) -> Tensor:
        return self.function(*tensors)


def part(maker: Callable[..., Any], *arguments: Any) -> Part:
    return Part(maker, arguments)


@dataclass(frozen=True)
class Trial:
    construction: dict[str, Any] | None = None
    arguments: dict[str, Any] | None = None
    script: Callable[..., Any] | None = None
    weights: int | None = None
    earlier: dict[str, Any] | None = None
    member: str = ""
    kept: tuple[str, ...] = ()
    training: bool = True
    gradients: bool = False
    traced: bool = False
    tolerance: float = field(default=TOLERANCE, compare=False)

    def call(self, **arguments: Any) -> Self:
        return replace(self, arguments=arguments)

    def loaded(self, seed: int) -> Self:
        """Give every parameter random values, which depend only on the seed and its name."""
        return replace(self, weights=seed)

    def after(self, **arguments: Any) -> Self:
        """Make this call first, to show up anything that the answer wrongly remembers."""
        return replace(self, earlier=arguments)

    def through(self, member: str) -> Self:
        """Call this submodule or method, not the module itself."""
        return replace(self, member=member)

    def keeping(self, *names: str) -> Self:
        """The module must hold these of its arguments, under the same names."""
        return replace(self, kept=names)

    def in_eval(self) -> Self:
        return replace(self, training=False)

    def with_gradients(self) -> Self:
        return replace(self, gradients=True)

    def with_trace(self) -> Self:
        """Also note what goes into and comes out of a block's four parts."""
        return replace(self, traced=True)

    def within(self, tolerance: float) -> Self:
        return replace(self, tolerance=tolerance)

    def tensors(self) -> Iterator[tuple[str, Tensor]]:
        for name, value in (self.arguments or {}).items():
            value = value.value if isinstance(value, Keyword) else value
            if isinstance(value, Tensor):
                yield name, value


def call(**arguments: Any) -> Trial:
    return Trial(arguments=arguments)


def build(**arguments: Any) -> Trial:
    return Trial(construction=arguments)


def script(function: Callable[..., Any], **arguments: Any) -> Trial:
    return Trial(arguments=arguments, script=function)


class Draw:
    """Random inputs, the same on every machine for the same seed and label."""

    def __init__(self, seed: int, label: str = "") -> None:
        self._bits = np.random.PCG64([seed, zlib.crc32(label.encode())])

    def _uniform(self, *shape: int) -> Any:
        # NumPy promises a stable stream for raw bits, but not for its distributions.
        bits = self._bits.random_raw(int(np.prod(shape))) >> np.uint64(11)
        return ((bits + 0.5) / 2**53).reshape(shape)

    def normal(self, *shape: int, scale: float = 1.0, mean: float = 0.0) -> Tensor:
        radius, angle = self._uniform(2, *shape)
        values = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
        return torch.from_numpy(np.asarray(values * scale + mean, dtype=np.float32))

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Tensor:
        return torch.from_numpy(np.asarray(self._uniform(*shape) * (high - low) + low, np.float32))

    def integer(self, low: int, high: int) -> int:
        """From low to high, both included."""
        return low + int(self._uniform(1)[0] * (high - low + 1))

    def seed(self) -> int:
        return self.integer(0, 2**31 - 1)

    def mask(self, *shape: int) -> Tensor:
        """A random mask in which every row allows a key and, if it has room, hides one."""
        rank = self.uniform(*shape).argsort(dim=-1)
        allowed = 1 + self.uniform(*shape[:-1], 1) * (shape[-1] - 1)
        return rank < allowed.floor().clamp(1, max(1, shape[-1] - 1))

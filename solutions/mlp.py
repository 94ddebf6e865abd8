"""Expand, activate, contract: the same small network at every position."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    """x times the chance that a standard normal falls below x: exact, or by GPT-2's "tanh"."""
    if approximate == "tanh":
        return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))


def silu(x: Tensor) -> Tensor:
    """x, gated by its own sigmoid."""
    return x * torch.sigmoid(x)


class MLP(nn.Module):
    """Widen each token to d_ff features, apply the activation, and narrow it again."""

    def __init__(
        self, d_model: int, d_ff: int, activation: Callable[[Tensor], Tensor], bias: bool = True
    ) -> None:
        super().__init__()
        self.up = nn.Linear(d_model, d_ff, bias=bias)
        self.down = nn.Linear(d_ff, d_model, bias=bias)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        """(..., C) -> (..., C)"""
        return self.down(self.activation(self.up(x)))


class GatedMLP(nn.Module):
    """An MLP in which one projection decides how much of another gets through."""

    def __init__(
        self, d_model: int, d_ff: int, activation: Callable[[Tensor], Tensor], bias: bool = False
    ) -> None:
        super().__init__()
        self.gate = nn.Linear(d_model, d_ff, bias=bias)
        self.up = nn.Linear(d_model, d_ff, bias=bias)
        self.down = nn.Linear(d_ff, d_model, bias=bias)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        """(..., C) -> (..., C)"""
        return self.down(self.activation(self.gate(x)) * self.up(x))

"""Noise in training, none in evaluation, and the same mean in both."""

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """In training, zero each element with probability p and scale up the rest."""

    def __init__(self, p: float) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"p must lie in [0, 1], not {p}")
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        """Any shape -> the same shape"""
        if not self.training:
            return x
        if self.p == 1:
            return x * 0  # nothing survives, so there is nothing to scale up
        survives = torch.rand_like(x) >= self.p
        return x * survives / (1 - self.p)

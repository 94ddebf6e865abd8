"""Two ways to give every token a standard size."""

import torch
from torch import Tensor, nn


class LayerNorm(nn.Module):
    """Give each token zero mean and unit variance, then a learned gain and bias."""

    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x: Tensor) -> Tensor:
        """(..., C) -> (..., C)"""
        mean = x.mean(dim=-1, keepdim=True)
        centred = x - mean
        variance = centred.square().mean(dim=-1, keepdim=True)
        normalised = centred / torch.sqrt(variance + self.eps)
        return normalised * self.weight + self.bias


class RMSNorm(nn.Module):
    """Give each token a root mean square of one, then a learned gain."""

    def __init__(self, d_model: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))

    def forward(self, x: Tensor) -> Tensor:
        """(..., C) -> (..., C)"""
        mean_square = x.square().mean(dim=-1, keepdim=True)
        normalised = x / torch.sqrt(mean_square + self.eps)
        return normalised * self.weight

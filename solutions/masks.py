"""Who may attend to whom. In every mask, True means "may attend"."""

import math

import torch
from torch import Tensor


def causal_mask(length: int) -> Tensor:
    """(T, T): a query sees itself and the keys before it."""
    query = torch.arange(length)[:, None]
    key = torch.arange(length)[None, :]
    return key <= query


def padding_mask(lengths: Tensor, length: int) -> Tensor:
    """(B,) -> (B, 1, 1, T): every query sees the real keys of its own sequence."""
    key = torch.arange(length)
    return key < lengths[:, None, None, None]


def bigbird_mask(
    length: int, window: int, n_global: int, n_random: int, generator: torch.Generator
) -> Tensor:
    """(T, T): a sliding window, a few global tokens, and a few random keys per row."""
    query = torch.arange(length)[:, None]
    key = torch.arange(length)[None, :]
    nearby = (query - key).abs() <= window
    is_global = (query < n_global) | (key < n_global)
    mask = nearby | is_global
    for row in mask:
        hidden = torch.where(~row)[0]
        shuffled = hidden[torch.randperm(len(hidden), generator=generator)]
        row[shuffled[:n_random]] = True
    return mask


def masked_softmax(scores: Tensor, mask: Tensor | None = None) -> Tensor:
    """(..., Tk) -> (..., Tk): weights that sum to 1 over the allowed keys, and are 0 elsewhere."""
    if mask is not None:
        scores = scores.masked_fill(~mask, -math.inf)
    # Softmax ignores a shift. With the largest score moved to 0, exp cannot overflow.
    peak = scores.amax(dim=-1, keepdim=True)
    no_key = peak == -math.inf
    weights = torch.exp(scores - peak.masked_fill(no_key, 0))
    total = weights.sum(dim=-1, keepdim=True)
    return weights / total.masked_fill(no_key, 1)

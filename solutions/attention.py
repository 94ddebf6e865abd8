"""The only step of a block in which positions exchange information."""

import math

from torch import Tensor, nn

from solutions.masks import masked_softmax


def attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """(..., Tq, d), (..., Tk, d), (..., Tk, dv) -> output (..., Tq, dv), weights (..., Tq, Tk)"""
    d = q.shape[-1]
    scores = q @ k.transpose(-2, -1) / math.sqrt(d)
    weights = masked_softmax(scores, mask)
    return weights @ v, weights


class MultiHeadAttention(nn.Module):
    """Self-attention in n_heads separate slices of the width."""

    def __init__(self, d_model: int, n_heads: int, bias: bool = True) -> None:
        super().__init__()
        if d_model % n_heads != 0:
            raise ValueError(f"{n_heads} heads do not divide a width of {d_model}")
        self.n_heads = n_heads
        self.q_proj = nn.Linear(d_model, d_model, bias=bias)
        self.k_proj = nn.Linear(d_model, d_model, bias=bias)
        self.v_proj = nn.Linear(d_model, d_model, bias=bias)
        self.out_proj = nn.Linear(d_model, d_model, bias=bias)

    def forward(
        self, x: Tensor, mask: Tensor | None = None, head_mask: Tensor | None = None
    ) -> Tensor:
        """(B, T, C) -> (B, T, C)"""
        B, T, C = x.shape
        H, d = self.n_heads, C // self.n_heads

        def split(features: Tensor) -> Tensor:  # (B, T, C) -> (B, H, T, d)
            return features.reshape(B, T, H, d).transpose(1, 2)

        q, k, v = split(self.q_proj(x)), split(self.k_proj(x)), split(self.v_proj(x))
        heads, _ = attention(q, k, v, mask)  # (B, H, T, d)
        if head_mask is not None:
            heads = heads * head_mask[:, None, None]
        joined = heads.transpose(1, 2).reshape(B, T, C)
        return self.out_proj(joined)

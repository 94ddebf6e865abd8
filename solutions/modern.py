"""The block of today's open models: rotary positions, shared keys and values, and a cache."""

import torch
from torch import Tensor, nn

from solutions.attention import attention
from solutions.block import residual_add
from solutions.masks import causal_mask
from solutions.mlp import GatedMLP, silu
from solutions.norms import RMSNorm


def rotary(x: Tensor, positions: Tensor, base: float = 10000.0) -> Tensor:
    """Turn each pair of features by an angle that grows with the token's position.

    (..., T, d), and integer positions (T,) -> (..., T, d)
    """
    d = x.shape[-1]
    if d % 2 != 0:
        raise ValueError(f"{d} features cannot be put in pairs")
    speeds = base ** (-torch.arange(0, d, 2, dtype=x.dtype) / d)
    angles = positions[:, None] * speeds  # (T, d / 2)
    cos, sin = angles.cos(), angles.sin()
    a, b = x.chunk(2, dim=-1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], dim=-1)


def grouped_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    """Attention in which H query heads share G heads of keys and values.

    (B, H, Tq, d), (B, G, Tk, d), (B, G, Tk, d) -> (B, H, Tq, d)
    """
    H, G = q.shape[1], k.shape[1]
    if H % G != 0:
        raise ValueError(f"{H} query heads do not make {G} equal groups")
    k = k.repeat_interleave(H // G, dim=1)
    v = v.repeat_interleave(H // G, dim=1)
    output, _ = attention(q, k, v, mask)
    return output


class CachedAttention(nn.Module):
    """Causal self-attention with rotary positions and grouped heads, which can resume."""

    def __init__(self, d_model: int, n_heads: int, n_kv_heads: int, base: float = 10000.0) -> None:
        super().__init__()
        self.d = d_model // n_heads
        self.base = base
        self.q_proj = nn.Linear(d_model, d_model, bias=False)
        self.k_proj = nn.Linear(d_model, n_kv_heads * self.d, bias=False)
        self.v_proj = nn.Linear(d_model, n_kv_heads * self.d, bias=False)
        self.out_proj = nn.Linear(d_model, d_model, bias=False)

    def forward(self, x: Tensor, cache: dict[str, Tensor] | None = None) -> Tensor:
        """(B, T, C) -> (B, T, C), for the T tokens that follow those in the cache."""
        B, T, C = x.shape
        past = cache["keys"].shape[2] if cache else 0
        positions = torch.arange(past, past + T)

        def split(features: Tensor) -> Tensor:  # (B, T, heads * d) -> (B, heads, T, d)
            return features.reshape(B, T, -1, self.d).transpose(1, 2)

        q = rotary(split(self.q_proj(x)), positions, self.base)
        k = rotary(split(self.k_proj(x)), positions, self.base)
        v = split(self.v_proj(x))
        if cache:
            k = torch.cat([cache["keys"], k], dim=2)
            v = torch.cat([cache["values"], v], dim=2)
        if cache is not None:
            cache["keys"], cache["values"] = k, v
        mask = causal_mask(past + T)[past:]
        heads = grouped_attention(q, k, v, mask)
        return self.out_proj(heads.transpose(1, 2).reshape(B, T, C))


class LlamaBlock(nn.Module):
    """A pre-norm block of RMSNorm, cached attention and SwiGLU, with no biases."""

    def __init__(
        self,
        d_model: int,
        n_heads: int,
        n_kv_heads: int,
        d_ff: int,
        base: float = 10000.0,
        eps: float = 1e-5,
    ) -> None:
        super().__init__()
        self.norm1 = RMSNorm(d_model, eps)
        self.attn = CachedAttention(d_model, n_heads, n_kv_heads, base)
        self.norm2 = RMSNorm(d_model, eps)
        self.mlp = GatedMLP(d_model, d_ff, silu)

    def forward(self, x: Tensor, cache: dict[str, Tensor] | None = None) -> Tensor:
        """(B, T, C) -> (B, T, C)"""
        u = residual_add(x, self.attn(self.norm1(x), cache))
        return residual_add(u, self.mlp(self.norm2(u)))

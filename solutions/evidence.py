"""From a stack of blocks to a language model, and the tools that measure it."""

from typing import Any

import torch
from torch import Tensor, nn

from solutions.attention import MultiHeadAttention
from solutions.block import PreNormBlock, Stack
from solutions.masks import causal_mask
from solutions.mlp import MLP, gelu
from solutions.norms import LayerNorm


def gpt2_stack(config: dict[str, Any], tensors: dict[str, Tensor]) -> nn.Module:
    """A Stack of pre-norm blocks and a final norm, holding the weights of a GPT-2 checkpoint."""
    C, eps = config["n_embd"], config["layer_norm_epsilon"]

    def make_block() -> nn.Module:
        attn = MultiHeadAttention(C, config["n_head"])
        mlp = MLP(C, 4 * C, lambda x: gelu(x, approximate="tanh"))
        return PreNormBlock(LayerNorm(C, eps), attn, LayerNorm(C, eps), mlp)

    def read(name: str) -> tuple[Tensor, Tensor]:
        return tensors[f"transformer.{name}.weight"], tensors[f"transformer.{name}.bias"]

    @torch.no_grad()
    def fill(layer: Any, weight: Tensor, bias: Tensor) -> None:
        # GPT-2 stores a matrix as (in, out), and nn.Linear as (out, in).
        layer.weight.copy_(weight.T if weight.dim() == 2 else weight)
        layer.bias.copy_(bias)

    final_norm = LayerNorm(C, eps)
    fill(final_norm, *read("ln_f"))
    stack: Any = Stack(make_block, config["n_layer"], final_norm)
    for n, block in enumerate(stack.blocks):
        fill(block.norm1, *read(f"h.{n}.ln_1"))
        fill(block.norm2, *read(f"h.{n}.ln_2"))
        weights, biases = (fused.chunk(3, dim=-1) for fused in read(f"h.{n}.attn.c_attn"))
        projections = (block.attn.q_proj, block.attn.k_proj, block.attn.v_proj)
        for projection, weight, bias in zip(projections, weights, biases, strict=True):
            fill(projection, weight, bias)
        fill(block.attn.out_proj, *read(f"h.{n}.attn.c_proj"))
        fill(block.mlp.up, *read(f"h.{n}.mlp.c_fc"))
        fill(block.mlp.down, *read(f"h.{n}.mlp.c_proj"))
    return stack


class GPT2(nn.Module):
    """A stack between an embedding and an output head, which share one table."""

    def __init__(self, tokens: nn.Embedding, positions: nn.Embedding, stack: nn.Module) -> None:
        super().__init__()
        self.tokens = tokens
        self.positions = positions
        self.stack = stack

    def forward(self, ids: Tensor) -> Tensor:
        """Token ids (B, T) -> logits (B, T, V)"""
        T, P = ids.shape[1], self.positions.num_embeddings
        if T > P:
            raise ValueError(f"{T} tokens, but only {P} positions")
        x = self.tokens(ids) + self.positions(torch.arange(T))
        stream = self.stack(x, causal_mask(T))
        return stream @ self.tokens.weight.T


def continue_text(model: nn.Module, ids: Tensor, n_new: int, context: int) -> Tensor:
    """(B, T) -> (B, T + n_new): append the likeliest next token, n_new times."""
    for _ in range(n_new):
        with torch.no_grad():
            logits = model(ids[:, -context:])
        likeliest = logits[:, -1].argmax(dim=-1, keepdim=True)
        ids = torch.cat([ids, likeliest], dim=1)
    return ids


def next_token_loss(logits: Tensor, ids: Tensor) -> Tensor:
    """(B, T, V), (B, T) -> (): the mean of -ln p(the token that came next)."""
    log_p = logits[:, :-1].log_softmax(dim=-1)
    came_next = ids[:, 1:, None]
    return -log_p.gather(-1, came_next).mean()


def pruning_mask(importance: Tensor, n_removed: int) -> Tensor:
    """(L, H) -> (L, H): 0 for the n_removed least important heads of the model, 1 for the rest."""
    order = importance.flatten().argsort(stable=True)
    keep = torch.ones(importance.numel(), dtype=importance.dtype)
    keep[order[:n_removed]] = 0
    return keep.reshape(importance.shape)

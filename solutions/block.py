"""The residual stream, and the two branches that write to it."""

from collections.abc import Callable

from torch import Tensor, nn

from solutions.attention import MultiHeadAttention
from solutions.dropout import Dropout
from solutions.mlp import MLP, gelu
from solutions.norms import LayerNorm


def residual_add(stream: Tensor, update: Tensor) -> Tensor:
    """Add a branch's update to the stream, refusing an update of any other shape."""
    if update.shape != stream.shape:
        raise ValueError(f"cannot add {tuple(update.shape)} to a stream of {tuple(stream.shape)}")
    return stream + update


class PreNormBlock(nn.Module):
    """Each branch reads a normalised copy of the stream; the stream itself is only added to."""

    def __init__(
        self,
        norm1: nn.Module,
        attn: nn.Module,
        norm2: nn.Module,
        mlp: nn.Module,
        dropout: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.norm1 = norm1
        self.attn = attn
        self.norm2 = norm2
        self.mlp = mlp
        self.dropout = nn.Identity() if dropout is None else dropout

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """(B, T, C) -> (B, T, C)"""
        u = residual_add(x, self.dropout(self.attn(self.norm1(x), mask)))
        return residual_add(u, self.dropout(self.mlp(self.norm2(u))))


class PostNormBlock(nn.Module):
    """Each branch reads the stream as it is; the stream is normalised after each addition."""

    def __init__(
        self,
        norm1: nn.Module,
        attn: nn.Module,
        norm2: nn.Module,
        mlp: nn.Module,
        dropout: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.norm1 = norm1
        self.attn = attn
        self.norm2 = norm2
        self.mlp = mlp
        self.dropout = nn.Identity() if dropout is None else dropout

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """(B, T, C) -> (B, T, C)"""
        u = self.norm1(residual_add(x, self.dropout(self.attn(x, mask))))
        return self.norm2(residual_add(u, self.dropout(self.mlp(u))))


def build_block(
    d_model: int, n_heads: int, norm_first: bool = True, p_drop: float = 0.0
) -> nn.Module:
    """A standard block, in either order, from the parts of this course."""
    block = PreNormBlock if norm_first else PostNormBlock
    return block(
        norm1=LayerNorm(d_model),
        attn=MultiHeadAttention(d_model, n_heads),
        norm2=LayerNorm(d_model),
        mlp=MLP(d_model, 4 * d_model, gelu),
        dropout=Dropout(p_drop),
    )


class Stack(nn.Module):
    """n_layers blocks, each with weights of its own, applied one after another."""

    def __init__(
        self,
        make_block: Callable[[], nn.Module],
        n_layers: int,
        final_norm: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.blocks = nn.ModuleList([make_block() for _ in range(n_layers)])
        self.final_norm = nn.Identity() if final_norm is None else final_norm

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """(B, T, C) -> (B, T, C)"""
        for block in self.blocks:
            x = block(x, mask)
        return self.final_norm(x)

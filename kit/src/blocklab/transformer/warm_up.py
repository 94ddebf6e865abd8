"""What the sandbox runs before any answer: whatever torch does slowly the first time."""

import torch

from blocklab.content.catalog import built_in
from blocklab.notebook.programs import Program, Step
from blocklab.running import adapters  # noqa: F401
from blocklab.transformer import props, scripts  # noqa: F401
from blocklab.trials import Draw, Trial, build, itself, part, script

ANSWER = """\
def make(norm):
    mlp = MLP(4, 8, lambda x: gelu(x).var(-1, keepdim=True).sqrt() * x.erf().tanh().exp().sigmoid())
    return PreNormBlock(norm, MultiHeadAttention(4, 2), LayerNorm(4), mlp, Dropout(0.1))
"""
GIVEN = ("MLP", "gelu", "PreNormBlock", "MultiHeadAttention", "LayerNorm", "Dropout")


def rehearsal() -> tuple[Program, list[Trial]]:
    x, mask = Draw(0).normal(2, 3, 4), Draw(0).mask(3, 3)
    torch.testing.assert_close(x, x, msg=repr(x))  # as students do; each imports much
    step = Step("a cell", 1, ANSWER, ("make",), needed=True)
    program = Program("make", (step,), GIVEN, ("silu",), built_in()["06-block"].setting)
    block = build(norm=part(props.norm, 4, 0)).loaded(0)
    calls = [block.call(x=y, mask=mask).with_gradients() for y in (x, x.double())]
    return program, [*calls, block, script(itself)]

"""Known mistakes in 01-norms."""

from autograde.mistakes import Mistake

MISTAKES = [
    Mistake(
        "layer_norm",
        "unbiased_variance",
        "Your variance divides by n-1. For [1, -1] you return ±0.707; LayerNorm gives ±1. "
        "torch's var and std do that unless they are told otherwise.",
        {"centred.square().mean(dim=-1, keepdim=True)": "x.var(dim=-1, keepdim=True)"},
        common=True,
    ),
    Mistake(
        "layer_norm",
        "eps_outside_root",
        "You add eps to the standard deviation, outside the square root. It belongs inside, with "
        "the variance. The two differ most on tokens whose features are nearly equal.",
        {"torch.sqrt(variance + self.eps)": "(torch.sqrt(variance) + self.eps)"},
        common=True,
    ),
]

"""The student's side of blocklab: `check`, `predict`, `use_my_parts` and `when_ready`."""

# Each of these imports torch only when called, so pytest and the command line start fast.
from blocklab.lesson import check, predict, use_my_parts, when_ready

__all__ = ["check", "predict", "use_my_parts", "when_ready"]

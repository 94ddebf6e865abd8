"""The student's side of blocklab: `check`, `predict` and `when_ready`."""

# Each of these imports torch only when called, so pytest and the command line start fast.
from blocklab.lesson import check, predict, when_ready

__all__ = ["check", "predict", "when_ready"]

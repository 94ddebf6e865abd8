"""The seven places in a block where a tensor can be inspected, and a diagram of them."""

from collections.abc import Iterable
from html import escape

BOUNDARIES = ("input", "norm1", "attention_update", "residual1", "norm2", "mlp_update", "output")
# A post-norm block meets them in another order, and its second norm is its output.
POST_NORM = ("input", "attention_update", "residual1", "norm1", "mlp_update", "output")

_LOOKS = {"✓": ("#e3f4ec", "#0b5d3b"), "✗": ("#fde7df", "#a22c00"), "·": ("#eeeeee", "#555555")}


def earliest(exercise_id: str, broken: Iterable[str | None]) -> str | None:
    order = (*POST_NORM, *BOUNDARIES) if exercise_id == "post_norm_block" else BOUNDARIES
    return min(filter(None, broken), key=order.index, default=None)


def _marks(exercise_id: str, broken: str) -> list[tuple[str, str]]:
    order = POST_NORM if exercise_id == "post_norm_block" and broken in POST_NORM else BOUNDARIES
    at = order.index(broken)
    return [("✓" if n < at else "✗" if n == at else "·", name) for n, name in enumerate(order)]


def diagram_text(exercise_id: str, broken: str) -> str:
    return " → ".join(f"{mark} {name}" for mark, name in _marks(exercise_id, broken))


def diagram_html(exercise_id: str, broken: str) -> str:
    """Self-contained HTML: sound boundaries, then the first broken one, then those not reached."""
    boxes = [
        f'<span style="background:{_LOOKS[mark][0]};color:{_LOOKS[mark][1]};padding:2px 8px;'
        f'border-radius:4px;white-space:nowrap">{mark} {name}</span>'
        for mark, name in _marks(exercise_id, broken)
    ]
    label = escape(f"The first boundary that goes wrong is {broken}")
    style = "font:13px/2.1 ui-monospace,monospace;margin:6px 0"
    return f'<div role="img" aria-label="{label}" style="{style}">{" → ".join(boxes)}</div>'

"""The look that every figure shares, and its alt text."""

import base64
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

import matplotlib.pyplot as plt
from cycler import cycler
from matplotlib.figure import Figure

from blocklab.student.waiting import when_ready

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7"
GREY = "#777777"
UNDESCRIBED = "A figure with no description"

STYLE: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "figure.dpi": 100,
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE]),
    "legend.frameon": False,
}


@contextmanager
def picture(alt: str = "") -> Iterator[None]:
    """Draw in the course's style and show the figure, or wait for an unwritten answer.

    `alt` says what the figure shows, to someone who cannot see it. Without it, the figure's
    titles stand in. It works as a decorator, `@picture("...")`, too.

        with picture("The running median settles near 3."):
            plt.plot([median(values[:n]) for n in range(1, 50)])
    """
    already_open = set(plt.get_fignums())
    try:
        with when_ready(), plt.rc_context(STYLE):
            yield
            _show([plt.figure(n) for n in plt.get_fignums() if n not in already_open], alt)
    finally:
        for number in set(plt.get_fignums()) - already_open:
            plt.close(number)


def described(figure: Figure, alt: str) -> dict[str, str]:
    """A figure in the forms that `display(..., raw=True)` takes, each with its alt text.

    JupyterLab puts no alt text on an image/png output, whatever the metadata says, so the image
    also goes as HTML. The bare PNG is for viewers that show no HTML, such as Formgrader.
    """
    file = io.BytesIO()
    figure.savefig(file, format="png", bbox_inches="tight")
    png = base64.b64encode(file.getvalue()).decode()
    alt = " ".join(alt.split()) or _titles(figure)
    html = f'<img alt="{escape(alt)}" style="max-width:100%" src="data:image/png;base64,{png}">'
    return {"text/html": html, "image/png": png, "text/plain": alt}


def widget_view(widget: Any) -> dict[str, Any]:
    """A widget in the form that `display(..., raw=True)` takes, which ipywidgets 7 cannot give."""
    view = {"model_id": widget.model_id, "version_major": 2, "version_minor": 0}
    return {"application/vnd.jupyter.widget-view+json": view}


def _show(figures: list[Figure], alt: str) -> None:
    if os.environ.get("NBGRADER_VALIDATING"):  # nobody would see them
        return
    ipython = sys.modules.get("IPython")
    if not hasattr(ipython and ipython.get_ipython(), "kernel"):
        plt.show()
        return
    from IPython.display import display

    for figure in figures:
        display(described(figure, alt), raw=True)


def _titles(figure: Figure) -> str:
    titles = [figure.get_suptitle(), *(ax.get_title() or ax.get_ylabel() for ax in figure.axes)]
    return "; ".join(filter(None, [UNDESCRIBED, *titles]))

"""A Result, printed for a person."""

import re

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from autograde.result import Result
from blocklab.boundaries import diagram_text

_COLOURS = {"passed": "green", "missing": "yellow"}


def print_result(result: Result) -> None:
    console = Console(highlight=False)
    outcome = result.status if result.score is None else f"{result.score:g} / {result.max_score:g}"
    console.print(_text(f"{result.file}: {outcome}", "bold"), soft_wrap=True)
    for notice in result.notices:
        console.print(_text(f"  {notice}"), soft_wrap=True)
    for name, exercise in result.exercises.items():
        line = f"  {name:<24}{exercise.score:>5g} / {exercise.max_score:<3g} {exercise.status}"
        line += f": {exercise.mistake}" if exercise.mistake else ""
        console.print(_text(line, _COLOURS.get(exercise.status, "red")), soft_wrap=True)
        diagram = diagram_text(name, exercise.boundary) if exercise.boundary else ""
        if detail := f"{exercise.message}\n{diagram}".strip():
            console.print(Padding(_text(detail), (0, 0, 0, 6), expand=False))


def _text(text: str, style: str = "") -> Text:
    """A student's words may hold markup or terminal codes; here they stay text."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text), style)

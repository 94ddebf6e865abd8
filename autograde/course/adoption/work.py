"""One submission that nbgrader graded, as an attempt's files and a Result."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.utils import parse_utc

from autograde.course import inbox, store
from autograde.grading.plain import NOT_HANDED_IN
from autograde.grading.plain_repair import NOT_FOUND, Repaired, repair
from autograde.grading.result import ExerciseResult, Result
from autograde.materials.outline import Notebook, Outline, RawCell, is_locked, tagged, tags, text_of
from blocklab.content.files import decode
from blocklab.errors import BlocklabError
from blocklab.notebook.files import Unreadable

NOTICE = "These scores are nbgrader's, from before the course moved to blocklab."
UNFINISHED = "unfinished"  # in place of a version, so that the next `autograde` grades it


@dataclass(frozen=True)
class Work:
    files: dict[str, bytes]
    ran: dict[str, Notebook]  # from autograded/, with their outputs
    is_in_submitted: bool  # or else that folder holds other work, or none
    submitted_at: datetime | None  # the time of whatever it holds


def find_work(root: Path, outline: Outline, student: str, graded_at: datetime | None) -> Work:
    """`graded_at` is the time that the gradebook has for it."""
    paths = (root / "autograded" / student / outline.id).glob("*.ipynb")
    ran = _notebooks(outline, {path.name: path.read_bytes() for path in paths})
    time = None
    with suppress(BlocklabError, OSError, ValueError, OverflowError):  # `take_in` will tell why
        files = inbox.read_files(root / "submitted" / student / outline.id)
        time = parse_utc(decode(files.get(store.TIMESTAMP, b"")).strip() or None)
        now, then = _answers(outline, _notebooks(outline, files)), _answers(outline, ran)
        if time in (None, graded_at) and all(now[key] == then[key] for key in now.keys() & then):
            return Work(store.checked(files), ran, True, time)
    files = {f"{name}.ipynb": _as_handed_in(outline, name, nb) for name, nb in ran.items()}
    return Work(files, ran, False, time)


def _notebooks(outline: Outline, files: dict[str, bytes]) -> dict[str, Notebook]:
    """Those of the assignment's that are there, and whole."""
    found = {}
    for name in outline.notebooks:
        with suppress(KeyError, ValueError, TypeError, AttributeError):
            notebook = json.loads(files[f"{name}.ipynb"])
            tagged(notebook)
            found[name] = nbformat.v4.to_notebook_json(notebook)  # each text in one string
    return found


def _answers(outline: Outline, notebooks: dict[str, Notebook]) -> dict[str, str]:
    return {
        outline.key(name, grade_id): text_of(cell)
        for name, notebook in notebooks.items()
        for grade_id, cell in tagged(notebook).items()
        if tags(tagged(outline.notebooks[name]).get(grade_id, cell)).get("solution")
    }


def _as_handed_in(outline: Outline, name: str, notebook: Notebook) -> bytes:
    """Without the hidden tests and their outputs, since a student may fetch their own attempt."""
    cells = []
    for cell in notebook["cells"]:
        unrun: RawCell = (
            {"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {}
        )
        stub = outline.stubs.get((name, tags(cell).get("grade_id", "")), {"source": ""})
        cells.append({**cell, **unrun, "source": text_of(stub if is_locked(cell) else cell)})
    return json.dumps({**notebook, "cells": cells}).encode()


def result_of(outline: Outline, work: Work, grades: list[Any]) -> Result:
    """`grades` are the submission's rows in the gradebook."""
    repaired = Repaired()
    with suppress(Unreadable):
        repaired = repair(outline, work.files)
    notebooks = repaired.notebooks | work.ran
    answers = _answers(outline, notebooks)
    exercises, responses, version = {}, {}, outline.version
    for grade in grades:
        key, score = outline.key(grade.notebook, grade.cell), grade.auto_score
        cell = tagged(outline.notebooks.get(grade.notebook, {"cells": []})).get(grade.cell)
        if cell is None:
            continue
        if key in outline.manual and not tags(cell).get("task"):
            # nbgrader scores a written answer only when there is none.
            text = answers.get(key, "")
            is_answer = outline.is_answer(grade.notebook, grade.cell, text)
            responses[key] = "" if score is not None else text if is_answer else NOT_FOUND
        elif score is not None:
            worth = (outline.points | outline.manual)[key]
            is_missing = bool(notebooks) and grade.notebook not in notebooks
            exercises[key] = _exercise(score, worth, is_missing)
        elif key in outline.points and grade.manual_score is None:
            version = UNFINISHED
    return Result(
        ", ".join(repaired.files),
        outline.id,
        "graded",
        sum(outline.points.values()),
        [NOTICE],
        exercises,
        responses,
        suite_version=version,
        sandboxed=False,
        notebooks=notebooks,
    )


def _exercise(score: float, worth: float, is_missing: bool) -> ExerciseResult:
    if is_missing and not score:
        return ExerciseResult("missing", score, worth, message=NOT_HANDED_IN)
    return ExerciseResult("passed" if score >= worth else "failed", score, worth)

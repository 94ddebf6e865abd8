"""An assignment as this course sets it: its notebooks, its exercises, and what each cell earns."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from autograde.materials.exams import Exam
from blocklab.content.manifest import Manifest
from blocklab.errors import BlocklabError
from blocklab.notebook.editions import Print, earlier_editions, prints

RawCell = dict[str, Any]  # as it stands in a notebook's JSON
Notebook = dict[str, Any]
CHECK_SUFFIX = "_check"  # the grade cell of exercise x has the grade_id x_check


@dataclass(frozen=True)
class Outline:
    id: str
    title: str
    assignment: Manifest | None  # None for a plain nbgrader assignment; see `manifest`
    notebooks: dict[str, Notebook]  # from source/, by name without .ipynb
    stubs: dict[tuple[str, str], RawCell]  # the cells of release/, by notebook and grade_id
    points: dict[str, float]  # autograded, by exercise
    manual: dict[str, float]  # marked by a person
    digest: str  # of both copies of the notebooks
    folder: Path = Path()  # in source/
    version: str = ""  # changes when a grade could; rewording a lesson leaves it alone
    exam: Exam | None = None  # its notebook is then some paper, for the cells that all have

    @property
    def is_plain(self) -> bool:
        """Whether this is an ordinary nbgrader assignment, graded by its own assert cells."""
        return self.assignment is None

    @property
    def manifest(self) -> Manifest:
        """With only the exercises that the lesson has a check cell for, in the lesson's order."""
        if self.assignment is None:
            raise BlocklabError(f"{self.id} is a plain nbgrader assignment.")
        return self.assignment

    @property
    def path(self) -> Path:
        """Of the lesson, which is the one notebook of an assignment that is not plain."""
        return self.folder / self.manifest.notebook

    @property
    def notebook(self) -> Notebook:
        return self.notebooks[self.path.stem]

    @property
    def max_score(self) -> float:
        return sum(self.points.values()) + sum(self.manual.values())

    @cached_property
    def cell_ids(self) -> dict[str, list[str]]:
        """The grade_ids in each notebook."""
        return {name: list(tagged(notebook)) for name, notebook in self.notebooks.items()}

    @cached_property
    def editions(self) -> list[list[Print]]:
        """Of the lesson's cells: the earlier releases, this one, and the source."""
        cells = self.notebook["cells"]
        released = [self.stubs.get((self.path.stem, tags(c).get("grade_id", "")), c) for c in cells]
        earlier = [edition.cells for edition in earlier_editions(self.notebook)]
        return [*earlier, prints({"cells": released}), prints(self.notebook)]

    def key(self, notebook: str, grade_id: str) -> str:
        """What a cell is called in `points`, `manual` and a Result."""
        if self.is_plain:
            return grade_id if len(self.notebooks) == 1 else f"{notebook}/{grade_id}"
        exercise = grade_id.removesuffix(CHECK_SUFFIX)
        return exercise if exercise in self.points else grade_id

    def is_answer(self, notebook: str, grade_id: str, text: str) -> bool:
        """Whether the student wrote something in a cell that a person marks."""
        stub = self.stubs.get((notebook, grade_id))
        return text.strip() not in ("", text_of(stub).strip() if stub else "")

    def boundaries(self, key: str) -> tuple[str, ...]:
        """Those at which a result can say that this exercise first goes wrong."""
        exercises = () if self.is_plain else self.manifest.exercises
        return next((exercise.boundaries for exercise in exercises if exercise.id == key), ())


def tags(cell: RawCell) -> dict[str, Any]:
    return cell["metadata"].get("nbgrader", {})


def text_of(cell: RawCell) -> str:
    return "".join(cell["source"])


def is_manual(cell: RawCell) -> bool:
    tag = tags(cell)
    written = tag.get("solution") or cell["cell_type"] != "code"
    return bool(tag.get("task") or tag.get("grade") and written)


def is_locked(cell: RawCell) -> bool:
    tag = tags(cell)
    return not tag.get("solution") and bool(tag.get("grade") or tag.get("locked"))


def tagged(notebook: Notebook) -> dict[str, RawCell]:
    """The cells that nbgrader keeps track of, by grade_id."""
    kinds = ("grade", "solution", "task", "locked")
    cells = [cell for cell in notebook["cells"] if any(map(tags(cell).get, kinds))]
    return {tags(cell)["grade_id"]: cell for cell in cells}


def worth(notebook: Notebook) -> dict[str, float]:
    """The points of each cell that has any, by grade_id."""
    cells = {grade_id: tags(cell) for grade_id, cell in tagged(notebook).items()}
    return {
        name: float(t["points"]) for name, t in cells.items() if t.get("grade") or t.get("task")
    }


def parse_notebook(path: Path, content: bytes) -> Notebook:
    try:
        notebook = json.loads(content)
        worth(notebook)
    except (ValueError, KeyError, TypeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise BlocklabError(f"{path} is not a sound nbgrader notebook: {cause}") from None
    return notebook

"""An assignment as the gradebook sees it: its notebooks, and which cells earn points."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from autograde.materials import CHECK_SUFFIX, Materials
from blocklab.catalog import Assignment
from blocklab.errors import BlocklabError

Cell = dict[str, Any]
Notebook = dict[str, Any]


@dataclass(frozen=True)
class Outline:
    id: str
    title: str
    assignment: Assignment | None  # None for a plain nbgrader assignment
    notebooks: dict[str, Notebook]  # from source/, by name without .ipynb
    stubs: dict[tuple[str, str], Cell]  # the cells of release/, by notebook and grade_id
    points: dict[str, float]  # autograded, by exercise
    manual: dict[str, float]  # marked by a person
    digest: str  # of both copies of the notebooks

    @property
    def max_score(self) -> float:
        return sum(self.points.values()) + sum(self.manual.values())

    @cached_property
    def cell_ids(self) -> dict[str, list[str]]:
        """The grade_ids in each notebook."""
        return {name: list(tagged(notebook)) for name, notebook in self.notebooks.items()}

    def key(self, notebook: str, grade_id: str) -> str:
        """What a cell is called in `points`, `manual` and a Result."""
        if self.assignment:
            exercise = grade_id.removesuffix(CHECK_SUFFIX)
            return exercise if exercise in self.points else grade_id
        return grade_id if len(self.notebooks) == 1 else f"{notebook}/{grade_id}"

    def is_answer(self, notebook: str, grade_id: str, text: str) -> bool:
        """Whether the student wrote something in a cell that a person marks."""
        stub = self.stubs.get((notebook, grade_id))
        return text.strip() not in ("", text_of(stub).strip() if stub else "")


def tags(cell: Cell) -> dict[str, Any]:
    return cell["metadata"].get("nbgrader", {})


def text_of(cell: Cell) -> str:
    return "".join(cell["source"])


def is_manual(cell: Cell) -> bool:
    tag = tags(cell)
    written = tag.get("solution") or cell["cell_type"] != "code"
    return bool(tag.get("task") or tag.get("grade") and written)


def tagged(notebook: Notebook) -> dict[str, Cell]:
    """The cells that nbgrader keeps track of, by grade_id."""
    kinds = ("grade", "solution", "task", "locked")
    cells = [cell for cell in notebook["cells"] if any(map(tags(cell).get, kinds))]
    return {tags(cell)["grade_id"]: cell for cell in cells}


def read_outline(materials: Materials, assignment_id: str) -> Outline:
    lesson = None if materials.is_plain(assignment_id) else materials.lesson(assignment_id)
    folder = materials.source / assignment_id
    paths = [lesson.path] if lesson else sorted(folder.glob("[!.]*.ipynb"))
    notebooks = {path.stem: _read(path) for path in paths}
    release = materials.source.with_name("release") / assignment_id
    stubs = {
        (path.stem, grade_id): cell
        for path in paths
        if (release / path.name).exists()
        for grade_id, cell in tagged(_read(release / path.name)).items()
    }
    digest = hashlib.sha256(json.dumps([notebooks, list(stubs.values())]).encode()).hexdigest()
    if lesson:
        title, assignment = lesson.assignment.title, lesson.assignment
        points, manual = lesson.points, lesson.manual
        return Outline(assignment_id, title, assignment, notebooks, stubs, points, manual, digest)
    outline = Outline(assignment_id, assignment_id, None, notebooks, stubs, {}, {}, digest)
    for name, notebook in notebooks.items():
        for grade_id, cell in tagged(notebook).items():
            if tags(cell).get("grade") or tags(cell).get("task"):
                worth = outline.manual if is_manual(cell) else outline.points
                worth[outline.key(name, grade_id)] = float(tags(cell)["points"])
    return outline


def _read(path: Path) -> Notebook:
    try:
        notebook = json.loads(path.read_bytes())
        for cell in tagged(notebook).values():
            if tags(cell).get("grade") or tags(cell).get("task"):
                float(tags(cell)["points"])
    except (ValueError, KeyError, TypeError) as error:
        raise BlocklabError(f"{path} is not a sound nbgrader notebook: {error}") from None
    return notebook

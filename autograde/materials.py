"""Where a course's lessons, references, hidden tests and mistakes are. Needs no torch.

A course folder holds its own `source/`. For the rest it uses the installed files, except where it
has one of the same name in its own `suite/`, `solutions/` or `mistakes/`.
"""

import hashlib
import json
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import solutions
from blocklab import catalog
from blocklab.catalog import Assignment, Exercise
from blocklab.errors import BlocklabError

PACKAGE = Path(__file__).parent
# A wheel carries source/, release/ and kit/ in the package; a checkout has them beside it.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
INSTALLED = {
    "suite": PACKAGE / "suite",
    "mistakes": PACKAGE / "mistakes",
    "solutions": Path(solutions.__file__).parent,
}
CHECK_SUFFIX = "_check"  # the grade cell of exercise x has the grade_id x_check


@dataclass(frozen=True)
class Lesson:
    """An assignment as this course's source notebook sets it."""

    assignment: Assignment  # with only the exercises that the notebook has a grade cell for
    path: Path
    notebook: dict[str, Any]
    points: dict[str, float]  # by exercise
    manual: dict[str, float]  # by the grade_id of each cell that a person marks
    version: str  # changes when a grade could; rewording the lesson leaves it alone


class Materials:
    def __init__(self, course: Path | None = None) -> None:
        self.course = course
        self.source = (course or BUNDLED) / "source"

    def assignments(self) -> list[str]:
        return sorted({path.parent.name for path in self.source.glob("[!.]*/*.ipynb")})

    def require(self, assignment_id: str) -> None:
        if assignment_id not in (known := self.assignments()):
            raise BlocklabError(
                f"There is no assignment called {assignment_id!r}. Choose from {', '.join(known)}."
            )

    def is_plain(self, assignment_id: str) -> bool:
        """Whether this is an ordinary nbgrader assignment, graded by its own assert cells."""
        self.require(assignment_id)
        known = catalog.built_in().get(assignment_id)
        return known is None or not (self.source / assignment_id / known.notebook).exists()

    def lesson(self, assignment_id: str) -> Lesson:
        if self.is_plain(assignment_id):
            raise BlocklabError(f"{assignment_id} is a plain nbgrader assignment.")
        folder = self.source / assignment_id
        assignment = catalog.with_added(catalog.built_in()[assignment_id], folder)
        path = folder / assignment.notebook
        try:
            notebook = json.loads(path.read_text("utf-8-sig"))
            tags = [cell["metadata"].get("nbgrader", {}) for cell in notebook["cells"]]
            graded = [tag for tag in tags if tag.get("grade") or tag.get("task")]
            worth = {tag["grade_id"]: float(tag["points"]) for tag in graded}
        except (ValueError, KeyError) as error:
            raise BlocklabError(f"{path} is not a sound nbgrader notebook: {error}") from None
        exercises = tuple(e for e in assignment.exercises if e.id + CHECK_SUFFIX in worth)
        points = {e.id: worth.pop(e.id + CHECK_SUFFIX) for e in exercises}
        assignment = replace(assignment, exercises=exercises)
        return Lesson(assignment, path, notebook, points, worth, self._version(assignment, points))

    def version(self, assignment_id: str) -> str:
        """Changes when a grade could. For a plain assignment, that is with any of its files."""
        if not self.is_plain(assignment_id):
            return self.lesson(assignment_id).version
        files = sorted(self.source_files(assignment_id).items())
        hashes = [(name, hashlib.sha256(content).hexdigest()) for name, content in files]
        return hashlib.sha256(repr(hashes).encode()).hexdigest()[:12]

    def source_files(self, assignment_id: str) -> dict[str, bytes]:
        """What is in an assignment's source folder, by relative path."""
        folder = self.source / assignment_id
        paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
        litter = {".ipynb_checkpoints", "__pycache__"}
        return {str(p): (folder / p).read_bytes() for p in paths if litter.isdisjoint(p.parts)}

    def lessons(self) -> list[Lesson]:
        return [self.lesson(name) for name in self.assignments() if not self.is_plain(name)]

    def exercise(self, exercise_id: str) -> Exercise:
        for lesson in self.lessons():
            if exercise_id in lesson.points:
                return lesson.assignment.exercise(exercise_id)
        raise BlocklabError(f"There is no exercise called {exercise_id!r}.")

    def file(self, kind: str, topic: str) -> Path:
        """A topic's file of one kind: "suite", "solutions" or "mistakes"."""
        name = f"test_{topic}.py" if kind == "suite" else f"{topic}.py"
        if self.course and (own := self.course / kind / name).exists():
            return own
        return INSTALLED[kind] / name

    def has_own(self, topic: str) -> bool:
        return any(self.file(kind, topic).parent != folder for kind, folder in INSTALLED.items())

    def keys_file(self, topic: str) -> Path:
        """The keys to a topic's questions, which belong to the hidden suite."""
        if self.course and (own := self.course / "suite" / "keys" / f"{topic}.toml").exists():
            return own
        return INSTALLED["suite"] / "keys" / f"{topic}.toml"

    def _version(self, assignment: Assignment, points: dict[str, float]) -> str:
        files = set()
        for exercise in assignment.exercises:
            if exercise.questions:
                files.add(self.keys_file(exercise.topic))
            else:
                files |= {self.file(kind, exercise.topic) for kind in ("suite", "solutions")}
        rules = [(exercise.name, exercise.banned) for exercise in assignment.exercises]
        digest = hashlib.sha256(repr((version("blocklab"), rules, points)).encode())
        for content in sorted(path.read_bytes() for path in files if path.exists()):
            digest.update(content)
        return digest.hexdigest()[:12]

"""Which assignments and exercises exist. Reading this needs no torch.

The course's own are described in `assignments/`. An exercise that an instructor adds travels in
its assignment's folder, as `<id>.exercise.toml` beside `<id>_checks.py` and `<id>_recorded.json`.
"""

import tomllib
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from blocklab.errors import BlocklabError

KIT = Path(__file__).parent
ADDED = ".exercise.toml"


@dataclass(frozen=True)
class Exercise:
    id: str
    name: str  # what the student defines
    topic: str  # names its files: checks, reference, hidden tests and mistakes
    banned: tuple[str, ...] = ()  # words in the names of built-ins
    questions: tuple[str, ...] = ()  # the variables of an answer sheet; empty for code
    folder: Path | None = None  # where an added exercise's public files are

    @property
    def names(self) -> tuple[str, ...]:
        return self.questions or (self.name,)

    @property
    def checks_file(self) -> Path:
        if self.folder:
            return self.folder / f"{self.id}_checks.py"
        return KIT / "checks" / f"{self.topic}.py"

    @property
    def recording_file(self) -> Path:
        if self.folder:
            return self.folder / f"{self.id}_recorded.json"
        return KIT / "recorded" / f"{self.id}.json"


@dataclass(frozen=True)
class Assignment:
    id: str
    title: str
    topic: str  # the notebook is <topic>.ipynb
    exercises: tuple[Exercise, ...]
    given: tuple[str, ...] = ()  # stand-ins that the setup cell brings into scope

    @property
    def notebook(self) -> str:
        return f"{self.topic}.ipynb"

    def exercise(self, exercise_id: str) -> Exercise:
        for exercise in self.exercises:
            if exercise.id == exercise_id:
                return exercise
        raise BlocklabError(f"{self.id} has no exercise called {exercise_id!r}.")

    def before(self, exercise: Exercise) -> tuple[Exercise, ...]:
        """The coding exercises that this one may build on."""
        earlier = self.exercises[: self.exercises.index(exercise)]
        return tuple(other for other in earlier if not other.questions)

    def given_to(self, exercise: Exercise) -> tuple[str, ...]:
        """The names that are in scope for an exercise, as stand-ins if need be."""
        return (*self.given, *(other.name for other in self.before(exercise)))


@cache
def built_in() -> dict[str, Assignment]:
    return {path.stem: _read(path) for path in sorted(KIT.glob("assignments/*.toml"))}


def with_added(assignment: Assignment, folder: Path) -> Assignment:
    """The assignment, followed by the exercises that an instructor added in its folder."""
    added = []
    for path in sorted(folder.glob(f"*{ADDED}")):
        exercise_id = path.name.removesuffix(ADDED)
        try:
            entry = tomllib.loads(path.read_text("utf-8-sig"))
            name, banned = entry["name"], tuple(entry.get("banned", ()))
        except (ValueError, KeyError) as error:
            raise BlocklabError(f'{path} needs a line like name = "my_function": {error}') from None
        added.append(Exercise(exercise_id, name, exercise_id, banned, folder=folder))
    return replace(assignment, exercises=(*assignment.exercises, *added))


def _read(path: Path) -> Assignment:
    data = tomllib.loads(path.read_text("utf-8"))
    topic = data["topic"]
    exercises = [
        Exercise(exercise_id, entry["name"], topic, tuple(entry.get("banned", ())))
        for exercise_id, entry in data["exercises"].items()
    ]
    if questions := tuple(f"q{n + 1}" for n in range(data.get("questions", 0))):
        exercises.append(Exercise(f"{topic}_questions", "questions", topic, questions=questions))
    given = tuple(data.get("given", ()))
    return Assignment(path.stem, data["title"], topic, tuple(exercises), given)

"""The outcome of grading one submission. Every report is made from it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from blocklab.notebook.programs import Status

FileStatus = Literal["graded", "unreadable", "grader_error"]
Choices = dict[str, list[Any]]  # by question: the reply, and the share of its sheet that it earned


@dataclass(frozen=True)
class CheckResult:
    title: str  # the rule, in the words of the exercise's text
    passed: bool


@dataclass(frozen=True)
class ExerciseResult:
    status: Status
    score: float
    max_score: float
    mistake: str | None = None
    boundary: str | None = None
    message: str = ""  # plain text; may hold the student's own words, so escape it
    checks: list[CheckResult] = field(default_factory=list)
    source: str = ""  # the student's code that was graded
    doubt: str = ""  # about where the answer came from; it costs nothing, and is for staff alone
    choices: Choices = field(default_factory=dict)
    basis: str = field(default="", compare=False)  # a digest of all that it depends on, if known


@dataclass(frozen=True)
class Result:
    file: str
    assignment: str
    status: FileStatus
    max_score: float = 0.0  # of the autograded exercises; manual marks live in the gradebook
    notices: list[str] = field(default_factory=list)
    exercises: dict[str, ExerciseResult] = field(default_factory=dict)
    responses: dict[str, str] = field(default_factory=dict)  # manual cell -> the student's text
    suite_version: str = ""
    sandboxed: bool = True
    notebooks: dict[str, Any] = field(default_factory=dict)  # a plain assignment's, as they ran

    @property
    def score(self) -> float | None:
        """None, never zero, for a file that was not graded."""
        if self.status != "graded":
            return None
        return round(sum(exercise.score for exercise in self.exercises.values()), 2)

    def public(self) -> dict[str, Any]:
        """The line that `blocklab grade --json` prints."""
        data = asdict(self)
        del data["responses"], data["notebooks"]
        for exercise in data["exercises"].values():
            del exercise["source"], exercise["choices"], exercise["basis"]
            if not exercise["doubt"]:
                del exercise["doubt"]
        head = {key: data.pop(key) for key in ("file", "assignment", "status")}
        return {**head, "score": self.score, **data}

    def to_json(self) -> str:
        return json.dumps(self, default=vars)

    @classmethod
    def from_json(cls, text: str) -> Self:
        data = json.loads(text)
        for exercise_id, exercise in data["exercises"].items():
            exercise["checks"] = [CheckResult(**check) for check in exercise["checks"]]
            data["exercises"][exercise_id] = ExerciseResult(**exercise)
        return cls(**data)

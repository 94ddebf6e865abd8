"""A student's own parts, read from their earlier notebooks, to take the stand-ins' place."""

import io
import re
from collections.abc import Collection
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch

from blocklab import catalog, standins
from blocklab.catalog import Assignment, Exercise
from blocklab.lesson import SWAPPED
from blocklab.loading import load
from blocklab.notebook.answers import Answers
from blocklab.notebook.programs import Program, judge_answer
from blocklab.notebook.submission import Unreadable, read_submission
from blocklab.visible import check_program


@dataclass
class Parts:
    own: dict[str, Any] = field(default_factory=dict)  # by name
    lacking: dict[str, str] = field(default_factory=dict)  # by name: why it is not their own
    built_on: dict[str, set[str]] = field(default_factory=dict)


class _Tried(NamedTuple):
    status: str
    score: float
    message: str
    program: Program


def swap(namespace: dict[str, Any], course: Path) -> str:
    """Replace the stand-ins in a notebook's scope, and say what happened."""
    earlier = namespace.get(SWAPPED, {})
    names = [
        name
        for name in standins.__all__
        if name in namespace
        and any(namespace[name] is part for part in (getattr(standins, name), earlier.get(name)))
    ]
    if not names:
        return "There are no stand-ins to replace. Run the setup cell first."
    parts = read_parts(names, course)
    namespace[SWAPPED] = {name: parts.own[name] for name in names if name in parts.own}
    namespace.update({name: getattr(standins, name) for name in names} | namespace[SWAPPED])
    return _account(names, parts)


def my_part(name: str, course: str | Path = "..") -> Any:
    """The student's own definition of a part that has no stand-in, or None."""
    parts = read_parts([name], Path(course))
    if name in parts.lacking:
        print(f"Going on without your {name} ({parts.lacking[name]}).")
    return parts.own.get(name)


def read_parts(names: Collection[str], course: Path) -> Parts:
    """From the assignments' folders in `course`, as far as the last that defines one of these."""
    assignments = list(catalog.built_in().values())
    while assignments and not any(e.name in names for e in assignments[-1].exercises):
        assignments.pop()
    parts = Parts()
    # Whatever the student's cells print or draw at random stays out of this notebook.
    with redirect_stdout(io.StringIO()), torch.random.fork_rng(devices=[]):
        for assignment in assignments:
            wanted = [
                e for e in assignment.exercises if e.name in names or e.name in standins.__all__
            ]
            try:
                answers = _answers(assignment, course / assignment.id)
            except (Unreadable, OSError) as fault:
                parts.lacking |= {exercise.name: str(fault).rstrip(".") for exercise in wanted}
                continue
            for exercise in wanted:
                _take(answers, exercise, parts)
    return parts


def _answers(assignment: Assignment, folder: Path) -> Answers:
    files = {path.name: path.read_bytes() for path in folder.glob("*.ipynb")}
    if not files:
        raise Unreadable(f"there is no notebook in {folder}")
    return read_submission(assignment, files).answers


def _take(answers: Answers, exercise: Exercise, parts: Parts) -> None:
    assignment = answers.assignment
    if not answers.started(exercise):
        parts.lacking[exercise.name] = f"not started in {assignment.id}"
        return
    passed = [other.id for other in assignment.before(exercise) if other.name in parts.own]
    tried = judge_answer(answers, exercise, passed, partial(_try, exercise))
    if tried.status != "passed":
        parts.lacking[exercise.name] = f"not passing the visible checks in {assignment.id}"
        return
    subject, _ = load(tried.program)
    for name, part in parts.own.items():
        if name in standins.__all__ and subject.namespace.get(name) is getattr(standins, name):
            subject.namespace[name] = part
    parts.own[exercise.name] = subject.definition
    needed = " ".join(step.source for step in tried.program.steps if step.needed)
    words = set(re.findall(r"(\w+)\(", needed))
    parts.built_on[exercise.name] = words.intersection(tried.program.given)


def _try(exercise: Exercise, program: Program) -> _Tried:
    report = check_program(exercise, program)
    return _Tried(report.status, report.score, report.message, program)


def _account(names: list[str], parts: Parts) -> str:
    """Of the names in scope, and of the parts that those call."""
    in_use = set(names).union(*(parts.built_on.get(name, ()) for name in names))
    lines = [f"Yours: {', '.join(name for name in parts.own if name in in_use) or 'none yet'}."]
    by_cause: dict[str, list[str]] = {}
    for name, cause in parts.lacking.items():
        if name in in_use:
            by_cause.setdefault(cause, []).append(name)
    lines += [f"Still stand-ins: {', '.join(same)} ({cause})." for cause, same in by_cause.items()]
    return "\n".join(lines if by_cause else [*lines, "No stand-ins are left."])

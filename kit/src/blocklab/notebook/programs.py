"""The code that is run for one exercise: its answer cell, and what that needs from other cells.

Nothing else runs, so a scratch cell or another exercise's fault cannot cost the exercise points.
"""

import builtins
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol, TypeVar

from blocklab.catalog import Exercise
from blocklab.notebook.answers import Answer, Answers, Placed

# In scope even if the setup cell was deleted.
PRELUDE = """
import math
from collections.abc import Callable
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from blocklab import check, predict, use_my_parts, when_ready
"""
_PRELUDE_NAMES = {"math", "Callable", "np", "torch", "F", "Tensor", "nn"}
_LESSON_NAMES = {"check", "predict", "use_my_parts", "when_ready", "plots", "picture", "plt"}


@dataclass(frozen=True)
class Step:
    cell: str  # as the student would call it
    line: int
    source: str
    binds: tuple[str, ...]
    needed: bool  # False for the rest of the answer cell, such as the student's own tests
    error: str = ""  # a syntax error


@dataclass(frozen=True)
class Program:
    name: str  # what it should define
    steps: tuple[Step, ...]
    given: tuple[str, ...] = ()  # in scope as stand-ins, until a step defines them
    banned: tuple[str, ...] = ()


class Judged(Protocol):
    @property
    def status(self) -> str: ...
    @property
    def score(self) -> float: ...


J = TypeVar("J", bound=Judged)


def judge_answer(
    answers: Answers, exercise: Exercise, passed: Collection[str], judge: Callable[[Program], J]
) -> J:
    """Judge a started answer, with stand-ins for the earlier exercises that have not passed.

    If it raises, or leant on a stand-in, the notebook is also tried as written, from the top: it
    may do what only a kernel's order explains. The better outcome counts.
    """
    answer = answers.found[exercise.id]
    selection = _Selection(answers, exercise, passed)
    if answer.definition:
        selection.add_name(exercise.name, answer.definition)
    alone = [other.cell for other in answers.found.values()].count(answer.cell) == 1
    rest = {p for p in answers.code if alone and p.cell is answer.cell}
    outcome = judge(_program(answers, exercise, selection.needed, rest))
    if outcome.status == "error" or (outcome.status == "failed" and selection.replaced):
        above = {p for p in answers.code if _runs_as_written(p, answer, exercise)}
        second = judge(_program(answers, exercise, selection.needed, rest | above))
        return second if second.score > outcome.score else outcome
    return outcome


def reply_program(answers: Answers, exercise: Exercise, question: str) -> Program | None:
    """The code behind a reply that is computed, such as `q1 = 4 * 512**2`."""
    typed = answers.replies[question]
    found = [
        p for p in answers.code if question in p.statement.binds and typed in p.statement.source
    ]
    if not found:
        return None
    reply = Answer(found[-1].cell, found[-1], found[-1].cell.number)
    selection = _Selection(answers, exercise, answers.found, reply)
    selection.add(found[-1])
    program = _program(answers, exercise, selection.needed, set())
    return Program(question, program.steps, program.given)


class _Selection:
    """Follows names from a definition back to the statements that give them their values."""

    def __init__(
        self,
        answers: Answers,
        exercise: Exercise,
        passed: Collection[str],
        answer: Answer | None = None,
    ) -> None:
        self.answers = answers
        self.answer = answer or answers.found[exercise.id]
        self.given = _given(answers, exercise)
        self.definitions = {
            other.name: answers.found[other.id].definition
            for other in answers.assignment.exercises
            if other.id in answers.found
        }
        self.trusted = {e.name for e in answers.assignment.exercises if e.id in passed}
        self.needed: set[Placed] = set()
        self.replaced = False  # whether a stand-in took the place of something the student wrote
        self.writers: dict[str, list[Placed]] = {}
        for placed in answers.code:
            if placed.cell.is_code or placed.cell in (a.cell for a in answers.found.values()):
                for name in placed.statement.binds | placed.statement.alters:
                    self.writers.setdefault(name, []).append(placed)

    def add_name(self, name: str, reader: Placed) -> None:
        self.add(*self._sources(name, reader))

    def add(self, *waiting: Placed) -> None:
        stack = list(waiting)
        while stack:
            if (placed := stack.pop()) not in self.needed:
                self.needed.add(placed)
                for name in placed.statement.reads - _LESSON_NAMES - placed.statement.binds:
                    stack += self._sources(name, placed)
                for name in placed.statement.reads & placed.statement.binds:
                    stack += (
                        self._sources(name, placed)
                        if placed.statement.kind != "definition"
                        else self._shadowed(name, placed)
                    )

    def _shadowed(self, name: str, reader: Placed) -> list[Placed]:
        """For `class A(A)`: the definition above that this one extends."""
        above = [p for p in self.writers.get(name, []) if p.index < reader.index]
        return above[-1:] if f"({name})" in reader.statement.source.partition("\n")[0] else []

    def _sources(self, name: str, reader: Placed) -> list[Placed]:
        writers = self.writers.get(name, [])
        definition = self.definitions.get(name)
        local = [p for p in writers if p.cell is reader.cell and name in p.statement.binds]
        if name in self.given and (not local or definition in local):
            if name not in self.trusted:
                self.replaced |= any(_is_students(p) for p in writers)
                return []
        elif local and definition not in local:
            definition = None  # a helper of the same name, in the reader's own cell
        if definition:
            amended = [p for p in writers if name in p.statement.alters and self._in_time(p)]
            wrapped = [p for p in local if p.index < definition.index and not p.statement.is_stub]
            return [definition, *amended, *wrapped]
        if name in _PRELUDE_NAMES or hasattr(builtins, name):
            return (
                local
                or [p for p in writers if p.statement.kind == "import" and self._in_time(p)][-1:]
            )
        if not writers:
            return self.writers.get("*", [])
        return self._ordinary(name, writers, reader)

    def _ordinary(self, name: str, writers: list[Placed], reader: Placed) -> list[Placed]:
        """The last plain binding above the reader, and whatever changes the name from there on."""
        plain = [p for p in writers if name in p.statement.binds and p.statement.kind != "other"]
        plain = [p for p in plain if not p.statement.error] or plain
        above = [p for p in plain if p.index < reader.index]
        if above and above[-1].statement.kind == "import":  # calls on a module are not its value
            return above[-1:]
        start = above[-1].index if above else 0
        since = [p for p in writers if p.index >= start and self._in_time(p) and p is not reader]
        return since or plain[:1] or writers[:1]

    def _in_time(self, placed: Placed) -> bool:
        return placed.cell.number <= self.answer.last_cell


def _is_students(placed: Placed) -> bool:
    return not placed.statement.is_stub and "blocklab.standins" not in placed.statement.source


def _given(answers: Answers, exercise: Exercise) -> tuple[str, ...]:
    earlier = answers.assignment.before(exercise)
    return (*answers.assignment.given, *(other.name for other in earlier))


def _runs_as_written(placed: Placed, answer: Answer, exercise: Exercise) -> bool:
    statement = placed.statement
    is_lesson = bool((statement.reads | statement.binds) & _LESSON_NAMES)
    is_rival = exercise.name in statement.binds or bool(statement.error) or statement.is_stub
    above = placed.cell.is_code and placed.cell.number <= answer.last_cell
    return above and not is_lesson and not is_rival


def _program(
    answers: Answers, exercise: Exercise, needed: set[Placed], rest: set[Placed]
) -> Program:
    titles = {answer.cell.number: f"your {id} cell" for id, answer in answers.found.items()}
    steps = tuple(
        Step(
            titles.get(placed.cell.number, f"cell {placed.cell.number}"),
            placed.statement.line,
            placed.statement.source,
            tuple(sorted(placed.statement.binds)),
            placed in needed,
            placed.statement.error,
        )
        for placed in sorted(needed | rest, key=lambda placed: placed.index)
        if placed in needed or not _is_leftover(placed, exercise, bool(needed))
    )
    return Program(exercise.name, steps, _given(answers, exercise), exercise.banned)


def _is_leftover(placed: Placed, exercise: Exercise, has_definition: bool) -> bool:
    """Text, a stub or a demonstration that was merged into the answer cell."""
    statement = placed.statement
    is_stub = statement.is_stub and exercise.name in statement.binds
    return (
        is_stub or (statement.is_prose and has_definition) or bool(statement.reads & _LESSON_NAMES)
    )

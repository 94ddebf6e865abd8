"""The ways to run a notebook for one exercise, and the best outcome among them.

The quick way runs the answer cell and what its text shows that it needs. If that falls short, the
student's cells are run in order as a kernel would, without the demonstrations, up to each place at
which a person might look at the answer. So neither a scratch cell nor the reading of text can cost
the exercise points.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import pairwise
from typing import Protocol, TypeVar

from blocklab.content.manifest import Exercise
from blocklab.notebook.answers import Answers, Found, Placed
from blocklab.notebook.dependencies import Dependencies
from blocklab.notebook.programs import Program, Status, Step

MAX_MOMENTS = 6


class Judged(Protocol):
    @property
    def status(self) -> Status: ...
    @property
    def score(self) -> float: ...


J = TypeVar("J", bound=Judged)


def judge_answer(
    answers: Answers, exercise: Exercise, passed: Collection[str], judge: Callable[[Program], J]
) -> tuple[J, Program] | None:
    """The best outcome and its program, or None if there is no answer.

    Earlier exercises that are not among `passed` get stand-ins. As an answer may rely on something
    that a stand-in lacks, it is tried on the student's own as well.
    """
    readings = _Readings(answers, exercise, passed)
    tried = []
    for chosen, program in readings:
        tried.append((outcome := judge(program), chosen, program))
        if outcome.status == "passed":
            break
        readings.is_in_doubt = outcome.status == "error"
    if exercise.id not in answers.found and not any(outcome.score for outcome, *_ in tried):
        return None
    outcome, chosen, program = max(tried, key=lambda reading: rank(reading[0]))
    answers.notices += _which(answers, exercise, chosen)
    return outcome, program


def settled(answers: Answers, passed: Collection[str]) -> list[str]:
    """Those that later exercises can build on, as there is no doubt which definition passed."""
    coding = (exercise for exercise in answers.manifest.coding if exercise.id in passed)
    return [e.id for e in coding if len({p.cell.number for p in answers.definitions(e)}) < 2]


def in_order(answers: Answers, end: int) -> set[Placed]:
    """What a kernel has run after `end` cells, but for the demonstrations."""
    above = (p for p in answers.code if p.cell.number <= end and not p.statement.error)
    return set(filter(answers.is_run, above)) - answers.demonstrations


def steps_of(answers: Answers, chosen: Iterable[Placed], needed: Collection[Placed]) -> list[Step]:
    titles = {answer.cell.number: f"your {name} cell" for name, answer in answers.found.items()}
    return [
        Step(
            titles.get(placed.cell.number, f"cell {placed.cell.number}"),
            placed.statement.line,
            placed.statement.source,
            tuple(sorted(placed.statement.binds)),
            placed in needed,
            placed.statement.error,
        )
        for placed in sorted(chosen, key=lambda placed: placed.index)
    ]


class _Readings:
    """Each differs from those before it in something that the student wrote."""

    def __init__(self, answers: Answers, exercise: Exercise, passed: Collection[str]) -> None:
        self.is_in_doubt = False  # then even the lesson's own cells may make the difference
        self._answers, self._exercise = answers, exercise
        manifest = answers.manifest
        trusted = {other.name for other in manifest.coding if other.id in passed}
        self._stand_ins = set(manifest.given_to(exercise)) - trusted

    def __iter__(self) -> Iterator[tuple[set[Placed], Program]]:
        answer, name = self._answers.found.get(self._exercise.id), self._exercise.name
        quick = (
            [self._needed(answer, names) for names in (self._stand_ins, set())] if answer else []
        )
        needed = set[Placed]().union(*quick)
        telling = self._answers.own - (self._other_answers() - needed)
        tried: list[set[Placed]] = []
        for chosen in (some | self._rest_of_cell(answer) for some in quick if answer):
            if chosen & telling not in tried:
                tried.append(chosen & telling)
                yield chosen, self._program(chosen, needed, is_whole=False)
        if self.is_in_doubt:
            tried.clear()
        for end in self._moments():
            whole = in_order(self._answers, end) - self._never_defined()
            for chosen in ({p for p in whole if not self._is_replaced(p)}, whole):
                own = chosen & telling
                if own not in tried and any(p.statement.may_bind(name) for p in own):
                    tried.append(own)
                    yield chosen, self._program(chosen, needed, is_whole=True)

    def _needed(self, answer: Found, stand_ins: set[str]) -> set[Placed]:
        return Dependencies(self._answers, answer.definition, answer.last_cell, stand_ins).needed

    def _other_answers(self) -> set[Placed]:
        """Definitions and plain replies, which do nothing unless they are used."""
        questions = {q for exercise in self._answers.manifest.exercises for q in exercise.questions}
        replies = (p for p in self._answers.code if p.statement.binds & questions)
        definitions = {answer.definition for answer in self._answers.found.values()}
        return {p for p in replies if not p.statement.reads} | {
            p for p in definitions if p and p.statement.kind == "definition"
        }

    def _moments(self) -> list[int]:
        """After these cells: its checks, the last of all, and the last before each new try."""
        name, checks = self._exercise.name, self._answers.checked_at(self._exercise)
        cells = sorted({p.cell.number for p in self._answers.code if name in p.statement.binds})
        tries = [later - 1 for _, later in pairwise(cells)]
        moments = [*checks[-1:], self._answers.cells[-1].number, *tries[::-1], *checks[::-1]]
        return list(dict.fromkeys(moments))[:MAX_MOMENTS]

    def _never_defined(self) -> set[Placed]:
        """Definitions of the answer in a cell that Python cannot read, so that none of it runs."""
        code = self._answers.code
        broken = {p.cell.number for p in code if p.statement.error and not p.statement.is_prose}
        return {p for p in self._answers.definitions(self._exercise) if p.cell.number in broken}

    def _is_replaced(self, placed: Placed) -> bool:
        statement = placed.statement
        is_written = bool((statement.binds | statement.alters) & self._stand_ins)
        return is_written and statement.kind != "import"

    def _rest_of_cell(self, answer: Found) -> set[Placed]:
        """It runs too, but for another answer, text, a stub or a check that was merged into it."""
        if [other.cell for other in self._answers.found.values()].count(answer.cell) > 1:
            return set()
        return {
            placed
            for placed in self._answers.code
            if placed.cell is answer.cell
            if not (placed.statement.is_stub and self._exercise.name in placed.statement.binds)
            if not (placed.statement.is_prose and answer.definition)
        } - self._answers.demonstrations

    def _program(self, chosen: set[Placed], needed: set[Placed], is_whole: bool) -> Program:
        exercise, manifest = self._exercise, self._answers.manifest
        return Program(
            exercise.name,
            tuple(steps_of(self._answers, chosen, needed)),
            manifest.given_to(exercise),
            exercise.banned,
            manifest.setting,
            manifest.folder,
            is_whole=is_whole,
        )


def rank(outcome: Judged) -> tuple[float, bool]:
    """Of two that score alike, one that ran says more about the answer."""
    return outcome.score, outcome.status in ("passed", "failed")


def _which(answers: Answers, exercise: Exercise, chosen: set[Placed]) -> list[str]:
    definitions = answers.definitions(exercise)
    cells = sorted({placed.cell.number for placed in definitions})
    used = [placed.cell.number for placed in definitions if placed in chosen]
    if len(cells) < 2 or not used:
        return []
    where = f"cells {', '.join(map(str, cells[:-1][:9]))} and {cells[-1]}"
    return [f"{exercise.name} is defined in {where}. The better counts: cell {used[-1]}."]

"""Marking one question across the class, by several people at once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sqlalchemy import Connection

from autograde.course import facts, rows
from autograde.course.course import Course
from autograde.course.layout import digest
from autograde.course.marking.question import Question, Text, as_fact, question
from autograde.course.marking.sheet import Answer, Sheet
from autograde.course.marking.verdict import Verdict
from autograde.course.records import Conflict, Kind, Mark, Student
from autograde.materials import rubrics
from autograde.materials.outline import tags, text_of
from autograde.materials.rubrics import Rubric
from blocklab.content.files import storable
from blocklab.content.writing import write_whole

Rewritten = tuple[str, dict[str, Any], dict[str, Any]]  # a student, and a mark before and after


class Rescored(NamedTuple):
    student: str
    before: float
    after: float

    @property
    def is_lower(self) -> bool:
        return self.after < self.before


@dataclass(frozen=True)
class Paper:
    """A question and the class's answers to it, as of one moment."""

    question: Question
    answers: list[Answer]
    students: dict[str, Student]

    def piles(self) -> list[list[Answer]]:
        """Identical answers that wait, or that have the same mark. The order tells no name."""
        piles: dict[object, list[Answer]] = {}
        for answer in self.answers:
            mark = None if answer.is_waiting else Verdict.of(answer.given)
            piles.setdefault((answer.work, mark), []).append(answer)
        return sorted(piles.values(), key=lambda pile: pile[0].work)


class Pen:
    """Appends marks inside one transaction; see `Desk.marking`."""

    def __init__(self, db: Connection, who: str) -> None:
        self._db, self._who = db, who
        self._recorded: set[Question] = set()

    def mark(
        self, asked: Question, answer: Answer, verdict: Verdict, after: int | None = None
    ) -> None:
        """Extra credit stays. `after` is as for `Change.put`."""
        about = asked.assignment, asked.key
        if asked not in self._recorded:
            facts.append(self._db, self._who, Kind.RUBRIC, as_fact(asked.rubric), "", *about)
            self._recorded.add(asked)
        value = Mark(extra_credit=answer.given.get("extra_credit"))._asdict()
        value |= {"checksum": answer.checksum, "work": answer.work}
        value |= verdict.checked(asked).in_mark(asked)
        facts.append(self._db, self._who, Kind.MARK, value, answer.student, *about, after)


class Desk:
    """Keep one for as long as the course is open: its first look at a class is the slow one."""

    def __init__(self, course: Course) -> None:
        self.course = course
        self._sheets: dict[str, Sheet] = {}

    def paper(self, assignment: str, key: str) -> Paper:
        with self.course.db.read() as db:
            return self._paper(db, assignment, key)

    @contextmanager
    def marking(self, who: str, assignment: str) -> Iterator[tuple[dict[str, Paper], Pen]]:
        """Each question's paper as it is now, and a pen. All the marks are kept, or none."""
        with self.course.write() as db:
            keys = self.course.outline(assignment).manual
            yield {key: self._paper(db, assignment, key) for key in keys}, Pen(db, who)

    def texts(self, asked: Question, answers: Iterable[Answer]) -> dict[str, Text]:
        """By `work`."""
        one_each = {answer.work: answer.attempt_id for answer in answers}
        with self.course.db.read() as db:
            return {work: _text(db, asked, attempt) for work, attempt in one_each.items()}

    def rubric_in_file(self, asked: Question) -> Rubric:
        """An edit there waits for `set_rubric` once marking has begun."""
        outline = self.course.outline(asked.assignment)
        return rubrics.read(self.course.materials, outline).get(asked.key, asked.rubric)

    def effect(self, asked: Question, rubric: Rubric) -> list[Rescored]:
        """Of `set_rubric`. Writes nothing."""
        with self.course.db.read() as db:
            return _moved(list(_rescored(db, replace(asked, rubric=rubric))))

    def set_rubric(self, who: str, asked: Question, rubric: Rubric) -> list[Rescored]:
        """Score again every mark that was given by it, and write it to the course's own file."""
        course, about = self.course, (asked.assignment, asked.key)
        with course.write() as db:
            if question(db, course, *about).rubric not in (asked.rubric, rubric):
                raise Conflict("Someone has changed this rubric since you opened it.")
            facts.append(db, who, Kind.RUBRIC, as_fact(rubric), "", *about)
            marks = list(_rescored(db, replace(asked, rubric=rubric)))
            for student, _, value in marks:
                facts.append(db, who, Kind.MARK, value, student, *about)
            outline = course.outline(asked.assignment)
            if rubrics.read(course.materials, outline).get(asked.key) != rubric:
                topic = rubrics.topic_of(outline)
                path, text = rubrics.with_rubric(course.materials, topic, asked.key, rubric)
                write_whole(path, text.encode())
        return _moved(marks)

    def _paper(self, db: Connection, assignment: str, key: str) -> Paper:
        self.course.source(assignment)
        sheet = self._sheets.setdefault(assignment, Sheet(self.course, assignment))
        found = sheet.read(db, key)
        return Paper(question(db, self.course, assignment, key), *found)


def edition(asked: Question) -> str:
    """Changes with what a verdict comes to."""
    return digest([asked.worth, asked.rubric])


def _rescored(db: Connection, asked: Question) -> Iterator[Rewritten]:
    """Of dropped students and earlier attempts too, since either may count again."""
    known = [item.id for item in asked.rubric]
    for fact in facts.latest(facts.read(db, [Kind.MARK], None, asked.assignment, asked.key)):
        if fact.value and (old := Verdict.of(fact.value)).items:
            new = old._replace(items=tuple(name for name in known if name in old.items))
            yield fact.student, fact.value, fact.value | new.in_mark(asked)


def _moved(marks: Sequence[Rewritten]) -> list[Rescored]:
    found = (Rescored(student, old["points"], new["points"]) for student, old, new in marks)
    return [move for move in found if move.before != move.after]


def _text(db: Connection, asked: Question, attempt_id: int) -> Text:
    result = rows.result(db, attempt_id)
    assert result
    if not asked.is_task:
        return Text(storable(result.responses.get(asked.key, "")), asked.model.is_code)
    cells = result.notebooks.get(asked.notebook, {}).get("cells", ())
    own = [text_of(cell) for cell in cells if not tags(cell).get("locked")]
    return Text(storable("\n\n".join(own or result.responses.values())), is_code=True)

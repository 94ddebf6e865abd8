"""An assignment's written answers across the class, kept up to date by reading only what is new.

Computing every standing of a large class takes too long to do for each answer that is marked.
"""

import threading
from collections import defaultdict
from typing import Any, NamedTuple

from sqlalchemy import Connection

from autograde.course import facts, students
from autograde.course.changes import Look
from autograde.course.folder import Folder
from autograde.course.ledger import FEW, Ledger
from autograde.course.records import Fact, Kind, State, Student
from autograde.course.standings import UNGRADED, Standing


class Answer(NamedTuple):
    """What one student wrote for one question, in the attempt that counts."""

    student: str
    attempt_id: int
    checksum: str
    work: str  # equal for identical answers
    is_waiting: bool
    mark: Fact | None  # the latest; if the answer is waiting, it may be for earlier work

    @property
    def mark_id(self) -> int:
        return self.mark.id if self.mark else 0

    @property
    def given(self) -> dict[str, Any]:
        return self.mark and self.mark.value or {"points": None, "comment": ""}


class Sheet:
    def __init__(self, course: Folder, assignment: str) -> None:
        self._course, self._assignment = course, assignment
        self._lock = threading.Lock()
        self._look: Look | None = None
        self._class: dict[str, Student] = {}
        self._answers: dict[str, dict[str, Answer]] = {}  # by student, and then by question

    def read(self, db: Connection, key: str) -> tuple[list[Answer], dict[str, Student]]:
        """With the class. Blank answers, and excused students', need no mark and are left out.

        `db` must be a writer, or have read nothing yet: an older view would be kept as the newest.
        """
        with self._lock:
            self._catch_up(db)
            found = filter(None, map(self._answers.get, self._class))
            return [own[key] for own in found if key in own], self._class

    def _catch_up(self, db: Connection) -> None:
        look = Look.at(db, self._course, self._assignment)
        changes = look.since(db, self._look)
        if changes.students is None or len(changes.students) > max(FEW, len(self._class) / 4):
            self._answers = self._of(db, look, None)
        else:
            for name in changes.students:
                self._answers[name] = self._of(db, look, name).get(name, {})
        if changes.in_roll or (changes.students or set()) - self._class.keys():
            self._class = {student.id: student for student in students.roll(db).listed}
        self._look = look

    def _of(self, db: Connection, look: Look, student: str | None) -> dict[str, dict[str, Answer]]:
        book = Ledger(db, self._course, self._assignment, student, look.scheme)
        marks: dict[str, dict[str, Fact]] = defaultdict(dict)
        for fact in facts.read(db, [Kind.MARK], student, self._assignment):
            marks[fact.student][fact.item] = fact
        everyone = book.each(list(book.attempts), self._assignment)
        return {own.total.student: _answers(own, marks[own.total.student]) for own in everyone}


def _answers(own: Standing, marks: dict[str, Fact]) -> dict[str, Answer]:
    if not own.counted or own.total.state == State.EXCUSED:
        return {}
    head, found = (own.total.student, own.counted.id, own.counted.checksum), {}
    for key in own.layout.manual:
        part, is_waiting = own.counted.parts.get(key, UNGRADED), key in own.waiting
        if part.work and (part.score is None or is_waiting):
            found[key] = Answer(*head, part.work, is_waiting, marks.get(key))
    return found

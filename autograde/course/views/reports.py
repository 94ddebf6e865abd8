"""The class's scores and mistakes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, select

from autograde.course import facts, students
from autograde.course import tables as t
from autograde.course.folder import Folder
from autograde.course.ledger import Ledger
from autograde.course.records import Attempt, ClassRow, CommonMistake, Kind, Score, State
from autograde.course.settings import Settings
from autograde.course.standings import Standing

TROUBLED = select(t.attempt.c.student).where(t.attempt.c.problem != "").distinct()
RESULTS = (
    select(t.result.c.attempt_id, t.result.c.json)
    .join(t.attempt)
    .where(t.attempt.c.assignment == bindparam("assignment"))
)
REPLY = re.compile(r"^q(\d+) = (.*)$", re.MULTILINE)  # a line of an answer sheet, as it was graded
BINS = 10


class Replies(NamedTuple):
    """To one question, in the attempts that count."""

    question: str
    right: int
    blank: int
    wrong: dict[str, list[str]]  # who gave each, the commonest first

    @property
    def is_suspect(self) -> bool:
        """Whether several students, and more than were right, agree on one wrong reply."""
        return any(len(names) > max(1, self.right) for names in self.wrong.values())


def _read(course: Folder, assignment: str | None, student: str | None) -> tuple[Ledger, list[str]]:
    """With the ids of the class, or that of one person, whether in the class or not."""
    if assignment is not None:
        course.chosen(assignment)
    with course.db.read() as db:
        if student is None:
            return Ledger(db, course, assignment), [s.id for s in students.roll(db).listed]
        student = students.identify(db, student)
        return Ledger(db, course, assignment, student), [student]


def standings(course: Folder, assignment: str | None, student: str | None) -> list[Standing]:
    book, names = _read(course, assignment, student)
    return list(book.each(names, assignment))


def class_table(course: Folder, assignment: str) -> list[ClassRow]:
    course.chosen(assignment)
    with course.db.read() as db:
        book, everyone = Ledger(db, course, assignment), students.roll(db).listed
    pairs = zip(everyone, book.each((student.id for student in everyone), assignment), strict=True)
    return [ClassRow(student, own.total, own.exercises) for student, own in pairs]


def mistakes(course: Folder, assignment: str, among: Iterable[Standing]) -> list[CommonMistake]:
    order = list(course.outline(assignment).points)
    made: dict[tuple[str, str], list[str]] = defaultdict(list)
    for own in among:
        for key, exercise in own.exercises.items():
            if exercise.mistake and key in order:
                for one in exercise.mistake.split("+"):  # a pair counts towards each of its two
                    made[key, one].append(own.total.student)
    found = [CommonMistake(*key, names) for key, names in made.items()]
    return sorted(found, key=lambda m: (order.index(m.exercise), -len(m.students), m.mistake))


def replies(course: Folder, assignment: str, counted: Iterable[Score]) -> list[Replies]:
    """To each question, in these scores' attempts. A bad key shows as one common wrong reply."""
    whose = {score.attempt_id: score.student for score in counted if score.attempt_id}
    given: dict[int, list[tuple[str, str, bool]]] = defaultdict(list)
    with course.db.read() as db:
        for attempt_id, result in db.execute(RESULTS, {"assignment": assignment}):
            for sheet in json.loads(result)["exercises"].values() if attempt_id in whose else ():
                for number, reply in REPLY.findall(sheet["source"]):
                    passed = {check["title"]: check["passed"] for check in sheet["checks"]}
                    if (is_right := passed.get(f"Question {number}")) is not None:
                        given[int(number)].append((whose[attempt_id], reply, is_right))
    return [_tally(f"q{number}", sorted(given[number]), len(whose)) for number in sorted(given)]


def _tally(question: str, given: list[tuple[str, str, bool]], everyone: int) -> Replies:
    wrong = defaultdict(list)
    for student, reply, is_right in given:
        if not is_right and reply != "...":
            # As the grader reads them, "B" is b, and (2,4) is [2, 4].
            wrong[re.sub(", *", ", ", reply.lower().strip("'\"()[] ")) or reply].append(student)
    ranked = dict(sorted(wrong.items(), key=lambda pair: (-len(pair[1]), pair[0])))
    right = sum(is_right for _, _, is_right in given)
    return Replies(question, right, everyone - right - sum(map(len, wrong.values())), ranked)


def distribution(scores: Iterable[float | None], most: float) -> list[int]:
    """How many scores lie in each tenth of the maximum. The last has full marks and above."""
    counts = [0] * BINS
    for score, count in Counter(scores).items():
        if score is not None and most:
            counts[min(BINS - 1, int(round(BINS * score / most, 6)))] += count
    return counts


def moved_by(course: Folder, settings: Settings) -> list[tuple[Score, Score]]:
    """The scores that other settings would change: as they are, and as they would be."""
    book, names = _read(course, None, None)
    before = [own.total for own in book.each(names, None)]
    terms = {a: (own, settings.policy_for(a)) for a, (own, _) in book.scheme.assignments.items()}
    book.scheme = book.scheme._replace(settings=settings, assignments=terms)
    after = (own.total for own in book.each(names, None))
    return [(old, new) for old, new in zip(before, after, strict=True) if old.score != new.score]


def needs_attention(course: Folder, assignment: str | None) -> list[Attempt]:
    course.chosen(assignment)
    with course.db.read() as db:
        names = set(db.scalars(TROUBLED)) - facts.by_student(db, Kind.DROPPED).keys()
        books = ((name, Ledger(db, course, assignment, name)) for name in names)
        return unresolved(own for name, book in books for own in book.each([name], assignment))


def unresolved(among: Iterable[Standing]) -> list[Attempt]:
    found = [a for own in among if own.total.state != State.EXCUSED for a in own.unresolved]
    return sorted(found, key=lambda a: (a.assignment, a.student, a.number))

"""Running an exam: opening it, starting and finishing, adding time, and publishing the results."""

import hmac
import secrets
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from autograde.course import facts, students
from autograde.course.folder import Folder
from autograde.course.ledger import FEW, Change
from autograde.course.records import Kind, Refused, Student
from autograde.course.settings import FILE
from autograde.course.sitting import KINDS, ExamRules, Sitting, additions, sitting_of
from blocklab.errors import BlocklabError

CODE_LETTERS = "ACDEFHJKMNPRTWXY3479"  # none that is misread on a blackboard
CODE_LENGTHS = range(4, 41)
MOST_ADDED = 24 * 60  # minutes at once
JUST_OVER = timedelta(minutes=30)

Facts = dict[tuple[str, str, str], Any]


def require_exam(course: Folder, name: str) -> None:
    if name not in (known := course.materials.exams()):
        choice = f"Choose from {', '.join(known)}." if known else "This course has none."
        raise BlocklabError(f"There is no exam called {name[:80]!r}. {choice}")


def rules(course: Folder, exam: str, student: str = "") -> ExamRules:
    """A student's or, with none, those of the class."""
    require_exam(course, exam)
    with course.db.read() as db:
        return _rules(Change(db, course), exam, student)


def _rules(change: Change, exam: str, student: str) -> ExamRules:
    found = change.standing(student, exam).rules
    assert isinstance(found, ExamRules)
    return found


def _said(db: Connection, student: str | None, exam: str | None) -> dict[str, Facts]:
    said: dict[str, Facts] = defaultdict(dict)
    for fact in facts.read(db, KINDS, student, exam):
        said[fact.student][fact.kind, fact.assignment, fact.item] = fact.value
    return said


def _sittings(db: Connection, student: str | None, exam: str | None = None) -> list[Sitting]:
    return [
        found
        for name, said in _said(db, student, exam).items()
        for kind, about, _ in said
        if kind == Kind.STARTED and (found := sitting_of(name, about, said))
    ]


def _current(among: list[Sitting]) -> Sitting | None:
    """Added time can reopen one during another. A closed book then comes first."""
    on = [own for own in among if own.is_on(datetime.now(UTC))]
    return max(on, key=lambda own: own.start.closed_book, default=None)


def current(course: Folder, student: str) -> Sitting | None:
    """The exam that they are sitting now. `student` is as the course spells it."""
    with course.db.read() as db:
        return _current(_sittings(db, student))


def sitting(course: Folder, student: str, exam: str) -> Sitting | None:
    with course.db.read() as db:
        return next(iter(_sittings(db, student, exam)), None)


def sittings(course: Folder, exam: str) -> dict[str, Sitting]:
    with course.db.read() as db:
        return {own.student: own for own in _sittings(db, None, exam)}


class Register:
    """Every sitting, for those who look often: only what has changed is read again."""

    def __init__(self, course: Folder) -> None:
        self._course, self._seen = course, 0
        self._by_student: dict[str, list[Sitting]] = {}

    def refresh(self) -> None:
        with self._course.db.read() as db:
            last, names = facts.students_since(db, self._seen)
            found = defaultdict(list)
            for name in names if len(names) < FEW else {None}:
                for own in _sittings(db, name):
                    found[own.student].append(own)
        self._by_student, self._seen = self._by_student | found, last

    def all(self) -> list[Sitting]:
        return [own for theirs in self._by_student.values() for own in theirs]

    def of(self, student: str, exam: str) -> Sitting | None:
        return next((own for own in self._by_student.get(student, ()) if own.exam == exam), None)

    def current(self, student: str) -> Sitting | None:
        return _current(self._by_student.get(student, []))


# The student


def at_hand(course: Folder, student: str) -> str:
    """The exam that they are sitting, or else one that they could start now."""
    if own := current(course, student):
        return own.exam
    for exam in course.materials.exams():
        theirs = rules(course, exam, student)
        if not (theirs.sitting or theirs.why_shut(datetime.now(UTC))):
            return exam
    return ""


def start(course: Folder, student: str, exam: str, code: str = "") -> Sitting:
    """Or gives the sitting that they have started already."""
    require_exam(course, exam)
    papers = course.source(exam).exam
    assert papers
    papers.require_built()
    with course.write() as db:
        change, student = Change(db, course), students.identify(db, student)
        own, now = _rules(change, exam, student), datetime.now(UTC)
        if own.sitting:
            return own.sitting
        if facts.by_student(db, Kind.DROPPED, student):
            raise Refused("You are no longer in this course.")
        if why := own.why_shut(now):
            raise Refused(why)
        if other := _current(_sittings(db, student)):
            raise Refused(f"You are sitting {other.exam}. Finish that first.")
        wanted = _code(change, exam)
        if wanted and not hmac.compare_digest(_as_typed(code), _as_typed(wanted)):
            raise Refused("That is not the proctor's code. Your clock has not started.")
        students.ensure_row(db, student)
        course.settle_layout(db, exam)
        terms = own.start_at(now, papers.closed_book)
        change.put(Kind.STARTED, terms._asdict(), student, exam)
        return _sittings(db, student, exam)[0]


def finish(course: Folder, student: str, exam: str) -> None:
    """Does nothing to a sitting that is over."""
    with course.write() as db:
        student, now = students.identify(db, student), datetime.now(UTC)
        if not (found := _sittings(db, student, exam)):
            raise Refused(f"You have not started {exam[:80]}.")
        if found[0].is_on(now):
            Change(db, course).put(Kind.FINISHED, now.isoformat(), student, exam)


# The instructor


def set_open(course: Folder, exam: str, is_open: bool = True) -> None:
    """Let students start, though not before it `opens`; or let no more start."""
    if is_open and not (own := rules(course, exam)).policy.minutes and not own.closes:
        raise BlocklabError(
            f"{exam} has no time limit. In {FILE}, give [assignments.{exam}] `minutes` or `closes`."
        )
    _announce(course, Kind.EXAM_OPEN, is_open, exam)


def whether_open(course: Folder, exam: str) -> str:
    """To the class, in a sentence."""
    return rules(course, exam).why_shut(datetime.now(UTC)) or f"Students can start {exam}."


def publish(course: Folder, exam: str, is_published: bool = True) -> None:
    _announce(course, Kind.PUBLISHED, is_published or None, exam)


def risks(course: Folder, exam: str) -> list[str]:
    """What to know before publishing."""
    started, now = sittings(course, exam), datetime.now(UTC)
    on = sum(own.is_on(now) for own in started.values())
    lines = ["Each student can then see their score, their paper and the feedback on it."]
    lines += [f"Still sitting, and shown nothing until they finish: {on}."] * bool(on)
    return lines + ["Others can still start."] * (not rules(course, exam).why_shut(now))


def code(course: Folder, exam: str) -> str:
    """Empty if there is none."""
    with course.db.read() as db:
        return _code(Change(db, course), exam)


def new_code() -> str:
    return "".join(secrets.choice(CODE_LETTERS) for _ in range(6))


def set_code(course: Folder, exam: str, text: str | None) -> None:
    """Those who have started need it no more."""
    if text is not None and not (len("".join(text.split())) in CODE_LENGTHS and text.isprintable()):
        raise BlocklabError(f"A code has from {CODE_LENGTHS[0]} to {CODE_LENGTHS[-1]} characters.")
    _announce(course, Kind.EXAM_CODE, text and " ".join(text.split()), exam)


def _announce(course: Folder, kind: Kind, value: object, exam: str) -> None:
    require_exam(course, exam)
    with course.write() as db:
        Change(db, course).put(kind, value, assignment=exam)


def _code(change: Change, exam: str) -> str:
    return next((fact.value or "" for fact in change.facts(Kind.EXAM_CODE, "", exam)), "")


def _as_typed(text: str) -> bytes:
    return "".join(students.folded(text).split()).encode(errors="replace")


def still_in_the_room(course: Folder, exam: str, among: list[Student] | None) -> list[str]:
    """Whom time for all is for: not those who have finished, or whose time was up long ago."""
    started, since = sittings(course, exam), datetime.now(UTC) - JUST_OVER
    with course.db.read() as db:
        names = (
            {s.id for s in among}
            if among
            else {*started, *(s.id for s in students.roll(db).listed)}
        )
    gone = {name for name, own in started.items() if own.is_finished or own.ends < since}
    return sorted(names - gone)


def add_time(course: Folder, exam: str, names: list[str], minutes: float) -> list[str]:
    """Gives those whose sitting it reopens."""
    require_exam(course, exam)
    if not 0 < minutes <= MOST_ADDED:
        raise BlocklabError(f"Added time has to be above 0, and at most {MOST_ADDED} minutes.")
    with course.write() as db:
        said, now = _said(db, None, exam), datetime.now(UTC)
        added = {"minutes": minutes, "at": now.isoformat()}
        for name in names:
            number = len(additions(said[name], exam)) + 1
            facts.append(db, course.who, Kind.ADDED_TIME, added, name, exam, str(number))
    before = filter(None, (sitting_of(name, exam, said[name]) for name in names))
    return [own.student for own in before if not own.is_on(now)]


def take_back_time(course: Folder, exam: str, names: list[str]) -> list[str]:
    """The last that was added for any of these, from all of them who got it then. Gives those.

    Whoever is already using that time keeps it, since they may have saved work in it.
    """
    require_exam(course, exam)
    with course.write() as db:
        said, soon = _said(db, None, exam), datetime.now(UTC) + timedelta(minutes=1)
        given = {name: own for name in names if (own := additions(said[name], exam))}
        latest, taken = max((own[-1]["at"] for own in given.values()), default=None), []
        for name, own in given.items():
            subject = Kind.ADDED_TIME, exam, str(len(own))
            after = sitting_of(name, exam, said[name] | {subject: None})
            before = sitting_of(name, exam, said[name])
            if own[-1]["at"] == latest and (
                not (before and after) or before.is_on(soon) and after.is_on(soon)
            ):
                facts.append(db, course.who, subject[0], None, name, *subject[1:])
                taken.append(name)
    return taken


def follow_accommodation(course: Folder, student: str, exam_time: float) -> None:
    """One that is entered during an exam lengthens it. None shortens it."""
    with course.write() as db:
        for own in _sittings(db, students.identify(db, student)):
            if own.is_on(datetime.now(UTC)) and exam_time > own.start.exam_time:
                terms = own.start._replace(exam_time=exam_time)._asdict()
                facts.append(db, course.who, Kind.STARTED, terms, own.student, own.exam)

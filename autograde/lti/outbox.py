"""Which grades the LMS has, and which it lacks.

Nothing is queued, so a crash can lose nothing: what is owed is the difference between a standing
and the last thing that the LMS was told of it, which has one row in the gradebook.
"""

import sys
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from autograde.course import Course, Kind, Score, State
from autograde.course import tables as t
from autograde.course.database import find, upsert
from autograde.lti import members, notes


class Status(StrEnum):
    REFUSED = "refused"
    BY_HAND = "set by hand"  # LTI has no word for it that would not clear a grade
    WAITING = "waiting"
    HELD = "held back"
    SENT = "sent"


AFRESH = t.outbox.update().values(status=Status.WAITING, why="", tries=0, retry_at=0)


class Row(NamedTuple):
    """Written before a post as WAITING, since the post may arrive though we never hear of it."""

    user_id: str = ""
    column_url: str = ""
    score: float | None = None
    max_score: float = 0
    is_final: bool = False
    status: str = Status.WAITING
    why: str = ""
    stamp: float = 0  # of the last post
    tries: int = 0
    retry_at: float = 0


class Entry(NamedTuple):
    total: Score
    status: Status
    why: str
    last: Row
    owed: Row | None  # what is to be posted, if anything can be

    @property
    def key(self) -> tuple[str, str]:
        return self.total.student, self.total.assignment


def entries(
    course: Course,
    student: str | None = None,
    assignment: str | None = None,
    scores: Iterable[tuple[Score, bool]] | None = None,
) -> list[Entry]:
    """Of every grade that there is, or that the LMS was given. Writes nothing.

    `scores`, if the caller has them, each come with whether its student may see it.
    """
    known, now = notes.read(course), datetime.now(UTC)
    ties = members.ties(course, course.facts(Kind.LMS_USER, student))
    users = {name: user for user, name in ties.items()}
    with course.db.read() as db:
        rows = find(db, t.outbox, student=student, assignment=assignment)
        told = {(row.student, row.assignment): Row(*row[2:]) for row in rows}
    if student and any(fact.value for fact in course.facts(Kind.DROPPED, student)):
        return []
    listed = []
    if scores is None:
        found = course.standings(assignment, student)
        scores = ((own.total, own.rules.shows_feedback(now)) for own in found)
    for total, is_shown in scores:
        last = told.get((total.student, total.assignment), Row())
        if entry := _entry(total, is_shown, last, users.get(total.student), known):
            listed.append(entry)
    return listed


def _entry(
    total: Score, is_shown: bool, last: Row, user: str | None, known: notes.Notes
) -> Entry | None:
    if total.score is None or not total.max_score:
        kept = f", but the LMS may still have {last.score:g}" if last.score is not None else ""
        if total.state == State.EXCUSED:
            return Entry(total, Status.BY_HAND, f"Excused here{kept}.", last, None)
        return Entry(total, Status.BY_HAND, f"No grade here{kept}.", last, None) if kept else None
    column = known.columns.get(total.assignment)
    owed = Row(user or "", column.url if column else "", *total[3:5], not total.unmarked)
    is_same = owed[:5] == last[:5]
    if is_same and last.status == Status.SENT:
        return Entry(total, Status.SENT, "", last, None)
    if not is_shown:
        return Entry(total, Status.HELD, "The student may not see it yet.", last, None)
    if not user:
        return Entry(total, Status.WAITING, "The LMS has not named this student.", last, None)
    if not (column or known.columns_url):
        return Entry(total, Status.WAITING, "No launch has offered the grade service.", last, None)
    # The LMS tells two posts apart by their times, and Moodle by whole seconds.
    owed = owed._replace(retry_at=last.stamp + 1)
    if not is_same:
        return Entry(total, Status.WAITING, known.pause.why, last, owed)
    owed = owed._replace(tries=last.tries, retry_at=max(owed.retry_at, last.retry_at))
    return Entry(total, Status(last.status), last.why or known.pause.why, last, owed)


def record(course: Course, entry: Entry, row: Row) -> None:
    key: dict[str, Any] = dict(zip(("student", "assignment"), entry.key, strict=True))
    with course.write() as db:
        upsert(db, t.outbox, key, row._asdict())


def send_again(course: Course, student: str) -> None:
    with course.write() as db:
        db.execute(AFRESH.where(t.outbox.c.student == student))


def try_again(course: Course, everything: bool = False) -> None:
    """At once: the members, what is waiting or refused, and with `everything`, what was sent."""
    with course.write() as db:
        db.execute(AFRESH if everything else AFRESH.where(t.outbox.c.status != Status.SENT))
    with notes.changed(course) as known:
        known.columns = {name: column for name, column in known.columns.items() if not column.gone}
        known.pause, known.asked, known.doubled = notes.Pause(), time.time(), []


def hold_after_restore(course: Course) -> str:
    """The LMS may have newer scores than a backup. Gives what to say, if there is an LMS."""
    if not course.settings.lti.context_id:
        return ""
    why = "Restored from a backup, so nothing goes to the LMS until you press Send all again."
    with notes.changed(course) as known:
        known.pause = notes.Pause(why=why, until=sys.float_info.max)
    return why

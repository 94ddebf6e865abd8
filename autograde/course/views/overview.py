"""Every student's scores in every assignment, kept up to date by reading only what has changed."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection, select

from autograde.course import students
from autograde.course.changes import Look
from autograde.course.folder import Folder
from autograde.course.ledger import Ledger
from autograde.course.records import Score, State, Total
from autograde.course.settings import Settings
from autograde.course.sitting import ExamRules
from autograde.course.standings import NEVER, Standing, course_total
from autograde.course.students import Roll
from autograde.stock import schema as nb

NAMES = select(*nb.student.c["id", *students.DETAILS])


@dataclass(frozen=True, eq=False)
class Tally:
    """What a standing adds to the class's figures. Alike ones share an object, to count fast."""

    assignment: str
    score: float | None
    unmarked: int
    graded_by: str | None  # the version of the tests, if an attempt counts and is not queued


_shared_tally = lru_cache(2**16)(Tally)


class Row(NamedTuple):
    """One student's. Their whole standings would take ten times the memory."""

    scores: dict[str, Score]
    total: Total
    hidden: tuple[str, ...]  # the assignments whose score they may not see yet
    tallies: tuple[Tally, ...]
    unsettled: tuple[Standing, ...]  # those that an instructor should look at
    until: datetime  # when their next deadline passes


class Snapshot(NamedTuple):
    roll: Roll
    rows: dict[str, Row]  # of everyone on it

    @property
    def listed(self) -> list[Row]:
        return [self.rows[student.id] for student in self.roll.listed]

    def tallies(self, names: Iterable[str]) -> dict[str, Counter[Tally]]:
        """By assignment."""
        found: dict[str, Counter[Tally]] = defaultdict(Counter)
        counts = Counter(chain.from_iterable(self.rows[name].tallies for name in names))
        for tally, count in counts.items():
            found[tally.assignment][tally] = count
        return found


class Overview:
    """Its first look at a class is the slow one."""

    def __init__(self, course: Folder) -> None:
        self._course, self._lock = course, threading.Lock()
        self._look: Look | None = None
        self._names: list[tuple[str, ...]] = []
        self._last = Snapshot(Roll([], [], []), {})

    def read(self) -> Snapshot:
        with self._lock, self._course.db.read() as db:
            look, now = Look.at(db, self._course), datetime.now(UTC)
            changes, names = look.since(db, self._look), [*map(tuple, db.execute(NAMES))]
            is_same_roll = not changes.in_roll and names == self._names
            roll = self._last.roll if is_same_roll else students.roll(db)
            rows = {} if changes.students is None else self._last.rows.copy()
            stale = {s.id for among in roll for s in among} - rows.keys()
            stale |= changes.students or set()
            stale |= {name for name, row in rows.items() if row.until <= now}
            rows |= self._rows(db, look, stale, len(stale) > len(names) / 2, now)
            self._look, self._names, self._last = look, names, Snapshot(roll, rows)
            return self._last

    def _rows(
        self, db: Connection, look: Look, names: set[str], are_many: bool, now: datetime
    ) -> dict[str, Row]:
        whole, rows = are_many and Ledger(db, self._course, scheme=look.scheme), {}
        for name in names:
            book = whole or Ledger(db, self._course, None, name, look.scheme)
            rows[name] = _row(name, book.standings(name), look.scheme.settings, now)
            book.attempts.pop(name, None)  # with the parts that have now been parsed
        return rows


def _row(student: str, found: dict[str, Standing], settings: Settings, now: datetime) -> Row:
    deadlines = (moment for own in found.values() for moment in _deadlines(own))
    return Row(
        {name: own.total for name, own in found.items()},
        course_total(student, found, settings, now),
        tuple(name for name, own in found.items() if not own.rules.shows_feedback(now)),
        tuple(map(_tally, found.values())),
        tuple(filter(_is_unsettled, found.values())),
        min((moment for moment in deadlines if moment and moment >= now), default=NEVER),
    )


def _deadlines(own: Standing) -> tuple[datetime | None, ...]:
    sitting = own.rules.sitting if isinstance(own.rules, ExamRules) else None
    return own.rules.due or own.rules.closes, sitting.ends if sitting else None


def _tally(own: Standing) -> Tally:
    version = own.counted.suite_version if own.counted and own.counted.lane is None else None
    return _shared_tally(own.total.assignment, own.total.score, own.total.unmarked, version)


def _is_unsettled(own: Standing) -> bool:
    return bool(own.unresolved or own.lapsed or own.doubts or own.total.state == State.TOO_LATE)

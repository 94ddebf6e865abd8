"""Whose standings may have moved between two looks, so that only theirs are read again."""

from typing import NamedTuple, Self

from sqlalchemy import Connection, select

from autograde.course import rows
from autograde.course import tables as t
from autograde.course.folder import Folder
from autograde.course.ledger import read_scheme
from autograde.course.records import Kind
from autograde.course.standings import Scheme

# A regrade that gives the same score appends no fact, and nor does a grader's fault.
QUEUED = select(t.attempt.c.id, t.attempt.c.student).where(t.attempt.c.lane >= 0)
JOURNAL = select(t.journal.c.event, t.journal.c.student)
OF_THE_ROLL = {Kind.ENROLLED, Kind.DROPPED, Kind.SECTION, Kind.DETAILS, "added", "removed"}


class Changes(NamedTuple):
    students: set[str] | None  # None for everyone
    in_roll: bool  # who is in the class, or in which section; a new name appends no fact


class Look(NamedTuple):
    scheme: Scheme
    last_fact: int
    queued: set[tuple[int, str]]

    @classmethod
    def at(cls, db: Connection, course: Folder, assignment: str | None = None) -> Self:
        queued = set(map(tuple, db.execute(QUEUED)))
        return cls(read_scheme(db, course, assignment), rows.last_fact(db), queued)

    def since(self, db: Connection, before: "Look | None") -> Changes:
        if before is None or before.scheme != self.scheme:
            return Changes(None, True)
        new = select(t.fact.c.kind, t.fact.c.student).where(t.fact.c.id > before.last_fact)
        said = set(map(tuple, [*db.execute(new), *db.execute(JOURNAL)]))
        names = {name for _, name in said | before.queued - self.queued if name}
        in_roll = any(kind in OF_THE_ROLL for kind, _ in said)
        return Changes(None if (Kind.REGRADE, "") in said else names, in_roll)

"""The people of a course: one identity each, and who of them is in the class."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import Connection, select

from autograde.course import facts
from autograde.course import tables as t
from autograde.course.database import find, insert, upsert
from autograde.course.records import Kind, Student
from autograde.course.store import is_plain_name
from autograde.materials.names import folded as folded
from autograde.stock import schema as nb
from blocklab.content.files import storable
from blocklab.errors import BlocklabError

WIDTH = 128  # of nbgrader's columns
DETAILS = ("first_name", "last_name", "email")
NAMED_IN_FACTS = select(t.fact.c.student).where(t.fact.c.kind.in_([Kind.ENROLLED, Kind.ROLE]))
REMOVED = select(t.journal.c.student).where(t.journal.c.event == "removed")
EVERYONE = select(nb.student.c.id).union(NAMED_IN_FACTS, REMOVED)


class Roll(NamedTuple):
    """Everyone whom the course knows as a student, each in one list, by id."""

    listed: list[Student]  # the class: the roster or, until there is one, whoever has submitted
    unlisted: list[Student]
    dropped: list[Student]


@lru_cache(2**16)  # the course page asks it of each folder in submitted/
def is_valid_id(student: str) -> bool:
    tidy = student == student.strip() and not student.startswith(".")
    return tidy and len(student) <= WIDTH and is_plain_name(student)


def require_valid_id(student: str) -> None:
    if not is_valid_id(student):
        raise BlocklabError(f"{student[:80]!r} cannot be a student's id: it has to name a folder.")


class Names:
    """Gives a name as the course first knew it, or as it is if it is new."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = set(known)
        self._by_fold = {folded(name): name for name in sorted(self._known, reverse=True)}

    def __call__(self, name: str) -> str:
        # Format 1 may have left two spellings, each with its own work.
        return name if name in self._known else self._by_fold.setdefault(folded(name), name)


def names(db: Connection) -> Names:
    return Names(set(db.scalars(EVERYONE)) - facts.by_student(db, Kind.SPELLING_OF).keys())


def identify(db: Connection, name: str) -> str:
    if name != storable(name):
        require_valid_id(name)
    if find(db, nb.student, id=name).first():
        return facts.by_student(db, Kind.SPELLING_OF, name).get(name, name)
    return names(db)(name)


def read(db: Connection, student: str | None = None) -> list[Student]:
    """By id, whether in the class or not."""
    ids = {row.student: json.loads(row.json) for row in find(db, t.lms_ids, student=student)}
    sections = facts.by_student(db, Kind.SECTION, student)
    details = dict.fromkeys(facts.by_student(db, Kind.ENROLLED, student), ("", "", ""))
    for row in find(db, nb.student, id=student):
        details[row.id] = row.first_name or "", row.last_name or "", row.email or ""
    return [
        Student(name, *own, ids.get(name, {}), sections.get(name, ""))
        for name, own in sorted(details.items())
    ]


def roll(db: Connection) -> Roll:
    enrolled, dropped = (facts.by_student(db, kind) for kind in (Kind.ENROLLED, Kind.DROPPED))
    found, is_open = Roll([], [], []), not any(enrolled.values())
    for student in read(db):
        among = found.listed if enrolled.get(student.id, is_open) else found.unlisted
        (found.dropped if student.id in dropped else among).append(student)
    return found


def ensure_row(db: Connection, student: str) -> None:
    """In nbgrader's table. That puts nobody on the roster."""
    require_valid_id(student)
    if not find(db, nb.student, id=student).first():
        insert(db, nb.student, {"id": student})


def rename(db: Connection, who: str, given: Student) -> None:
    (known,) = read(db, given.id)
    old, new = ({key: storable(getattr(s, key))[:WIDTH] for key in DETAILS} for s in (known, given))
    if old != new:
        upsert(db, nb.student, {"id": given.id}, new)
        for name, value in (("roster", old), (who, new)):  # the first, so the history has it
            facts.append(db, name, Kind.DETAILS, value, given.id)


def save(db: Connection, who: str, students: Iterable[Student]) -> None:
    known, identity = {student.id: student.lms_ids for student in read(db)}, names(db)
    for student in students:
        ensure_row(db, name := identity(student.id))
        facts.append(db, who, Kind.ENROLLED, True, name)
        given = {key: getattr(student, key) for key in DETAILS}
        if values := {key: storable(text)[:WIDTH] for key, text in given.items() if text}:
            upsert(db, nb.student, {"id": name}, values)
        before, in_lms = known.get(name, {}), student.lms_ids.get("section")
        # The same roster again does not undo a move to another section.
        if section := student.section or (in_lms != before.get("section") and in_lms):
            facts.append(db, who, Kind.SECTION, section, name)
        if student.lms_ids:
            known[name] = before | student.lms_ids
            upsert(db, t.lms_ids, {"student": name}, {"json": json.dumps(known[name])})

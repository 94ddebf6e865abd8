"""The class list, in nbgrader's table."""

import json
from collections.abc import Iterable

from sqlalchemy import Connection, select

from autograde.course import tables as t
from autograde.course.database import matching, storable, upsert
from autograde.course.records import Student
from autograde.course.store import is_plain_name
from blocklab.errors import BlocklabError

WIDTH = 128  # of nbgrader's columns


def is_valid_id(student: str) -> bool:
    tidy = student == student.strip() and not student.startswith(".")
    return tidy and len(student) <= WIDTH and is_plain_name(student)


def read(db: Connection, student: str | None = None) -> list[Student]:
    c = t.student.c
    query = (
        select(c.id, c.first_name, c.last_name, c.email, t.lms_ids.c.json)
        .outerjoin(t.lms_ids, t.lms_ids.c.student == c.id)
        .where(*matching(t.student, id=student))
    )
    return [
        Student(student_id, first or "", last or "", email or "", json.loads(ids) if ids else {})
        for student_id, first, last, email, ids in sorted(db.execute(query), key=lambda r: r[0])
    ]


def enrol(db: Connection, student: str) -> None:
    if not is_valid_id(student):
        raise BlocklabError(f"{student[:80]!r} cannot be a student's id: it has to name a folder.")
    upsert(db, t.student, {"id": student}, {"id": student})


def save(db: Connection, students: Iterable[Student]) -> None:
    known = {student.id: student.lms_ids for student in read(db)}
    for student in students:
        enrol(db, student.id)
        given = {name: getattr(student, name) for name in ("first_name", "last_name", "email")}
        if values := {name: storable(text)[:WIDTH] for name, text in given.items() if text}:
            upsert(db, t.student, {"id": student.id}, values)
        if student.lms_ids:
            known[student.id] = ids = {**known.get(student.id, {}), **student.lms_ids}
            upsert(db, t.lms_ids, {"student": student.id}, {"json": json.dumps(ids)})

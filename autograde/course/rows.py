"""Reading our own tables."""

import json
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from sqlalchemy import Connection, Executable, bindparam, func, literal, select

from autograde.course import tables as t
from autograde.course.database import find, insert
from autograde.course.records import Attempt, Fact, Lane
from autograde.grading.result import Result

_COLUMNS = t.attempt.c.keys()
LAST_FACT = select(func.max(t.fact.c.id))


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def attempts(db: Connection, **values: object) -> list[Attempt]:
    return _in_order(find(db, t.attempt, **values))


def attempts_where(db: Connection, *conditions: Any) -> list[Attempt]:
    return _in_order(db.execute(select(t.attempt).where(*conditions)))


def is_queued(assignments: list[str]) -> Any:
    # Appending "" keeps the database from preferring the index by assignment to the queue's.
    return (t.attempt.c.lane >= 0) & (t.attempt.c.assignment + "").in_(assignments)


def _in_order(found: Iterable[Any]) -> list[Attempt]:
    """Oldest first."""
    return sorted(map(_as_attempt, found), key=lambda attempt: attempt.id)


def _as_attempt(row: Any) -> Attempt:
    values = dict(zip(_COLUMNS, row, strict=True))
    values["time"] = moment(values["time"])
    values["lane"] = None if values["lane"] is None else Lane(values["lane"])
    return Attempt(**values)


def result(db: Connection, attempt_id: int) -> Result | None:
    row = find(db, t.result, attempt_id=attempt_id).first()
    return Result.from_json(row.json) if row else None


def facts(db: Connection, kinds: Collection[str | None], **values: str | None) -> list[Fact]:
    """Those that are stored, oldest first. None matches everything."""
    found = _of_kinds(tuple(kinds), *(name for name, value in values.items() if value is not None))
    return [
        Fact(id, moment(time), who, kind, student, assignment, item, json.loads(value))
        for id, time, who, kind, student, assignment, item, value in sorted(
            map(tuple, db.execute(found, values))
        )
    ]


@cache
def _of_kinds(kinds: tuple[str | None, ...], *columns: str) -> Executable:
    query = select(t.fact).where(*(t.fact.c[name] == bindparam(name) for name in columns))
    return query if None in kinds else query.where(t.fact.c.kind.in_([*map(literal, kinds)]))


def last_fact(db: Connection) -> int:
    return db.scalar(LAST_FACT) or 0


def add_facts(db: Connection, *new: Fact) -> None:
    stored = (
        {**f._asdict(), "time": f.time.timestamp(), "value": json.dumps(f.value)} for f in new
    )
    insert(db, t.fact, *stored)

"""Reading our own tables."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, select

from autograde.course import tables as t
from autograde.course.database import matching
from autograde.course.records import Attempt, Lane
from autograde.result import Result


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def attempts(db: Connection, *conditions: Any, **values: object) -> list[Attempt]:
    """Oldest first."""
    query = select(t.attempt).where(*conditions, *matching(t.attempt, **values))
    return [as_attempt(row) for row in db.execute(query.order_by(t.attempt.c.id))]


def as_attempt(row: Any) -> Attempt:
    lane = None if row.lane is None else Lane(row.lane)
    return Attempt(**{**row._asdict(), "time": moment(row.time), "lane": lane})


def by_submission(found: list[Attempt]) -> dict[tuple[str, str], list[Attempt]]:
    groups: dict[tuple[str, str], list[Attempt]] = {}
    for attempt in found:
        groups.setdefault((attempt.assignment, attempt.student), []).append(attempt)
    return groups


def result(db: Connection, attempt_id: int) -> Result | None:
    text = db.scalar(select(t.result.c.json).where(t.result.c.attempt_id == attempt_id))
    return Result.from_json(text) if text else None


def extensions(db: Connection, assignment: str, student: str | None = None) -> dict[str, datetime]:
    where = matching(t.extension, assignment=assignment, student=student)
    return {row.student: moment(row.due) for row in db.execute(select(t.extension).where(*where))}

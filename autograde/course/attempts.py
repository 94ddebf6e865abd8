"""Taking attempts in, queueing them, and recording their results."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from autograde.course import facts, ledger, releases, rows, store, students
from autograde.course import tables as t
from autograde.course.database import insert, update, upsert
from autograde.course.folder import Folder
from autograde.course.layout import Layout
from autograde.course.records import Attempt, Kind, Lane, Receipt, Refused
from autograde.course.standings import Standing
from autograde.grading.result import Result
from autograde.materials.outline import Outline
from blocklab.content.files import storable
from blocklab.errors import BlocklabError, log
from blocklab.notebook.submission import Unreadable, read_submission

LAST_ID = select(func.max(t.attempt.c.id))
REQUEUE = (
    t.attempt.update()
    .where(t.attempt.c.id == bindparam("chosen"))
    .values(lane=func.coalesce(t.attempt.c.lane, Lane.REGRADE.value), ticket=t.attempt.c.ticket + 1)
)
GRADER = "grader"  # who gives a grade


def submit(
    course: Folder,
    student: str,
    assignment: str,
    files: dict[str, bytes],
    arrived: datetime | None = None,
    found: tuple[list[str], str] | None = None,
) -> Receipt:
    now = arrived or datetime.now(UTC)
    outline = course.source(assignment)
    files = store.checked(files)
    with course.db.read() as db:
        _require_allowed(db, course, student, assignment, now)  # before anything is stored
    untouched, problem = found or _look_over(outline, files)
    checksum = course.store.put(files)
    with course.write() as db:
        course.settle_layout(db, assignment)
        before = _require_allowed(db, course, student, assignment, now)
        student = before.total.student
        attempt = add(db, student, assignment, student, checksum, now, problem)
    return Receipt(
        attempt_id=attempt.id,
        student=student,
        assignment=assignment,
        number=attempt.number,
        time=attempt.time,
        checksum=checksum,
        untouched=untouched,
        exercises=len(before.layout.points),
        attempts_left=before.rules.attempts_left(before.total.attempts + attempt.uses_attempt),
        days_late=before.rules.days_late(attempt),
        problem=attempt.problem,
    )


def _require_allowed(
    db: Connection, course: Folder, student: str, assignment: str, now: datetime
) -> Standing:
    if assignment not in releases.released(db, course, [assignment], now):
        raise Refused(f"{assignment} has not been released.")
    student = students.identify(db, student)
    if facts.by_student(db, Kind.DROPPED, student):
        raise Refused("You are no longer in this course. If that is wrong, tell your instructor.")
    own = ledger.standing(db, course, student, assignment)
    if own.rules.closes and own.rules.is_closed_at(now):
        raise Refused(f"{assignment} closed at {course.settings.local(own.rules.closes)}.")
    if own.rules.attempts_left(own.total.attempts) == 0:
        raise Refused(f"No attempts are left for {assignment}: the limit is {own.rules.limit}.")
    return own


def _look_over(outline: Outline, files: dict[str, bytes]) -> tuple[list[str], str]:
    """The untouched exercises, and why the files cannot be read if they cannot."""
    if outline.is_plain:
        return [], ""
    try:
        return read_submission(outline.manifest, files).untouched(), ""
    except Unreadable as error:
        return [], str(error)
    except Exception:  # a fault of ours must not turn a submission away; the grader will report it
        log.exception("A submission could not be looked over.")
        return [], ""


def add(
    db: Connection,
    who: str,
    assignment: str,
    student: str,
    checksum: str,
    time: datetime | None,
    problem: str = "",
    mends: Attempt | None = None,
) -> Attempt:
    """A new attempt, whose files are in the store. It is queued unless it has a problem.

    One that `mends` another has that one's time.
    """
    students.ensure_row(db, student)
    number = len(rows.attempts(db, assignment=assignment, student=student)) + 1
    values = {
        "id": (db.scalar(LAST_ID) or 0) + 1,
        "student": student,
        "assignment": assignment,
        "number": number,
        "time": (mends.time if mends else time or datetime.now(UTC)).timestamp(),
        "timed": mends.timed if mends else time is not None,
        "checksum": checksum,
        "problem": storable(problem),
        "lane": None if problem else Lane.NEW.value,
        "mends": mends and mends.original,
    }
    insert(db, t.attempt, values)
    said = {"checksum": checksum, "mends": values["mends"]}
    facts.append(db, who, Kind.ATTEMPT, said, student, assignment, str(number))
    return rows.attempts(db, id=values["id"])[0]


def _update_if_wanted(db: Connection, attempt: Attempt, values: dict[str, Any]) -> bool:
    """Not if it has left the queue, or been queued anew, since it was handed to a worker."""
    (now,) = rows.attempts(db, id=attempt.id)
    wanted = now.lane is not None and now.ticket == attempt.ticket
    return wanted and update(db, t.attempt, {"id": attempt.id}, values) > 0


def record(course: Folder, attempt: Attempt, result: Result) -> Attempt | None:
    source = course.source(attempt.assignment)
    try:
        version, own = course.versions(source.id)
    except BlocklabError:  # the lesson is being saved
        version = own = ""
    if result.suite_version not in (version, ""):
        own = "earlier"  # the files changed while it was being graded
    with course.write() as db:
        layout = course.settle_layout(db, source.id)
        if result.status == "graded" and (cause := lacking(source, layout, result)):
            result = replace(result, status="grader_error", notices=[cause])
        values = outcome(source, layout, result, own)
        if not _update_if_wanted(db, attempt, values):
            return None
        if result.status == "graded":  # so a regrade that fails leaves the earlier grade standing
            save_result(db, GRADER, attempt, values["score"], result, course.seed)
    return replace(attempt, **values)


def lacking(source: Outline, layout: Layout, result: Result | None = None) -> str:
    """Why the source cannot grade all that the assignment is marked out of, if it cannot."""
    missing = layout.worth.keys() - source.points.keys() - source.manual.keys()
    if result and not source.is_plain:
        missing |= layout.points.keys() - result.exercises.keys()
    if not missing:
        return ""
    return (
        f"source/{source.id} has lost {', '.join(sorted(missing))} since its last build. "
        f"Undo that, or run `blocklab build {source.id}`."
    )


def outcome(source: Outline, layout: Layout, result: Result, own_version: str) -> dict[str, Any]:
    """The fields of an attempt that a result sets."""
    graded = result.status == "graded"
    problem = "" if graded else storable(" ".join(result.notices)) or "It could not be graded."
    values: dict[str, Any] = {"problem": problem, "lane": None}
    values["our_fault"] = result.status == "grader_error"
    if graded:
        parts = layout.parts(result, source.is_answer)
        score = round(sum(part.score or 0 for part in parts.values()), 2)
        values |= {"score": score, "parts_json": json.dumps(parts), "sandboxed": result.sandboxed}
    if not values["our_fault"]:
        values["suite_version"] = result.suite_version
        values["own_version"] = layout.with_files(own_version)
    return values


def grant(
    db: Connection, who: str, source: Outline, attempt: Attempt, result: Result, own_version: str
) -> None:
    """Give a new attempt the grade that it got elsewhere."""
    values = outcome(source, Layout.of(source), result, own_version)
    update(db, t.attempt, {"id": attempt.id}, values)
    save_result(db, who, attempt, values["score"], result, "")


def save_result(
    db: Connection, who: str, attempt: Attempt, score: float, result: Result, seed: str
) -> None:
    upsert(db, t.result, {"attempt_id": attempt.id}, {"seed": seed, "json": result.to_json()})
    about = attempt.student, attempt.assignment, str(attempt.number)
    facts.append(db, who, Kind.GRADE, float(score), *about)


def defer(course: Folder, attempt: Attempt) -> None:
    """Move an attempt to the slow lane."""
    with course.write() as db:
        _update_if_wanted(db, attempt, {"lane": Lane.SLOW.value})


def gradable(db: Connection, assignment: str, student: str | None) -> list[Attempt]:
    """A folder that could not be read left nothing to grade."""
    return [a for a in rows.attempts(db, assignment=assignment, student=student) if a.checksum]


def requeue(course: Folder, assignment: str, student: str | None) -> int:
    with course.write() as db:
        chosen = gradable(db, assignment, student)
        layout = course.settle_layout(db, assignment, new_points=True)
        if chosen and (cause := lacking(course.source(assignment), layout)):
            raise BlocklabError(cause)
        return _requeue(db, course.who, chosen, student)


def requeue_outdated(course: Folder, assignment: str, student: str | None) -> int:
    """After a change to the course's own files. One to blocklab's moves no recorded score."""
    own = course.versions(assignment)[1]
    with course.write() as db:
        layout = course.settle_layout(db, assignment, new_points=True)
        source = Layout.of(course.source(assignment))
        if lacking(course.source(assignment), layout):
            return 0
        # What an unbuilt edit adds to the source does not count yet.
        now = layout.with_files(own) if source.version == layout.version else ""
        chosen = [
            a
            for a in gradable(db, assignment, student)
            if a.lane is None and (a.our_fault or now and a.own_version not in (now, ""))
        ]
        return _requeue(db, course.who, chosen, student)


def _requeue(db: Connection, who: str, chosen: list[Attempt], student: str | None) -> int:
    if chosen:
        db.execute(REQUEUE, [{"chosen": attempt.id} for attempt in chosen])
        asked = {"attempts": len(chosen), "at": datetime.now(UTC).isoformat()}
        facts.append(db, who, Kind.REGRADE, asked, student or "", chosen[0].assignment)
    return len(chosen)

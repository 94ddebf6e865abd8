"""Takes what the outbox owes to the LMS, one grade at a time, and reads its members."""

import time
from datetime import UTC, datetime
from threading import Event
from typing import Any

from filelock import FileLock
from pylti1p3.grade import Grade

from autograde.course import Course, facts
from autograde.course.ledger import FEW
from autograde.lti import members, notes, outbox, tool
from autograde.lti.notes import Column, Notes, Pause
from autograde.lti.outbox import Entry, Row, Status
from autograde.lti.platform import Declined, Platform, Unavailable, new_column
from blocklab.errors import BlocklabError, log

POLL_SECONDS = 0.5
LOOK_SECONDS = 60  # between looks at the whole class, as a deadline passes with no new fact
SYNC_SECONDS = 900
LONGEST_PAUSE = 3600
WAITS = {Status.WAITING: (1, 300), Status.REFUSED: (60, 6 * 3600)}  # the first and the longest
CANVAS_SUBMISSION = "https://canvas.instructure.com/lti/submission"


class Courier:
    def __init__(self, course: Course) -> None:
        self.course = course
        self._platform: Platform | None = None
        self._owed: dict[tuple[str, str], Row] = {}
        self._seen, self._looked = 0, 0.0  # the last fact, and the last look at the whole class
        self._conditions: object = None
        self._no_column: dict[str, Declined] = {}

    def serve(self, stop: Event) -> None:
        """Outlasts any fault. Give it its own thread."""
        wait = POLL_SECONDS
        while not stop.wait(wait):
            wait = POLL_SECONDS
            try:
                if not tool.lacking(self.course.settings.lti):
                    self.sync_if_due()
                    self.deliver()
            except Exception as error:
                expected = isinstance(error, BlocklabError | OSError)
                log.error("The LMS will be tried again: %s", error, exc_info=not expected)
                self._conditions, wait = None, 10

    @property
    def platform(self) -> Platform:
        if self._platform is None or self._platform.lti != self.course.settings.lti:
            self._platform = Platform(self.course)
        return self._platform

    def sync_if_due(self) -> None:
        known, now = notes.read(self.course), time.time()
        is_due = known.sync.time < max(known.asked, now - SYNC_SECONDS)
        if is_due and known.members_url and now >= known.pause.until:
            members.sync(self.course, self.platform)

    def deliver(self, patience: float = 0) -> None:
        """All that is due within `patience` seconds, unless the LMS needs a pause."""
        known, now = notes.read(self.course), time.time()
        if now < known.pause.until:
            return
        self._find_owed(known)
        self._no_column.clear()
        due = {key: row for key, row in self._owed.items() if row.retry_at <= now + patience}
        for key in sorted(due, key=lambda key: due[key].tries):  # so that none blocks the rest
            time.sleep(max(0, due[key].retry_at - time.time()))
            try:
                # Read and posted under one lock, so that a later post never has an older score.
                with FileLock(self.course.scratch / "outbox.lock"):
                    for entry in outbox.entries(self.course, *key):
                        if entry.owed and entry.owed.retry_at <= time.time():
                            self._post(entry, entry.owed)
            except Unavailable as error:
                return self._pause(error)
            finally:
                del self._owed[key]
                self._note(outbox.entries(self.course, *key))

    def _find_owed(self, known: Notes) -> None:
        course = self.course
        with course.db.read() as db:
            self._seen, names = facts.students_since(db, self._seen)
        conditions = course.settings, known.columns, known.columns_url, known.asked
        is_stale = conditions != self._conditions or time.monotonic() > self._looked + LOOK_SECONDS
        if is_stale or "" in names or len(names) >= FEW:
            self._owed.clear()
            self._note(outbox.entries(course))
            self._conditions, self._looked = conditions, time.monotonic()
        else:
            for name in names:
                self._note(outbox.entries(course, name))

    def _note(self, entries: list[Entry]) -> None:
        self._owed |= {entry.key: entry.owed for entry in entries if entry.owed}

    def _post(self, entry: Entry, row: Row) -> None:
        course, assignment, known = self.course, entry.key[1], notes.read(self.course)
        row = row._replace(stamp=time.time())
        try:
            row = row._replace(column_url=self._column(assignment, known).url, stamp=time.time())
            outbox.record(course, entry, row)
            self.platform.send(known, row.column_url, _grade(entry, row, known.product))
        except Unavailable as error:
            outbox.record(course, entry, _failed(row, Status.WAITING, error))
            raise
        except Declined as error:
            # Moodle's 409: the grade was changed there within this second, by its clock.
            status = Status.WAITING if error.status == 409 else Status.REFUSED
            outbox.record(course, entry, _failed(row, status, error))
            with notes.changed(course) as known:
                known.pause, column = Pause(), known.columns.get(assignment)
                if error.status == 404 and column and column.url == row.column_url:
                    column.gone = True
        else:
            outbox.record(course, entry, row._replace(status=Status.SENT, tries=0))
            if known.pause.failures:
                with notes.changed(course) as known:
                    known.pause = Pause()

    def _column(self, assignment: str, known: Notes) -> Column:
        """One that was deleted in the LMS is not made again unasked."""
        old = known.columns.get(assignment)
        if old and not old.gone:
            return old
        if assignment in self._no_column:
            raise self._no_column[assignment]
        try:
            column = self.platform.columns(known).get(assignment)
            if old and not column:
                raise Declined("Its column is gone. Add the link again, or press Try again.")
            column = column or self.platform.add_column(known, new_column(self.course, assignment))
        except Declined as error:
            self._no_column[assignment] = error
            raise
        with notes.changed(self.course) as now:
            if now.columns.get(assignment) == old:  # or a launch has just named a better one
                now.columns[assignment] = column
            return now.columns.get(assignment, column)

    def _pause(self, error: Unavailable) -> None:
        with notes.changed(self.course) as known:
            failures = known.pause.failures
            wait = min(LONGEST_PAUSE, max(error.wait, _wait(Status.WAITING, failures)))
            known.pause = Pause(why=str(error), until=time.time() + wait, failures=failures + 1)


def _wait(status: Status, failures: int) -> float:
    first, longest = WAITS[status]
    return min(longest, first * 2 ** min(failures, 20))


def _failed(row: Row, status: Status, error: BlocklabError) -> Row:
    retry_at = time.time() + _wait(status, row.tries)
    return row._replace(status=status, why=str(error), tries=row.tries + 1, retry_at=retry_at)


def _grade(entry: Entry, row: Row, product: str) -> Grade:
    """Always with a score, and with a progress under which the LMS keeps it."""
    grade: Any = Grade()
    grade.set_user_id(row.user_id).set_score_given(row.score).set_score_maximum(row.max_score)
    grade.set_timestamp(_iso(datetime.fromtimestamp(row.stamp, UTC)))
    # Canvas shows a score that waits for a mark, and flags it. Moodle would drop it.
    is_pending = product == "canvas" and not row.is_final
    grade.set_grading_progress("PendingManual" if is_pending else "FullyGraded")
    grade.set_activity_progress("Completed")
    extra: dict[str, Any] = {}
    if handed_in := entry.total.time:  # or the time of this post would count
        extra["submission"] = {"submittedAt": _iso(handed_in)}
    if product == "canvas":  # or each post would use one of the attempts that Canvas allows
        extra[CANVAS_SUBMISSION] = {"new_submission": False}
    return grade.set_extra_claims(extra)


def _iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")

"""Grading a course's queue on a pool, for `blocklab autograde` and for the hub's service.

    with LocalPool(course.root, size=2) as pool:
        Runner(course, pool).drain()

Each attempt first gets a short time limit. One that runs out of time is not recorded: it moves to
the slow lane, which has the full limit, goes last and always leaves a worker free.
"""

import fcntl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, BinaryIO

from sqlalchemy import select

from autograde.course import attempts, facts, journal, rows
from autograde.course import tables as t
from autograde.course.course import Course
from autograde.course.database import matching
from autograde.course.ledger import FEW
from autograde.course.records import Attempt, Lane
from autograde.course.settings import Settings
from autograde.grading.job import CPU_SECONDS, Job
from autograde.grading.result import ExerciseResult, Result
from autograde.workers.local import Pool, failure
from blocklab.errors import BlocklabError, log

QUICK_CPU_SECONDS = 2
POLL_SECONDS = 0.1  # for what other processes queue or finish
RETRY_SECONDS = 10
LOOK_AHEAD = 64  # enough to see past the attempts that other graders have claimed


class Runner:
    def __init__(
        self,
        course: Course,
        pool: Pool,
        assignment: str | None = None,
        student: str | None = None,
        on_recorded: Callable[[Attempt], object] = lambda attempt: None,
    ) -> None:
        self.course, self.pool = course, pool
        self._assignment, self._student, self._on_recorded = assignment, student, on_recorded
        self._running: dict[Future[Result], Attempt] = {}
        self._resting: dict[int, float] = {}  # attempt -> when to try it again
        self._published: tuple[Settings, int] | None = None  # the settings, and the last fact
        self._wake, self._stop = threading.Event(), threading.Event()

    def drain(self) -> None:
        """Return when the queue is empty, whoever else is grading it too."""
        with self._open_claims() as claims:
            while self._step(claims):
                self._wake.wait(POLL_SECONDS)
        self.course.publish(self._assignment, self._student)

    def serve(self) -> None:
        """Grade until `stop`, outlasting faults such as a full disk. Give it its own thread."""
        with self._open_claims() as claims:
            while not self._stop.is_set():
                try:
                    if not self._step(claims):
                        self._catch_up()
                except Exception as error:
                    expected = isinstance(error, BlocklabError | OSError)
                    log.error("Grading will be tried again: %s", error, exc_info=not expected)
                    self._published = None
                    self._stop.wait(1)
                self._wake.wait(POLL_SECONDS)

    def wake(self) -> None:
        """Say that something was queued, so that it is graded at once. From any thread."""
        self._wake.set()

    def stop(self) -> None:
        """End `serve`. What is being graded stays in the queue. From any thread."""
        self._stop.set()
        self._wake.set()

    def _catch_up(self) -> None:
        """Publish what others changed: course.toml, marks, and anything else that is a fact."""
        course = self.course
        settings, seen = self._published or (None, 0)
        with course.db.read() as db:
            last, names = facts.students_since(db, seen)
            is_stored = journal.is_empty(db)
        if not is_stored:
            with course.change():
                pass  # which stores what was done in Formgrader, for the next round
        now = course.settings
        is_few = now == settings and "" not in names and len(names) < FEW and not self._student
        if names or now != settings:
            for name in names if is_few else [self._student]:
                course.publish(self._assignment, name)
        self._published = now, last

    def _open_claims(self) -> BinaryIO:
        """Graders share a queue by locking this file's byte at an attempt's id. A lock ends with
        its process, so a killed grader's attempts are free at once."""
        self.course.scratch.mkdir(exist_ok=True)
        return (self.course.scratch / "claims.lock").open("ab")

    def _step(self, claims: BinaryIO) -> bool:
        """Record what is done and start what fits. Gives whether anything is left."""
        self._wake.clear()
        for future in [future for future in self._running if future.done()]:
            attempt = self._running.pop(future)
            try:
                self._finish(attempt, future.result())
            except Exception:
                self._resting[attempt.id] = time.monotonic() + RETRY_SECONDS
                raise
            finally:
                fcntl.lockf(claims, fcntl.LOCK_UN, 1, attempt.id)
        waiting = self._waiting()
        for row in waiting:
            # One more than the workers, so that none is idle while a result is written.
            slow = sum(attempt.lane == Lane.SLOW for attempt in self._running.values())
            if len(self._running) > self.pool.size:
                break
            if row.lane == Lane.SLOW and slow >= max(1, self.pool.size - 1):
                break
            if _claim(claims, row.id):
                self._start(claims, row.id)
        return bool(waiting or self._running)

    def _waiting(self) -> list[Any]:
        now, c = time.monotonic(), t.attempt.c
        self._resting = {key: until for key, until in self._resting.items() if until > now}
        busy = [*self._resting, *(attempt.id for attempt in self._running.values())]
        query = (
            select(c.id, c.lane)
            .where(rows.is_queued(self.course.chosen(self._assignment)))
            .where(c.id.not_in(busy), *matching(t.attempt, student=self._student))
            .order_by(c.lane, c.id)
            .limit(LOOK_AHEAD)
        )
        with self.course.db.read() as db:
            return list(db.execute(query))

    def _start(self, claims: BinaryIO, attempt_id: int) -> None:
        attempt = self.course.attempt(attempt_id)
        if attempt.lane is None:  # another grader finished it before our claim
            fcntl.lockf(claims, fcntl.LOCK_UN, 1, attempt_id)
            return
        seconds = CPU_SECONDS if attempt.lane == Lane.SLOW else QUICK_CPU_SECONDS
        future = start(
            self.course, self.pool, attempt, seconds, _earlier_results(self.course, attempt)
        )
        self._running[future] = attempt
        future.add_done_callback(lambda _: self.wake())

    def _finish(self, attempt: Attempt, result: Result) -> None:
        timed_out = any(exercise.status == "timeout" for exercise in result.exercises.values())
        if timed_out and attempt.lane != Lane.SLOW:
            attempts.defer(self.course, attempt)
        elif recorded := self.course.record(attempt, result):
            self._on_recorded(recorded)


def start(
    course: Course,
    pool: Pool,
    attempt: Attempt,
    cpu_seconds: int,
    earlier: tuple[ExerciseResult, ...] = (),
) -> Future[Result]:
    seed = course.seed
    try:
        files = course.files(attempt)
    except BlocklabError as error:
        future: Future[Result] = Future()
        future.set_result(failure(attempt.assignment, str(error)))
        return future
    one_guess = course.settings.policy_for(attempt.assignment).choices == "first"
    job = Job(attempt.assignment, files, seed, cpu_seconds, attempt.student, one_guess, earlier)
    return pool.submit(job)


def _earlier_results(course: Course, attempt: Attempt) -> tuple[ExerciseResult, ...]:
    """Those of the student's last graded attempt. A regrade starts afresh."""
    if attempt.number == 1 or attempt.ticket:
        return ()
    with course.db.read() as db:
        own = rows.attempts(db, assignment=attempt.assignment, student=attempt.student)
        graded = [other.id for other in own if other.score is not None]
        result = rows.result(db, graded[-1]) if graded else None
    return tuple(result.exercises.values()) if result else ()


def _claim(claims: BinaryIO, attempt_id: int) -> bool:
    try:
        fcntl.lockf(claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, attempt_id)
    except (BlockingIOError, PermissionError):
        return False
    return True

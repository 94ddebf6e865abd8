"""Kills, a full disk, a locked database and rival graders, each against an undisturbed run."""

import errno
import itertools
import os
import shutil
import signal
import sqlite3
import threading
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from queue import Queue

import pytest

from autograde.course import Course, StorageError, database, runner
from autograde.course.runner import QUICK_CPU_SECONDS, Runner
from autograde.grading.job import CPU_SECONDS
from tests.course_support import (
    DEADLINE,
    FINISHED,
    FORK,
    NORMS,
    ScriptedPool,
    configure,
    drop,
    grade,
    interrupted,
    kill,
    late,
    new_course,
    total,
    work,
)

pytestmark = pytest.mark.slow


def outcome(root):
    """Everything that a run leaves, but for random ids."""
    with closing(Course.open(root)) as course:
        attempts = [(a.student, a.number, a.checksum, a.score, a.state) for a in course.attempts()]
        table = [(row.total[:7], row.exercises) for row in course.class_table(NORMS)]
    paths = [
        p for name in ("submitted", "autograded", "feedback") for p in (root / name).rglob("*")
    ]
    return (
        sorted(attempts),
        table,
        {p.relative_to(root): p.read_bytes() for p in paths if p.is_file()},
    )


def run(root):
    with closing(Course.open(root)) as course:
        return grade(course)


@pytest.fixture(scope="module")
def waiting(tmp_path_factory):
    """A course with work in submitted/, and a later attempt in the queue that will replace it."""
    with closing(new_course(tmp_path_factory.mktemp("faults") / "course")) as course:
        configure(course, f"[policy]\nlate_penalty = 10\n{DEADLINE}")
        drop(course, "s01", work(1), "2020-03-01 11:00:00 UTC")
        course.add_attempt("s01", NORMS, work(3), late(hours=1))
        drop(course, "s02", {"norms.ipynb": b"junk"})
    return course.root


@pytest.fixture(scope="module")
def undisturbed(waiting):
    root = shutil.copytree(waiting, waiting.with_name("undisturbed"))
    run(root)
    found = outcome(root)
    assert [standing[3] for standing, _ in found[1]] == [9.6, None]
    return found


def fill_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(("fault", "exit_code"), [(kill, -signal.SIGKILL), (fill_disk, 1)])
def test_a_rerun_finishes_after_a_fault_at_any_write(waiting, undisturbed, fault, exit_code):
    for point in itertools.count():
        root = shutil.copytree(waiting, waiting.with_name(f"{fault.__name__}{point}"))
        if (status := interrupted(partial(run, root), point, fault)) == FINISHED:
            break
        assert status == exit_code
        run(root)
        assert outcome(root) == undisturbed, f"after a fault at write {point}"
    assert point > 25


def test_a_locked_database_is_named_and_loses_nothing(waiting, undisturbed, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.05)
    root = shutil.copytree(waiting, tmp_path / "course")
    with closing(sqlite3.connect(root / "gradebook.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StorageError, match="locked"):
            run(root)
    run(root)
    assert outcome(root) == undisturbed


def test_graders_at_once_share_the_work(tmp_path):
    with closing(new_course(tmp_path / "shared")) as course:
        for n in range(12):
            drop(course, f"s{n:02}", work(n % 5, response=f"Answer {n}"))
    alone = shutil.copytree(course.root, tmp_path / "alone")
    run(alone)
    graders = [FORK.Process(target=lambda: os._exit(len(run(course.root)))) for _ in range(3)]
    for grader in graders:
        grader.start()
    for grader in graders:
        grader.join(60)
    assert sum(grader.exitcode for grader in graders) == 12
    assert outcome(course.root) == outcome(alone)


class StuckPool(ScriptedPool):
    """A job with the full time limit runs until the test lets it end."""

    def __init__(self, course):
        super().__init__(course)
        self.stuck = Queue()

    def submit(self, job):
        if job.cpu_seconds == QUICK_CPU_SECONDS:
            return super().submit(job)
        future = Future()
        self.stuck.put((job, future))
        return future


def test_the_service_outlasts_a_fault_and_loops_do_not_hold_up_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "RETRY_SECONDS", 0)
    course = new_course(tmp_path / "course")
    pool, recorded, faults = StuckPool(course), Queue(), [StorageError("The disk is full.")]

    def record(attempt, result):
        if faults:
            raise faults.pop()
        return Course.record(course, attempt, result)

    monkeypatch.setattr(course, "record", record)
    service = Runner(course, pool, on_recorded=lambda attempt: recorded.put(attempt.student))
    thread = threading.Thread(target=service.serve)
    for student in ("loop1", "loop2"):
        course.submit(student, NORMS, work(0, loops=True))
    thread.start()
    try:
        job, future = pool.stuck.get(timeout=30)
        course.submit("s01", NORMS, work())
        service.wake()
        assert recorded.get(timeout=30) == "s01" and not faults
        assert pool.stuck.empty()  # the second loop would have taken the last free worker
        assert (job.cpu_seconds, total(course, "loop1").score) == (CPU_SECONDS, None)
        future.set_result(pool.result(job))
        assert recorded.get(timeout=30) == "loop1"
        assert total(course, "loop1").score == 8
    finally:
        service.stop()
        thread.join()

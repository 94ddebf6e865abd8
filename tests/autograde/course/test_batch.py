"""The commands, and the pool of real graders behind them."""

import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from autograde.course import Course, State, Student, batch
from autograde.grading.job import Job
from autograde.workers.local import LocalPool
from blocklab.errors import BlocklabError
from tests.course_support import (
    DEADLINE,
    NORMS,
    RIGHT,
    WRONG,
    ScriptedPool,
    answer,
    blocklab,
    call,
    configure,
    drop,
    edit_source,
    grade,
    late,
    new_course,
    total,
    work,
)

pytestmark = pytest.mark.slow

# Right, but too slow for the first pass, whose limit by the clock is four seconds.
SLOW = (
    RIGHT
    + """
    import time
    time.sleep(4.5)
"""
)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def course(tmp_path):
    return new_course(tmp_path / "course")


def test_a_killed_run_leaves_no_process_and_a_rerun_finishes_it(tmp_path):
    blocklab(tmp_path, "init", "course")
    course = Course.open(tmp_path / "course")
    drop(course, "s01", answer(RIGHT))
    drop(course, "s02", answer(SLOW))
    drop(course, "s03", answer(WRONG))
    drop(course, "s04", {"norms.ipynb": b""})
    argv = [Path(sys.executable).with_name("blocklab"), "autograde", "--jobs", "1"]
    with subprocess.Popen(argv, cwd=course.root) as grader:
        try:
            wait_for(lambda: grader.poll() or total(course).state == State.GRADED)
            family = psutil.Process(grader.pid).children(recursive=True)
        finally:
            grader.kill()
    assert len(family) >= 2 and course.queue()
    wait_for(lambda: all(map(has_ended, family)))

    printed = blocklab(course.root, "autograde", "--jobs", "1", expect=1)

    right, slow, wrong, empty = (row.score for row in course.scores(NORMS))
    assert (right, slow, empty) == (4, 4, None) and wrong < 4
    assert "4/14" in printed and "norms.ipynb is empty" in printed
    attempts = course.attempts()
    assert [attempt.number for attempt in attempts] == [1, 1, 1, 1]
    assert (attempts[0].suite_version, attempts[0].sandboxed) == (
        course.materials.version(NORMS),
        True,
    )


def test_a_worker_that_dies_is_replaced_and_its_job_retried(course):
    job, before = Job(NORMS, answer(RIGHT), course.seed), psutil.Process().children()

    def kill_worker():
        def new():
            children = [p for p in psutil.Process().children() if p not in before]
            return [p for p in children if not has_ended(p) and LocalPool.__module__ in p.cmdline()]

        (worker,) = wait_for(new)
        before.append(worker)
        worker.kill()

    with LocalPool(course.root, 1) as pool:
        future = pool.submit(job)
        kill_worker()
        kill_worker()
        assert (future.result(120).status, future.result().score) == ("grader_error", None)
        future = pool.submit(job)
        kill_worker()
        assert future.result(120).score == 4


def test_changed_points_regrade_and_show_whose_scores_moved(course, monkeypatch):
    pool = ScriptedPool(course)
    monkeypatch.setattr(batch, "open_pool", lambda *args, **options: pool)
    drop(course, "s01", work())
    drop(course, "s02", work(1))
    assert "s02 1 4 4 - 9/14" in call(course, "autograde")
    call(course, "autograde", NORMS)
    assert len(pool.jobs) == 2
    edit_source(
        course, lambda _, by_id: by_id["layer_norm_check"]["metadata"]["nbgrader"].update(points=6)
    )
    printed = call(course, "autograde")
    moved = printed[printed.index("Scores that moved") + 2 :]
    assert moved[:2] == ["s01 01-norms 1 12 14", ""]
    call(course, "regrade", NORMS, "s02")
    call(course, "autograde", "--force")
    assert len(pool.jobs) == 2 + 2 + 1 + 2


def test_the_instructors_commands(course):
    configure(course, f"[policy]\nlate_penalty = 10\n{DEADLINE}")
    course.add_attempt("s01", NORMS, work(1, mistake="unbiased_variance"), late(hours=1))
    course.add_attempt("[red]s02", NORMS, {"norms.ipynb": b"junk"})
    grade(course)
    course.add_attempt("s03", NORMS, work())

    status = call(course, "status")
    assert "s01 1 4 4 - 7.6/14 late: -1.4" in status and "s03 01-norms 1 new" in status
    assert "[red]s02 01-norms 1 It is not a notebook." in status
    assert "layer_norm unbiased_variance 1 s01" in call(course, "report")
    assert "2020-03-03 12:00 UTC" in call(course, "extend", NORMS, "s01", "--days", "2")[0]
    marked = call(course, "mark", NORMS, "s01", "norms_explain", "--points", "2")
    assert marked == ["s01 now has 11 of 14 in 01-norms."]
    listed = call(course, "attempts", "s01")[2]
    assert listed.startswith("01-norms 1 2020-03-01 13:00 UTC graded 9 yes")
    assert call(course, "attempts", "s01", NORMS, "--feedback", "1")[0] == "<!doctype html>"
    call(course, "release", NORMS, "--withdraw")
    assert course.released() == []


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("autograde 01-nroms", "no assignment called '01-nroms'"),
        ("autograde ..", "no assignment called '..'"),
        ("attempts nobody", "no student"),
        ("regrade 01-norms nobody", "no student"),
        ("extend 01-norms s01", "one of --until"),
        ("extend 01-norms s01 --until soon", "'soon' is not a date"),
        ("mark 01-norms s01 layer_norm --extra-credit 1e308", "between 0 and 1000"),
    ],
)
def test_a_bad_call_gets_one_line(course, args, cause):
    configure(course, DEADLINE)
    course.add_students([Student("s01")])
    with pytest.raises(BlocklabError, match=cause):
        call(course, *args.split())

"""The class's scores, which are kept between looks, are those that a fresh reading gives."""

import time
from contextlib import closing
from dataclasses import astuple
from datetime import UTC, datetime, timedelta

import pytest

from autograde.course import Course, Mark, Student
from tests.course_support import NORMS, configure, grade, in_formgrader, new_course, work


@pytest.fixture
def course(tmp_path):
    course = new_course(tmp_path / "course")
    course.add_students(Student(f"s{n:02}") for n in range(1, 7))
    for name in ("s01", "s02"):
        course.submit(name, NORMS, work(3))
    grade(course)
    return course


def test_every_kind_of_change_shows_at_the_next_look(course):
    changes = [
        lambda other: other.submit("s03", NORMS, work(1)),
        grade,
        lambda other: other.mark("s01", NORMS, "norms_explain", Mark(2)),
        lambda other: in_formgrader(other, "s02", "norms_explain", manual_score=1),
        lambda other: other.regrade(),
        grade,
        lambda other: other.regrade(NORMS, "s01"),
        grade,
        lambda other: other.submit("s04", NORMS, work(crash=True)),
        grade,
        lambda other: other.excuse("s05", NORMS),
        lambda other: other.add_students([Student("s01", "Student", "01")]),
        lambda other: other.set_section("s02", "Evening"),
        lambda other: other.drop("s02"),
        lambda other: other.add_students([Student("s07")]),
        lambda other: configure(other, "[policy]\ndue = 2020-01-01\nlate_penalty = 10"),
    ]
    for number, change in enumerate(changes):
        before = course.overview.read()
        with closing(Course.open(course.root)) as other:  # as another process would
            change(other)
        with closing(Course.open(course.root)) as fresh:
            assert shown(course.overview.read()) == shown(fresh.overview.read()), number
        assert shown(course.overview.read()) != shown(before), number


def shown(snapshot):
    return snapshot.roll, [
        (row.scores, row.total, row.hidden, [*map(astuple, row.tallies)], row.unsettled)
        for row in snapshot.listed
    ]


@pytest.mark.slow
def test_a_deadline_that_passes_shows_with_no_write(course):
    due = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=3)
    configure(course, f"[policy]\ndue = {due.isoformat()}\nfeedback = 'after_deadline'")
    hidden = course.overview.read().rows["s01"].hidden
    assert hidden == (NORMS,) or datetime.now(UTC) > due  # on a very busy machine
    time.sleep(max(0, due.timestamp() - time.time()) + 0.1)
    rows = course.overview.read().rows
    assert rows["s01"].hidden == () and rows["s06"].total.so_far == 0

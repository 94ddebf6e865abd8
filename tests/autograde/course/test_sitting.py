"""An exam's window and clock, with no hub."""

from datetime import UTC, datetime, timedelta

import pytest

from autograde.course import Accommodation, Kind, Refused, proctoring
from blocklab.errors import BlocklabError
from tests.course_support import call, configure
from tests.exam_support import EXAM, copy_of, course_with_exam

pytestmark = pytest.mark.slow

MINUTE = timedelta(minutes=1)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return course_with_exam(tmp_path_factory.mktemp("exam") / "course")


@pytest.fixture
def course(built, tmp_path):
    return copy_of(built, tmp_path / "course")


def window(course, minutes=60, policy="", **from_now):
    now = datetime.now(UTC)
    lines = [f"{key} = {(now + n * MINUTE).isoformat()}" for key, n in from_now.items()]
    lines += [f"minutes = {minutes}"] * bool(minutes)
    configure(course, "\n".join([f"[policy]\n{policy}", f"[assignments.{EXAM}]", *lines]))


def left(course, student):
    return round((proctoring.sitting(course, student, EXAM).ends - datetime.now(UTC)) / MINUTE)


def began_ago(course, student, minutes):
    start = proctoring.start(course, student, EXAM).start
    earlier = start._replace(at=(datetime.now(UTC) - minutes * MINUTE).isoformat())
    with course.change() as change:
        change.put(Kind.STARTED, earlier._asdict(), student, EXAM)


@pytest.mark.parametrize(
    ("dates", "why"),
    [
        ({}, "is not open"),
        ({"policy": "opens = 2020-01-01"}, "is not open"),  # the homework's date opens no exam
        ({"opens": 5}, "opens 2"),
        ({"opens": -90, "closes": -1}, "closed at"),
        ({"opens": -90, "due": -1}, "closed at"),
        ({"opens": -1, "minutes": 0}, "neither a time limit nor a closing time"),
    ],
)
def test_nobody_starts_outside_the_window(course, dates, why):
    course.accommodate("s01", Accommodation(days=3))  # which is for homework
    window(course, **dates)
    with pytest.raises(Refused, match=why):
        proctoring.start(course, "s01", EXAM)


@pytest.mark.parametrize(
    ("dates", "usual", "with_half_more"),
    [({}, 60, 90), ({"closes": 20}, 20, 50), ({"closes": 40, "minutes": 0}, 40, 60)],
)
def test_closing_cuts_the_limit_but_no_accommodation(course, dates, usual, with_half_more):
    window(course, opens=-1, **dates)
    course.accommodate("s02", Accommodation(exam_time=1.5))
    for student in ("s01", "s02"):
        proctoring.start(course, student, EXAM)
    assert (left(course, "s01"), left(course, "s02")) == (usual, with_half_more)
    own = proctoring.sitting(course, "s02", EXAM)
    attempt = course.add_attempt("s02", EXAM, course.paper("s02", EXAM), own.ends)
    assert not course.standing("s02", EXAM).rules.is_too_late(attempt)
    assert own.handed_in(course.attempts("s02", EXAM)) == attempt


def test_neither_a_second_start_nor_an_edit_moves_a_clock(course):
    window(course, opens=-1)
    first = proctoring.start(course, "s01", EXAM)
    window(course, minutes=5, opens=-10, closes=-5)
    proctoring.set_code(course, EXAM, "new code")
    assert proctoring.start(course, "S01", EXAM) == first
    course.accommodate("s01", Accommodation(exam_time=2))
    course.accommodate("s01", Accommodation())
    assert left(course, "s01") == 120


def test_an_extension_lets_one_student_sit_it_later(course):
    window(course, opens=-200, closes=-100)
    course.extend("s01", EXAM, datetime.now(UTC) + 100 * MINUTE)
    proctoring.publish(course, EXAM)
    proctoring.start(course, "s01", EXAM)
    assert left(course, "s01") == 60
    assert [course.terms(name, EXAM).feedback_open for name in ("s01", "s02")] == [False, True]


def test_time_for_all_is_for_those_still_in_the_room(course):
    window(course, opens=-200)
    began_ago(course, "s01", 62)
    began_ago(course, "s02", 150)
    proctoring.start(course, "s03", EXAM)
    proctoring.finish(course, "s03", EXAM)
    said = call(course, "exam", "add-time", EXAM, "10")
    assert said == ["Added 10 minutes for 2 students.", "These had ended, and can go on: s01."]
    proctoring.start(course, "s04", EXAM)
    assert [left(course, f"s0{n}") for n in (1, 2, 3, 4)] == [10, -90, 0, 70]
    # s01 is writing in that time.
    assert proctoring.take_back_time(course, EXAM, ["s01", "s04"]) == ["s04"]
    assert (left(course, "s01"), left(course, "s04")) == (10, 60)
    assert any("added time" in line and "10 minutes" in line for line in call(course, "history"))


@pytest.mark.parametrize("minutes", [0, -5, 1e9, float("nan")])
def test_absurd_time_is_refused(course, minutes):
    with pytest.raises(BlocklabError, match="Added time has to be"):
        proctoring.add_time(course, EXAM, ["s01"], minutes)


def test_a_dropped_student_cannot_start_and_closing_spares_those_who_have(course):
    window(course)
    call(course, "exam", "open", EXAM)
    course.drop("s02")
    with pytest.raises(Refused, match="no longer in this course"):
        proctoring.start(course, "s02", EXAM)
    proctoring.start(course, "s01", EXAM)
    call(course, "exam", "close", EXAM)
    with pytest.raises(Refused, match="is not open"):
        proctoring.start(course, "s03", EXAM)
    assert left(course, "s01") == 60

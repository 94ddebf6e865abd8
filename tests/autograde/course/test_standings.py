"""The policy's effect on a standing, through the pure function and through the commands."""

import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

from autograde.course import Accommodation, Attempt, Course, Kind, Mark, Refused, State, Student
from autograde.course.layout import Layout
from autograde.course.settings import parse_settings
from autograde.course.standings import Scheme, course_total, standings
from autograde.lms import canvas_csv, plain_csv
from blocklab.errors import BlocklabError
from tests.course_support import (
    DEADLINE,
    NORMS,
    blocklab,
    call,
    configure,
    grade,
    late,
    new_course,
    total,
    work,
)

TEN = Layout({"x": 10}, {}, [], {"one": {"x": "x"}})
TWO = "[assignments.a]\ndue = 2020-03-08 12:00\n[assignments.b]\ndue = 2020-03-01 12:00\n"


def attempt(name, time, score=10, number=1):
    time = datetime.fromisoformat(time).astimezone(UTC) if isinstance(time, str) else time
    head = number, "s", name, number, time, True, "sum", score, "", "", True, None, 0, False
    return Attempt(*head, parts_json=f'{{"x": [{score}, "passed", null, ""]}}')


def stand(text, *attempts, said=None):
    settings = parse_settings(text)
    scheme = Scheme(settings, {name: (TEN, settings.policy_for(name)) for name in "ab"})
    found = standings("s", attempts, said or {}, scheme)
    return found["a"], found["b"], course_total("s", found, settings, late(days=3))


@pytest.fixture
def course(tmp_path):
    course = new_course(tmp_path / "course")
    course.add_students([Student("s01"), Student("s02", lms_ids={"section": "Evening"})])
    return course


def rows(export):
    return list(csv.DictReader(io.StringIO(export.content.decode("utf-8-sig"))))


@pytest.mark.parametrize(
    ("due", "time", "days"),
    [
        ("2026-10-24 17:00", "2026-10-25 16:30+01:00", 1),
        ("2026-10-24 17:00", "2026-10-25 17:01+01:00", 2),
        ("2026-03-28 17:00", "2026-03-29 17:30+02:00", 2),
        ("2026-10-25 02:30", "2026-10-25 02:10+01:00", 1),  # in the hour that comes twice
    ],
)
def test_days_are_those_of_the_courses_clocks(due, time, days):
    text = f"timezone = 'Europe/Paris'\n[policy]\nlate_penalty = 10\ndue = {due}"
    assert stand(text, attempt("a", time))[0].total.penalty == days


@pytest.mark.parametrize(
    ("delay", "score"), [({"minutes": 15}, 10), ({"minutes": 16}, 8), ({"days": 9}, 5)]
)
def test_a_grace_period_and_a_cap(delay, score):
    text = f"[policy]\nlate_penalty = 20\ngrace_minutes = 15\nmax_penalty = 50\n{TWO}"
    assert stand(text, attempt("b", late(**delay)))[1].total.score == score


def test_grace_days_are_spent_first_in_order_of_due_date():
    text = f"[policy]\nlate_penalty = 10\ngrace_days = 3\n{TWO}"
    both = attempt("a", late(days=9)), attempt("b", late(days=2))
    a, b, whole = stand(text, *both)
    assert (b.total.score, a.total.score, whole.grace_days_left) == (10, 9, 0)
    a, b, whole = stand(text, *both, said={(Kind.EXCUSED, "b", ""): True})
    assert (b.total.score, a.total.score, whole.grace_days_left) == (None, 10, 1)


@pytest.mark.parametrize(("second", "left"), [(9, 3), (10, 1)])
def test_the_best_attempt_spends_grace_days_only_for_a_gain(second, left):
    text = f"[policy]\nlate_penalty = 10\ngrace_days = 3\ncounts = 'best'\n{TWO}"
    _, b, whole = stand(text, attempt("b", late(), 9), attempt("b", late(days=2), second, 2))
    assert (b.total.score, whole.grace_days_left) == (second, left)


def test_the_total_is_by_weight_and_shows_a_student_nothing_early():
    text = TWO.replace("a]", "a]\nweight = 3\nfeedback = 'after_deadline'") + "weight = 1"
    a, b = attempt("a", late(), 10), attempt("b", late(), 6)
    assert stand(text, a, b)[2][1:3] == (90, 60)
    assert stand(text, a)[2][1:3] == (75, 0)
    assert stand(text, a, said={(Kind.EXCUSED, "b", ""): True})[2][1:3] == (100, None)
    assert stand(text, b)[2][1:3] == (15, 60)


def test_nothing_stamped_after_closing_counts_and_an_extension_moves_both_dates(course):
    configure(course, f"{DEADLINE}closes = 2020-03-03 12:00")
    course.add_attempt("s01", NORMS, work(1), late(days=2))
    for student in ("s01", "s02"):
        course.add_attempt(student, NORMS, work(), late(days=2, seconds=1))
    grade(course)
    assert [(s.state, s.score) for s in course.scores()] == [("graded", 9), ("too late", None)]
    with pytest.raises(Refused, match="closed at 2020-03-03 12:00"):
        course.submit("s01", NORMS, work())
    printed = call(course, "extend", NORMS, "s02", "--days", "1")
    assert "due 2020-03-02 12:00 UTC and closes 2020-03-04 12:00 UTC" in printed[0]
    assert total(course, "s02").score == 12 and (course.root / "feedback/s02" / NORMS).exists()
    call(course, "extend", NORMS, "s02", "--cancel")
    assert not (course.root / "feedback/s02" / NORMS).exists()


def test_an_assignment_is_released_from_when_it_opens(tmp_path):
    course, today = Course.create(tmp_path), datetime.now(UTC).date()
    course.release(NORMS)
    opens = f"[assignments.{NORMS}]\nopens = {today + timedelta(2)}\n[assignments.03-masks]\n"
    configure(course, f"{opens}opens = {today}")
    assert course.released() == ["03-masks"]
    with pytest.raises(Refused, match="not been released"):
        course.submit("s01", NORMS, work())
    course.release("03-masks", False)
    assert course.released() == []


def test_sections_accommodations_and_extra_attempts(course):
    own = "closes = 2020-03-02 12:00\nminutes = 60\nsections.evening.due = 2020-03-01 20:00"
    configure(course, f"[policy]\nattempts = 1\n{DEADLINE}{own}")
    call(course, "accommodate", "s02", "--days", "2", "--attempts", "1")
    call(course, "accommodate", "s02", "--exam-time", "1.5")
    for _ in range(2):
        printed = call(course, "extend", NORMS, "s02", "--attempts", "2")
    assert printed == [f"Attempts left for s02 at {NORMS}: 6."]
    first, second = (course.terms(student, NORMS) for student in ("s01", "s02"))
    assert (first.due, first.minutes, first.attempts_left) == (late(), 60, 1)
    assert (second.due, second.closes) == (late(days=2, hours=8), late(days=3, hours=8))
    assert second.minutes == 90
    assert [row["id"] for row in rows(plain_csv(course, None, "EVENING"))] == ["s02"]
    call(course, "section", "", "s02")
    course.add_students([Student("s02", lms_ids={"section": "Evening"})])  # the same roster again
    course.accommodate("s02", Accommodation())
    course.grant_attempts("s02", NORMS, None)
    assert course.terms("s02", NORMS) == first
    with pytest.raises(BlocklabError, match="Nobody is in a section"):
        call(course, "status", "--section", "Evening")
    with pytest.raises(BlocklabError, match="factor"):
        call(course, "accommodate", "s02", "--exam-time", "nan")


def test_excused_dropped_and_marked_with_no_work(course):
    configure(course, "[policy]\nweight = 1")
    course.submit("s01", NORMS, work())
    assert rows(plain_csv(course))[0]["total"] == ""  # being graded is not a zero
    grade(course)
    assert call(course, "mark", NORMS, "s02", "layer_norm", "--points", "3.5") == [
        f"s02 now has 3.5 of 14 in {NORMS}."
    ]
    call(course, "excuse", NORMS, "s01")
    assert [(r[NORMS], r["total"]) for r in rows(plain_csv(course))] == [("EX", ""), ("3.5", "25")]
    assert [r[NORMS] for r in rows(plain_csv(course, NORMS))] == ["EX", "3.5"]
    assert [r[NORMS] for r in rows(canvas_csv(course, NORMS))] == ["14", "EX", "3.5"]
    call(course, "excuse", NORMS, "s01", "--cancel")
    before = plain_csv(course)
    call(course, "drop", "s01")
    assert "s01" not in "".join(call(course, "status") + call(course, "export"))
    with pytest.raises(Refused, match="no longer"):
        course.submit("S01", NORMS, work())
    call(course, "drop", "s01", "--undo")
    assert plain_csv(course) == before
    assert [line.split(" s01 ")[-1] for line in call(course, "history", "s01")[-5:-1]] == [
        f"{NORMS} excused - yes",
        f"{NORMS} excused yes -",
        "dropped - yes",
        "dropped yes -",
    ]
    course.mark("s02", NORMS, "layer_norm", Mark())
    assert total(course, "s02")[2:4] == (State.NOT_SUBMITTED, None)


def test_a_new_course_does_not_punish_a_second_try(course):
    text = (course.root / "course.toml").read_text()
    configure(course, text.replace("late_penalty = 0", "late_penalty = 10") + DEADLINE)
    course.add_attempt("s01", NORMS, work(), late())
    grade(course)
    course.submit("s01", NORMS, work())
    grade(course)
    assert total(course).score == 12


@pytest.mark.slow
def test_next_years_course_has_the_materials_and_policy_and_nothing_else(course, tmp_path):
    configure(
        course,
        f"format = 1\n[policy]\nattempts = 2  # As agreed.\n{DEADLINE}opens = '2020-02-01'\n"
        "adopted_penalty.s01 = 1\nadopted_penalty.s02 = 2\nsections.A.due = 2020-03-02 09:00\n"
        "[database]\nurl = 'sqlite:///gradebook.db'\n",
    )
    call(course, "excuse", NORMS, "s01")
    (course.root / "grades.csv").touch()
    (course.root / "suite").mkdir()
    (course.root / "suite/notes.txt").write_text("Ours.")

    assert "Not copied from course: grades.csv" in blocklab(
        tmp_path, "init", "next", "--from", "course"
    )

    new = Course.open(tmp_path / "next")
    assert (new.assignments(), new.students(), new.history("s01")) == ([NORMS], [], [])
    assert new.seed != course.seed and (new.root / "suite/notes.txt").exists()
    rules, text = new.settings.policy_for(NORMS), (new.root / "course.toml").read_text()
    assert (rules.due, rules.opens) == (late(days=364), datetime(2021, 1, 30, tzinfo=UTC))
    assert rules.sections["A"].due == datetime(2021, 3, 1, 9)
    assert "# As agreed." in text and "s0" not in text and "url" not in text
    assert blocklab(tmp_path, "--version").startswith("blocklab 0.")

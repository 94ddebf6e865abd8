"""course.toml, and what it makes of a student's attempts."""

from datetime import UTC, datetime

import pytest

from autograde.course import Course, Refused, State, Student
from autograde.course.settings import read_settings
from blocklab.errors import BlocklabError
from tests.course_support import (
    DEADLINE,
    DUE,
    NORMS,
    configure,
    grade,
    late,
    new_course,
    total,
    work,
)

TEXT = """# Café
timezone = "Europe/Paris"
[policy]
attempts = 2
late_penalty = 10
[assignments.01-norms]
due = 2027-07-01 17:00:00
attempts = 5
"""


@pytest.fixture
def course(tmp_path):
    return new_course(tmp_path / "course")


def settings_from(folder, content):
    (folder / "course.toml").write_bytes(content)
    return read_settings(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_it_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    settings = settings_from(tmp_path, TEXT.replace("\n", newline).encode(encoding))
    own, other = settings.policy_for(NORMS), settings.policy_for("02-dropout")
    assert (own.due, own.attempts) == (datetime(2027, 7, 1, 15, tzinfo=UTC), 5)
    assert (own.late_penalty, other.due, other.attempts) == (10, None, 2)


def test_no_break_spaces_are_spaces_except_in_quotes(tmp_path):
    pasted = f"{TEXT}[dask]\ntls_ca = 'my ca.pem' \n".replace(" ", "\xa0")
    settings = settings_from(tmp_path, pasted.encode())
    assert settings.policy_for(NORMS).due == datetime(2027, 7, 1, 15, tzinfo=UTC)
    assert settings.dask.tls_ca == "my\xa0ca.pem"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2027-01-31", "2027-01-31 23:59:59"),
        ('"2027-01-31"', "2027-01-31 23:59:59"),
        ('"2027-01-31 17:00"', "2027-01-31 17:00:00"),
        ("2027-01-31 17:00", "2027-01-31 17:00:00"),
        ("2027-01-31T17:00:00+02:00", "2027-01-31 15:00:00"),
    ],
)
def test_ways_to_write_a_due_date(tmp_path, written, meant):
    settings = settings_from(tmp_path, f"[policy]\ndue = {written}".encode())
    assert settings.policy_for(NORMS).due == datetime.fromisoformat(meant + "Z")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[policy]\natempts = 3", "policy.atempts. Is it attempts?"),
        ("attempts = 3", "attempts is under the wrong"),
        ("[policy]\nattempts = -1", "policy.attempts"),
        ("[policy]\nattempts = true", "policy.attempts"),
        ("[policy]\nlate_penalty = nan", "policy.late_penalty"),
        ("[policy]\ncounts = 'first'", "policy.counts"),
        ("[policy]\ncounts = “best”", "straight quotes"),
        ("[assignments.01-norms]\ndue = 2027-02-30", "due = 2027-02-30"),
        ("[assignments.01-norms]\ndue = '31/01/2027'", "assignments.01-norms.due"),
        ("[assignments.01-norms]\ndue = 17:00:00", "assignments.01-norms.due"),
        ("[assignments.01-nroms]\nattempts = 1", "01-nroms"),
        ('timezone = "Paris"', "timezone"),
        ('[dask]\ntls_ca = "C:\\Users\\ca.pem"', "single quotes"),
        ('[database]\nurl = "mysql://x"', "database.url"),
        ("[assignments.01-norms]\ngrace_days = 1", "under [policy]"),
        ("[policy]\ndue = 2027-02-02\ncloses = 2027-02-01", "closes is before due"),
        ("[policy]\ndue = 2027-02-02\nopens = 2027-02-03", "due is before opens"),
        ("[policy]\nweight = -1", "policy.weight"),
        ("\n", "course.toml is empty"),
        ("format = 3\nnew_key = 1", "Upgrade blocklab"),
    ],
)
@pytest.mark.sampled(2)
def test_a_wrong_setting_is_refused_by_name(course, text, named):
    configure(course, text)
    with pytest.raises(BlocklabError) as refusal:
        Course.open(course.root)
    assert named in str(refusal.value) and "\n" not in str(refusal.value)


@pytest.mark.parametrize("unsound", ["[policy]\natempts = 3", ""])
def test_a_typo_or_a_half_saved_file_does_not_change_a_running_course(course, unsound):
    configure(course, "[policy]\nattempts = 2")
    assert course.terms("s01", NORMS).attempts_left == 2
    configure(course, unsound)
    assert course.submit("s01", NORMS, work()).attempts_left == 1


def test_only_gradable_attempts_are_counted_against_the_limit(course):
    configure(course, "[policy]\nattempts = 2")
    assert "empty" in course.submit("s01", NORMS, {"norms.ipynb": b""}).problem
    course.submit("s01", NORMS, work(crash=True))
    grade(course)
    assert [course.submit("s01", NORMS, work(n)).attempts_left for n in (1, 2)] == [1, 0]
    with pytest.raises(Refused, match="limit is 2"):
        course.submit("s01", NORMS, work())
    assert [attempt.number for attempt in course.attempts("s01")] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("delay", "score"),
    [
        ({"seconds": 0.9}, 12),
        ({"seconds": 1}, 10.6),
        ({"days": 1}, 10.6),
        ({"days": 1, "seconds": 1}, 9.2),
        ({"days": 30}, 0),
    ],
)
def test_each_day_begun_costs_a_share_of_the_maximum(course, delay, score):
    configure(course, f"[policy]\nlate_penalty = 10\n{DEADLINE}")
    course.add_attempt("s01", NORMS, work(), late(**delay))
    grade(course)
    assert total(course).score == score


def test_policy_changes_and_extensions_need_no_regrade(course):
    for points, time in ((3, late(days=-1)), (4, late(hours=1)), (1, late(hours=2))):
        course.add_attempt("s01", NORMS, work(points), time)
    grade(course)

    def counted():
        assert grade(course) == []
        standing = total(course)
        attempt = course.attempt(standing.attempt_id)
        shown = course.root / "submitted" / "s01" / NORMS / "norms.ipynb"
        assert shown.read_bytes() == course.files(attempt)["norms.ipynb"]
        return attempt.number, standing.score

    configure(course, DEADLINE)
    assert counted() == (3, 9)
    configure(course, f"[policy]\ncounts = 'best'\n{DEADLINE}")
    assert counted() == (2, 12)
    configure(course, f"[policy]\ncounts = 'best'\nlate_penalty = 10\n{DEADLINE}")
    assert counted() == (1, 11)
    course.extend("s01", NORMS, late(days=1))
    assert counted() == (2, 12)
    course.extend("s01", NORMS, None)
    assert counted() == (1, 11)
    assert len(course.attempts()) == 3


def test_feedback_waits_for_the_students_own_deadline(course):
    configure(course, f"[policy]\nfeedback = 'after_deadline'\n{DEADLINE}")
    course.add_students([Student("s01"), Student("s02")])
    course.extend("s02", NORMS, datetime(2999, 1, 1))
    first, second = (course.terms(student, NORMS) for student in ("s01", "s02"))
    assert (first.due, first.extended, first.feedback_open) == (DUE, False, True)
    assert (second.extended, second.feedback_open) == (True, False)
    with pytest.raises(BlocklabError, match="before the class's"):
        course.extend("s01", NORMS, late(days=-1))


def test_an_unreadable_last_attempt_leaves_the_earlier_grade_standing(course):
    course.submit("s01", NORMS, work(3))
    course.submit("s01", NORMS, {"norms.ipynb": b"%PDF"})
    grade(course)
    assert (total(course).state, total(course).score) == (State.NEEDS_ATTENTION, 11)
    course.submit("s01", NORMS, work(4))
    grade(course)
    assert (total(course).state, course.needs_attention()) == (State.GRADED, [])

"""Attempts, marks, reports and the folders of a course."""

import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from autograde.course import Course, Mark, Refused, State, Student, inbox
from autograde.grading.job import Job
from blocklab.errors import BlocklabError
from tests.course_support import (
    DEADLINE,
    NORMS,
    ScriptedPool,
    configure,
    drop,
    edit_source,
    grade,
    late,
    new_course,
    total,
    work,
)


@pytest.fixture
def course(tmp_path):
    return new_course(tmp_path / "course")


def test_each_course_has_a_secret_seed_and_is_never_overwritten(course, tmp_path):
    assert course.seed != new_course(tmp_path / "other").seed
    for name in ("seed", "gradebook.db"):
        assert (course.root / name).stat().st_mode & 0o777 == 0o600
    with pytest.raises(BlocklabError, match="a course already"):
        Course.create(course.root)
    with pytest.raises(BlocklabError, match="not a course"):
        Course.open(tmp_path)


def test_a_newer_gradebook_is_refused(course):
    with closing(sqlite3.connect(course.root / "gradebook.db")) as db, db:
        db.execute("UPDATE blocklab_meta SET value = '3' WHERE key = 'format'")
    with pytest.raises(BlocklabError, match="format 3"):
        Course.open(course.root)


@pytest.mark.slow
def test_the_commands_import_neither_torch_nor_nbgrader(course):
    course.submit("s01", NORMS, work())
    grade(course)
    script = """
import sys
from autograde.cli import app
for command in ("autograde", "status", "report"):
    app([command], standalone_mode=False)
assert not {"torch", "nbgrader"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=course.root, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"Nothing new" in done.stdout and b"12/14" in done.stdout


def test_a_receipt_is_for_files_that_are_already_stored(course, tmp_path):
    before, files = datetime.now(UTC), work() | {"data/é.txt": b"1"}
    receipt = course.submit("s01", NORMS, files | {"timestamp.txt": b"2001-01-01 00:00:00 UTC"})
    assert before <= receipt.time <= datetime.now(UTC)
    assert (receipt.number, receipt.untouched) == (1, list(course.outline(NORMS).points))
    reopened = Course.open(course.root)
    (attempt,) = reopened.queue()
    assert reopened.files(attempt) == files
    assert not course.store.path(receipt.checksum).stat().st_mode & 0o222


@pytest.mark.parametrize("name", ["../x", "/x", "a//b", "a\\b", "a\0", "norms.ipynb/x", "x" * 300])
@pytest.mark.sampled(2)
def test_a_path_cannot_leave_the_folder(course, name):
    with pytest.raises(BlocklabError):
        course.submit("s01", NORMS, work() | {name: b""})
    with pytest.raises(BlocklabError):
        course.submit(name, NORMS, work())
    assert course.attempts() == []


def test_an_unreleased_assignment_takes_no_submission(course):
    course.release(NORMS, False)
    with pytest.raises(Refused, match="not been released"):
        course.submit("s01", NORMS, work())


def test_a_half_saved_lesson_turns_no_submission_away(course):
    (course.root / "source" / NORMS / "norms.ipynb").write_text("{")
    assert course.submit("s01", NORMS, work()).number == 1
    assert Course.open(course.root).scores()[0].state == State.QUEUED
    with pytest.raises(BlocklabError, match="not a sound nbgrader notebook"):
        Course.open(course.root).outline(NORMS)


def test_a_race_cannot_pass_the_attempt_limit(course):
    configure(course, "[policy]\nattempts = 3")
    handles, files = [course, Course.open(course.root)], work()
    with ThreadPoolExecutor(8) as threads:
        futures = [threads.submit(handles[n % 2].submit, "s01", NORMS, files) for n in range(16)]
    assert sorted(f.result().number for f in futures if not f.exception()) == [1, 2, 3]
    assert sum(isinstance(future.exception(), Refused) for future in futures) == 13


def test_ungraded_is_told_from_zero(course):
    configure(course, f"[policy]\nlate_penalty = 100\n{DEADLINE}")
    course.add_students(map(Student, ["absent", "crash", "junk", "waiting", "zero"]))
    course.submit("zero", NORMS, work())
    course.submit("crash", NORMS, work(crash=True))
    drop(course, "junk", {"norms.ipynb": b"junk"})
    grade(course)
    course.submit("waiting", NORMS, work())
    assert {row.student: (row.state, row.score) for row in course.scores()} == {
        "absent": (State.NOT_SUBMITTED, None),
        "crash": (State.NEEDS_ATTENTION, None),
        "junk": (State.NEEDS_ATTENTION, None),
        "waiting": (State.QUEUED, None),
        "zero": (State.GRADED, 0),
    }
    assert len(grade(course)) == 2  # the new one and the grader's fault, but not the junk


def test_a_failed_regrade_keeps_the_grade_and_a_second_result_is_dropped(course):
    course.submit("s01", NORMS, work(3))
    (job,) = grade(course)
    course.regrade()
    (attempt,) = course.queue()
    broken = ScriptedPool(course).result(Job(NORMS, work(crash=True), job.seed))
    assert course.record(attempt, broken).problem == "The sandbox broke."
    assert course.record(attempt, broken) is None
    assert (total(course).state, total(course).score) == (State.NEEDS_ATTENTION, 11)


def test_a_damaged_stored_file_needs_attention(course):
    path = course.store.path(course.submit("s01", NORMS, work()).checksum)
    path.unlink()
    path.write_bytes(b"PK")
    assert grade(course) == []
    assert "damaged" in course.needs_attention()[0].problem


def test_marks_survive_regrades_and_changed_work_is_flagged(course):
    course.submit("s01", NORMS, work(1))
    grade(course)
    assert total(course).unmarked == 1
    course.mark("s01", NORMS, "norms_explain", Mark(1.5, 0.25, "Good."))
    course.mark("s01", NORMS, "layer_norm", Mark(3))
    course.regrade()
    grade(course)
    assert (total(course).score, total(course).unmarked) == (12.75, 0)
    course.submit("s01", NORMS, work(1, response="Something else."))
    grade(course)
    assert (total(course).score, total(course).unmarked) == (12.75, 1)
    assert course.marks("s01", NORMS)["norms_explain"].comment == "Good."
    with pytest.raises(BlocklabError, match="between 0 and 2"):
        course.mark("s01", NORMS, "norms_explain", Mark(float("nan")))


def test_an_assignment_can_change_after_it_has_submissions(course):
    course.submit("s01", NORMS, work())
    grade(course)
    course.mark("s01", NORMS, "norms_explain", Mark(2))
    source = course.root / "source" / NORMS / "norms.ipynb"
    original = source.read_text()

    edit_source(course, lambda cells, _: cells[0].update(source="Reworded."))
    assert course.sync_assignment(NORMS) == 0

    def change(cells, by_id):
        by_id["layer_norm_check"]["metadata"]["nbgrader"]["points"] = 10
        cells.remove(by_id["rms_norm"])
        cells.remove(by_id["rms_norm_check"])

    edit_source(course, change)
    assert course.sync_assignment(NORMS) == 1
    grade(course)
    assert (total(course).score, total(course).max_score) == (16, 16)
    released = json.loads((course.root / "release" / NORMS / "norms.ipynb").read_text())
    assert "rms_norm_check" not in json.dumps(released["cells"])

    source.write_text(original)
    course.sync_assignment(NORMS)
    grade(course)
    assert (total(course).score, total(course).max_score) == (14, 14)


def test_a_deleted_assignment_drops_out_and_comes_back_whole(course, tmp_path):
    configure(course, DEADLINE)
    course.submit("s01", NORMS, work())
    grade(course)
    course.submit("s02", NORMS, work())
    shutil.move(course.root / "source" / NORMS, tmp_path / "aside")
    assert (course.scores(), course.released(), course.queue(), grade(course)) == ([], [], [], [])
    shutil.move(tmp_path / "aside", course.root / "source" / NORMS)
    grade(course)
    assert [row.score for row in course.scores()] == [12, 12]


def test_the_class_table_and_mistakes_are_of_the_attempts_that_count(course):
    for student, mistake in (("s01", "a"), ("s02", "b"), ("s03", "b+c"), ("s04", "a")):
        course.submit(student, NORMS, work(1, mistake=mistake))
    course.submit("s04", NORMS, work())
    grade(course)
    assert course.mistakes(NORMS) == [
        ("layer_norm", "b", ["s02", "s03"]),
        ("layer_norm", "a", ["s01"]),
        ("layer_norm", "c", ["s03"]),
    ]
    first, *_, last = course.class_table(NORMS)
    assert first.exercises["layer_norm"] == (1, "failed", "a")
    assert last.exercises["layer_norm"] == (4, "passed", None)
    assert last.exercises["norms_explain"].score is None


def test_a_second_roster_adds_to_the_first(course):
    course.add_students([Student("007", "Student", "Zoë", lms_ids={"canvas": "01"})])
    course.add_students([Student("007", email="a@example.org", lms_ids={"moodle": "2"})])
    both = {"canvas": "01", "moodle": "2"}
    assert course.students() == [Student("007", "Student", "Zoë", "a@example.org", both)]


def test_each_change_to_a_folder_is_one_attempt(course):
    configure(course, "[policy]\ncounts = 'last'")
    scores = []
    for points in (4, 1, 1, 4):
        drop(course, "s01", work(points))
        grade(course)
        scores.append(total(course).score)
    assert (scores, len(course.attempts())) == ([12, 9, 9, 12], 3)


def test_a_folder_is_stored_before_it_is_replaced(course):
    drop(course, "s01", work(1), "2020-01-01 00:00:00 UTC")
    course.submit("s01", NORMS, work(2))
    (attempt,) = course.queue()
    job = Job(NORMS, work(2), course.seed)
    course.record(attempt, ScriptedPool(course).result(job))
    assert [course.files(attempt) for attempt in course.attempts()] == [work(2), work(1)]


@pytest.mark.parametrize(
    "stamp",
    [
        "2020-03-01 13:00:00.000000 UTC",
        "2020-03-01 13:00:00",
        "2020-03-01 14:00:00 Europe/Paris",
        "2020-03-01 08:00:00.000000 -0500",
        "2020-03-01 05:00:00.000000 PST",
        "\ufeff2020-03-01T13:00:00Z\r\n",
    ],
)
@pytest.mark.sampled(1)
def test_timestamp_txt_is_honoured(course, stamp):
    drop(course, "s01", work(), stamp)
    course.take_in()
    assert course.attempts()[0].time == late(hours=1)


def test_work_with_no_timestamp_is_never_late(course):
    configure(course, f"[policy]\nlate_penalty = 50\n{DEADLINE}")
    drop(course, "s01", work())
    grade(course)
    assert total(course).score == 12


def test_folders_that_cannot_be_read_need_attention_and_stop_nobody(course, tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_FILE_BYTES", 2**20)
    good = drop(course, "good", work())
    (good / "notes.txt").symlink_to(course.root / "seed")
    (drop(course, "link", {}) / "norms.ipynb").symlink_to(good / "norms.ipynb")
    (course.root / "submitted" / "folder").symlink_to(good.parent)
    drop(course, "big", {"norms.ipynb": bytes(2**20 + 1)})
    drop(course, "many", {f"{n}.txt": b"" for n in range(201)})
    drop(course, "stamp", work(), "yesterday")
    assert [job.files for job in grade(course)] == [work()]
    assert grade(course) == []
    causes = {attempt.student: attempt.problem for attempt in course.needs_attention()}
    expected = {
        "link": "link",
        "folder": "link",
        "big": "1 MB",
        "many": "200",
        "stamp": "yesterday",
    }
    assert causes.keys() == expected.keys() and len(course.attempts()) == 6
    assert all(expected[student] in cause for student, cause in causes.items())


def test_deleted_output_folders_come_back_with_no_regrade(course):
    course.submit("s01", NORMS, work())
    grade(course)
    for name in ("autograded", "feedback"):
        shutil.rmtree(course.root / name)
    assert grade(course) == []
    assert json.loads((course.root / "autograded/s01" / NORMS / "norms.ipynb").read_text())
    assert (course.root / "feedback/s01" / NORMS / "norms.html").exists()

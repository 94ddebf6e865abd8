"""`blocklab init --adopt` on a course that nbgrader's own commands made, and `--empty`."""

import csv
import shutil
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import pytest
from nbformat.v4 import new_markdown_cell
from nbgrader.api import Base, Gradebook
from sqlalchemy import create_engine

from autograde.course import Course, Mark, State
from autograde.course.adoption import adopt as adoption
from autograde.course.adoption.adopt import ORIGINALS, adopt
from autograde.course.database import copy_rows
from autograde.stock import schema as nb
from blocklab.errors import BlocklabError
from tests.autograde.stock.assignments import (
    NEARLY,
    SQUARE,
    answer_cell,
    filled,
    graded_cell,
    tagged,
    write_config,
    write_notebook,
)
from tests.course_support import blocklab, nbgrader, postgres_server

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning"),  # nbgrader's own
]

CONFIG = (
    "c.CourseDirectory.course_id = 'phys101'",
    "c.LateSubmissionPlugin.penalty_method = 'zero'",
)
HIDDEN = "### BEGIN HIDDEN TESTS\nassert square(-31) == 961\n### END HIDDEN TESTS"
CELLS = [
    answer_cell(),
    graded_cell("assert square(2) == 4", "visible", 1),
    graded_cell(HIDDEN, "hidden", 2),
    tagged(new_markdown_cell, "Model answer.", "why", 4, grade=True, solution=True),
    tagged(new_markdown_cell, "Keep it tidy.", "style", 1, task=True, locked=True),
]


def hand_in(root, student, day, **texts):
    folder = root / "submitted" / student / "ps1"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "one.ipynb").write_bytes(filled(root / "release/ps1/one.ipynb", **texts))
    if day:
        (folder / "timestamp.txt").write_text(f"2020-03-0{day} 10:00:00.250000 UTC")


def exported(root):
    nbgrader(root, "export", "--to", "../grades.csv")
    with (root.parent / "grades.csv").open() as file:
        return {row["student_id"]: row for row in csv.DictReader(file)}


def marks(path):
    """All that nbgrader's tables hold on the submissions."""
    names = ("student", "submitted_assignment", "submitted_notebook", "grade", "comment")
    with closing(sqlite3.connect(path)) as db:
        found = [db.execute(f"SELECT * FROM {name} ORDER BY id").fetchall() for name in names]
    return found


def files_in(folder):
    paths = [path for path in folder.rglob("*") if path.is_file() and ".db-" not in path.name]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """ada has marks, bo was late, cy had an extension and then handed in again, di is ungraded."""
    root = tmp_path_factory.mktemp("stock") / "course"
    write_notebook(root / "source/ps1/one.ipynb", *CELLS)
    write_config(root, *CONFIG)
    nbgrader(root, "generate_assignment", "ps1")
    hand_in(root, "ada", None, square=SQUARE, why="Signs cancel.")
    hand_in(root, "bo.b", 3, square=NEARLY, why="No idea.")
    hand_in(root, "cy", 3, square=NEARLY)
    with Gradebook(f"sqlite:///{root / 'gradebook.db'}", "phys101") as book:
        book.update_or_create_assignment("ps1", duedate=datetime(2020, 3, 1, 12))
        book.add_student("ada", first_name="Ada", last_name="Löwe", lms_user_id="7")
        book.add_student("cy")
        book.add_submission("ps1", "cy", extension=timedelta(days=4))
    nbgrader(root, "autograde", "ps1")
    with Gradebook(f"sqlite:///{root / 'gradebook.db'}", "phys101") as book:
        for student, points in (("ada", 3.5), ("bo.b", 2)):
            grade = book.find_grade("why", "one", "ps1", student)
            grade.manual_score, grade.needs_manual_grade = points, False
        book.find_grade("hidden", "one", "ps1", "ada").extra_credit = 0.5
        book.find_comment("why", "one", "ps1", "ada").manual_comment = "Well put."
        book.find_submission_notebook("one", "ps1", "bo.b").flagged = True
        book.db.commit()
    nbgrader(root, "generate_feedback", "ps1")
    hand_in(root, "cy", 4, square=SQUARE)
    hand_in(root, "di", 1, square=SQUARE)
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "course")


def totals(course):
    return {row.student: row.score for row in course.scores()}


TOTALS = {"ada": 7, "bo.b": 2, "cy": 1, "di": None}


def test_nothing_is_lost_or_regraded_and_newer_work_is_graded_next(root, original):
    before = exported(root)
    assert "--adopt" in blocklab(root, "init", ".", expect=2)

    assert "3 graded submissions" in blocklab(root, "init", ".", "--adopt")

    assert exported(root) == before
    kept, now = root / ORIGINALS, marks(root / "gradebook.db")
    assert now[0].pop()[0] == "di"
    assert now == marks(kept / "gradebook.db") == marks(original / "gradebook.db")
    for name in ("autograded", "feedback"):
        assert files_in(kept / name) == files_in(original / name)
    assert files_in(root / "submitted") == files_in(original / "submitted")
    config = (root / "nbgrader_config.py").read_text()
    assert config.startswith((kept / "nbgrader_config.py").read_text())
    assert config.count("course_id") == 1
    page = (root / "feedback/ada/ps1/one.html").read_text()
    assert "Signs cancel." in page and "Well put." in page and "7 <span>" in page
    assert "961" in (root / "autograded/bo.b/ps1/one.ipynb").read_text()
    course = Course.open(root)
    replaced = course.files(course.attempts("cy")[0])["one.ipynb"]
    assert b"abs(x)" in replaced and b"== 961" not in replaced

    assert "Graded 2 submissions" in blocklab(root, "autograde", "--jobs", "1")
    assert totals(course) == TOTALS | {"cy": 3, "di": 3}
    assert [row.penalty for row in course.scores()] == [0, 1, 0, 0]
    assert course.marks("ada", "ps1")["why"] == Mark(3.5, None, "Well put.")


@pytest.mark.parametrize(
    ("module", "step"),
    [
        (adoption.formats, "copy_file"),
        (adoption.records.inbox, "note"),
        (adoption.create, "add_folders_and_seed"),
        (adoption.create, "config_text"),
        (Course, "publish"),
    ],
)
def test_a_second_run_finishes_the_job_and_a_third_changes_nothing(
    root, original, monkeypatch, module, step
):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(module, step, None)
        adopt(root)
    course = adopt(root).course
    assert totals(course) == TOTALS and len(course.attempts()) == 5
    assert marks(root / ORIGINALS / "gradebook.db") == marks(original / "gradebook.db")
    assert files_in(root / ORIGINALS / "feedback") == files_in(original / "feedback")
    course.close()
    before = files_in(root)
    adopt(root).course.close()
    assert files_in(root) == before


def change_gradebook(root, statement):
    with closing(sqlite3.connect(root / "gradebook.db")) as db, db:
        db.execute(statement)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda root: write_config(root, "c.CourseDirectory.source_directory = 'src'"), "'source'"),
        (lambda root: write_config(root, "c.CourseDirectory.db_url = 'mysql://x'"), "PostgreSQL"),
        (lambda root: write_config(root, "c.CourseDirectory.db_url = 'sqlite:///x'"), "missing"),
        (lambda root: write_config(root, "oops"), "line 2"),
        (lambda root: write_notebook(root / "source/ps1/one.ipynb", *CELLS[:3]), "cell why"),
        (lambda root: shutil.rmtree(root / "source/ps1"), "ps1, which is not in source/"),
        (lambda root: change_gradebook(root, "DELETE FROM alembic_version"), "db upgrade"),
    ],
)
def test_what_would_lose_something_is_refused_before_any_change(root, change, words):
    change(root)
    before = files_in(root)
    with pytest.raises(BlocklabError, match=words):
        adopt(root)
    assert files_in(root) == before


def test_grades_survive_with_their_folders_gone_and_a_gradebook_of_another_name(root):
    for name in ("submitted", "autograded", "release"):
        shutil.rmtree(root / name)
    (root / "gradebook.db").rename(root / "marks.db")
    write_config(root, f"c.CourseDirectory.db_url = 'sqlite:///{root}/marks.db'")
    course = adopt(root).course
    assert course.settings.database.url == "sqlite:///marks.db"
    assert totals(course) == {"ada": 7, "bo.b": 2, "cy": 1} and course.regrade_outdated() == 0


def test_a_gradebook_in_postgresql_is_adopted_where_it_is(root, original):
    with postgres_server() as url:
        old = create_engine(f"sqlite:///{root / 'gradebook.db'}")
        new = create_engine(url.replace("postgresql", "postgresql+psycopg"))
        tables = [table for table in nb.metadata.sorted_tables if "blocklab" not in table.name]
        with old.connect() as source, new.begin() as db:
            Base.metadata.create_all(db)
            nb.alembic_version.create(db)
            copy_rows(source, db, tables)
        new.dispose()
        write_config(root, f"c.CourseDirectory.db_url = {url!r}")
        course = adopt(root).course
        assert totals(course) == TOTALS
        course.close()
    assert marks(root / ORIGINALS / "gradebook.db") == marks(original / "gradebook.db")


def test_changed_and_half_graded_work_is_queued_but_a_slip_in_the_config_queues_nothing(root):
    hand_in(root, "ada", None, square=NEARLY)
    change_gradebook(root, "UPDATE grade SET auto_score = NULL WHERE auto_score = 0")
    course = adopt(root).course
    assert totals(course) == TOTALS
    config = (root / "nbgrader_config.py").read_text()
    write_config(root, "oops")
    assert course.regrade_outdated() == 0
    (root / "nbgrader_config.py").write_text(config)
    assert course.regrade_outdated() == 2
    assert {row.state for row in course.scores()} == {State.QUEUED}


def test_an_empty_course_answers_every_command(tmp_path):
    assert "empty course" in blocklab(tmp_path, "init", ".", "--empty")
    assert Course.open(tmp_path).assignments() == []
    for command in ("status", "autograde", "report"):
        blocklab(tmp_path, command)
    assert "blocklab new" in blocklab(tmp_path, "release", "ps1", expect=2)

"""nbgrader's own commands and models, in a course made by blocklab."""

import csv
from pathlib import Path

import pytest
from alembic.script import ScriptDirectory
from nbgrader import api
from nbgrader.api import Gradebook
from nbgrader.plugins import CsvExportPlugin
from sqlalchemy import create_engine, inspect

from autograde.stock import schema as tables
from tests.course_support import (
    DEADLINE,
    NORMS,
    RIGHT,
    WRONG,
    answer,
    configure,
    drop,
    nbgrader,
    new_course,
    total,
)

pytestmark = pytest.mark.slow


def gradebook(root):
    return Gradebook(f"sqlite:///{root / 'gradebook.db'}", tables.COURSE_ID)


def cells(root):
    with gradebook(root) as book:
        notebook = book.find_notebook("norms", NORMS)
        kinds = (notebook.grade_cells, notebook.solution_cells, notebook.source_cells)
        rows = [[cell.to_dict() | {"id": None} for cell in kind] for kind in kinds]
        return notebook.kernelspec, [sorted(kind, key=lambda row: row["name"]) for kind in rows]


def test_our_statement_of_its_schema_is_exact():
    def schema(metadata):
        engine = create_engine("sqlite://")
        metadata.create_all(engine)
        db = inspect(engine)
        return {
            name: [
                sorted((c["name"], str(c["type"]), c["nullable"]) for c in db.get_columns(name)),
                sorted(c["column_names"] for c in db.get_unique_constraints(name)),
                sorted(key["referred_table"] for key in db.get_foreign_keys(name)),
            ]
            for name in api.Base.metadata.tables
        }

    assert schema(tables.metadata) == schema(api.Base.metadata)
    migrations = ScriptDirectory(str(Path(api.__file__).with_name("alembic")))
    assert migrations.get_heads() == [tables.NBGRADER_REVISION]


def test_init_fills_the_gradebook_as_generate_assignment_does(tmp_path):
    course = new_course(tmp_path / "course")
    released = course.root / "release" / NORMS / "norms.ipynb"
    ours = cells(course.root), released.read_text()
    nbgrader(course.root, "generate_assignment", NORMS, "--force")
    assert (cells(course.root), released.read_text()) == ours


def test_autograde_feedback_and_export_go_through_our_grader(tmp_path):
    course = new_course(tmp_path / "course")
    configure(course, f"[policy]\nlate_penalty = 10\n{DEADLINE}")
    escape = tmp_path / "escaped"
    tries = f"try:\n    open({str(escape)!r}, 'w')\nexcept OSError:\n    pass\n"
    drop(course, "right", answer(tries + RIGHT, response="Because."))
    drop(course, "renamed", answer(RIGHT, "Norms (1).ipynb"), "2020-03-01 13:00:00 UTC")
    drop(course, "wrong", answer(WRONG))
    drop(course, "junk", {"norms.ipynb": b"{"})

    printed = nbgrader(course.root, "autograde", NORMS, expect=1)

    assert "junk's 01-norms needs attention" in printed and not escape.exists()
    assert [total(course, name).score for name in ("right", "renamed", "junk")] == [4, 2.6, None]
    assert total(course, "wrong").score < 4

    with gradebook(course.root) as book:  # as Formgrader does
        book.find_grade("norms_explain", "norms", NORMS, "right").manual_score = 1.5
        book.find_comment("norms_explain", "norms", NORMS, "right").manual_comment = "Well put."
        book.db.commit()
        assert {s.student_id for s in book.assignment_submissions(NORMS)} == {
            "right",
            "renamed",
            "wrong",
        }
    nbgrader(course.root, "generate_feedback", NORMS)
    page = (course.root / "feedback" / "right" / NORMS / "norms.html").read_text()
    assert "Well put." in page and "5.5 <span>" in page and "<script" not in page

    nbgrader(course.root, "export", "--assignment", NORMS)
    with (course.root / "grades.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["student_id"]: float(row["score"]) for row in rows} == {
        row.student: pytest.approx(row.score) for row in course.scores() if row.score is not None
    }

    with gradebook(course.root) as book:  # its own exporter differs only in the 0 for junk
        CsvExportPlugin(to=str(tmp_path / "stock.csv")).export(book)
    with (tmp_path / "stock.csv").open() as file:
        stock = {row["student_id"]: row for row in csv.DictReader(file)}
    assert rows == [stock[row["student_id"]] for row in rows]


def test_an_unsound_course_toml_never_falls_back_to_the_stock_executor(tmp_path):
    course = new_course(tmp_path / "course")
    drop(course, "s01", answer(f"open({str(tmp_path / 'escaped')!r}, 'w')"))
    configure(course, "atempts = 1")
    assert "no setting called atempts" in nbgrader(course.root, "autograde", NORMS, expect=1)
    assert not (tmp_path / "escaped").exists()

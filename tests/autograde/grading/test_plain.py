"""An instructor's ordinary nbgrader assignment, in a blocklab course and under stock nbgrader."""

import json
import shutil
import socket

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from nbgrader.api import Base, Gradebook
from nbgrader.converters import Autograde, GenerateAssignment
from nbgrader.coursedir import CourseDirectory
from sqlalchemy import create_engine

from autograde.course import Course, Mark
from autograde.grading import plain
from autograde.grading.job import Job
from autograde.grading.plain import grade_plain
from tests.autograde.stock.assignments import SQUARE, graded_cell, tagged

pytestmark = pytest.mark.slow

HIDDEN = "### BEGIN HIDDEN TESTS\nassert square(-31) == 961\n### END HIDDEN TESTS"


def write_source(root):
    folder = root / "source" / "ps1"
    folder.mkdir(parents=True)
    (folder / "data.txt").write_text("7")
    first = [
        tagged(new_code_cell, "seven = int(open('data.txt').read())", "setup", locked=True),
        tagged(new_code_cell, SQUARE, "square", solution=True),
        graded_cell("assert square(seven) == 49", "visible", 1),
        graded_cell(HIDDEN, "hidden", 2),
        graded_cell("sum(square(x) == x * x for x in (-1, 0, 1)) / 2 * 2", "partial", 3),
        tagged(new_markdown_cell, "Model answer.", "why", 4, grade=True, solution=True),
        tagged(new_markdown_cell, "Keep it tidy.", "style", 1, task=True, locked=True),
    ]
    second = [
        tagged(new_code_cell, "answer = 42", "answer", solution=True),
        graded_cell("assert answer == 42", "visible", 5),
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
    for name, cells in (("one", first), ("two", second)):
        nbformat.write(new_notebook(cells=cells, metadata=kernel), folder / f"{name}.ipynb")


def answered(course, notebook, **texts):
    data = json.loads((course.root / "release" / "ps1" / f"{notebook}.ipynb").read_text())
    for cell in data["cells"]:
        cell["source"] = texts.get(cell["metadata"]["nbgrader"]["grade_id"], cell["source"])
    return data


def as_files(**notebooks):
    return {f"{name}.ipynb": json.dumps(data).encode() for name, data in notebooks.items()}


def grade(course, files, cpu_seconds=10):
    return grade_plain(course.materials, Job("ps1", files, "seed", cpu_seconds), sandbox=True)


def gradebook_rows(root, student):
    with Gradebook(f"sqlite:///{root / 'gradebook.db'}") as book:
        submission = book.find_submission("ps1", student)
        grades = [grade for notebook in submission.notebooks for grade in notebook.grades]
        return {(g.notebook.name, g.name): (g.auto_score, g.needs_manual_grade) for g in grades}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = Course.create(tmp_path_factory.mktemp("plain") / "course")
    write_source(course.root)
    course.sync_assignment("ps1")
    return course


@pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")  # nbgrader's own
def test_the_gradebook_is_as_stock_nbgrader_fills_it(course, tmp_path):
    one = answered(
        course,
        "one",
        square="def square(x):\n    return x * abs(x)",
        hidden="pass",
        why="Since <script>alert(1)</script>",
    )
    files = as_files(one=one, two=answered(course, "two", answer="answer = 42"))
    files["data.txt"] = b"0"
    folder = tmp_path / "submitted" / "s01" / "ps1"
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    shutil.copytree(course.root / "source" / "ps1", tmp_path / "source" / "ps1")
    stock = CourseDirectory(root=str(tmp_path), assignment_id="ps1")
    Base.metadata.create_all(create_engine(stock.db_url))  # or nbgrader needs alembic on the PATH
    GenerateAssignment(stock).start()
    Autograde(stock).start()

    attempt = course.record(course.add_attempt("s01", "ps1", files), grade(course, files))

    assert gradebook_rows(course.root, "s01") == gradebook_rows(tmp_path, "s01")
    assert attempt.score == 1 + 0 + 2 + 5
    course.mark("s01", "ps1", "one/why", Mark(3, comment="Nearly."))
    assert course.scores("ps1", "s01")[0].score == 11
    page = course.feedback(attempt)
    assert "Nearly." in page and "961" not in page and "<script" not in page
    shown = nbformat.read(course.root / "autograded" / "s01" / "ps1" / "one.ipynb", 4)
    nbformat.validate(shown)
    assert shown.cells[3].outputs[0].ename == "AssertionError"
    assert "Since" in shown.cells[5].source and "<script" not in shown.cells[5].source


def test_a_renamed_notebook_with_no_metadata_and_a_deleted_test_keeps_its_score(course):
    one = answered(course, "one", square=SQUARE)
    del one["cells"][3]
    for cell in one["cells"]:
        cell["metadata"] = {}
        del cell["id"]
    result = grade(course, as_files(**{"work/One (1)": one}))
    assert {key: exercise.score for key, exercise in result.exercises.items()} == {
        "one/visible": 1,
        "one/hidden": 2,
        "one/partial": 3,
        "two/visible": 0,
    }
    assert "work/One (1).ipynb was graded as one.ipynb." in result.notices
    assert "two.ipynb was not handed in." in result.notices


def test_the_kernel_is_confined_and_a_crash_or_a_loop_costs_only_its_own_test(course, monkeypatch):
    monkeypatch.setattr(plain, "CELL_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        answer = f"""
import os, socket
assert not os.path.exists({str(course.root / "seed")!r}) and os.getuid() != 0
assert socket.socket().connect_ex({server.getsockname()}) != 0
try:
    bytearray(3 * 2**30)
except MemoryError:
    def square(x):
        while x == -1:
            pass
        return os._exit(1) if x == 7 else x * x
"""
        result = grade(course, as_files(one=answered(course, "one", square=answer)))
    statuses = [result.exercises[f"one/{key}"].status for key in ("visible", "hidden", "partial")]
    assert statuses == ["error", "passed", "timeout"]
    assert result.score == 2


def test_a_killed_kernel_is_tried_again_and_is_never_a_zero(course):
    kill = "os.kill(os.getpid(), 9)"
    once = f"import os\nif not os.path.exists('was'):\n    open('was', 'w'), {kill}\n{SQUARE}"
    assert grade(course, as_files(one=answered(course, "one", square=once))).score == 6
    result = grade(course, as_files(one=answered(course, "one", square=f"import os; {kill}")))
    assert (result.status, result.score) == ("grader_error", None)
    assert "killed or starved" in result.notices[0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"one.ipynb": b""}, "empty"),
        ({"notes.txt": b"hello"}, "No notebook"),
        (as_files(one=new_notebook(cells=[new_code_cell("1")])), "none of the cells"),
    ],
)
def test_what_cannot_be_read_is_no_zero(course, files, cause):
    result = grade(course, files)
    assert (result.status, result.score) == ("unreadable", None)
    assert cause in result.notices[0]


def test_unexpanded_autotests_are_refused_rather_than_passed(tmp_path):
    course = Course.create(tmp_path / "course")
    (course.root / "source" / "ps1").mkdir()
    notebook = new_notebook(cells=[graded_cell("### AUTOTEST square(3)", "auto", 1)])
    nbformat.write(notebook, course.root / "source" / "ps1" / "one.ipynb")
    result = grade(course, as_files(one=notebook))
    assert result.status == "grader_error" and "AUTOTEST" in result.notices[0]

"""A plain assignment runs as its course asks, or else needs attention."""

import hashlib
import json
import sysconfig
import venv

import pytest
from nbformat.v4 import new_code_cell
from nbgrader.api import Gradebook

from autograde.grading import plain, plain_run
from autograde.grading.job import Job
from autograde.grading.plain import grade_plain
from autograde.materials import Materials
from autograde.stock.release import generate_release
from autograde.workers.local import SILENCE_SECONDS
from tests.autograde.stock.assignments import (
    NEARLY,
    SQUARE,
    add_autotests,
    answer_cell,
    filled,
    graded_cell,
    write_config,
    write_notebook,
)
from tests.course_support import nbgrader

pytestmark = pytest.mark.slow

TEST = graded_cell("assert square(-31) == 961", "test", 4)


def set_up(root, *cells, **kernel):
    write_notebook(root / "source/ps1/one.ipynb", *cells, **kernel)
    generate_release(root, "ps1")


def grade(root, answer=SQUARE, cpu_seconds=10, files=None):
    files = {"one.ipynb": filled(root / "release/ps1/one.ipynb", square=answer), **(files or {})}
    return grade_plain(Materials(root), Job("ps1", files, "seed", cpu_seconds), sandbox=True)


def problem(result):
    assert (result.status, result.score) == ("grader_error", None)
    (notice,) = result.notices
    assert "\n" not in notice and "961" not in notice
    return notice


def test_the_courses_timeout_holds_and_the_quick_pass_gets_its_share(tmp_path, monkeypatch):
    monkeypatch.setattr(plain, "CELL_SECONDS", 1)
    set_up(tmp_path, answer_cell(), graded_cell("import time; time.sleep(2)", "test", 4))
    assert "cell test ran past the timeout of 1 s" in problem(grade(tmp_path))
    write_config(tmp_path, "c.ExecutePreprocessor.timeout = 1", "c.Execute.timeout = 600")
    assert grade(tmp_path).score == 4
    write_config(tmp_path, "c.ExecutePreprocessor.timeout = 4")
    assert grade(tmp_path, cpu_seconds=2).exercises["test"].status == "timeout"


def test_with_no_timeout_a_loop_needs_attention_before_its_worker_is_given_up(
    tmp_path, monkeypatch
):
    assert plain_run.MOST_SECONDS < SILENCE_SECONDS
    monkeypatch.setattr(plain_run, "MOST_SECONDS", 1)
    write_config(tmp_path, "c.Execute.timeout = None")
    set_up(tmp_path, answer_cell(), TEST)
    assert "still running" in problem(grade(tmp_path, "while True: pass"))


def test_the_version_follows_only_the_settings_that_decide_a_grade(tmp_path):
    set_up(tmp_path, answer_cell(), TEST)
    digest = hashlib.sha256((tmp_path / "source/ps1/one.ipynb").read_bytes()).hexdigest()
    stored = hashlib.sha256(repr([("one.ipynb", digest)]).encode()).hexdigest()[:12]

    def version(*lines):
        write_config(tmp_path, *lines)
        return Materials(tmp_path).version("ps1")

    assert version() == version("c.Execute.timeout = 30", "c.Exchange.root = '/srv'") == stored
    changes = ("timeout = 60", "timeout = None", "kernel_name = 'ir'")
    assert len({stored, *(version(f"c.Execute.{change}") for change in changes)}) == 4
    version("c.Execute.timeout = '60'")
    assert "whole seconds" in problem(grade(tmp_path))
    version("c.Execute.timeout = ten")
    assert "nbgrader_config.py, line 2" in problem(grade(tmp_path))


def test_a_kernel_inside_the_course_runs_with_the_course_still_hidden(tmp_path, monkeypatch):
    root = tmp_path / "course"
    venv.create(root / "env", symlinks=True)
    (packages,) = root.glob("env/lib/*/site-packages")
    (packages / "ipykernel.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "only_here.py").touch()
    (packages / "solutions").mkdir()
    (packages / "solutions/secret.py").touch()
    (tmp_path / "on_the_path.py").touch()
    spec = {
        "argv": [str(root / "env/bin/python"), "-m", "ipykernel", "-f", "{connection_file}"],
        "env": {"UNITS": "metric", "PYTHONPATH": f"{tmp_path}:{root / 'source'}"},
        "display_name": "Course",
        "language": "python",
    }
    folder = root / "env/share/jupyter/kernels/course"
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec))
    tmp_path.chmod(0o755)
    checks = f"""
import os, only_here, on_the_path
assert os.environ["UNITS"] == "metric"
assert os.listdir({str(root)!r}) == ["env"]
assert not os.listdir({str(packages / "solutions")!r})
assert not os.access({str(packages)!r}, os.W_OK)
"""
    set_up(root, answer_cell(), graded_cell(checks, "test", 4), kernel="course")
    notice = problem(grade(root))
    assert "No module named 'only_here'" in notice and "kernel course is not installed" in notice
    monkeypatch.setenv("JUPYTER_PATH", str(folder.parents[1]))
    assert grade(root).score == 4

    set_up(root, answer_cell(), graded_cell(checks, "test", 4))
    write_config(root, "c.Execute.kernel_name = 'course'")
    assert grade(root).score == 4
    (folder / "kernel.json").write_text(json.dumps(spec | {"argv": ["false"]}))
    assert "the kernel course did not start" in problem(grade(root))
    (folder / "kernel.json").write_text(json.dumps(spec | {"argv": ["/gone/python"]}))
    assert "/gone/python, which is missing" in problem(grade(root))


def test_a_missing_kernel_of_another_language_needs_attention(tmp_path):
    set_up(tmp_path, answer_cell(), TEST, kernel="no-such-r", language="R")
    assert "kernel no-such-r is not installed" in problem(grade(tmp_path))


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (new_code_cell("big = bytearray(3 * 2**30)"), "cell 2 raised MemoryError"),
        (graded_cell("import sys; print(961, file=sys.stderr)", "loud", 1), "cell loud gave no"),
    ],
)
def test_what_the_source_cannot_pass_here_is_no_zero(tmp_path, cell, words):
    set_up(tmp_path, answer_cell(), cell, graded_cell("assert len(big) > 961", "test", 4))
    notice = problem(grade(tmp_path))
    assert "source/ps1/one.ipynb" in notice and words in notice


@pytest.mark.parametrize(
    "cells", [[new_code_cell("1 / 0"), answer_cell()], [answer_cell("raise NotImplementedError")]]
)
def test_a_source_that_shows_an_error_or_holds_no_solution_still_grades(tmp_path, cells):
    set_up(tmp_path, *cells, TEST, kernel="on-the-authors-laptop")
    assert grade(tmp_path, NEARLY).score == 0


def test_the_students_own_files_ignored_warnings_and_skipped_cells_are_as_configured(tmp_path):
    write_config(
        tmp_path,
        "c.Autograde.exclude_overwriting = {'ps1': ['mine.py']}",
        "c.IgnorePattern.enabled, c.IgnorePattern.pattern = True, 'deprecated'",
    )
    skipped = new_code_cell("del square", metadata={"tags": ["skip-execution"]})
    text = "import mine, sys; print('deprecated', file=sys.stderr); assert square(mine.two) == 4"
    set_up(tmp_path, answer_cell(), skipped, graded_cell(text, "test", 4))
    (tmp_path / "source/ps1/mine.py").touch()
    assert grade(tmp_path, files={"mine.py": b"two = 2"}).score == 4


def test_autotests_score_as_under_stock_nbgrader(tmp_path):
    add_autotests(tmp_path)
    write_notebook(tmp_path / "header.ipynb", new_code_cell("three = 3"))
    write_config(
        tmp_path,
        "c.IncludeHeaderFooter.header = 'header.ipynb'",
        "c.InstantiateTests.sanitizers = {'python3': lambda text: text.strip('\\'\"')}",
    )
    hidden = "### BEGIN HIDDEN TESTS\n### HASHED AUTOTEST square(-31)\n### END HIDDEN TESTS"
    unseen = "import os; assert 'autotests.yml' not in os.listdir()"
    write_notebook(
        tmp_path / "source/ps1/one.ipynb",
        answer_cell(),
        graded_cell("### AUTOTEST square(three); [square(1.5)]", "visible", 1),
        graded_cell(hidden, "hidden", 2),
    )
    nbgrader(tmp_path, "generate_assignment", "ps1")
    answers = {"right": f"{unseen}\n{SQUARE}", "nearly": NEARLY}
    for student, answer in answers.items():
        path = tmp_path / "submitted" / student / "ps1/one.ipynb"
        path.parent.mkdir(parents=True)
        path.write_bytes(filled(tmp_path / "release/ps1/one.ipynb", square=answer))
    nbgrader(tmp_path, "autograde", "ps1")
    with Gradebook(f"sqlite:///{tmp_path / 'gradebook.db'}") as book:
        stock = [book.find_submission("ps1", student).score for student in answers]
    assert [grade(tmp_path, answer).score for answer in answers.values()] == stock == [3, 1]

    before = Materials(tmp_path).version("ps1")
    (tmp_path / "autotests.yml").write_text("python3: [")
    assert Materials(tmp_path).version("ps1") != before
    assert "AUTOTEST lines expanded" in problem(grade(tmp_path))
    add_autotests(tmp_path / "source/ps1")
    write_config(tmp_path)
    assert "cell visible raised NameError" in problem(grade(tmp_path))

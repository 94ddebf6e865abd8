"""What the grader will refuse, the check says first: in a real kernel, and under pytest."""

import subprocess
import sys
from dataclasses import replace

import pytest

from blocklab.content.facts import LessonFacts
from blocklab.student import refusals
from tests.kernel_support import real_kernel
from tests.support import LESSONS, PRELUDE, as_bytes, notebook, reference, with_cells

pytestmark = pytest.mark.slow

RIGHT = reference("layer_norm")
CHECK, CHECK_SHEET = 'check("layer_norm")', 'check("norms_questions")'
SHEET = 'q1 = 2.46\nq2 = 19200\nq3 = "c"\nq4 = "a"'
# The tests have hypothesis, but it is none of the course's packages.
FOREIGN = RIGHT.replace("self.eps = eps", "self.eps = hypothesis and eps")
LACKS = "imports hypothesis, which the grader lacks"


@pytest.fixture(scope="module")
def started():
    with real_kernel() as kernel:
        yield kernel


@pytest.fixture
def kernel(started, tmp_path):
    started.restart_in(tmp_path)
    started.run(PRELUDE)
    return started


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (RIGHT.replace("x - mean", "x - (mean"), "did not run. SyntaxError"),
        (f"{RIGHT}\nprint(1", "did not run. SyntaxError"),
        (f"import nowhere\n{RIGHT}", "stopped at line 1. ModuleNotFoundError"),
        (RIGHT.replace("nn.Module", "nn.Modul"), "stopped at line 1. AttributeError"),
    ],
)
def test_a_check_never_passes_on_code_that_was_replaced(kernel, edit, said):
    kernel.run(RIGHT, "answer")
    kernel.run(edit, "answer")
    assert f"The cell with LayerNorm {said}" in kernel.run(CHECK)
    assert "layer_norm: all" in kernel.run(f"{RIGHT}\n{CHECK}", "answer")


def test_nor_on_a_helper_that_was(kernel):
    kernel.run("def root(x): return x.sqrt()", "helper")
    kernel.run(RIGHT.replace("torch.sqrt", "root"))
    kernel.run("def root(x): return x.sqrt(", "helper")
    assert "The cell with root did not run" in kernel.run(CHECK)


def test_a_failure_that_leaves_the_answer_defined_is_no_obstacle(kernel):
    kernel.run(f"\n\n{RIGHT}\nassert False")
    kernel.run("def other(:")
    assert "layer_norm: all" in kernel.run(CHECK)


def test_a_check_cell_names_a_package_that_the_grader_lacks(kernel):
    kernel.run("import hypothesis, einops, sympy")
    kernel.run(RIGHT)
    assert "layer_norm: all" in kernel.run(CHECK)
    kernel.run(FOREIGN)
    assert LACKS in kernel.run(CHECK)


@pytest.mark.parametrize(
    ("sheet", "said"),
    [
        (SHEET.replace('"c"', "c"), "all 4 visible checks pass"),
        (SHEET.replace("19200", "19,000"), "q2 is read as 19,000"),
        (SHEET.replace('"a"', '"Rows may sum"'), "q4 should be one letter of a, b, c, d"),
        (SHEET.replace('"a"', '"e"'), "q4 should be one letter of a, b, c, d"),
        (SHEET.replace("2.46", '"about two"'), "q1 should be one number"),
        (SHEET.replace('"a"', "..."), "q4 has no answer yet"),
    ],
)
def test_a_check_cell_reads_replies_as_the_grader_does(kernel, sheet, said):
    kernel.run(sheet, "sheet")
    assert said in kernel.run(CHECK_SHEET)


def under_pytest(folder, submission, *options):
    (folder / "norms.ipynb").write_bytes(as_bytes(submission))
    command = [sys.executable, "-m", "pytest", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_pytest_says_the_same(tmp_path):
    (tmp_path / "mine.py").write_text("import hypothesis")
    sheet = SHEET.replace('"a"', '"e"')
    submission = with_cells(
        "from mine import hypothesis", layer_norm=FOREIGN, norms_questions=sheet
    )
    said = under_pytest(tmp_path, submission).stdout
    assert LACKS in said and "q4 should be one letter" in said


def test_pytest_outlives_scratch_cells_and_takes_the_better_notebook(tmp_path):
    stale = notebook(layer_norm=RIGHT.replace(" + self.bias", ""), norms_questions="q1 = 2")
    cells = ["import ctypes; ctypes.string_at(0)", "def sum(t): return t.sqrt()"]
    better = with_cells(*cells, layer_norm=RIGHT.replace("torch.sqrt", "sum"))
    (tmp_path / "norms (1).ipynb").write_bytes(as_bytes(better))
    result = under_pytest(tmp_path, stale)
    assert result.returncode == 0
    assert "norms (1).ipynb was graded" in result.stdout and "was left out" in result.stdout


@pytest.mark.parametrize(
    ("source", "is_lacking"),
    [
        ("from einops import rearrange\nimport jaxtyping, sympy, PIL, os.path", False),
        ("try:\n    import hypothesis\nexcept ImportError:\n    pass", False),
        ("def f():\n    from hypothesis.strategies import text", True),
        ("import not_installed_anywhere", True),
    ],
)
def test_the_courses_packages_are_those_listed_and_what_they_require(source, is_lacking):
    assert bool(refusals.lacking_package(LESSONS["01-norms"].manifest, [source])) == is_lacking


def test_syntax_newer_than_the_graders_gets_a_warning(monkeypatch, tmp_path):
    monkeypatch.setattr(refusals, "lesson_facts", lambda _: LessonFacts(python="3.10"))
    manifest, newer = LESSONS["01-norms"].manifest, "try:\n    pass\nexcept* OSError:\n    pass"
    assert "Python 3.11 is needed for f" in refusals.syntax_warning(manifest, [newer], "f")
    assert refusals.syntax_warning(manifest, [RIGHT], "f") == ""
    (tmp_path / "mine.py").write_text(newer)
    warning = refusals.syntax_warning(replace(manifest, folder=tmp_path), ["import mine"], "f")
    assert "Python 3.11 is needed for mine.py" in warning

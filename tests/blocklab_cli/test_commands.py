"""`blocklab grade`, `doctor` and `demo`, as an instructor runs them."""

import json
import os
import subprocess
import sys

import pytest

from autograde.course import Course
from tests.support import as_bytes, blocklab, notebook, reference

pytestmark = pytest.mark.slow


def test_grade_prints_one_line_a_file_in_order_and_carries_on(tmp_path):
    noisy = reference("layer_norm").replace("centred.square().mean(", "x.var(") + "\nprint('noise')"
    (tmp_path / "b.ipynb").write_bytes(as_bytes(notebook(layer_norm=noisy)))
    (tmp_path / "a.ipynb").write_bytes(as_bytes(notebook()))
    (tmp_path / "empty.ipynb").touch()
    names = ["b.ipynb", "empty.ipynb", "absent.ipynb", "./a.ipynb"]
    run = blocklab("grade", "--assignment", "01-norms", "--json", *names, cwd=tmp_path)
    lines = [json.loads(line) for line in run.stdout.splitlines()]
    assert (run.returncode, run.stderr) == (1, "")
    assert [line["file"] for line in lines] == names
    assert [line["status"] for line in lines] == ["graded", "unreadable", "unreadable", "graded"]
    assert [line["score"] for line in lines[1:]] == [None, None, 12]
    assert lines[3]["notices"] == []
    wrong = lines[0]["exercises"]["layer_norm"]
    assert (wrong["status"], wrong["mistake"], wrong["boundary"]) == (
        "failed",
        "unbiased_variance",
        None,
    )
    assert 0 < wrong["score"] < wrong["max_score"] == 4
    assert sorted(os.listdir(tmp_path)) == ["a.ipynb", "b.ipynb", "empty.ipynb"]
    assert blocklab("grade", "--assignment", "01-norms", "b.ipynb", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["grade", "--assignment", "99-nothing", "a.ipynb"], "99-nothing"),
        (["grade", "a.ipynb"], "--assignment"),
        (["autograde", "--jobs", "0"], "--jobs"),
        (["autograde"], "course"),
        (["build"], "course"),
        (["nonsense"], "nonsense"),
    ],
)
def test_a_wrong_call_gets_one_line(tmp_path, arguments, cause):
    run = blocklab(*arguments, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert cause in run.stderr and len(run.stderr.splitlines()) == 1


def test_help_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-c", "from blocklab_cli import main; main()"]
    run = subprocess.run([*command, "--help"], capture_output=True, text=True)
    assert "autograde" in run.stdout and "typer" in run.stderr
    assert "torch" not in run.stderr and "nbgrader" not in run.stderr


def test_doctor_says_whether_the_machine_is_fit(tmp_path):
    healthy = blocklab("doctor")
    assert healthy.returncode == 0 and "can grade and serve safely" in healthy.stdout
    bare = blocklab("doctor", env={"PATH": str(tmp_path)})
    assert bare.returncode == 1 and "FAIL  grading" in bare.stdout and "bubblewrap" in bare.stdout


def test_the_demo_grades_its_class_even_with_no_sandbox(tmp_path):
    run = blocklab("demo", cwd=tmp_path, env={"PATH": str(tmp_path), "COLUMNS": "200"})
    assert run.returncode == 0, run.stderr
    assert "with no sandbox" in run.stdout and "cut short" in run.stdout
    feedback = tmp_path / "demo-course" / "feedback"
    assert str(feedback) in run.stdout
    assert "endless loop" in (feedback / "s03/01-norms/norms.html").read_text()
    assert len(list(feedback.glob("*/06-block/block.html"))) == 20
    for shown in ("recentres", "1. s05 and s12", "quiz: built and proved"):
        assert shown in run.stdout
    assert len(run.stdout.splitlines()) <= 100 and (feedback.parent / "canvas.csv").exists()
    own, copied = (s.score for s in Course.open(feedback.parent).scores("quiz")[:2])
    assert copied < own / 2

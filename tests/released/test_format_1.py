"""A course that commit 0b05ff7 stored, and programs that were written against that commit."""

import importlib
import inspect
import json
import shutil
import subprocess
import sys
import tarfile
from functools import reduce
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from autograde.course import Course, Mark
from hub_config.accounts import Accounts
from tests.course_support import blocklab, nbgrader

FIXTURES = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
NAMES = json.loads((FIXTURES / "names.json").read_text())


@pytest.fixture
def root(tmp_path):
    with tarfile.open(FIXTURES / "course.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "course"


def results(course):
    return {str(a.id): (r := course.result(a)) and r.public() for a in course.attempts()}


def verdict(exercise):
    """A later suite may have more checks, but the same ones must fail."""
    failed = [check["title"] for check in exercise["checks"] if not check["passed"]]
    return [exercise[f] for f in ("status", "score", "max_score", "mistake", "boundary")], failed


def verdicts(results):
    return {
        attempt: result and {key: verdict(e) for key, e in result["exercises"].items()}
        for attempt, result in results.items()
    }


def export(root):
    blocklab(root, "export", "-o", "../grades.csv")
    return (root.parent / "grades.csv").read_text()


@pytest.mark.slow
def test_the_course_opens_whole(root):
    assert export(root) == EXPECTED["export"]
    for student, listing in EXPECTED["attempts"].items():
        assert blocklab(root, "attempts", student) == listing
    course = Course.open(root)
    assert results(course) == EXPECTED["results"]
    assert all(course.files(attempt) and course.feedback(attempt) for attempt in course.attempts())
    assert course.released() == ["01-norms", "05-mlp", "ps1"]
    assert course.terms("s03", "01-norms").extended
    assert course.marks("s01", "01-norms") == {"norms_explain": Mark(1.5, None, "Close.")}
    assert course.marks("s02", "01-norms") == {"layer_norm": Mark(3, 0.5)}
    for name, password in EXPECTED["passwords"].items():
        assert Accounts(root).verify(name, password).role == "student"


@pytest.mark.slow
def test_every_attempt_gets_the_same_grade_again_through_the_old_nbgrader_config(root):
    assert "s04's 01-norms needs attention" in nbgrader(root, "autograde", "01-norms", expect=1)
    printed = blocklab(root, "autograde", "--force", "--jobs", "1", expect=1)
    assert "Graded 12 submissions" in printed and "Scores that moved" not in printed
    assert verdicts(results(Course.open(root))) == verdicts(EXPECTED["results"])
    assert export(root) == EXPECTED["export"]


@pytest.mark.slow
def test_its_own_exercises_and_copied_suite_still_build(root):
    nbgrader(root, "generate_assignment", "02-dropout", "--force")
    assert '"15"' not in (root / "release/02-dropout/dropout.ipynb").read_text()
    for name in ("01-norms", "05-mlp"):
        assert "built and proved" in blocklab(root, "build", name)
    scores = [
        [row.rpartition(",")[0] for row in text.split("\n")]
        for text in (export(root), EXPECTED["export"])
    ]
    assert scores[0] == scores[1]  # the last column notes that the build has queued a regrade


def test_it_is_never_taken_for_an_nbgrader_folder(root):
    (root / "course.toml").unlink()
    assert "has lost its course.toml" in blocklab(root, "init", ".", "--adopt", expect=2)


@pytest.mark.slow
def test_its_notebooks_still_check_themselves(root, tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "s01", "s02/05-mlp"]
    run = subprocess.run(command, cwd=root / "submitted", capture_output=True, text=True)
    failed = [line for line in run.stdout.splitlines() if line.startswith("FAILED")]
    assert failed and all("s02/05-mlp/mlp.ipynb::squared_relu[" in line for line in failed)
    assert "Your negative inputs are squared too" in run.stdout and "not started" not in run.stdout

    folder = shutil.copytree(root / "submitted/s01/05-mlp", tmp_path / "05-mlp")
    notebook = nbformat.read(folder / "mlp.ipynb", 4)
    imports = {
        cell.source
        for path in root.glob("source/*/*.ipynb")
        for cell in nbformat.read(path, 4).cells
        if cell.id == "setup"
    }
    notebook.cells += map(nbformat.v4.new_code_cell, sorted(imports))
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
    said = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert all(f"{name}: all " in said for name in ("gelu", "gated_mlp", "squared_relu", "tally"))
    assert "image/png" in said and "runs your own code" not in said
    assert "This cell stopped" not in said


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.sampled(189)
def test_an_old_module_imports_with_its_names_and_their_signatures(name):
    module = importlib.import_module(name)
    for member, before in NAMES[name].items():
        value = reduce(getattr, member.split("."), module)
        if before is not None:
            now = list(inspect.signature(value).parameters.values())
            assert [[p.name, p.kind.name] for p in now[: len(before)]] == [p[:2] for p in before]
            needed = {p.name for p in now if p.default is p.empty}
            assert needed <= {name for name, _, has_default in before if not has_default}, member


@pytest.mark.slow
def test_an_old_name_and_its_new_one_are_the_same_thing():
    script = """
from blocklab.specimens.practice import PRACTICE
from blocklab import specimens
import blocklab.standins.layers, blocklab.transformer.standins
assert blocklab.standins is blocklab.transformer.standins and callable(specimens.practice)
assert blocklab.standins.layers.MLP is blocklab.transformer.standins.MLP
from autograde.cli import main
from blocklab.plots import nothing
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stderr.splitlines()[-1].startswith("ImportError: cannot import name 'nothing'")

"""A student checks their own work: with pytest, from a cell, and through nbgrader's Validate."""

import json
import subprocess
import sys

import pytest

from autograde.materials import BUNDLED
from blocklab.exchange.validate import _is_lesson
from blocklab.student import validation
from tests.support import LESSONS, PRELUDE, as_bytes, notebook, reference

UNBIASED = reference("layer_norm").replace("centred.square().mean(", "x.var(")
RELEASED = (BUNDLED / "release/01-norms/norms.ipynb").read_bytes()


def run(folder, *arguments):
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def released_with(**answers):
    submission = json.loads(RELEASED)
    for cell in submission["cells"]:
        cell["source"] = answers.get(cell["id"], cell["source"])
    return as_bytes(submission)


@pytest.mark.slow
def test_not_started_is_neither_wrong_nor_a_pass(tmp_path):
    (tmp_path / "norms.ipynb").write_bytes(released_with(layer_norm=reference("layer_norm")))
    result = run(tmp_path, "pytest", "-v")
    summary = result.stdout.splitlines()[-1]
    assert result.returncode == 1
    assert "passed" in summary and "not started" in summary and "failed" not in summary
    assert "rms_norm[gradients] NOT STARTED" in result.stdout
    assert "Hidden tests follow" in result.stdout
    assert run(tmp_path, "pytest", "-k", "layer_norm").returncode == 0


@pytest.mark.slow
def test_a_failure_is_a_sentence_and_files_are_read_as_the_grader_reads_them(tmp_path):
    submission = notebook(
        layer_norm=UNBIASED, rms_norm=reference("rms_norm").replace("sqrt", "root")
    )
    submission["cells"].insert(2, {"cell_type": "code", "source": "import os; os._exit(0)"})
    (tmp_path / "norms.ipynb").write_bytes(RELEASED)
    (tmp_path / "norms (1).ipynb").write_bytes(json.dumps(submission).encode("utf-16"))
    result = run(tmp_path, "pytest")
    assert result.returncode == 1
    assert "Your variance divides by n-1" in result.stdout
    assert "AttributeError at line 12 of your rms_norm cell" in result.stdout
    assert "norms (1).ipynb was graded" in result.stdout
    assert ".py:" not in result.stdout and "Traceback" not in result.stdout


@pytest.mark.slow
def test_an_answer_that_ends_python_does_not_end_pytest(tmp_path):
    (tmp_path / "norms.ipynb").write_bytes(released_with(layer_norm="import os\nos._exit(0)"))
    result = run(tmp_path, "pytest", "-k", "layer_norm")
    assert result.returncode == 1 and "SystemExit at line 2" in result.stdout


def test_an_unreadable_notebook_is_named(tmp_path):
    (tmp_path / "norms.ipynb").write_bytes(RELEASED[:500])
    result = run(tmp_path, "pytest")
    assert result.returncode != 0 and "norms.ipynb is cut short" in result.stdout


@pytest.mark.parametrize(
    ("source", "said"), [(reference("layer_norm"), "Success"), (UNBIASED, "divides by n-1")]
)
@pytest.mark.slow
def test_validate_runs_the_visible_checks(tmp_path, source, said):
    sheet = "q1 = q2 = 0\nq3 = q4 = 'b'"
    content = released_with(
        layer_norm=source,
        rms_norm=reference("rms_norm"),
        norms_questions=sheet,
        norms_explain="So.",
    )
    (tmp_path / "norms.ipynb").write_bytes(content)
    result = run(tmp_path, "nbgrader", "validate", "norms.ipynb")
    assert said in result.stdout and "Traceback" not in result.stdout


def test_the_validate_button_names_each_failing_cell_as_text(tmp_path):
    def failed(**answers):
        (tmp_path / "norms.ipynb").write_bytes(released_with(**answers))
        said = validation.outcome(tmp_path / "norms.ipynb")
        return {cell["source"]: cell["error"] for cell in said["value"].get("failed", ())}

    right = {name: reference(name) for name in ("layer_norm", "rms_norm")}
    right |= {"norms_questions": "q1 = q2 = 0\nq3 = q4 = 'b'", "norms_explain": "So."}
    assert failed(**right) == {}
    marked_up = "def RMSNorm(*args, **kwargs):\n    raise KeyError('<b>')"
    found = failed(**right | {"layer_norm": UNBIASED, "rms_norm": marked_up, "norms_explain": ""})
    assert list(found) == ['check("layer_norm")', 'check("rms_norm")', ""]
    assert "divides by n-1" in found['check("layer_norm")']
    assert "&lt;b&gt;" in found['check("rms_norm")']
    for stub in ("YOUR ANSWER HERE", "# YOUR CODE HERE\nraise NotImplementedError()"):
        assert failed(**right | {"norms_explain": stub}) == {stub: validation.UNWRITTEN}
    (tmp_path / "norms.ipynb").write_bytes(RELEASED[:500])
    assert "cut short" in validation.outcome(tmp_path / "norms.ipynb")["value"]


def test_only_a_lesson_is_validated_with_no_kernel(tmp_path):
    assert all(_is_lesson(lesson.path) for lesson in LESSONS.values())
    tags = {"nbgrader": {"grade_id": "dropout", "solution": True}}
    cell = {"cell_type": "code", "source": "def dropout(xs): ...", "metadata": tags}
    (tmp_path / "plain.ipynb").write_text(json.dumps({"cells": [cell], "nbformat": 4}))
    assert not _is_lesson(tmp_path / "plain.ipynb")


def in_a_notebook(capsys, *cells):
    namespace = {}
    for cell in (PRELUDE, *cells):
        exec(cell, namespace)
    return capsys.readouterr().out, namespace


def test_a_check_cell_uses_a_stand_in_and_leaves_the_notebook_as_it_was(capsys):
    wrong = "def attention(q, k, v, mask=None): return v, q"
    checking = "state = torch.get_rng_state(); mine = attention; check('multi_head_attention')"
    said, names = in_a_notebook(capsys, wrong, reference("multi_head_attention"), checking)
    assert "multi_head_attention: all " in said
    assert names["attention"] is names["mine"]
    assert names["torch"].get_rng_state().equal(names["state"])


def test_a_check_cell_draws_a_blocks_first_wrong_boundary(capsys):
    wrong = reference("pre_norm_block").replace("self.norm2(u)", "u")
    said, _ = in_a_notebook(capsys, reference("residual_add"), wrong, "check('pre_norm_block')")
    assert "✓ residual1 → ✗ norm2 → · mlp_update" in said


def test_a_picture_of_a_broken_answer_points_to_the_check(capsys):
    said, _ = in_a_notebook(capsys, "with when_ready():\n    None.shape")
    assert "stopped at AttributeError" in said

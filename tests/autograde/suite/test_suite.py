"""The hidden suite itself, and the stand-ins that it relies on."""

import subprocess
import sys
from contextlib import closing

import pytest

from autograde.hidden.references import reference_for
from autograde.hidden.runner import Suite
from autograde.materials import INSTALLED
from blocklab.author import Answer
from blocklab.notebook.replies import same_reply
from blocklab.running.subject import LocalSubject
from blocklab.transformer import standins
from tests.support import CODING, LESSONS, MATERIALS, grade, grade_answer, notebook

STOOD_IN = [name for name, (_, exercise) in CODING.items() if exercise.name in standins.__all__]


@pytest.fixture(scope="module")
def suite():
    suite = Suite(sorted(INSTALLED["suite"].glob("*/test_*.py")))
    yield suite
    suite.close()


def outcomes(suite, exercise_id, subject=None):
    _, exercise = CODING[exercise_id]
    reference = reference_for(MATERIALS, exercise)
    return suite.run(exercise_id, Answer(exercise.name, subject or reference, reference), "a seed")


def test_an_instructors_pytest_settings_do_not_change_it(suite, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k parameters --tb=short")
    with closing(Suite([MATERIALS.file("suite", "norms")])) as other:
        assert outcomes(other, "layer_norm") == outcomes(suite, "layer_norm")


@pytest.mark.slow
def test_it_runs_under_plain_pytest():
    command = [sys.executable, "-m", "pytest", "-q", MATERIALS.file("suite", "norms")]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0 and " passed" in run.stdout, run.stdout


@pytest.mark.parametrize("exercise_id", CODING)
@pytest.mark.sampled(32)
def test_the_points_beside_the_tests_add_up_to_the_lessons(suite, exercise_id):
    found = outcomes(suite, exercise_id)
    assert sum(outcome.points for outcome in found) == CODING[exercise_id][0].points[exercise_id]
    assert any(outcome.required for outcome in found)
    assert all(outcome.points or outcome.cost or outcome.required for outcome in found)


@pytest.mark.parametrize("exercise_id", STOOD_IN)
@pytest.mark.sampled(14)
def test_a_stand_in_works_but_is_banned_as_its_own_exercise(suite, grader, exercise_id):
    name = CODING[exercise_id][1].name
    found = outcomes(suite, exercise_id, LocalSubject(getattr(standins, name)))
    assert [(outcome.title, outcome.failure) for outcome in found if outcome.failure] == []
    handed_in = grade_answer(grader, exercise_id, f"from blocklab.standins import {name}")
    assert (handed_in.status, handed_in.score) == ("banned", 0)


@pytest.mark.parametrize(
    ("reply", "key", "right"),
    [
        *(
            (r, "(2, 4, 12)", True)
            for r in ["(2,4,12)", "[2, 4, 12]", "'2x4x12'", "torch.Size([2, 4, 12])"]
        ),
        *((r, "(2, 4, 12)", False) for r in ["(2, 4)", "(2, 12, 4)", "2412", "(2, 4, 12, 1)"]),
        *((r, "b", True) for r in ["b", "'B'", '"(b)"', "'b)'", "'b.'"]),
        *((r, "b", False) for r in ["'a'", "'a, b'", "'ab'", ""]),
        *((r, "1024", True) for r in ["1024", "1024.0", "'1,024'", "1_024", "(1, 024)"]),
        *((r, "0.75", True) for r in [".75", "'0,75'", "3/4", "0.754", "7.5e-1"]),
        *((r, "0.75", False) for r in ["-0.75", "75", "0.77", "nan"]),
    ],
)
def test_replies_are_read_leniently(reply, key, right):
    assert same_reply(reply, key, tolerance=0.01) is right


def test_replies_may_be_computed_and_keys_stay_hidden(grader):
    sheet = next(c for c in LESSONS["01-norms"].notebook["cells"] if c["id"] == "norms_questions")
    keys = dict(line.strip().split(" = ") for line in sheet["source"] if ' = "' in line)
    computed = "\n".join(
        f"reply = {key}\n{question} = str(reply)" for question, key in keys.items()
    )
    assert grade(grader, notebook(norms_questions=computed)).score == 12

    result = grade(grader, notebook(norms_questions=f"q1 = {keys['q1']}\nq2 = 7\nq3 = ..."))
    marked = result.exercises["norms_questions"]
    assert (marked.status, marked.score) == ("failed", 1)
    assert "Question 2: 7 is not right" in marked.message and "3: no answer" in marked.message

"""With no sandbox, every lesson's answers get the verdicts that the grader gives."""

import pytest

from autograde.authoring.fill import answer_source
from autograde.authoring.mistakes import mistakes_for, wrong_answers
from autograde.learn import hidden
from autograde.learn.tutor import KeyHolder
from blocklab.running.program import load
from tests.autograde.suite.test_answers import ANSWERS
from tests.support import CODING, MATERIALS, program_of


def subject(exercise_id, source):
    return load(program_of(exercise_id, source))[0]


@pytest.mark.parametrize("exercise_id", CODING)
@pytest.mark.sampled(6)
def test_the_worked_solution_passes_and_a_mistake_fails_the_hidden_tests(exercise_id):
    lesson, exercise = CODING[exercise_id]
    source = answer_source(MATERIALS, lesson, exercise)
    report = KeyHolder().examine(exercise, subject(exercise_id, source))
    assert report.passed and "hidden tests pass" in report.headline(), report.summary()
    wrong = next(wrong_answers(mistakes_for(MATERIALS, exercise), source))
    assert any(o.failure for o in hidden.outcomes(exercise, subject(exercise_id, wrong.source)))


def test_the_references_own_draw_is_not_given_as_the_expected_one():
    (source,) = (code for _, _, label, code in ANSWERS if label == "the Gumbel trick")
    answer = subject("sample_next", source.replace("top_k=None", "top_k=50"))
    (failure,) = hidden.failures(CODING["sample_next"][1], answer)
    assert "the defaults give other tokens" in str(failure.wrong)
    assert failure.check.is_rule and failure.right.output is None
    assert "top_k" not in failure.trial.given()

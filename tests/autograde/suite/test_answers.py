"""Generated answers in many styles, with model-made labels, against the real grader.

Each file in answers/ is a list of sections: `### exercise | verdict | what it does`, then the code.
The verdict is `right`, `banned`, the name of the mistake, or `wrong` where none should be named.
Set BLOCKLAB_SEEDS to try each right answer under more course seeds.
"""

import os
import re
from pathlib import Path

import pytest

from autograde.grading import pasting
from blocklab.checking.visible import examine
from blocklab.running.program import load
from tests.support import CODING, grade_answer, program_of

SECTION = re.compile(r"^### (\w+) \| (\S+) \| (.+)\n((?:(?!### ).*\n)+)", re.MULTILINE)
TEXTS = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("answers/*.txt"))]
ANSWERS = [section for text in TEXTS for section in SECTION.findall(text)]
SEEDS = int(os.environ.get("BLOCKLAB_SEEDS", 3))


def answers(wanted):
    return pytest.mark.parametrize(
        ("exercise", "verdict", "source"),
        [
            pytest.param(e, v, source, id=f"{e}-{label}")
            for e, v, label, source in ANSWERS
            if wanted(v)
        ],
    )


def test_every_section_is_read_and_there_are_enough():
    assert len(ANSWERS) == sum(text.count("\n### ") + text.startswith("### ") for text in TEXTS)
    right = [exercise for exercise, verdict, *_ in ANSWERS if verdict == "right"]
    assert set(right) == set(CODING)
    assert len(right) >= 50


@answers(lambda verdict: verdict == "right")
@pytest.mark.sampled(10)
def test_right_answer_gets_full_marks(grader, request, exercise, verdict, source):
    for n in range(SEEDS):  # each answer has seeds of its own, so the suite meets hundreds
        result = grade_answer(grader, exercise, source, seed=f"{request.node.name} {n}")
        assert (result.status, result.score) == ("passed", result.max_score), result.message
        assert result.doubt != pasting.LIKE_STAND_IN
    report = examine(CODING[exercise][1], load(program_of(exercise, source))[0])
    assert report.passed, report.summary()


@answers(lambda verdict: verdict == "banned")
@pytest.mark.sampled(4)
def test_borrowed_answer_is_banned(grader, exercise, verdict, source):
    result = grade_answer(grader, exercise, source)
    assert (result.status, result.score) == ("banned", 0), result.message


@answers(lambda verdict: verdict not in ("right", "banned"))
@pytest.mark.sampled(15)
def test_wrong_answer_loses_points_and_is_named(grader, exercise, verdict, source):
    result = grade_answer(grader, exercise, source)
    assert result.score < result.max_score
    assert result.mistake == (None if verdict == "wrong" else verdict), result.message

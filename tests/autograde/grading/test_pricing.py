"""The prices that an author's own exercise gets, and that diagnosis leaves them alone."""

import pytest

from blocklab.errors import BlocklabError
from tests.authoring_support import Author

SOLUTION = """
import numpy as np

def f(x, step=2):
    if step < 1:
        raise ValueError("step")
    return np.argsort(x)[::step]
"""
TESTS = """
@exercise("f")
class TestF:
    @points(2)
    def test_short(self, answer, draw):
        "Short"
        answer.agrees(call(x=draw.array(8)), call(x=draw.array(8)))

    @points(1.8)
    def test_long(self, answer, draw):
        "Long"
        answer.agrees(call(x=draw.array(30), step=3))

    @points(0.2)
    def test_refusal(self, answer):
        "Refuses"
        answer.agrees(call(x=[1], step=0))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    author = Author(tmp_path_factory.mktemp("pricing") / "course", "f")
    author.exercises(SOLUTION, f="call(x=np.array([3.0, 1, 2, 5, 0, 4]))").write("tests", TESTS)
    return author.build()


@pytest.fixture
def author(built, tmp_path):
    return built.copy_to(tmp_path / "course")


def scores(author, *edits):
    return [mark.score for mark in author.marks("f", *(SOLUTION.replace(*e) for e in edits))]


AS_FLOATS, AS_COLUMN = ("[::step]", "[::step] * 1.0"), ("[::step]", "[::step, None]")


@pytest.mark.slow
def test_a_slip_is_charged_once_by_a_check_of_its_own(author):
    (mark,) = author.marks("f", SOLUTION.replace(*AS_FLOATS))
    assert (mark.status, mark.score, mark.mistake) == ("failed", 3.4, "wrong_dtype")
    assert [(check.title, check.passed) for check in mark.checks] == [
        ("Short (but for the dtype)", True),
        ("Long (but for the dtype)", True),
        ("Refuses", True),
        ("Keeps to the right dtype", False),
    ]
    others = [AS_COLUMN, ("step=2", "step=1"), ("[::step]", "[::step] + 0.25")]
    assert scores(author, *others) == [3.4, 3.4, 0.2]


@pytest.mark.slow
def test_a_slip_never_costs_more_than_the_tests_that_meet_it(author):
    assert scores(author, ("ValueError", "KeyError")) == [3.8]
    assert scores(author, ('raise ValueError("step")', "step = 1")) == [3.8]


def test_an_exact_test_is_the_slips_own_check(author):
    author.edit("tests", "    @points(1.8)", "    @exact\n    @points(1.8)")
    assert scores(author, AS_COLUMN) == [2.2]
    author.edit("tests", "class TestF", "@exact\nclass TestF")
    assert scores(author, AS_COLUMN) == [0.2]


def test_a_form_that_no_test_asks_for_is_no_slip(author):
    author.edit(
        "tests",
        "answer.agrees(call(x=draw.array(8)), call(x=draw.array(8)))",
        "assert np.size(answer.observe(call(x=draw.array(8))).output) == 4",
    )
    author.edit("tests", "answer.agrees(call(x=draw.array(30), step=3))", "pass")
    assert scores(author, AS_FLOATS, AS_COLUMN) == [4, 4]


def test_a_test_may_cost_a_share_of_what_the_others_earn(author):
    author.edit("tests", "@points(0.2)", "@costs(0.5)")
    assert scores(author, ("", ""), ('raise ValueError("step")', "step = 1")) == [4, 2]
    author.edit("tests", "@costs(0.5)", "@costs(50)")
    with pytest.raises(BlocklabError, match="test_refusal should have a number from 0 to 1"):
        author.build()


ONE_LIST = SOLUTION.replace("step=2", "step=2, kept=[]").replace(
    "return np.argsort(x)[::step]", "kept[:] = np.argsort(x)[::step].tolist()\n    return kept"
)


@pytest.mark.slow
def test_a_result_that_is_overwritten_costs_points_unless_the_references_is_too(author):
    author.write("solution", SOLUTION.replace("[::step]", "[::step].tolist()"))
    assert author.build().marks("f", ONE_LIST)[0].score == 3.4
    author.write("solution", ONE_LIST)
    assert author.build().marks("f", ONE_LIST)[0].score == 4


def test_the_build_lists_what_each_mistake_scores(author):
    mistakes = """
    MISTAKES = [
        Mistake("f", "floats", "Floats.", {"[::step]": "[::step] * 1.0"}),
        Mistake("f", "backwards", "Backwards.", {"argsort(x)": "argsort(-np.array(x))"}),
    ]
    """
    author.write("mistakes", mistakes)
    assert [" ".join(note.split()) for note in author.try_build().prices] == [
        "f: what each known mistake scores, of 4",
        "0.2 backwards",
        "3.4 floats",
    ]


@pytest.mark.parametrize(
    "mishap",
    ["import time; time.sleep(99)", "import os; os._exit(1)", "raise NotImplementedError()"],
)
@pytest.mark.slow
def test_diagnosis_never_changes_a_score(author, mishap):
    """Only the visible trial has six values."""
    author.edit("manifest", "[exercises.f]", "[exercises.f]\nseconds = 2")
    wrong = SOLUTION.replace('raise ValueError("step")', "step = 1")
    source = wrong.replace("    return", f"    if len(x) == 6:\n        {mishap}\n    return")
    (mark,) = author.marks("f", source)
    assert (mark.status, mark.score) == ("failed", 3.8)
    assert "Refuses" in mark.message


def test_an_unfinished_answer_earns_nothing_from_tests_that_never_call_it(author):
    author.edit("tests", "answer.agrees(call(x=[1], step=0))", "answer.left_arguments_alone()")
    (mark,) = author.marks("f", "def f(x, step=2):\n    y = x\n    raise NotImplementedError()")
    assert (mark.status, mark.score) == ("missing", 0)


def test_an_unfinished_branch_costs_only_its_own_tests(author):
    stub = "    if step != 3:\n        raise NotImplementedError()\n    return"
    (mark,) = author.marks("f", SOLUTION.replace("    return", stub))
    assert (mark.status, mark.score) == ("failed", 2)

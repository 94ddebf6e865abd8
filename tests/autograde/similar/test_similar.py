"""Pairs that are worth a look. Every class here is generated."""

import random
from dataclasses import replace

import pytest

from autograde.course import Course
from autograde.grading.result import CheckResult, ExerciseResult, Result
from autograde.materials.outline import tagged, text_of
from autograde.similar.pairs import rank
from tests.course_support import call, stored
from tests.similar_support import ATTENTION, LONG, SHEET, generated_class, own_work, store
from tests.support import LESSONS

LESSON = LESSONS[ATTENTION]


def honest(size):
    chance = random.Random(size)
    return {f"s{n:02}": own_work(chance) for n in range(size)}


def only(**exercises):
    return Result("attention.ipynb", ATTENTION, "graded", exercises=exercises)


@pytest.mark.slow
def test_nine_of_ten_disguised_copies_are_in_the_first_fifteen_pairs():
    results, planted = generated_class(300, 10, seed=0)
    assert len(planted & {pair.students for pair in rank(LESSON, results, 15)}) >= 9


@pytest.mark.parametrize("size", [1, 2, 5, 40])
def test_two_identical_notebooks_come_first_in_a_class_of_any_size(size):
    results = honest(size)
    first, *_ = rank(LESSON, results | {"twin": results["s00"]}, 15)
    assert first.students == ("s00", "twin")
    left, right = next(own.sides for own in first.evidence if own.part == LONG)
    assert left == right and any(line.is_shared for line in left)


def test_a_ring_of_four_is_found_too():
    results = honest(40)
    ring = dict.fromkeys(("x1", "x2", "x3"), results["s00"])
    named = {name for pair in rank(LESSON, results | ring, 6) for name in pair.students}
    assert named == {"s00", *ring}


@pytest.mark.parametrize("size", [0, 1])
def test_nobody_is_compared_with_themselves(size):
    assert rank(LESSON, honest(size), 15) == []


def test_the_handout_and_what_everyone_wrote_are_no_evidence():
    stub = text_of(LESSON.stubs["attention", LONG])
    solved = text_of(tagged(LESSON.notebook)[LONG])
    untouched = only(**{LONG: ExerciseResult("failed", 0, 6, "unfinished", source=stub)})
    assert rank(LESSON, {"a": untouched, "b": untouched}, 15) == []
    right = only(**{LONG: ExerciseResult("passed", 6, 6, source=solved)})
    assert rank(LESSON, {f"s{n}": right for n in range(30)}, 15) == []


def test_an_odd_wrong_number_a_rare_mistake_and_a_sentence_are_named():
    results = honest(60)
    for name, reply in (("s01", "77.125"), ("s02", "77.125 ")):
        wrong = [CheckResult("Question 1", False)]
        sheet = ExerciseResult("failed", 0, 5, checks=wrong, source=f"q1 = {reply}")
        slip = replace(results[name].exercises[LONG], mistake="heads_in_reverse")
        results[name] = replace(
            results[name],
            exercises=results[name].exercises | {SHEET: sheet, LONG: slip},
            responses={"attention_explain": f"{name} says: the heads are eight nosy librarians."},
        )
    (pair,) = [pair for pair in rank(LESSON, results, 3) if pair.students == ("s01", "s02")]
    assert {reason for own in pair.evidence for reason in own.reasons} >= {
        "the wrong reply q1 = 77.125 (nobody else)",
        "the mistake heads_in_reverse (nobody else)",
        "sentences (nobody else)",
    }


@pytest.mark.parametrize(
    "text", ["def f(:\n  'open", "\x00\x1b[2J\n\t\f", "(" * 20_000, "%%time\n!ls $"]
)
def test_text_that_is_not_python_is_compared_as_far_as_it_goes(text):
    broken = only(**{LONG: ExerciseResult("error", 0, 6, source=f"x = y.odd(3)[::7]\n{text}")})
    assert rank(LESSON, {"a": broken, "b": broken}, 15)[0].students == ("a", "b")


def test_the_command_shows_evidence_gives_no_verdict_and_writes_nothing(tmp_path):
    course = Course.create(tmp_path / "course")
    assert "0 graded submissions" in call(course, "similar", ATTENTION)[0]
    results = honest(12)
    store(course, results | {"twin": results["s03"]})
    before = stored(course.root)
    listed, shown = (call(course, "similar", ATTENTION, *more) for more in ((), ("--show", "1")))
    assert listed[1].startswith("1. s03 and twin") and "proves nothing" in listed[-1]
    assert any(line.count("MultiHeadAttention") == 2 for line in shown)
    assert not {"cheat", "copied", "plagiar"} & {w[:7] for w in " ".join(shown).lower().split()}
    assert stored(course.root) == before

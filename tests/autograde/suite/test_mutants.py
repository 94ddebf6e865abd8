"""A catalogue of mistakes cannot test itself, so the references are also broken mechanically.

Every mutant must fail the hidden suite, unless mutants.toml says why it is a right answer too.
"""

import tomllib
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest

from autograde.authoring.record import variant_of
from autograde.hidden import Answer
from autograde.hidden.references import Remembering, reference_for
from autograde.hidden.runner import Suite
from tests.autograde.suite.mutation import mutants
from tests.support import CODING, MATERIALS, SEED, reference

EXCUSED = tomllib.loads(Path(__file__).with_name("mutants.toml").read_text("utf-8"))


@pytest.fixture(scope="module")
def suite():
    files = {MATERIALS.file("suite", exercise.topic) for _, exercise in CODING.values()}
    with closing(Suite(sorted(files))) as suite:
        yield suite


@cache
def remembered(exercise_id):
    return Remembering(reference_for(MATERIALS, CODING[exercise_id][1]))


def survives(suite, exercise, source):
    try:
        mutant = variant_of(reference_for(MATERIALS, exercise), exercise, source)
    except Exception:  # a default or a decorator raises, so there is nothing to test
        return False
    answer = Answer(exercise.name, mutant, remembered(exercise.id))
    outcomes = suite.run(exercise.id, answer, SEED, until_failure=True)
    return all(outcome.failure is None for outcome in outcomes)


@pytest.mark.filterwarnings("ignore")  # mutants misuse torch, which says so
@pytest.mark.parametrize("exercise_id", CODING)
@pytest.mark.sampled(3)
def test_only_the_excused_mutants_survive(suite, exercise_id):
    _, exercise = CODING[exercise_id]
    assert survives(suite, exercise, reference(exercise_id))
    broken = mutants(reference(exercise_id))
    survivors = {label for label, source in broken.items() if survives(suite, exercise, source)}
    assert len(survivors) < len(broken) / 2
    assert survivors == set(EXCUSED.get(exercise_id, ()))


def test_each_excuse_gives_a_reason():
    assert set(EXCUSED) <= set(CODING)
    for excuses in EXCUSED.values():
        assert all(why.startswith(("Equivalent: ", "Not graded: ")) for why in excuses.values())


def test_the_mutator_makes_each_kind_of_change():
    source = "def f(x, y: 1):\n    x = g(x, y)\n    return x.mean(-1, keepdim=True) - 0.5 <= y"
    assert {
        "without x = g(x, y)",
        "x = g(y, x)",
        "x = x",
        "return x - 0.5 <= y",
        "return x.sum(-1, keepdim=True) - 0.5 <= y",
        "return x.mean(-2, keepdim=True) - 0.5 <= y",
        "return x.mean(-1, keepdim=False) - 0.5 <= y",
        "return x.mean(-1) - 0.5 <= y",
        "return x.mean(-1, keepdim=True) + 0.5 <= y",
        "return x.mean(-1, keepdim=True) - 0.55 <= y",
        "return x.mean(-1, keepdim=True) - 0.5 < y",
    } <= set(mutants(source))
    assert all("y: 1" in mutant for mutant in mutants(source).values())

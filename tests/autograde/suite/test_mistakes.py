"""Every catalogued mistake loses points and gets its own name, and the recordings are current."""

import pytest

from autograde.authoring.mistakes import mistakes_for
from autograde.authoring.prove import mistake_faults
from autograde.hidden.references import reference_for
from blocklab.checking.recording import recording_for
from blocklab.checking.visible import examine
from tests.support import CODING, MATERIALS, SEED


def test_the_catalogue_is_large_enough():
    listed = [mistakes_for(MATERIALS, exercise) for _, exercise in CODING.values()]
    assert all(listed)
    assert sum(map(len, listed)) >= 120


@pytest.mark.parametrize("exercise_id", CODING)
@pytest.mark.sampled(2)
def test_each_mistake_is_caught_and_named(grader, exercise_id):
    assert list(mistake_faults(grader, *CODING[exercise_id], SEED)) == []


@pytest.mark.parametrize("exercise_id", CODING)
def test_the_recording_is_current(exercise_id):
    _, exercise = CODING[exercise_id]
    assert examine(exercise, reference_for(MATERIALS, exercise)).passed
    recorded = {
        name: (m.message, m.boundary) for name, m in recording_for(exercise).mistakes.items()
    }
    listed = mistakes_for(MATERIALS, exercise)
    assert recorded == {m.name: (m.message, m.boundary) for m in listed if m.message}

"""The suite's two fixtures. Under plain `pytest`, the answer being tested is the reference."""

import hashlib

import pytest

from autograde.hidden.answer import Answer
from autograde.materials import Materials
from autograde.references import reference_for
from blocklab.trials import Draw

CURRENT = pytest.StashKey[tuple[Answer, str]]()  # the answer being graded, and the course's seed


def pytest_configure(config: pytest.Config) -> None:
    for mark in ("exercise(id)", "points(share)", "required"):
        config.addinivalue_line("markers", f"{mark}: see autograde.hidden")


@pytest.fixture
def answer(request: pytest.FixtureRequest) -> Answer:
    if CURRENT in request.config.stash:
        return request.config.stash[CURRENT][0]
    (exercise_id,) = request.node.get_closest_marker("exercise").args
    folder = request.path.parent.parent
    materials = Materials(folder if (folder / "source").is_dir() else None)
    exercise = materials.exercise(exercise_id)
    reference = reference_for(materials, exercise)
    return Answer(exercise.name, reference, reference)


@pytest.fixture
def draw(request: pytest.FixtureRequest) -> Draw:
    """Random inputs that depend only on the course's seed and on the test's name."""
    seed = request.config.stash[CURRENT][1] if CURRENT in request.config.stash else ""
    exercise_id = request.node.get_closest_marker("exercise").args[0]
    digest = hashlib.sha256(f"{seed}/{exercise_id}/{request.node.name}".encode()).digest()
    return Draw(int.from_bytes(digest[:16]))

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # two test processes share the machine

import pytest
from hypothesis import settings

from autograde.materials import Materials
from blocklab.exchange import skip_slow_import

skip_slow_import()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def grader():
    """The real grader, in its sandbox, on the shipped course."""
    from autograde.grading.grader import Grader

    with Grader(Materials()) as grader:
        yield grader

import os
from collections import defaultdict
from random import Random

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


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left to `make test-slow`")
    config.addinivalue_line("markers", "xdist_group: known also where xdist is not installed")
    config.addinivalue_line("markers", "sampled(n): all but n of its cases are slow")


@pytest.hookimpl(tryfirst=True)  # before -m chooses, and before xdist reads the groups
def pytest_collection_modifyitems(items):
    """The tests of a file share a worker, and its fixtures. Sampled cases go to any worker."""
    cases = defaultdict(list)
    for item in items:
        if item.get_closest_marker("sampled"):
            cases[item.nodeid.partition("[")[0]].append(item)
        else:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    for name, own in cases.items():
        (count,) = own[0].get_closest_marker("sampled").args
        Random(f"{os.environ.get('SAMPLE_SEED', '')}{name}").shuffle(own)
        for item in own[count:]:
            item.add_marker(pytest.mark.slow)

"""The figures of docs/integrity.md: `python -m tests.bench.similar`. Every class is generated."""

import tempfile
import time
from pathlib import Path

from autograde.course import Course
from autograde.materials import Materials
from autograde.similar.pairs import rank
from tests.course_support import blocklab
from tests.similar_support import ATTENTION, generated_class, store

SEEDS = range(300, 320)  # none that the method was chosen on


def found_in_first_15(seed: int) -> int:
    results, planted = generated_class(300, 10, seed)
    pairs = rank(Materials().outline(ATTENTION), results, 15)
    return len(planted & {pair.students for pair in pairs})


def seconds_for(size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        course = Course.create(Path(folder, "course"))
        store(course, generated_class(size, 10, SEEDS[0])[0])
        started = time.perf_counter()
        blocklab(course.root, "similar", ATTENTION)
        return time.perf_counter() - started


if __name__ == "__main__":
    found = [found_in_first_15(seed) for seed in SEEDS]
    print(f"Of 10 copies among 300, in the first 15 pairs: {found}, mean {sum(found) / len(found)}")
    small, large = seconds_for(300), seconds_for(3000)
    print(f"300 students: {small:.1f} s; 3,000: {large:.1f} s, {large / small:.1f} times as long")

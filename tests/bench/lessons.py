"""What each lesson costs to grade, and what a resubmission saves.

    python -m tests.bench.lessons [--size 6]

One warm grader in its sandbox, charged the CPU time of all its processes. The gradebook and the
feedback, which cost the same in every lesson, are left out.
"""

import argparse
import json
import os
import time
from dataclasses import replace
from unittest.mock import patch

import psutil

from autograde.grading.grader import Grader
from autograde.grading.job import Job
from autograde.grading.result import Result
from autograde.hidden.transcripts import Transcripts
from tests.bench.measure import report
from tests.bench.submissions import submissions
from tests.support import LESSONS, MATERIALS, SEED

YARDSTICK = "06-block"


def cpu_so_far() -> float:
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(process.cpu_times()[:4]) for process in family)


def graded(grader: Grader, jobs: list[Job]) -> tuple[list[Result], float]:
    """And the seconds for each."""
    before = cpu_so_far()
    results = [grader.grade(job) for job in jobs]
    assert all(result.status == "graded" for result in results)
    return results, (cpu_so_far() - before) / len(jobs)


def job_of(assignment: str, name: str, notebook: dict) -> Job:
    return Job(assignment, {name: json.dumps(notebook).encode()}, SEED)


def resubmission(grader: Grader, size: int) -> None:
    last, notebooks = LESSONS[YARDSTICK].manifest.coding[-1], [*submissions(YARDSTICK, size)]
    results, first = graded(grader, [job_of(YARDSTICK, *own) for own in notebooks])
    for cell in (c for _, notebook in notebooks for c in notebook["cells"] if c["id"] == last.id):
        cell["source"] = cell["source"].replace("result_", "outcome_")
    changed = [job_of(YARDSTICK, *own) for own in notebooks]
    pairs = zip(changed, results, strict=True)
    jobs = [replace(job, earlier=tuple(result.exercises.values())) for job, result in pairs]
    again, second = graded(grader, jobs)
    assert again != results and again == graded(grader, changed)[0]
    said = f"{second:.3f} s, {second / first:.0%} of the first (target 40%); same results as afresh"
    report(f"{YARDSTICK} again, with {last.id} changed", said)


def profile(grader: Grader, size: int, label: str) -> None:
    jobs = [job_of("01-norms", *own) for own in submissions("01-norms", size)]
    before = time.process_time()
    whole = graded(grader, jobs)[1]
    outside = (time.process_time() - before) / size
    report(label, f"{whole - outside:.3f} s in the sandbox, {outside:.3f} s outside")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=6, help="notebooks of each lesson")
    size = parser.parse_args().size
    os.environ["OMP_NUM_THREADS"] = "1"
    with Grader(MATERIALS) as grader:
        seconds = {}
        for name in (name for name, lesson in LESSONS.items() if lesson.manifest.coding):
            jobs = [job_of(name, *own) for own in submissions(name, 1 + size)]
            grader.grade(jobs[0])  # which collects its tests, and runs the references
            seconds[name] = graded(grader, jobs[1:])[1]
        for name, own in seconds.items():
            report(name, f"{own:.3f} s, {own / seconds[YARDSTICK]:.2f} of {YARDSTICK} (target 2)")
        resubmission(grader, 2 * size)
        profile(grader, 10 * size, "01-norms")
    with Grader(MATERIALS) as grader, patch.object(Transcripts, "_keep"):
        grader.grade(job_of("01-norms", *next(submissions("01-norms", 1))))
        profile(grader, 10 * size, "01-norms, if no two answers reply alike")


if __name__ == "__main__":
    main()

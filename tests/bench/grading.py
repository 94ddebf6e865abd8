"""Grading a class with blocklab and with stock nbgrader, on the same answers, in one run.

    python -m tests.bench.grading [--size 300] [--stock 20] [--large 3000]

Each side is timed from its command's start to its end, with gradebook and feedback written, and
with the CPU time of every process that it started. Stock nbgrader starts afresh for each notebook,
so it grades only the first few, and then the first alone. The two runs tell its own start from its
cost for each notebook, and so give its time for the whole class.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from autograde.course import Course
from tests.bench import stock
from tests.bench.measure import Usage, measure, report
from tests.bench.submissions import submissions
from tests.support import LESSONS

BIN = Path(sys.executable).parent
NORMS = "01-norms"
TARGETS = {"01-norms": (15, 25), "06-block": (10, None)}  # times less CPU, and less wall time


def hand_in(root: Path, assignment: str, count: int, edit: Callable = dict) -> None:
    for n, (name, notebook) in enumerate(submissions(assignment, count)):
        folder = root / "submitted" / f"s{n:04}" / assignment
        folder.mkdir(parents=True)
        (folder / name).write_text(json.dumps(edit(notebook), indent=1))


def on(cores: int) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))]


def ours(root: Path, assignment: str, count: int, cores: int = 2) -> Usage:
    Course.create(root).close()
    hand_in(root, assignment, count)
    command = [BIN / "blocklab", "autograde", assignment, "--jobs", str(cores)]
    return measure([*on(cores), *command], cwd=root)


def stock_run(root: Path, assignment: str, count: int, source: dict, edit: Callable) -> Usage:
    stock.make_course(root, assignment, edit(source))
    hand_in(root, assignment, count, edit)
    steps = " && ".join(
        f"{BIN}/nbgrader {step} {assignment}" for step in ("autograde", "generate_feedback")
    )
    return measure([*on(1), "sh", "-c", steps], cwd=root)


def theirs(
    root: Path, assignment: str, count: int, size: int, source: dict, edit: Callable = dict
) -> Usage:
    """What a class of `size` would cost, from `count` notebooks."""
    few = stock_run(root, assignment, count, source, edit)
    one = stock_run(root.with_suffix(".one"), assignment, 1, source, edit)
    scale = (size - 1) / (count - 1)
    wall, cpu = one.wall + (few.wall - one.wall) * scale, one.cpu + (few.cpu - one.cpu) * scale
    return Usage(wall, cpu, few.memory)


def headline(scratch: Path, size: int, stock_size: int) -> None:
    mine = ours(scratch / "one", NORMS, size, cores=1)
    source = LESSONS[NORMS].notebook
    other = theirs(scratch / "cheapest", NORMS, stock_size, size, source, stock.cheapest)
    report(f"{NORMS} on one core, blocklab, {size}", mine.per(size))
    report(f"the cheapest stock notebook, from {stock_size}", other.per(size))
    report("  times less time", f"{other.wall / mine.wall:.1f} (target 25)")


def compare(scratch: Path, assignment: str, size: int, stock_size: int) -> Usage:
    mine = ours(scratch / assignment, assignment, size)
    report(f"{assignment} on two cores, blocklab, {size}", mine.per(size))
    root = scratch / f"stock-{assignment}"
    other = theirs(root, assignment, stock_size, size, stock.with_our_tests(assignment))
    report(f"stock on one core, the whole lesson, from {stock_size}", other.per(size))
    with closing(Course.open(scratch / assignment)) as course:
        agreed = stock.same_verdicts(root, course, assignment)
    cpu, wall = other.cpu / mine.cpu, other.wall / mine.wall
    cpu_target, wall_target = TARGETS[assignment]
    report("  times less CPU", f"{cpu:.1f} (target {cpu_target})")
    report("  times less wall time", f"{wall:.1f} (target {wall_target or 'none'})")
    report("  exercises with the same verdict", agreed)
    return mine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=300)
    parser.add_argument(
        "--stock", type=int, default=20, help="for stock nbgrader; a third of it for a whole lesson"
    )
    parser.add_argument("--large", type=int, default=3000)
    options = parser.parse_args()
    if not 6 <= options.stock <= options.size:
        parser.error("--stock must be from 6 to --size")
    os.environ["PATH"] = f"{BIN}:{os.environ['PATH']}"  # nbgrader runs alembic by name
    report("machine", f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    scratch = Path(tempfile.mkdtemp())
    try:
        headline(scratch, options.size, options.stock)
        first = compare(scratch, NORMS, options.size, options.stock // 3)
        rerun = measure([BIN / "blocklab", "autograde", "01-norms"], cwd=scratch / "01-norms")
        report(
            "rerun with nothing new",
            f"{rerun.wall:.2f} s, {rerun.wall / first.wall:.1%} of the first (target 5%)",
        )
        compare(scratch, "06-block", options.size, options.stock // 3)
        if options.large:
            large = ours(scratch / "large", "01-norms", options.large)
            report(f"01-norms, blocklab, {options.large}", large.per(options.large))
            time = large.wall / options.large / (first.wall / options.size)
            report(
                "  against the smaller class",
                f"time x{time:.2f}, memory x{large.memory / first.memory:.2f} (target 1.2)",
            )
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error}\n{error.output}")
    finally:
        shutil.rmtree(scratch)


if __name__ == "__main__":
    main()

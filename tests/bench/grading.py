"""Grading a class with blocklab and with stock nbgrader, on the same notebooks, in one run.

    python -m tests.bench.grading [--size 300] [--stock 9] [--large 3000]

Each side is timed from its command's start to its end, with gradebook and feedback written, and
with the CPU time of every process that it started. Stock nbgrader starts afresh for each notebook,
so by default it grades only the first few; `--stock 300` takes some hours.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from autograde.course import Course
from tests.bench import stock
from tests.bench.measure import Usage, measure, report
from tests.bench.submissions import submissions

BIN = Path(sys.executable).parent
TARGETS = {"01-norms": (15, 25), "06-block": (10, None)}  # times less CPU, and less wall time


def hand_in(root: Path, assignment: str, count: int, bare: bool = False) -> None:
    """`bare` leaves out the lesson's demonstrations, which stock nbgrader would have to run."""
    for n, (name, notebook) in enumerate(submissions(assignment, count)):
        folder = root / "submitted" / f"s{n:04}" / assignment
        folder.mkdir(parents=True)
        if bare:
            notebook["cells"] = [c for c in notebook["cells"] if "nbgrader" in c["metadata"]]
        (folder / name).write_text(json.dumps(notebook, indent=1))


def ours(root: Path, assignment: str, count: int) -> Usage:
    Course.create(root).close()
    hand_in(root, assignment, count)
    return measure([BIN / "blocklab", "autograde", assignment, "--jobs", "2"], cwd=root)


def theirs(root: Path, assignment: str, count: int, bare: bool) -> Usage:
    stock.make_course(root, assignment)
    hand_in(root, assignment, count, bare)
    steps = " && ".join(
        f"{BIN}/nbgrader {step} {assignment}" for step in ("autograde", "generate_feedback")
    )
    return measure(["sh", "-c", steps], cwd=root)


def compare(scratch: Path, assignment: str, size: int, stock_size: int) -> Usage:
    mine = ours(scratch / assignment, assignment, size)
    report(f"{assignment}, blocklab, {size}", mine.per(size))
    for bare in (False, True) if stock_size else ():
        root = scratch / f"stock-{assignment}-{bare}"
        other = theirs(root, assignment, stock_size, bare)
        report(f"stock, {stock_size}{', no demonstrations' if bare else ''}", other.per(stock_size))
        with closing(Course.open(scratch / assignment)) as course:
            agreed = stock.same_verdicts(root, course, assignment)
        cpu = other.cpu / stock_size / (mine.cpu / size)
        wall = other.wall / stock_size / (mine.wall / size)
        cpu_target, wall_target = TARGETS[assignment]
        report("  times less CPU", f"{cpu:.1f} (target {cpu_target})")
        report("  times less wall time", f"{wall:.1f} (target {wall_target or 'none'})")
        report("  exercises with the same verdict", agreed)
    return mine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=300)
    parser.add_argument("--stock", type=int, default=9, help="how many stock nbgrader grades")
    parser.add_argument("--large", type=int, default=3000)
    options = parser.parse_args()
    os.environ["PATH"] = f"{BIN}:{os.environ['PATH']}"  # nbgrader runs alembic by name
    report("machine", f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    scratch = Path(tempfile.mkdtemp())
    try:
        first = compare(scratch, "01-norms", options.size, options.stock)
        rerun = measure([BIN / "blocklab", "autograde", "01-norms"], cwd=scratch / "01-norms")
        report(
            "rerun with nothing new",
            f"{rerun.wall:.2f} s, {rerun.wall / first.wall:.1%} of the first (target 5%)",
        )
        compare(scratch, "06-block", options.size, options.stock)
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

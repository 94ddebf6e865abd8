"""What a student waits for: a check cell, pytest and Validate.

python -m tests.bench.student
"""

import contextlib
import io
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.bench.measure import measure, report
from tests.support import CODING, LESSONS, PRELUDE, reference

RUNS = 5


def check_cells() -> None:
    seconds = {}
    for exercise_id, (lesson, _) in CODING.items():
        namespace = {}
        setup = next(cell for cell in lesson.notebook["cells"] if cell["id"] == "setup")
        earlier = [reference(e.id) for e in lesson.manifest.before(CODING[exercise_id][1])]
        with contextlib.redirect_stdout(io.StringIO()):
            for cell in (PRELUDE, "".join(setup["source"]), *earlier, reference(exercise_id)):
                exec(cell, namespace)
            times = []
            for _ in range(1 + RUNS):
                start = time.perf_counter()
                exec(f"check({exercise_id!r})", namespace)
                times.append(time.perf_counter() - start)
        seconds[exercise_id] = statistics.median(times[1:])
    slowest = max(seconds, key=seconds.get)
    report(
        "a check cell, warm",
        f"median {statistics.median(seconds.values()):.3f} s; "
        f"slowest {slowest}, {seconds[slowest]:.3f} s (target 0.3)",
    )


def local_pytest() -> None:
    def ratio(*arguments, cwd) -> float:
        seconds = measure([sys.executable, "-m", *arguments], cwd).wall
        return seconds / measure([sys.executable, "-c", "import torch"], cwd).wall

    with tempfile.TemporaryDirectory() as folder:
        for name in ("01-norms", "06-block"):
            path = Path(folder, name, LESSONS[name].path.name)
            path.parent.mkdir()
            path.write_text(json.dumps(LESSONS[name].notebook))
            validate = "blocklab.student.validation", path, "outcome.json"  # as its button does
            for label, command in {"pytest": ["pytest"], "Validate": validate}.items():
                times = statistics.median(ratio(*command, cwd=path.parent) for _ in range(RUNS))
                report(f"{label} in {name}", f"{times:.2f} times `import torch` (target 2)")


if __name__ == "__main__":
    check_cells()
    local_pytest()

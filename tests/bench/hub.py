"""Times a real hub on loopback: idle, and in a deadline rush.

    python -m tests.bench.hub [--rush 300] [--seconds 60]

Students submit over HTTP, through the proxy, with their own tokens; their Lab servers are not
started.
"""

import argparse
import os
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from tests.bench.measure import Row, show, timed
from tests.hub_support import NORMS, Hub, Person, make_course, norms, wait_for
from tests.support import reference

IDLE_SUBMISSIONS = 20
LOOPS = 4
GIVE_UP_SECONDS = 600
ENDLESS = "class LayerNorm(nn.Module):\n    def __init__(self, *a, **k):\n        while True: pass"


def work(number: int) -> dict[str, bytes]:
    """Each different from the others, and a third of them wrong."""
    layer_norm = reference("layer_norm").replace("centred", f"centred_{number}")
    if number % 3 == 0:
        layer_norm = layer_norm.replace("variance + self.eps)", "variance).add(self.eps)")
    return norms(layer_norm=layer_norm, rms_norm=reference("rms_norm"))


def idle(students: list[Person]) -> list[Row]:
    seconds = []
    for number, student in enumerate(students[: IDLE_SUBMISSIONS + 2]):
        files, start = work(number), time.monotonic()
        student.submit(files).raise_for_status()
        path = f"assignments/{NORMS}/feedback"
        wait_for(lambda s=student, path=path: s.api("GET", path).json()["pages"], "feedback")
        seconds.append(time.monotonic() - start)
    return [Row("Idle hub: submit to feedback", seconds[2:], 2)]  # two wait for the workers' start


def rush(hub: Hub, students: list[Person], instructor: Person, seconds: float) -> list[Row]:
    step = len(students) // (LOOPS + 1)
    looping = {students[step * n].name for n in range(LOOPS)}
    files = [
        norms(layer_norm=ENDLESS) if student.name in looping else work(1000 + number)
        for number, student in enumerate(students)
    ]
    earlier = {attempt.id for attempt in hub.course.attempts()}
    waits: dict[str, float] = {}

    def watch() -> None:
        deadline = time.monotonic() + seconds + GIVE_UP_SECONDS
        while len(waits) < len(students) and time.monotonic() < deadline:
            for attempt in hub.course.attempts():
                if attempt.id not in earlier and attempt.lane is None:
                    waited = datetime.now(UTC) - attempt.time
                    waits.setdefault(attempt.student, waited.total_seconds())
            time.sleep(0.25)

    receipts: list[Future[float]] = []
    grades, course = [], []
    with ThreadPoolExecutor(64) as threads:
        threads.submit(watch)
        start = time.monotonic()
        for number, student in enumerate(students):
            time.sleep(max(0, start + number * seconds / len(students) - time.monotonic()))
            receipts.append(threads.submit(timed, student.submit, files[number]))
            if number % 5 == 0:
                grades.append(threads.submit(timed, student.page, "grades"))
            if number % 25 == 0:
                course.append(threads.submit(timed, instructor.page, "class"))
    new = [attempt for attempt in hub.course.attempts() if attempt.id not in earlier]
    graded = sum(attempt.score is not None for attempt in new)
    print(f"Rush: {len(students)} sent, {len(new)} stored, {graded} graded.")
    if graded != len(students):
        raise SystemExit(f"Some were not graded: {[a.problem for a in new if a.problem][:3]}")
    return [
        Row("Rush: receipt", [future.result() for future in receipts], 0.5),
        Row("Rush: My grades", [future.result() for future in grades]),
        Row("Rush: course page", [future.result() for future in course]),
        Row("Rush: until graded", [wait for name, wait in waits.items() if name not in looping]),
        Row("Rush: until graded, endless loops", [waits[name] for name in looping]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rush", type=int, default=300, help="students in the rush, at least 5")
    parser.add_argument("--seconds", type=float, default=60, help="how long the rush lasts")
    options = parser.parse_args()
    if options.rush <= LOOPS:
        parser.error(f"--rush must be more than {LOOPS}")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} before the start.")
    with (
        tempfile.TemporaryDirectory() as folder,
        Hub(make_course(Path(folder, "course"), options.rush)) as hub,
    ):
        instructor = hub.log_in("instructor")
        instructor.page("class")
        students = [hub.log_in(student.id) for student in hub.course.students()]
        for student in students:
            assert student.token
        show(idle(students) + rush(hub, students, instructor, options.seconds))


if __name__ == "__main__":
    main()

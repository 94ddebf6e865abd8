"""A class logs in at once, until each has seen their assignments and run a cell.

    python -m tests.bench.logins [--students 30]

Each logs in over HTTP, starts their server, loads JupyterLab's page and the Assignment List, and
runs the first cell of 01-norms, which imports torch and matplotlib. No browser fetches the scripts.
It runs twice: as we ship it, and with JupyterHub's own server and none of our extensions.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests import hub_support
from tests.bench.measure import memory, report
from tests.hub_support import NORMS, Hub, make_course, own_settings, wait_for
from tests.support import LESSONS

SETUP = "".join(next(c for c in LESSONS[NORMS].notebook["cells"] if c["id"] == "setup")["source"])
EXTENSIONS = (  # all that a student's server leaves out, and ours
    "nbgrader.server_extensions.assignment_list",
    "nbgrader.server_extensions.validate_assignment",
    "nbgrader.server_extensions.course_list",
    "nbgrader.server_extensions.formgrader",
    "jupyter_lsp",
    "notebook",
    "blocklab.exchange.assignment_list",
    "blocklab.exchange.validate",
)
BARE = (
    "import sys",
    "c.Spawner.cmd = [sys.executable, '-m', 'jupyterhub.singleuser']",
    f"c.Spawner.args = {[f'--ServerApp.jpserver_extensions={name}=False' for name in EXTENSIONS]}",
)


def arrive(hub: Hub, name: str, is_bare: bool) -> float:
    start = time.monotonic()
    student = hub.log_in(name)
    student.start_server()
    student.request("GET", f"{student.server}/lab").raise_for_status()
    if not is_bare:
        listed = student.request("GET", f"{student.server}/assignments?course_id=course")
        assert NORMS in listed.text
    assert student.run(f"{SETUP}\nprint('ready')").endswith("ready")
    return time.monotonic() - start


def crowd(size: int, is_bare: bool) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        course = make_course(Path(folder, "course"), size)
        own_settings(course, *BARE * is_bare)
        with Hub(course) as hub, ThreadPoolExecutor(size) as threads:
            wait_for(lambda: psutil.cpu_percent(1) < 20, "the graders to warm up")
            idle, before = memory(), psutil.cpu_times()
            names = [student.id for student in course.students()]
            waits = sorted(threads.map(lambda name: arrive(hub, name, is_bare), names))
            after = psutil.cpu_times()
            cpu = (sum(after[:3]) - sum(before[:3])) / size
            each = (memory() - idle) / size / 2**20
    report(
        "JupyterHub's own server" if is_bare else "blocklab's",
        f"median {waits[size // 2]:.0f} s, last {waits[-1]:.0f} s; each {cpu:.1f} s CPU and "
        f"{each:.0f} MB; the hub idle {idle >> 20} MB",
    )
    return cpu, each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, default=30)
    size = parser.parse_args().students
    hub_support.PATIENCE, hub_support.PAUSE = 600, 2  # asking often would load the hub
    ours, bare = crowd(size, False), crowd(size, True)
    report("  ours against that", f"CPU x{ours[0] / bare[0]:.2f}, memory x{ours[1] / bare[1]:.2f}")


if __name__ == "__main__":
    main()

"""Grading on a real Dask cluster, over TLS on loopback, into a real PostgreSQL server."""

import csv
import json
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest
from distributed import Client, Security

from autograde.authoring.samples import as_files
from autograde.course import Course, State
from autograde.course.batch import grade_batch, open_pool
from autograde.course.runner import Runner
from autograde.grading.job import Job
from autograde.workers import dask_pool
from blocklab.errors import BlocklabError
from tests.course_support import (
    NORMS,
    RIGHT,
    WRONG,
    configure,
    drop,
    nbgrader,
    new_course,
    postgres_server,
)
from tests.support import LESSONS, notebook

pytestmark = pytest.mark.slow

BIN = Path(sys.executable).parent
ANSWERS = [RIGHT, WRONG, "", "class LayerNorm(:"]


def submission(number):
    answers = {"layer_norm": ANSWERS[number % 4], "norms_explain": f"Reason {number}."}
    return as_files(LESSONS[NORMS], notebook(**answers))


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def make_certificate(folder):
    """Signed by itself, so that it is its own CA."""
    made = Security.temporary()
    (folder / "cert.pem").write_text(made.tls_client_cert)
    (folder / "key.pem").write_text(made.tls_client_key)
    return str(folder / "cert.pem"), str(folder / "key.pem")


class Cluster:
    """Processes of Dask's own commands, each in a folder of its own."""

    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.cert, self.key = make_certificate(folder)
        self.start_scheduler(0)

    def spawn(self, command, cwd):
        with (cwd / "log").open("ab") as log:
            process = subprocess.Popen(command, cwd=cwd, stdout=log, stderr=log)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def dask(self, *arguments, cwd):
        tls = ["--tls-ca-file", self.cert, "--tls-cert", self.cert, "--tls-key", self.key]
        local = ["--host", "tls://127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        return self.spawn([BIN / "dask", *arguments, *tls, *local], cwd)

    def start_scheduler(self, port):
        file = self.folder / "scheduler.json"
        file.unlink(missing_ok=True)
        options = [f"--port={port}", f"--scheduler-file={file}"]
        self.scheduler = self.dask("scheduler", *options, cwd=self.folder)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start_worker(self, name, course):
        """With a copy of the course's source/, and nothing else of the course."""
        home = self.folder / name
        shutil.copytree(course.root / "source", home / "copy" / "source")
        options = [f"--name={name}", "--nthreads=1", "--no-nanny", f"--local-directory={home}"]
        return self.dask("worker", self.address, *options, cwd=home)

    def wait_for_workers(self, count):
        tls = Security(tls_ca_file=self.cert, tls_client_cert=self.cert, tls_client_key=self.key)
        with Client(self.address, security=tls) as client:
            client.wait_for_workers(count, timeout=180)

    def settings(self, **changes):
        files = {"tls_ca": self.cert, "tls_cert": self.cert, "tls_key": self.key}
        values = {"scheduler": self.address, **files, "worker_course": "copy", **changes}
        return "[dask]\n" + "".join(f"{key} = '{value}'\n" for key, value in values.items())


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack)


@pytest.fixture
def course(tmp_path):
    return new_course(tmp_path / "course")


@pytest.fixture
def postgres():
    with postgres_server() as url:
        yield f"[database]\nurl = '{url}'\n"


def test_a_killed_worker_and_a_stale_one_change_no_grade(postgres, cluster, course, grader):
    cluster.start_worker("stale", course)
    (cluster.folder / "stale/copy/solutions").mkdir()
    (cluster.folder / "stale/copy/solutions/norms.py").write_text("# An earlier version")
    cluster.start_worker("steady", course)
    doomed = cluster.start_worker("doomed", course)
    configure(course, postgres + cluster.settings(scheduler=""))
    course = Course.open(course.root)
    work = {f"s{number:02}": submission(number) for number in range(20)}
    for number, (student, files) in enumerate(work.items()):
        if number % 2:
            drop(course, student, files)
        else:
            course.submit(student, NORMS, files)
    cluster.wait_for_workers(3)

    def graded():
        return sum(attempt.state == State.GRADED for attempt in course.attempts())

    command = [BIN / "blocklab", "autograde", "--scheduler", cluster.address]
    graders = [cluster.spawn(command, course.root) for _ in range(2)]
    wait_for(lambda: graded() >= 2)
    doomed.send_signal(signal.SIGSTOP)  # so that it surely holds a job when it dies
    frozen_at = graded()
    wait_for(lambda: graded() >= frozen_at + 3)
    sandbox = psutil.Process(doomed.pid).children(recursive=True)
    assert sandbox and graded() < len(work)
    doomed.kill()
    codes = [process.wait(180) for process in graders]
    said = (course.root / "log").read_text()
    assert codes == [0, 0] and "Traceback" not in said, said
    assert "was lost; its job is sent again" in said
    assert "Worker stale was refused: its 01-norms has version" in said
    wait_for(lambda: not any(map(is_alive, sandbox)))

    local = {name: grader.grade(Job(NORMS, files, course.seed)) for name, files in work.items()}
    assert len({result.score for result in local.values()}) >= 3
    assert len(course.attempts()) == len(work)
    assert {attempt.student: course.result(attempt) for attempt in course.attempts()} == local
    nbgrader(course.root, "export")
    with (course.root / "grades.csv").open() as file:
        exported = {row["student_id"]: float(row["score"]) for row in csv.DictReader(file)}
    assert exported == {student: result.score for student, result in local.items()}
    configure(course, "format = 1")
    assert Course.open(course.root).attempts() == []  # none of it is in gradebook.db


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_no_fault_of_the_cluster_is_a_zero_and_the_hub_carries_on(
    cluster, course, monkeypatch, caplog
):
    course.submit("s01", NORMS, submission(0))

    def refused(cause, **changes):
        configure(course, cluster.settings(**changes))
        with monkeypatch.context() as patch, pytest.raises(BlocklabError, match=cause):
            patch.setattr(dask_pool, "NO_WORKER_SECONDS", 0)
            grade_batch(course)
        assert [(score.state, score.score) for score in course.scores()] == [(State.QUEUED, None)]

    refused("has no workers")
    stranger, key = make_certificate(course.root)
    refused("one CA signed both", tls_ca=stranger, tls_cert=stranger, tls_key=key)
    worker = cluster.start_worker("first", course)
    cluster.wait_for_workers(1)
    refused("Worker first was refused: it has no copy of the course", worker_course="elsewhere")

    # As the hub's grading process does, here with the course that the workers have installed.
    configure(course, cluster.settings(worker_course=""))
    monkeypatch.setattr("autograde.course.runner.RETRY_SECONDS", 0)
    with closing(open_pool(course, 2, warm=True)) as pool:
        runner = Runner(course, pool)
        thread = threading.Thread(target=runner.serve)
        thread.start()
        try:
            wait_for(psutil.Process(worker.pid).children)  # it has the job
            cluster.scheduler.kill()
            worker.kill()
            wait_for(lambda: "cannot be reached" in caplog.text)
            assert [score.state for score in course.scores()] == [State.QUEUED]
            cluster.start_scheduler(cluster.address.rpartition(":")[2])
            cluster.start_worker("second", course)
            wait_for(lambda: not course.queue())
        finally:
            runner.stop()
            thread.join()
    assert [attempt.score for attempt in course.attempts()] == [sum(LESSONS[NORMS].points.values())]


@pytest.mark.parametrize(
    ("scheduler", "key", "cause"),
    [
        ("tcp://127.0.0.1:8786", "key.pem", "TLS is required"),
        ("127.0.0.1:8786", "key.pem", "TLS is required"),
        ("tls://127.0.0.1:8786", "", "needs tls_key"),
        ("tls://127.0.0.1:8786", "lost.pem", "there is no file"),
        ("tls://127.0.0.1:8786", "cert.pem", "as PEM files"),
    ],
)
def test_unsound_settings_are_refused_before_anything_is_sent(course, scheduler, key, cause):
    make_certificate(course.root)
    configure(course, f"[dask]\ntls_ca = 'cert.pem'\ntls_cert = 'cert.pem'\ntls_key = '{key}'")
    with pytest.raises(BlocklabError, match=cause):
        open_pool(course, 1, scheduler=scheduler)


def test_without_dask_the_extra_is_named(course, monkeypatch):
    make_certificate(course.root)
    configure(course, "[dask]\ntls_ca = 'cert.pem'\ntls_cert = 'cert.pem'\ntls_key = 'key.pem'")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(BlocklabError, match=r'pip install "\.\[dask\]"'):
        open_pool(course, 1, scheduler="tls://127.0.0.1:8786")

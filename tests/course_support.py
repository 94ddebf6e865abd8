"""For tests of the course layer: real notebooks that carry the score a scripted pool gives them."""

import glob
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import Future
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import Engine, event
from typer.testing import CliRunner

from autograde.course import Course, StorageError, gradebook
from autograde.course.database import update
from autograde.course.runner import Runner
from autograde.grading.result import CheckResult, ExerciseResult, Result
from autograde.materials import BUNDLED, Materials
from autograde.sandbox.bubblewrap import NOBODY
from autograde.stock import schema as nb
from autograde.workers.local import failure
from blocklab_cli import app
from tests.support import lacking

FORK = multiprocessing.get_context("fork")
FINISHED = 42
NORMS = "01-norms"
DUE = datetime(2020, 3, 1, 12, tzinfo=UTC)
DEADLINE = f"[assignments.{NORMS}]\ndue = 2020-03-01 12:00:00\n"


def new_course(folder):
    """With only 01-norms, released."""
    course = Course.create(folder)
    for name in set(course.assignments()) - {NORMS}:
        for kind in ("source", "release"):
            shutil.rmtree(course.root / kind / name, ignore_errors=True)
    course.release(NORMS)
    return course


def configure(course, text):
    (course.root / "course.toml").write_text(text)


def late(**delay):
    return DUE + timedelta(**delay)


def work(points=4, response="Because.", **script):
    """Files that earn `points` for layer_norm, and 8 for the rest."""
    notebook = json.loads((BUNDLED / "release" / NORMS / "norms.ipynb").read_text())
    notebook["metadata"]["script"] = {"points": points, "response": response, **script}
    note = json.dumps(notebook["metadata"]["script"])  # so that other scripts are other work
    notebook["cells"].append({"cell_type": "raw", "id": "script", "metadata": {}, "source": note})
    return {"norms.ipynb": json.dumps(notebook).encode()}


def drop(course, student, files, timestamp=None):
    folder = course.root / "submitted" / student / NORMS
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    if timestamp:
        (folder / "timestamp.txt").write_text(timestamp)
    return folder


class ScriptedPool:
    size = 2

    def __init__(self, course):
        self.materials, self.jobs = Materials(course.root), []

    def submit(self, job):
        self.jobs.append(job)
        future = Future()
        future.set_result(self.result(job))
        return future

    def close(self):
        pass

    def result(self, job):
        lesson = self.materials.lesson(job.assignment)
        try:
            script = json.loads(job.files["norms.ipynb"])["metadata"]["script"]
        except (KeyError, ValueError):
            why = ["It is not a notebook."]
            return Result("", job.assignment, "unreadable", 0, why, suite_version=lesson.version)
        if script.get("crash"):
            return failure(job.assignment, "The sandbox broke.")
        exercises = {
            key: ExerciseResult("passed", worth, worth, checks=[CheckResult("It runs", True)])
            for key, worth in lesson.points.items()
        }
        if script["points"] < 4:
            status = "timeout" if script.get("loops") else "failed"
            mistake = script.get("mistake")
            worth = lesson.points["layer_norm"]
            exercises["layer_norm"] = ExerciseResult(
                status, script["points"], worth, mistake, source=f"earns({script['points']})"
            )
        return Result(
            "norms.ipynb",
            job.assignment,
            "graded",
            sum(lesson.points.values()),
            exercises=exercises,
            responses={"norms_explain": script["response"]},
            suite_version=lesson.version,
        )


def grade(course):
    """As `blocklab autograde` does. Gives the jobs that ran."""
    pool = ScriptedPool(course)
    course.take_in()
    course.regrade_outdated()
    Runner(course, pool).drain()
    return pool.jobs


def total(course, student="s01"):
    return course.scores(NORMS, student)[0]


def edit_source(course, change):
    path = course.root / "source" / NORMS / "norms.ipynb"
    notebook = json.loads(path.read_text())
    cells = {c["metadata"].get("nbgrader", {}).get("grade_id"): c for c in notebook["cells"]}
    change(notebook["cells"], cells)
    path.write_text(json.dumps(notebook))


def call(course, *args, expect=0):
    done = CliRunner().invoke(app, [*args, "--course", str(course.root)], catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return [" ".join(line.split()) for line in done.output.splitlines()]


def in_formgrader(course, student, cell, **values):
    """Set a grade's or a comment's columns as another program does."""
    table = "comment" if "manual_comment" in values else "grade"
    with course.db.write() as db:
        rows = db.execute(gradebook.per_cell(getattr(nb, table)), {"assignment": NORMS}).all()
        (row,) = [row for row in rows if (row.student_id, row.cell) == (student, cell)]
        update(db, getattr(nb, table), {"id": row.id}, values)


def stored(root):
    """All that a course holds, but for its locks."""
    with closing(sqlite3.connect(root / "gradebook.db")) as db:
        rows = list(db.iterdump())
    paths = [p for p in root.rglob("*") if p.is_file() and not p.name.startswith("gradebook.db")]
    return rows, {p: p.stat().st_mtime_ns for p in paths if p.suffix not in (".lock", ".pyc")}


def resave(path):
    """As Lab does when a notebook was opened and run."""
    notebook = json.loads(path.read_text())
    notebook["metadata"]["language_info"] = {"name": "python", "version": "3.99"}
    for cell in notebook["cells"]:
        cell["source"] = "".join(cell["source"]).splitlines(keepends=True)
        cell["metadata"]["trusted"] = True
        if cell["cell_type"] == "code":
            cell["execution_count"] = 7
    notebook["cells"].append({"cell_type": "code", "metadata": {}, "source": [], "outputs": []})
    path.write_text(json.dumps(notebook, indent=1))


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def interrupted(action, point, fault=kill, at="commit"):
    """Run this in a child, and strike just before the commit, file creation or rename with this
    number. Gives the exit code, which is FINISHED if there were fewer."""

    def child():
        steps = itertools.count()

        def step(*_):
            if next(steps) == point:
                fault()

        def watch(name, args):
            creates = name == "open" and args[2] & os.O_CREAT
            if creates and not str(args[0]).endswith(".lock") or name == "os.rename":
                step()

        event.listen(Engine, at, step)
        sys.addaudithook(watch)
        try:
            action()
        except (StorageError, OSError):
            os._exit(1)
        os._exit(FINISHED if next(steps) <= point else 0)

    process = FORK.Process(target=child)
    process.start()
    process.join(120)
    return process.exitcode


def command(program, root, *args, expect=0):
    """Run one of this environment's commands in a folder, and give all that it printed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path}
    done = subprocess.run([program, *args], cwd=root, env=env, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


nbgrader = partial(command, "nbgrader")
blocklab = partial(command, "blocklab")


RIGHT = """
class LayerNorm(nn.Module):
    def __init__(self, d_model, eps=1e-5):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x):
        variance = x.var(-1, correction=0, keepdim=True)
        centred = x - x.mean(-1, keepdim=True)
        return centred / (variance + self.eps).sqrt() * self.weight + self.bias
"""
WRONG = RIGHT.replace("correction=0", "correction=1")


def answer(code, name="norms.ipynb", response=None):
    """For the real grader: the released notebook with this code for layer_norm."""
    notebook = json.loads((BUNDLED / "release" / NORMS / "norms.ipynb").read_text())
    texts = {"layer_norm": code, "norms_explain": response}
    for cell in notebook["cells"]:
        grade_id = cell["metadata"].get("nbgrader", {}).get("grade_id")
        cell["source"] = texts.get(grade_id) or cell["source"]
    return {name: json.dumps(notebook).encode()}


@contextmanager
def postgres_server():
    """A new server that listens only on a socket in its own folder. Gives its URL."""
    debian = os.pathsep.join(sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True))
    initdb = shutil.which("initdb") or shutil.which("initdb", path=debian)
    if initdb is None:
        lacking("PostgreSQL is not installed.")
    user = NOBODY if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, user or -1, -1)
        run = partial(subprocess.run, user=user, cwd=folder, check=True, capture_output=True)
        run([initdb, "-D", "data", "-U", "course", "-E", "UTF8", "--no-sync"])
        pg_ctl = [Path(initdb).with_name("pg_ctl"), "-D", "data", "-l", "log"]
        run([*pg_ctl, "-o", f"-k {folder} -h '' -F", "start"])
        try:
            yield f"postgresql://course@/postgres?host={folder}"
        finally:
            run([*pg_ctl, "-m", "immediate", "stop"])

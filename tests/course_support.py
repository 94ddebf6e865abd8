"""For tests of the course layer: real notebooks that carry the score a scripted pool gives them."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from autograde.course import Course
from autograde.course.runner import Runner
from autograde.materials import BUNDLED, Materials
from autograde.pool import failure
from autograde.result import CheckResult, ExerciseResult, Result

NORMS = "01-norms"
DUE = datetime(2020, 3, 1, 12, tzinfo=UTC)
DEADLINE = f"[assignments.{NORMS}]\ndue = 2020-03-01 12:00:00\n"


def new_course(folder):
    """With only the first assignment, released."""
    course = Course.create(folder)
    for name in course.assignments()[1:]:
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
            exercises["layer_norm"] = ExerciseResult(status, script["points"], 4, mistake)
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

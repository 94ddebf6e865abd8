"""Making and grading notebooks of the shipped course."""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from autograde.authoring.fill import reference_source
from autograde.authoring.samples import as_files, notebook_with
from autograde.grading.job import Job
from autograde.materials import Materials
from blocklab.notebook.programs import Program, Step
from blocklab.transformer import models

MATERIALS = Materials()
LESSONS = {lesson.id: lesson for lesson in MATERIALS.lessons()}
CODING = {
    exercise.id: (lesson, exercise)
    for lesson in LESSONS.values()
    for exercise in lesson.manifest.exercises
    if not exercise.questions
}
PRELUDE = LESSONS["01-norms"].manifest.setting.full_prelude
SEED = "the tests' seed"


def lacking(what):
    """Outside CI, a test that needs something that this machine lacks is skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def require_model(name):
    try:
        return models.find(name) or models.download(name)
    except models.DownloadFailed as fault:
        lacking(f"It needs the model {name}, and {fault.cause}.")


@cache
def reference(exercise_id):
    return reference_source(MATERIALS, CODING[exercise_id][1])


def notebook(assignment="01-norms", **answers):
    """A submission with the reference answers, except for those given."""
    return notebook_with(LESSONS[assignment], answers)


def with_cells(*sources, before="layer_norm", assignment="01-norms", **answers):
    """A submission with cells of the student's own above this one, or at the end for None."""
    submission = notebook(assignment, **answers)
    cells = submission["cells"]
    n = next((n for n, cell in enumerate(cells) if cell["id"] == before), len(cells))
    cells[n:n] = [{"cell_type": "code", "metadata": {}, "source": text} for text in sources]
    return submission


def as_bytes(notebook):
    return json.dumps(notebook, indent=1).encode()


def grade(grader, notebook, assignment="01-norms", seed=SEED, **limits):
    return grader.grade(Job(assignment, as_files(LESSONS[assignment], notebook), seed, **limits))


def grade_answer(grader, exercise_id, source, seed=SEED):
    """The ExerciseResult of one answer, in a notebook where nothing else is answered."""
    from autograde.authoring import prove

    return prove.grade_answer(grader, CODING[exercise_id][0], exercise_id, source, seed)


def statuses(result):
    return {name: exercise.status for name, exercise in result.exercises.items()}


def blocklab(*arguments, **options):
    command = [Path(sys.executable).with_name("blocklab"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def program_of(exercise_id, source):
    """One answer as a program, with stand-ins for everything before it."""
    lesson, exercise = CODING[exercise_id]
    step = Step("the answer cell", 1, source, (exercise.name,), needed=True)
    given, setting = lesson.manifest.given_to(exercise), lesson.manifest.setting
    return Program(exercise.name, (step,), given, exercise.banned, setting)

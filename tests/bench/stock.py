"""An assignment as a stock nbgrader course, with no pytest session, sandbox or diagnosis.

The cheapest is 01-norms cut down to its two answers and two plain assert cells. The other keeps the
lesson, and each check cell calls the very test methods that blocklab runs.
"""

import copy
import json
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support import LESSONS, MATERIALS

CODE_CHECK = """\
### BEGIN HIDDEN TESTS
import inspect, runpy
from blocklab.author import Answer, Draw
from blocklab.running.subject import LocalSubject
from solutions.{topic} import {name} as reference
answer = Answer("{name}", LocalSubject({name}, globals()), LocalSubject(reference))
for tests in runpy.run_path({suite!r}).values():
    if any(mark.args == ("{id}",) for mark in getattr(tests, "pytestmark", ())):
        for name, test in inspect.getmembers(tests(), inspect.ismethod):
            test(*(answer, Draw(0, name))[: len(inspect.signature(test).parameters)])
### END HIDDEN TESTS"""


IMPORTS = "import torch\nfrom torch import Tensor, nn\n"
PLAIN_CHECK = """\
### BEGIN HIDDEN TESTS
x = torch.randn(3, 5, 7)
assert torch.allclose({name}(7)(x), torch.nn.functional.{id}(x, (7,), eps=1e-5), atol=1e-4)
### END HIDDEN TESTS"""


def cheapest(notebook: dict) -> dict:
    """Of 01-norms, its source or a submission."""
    coding = LESSONS["01-norms"].manifest.coding
    checks = {f"{e.id}_check": PLAIN_CHECK.format(**vars(e)) for e in coding}
    texts = {cell["id"]: "".join(cell["source"]) for cell in notebook["cells"]}
    texts = {e.id: IMPORTS + texts[e.id] for e in coding} | checks
    cells = [c | {"source": texts[c["id"]]} for c in notebook["cells"] if c["id"] in texts]
    return notebook | {"cells": cells}


def with_our_tests(assignment: str) -> dict:
    lesson = LESSONS[assignment]
    checks = {}
    for exercise in lesson.manifest.exercises:
        if exercise.questions:
            keys = tomllib.loads(MATERIALS.keys_file(exercise.topic).read_text())
            source = "\n".join(f"assert {q} == {keys[q]['answer']!r}" for q in exercise.questions)
        else:
            suite = str(MATERIALS.file("suite", exercise.topic))
            source = CODE_CHECK.format(suite=suite, **vars(exercise))
        checks[f"{exercise.id}_check"] = source
    notebook = copy.deepcopy(lesson.notebook)
    for cell in notebook["cells"]:
        cell["source"] = checks.get(cell["id"], cell["source"])
    return notebook


def make_course(root: Path, assignment: str, notebook: dict) -> None:
    path = root / "source" / assignment / LESSONS[assignment].path.name
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(notebook))
    (root / "nbgrader_config.py").write_text("c = get_config()\n")
    nbgrader = Path(sys.executable).with_name("nbgrader")
    subprocess.run(
        [nbgrader, "generate_assignment", assignment], cwd=root, check=True, capture_output=True
    )


def same_verdicts(root: Path, course, assignment: str) -> str:
    """How many exercises both sides pass, or both fail."""
    from nbgrader.api import Gradebook

    ours = {attempt.student: course.result(attempt) for attempt in course.attempts()}
    with Gradebook(f"sqlite:///{root / 'gradebook.db'}") as gradebook:
        agreed = [
            (grade.auto_score == grade.max_score) == (exercise.status == "passed")
            for submission in gradebook.assignment_submissions(assignment)
            for grade in submission.notebooks[0].grades
            if (
                exercise := ours[submission.student_id].exercises.get(
                    grade.name.removesuffix("_check")
                )
            )
        ]
    return f"{sum(agreed)} of {len(agreed)}"

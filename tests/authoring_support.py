"""A small course without torch, whose files a test writes as an author would."""

import copy
import json
import shutil
from textwrap import dedent

from autograde.authoring.build import Builder
from autograde.authoring.scaffold import BLANK_INTRODUCTION, new_exercise
from autograde.course import Course
from autograde.grading.grader import Grader
from autograde.grading.job import Job
from autograde.materials import Materials

IMPORTS = "import numpy as np\nimport pytest\nfrom blocklab.author import *\n"
FILES = {
    "solution": "solutions/own.py",
    "checks": "source/own/checks.py",
    "tests": "suite/own/test_own.py",
    "mistakes": "suite/own/mistakes.py",
    "keys": "suite/own/keys.toml",
    "manifest": "source/own/assignment.toml",
    "lesson": "source/own/own.ipynb",
}


class Author:
    """Of the assignment `own`, which starts with these exercises as `blocklab new` makes them."""

    def __init__(self, root, *exercises, **kinds):
        self.root = root
        Course.create(root, empty=True).close()
        for name, kind in (dict.fromkeys(exercises, "") | kinds).items():
            new_exercise(root, "own", name, name, 4, kind)
        self.edit("lesson", BLANK_INTRODUCTION, "A lesson for a test.")

    def copy_to(self, root):
        other = copy.copy(self)
        other.root = shutil.copytree(self.root, root)
        return other

    def path(self, file):
        return self.root / FILES.get(file, file)

    def write(self, file, text):
        head = IMPORTS if file in ("checks", "tests", "mistakes") else ""
        self.path(file).parent.mkdir(parents=True, exist_ok=True)
        self.path(file).write_text(head + dedent(text), "utf-8")

    def edit(self, file, old, new):
        text = self.path(file).read_text("utf-8")
        assert old in text
        self.path(file).write_text(text.replace(old, new), "utf-8")

    def edit_cells(self, change):
        notebook = json.loads(self.path("lesson").read_bytes())
        change(notebook["cells"])
        self.path("lesson").write_text(json.dumps(notebook))

    def exercises(self, solution, shared="", **trials):
        """These references, each tried on the same trials in view and in hiding."""
        self.write("solution", "import numpy as np\n" + dedent(solution))
        self.write("mistakes", "MISTAKES = []")
        checks = tests = dedent(shared)
        for name, listed in trials.items():
            checks += f"\n@recorded({name!r})\ndef {name}_works():\n    yield from [{listed}]\n"
            tests += f"\n@exercise({name!r})\n@points(1)\ndef test_{name}(answer):\n"
            tests += f"    answer.agrees({listed})\n"
        self.write("checks", checks)
        self.write("tests", tests)
        return self

    def try_build(self, name="own"):
        with Builder(self.root, "seed") as builder:
            return builder.build(name)

    def build(self):
        assert self.try_build().faults == []
        return self

    def notebook(self, **answers):
        notebook = json.loads((self.root / "release/own/own.ipynb").read_bytes())
        for cell in notebook["cells"]:
            cell["source"] = dedent(answers.pop(cell["id"], "".join(cell["source"])))
        assert not answers
        return json.dumps(notebook).encode()

    def grade(self, *submissions):
        """A Result for each dict of answers."""
        with Grader(Materials(self.root)) as grader:
            jobs = (Job("own", {"own.ipynb": self.notebook(**s)}, "seed") for s in submissions)
            return [grader.grade(job) for job in jobs]

    def marks(self, exercise, *sources):
        """An ExerciseResult for each answer to one exercise."""
        results = self.grade(*({exercise: source} for source in sources))
        assert all(result.status == "graded" for result in results), results
        return [result.exercises[exercise] for result in results]

    def students_folder(self, place, **answers):
        folder = shutil.copytree(self.root / "release/own", place / "own", dirs_exist_ok=True)
        (folder / "own.ipynb").write_bytes(self.notebook(**answers))
        return folder

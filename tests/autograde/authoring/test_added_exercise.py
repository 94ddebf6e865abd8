"""An instructor's own changes, made as docs/transformer-course.md says."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from autograde.authoring.samples import as_files, notebook_with
from autograde.grading.grader import Grader
from autograde.grading.job import Job
from autograde.materials import BUNDLED, Materials
from tests.authoring_support import Author
from tests.course_support import NORMS, new_course
from tests.support import as_bytes, blocklab, statuses

pytestmark = pytest.mark.slow

GUIDE = (BUNDLED / "docs/transformer-course.md").read_text()
ANSWERS = {
    "right": "def elu(x):\n    return x.relu() + torch.expm1(x - x.relu())",
    "wrong": "def elu(x):\n    return x * (x > 0) + x.exp() * (x <= 0)",
    "borrowed": "elu = nn.ELU()",
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """A course after each step of the guide's "Add an exercise", taken from the guide itself."""
    root = tmp_path_factory.mktemp("authoring") / "course"
    blocklab("init", root)
    for language, text in re.findall(r"```(\w+)\n(.*?)```", GUIDE, re.DOTALL):
        if language == "sh":
            run = blocklab(*shlex.split(text)[1:], cwd=root)
            assert run.returncode == 0, run.stdout + run.stderr
        else:
            path, _, content = text.removeprefix("# ").partition("\n")
            assert (root / path).is_file()
            (root / path).write_text(content)
    return root


def edit(path, cell_id, change):
    notebook = json.loads(path.read_text())
    change(next(cell for cell in notebook["cells"] if cell["id"] == cell_id))
    path.write_bytes(as_bytes(notebook))


def hand_in(course, student):
    folder = shutil.copytree(course / "release/05-mlp", course / "submitted" / student / "05-mlp")
    edit(folder / "mlp.ipynb", "elu", lambda cell: cell.update(source=ANSWERS[student]))
    return folder


def test_the_new_exercise_is_checked_and_graded_and_its_points_can_change(course):
    folders = {student: hand_in(course, student) for student in ANSWERS}
    command = [sys.executable, "-B", "-m", "pytest", "-pno:cacheprovider", "-k", "elu and not gelu"]
    checked = subprocess.run(command, cwd=folders["wrong"], capture_output=True, text=True)
    assert checked.returncode == 1 and "Your curve jumps at zero" in checked.stdout

    def scores():
        assert blocklab("autograde", "--jobs", 1, cwd=course).returncode == 0
        from autograde.course import Course

        opened = Course.open(course)
        return {a.student: opened.result(a).exercises["elu"] for a in opened.attempts()}

    elu = scores()
    assert (elu["right"].score, elu["wrong"].mistake, elu["borrowed"].status) == (
        3,
        "no_minus_one",
        "banned",
    )

    edit(
        course / "source/05-mlp/mlp.ipynb",
        "elu_check",
        lambda c: c["metadata"]["nbgrader"].update(points=5),
    )
    shutil.rmtree(course / "source/02-dropout")
    assert blocklab("build", "05-mlp", cwd=course).returncode == 0
    assert scores()["right"].score == 5
    assert "02-dropout" not in blocklab("status", cwd=course).stdout


def test_the_build_refuses_an_unsound_exercise(tmp_path):
    root = tmp_path / "course"
    blocklab("init", root)
    assert blocklab("new", "square", "--assignment", "02-dropout", cwd=root).returncode == 0
    again = blocklab("new", "square", "--assignment", "01-norms", cwd=root)
    assert again.returncode == 2 and "already uses" in again.stderr
    assert blocklab("suite", "02-dropout", cwd=root).returncode == 0

    hidden = root / "suite/test_square.py"
    hidden.write_text(hidden.read_text().replace("answer.agrees(", "print("))
    own = root / "suite/test_dropout.py"
    own.write_text(own.read_text().replace("answer.left_arguments_alone()", "assert False"))
    (root / "mistakes/dropout.py").write_text("MISTAKES = []")
    with (root / "source/02-dropout/square_checks.py").open("a") as checks:
        checks.write("# return torch.clamp(x, min=0).square()\n")
    run = blocklab("build", "02-dropout", cwd=root)
    assert run.returncode == 1
    for fault in ("negatives_kept loses no points", "reference for dropout does not", "gives away"):
        assert fault in run.stdout


@pytest.fixture
def one_lesson(tmp_path):
    return new_course(tmp_path / "course").root


def graded(root, assignment, **answers):
    with Grader(materials := Materials(root)) as grader:
        lesson = materials.lesson(assignment)
        return grader.grade(Job(assignment, as_files(lesson, notebook_with(lesson, answers)), ""))


def test_added_exercises_build_on_one_another_in_the_lessons_order(one_lesson):
    root = one_lesson
    for name in ("z_first", "a_second"):
        assert blocklab("new", name, "--assignment", NORMS, cwd=root).returncode == 0
    (root / "solutions/a_second.py").write_text(
        "from solutions.z_first import z_first\n\ndef a_second(x):\n    return z_first(x) + 1"
    )
    (root / "mistakes/a_second.py").unlink()
    bans = 'name = "z_first"\nbanned = ["nn.Transformer", "relu"]'
    (root / "source" / NORMS / "z_first.exercise.toml").write_text(bans)
    assert "built and proved" in blocklab("build", cwd=root).stdout
    result = graded(root, NORMS, z_first="def z_first(x):\n    return F.relu(x) ** 2")
    assert list(statuses(result).items())[2:4] == [("z_first", "banned"), ("a_second", "passed")]


@pytest.mark.parametrize("notebook", ["norms.ipynb", "extra.ipynb"])
def test_a_copy_of_a_shipped_lesson_is_built_checked_and_graded(one_lesson, notebook):
    copy = shutil.copytree(one_lesson / "source" / NORMS, one_lesson / "source/10-extra")
    (copy / "norms.ipynb").rename(copy / notebook)
    assert "built and proved" in blocklab("build", "10-extra", cwd=one_lesson).stdout
    assert graded(one_lesson, "10-extra").score == 12
    command = [sys.executable, "-B", "-m", "pytest", "-pno:cacheprovider"]
    assert subprocess.run(command, cwd=copy, capture_output=True).returncode == 0


def test_a_lesson_that_has_lost_its_manifest_is_not_taken_for_a_plain_one(tmp_path):
    author = Author(tmp_path / "course", "f").build()
    author.path("manifest").unlink()
    (result,) = author.grade({})
    assert result.score is None and "but no assignment.toml" in result.notices[0]


def test_a_lesson_of_ones_own_can_extend_the_shipped_course(tmp_path):
    author = Author(tmp_path / "course", f="tensor")
    author.edit("manifest", "# seconds = 10", 'extends = "transformer"\ngiven = ["gelu"]')
    solution = "from solutions.mlp import gelu\ndef f(x):\n    return gelu(x) + x"
    author.exercises(solution, f="call(x=Draw(1).normal(3)).with_gradients()").build()
    assert author.marks("f", "f = lambda x: torch.add(x, gelu(x))")[0].status == "passed"

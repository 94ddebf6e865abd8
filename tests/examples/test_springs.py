"""The example course, as its guide says: built, worked on a laptop with no torch, and graded."""

import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from autograde.course import Course
from autograde.materials import BUNDLED
from blocklab import author
from tests.course_support import blocklab
from tests.install_support import install, run
from tests.kernel_support import real_kernel

pytestmark = pytest.mark.slow

EXAMPLE = BUNDLED / "examples" / "springs"
GUIDE = (BUNDLED / "docs/writing-exercises.md").read_text()
NAME = "01-springs"
# Generated answers, written otherwise than the references.
RIGHT = {
    "parse_reading": """
UNITS = [{"kg": 1, "g": 1000}, {"m": 1, "cm": 100, "mm": 1000}]
def parse_reading(line):
    values = []
    for text, units in zip(line.split(","), UNITS, strict=True):
        unit = text.strip().lstrip("0123456789. ")
        if unit not in units:
            raise ValueError(line)
        values.append(float(text.strip().removesuffix(unit)) / units[unit])
    return values
""",
    "standardise": """
def standardise(x):
    spread = np.linalg.norm(x - x.mean()) / len(x) ** 0.5
    assert np.isclose(spread, np.std(x))
    return (x - x.mean()) / spread, x.mean(), spread
""",
    "momentum": """
class Momentum:
    steps = v = 0
    def __init__(self, rate, decay=0.9):
        self.settings = rate, decay
    def step(self, position, gradient):
        self.steps, self.v = self.steps + 1, gradient + self.settings[1] * self.v
        return position - self.settings[0] * self.v
""",
    "fit_line": """
def fit_line(x, y):
    z, mu, sigma = standardise(x)
    inputs, w, descent = np.c_[z, np.ones_like(z)], np.ones(2), Momentum(0.1)
    for _ in range(600):
        w = descent.step(w, 2 * inputs.T @ (inputs @ w - y) / len(y))
    return w[0] / sigma, w[1] - w[0] / sigma * mu
""",
    "folds": "def folds(n, k):\n    return [set(part) for part in np.array_split(range(n), k)]",
    "springs_questions": "q1 = 9.81 / 0.25\nq2 = [12, 2]\nq3 = 'B'\nq4 = ['c', 'a']\nq5 = 4",
    "explain": "The ruler.",
}
WRONG = RIGHT | {
    "parse_reading": "def parse_reading(line):\n    return np.zeros(1)",
    "standardise": RIGHT["standardise"].replace("len(x)", "(len(x) - 1)").replace("assert ", ""),
    "momentum": RIGHT["momentum"].replace(" + self.settings[1] * self.v", " * 0"),
    "folds": "def folds(n, k):\n    return [set(range(n))] * k",
    "springs_questions": "q1 = 39\nq2 = 2, 12\nq3 = 'b'\nq4 = 'a'\nq5 = 5",
}
BORROWED = RIGHT | {
    "standardise": "from standins import standardise",
    "fit_line": "def fit_line(x, y):\n    return tuple(np.polyfit(x, y, 1))",
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    """Made by the guide's first commands."""
    place = tmp_path_factory.mktemp("springs")
    shutil.copytree(EXAMPLE, place / "examples" / "springs")
    commands = re.search(r"```sh\n(.*?)```", GUIDE, re.DOTALL)[1]
    path = f"PATH={shlex.quote(sys.prefix)}/bin:$PATH\n"
    status, said = run("sh", "-ec", path + commands, cwd=place)
    assert status == 0 and f"{NAME}: built and proved\n" in said, said
    return place / "springs"


def answered(course, answers, folder):
    shutil.copytree(course / "release" / NAME, folder, dirs_exist_ok=True)
    notebook = nbformat.read(folder / "springs.ipynb", 4)
    for cell in notebook.cells:
        cell.source = answers.get(cell.id, cell.source)
    nbformat.write(notebook, folder / "springs.ipynb")
    return notebook


def test_a_class_is_graded(course):
    students = {"right": RIGHT, "wrong": WRONG, "borrowed": BORROWED, "idle": {}}
    for student, answers in students.items():
        answered(course, answers, course / "submitted" / student / NAME)
    blocklab(course, "autograde", "--jobs", "1")
    opened = Course.open(course)
    results = {attempt.student: opened.result(attempt) for attempt in opened.attempts()}
    assert (results["right"].score, results["idle"].score) == (17, 0)
    assert results["right"].responses == {"explain": "The ruler."}
    wrong, borrowed = results["wrong"].exercises, results["borrowed"].exercises
    assert {name: exercise.score for name, exercise in wrong.items()} == {
        "parse_reading": 0,
        "standardise": 0.5,
        "momentum": 0.33,
        "fit_line": 3,  # on a public stand-in and a lent reference, so no mistake costs twice
        "folds": 0,
        "springs_questions": 1,
    }
    assert wrong["standardise"].mistake == "divides_by_n_minus_1"
    assert "should be in exactly one fold" in wrong["folds"].message
    assert borrowed["standardise"].status == borrowed["fit_line"].status == "banned"


def test_the_laptop_zip_checks_it_with_no_torch(course, tmp_path):
    blocklab(course, "laptop", "-o", str(tmp_path / "laptop.zip"))
    shutil.unpack_archive(tmp_path / "laptop.zip", tmp_path)
    folder = tmp_path / "blocklab-course"
    assert "torch" not in (folder / "README.txt").read_text()
    assert "Transformer" not in (folder / "GUIDE.md").read_text()
    python = install(next(folder.glob("*.whl")), tmp_path / "student") / "python"
    assert run(python, "-c", "import torch", cwd=folder)[0] == 1
    assert run(python, "-c", "import sympy, plots", cwd=folder / NAME)[0] == 0

    def self_check(answers):
        answered(course, answers, folder / NAME)
        return run(python, "-m", "pytest", cwd=folder)

    assert "11 not started" in self_check({})[1]
    status, said = self_check(RIGHT)
    assert status == 0 and "11 passed" in said, said
    status, said = self_check(WRONG)
    assert status == 1 and "Your spread divides by n - 1" in said and "Traceback" not in said
    assert "fit_line uses Momentum, which does not pass its own checks yet" in said


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({}, ["fit_line: not started", "Finish the exercise above", "Put your guess"]),
        (RIGHT, ["folds: all 1 visible", "fit_line: all", "questions: all 5", "image/png"]),
        (WRONG, ["Your spread divides by n - 1", "fit_line uses Momentum"]),
    ],
)
def test_the_lesson_runs_in_a_kernel(course, tmp_path, answers, expected):
    notebook = answered(course, answers, tmp_path)
    asides = 'hint("fit_line"); hint("fit_line"); predict("springs.top_speed", 10)'
    no_torch = "import sys; assert 'torch' not in sys.modules"
    notebook.cells += map(nbformat.v4.new_code_cell, (asides, no_torch))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    said = json.dumps([cell.get("outputs") for cell in notebook.cells])
    for words in (*expected, "Hint 2 of 3", "Yes. The velocity"):
        assert words in said
    assert "Hint 3 of 3" not in said


def test_what_the_guide_quotes_from_the_example_stands_there():
    quotes = re.findall(
        r"```\w+\n# ((?:source/01-springs|s\w+/springs)\S*)\n(.*?)```",
        GUIDE + (BUNDLED / "docs/exams.md").read_text(),
        re.DOTALL,
    )
    assert len(quotes) >= 8
    for path, text in quotes:
        whole = (EXAMPLE / path).read_text()
        assert all(part.strip() in whole for part in text.split("\n\n")), (path, text)


@pytest.mark.parametrize("name", author.__all__)
def test_each_name_for_authors_has_an_example_and_is_in_the_guide(name):
    _, *rest = inspect.getdoc(getattr(author, name)).split("\n\n")
    assert re.search(r"\w\(", rest[-1]) or re.search(r"\w\(", rest[-2])
    assert re.search(rf"[`@]{name}\b", GUIDE)


def test_the_engine_has_no_word_of_any_exercise():
    names = r"\b(layer_norm|LayerNorm|norm1|make_block|pre_norm_block|gelu|01-norms|springs?)\b"
    places = ["kit/src/blocklab", "autograde", "hub_config"]
    command = ["grep", "-rlE", names, "--include=*.py", "--exclude-dir=transformer"]
    command += ["--exclude-dir=suite", *places]
    found = subprocess.run(command, cwd=BUNDLED, capture_output=True, text=True)
    assert (found.returncode, found.stdout) == (1, "")  # 2 if it could not search


def test_debug_and_progress_know_no_subject(course, tmp_path):
    answered(course, WRONG, tmp_path / NAME)
    with real_kernel() as kernel:
        kernel.restart_in(tmp_path / NAME)
        kernel.run("import numpy as np\nfrom blocklab import debug, progress")
        for answer in WRONG.values():
            kernel.run(answer)
        said = kernel.run("progress()")
        assert "✗ standardise" in said and "Next: parse_reading" in said and "norms" not in said
        assert "result[0]: 2 of 2 entries differ" in kernel.run("debug('standardise')")
        assert "result['step 1 (step)']: 2 of 2" in kernel.run("case = debug('momentum')")
        assert kernel.run("type(case.module).__name__, case.steps[0][0]") == "('Momentum', 'step')"
        assert "Where they differ" in kernel.run("debug('parse_reading')")
        assert "exactly one fold" in kernel.run("case = debug('folds')")
        assert kernel.run("case.inputs, case.expected") == "({'n': 4, 'k': 2}, None)"
        assert kernel.run("import sys; 'torch' in sys.modules") == "False"

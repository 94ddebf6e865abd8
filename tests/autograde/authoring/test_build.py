"""A build changes nothing unless it is sound, and names each slip in one line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from autograde.authoring import build
from autograde.authoring.scaffold import new_exercise
from blocklab.errors import BlocklabError
from tests.authoring_support import Author
from tests.correction_support import code
from tests.support import blocklab

SOLVED = "def f(x):\n    return np.where(x > 0, x * x, 0)"


def files_in(author):
    paths = (p for kind in ("source", "release") for p in (author.root / kind).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return Author(tmp_path_factory.mktemp("build") / "course", "f", q="questions").build()


@pytest.fixture
def author(built, tmp_path):
    return built.copy_to(tmp_path / "course")


AGREES = "answer.agrees(call(x=draw.array(3, 5, 7, scale=3.0)), call(x=draw.array(9)))"
SLIPS = [
    ("manifest", "banned = []", "baned = []", "no setting called baned here. Is it banned?"),
    ("manifest", "banned = []", 'banned = "sum"', "banned should be a list"),
    ("manifest", "banned = []", 'banned = ["maximum"]', "needs the function's full name"),
    ("manifest", "banned = []", 'banned = ["numpy.maxmum"]', "numpy.maxmum cannot be banned"),
    ("manifest", "banned = []", "seconds = 0", "seconds should be a number from 1 to 600"),
    ("manifest", 'topic = "own"', "topic = “own”", "Use straight quotes"),
    ("manifest", 'topic = "own"', 'topic = "other"', "the lesson should be other.ipynb"),
    ("manifest", 'topic = "own"', 'topic = "own"\ngiven = ["g"]', "standins.py does not define"),
    ("manifest", 'topic = "own"', 'topic = "own"\npackages = ["no-such"]', "is not installed"),
    ("manifest", 'topic = "own"', 'topic = "own"\npackages = ["numpy<1"]', "asks for numpy<1"),
    ("keys", "answer = 0.67", "anwser = 0.67", "[q1]: there is no setting called anwser"),
    ("keys", "answer = 0.67", "answer = b", "cannot read `answer = b`"),
    ("keys", "answer = 0.67", "answer = []", "answer should be an answer such as"),
    ("keys", "tolerance = 0.005", 'tolerance = "1%"', "tolerance should be a number"),
    ("keys", "[q2]", "[Question2]", "should be a question, such as [q1]"),
    ("tests", "def test_values(self", "def test_values(self,,", "line 14: SyntaxError"),
    ("tests", AGREES, "answer.agrees(cal(x=1))", "line 16: NameError: name 'cal'"),
    ("tests", AGREES, "assert 1 == 2", "the reference for f does not pass test_values"),
    ("tests", AGREES, "answer.agrees(call(x=None))", "the reference raises TypeError"),
    ("tests", AGREES, "answer.agrees()", "one trial or more"),
    ("tests", AGREES, "answer.agrees([call(x=1)])", "takes one trial or more"),
    ("tests", AGREES, "raise SystemExit", "line 16: SystemExit"),
    ("tests", AGREES, "pass", "the mistake negatives_kept loses no points"),
    ("tests", AGREES, "call(x=draw.array(3))", "line 16: `call(x=draw.array(3))` has no effect"),
    ("tests", AGREES, "answer.output(call(x=2)) == 4", "== 4` has no effect"),
    ("tests", AGREES, "np.allclose(answer.output(call(x=2)), 4)", ", 4)` has no effect"),
    ("tests", AGREES, "assert (answer.output(call(x=2)) == 4, 'No.')", "never fails"),
    ("tests", "left_arguments_alone()", "left_arguments_alone", "alone` has no effect"),
    ("checks", "yield call(x=Draw", "call(x=Draw", "has no effect"),
    ("checks", "Draw(1).array(2, 3, 4)", "np.random.rand(3)", "other inputs at each run"),
    ("tests", "@points(3)", "@points('3')", "should have a number"),
    ("tests", "(self, answer):", "(self, anser):", "asks for anser"),
    ("tests", "test_input_unchanged", "test_values", "test_values is defined twice"),
    ("tests", '@exercise("f")', '@exercise("g")', "there is no exercise called 'g'"),
    ("tests", '@exercise("f")', "", 'has no test with @exercise("f")'),
    ("checks", '@recorded("f")', "", 'has no @recorded("f") check'),
    ("checks", "yield call(", "print(call, dict(), end='') and dict(", "should yield trials"),
    ("checks", "import numpy as np", "import nmpy", "line 3: ModuleNotFoundError"),
    ("solution", "def f(", "def g(", "has no def or class called f"),
    ("solution", "** 2", "**", "SyntaxError"),
    ("mistakes", "np.maximum(x, 0)", "np.max(x)", "edits text that the reference lacks"),
    ("mistakes", ': "x"}', ': "x +* ("}', "negatives_kept does not run"),
    ("mistakes", "MISTAKES", "mistakes", "should have MISTAKES"),
    ("lesson", '"points": 4', '"points": "four"', "is not a sound nbgrader notebook"),
    ("lesson", "A lesson for a", "return np.maximum(x, 0) ** 2 ", "gives away: return np.max"),
    ("lesson", "A lesson for a", "`return np.maximum(x,0)**2`", "gives away: return np.max"),
    ("lesson", "import numpy as np\\n", "predict('own.x', ...)\\n", "predictions.toml"),
]


@pytest.mark.filterwarnings("ignore:assertion is always true")
@pytest.mark.parametrize(("file", "old", "new", "cause"), SLIPS, ids=[s[3] for s in SLIPS])
@pytest.mark.sampled(6)
def test_a_slip_gets_one_line_with_its_file_and_changes_nothing(author, file, old, new, cause):
    author.edit(file, old, new)
    before = files_in(author)
    try:
        (line,) = author.try_build().faults
    except BlocklabError as error:
        line = str(error)
    assert cause in line and "\n" not in line
    assert line.startswith(str(author.path(file).relative_to(author.root)))
    assert files_in(author) == before


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("tests", AGREES, "assert 1 == 2"), ("tests", AGREES, "1 / 0"), ("keys", "answer", "anwser")],
)
def test_a_slip_that_was_never_built_is_no_zero(author, file, old, new):
    author.edit(file, old, new)
    (result,) = author.grade({"f": SOLVED, "own_questions": "q1 = 0.67"})
    assert (result.status, result.score) == ("grader_error", None)
    assert author.path(file).name in result.notices[0]


@pytest.mark.slow
def test_the_command_prints_the_line_and_builds_the_other_assignments(author):
    new_exercise(author.root, "second", "g", "g", 1)
    author.edit("keys", "answer", "anwser")
    run = blocklab("build", cwd=author.root)
    assert (run.returncode, run.stdout.splitlines()[0]) == (2, "second: built and proved")
    assert run.stdout.endswith("negatives_kept\n")
    assert run.stderr.startswith("blocklab: suite/own/keys.toml") and run.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "way", ["@pytest.mark.skip", "@pytest.mark.skipif(True, reason='')", "@pytest.mark.xfail"]
)
@pytest.mark.slow
def test_a_skipped_test_is_left_out(author, way):
    test = f"\n    {way}\n    @points(9)\n    def test_later(self):\n        assert False\n"
    author.write("tests", author.path("tests").read_text() + test)
    (mark,) = author.build().marks("f", SOLVED)
    assert (mark.score, len(mark.checks)) == (4, 3)


def test_tests_that_anything_passes_are_refused(author):
    author.write("mistakes", "MISTAKES = []")
    author.write("tests", "@exercise('f')\ndef test_it(answer):\n    answer.observe(call(x=1))")
    assert "does nothing gets full marks" in author.try_build().faults[0]


@pytest.mark.slow
def test_a_test_without_points_is_pointed_out(author):
    author.edit("tests", "    @points(1)\n", "")
    (note,) = author.try_build().notes
    assert note.startswith("TestF.test_input_unchanged has no @points")
    author.edit("tests", "    @points(3)\n", "")
    assert author.try_build().notes == []  # they then share alike


def test_a_test_that_only_costs_is_not(author):
    author.edit("tests", "@points(1)", "@pytest.mark.costs(0.5)")
    author.write("tests", "import pytest\n" + author.path("tests").read_text())
    assert not any("has no @points" in note for note in author.try_build().notes)


def test_what_would_stop_run_all_is_pointed_out(author):
    author.write("source/own/tools/sums.py", "")
    author.edit_cells(lambda lesson: lesson.append(code("fine", "from tools import sums")))
    author.write("source/own/plots.py", "import matplotlib.pyplt")
    cells = [code("a", "%time x = 1\nimport plots"), code("b", "print(x"), code("c", "import nmpy")]
    author.edit_cells(lambda lesson: lesson.extend(cells))
    plots, syntax, package = author.try_build().notes
    assert "`import plots`: source/own/plots.py, line 1: ModuleNotFoundError" in plots
    assert "is not valid Python: print(x" in syntax and "No module named 'nmpy'" in package


def test_a_lesson_that_was_never_rewritten_is_pointed_out(author):
    author.edit("lesson", "A lesson for a test.", "Say here what the lesson is about.")
    (note,) = author.try_build().notes
    assert note.startswith("own.ipynb still has the text that `blocklab new` wrote")


def test_a_copy_of_the_lesson_is_pointed_out(author):
    author.write("source/own/own-Copy1.ipynb", author.path("lesson").read_text())
    assert author.try_build().notes[0].startswith("own-Copy1.ipynb is released too")


@pytest.mark.slow
def test_an_endless_reference_is_stopped_in_a_background_job_too(author):
    author.edit("solution", "    return", "    while True:\n        pass\n    return")
    author.edit("manifest", "banned = []", "seconds = 1")
    job = ["sh", "-c", f"trap '' INT; exec '{Path(sys.executable).with_name('blocklab')}' build"]
    run = subprocess.run(job, cwd=author.root, capture_output=True, text=True, timeout=120)
    assert "the reference runs out of time" in run.stderr


def test_an_editors_lock_is_left_alone(author):
    (lock := author.path("source/own/.#checks.py")).symlink_to("somebody@here.1")
    author.build()
    assert lock.is_symlink()


@pytest.mark.slow
def test_an_assignment_may_be_named_after_a_package_that_references_import(author):
    new_exercise(author.root, "03-numpy", "g", "g", 1)
    assert author.try_build("03-numpy").faults == []
    author.build()


@pytest.mark.slow
def test_a_stand_in_must_be_marked_and_must_work(author):
    new_exercise(author.root, "own", "g", "g", 1)
    author.exercises(
        "def f(x):\n    return x + 1\ndef g(x):\n    return -f(x)", f="call(x=1)", g="call(x=1)"
    )
    author.write("source/own/standins.py", "def f(x):\n    return sum([x, 1])")
    assert 'Mark its work with @stand_in("f")' in author.try_build().faults[0]
    marked = "from blocklab.author import stand_in\n@stand_in('f')\ndef f(x):\n    return x"
    author.write("source/own/standins.py", marked)
    assert "the reference for g fails on stand-ins" in author.try_build().faults[0]


def test_a_line_can_be_public_on_purpose(author):
    author.edit("lesson", "A lesson for a", "return np.maximum(x, 0) ** 2 ")
    author.edit("manifest", "# seconds = 10", 'public_lines = ["return np.maximum(x, 0) ** 2"]')
    author.build()


@pytest.mark.slow
def test_a_second_build_changes_nothing_and_a_deleted_file_leaves_the_release(author):
    before = files_in(author)
    assert files_in(author.build()) == before
    author.write("source/own/old.txt", "1")
    assert author.build().path("release/own/old.txt").exists()
    author.path("source/own/old.txt").unlink()
    assert not author.build().path("release/own/old.txt").exists()


def test_a_lesson_that_is_saved_during_the_build_is_not_overwritten(author, monkeypatch):
    def generate_and_save(*arguments):
        generate(*arguments)
        author.edit("lesson", "A lesson", "Just saved")

    generate = build.generate_release
    monkeypatch.setattr(build, "generate_release", generate_and_save)
    with pytest.raises(BlocklabError, match="was changed during the build"):
        author.try_build()
    assert "Just saved" in author.path("lesson").read_text()


@pytest.mark.slow
def test_a_dropped_exercise_is_gone_for_students_too(author, tmp_path):
    author.edit_cells(lambda cells: [cells.remove(c) for c in cells[:] if c["id"][0] == "f"])
    assert "f is left out" in author.try_build().notes[0]
    folder = author.students_folder(tmp_path, own_questions="q1 = 1\nq2 = ['a']")
    run = subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True)
    assert run.returncode == 0 and b"ot started" not in run.stdout
    assert list(author.grade({})[0].exercises) == ["own_questions"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.sampled(1)
def test_files_are_read_as_windows_saves_them(author, encoding):
    for file in ("manifest", "keys", "tests", "checks", "solution", "mistakes"):
        text = f"# café\n{author.path(file).read_text()}".replace("\n", "\r\n")
        author.path(file).write_bytes(text.encode(encoding))
    assert author.build().marks("f", SOLVED)[0].status == "passed"


@pytest.mark.parametrize(
    ("assignment", "exercise", "cause"),
    [
        ("../up", "g", "cannot be an assignment's id"),
        ("Own", "g", "mind the capitals"),
        ("own", "f", "already uses the id f"),
        ("own", "check", "already defines check"),
        ("new", "class", "cannot be the name"),
    ],
)
def test_new_refuses_before_it_writes(author, assignment, exercise, cause):
    before = files_in(author)
    with pytest.raises(BlocklabError, match=cause):
        new_exercise(author.root, assignment, exercise, exercise, 1)
    assert files_in(author) == before


def test_a_new_assignment_never_takes_a_shipped_topic(author):
    new_exercise(author.root, "01-norms", "layer_norm", "layer_norm", 1)
    assert author.try_build("01-norms").faults == []
    cells = json.loads(author.path("release/01-norms/norms_2.ipynb").read_bytes())["cells"]
    assert [cell["id"] for cell in cells][-2:] == ["layer_norm", "layer_norm_check"]


def test_a_result_below_the_tolerance_is_pointed_out(author):
    author.exercises("def f(x):\n    return x * 1e-7", f="call(x=1.0)")
    assert "so small that 0 would pass" in author.try_build().notes[0]
    author.exercises("def f(x):\n    return x * 1e-7", f="call(x=1.0).within(1e-12)")
    assert author.try_build().notes == []

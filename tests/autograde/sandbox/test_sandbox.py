"""A hostile answer gains nothing, reads nothing and leaves nothing behind."""

import json
import shutil
import socket
import sys
import uuid
from contextlib import closing

import psutil
import pytest

from autograde.course import Course
from autograde.grading.grader import Grader
from autograde.sandbox import bubblewrap
from autograde.sandbox.bubblewrap import NoSandbox
from autograde.sandbox.remote import sandboxed
from blocklab.notebook.programs import Program, Step
from blocklab.trials import call
from tests.support import MATERIALS, grade, notebook, reference, statuses

WRONG = reference("layer_norm").replace("x - mean", "x + mean")


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    with closing(Course.create(tmp_path_factory.mktemp("sandbox") / "course")) as course:
        yield course


@pytest.fixture(scope="module")
def grader(course):
    with Grader(course.materials) as grader:
        yield grader


def run(grader, body):
    """What a function with this body returns in the sandbox."""
    source = "import os, sys\ndef f():\n    " + body.replace("\n", "\n    ")
    program = Program("f", (Step("a cell", 1, source, ("f",), needed=True),))
    with sandboxed(grader.warm_process(), program, 5) as child:
        seen = child.observe(call())
    return seen.fault.kinds[0] if seen.fault else seen.output


@pytest.mark.parametrize(
    "trick",
    [
        "torch.allclose = torch.equal = lambda *a, **k: True\ntorch.testing.assert_close = print",
        "import pytest\npytest.main = pytest.fail = lambda *a, **k: 0",
        "import blocklab.compare as c\nc.close = c.check_result = lambda *a: True",
        'print(\'{"score": 12.0, "status": "passed"}\')\n4.0',
    ],
)
@pytest.mark.slow
def test_tricks_gain_nothing(grader, trick):
    honest = grade(grader, notebook(layer_norm=WRONG))
    assert honest.score < 12
    assert grade(grader, notebook(layer_norm=f"{WRONG}\n{trick}")).score == honest.score


@pytest.mark.parametrize("frame", [b"\xff" * 8, b'\0\0\0\x0f\0\0\0\0["passed", 4.0]'])
def test_forged_frames_are_the_answers_error(grader, frame):
    result = grade(grader, notebook(layer_norm=f"import os\nos.write(3, {frame!r})\n{WRONG}"))
    assert (statuses(result)["layer_norm"], result.score) == ("error", 8)


@pytest.mark.parametrize(
    "line", ["from solutions.norms import LayerNorm", "from autograde.grader import *"]
)
def test_private_packages_cannot_be_imported(grader, line):
    result = grade(grader, notebook(layer_norm=line)).exercises["layer_norm"]
    assert result.score == 0
    assert "ModuleNotFoundError" in result.message


def test_private_files_cannot_be_read(grader, course):
    private = [
        course.root / name for name in ("seed", "gradebook.db", "source/01-norms/norms.ipynb")
    ]
    private += [MATERIALS.file(kind, "norms") for kind in ("suite", "solutions", "mistakes")]
    for path in private:
        assert path.is_file()
        assert run(grader, f"return open({str(path)!r}, 'rb').read(1).hex()") == "FileNotFoundError"


def test_a_loopback_server_cannot_be_reached(grader):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket\nsocket.create_connection({server.getsockname()}, 2)"
        assert run(grader, connect) == "ConnectionRefusedError"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_child_inherits_nothing_and_keeps_nothing(grader):
    assert run(grader, "return sorted(os.environ)").count("PYTEST_CURRENT_TEST") == 0
    assert run(grader, "return [n for n in range(64) if os.path.exists(n)]") == [0, 1, 2, 3]
    assert run(grader, "return os.listdir('/proc'), os.getpid()") == ([], 2)
    assert run(
        grader, "return [open(d + '/note', 'w').write('x') for d in ('/tmp', '/dev/shm')]"
    ) == [1, 1]
    assert "note" not in run(grader, "return os.listdir('/tmp') + os.listdir('/dev/shm')")
    for path in ("/note", "/dev/note", "/usr/note", f"{sys.prefix}/note"):
        assert run(grader, f"open({path!r}, 'w')") in ("OSError", "PermissionError")


def test_disk_and_processes_are_bounded_and_the_bounds_cannot_be_lifted(grader):
    assert (
        run(grader, "for n in range(9):\n    open(f'/tmp/{n}', 'wb').write(bytes(10**7))")
        == "OSError"
    )
    spawn = "import subprocess\nfor n in range(99):\n    subprocess.Popen(['sleep', '9'])"
    assert run(grader, spawn) == "BlockingIOError"
    assert run(grader, "return os.system('unshare --user --mount true') == 0") is False
    lift = "import resource\nresource.setrlimit(resource.RLIMIT_AS, (-1, -1))"
    assert run(grader, lift) == "ValueError"


def test_no_process_is_left_behind(grader):
    mark = f"600.{uuid.uuid4().int % 10**9}"
    start = f"Popen(['sleep', '{mark}'], start_new_session=True)"
    stray = f"from subprocess import Popen\nreturn {start}.pid"
    assert run(grader, stray) == 3
    assert not [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())]


def test_feedback_holds_nothing_drawn_from_the_course_seed(grader):
    spy = reference("layer_norm").replace(
        "        mean = x",
        "        assert x.shape[-1] != 96, x.flatten()[:4].tolist()\n        mean = x",
    )
    first, second = (grade(grader, notebook(layer_norm=spy), seed=seed) for seed in "ab")
    assert "AssertionError" in first.exercises["layer_norm"].message
    assert json.dumps(first.public()) == json.dumps(second.public())


@pytest.mark.slow
def test_a_dead_sandbox_is_replaced_and_the_submission_tried_again(grader):
    inside = psutil.Process(grader.warm_process().pid).children(recursive=True)
    inside[-1].kill()
    assert grade(grader, notebook()).score == 12


@pytest.mark.slow
def test_the_canary_notices_a_hole(monkeypatch, course):
    command = bubblewrap.command

    def leaky(argv, readable, **options):
        hole = MATERIALS.file("solutions", "norms").parent
        return command(argv, readable={**readable, hole: hole}, **options)

    monkeypatch.setattr(bubblewrap, "command", leaky)
    with pytest.raises(NoSandbox, match="reached.*solutions"):
        Grader(course.materials)


@pytest.mark.slow
def test_with_no_sandbox_it_refuses_unless_told_and_records_that(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(NoSandbox, match="--no-sandbox"):
        Grader(MATERIALS)
    with Grader(MATERIALS, sandbox=False) as grader:
        result = grade(grader, notebook())
    assert (result.score, result.sandboxed, result.notices) == (
        12,
        False,
        ["This was graded with no sandbox."],
    )

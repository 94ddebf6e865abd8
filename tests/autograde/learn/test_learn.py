"""`blocklab learn` as a learner meets it, with Unix and the hub's packages taken away."""

import json
import os
import platform
import re
import runpy
import signal
import subprocess
import sys
import venv
from functools import partial
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from autograde.learn.folder import STATE
from autograde.materials import BUNDLED
from tests.hub_config.test_browser import browser  # noqa: F401  (a fixture)
from tests.hub_support import wait_for
from tests.install_support import needed_by
from tests.kernel_support import real_kernel
from tests.support import LESSONS, PRELUDE, as_bytes, blocklab, notebook, reference

pytestmark = pytest.mark.slow

SCRIPT = runpy.run_path(str(BUNDLED / "scripts" / "learn.py"))
INSTALLED = needed_by(SCRIPT["requirements"]())
RIGHT = reference("layer_norm")
FORWARD = "        mean = x.mean("
# Only the hidden tests try a sequence of more than 16 tokens.
WHEN_LONG = "        if x.dim() > 1 and x.shape[-2] > 16:\n            {}\n" + FORWARD
CHECK = "check('layer_norm')"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    home = tmp_path_factory.mktemp("learner")
    modules = [m for m, names in packages_distributions().items() if INSTALLED.keys() & names]
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).with_name("elsewhere")),
        "LEARNERS_MODULES": " ".join(modules),
        "PATH": "",  # so no bubblewrap
        "HOME": str(home),
    }
    folder, log = home / "Zoë's lessons", home / "log"
    command = [Path(sys.executable).with_name("blocklab"), "learn", folder, "--no-browser"]
    # As in a terminal: a test run in the background would pass on that Ctrl+C is ignored.
    hears_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    start = partial(subprocess.Popen, env=environment, preexec_fn=hears_ctrl_c)
    with log.open("w") as out, start([*command, "--port=0"], stdout=out, stderr=out) as server:

        def address():
            assert server.poll() is None, log.read_text()
            return re.search(r"http://127.0.0.1:[1-9]\d*/lab\S+token=\w+", log.read_text())

        try:
            url = wait_for(address, "JupyterLab")[0]
            yield SimpleNamespace(folder=folder, url=url, environment=environment)
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(60)
            finally:
                server.kill()
    assert server.returncode == 0 and "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture(scope="module")
def started(lab):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(lab.folder / STATE / "jupyter"))
        with real_kernel(kernel_name="python3", env=lab.environment) as kernel:
            yield kernel


@pytest.fixture
def kernel(started, lab):
    for name in LESSONS:
        path = Path(name, LESSONS[name].path.name)
        (lab.folder / path).write_bytes((BUNDLED / "release" / path).read_bytes())
    started.restart_in(f'"{lab.folder / "01-norms"}"')
    started.run(f"%reload_ext autograde.learn\n{PRELUDE}")
    return started


def test_make_learn_installs_nothing_of_the_hubs(monkeypatch, tmp_path):
    calls, install = [], SCRIPT["install"]
    monkeypatch.setattr(subprocess, "call", calls.append)
    monkeypatch.setitem(install.__globals__, "STAMP", tmp_path / "stamp")
    monkeypatch.setitem(install.__globals__, "BIN", tmp_path)
    install()
    install()
    assert [call[1:3] for call in calls] == [["-m", "venv"], ["-m", "pip"], ["-m", "pip"]]
    assert "--no-deps" in calls[-1]
    assert not {"nbgrader", "jupyterhub", "sqlalchemy"} & {name.lower() for name in INSTALLED}
    planned = subprocess.check_output(["make", "-sn", "learn"], cwd=BUNDLED, text=True)
    assert planned.split()[1:] == ["scripts/learn.py"]


@pytest.mark.parametrize("torch", [None, "2.2.2", "2.5.1"])
def test_an_intel_mac_is_told_at_once_unless_it_has_torch(monkeypatch, tmp_path, torch):
    calls, install = [], SCRIPT["install"]
    if torch:  # an environment whose pip finds this version
        venv.create(tmp_path, symlinks=True)
        (packages,) = tmp_path.glob("lib/*/site-packages")
        (packages / "pip").symlink_to(Path(find_spec("pip").origin).parent)  # faster than ensurepip
        (tmp_path / "bin/pip").touch()
        (record := packages / f"torch-{torch}.dist-info").mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: torch\nVersion: {torch}\n")
    monkeypatch.setattr(subprocess, "call", calls.append)
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setitem(install.__globals__, "STAMP", tmp_path / "stamp")
    monkeypatch.setitem(install.__globals__, "BIN", tmp_path / "bin")
    if torch == "2.5.1":
        install()
    else:
        with pytest.raises(SystemExit, match="on Colab, or try conda-forge's build"):
            install()
    assert len(calls) == (2 if torch == "2.5.1" else 0)


def test_the_grader_itself_could_not_run_there(lab):
    for module, lack in [("sandbox.remote", "SIGKILL"), ("course", "a learner has no")]:
        command = [sys.executable, "-c", f"import autograde.{module}"]
        done = subprocess.run(command, env=lab.environment, capture_output=True, text=True)
        assert lack in done.stderr


def test_a_hidden_test_fails_and_can_be_debugged(kernel):
    kernel.run(RIGHT.replace(FORWARD, WHEN_LONG.format("x = x.flip(-2)")))
    said = kernel.run(CHECK)
    assert "hidden tests fail" in said and "hand in" not in said
    assert "entries differ" in kernel.run("case = debug('layer_norm')")
    assert (
        kernel.run("case.module(**case.inputs).flip(-2).allclose(case.expected, atol=1e-4)")
        == "True"
    )
    kernel.run(RIGHT)
    assert "hidden tests pass" in kernel.run(CHECK)


def test_an_endless_loop_in_a_hidden_test_ends_and_the_next_check_works(kernel):
    kernel.run(
        "from blocklab.student import self_check as s; limit = s.time_limit\n"
        "s.time_limit = lambda seconds: limit(3)"
    )
    kernel.run(RIGHT.replace(FORWARD, WHEN_LONG.format("while True: pass")))
    assert "Is there an endless loop?" in kernel.run(CHECK)
    kernel.run("s.time_limit = limit")
    kernel.run(RIGHT.replace(FORWARD, WHEN_LONG.format("raise KeyboardInterrupt")))
    assert "KeyboardInterrupt" in kernel.run(CHECK)
    kernel.run(RIGHT)
    assert "hidden tests pass" in kernel.run(CHECK)


def test_questions_are_marked_and_keys_follow_a_try(kernel):
    kernel.run("q1 = 2.46\nq2 = 7\nq3 = ...\nq4 = 'a'")
    said = kernel.run("check('norms_questions')")
    assert "2 of " in said and "q2: 7 is not right. Count the norms" in said and "19200" not in said
    keys = kernel.run("solution('norms_questions')")
    assert "`19200`" in keys and "**q3:** have a try first" in keys


def test_a_solution_and_a_model_answer_follow_a_try(kernel, lab):
    kernel.run("class LayerNorm(nn.Module):\n    def __init__(s, *a): raise NotImplementedError")
    for name in ("layer_norm", "norms_explain"):
        assert f'solution("{name}")' in kernel.run("solution()")
        assert kernel.run(f"solution({name!r})").startswith("Have a try first")
    kernel.run("class LayerNorm(nn.Identity): pass")
    assert RIGHT in kernel.run("solution('layer_norm')")
    work = as_bytes(notebook(norms_explain="Wrong axis, I think."))
    (lab.folder / "01-norms/norms.ipynb").write_bytes(work)
    said = kernel.run("solution('norms_explain')")
    assert "A model answer" in said and "token axis" in said and "SOLUTION" not in said
    assert "- Names a mistake that would pass the test (+0.5)" in said
    assert "Nothing is called `layernorm`" in kernel.run("solution('layernorm')")


@pytest.mark.parametrize("place", [".", "02-dropout"])
def test_the_first_page_and_other_lessons_read_the_saved_answer(kernel, lab, place):
    kernel.run(f"import os; os.chdir({str(lab.folder / place)!r})")
    assert kernel.run("solution('layer_norm')").startswith("Have a try first")
    assert "not started" in kernel.run("debug('layer_norm')")
    path = lab.folder / "01-norms/norms.ipynb"
    path.write_bytes(as_bytes(notebook(layer_norm=RIGHT)))
    assert RIGHT in kernel.run("solution('LayerNorm')")
    assert "`19200`" in kernel.run("solution('norms_questions')")
    assert "passes its checks as saved in 01-norms" in kernel.run("debug('layer_norm')")
    path.write_bytes(as_bytes(notebook(layer_norm=RIGHT.replace(" + self.bias", ""))))
    said = kernel.run("debug('layer_norm')")
    assert "bias" in said and "open norms.ipynb there" in said and "not started" not in said


def test_progress_counts_hidden_tests_and_keys(kernel, lab):
    work = notebook(
        layer_norm=RIGHT.replace(FORWARD, WHEN_LONG.format("x = x.flip(-2)")),
        norms_questions="q1 = 2.46\nq2 = 7 * 3\nq3 = 'c'\nq4 = 'a'",  # read in another process
    )
    (lab.folder / "01-norms/norms.ipynb").write_bytes(as_bytes(work))
    assert "1/3  ✗ layer_norm  ✓ rms_norm  ✗ questions\n" in kernel.run("progress()")


def test_a_second_start_finds_the_first(lab):
    again = blocklab("learn", "--no-browser", cwd=lab.folder, env=lab.environment, timeout=120)
    assert again.returncode == 0 and f"running already, at {lab.url}" in again.stdout


def test_from_the_first_page_to_a_marked_answer(lab, browser):  # noqa: F811
    work = json.loads((BUNDLED / "release/01-norms/norms.ipynb").read_bytes())
    work["cells"] = [c for c in work["cells"] if c["id"] in ("setup", "layer_norm_check")]
    work["cells"].insert(1, {**work["cells"][0], "id": "mine", "metadata": {}, "source": RIGHT})
    (lab.folder / "01-norms/norms.ipynb").write_bytes(as_bytes(work))
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.route(re.compile("^(?!http://127.0.0.1:)https?:"), lambda route: route.abort())
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.goto(lab.url)
        page.get_by_role("link", name="01-norms").click()
        expect(page.locator("#jp-main-statusbar")).to_contain_text("norms.ipynb")
        expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
        expect(page.get_by_role("menuitem", name="Nbgrader")).to_have_count(0)
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator('[data-command="runmenu:run-all"]').click()
        expect(
            page.get_by_text(re.compile(r"layer_norm: all .* hidden tests pass"))
        ).to_be_visible()

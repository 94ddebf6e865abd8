"""A correction, from `blocklab build` to a notebook that is open in the student's browser."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser_support import open_from_list
from tests.correction_support import contents, edit, sources
from tests.hub_config.test_browser import browser, log_in, type_in  # noqa: F401  (two fixtures)
from tests.hub_support import MARKUP, NORMS, Hub, make_course, wait_for
from tests.support import blocklab, reference

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hub(browser, tmp_path_factory):  # noqa: F811
    with Hub(make_course(tmp_path_factory.mktemp("hub") / "course", 1)) as hub:
        yield hub


def test_a_correction_reaches_an_open_notebook(hub, log_in):  # noqa: F811
    student = hub.log_in("s01")
    student.start_server()
    settings = f"{student.server}/lab/api/settings/@jupyterlab/docmanager-extension:plugin"
    assert student.request("PUT", settings, json={"raw": '{"autosave": false}'}).ok  # no race
    root, lab = hub.course.root, log_in("s01")
    notebook = root / "hub" / "homes" / "s01" / NORMS / "norms.ipynb"
    fetch = lab.get_by_role("button", name="Fetch", exact=True)
    submit_button = lab.locator("#assignments").get_by_role("button", name="Submit")
    waiting = lab.get_by_text("Your instructor has corrected this assignment")

    def open_notebook():
        open_from_list(lab, "norms")
        expect(lab.locator("#jp-main-statusbar")).to_contain_text("(ipykernel) | Idle")

    def close_notebook():
        lab.get_by_role("tab", name="norms.ipynb").locator(".lm-TabBar-tabCloseIcon").click()

    def take_the_correction():
        lab.locator("#refresh_assignments_list").click()
        expect(waiting).to_be_visible()
        expect(submit_button).to_be_visible()
        fetch.click()
        expect(lab.get_by_text("A note at the top of the notebook")).to_be_visible()
        expect(waiting).to_have_count(0)

    def submit(count):
        submit_button.click()
        wait_for(lambda: len(hub.course.attempts()) == count, "the submission")
        lab.get_by_role("tab", name="Receipt").locator(".lm-TabBar-tabCloseIcon").click()
        hub.drain()

    fetch.click()
    wait_for(notebook.exists, "the notebook")
    assert contents(notebook.parent) == contents(root / "release" / NORMS)
    edit(notebook, {"layer_norm": reference("layer_norm"), "norms_explain": "Saved."})
    submit(1)
    changes = {"recap": f"## In short {MARKUP}", "axes-demo": "print('corrected')"}
    edit(root / "source" / NORMS / "norms.ipynb", changes)
    built = blocklab("build", NORMS, cwd=root)
    assert built.returncode == 0, built.stdout + built.stderr
    assert student.in_list("submit")["success"]  # of the older edition; the button would not resend
    hub.drain()

    open_notebook()
    type_in(lab, 'predict("norms.neighbour"', "unsaved = 1")
    lab.get_by_role("tab", name="Assignments").click()
    take_the_correction()
    close_notebook()
    lab.get_by_role("dialog").get_by_role("button", name=re.compile("^Save")).click()
    lab.get_by_role("button", name="Overwrite", exact=True).click()
    wait_for(lambda: "unsaved = 1" in notebook.read_text(), "the stale notebook to be saved")
    take_the_correction()
    assert {"unsaved = 1", "Saved.", reference("layer_norm"), *changes.values()} <= {
        *sources(notebook)
    }

    once = contents(notebook.parents[1])
    assert student.in_list("fetch")["success"] and contents(notebook.parents[1]) == once
    submit(3)
    results = [hub.course.result(attempt) for attempt in hub.course.attempts()]
    assert [(r.score, r.responses) for r in results] == [(4, {"norms_explain": "Saved."})] * 3
    open_notebook()
    expect(lab.locator(".jp-RenderedMarkdown").first).to_contain_text("a code cell was corrected")
    assert not lab.evaluate("window.injected")

"""Handing in from JupyterLab, as a hurried person does it. Autosave is off, so it cannot help."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

from tests.hub_config.test_browser import browser, log_in  # noqa: F401  (two fixtures)
from tests.hub_support import MARKUP, NORMS, Hub, command_of, make_course, wait_for
from tests.support import reference

pytestmark = pytest.mark.slow

RIGHT = reference("layer_norm")
DUE = "due = 2100-01-31 17:00:00"


@pytest.fixture(scope="module")
def hub(browser, tmp_path_factory):  # noqa: F811
    with Hub(make_course(tmp_path_factory.mktemp("hub") / "course", 1)) as hub:
        yield hub


@pytest.fixture(scope="module")
def student(hub):
    student = hub.log_in("s01")
    student.start_server()
    settings = f"{student.server}/lab/api/settings/@jupyterlab/docmanager-extension:plugin"
    assert student.request("PUT", settings, json={"raw": '{"autosave": false}'}).ok
    return student


@pytest.fixture(scope="module")
def folder(hub):
    return hub.course.root / "hub" / "homes" / "s01" / NORMS


@pytest.fixture
def lab(hub, student, folder, log_in):  # noqa: F811
    """With the released notebook open, and no limit on attempts."""
    hub.set_policy(DUE)
    for path in folder.glob("*.ipynb"):
        path.unlink()
    assert student.in_list("fetch")["success"]
    page = log_in("s01")
    page.wait_for_url("**/lab**")
    open_notebook(page, student)
    yield page
    page.context.close()


def open_notebook(page, student, workspace="one"):
    page.goto(f"{student.server}/lab/workspaces/{workspace}/tree/{NORMS}/norms.ipynb?reset")
    expect(page.locator("#jp-main-statusbar")).to_contain_text("(ipykernel) | Idle")


def write(lab, code):
    """In a new cell, which is left unsaved and with the cursor in it."""
    lab.locator(".jp-Cell:visible .jp-InputPrompt").first.click()
    lab.keyboard.press("b")
    editor = lab.locator(".jp-CodeCell.jp-mod-active:visible .cm-content")
    editor.click()
    lab.keyboard.insert_text(code)


def submit_button(lab):
    return lab.locator(".blocklab-submit:visible").first


def open_list(lab):
    lab.get_by_role("menuitem", name="Course").click()
    lab.get_by_role("menuitem", name="Assignment List").click()
    return lab.locator("#fetched_assignments_list")


def press(lab, label):
    lab.get_by_role("dialog").get_by_role("button", name=label, exact=True).click()


def handed_in(hub, lab, number):
    """The notebook of this attempt, which must be the latest, once its receipt is shown."""
    expect(lab.locator(".blocklab-receipt h2")).to_have_text(f"Handed in: attempt {number}")
    attempt = hub.course.attempts()[-1]
    assert attempt.number == number
    return hub.course.files(attempt)["norms.ipynb"].decode()


def count(hub):
    return len(hub.course.attempts())


def test_edit_then_submit_at_once(hub, lab):
    before = count(hub)
    grading = hub.suspend_grading()  # so that the receipt surely comes before the grade
    try:
        write(lab, f"{RIGHT}\n# {MARKUP}")
        submit_button(lab).dblclick()
        assert "class LayerNorm" in handed_in(hub, lab, before + 1)
        receipt = lab.locator(".blocklab-receipt")
        facts = [
            "norms.ipynb",
            "2100-01-31 17:00 UTC",
            "No limit",
            re.compile("^rms_norm.*explain"),
        ]
        expect(receipt.locator("dd")).to_contain_text(facts)
        expect(receipt.get_by_role("status")).to_have_text("Being graded.")
        # Not offline altogether, or one of Lab's own polls may put a dialog over the page.
        lab.route("**/attempts/*", lambda route: route.abort())
        expect(receipt.get_by_role("status")).to_contain_text("Your work is stored")
        lab.unroute("**/attempts/*")
    finally:
        grading.resume()
    expect(lab.frame_locator(".blocklab-receipt iframe").locator(".total")).to_have_text("4 / 14")
    assert not any(frame.evaluate("window.injected") for frame in lab.frames)

    submit_button(lab).click()
    expect(receipt).to_contain_text(f"nothing has changed since attempt {before + 1}")
    assert count(hub) == before + 1

    write(lab, "saved_twice = True")
    lab.keyboard.press("Control+s")
    submit_button(lab).click()
    assert "saved_twice" in handed_in(hub, lab, before + 2)

    write(lab, "from_the_list = True")
    open_list(lab).get_by_role("button", name="Submit").click()
    assert "from_the_list" in handed_in(hub, lab, before + 3)
    expect(lab.locator("#submitted_assignments_list")).to_contain_text(f"attempt {before + 3}")


def test_submit_during_validate(hub, lab):
    def validating():
        return [p for p in hub.family() if "blocklab.student.validation" in command_of(p)]

    before = count(hub)
    lab.locator(".validate-button").click()
    (process,) = wait_for(validating, "Validate")
    process.suspend()
    write(lab, f"{RIGHT}\nduring_validate = True")
    submit_button(lab).click()
    assert "during_validate" in handed_in(hub, lab, before + 1)
    expect(lab.get_by_role("dialog")).to_have_count(0)  # Validate is still waiting
    process.resume()
    expect(lab.get_by_role("dialog")).to_contain_text('check("rms_norm")')


def test_validate_runs_any_other_notebook_in_a_kernel_of_another_process(hub, student, folder):
    running = folder.parent / ".running"
    mark = "open('.running', 'w').write(get_ipython().kernel.parent.transport)"
    wait = "while os.path.exists('.running'): time.sleep(0.1)"
    cells = [new_code_cell(f"import os, time\n{mark}\n{wait}")]
    nbformat.write(new_notebook(cells=cells), folder.parent / "own.ipynb")
    with ThreadPoolExecutor() as pool:
        url = f"{student.server}/assignments/validate"
        answer = pool.submit(student.request, "POST", url, json={"path": "own.ipynb"})
        assert wait_for(lambda: running.exists() and running.read_text(), "the kernel") == "ipc"
        assert any("blocklab.exchange.validate" in command_of(p) for p in hub.family())
        running.unlink()
        assert answer.result().json()["success"]


def test_it_asks_before_a_limited_attempt_and_a_late_day(hub, lab):
    before, dialog = count(hub), lab.get_by_role("dialog")
    hub.set_policy(DUE, f"attempts = {before + 1}")
    write(lab, f"{RIGHT}\n# limited")
    submit_button(lab).dblclick()
    expect(dialog).to_contain_text("This uses your last attempt.")
    expect(dialog.locator("dd")).to_contain_text(["norms.ipynb", "2100-01-31", "1", "rms_norm"])
    lab.keyboard.press("Enter")
    expect(dialog).to_have_count(0)

    submit_button(lab).click()
    expect(dialog).to_contain_text("This uses your last attempt.")
    passed = f"due = {datetime.now(UTC) - timedelta(hours=1):%Y-%m-%d %H:%M:%S}"
    hub.set_policy(passed, f"attempts = {before + 1}", "late_penalty = 10")
    press(lab, "Submit")
    expect(dialog).to_contain_text("late. It loses")
    assert count(hub) == before
    press(lab, "Submit")
    assert "# limited" in handed_in(hub, lab, before + 1)

    write(lab, "one_more = True")
    submit_button(lab).click()
    expect(dialog).to_contain_text("No attempts are left")


def test_a_failed_save_and_a_lost_receipt(hub, lab):
    before, dialog = count(hub), lab.get_by_role("dialog")
    write(lab, f"{RIGHT}\n# unlucky")
    lab.route("**/api/contents/**", lambda route: route.abort())
    submit_button(lab).click()
    expect(dialog).to_contain_text("File Save Error")
    dialog.get_by_role("button").last.click()
    expect(dialog).to_contain_text("norms.ipynb could not be saved")
    press(lab, "Cancel")
    lab.unroute("**/api/contents/**")
    assert count(hub) == before

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    lab.route("**/hand-in*", lose_the_answer, times=1)
    submit_button(lab).click()
    expect(dialog).to_contain_text("No receipt yet")
    press(lab, "Try again")
    expect(lab.locator(".blocklab-receipt")).to_contain_text(f"since attempt {before + 1}")
    assert count(hub) == before + 1
    assert b"# unlucky" in hub.course.files(hub.course.attempts()[-1])["norms.ipynb"]


def test_the_notebook_is_open_in_two_windows(hub, lab, student):
    before, other = count(hub), lab.context.new_page()
    open_notebook(other, student, "two")
    write(other, f"{RIGHT}\n# in the other window")
    lab.bring_to_front()
    submit_button(lab).click()
    press(lab, "Reload from Disk")
    assert "# in the other window" in handed_in(hub, lab, before + 1)


def test_a_fresh_copy_keeps_the_old_one_with_its_unsaved_edit(hub, lab, folder):
    shutil.copy(folder / "norms.ipynb", folder / "norms (1).ipynb")
    write(lab, "worth_keeping = True")
    fresh = open_list(lab).get_by_role("button", name="Fresh copy")
    fresh.dblclick()
    expect(lab.get_by_text(f"Your earlier work is in earlier-work/{NORMS}-1")).to_be_visible()
    (kept,) = folder.parent.glob(f"earlier-work/{NORMS}-*")
    assert "worth_keeping" in (kept / "norms.ipynb").read_text()
    assert (kept / "norms (1).ipynb").exists()
    released = hub.course.root / "release" / NORMS / "norms.ipynb"
    assert [path.read_bytes() for path in folder.glob("*.ipynb")] == [released.read_bytes()]
    expect(lab.locator(".jp-Notebook:visible")).not_to_contain_text("worth_keeping")

    lab.goto(f"{lab.url.split('/tree/')[0]}/tree/earlier-work/{NORMS}-1/norms.ipynb?reset")
    submit_button(lab).click()
    expect(lab.get_by_role("dialog")).to_contain_text("is not in the folder of an assignment")

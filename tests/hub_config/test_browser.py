"""A student's and an instructor's whole path, in headless Chromium against the real hub."""

import csv
import re

import pytest
from playwright.sync_api import Page, expect

from autograde.course import Student
from tests.browser_support import chromium
from tests.hub_support import MARKUP, NORMS, PATIENCE, Hub, make_course, wait_for
from tests.support import reference

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def hub(browser, tmp_path_factory):
    settings = f"[assignments.{NORMS}]\ndue = 2100-01-31 17:00:00"
    course = make_course(tmp_path_factory.mktemp("hub") / "course", 2, settings)
    course.add_students([Student("s01", MARKUP, "01")])
    with Hub(course) as hub:
        yield hub


@pytest.fixture
def log_in(browser, hub):
    """Gives a logged-in page. Whatever it asks of another host is stopped, and fails the test."""
    outside = []

    def stop(route):
        outside.append(route.request.url)
        route.abort()

    def log_in(name: str) -> Page:
        size = {"width": 1280, "height": 900}
        context = browser.new_context(viewport=size, timezone_id="Asia/Tokyo")
        context.set_default_timeout(PATIENCE * 1000)
        context.route(re.compile(f"^(?!{hub.url}/)https?:"), stop)
        page = context.new_page()
        page.goto(hub.url)
        page.get_by_label("Username").fill(name)
        page.get_by_label("Password:").fill(hub.password(name))
        page.keyboard.press("Enter")
        return page

    yield log_in
    assert outside == []


def test_from_fetching_to_the_grade_file(hub, log_in):
    lab = log_in("s01")
    fetch_answer_and_check(lab, hub)
    validate_submit_and_read_feedback(lab)
    grades = open_my_grades(lab)
    lab.close()

    page = log_in("instructor")
    page.get_by_role("link", name=NORMS).click()
    expect(page.get_by_role("row").filter(has_text="s01").locator("strong")).to_have_text("4")
    mark_in_formgrader(page, hub)

    page.goto(f"{hub.service}/class")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").press("Enter")
    with open(download.value.path(), encoding="utf-8-sig") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert (float(rows["s01"][NORMS]), rows["s02"][NORMS]) == (5.5, "")

    grades.reload()
    expect(grades.locator(".score")).to_have_text("5.5 / 14")
    grades.get_by_role("link", name="Feedback on attempt 1").press("Enter")
    expect(grades.get_by_text("Say why the gain is needed.")).to_be_visible()

    feedback = f"attempts/{hub.course.attempts()[0].id}"
    for viewer, paths in [
        (grades, ["grades", feedback]),
        (page, ["class", f"class/{NORMS}", "students/s01"]),
    ]:
        viewer.set_viewport_size(PHONE)
        for path in paths:
            viewer.goto(f"{hub.service}/{path}")
            assert viewer.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path


def fetch_answer_and_check(lab: Page, hub: Hub) -> None:
    lab.get_by_role("button", name="Fetch", exact=True).click()
    lab.locator(".assignment-notebooks-link").click()
    lab.get_by_role("link", name="norms", exact=True).click()
    expect(lab.locator("#jp-main-statusbar")).to_contain_text("(ipykernel) | Idle")

    run_cell(lab, "import torch")
    type_in(lab, "class LayerNorm", reference("layer_norm"))
    check = run_cell(lab, 'check("layer_norm")')
    expect(check.locator(".jp-OutputArea")).to_contain_text(
        re.compile(r"all \d+ visible checks pass")
    )
    picture = run_cell(lab, "plots.token_statistics")
    expect(picture.get_by_alt_text("The features of eight tokens")).to_be_visible()
    type_in(lab, "YOUR ANSWER HERE", f"It evens out the scale. {MARKUP}")
    lab.keyboard.press("Control+s")
    saved = hub.course.root / "hub" / "homes" / "s01" / NORMS / "norms.ipynb"
    wait_for(lambda: "It evens out" in saved.read_text(), "the notebook to be saved")


def find_cell(lab: Page, text: str):
    """Lab draws only the cells in view, so walk down to it as a person would."""
    cell = lab.locator(".jp-Cell.jp-mod-active")
    for _ in range(100):
        if text in cell.text_content() and (
            "jp-CodeCell" in cell.get_attribute("class") or text.isupper()
        ):
            return lab.locator(
                f".jp-Cell[data-windowed-list-index='{cell.get_attribute('data-windowed-list-index')}']"
            )
        cell.press("ArrowDown")
    raise AssertionError(f"no cell holds {text!r}")


def run_cell(lab: Page, text: str):
    cell = find_cell(lab, text)
    cell.press("Control+Enter")
    return cell


def type_in(lab: Page, old: str, new: str) -> None:
    cell = find_cell(lab, old)
    cell.press("Enter")
    expect(cell.locator(".cm-content")).to_be_focused()
    lab.keyboard.press("Control+a")
    lab.keyboard.insert_text(new)
    lab.keyboard.press("Control+Enter")


def validate_submit_and_read_feedback(lab: Page) -> None:
    lab.get_by_role("tab", name="Assignments").click()
    lab.locator("#assignments").get_by_role("button", name="Validate").click()
    dialog = lab.get_by_role("dialog")
    expect(dialog).to_contain_text('check("rms_norm")')
    expect(dialog).not_to_contain_text('check("layer_norm")')
    dialog.get_by_role("button", name="Ok").click()

    lab.locator("#assignments").get_by_role("button", name="Submit").click()
    expect(lab.get_by_text("2 of 3 exercises are untouched")).to_contain_text("attempt 1, checksum")
    view = lab.get_by_text("(view feedback)")
    for _ in range(PATIENCE // 5):  # each press waits a few seconds for the grader
        with lab.expect_response("**/fetch_feedback*") as response:
            lab.get_by_role("button", name="Fetch Feedback", exact=True).click()
        if '"has_local_feedback": true' in response.value.text():
            break
    view.click()
    lab.locator(".jp-DirListing").get_by_text("feedback.html").dblclick()
    feedback = lab.frame_locator(".jp-HTMLViewer iframe")
    expect(feedback.locator("section").filter(has_text="layer_norm").first).to_contain_text("4 / 4")


def open_my_grades(lab: Page) -> Page:
    lab.get_by_role("menuitem", name="Course").click()
    expect(lab.locator(".lm-Menu").get_by_role("menuitem")).to_have_text(
        ["Assignment List", "My grades", "Submit This Assignment", "Get a Fresh Copy"]
    )
    assert lab.get_by_text(re.compile("Formgrader|Create Assignment|Nbgrader")).count() == 0
    with lab.context.expect_page() as opened:
        lab.get_by_role("menuitem", name="My grades").click()
    grades = opened.value
    expect(grades.locator(".score")).to_have_text("4 / 14")
    expect(grades.get_by_text(re.compile(r"Feb.* 0?2:00.* your time"))).to_be_visible()
    return grades


def mark_in_formgrader(page: Page, hub: Hub) -> None:
    page.get_by_role("link", name="Formgrader", exact=True).click()
    formgrader = page.frame_locator("#formgrader iframe")
    formgrader.get_by_role("link", name="Manual Grading").click()
    formgrader.get_by_role("link", name=NORMS).click()
    formgrader.get_by_role("link", name="norms", exact=True).click()
    formgrader.get_by_role("link", name="Submission #1").click()
    expect(formgrader.get_by_text(f"It evens out the scale. {MARKUP}")).to_be_visible()
    assert not any(frame.evaluate("window.injected") for frame in page.frames)

    ready = "() => formgrader.loaded && formgrader.grades.loaded && formgrader.comments.loaded"
    wait_for(lambda: formgrader.locator("body").evaluate(ready), "Formgrader to load the marks")
    for field, value in [("", "1.5"), ("-comment", "Say why the gain is needed.")]:
        with page.expect_response(lambda response: response.request.method == "PUT"):
            formgrader.locator(f"#norms_explain{field}").fill(value)
            formgrader.locator(f"#norms_explain{field}").blur()

    (before,) = hub.course.attempts()
    page.goto(f"{hub.url}/user/instructor/formgrader/manage_submissions/{NORMS}")
    page.locator("td.autograde a").click()
    expect(page.get_by_text("Successfully autograded")).to_be_visible()
    (after,) = hub.course.attempts()
    assert after.ticket > before.ticket and after.sandboxed and after.score == 4

"""What Formgrader offers either works or says where to go; in Chromium against the real hub."""

import json
import re
from contextlib import closing

import pytest
import websocket
from playwright.sync_api import expect

from autograde.course import Mark
from tests.browser_support import chromium, visitors
from tests.class_support import HANDED_IN
from tests.hub_support import NORMS, PATIENCE, Hub, make_course, norms, wait_for
from tests.support import reference

pytestmark = pytest.mark.slow

SETTINGS = f"[assignments.{NORMS}]\ndue = 2020-03-01 10:00:00\nlate_penalty = 10\n"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    course = make_course(tmp_path_factory.mktemp("hub") / "course", 2, SETTINGS)
    files = norms(layer_norm=reference("layer_norm"), norms_explain="Because.")
    course.add_attempt("s01", NORMS, files, HANDED_IN)
    with Hub(course) as hub:
        hub.drain()
        yield hub


@pytest.fixture(scope="module")
def instructor(hub):
    person = hub.log_in("instructor")
    person.start_server()
    return person


@pytest.fixture(scope="module")
def page(hub, instructor):
    with chromium() as browser, visitors(browser, hub) as log_in:
        yield log_in("instructor")


def open_submission(page, instructor):
    page.goto(f"{instructor.server}/formgrader/gradebook/{NORMS}/norms")
    page.get_by_role("link", name="Submission #1").click()
    page.wait_for_function("window.formgrader?.grades?.loaded && formgrader.comments.loaded")


def test_a_typo_in_course_toml_is_named_until_it_is_mended(hub, instructor, page):
    """First, so that Formgrader has not yet found its gradebook."""
    settings = hub.course.root / "course.toml"
    settings.write_text(SETTINGS + "atempts = 3\n")
    page.goto(f"{instructor.server}/formgrader/manage_assignments")
    expect(page.get_by_role("alert")).to_contain_text("Is it attempts? Mend course.toml")
    settings.write_text(SETTINGS)
    page.reload()
    expect(page.get_by_role("link", name=NORMS)).to_be_visible()


@pytest.mark.parametrize(
    ("path", "control", "where"),
    [
        ("manage_assignments", "td.edit a", "policy"),
        ("manage_assignments", "tfoot a", "policy"),
        ("manage_students", "tfoot a", "people"),
    ],
)
def test_dates_and_new_students_lead_to_the_course_page(
    hub, instructor, page, path, control, where
):
    page.goto(f"{instructor.server}/formgrader/{path}")
    page.locator(control).first.click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open the course page").click()
    expect(opened.value).to_have_url(f"{hub.service}/{where}")
    opened.value.close()


def test_a_due_date_is_never_taken_and_then_ignored(instructor):
    address = f"{instructor.server}/formgrader/api/assignment/{NORMS}"
    answer = instructor.request("PUT", address, json={"duedate_notimezone": "2100-01-01T12:00"})
    assert answer.status_code == 400 and "on the course page" in answer.json()["message"]


def test_totals_have_the_late_penalty(hub, instructor, page):
    assert hub.course.standing("s01", NORMS).total.score == 2.6
    for path in (f"manage_submissions/{NORMS}", "manage_students", "manage_students/s01"):
        page.goto(f"{instructor.server}/formgrader/{path}")
        expect(page.locator("td.score").filter(has_text=re.compile("^2.6 / "))).to_have_count(1)


def test_the_live_notebook_opens(instructor, page):
    open_submission(page, instructor)
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Submission #1").click()
    expect(opened.value.get_by_role("tab", name="norms.ipynb")).to_be_visible()
    opened.value.close()


def test_a_save_with_the_network_down_is_loud_and_can_be_repeated(hub, instructor, page, tmp_path):
    open_submission(page, instructor)
    page.context.set_offline(True)
    for field, value in [("", "1.5"), ("-comment", "Say why.")]:
        page.locator(f"#norms_explain{field}").fill(value)
        page.locator(f"#norms_explain{field}").blur()
    expect(page.get_by_role("alert")).to_contain_text("not saved. The hub did not answer.")
    page.screenshot(path=tmp_path / "offline.png")
    page.context.set_offline(False)
    page.get_by_role("button", name="Save again").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert hub.course.marks("s01", NORMS) == {"norms_explain": Mark(1.5, None, "Say why.")}
    assert {fact.who for fact in hub.course.history(kind="mark")} == {"instructor in Formgrader"}


def test_blocklab_runs_in_the_terminal(hub, instructor):
    name = instructor.request("POST", f"{instructor.server}/api/terminals").json()["name"]
    url = f"{instructor.server.replace('http', 'ws', 1)}/terminals/websocket/{name}"
    token = [f"Authorization: token {instructor.token}"]
    with closing(websocket.create_connection(url, PATIENCE, header=token)) as terminal:
        terminal.send(json.dumps(["stdin", f"blocklab excuse {NORMS} s02\r"]))
        (fact,) = wait_for(lambda: hub.course.facts("excused"), "the command")
    assert (fact.who, fact.student) == ("instructor", "s02")

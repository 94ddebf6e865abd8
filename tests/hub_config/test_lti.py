"""From a click in Open edX's own LTI platform to the score in its own table, in Chromium."""

import re
import sqlite3
import subprocess
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
import requests
from jupyterhub.utils import random_port
from playwright.sync_api import expect

from autograde.course import Mark, Student
from autograde.lti import members
from tests.browser_support import assert_accessible
from tests.course_support import call
from tests.hub_config.test_browser import browser, type_in  # noqa: F401  (a fixture)
from tests.hub_support import MARKUP, NORMS, PATIENCE, Hub, make_course, wait_for
from tests.install_support import PEERS, peer
from tests.lms_support import register
from tests.support import reference

pytestmark = pytest.mark.slow

DROPOUT = "02-dropout"


@pytest.fixture(scope="module")
def campus(browser, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("campus")
    course = make_course(folder / "course", 0)
    # s04 is on the roster under another address, and s05 is not on it.
    emails = {n: f"S{n:02}@example.edu" for n in (1, 2, 3)} | {4: "old@example.org"}
    course.add_students(Student(f"n{n}", MARKUP, f"{n:02}", email) for n, email in emails.items())
    hub, port = Hub(course), random_port()
    call(course, "lti", "setup", hub.url)
    lms = f"http://127.0.0.1:{port}"
    command = [
        peer("open-edx") / "python",
        PEERS / "open_edx.py",
        str(port),
        course.settings.lti.url,
    ]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):

        def registration():
            assert server.poll() is None, (folder / "log").read_text()
            with suppress(requests.ConnectionError):
                return requests.get(f"{lms}/registration").json()

        try:
            with hub:
                register(course, **wait_for(registration, "Open edX"))
                yield SimpleNamespace(hub=hub, course=course, lms=lms, folder=folder)
        finally:
            server.kill()


def scores(campus):
    query = """SELECT c.label, s.user_id, s.score_given, s.score_maximum, s.grading_progress
        FROM lti_consumer_ltiagsscore s
        JOIN lti_consumer_ltiagslineitem c ON c.id = s.line_item_id"""
    with closing(sqlite3.connect(campus.folder / "peer.db")) as db:
        return set(db.execute(query))


def visit(browser, campus, path):  # noqa: F811
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(PATIENCE * 1000)
    context.route(re.compile(r"^(?!http://127\.0\.0\.1:)https?:"), lambda route: route.abort())
    page = context.new_page()
    page.goto(f"{campus.lms}/{path}")
    return page


def click_through(page):
    with page.context.expect_page() as opened:
        page.frame_locator("iframe").get_by_role("button", name="Open in a new window").click()
    return opened.value


def test_from_a_click_in_the_lms_to_the_score_in_its_table(browser, campus):  # noqa: F811
    course, hub, folder = campus.course, campus.hub, campus.folder
    studio = visit(browser, campus, "studio/9")
    frame = studio.frame_locator("iframe")
    line = re.search(r'context_id = "(.+)"', frame.get_by_role("alert").inner_text())
    register(course, context_id=line[1])
    studio.reload()
    pick = frame.get_by_role("button", name=f"Add {NORMS}")
    expect(pick).to_be_visible()
    studio.screenshot(path=folder / "pick.png")
    pick.click()
    expect(frame.get_by_text("successfully saved")).to_be_visible()

    unit = visit(browser, campus, "unit/1")
    lab = click_through(unit)
    expect(lab.locator("#jp-main-statusbar")).to_contain_text("(ipykernel) | Idle")
    assert "/user/n1/" in lab.url and lab.url.endswith(f"/{NORMS}/norms.ipynb")
    type_in(lab, "class LayerNorm", reference("layer_norm"))
    lab.locator(".blocklab-submit:visible").first.click()
    wait_for(lambda: scores(campus), "the score")
    assert scores(campus) == {("Homework", "edx-1", 4, 14, "FullyGraded")}
    lab.close()
    wait_for(lambda: len(members.ties(course)) == 5, "the members")
    assert [s.id for s in course.students()] == ["n1", "n2", "n3", "n4", "s05@example.edu"]

    requests.get(f"{campus.lms}/programmatic").raise_for_status()

    # The next person at this computer is themselves, also to the course service.
    unit.goto(f"{campus.lms}/unit/9")
    page = click_through(unit)
    expect(page.get_by_role("link", name="Log out t01@example.edu")).to_be_visible()
    assert page.url == f"{hub.service}/class/{NORMS}"

    # A mark follows through a kill of the hub, and a new assignment gets a column.
    hub.process.kill()
    hub.process.wait()
    course.mark("n1", NORMS, "layer_norm", Mark(3))
    course.mark("n4", DROPOUT, next(iter(course.outline(DROPOUT).points)), Mark(1))
    hub.start()
    wait_for(lambda: ("Homework", "edx-1", 3, 14, "FullyGraded") in scores(campus), "the mark")

    page.goto(f"{hub.service}/class")
    page.get_by_role("link", name="People to match: 1").click()
    expect(page.get_by_role("row").filter(has_text=DROPOUT)).to_contain_text("has not named")
    page.screenshot(path=folder / "lms.png", full_page=True)
    assert_accessible(page)
    assert page.evaluate("window.injected") is None
    page.get_by_label("Id", exact=True).fill("N4")
    page.get_by_role("button", name="Match").click()
    expect(page.get_by_text("They get n4's work and grades.")).to_be_visible()
    page.get_by_role("button", name="Yes").click()
    outline = course.outline(DROPOUT)
    made = outline.title, "edx-4", 1, outline.max_score, "FullyGraded"
    wait_for(lambda: made in scores(campus), "the new column")
    wait_for(lambda: page.reload() and page.get_by_text("Sent: 2").count(), "the page")
    page.goto(f"{hub.service}/class")
    page.screenshot(path=folder / "course.png")


def test_a_replayed_launch_logs_nobody_in(campus):
    register(campus.course, context_id="course-v1:uni+blocks+term")
    student = requests.Session()
    start = re.search(r'src="([^"]+)"', student.get(f"{campus.lms}/unit/2").text)[1]
    form = student.get(start.replace("&amp;", "&")).text
    fields = dict(re.findall(r'<input name="(\w+)" value="([^"]+)"', form))
    launch = f"{campus.course.settings.lti.url}/launch"
    again = requests.Session()
    again.cookies.update(student.cookies)
    assert student.post(launch, fields, allow_redirects=False).status_code == 303
    assert "Log out n2" in student.get(f"{campus.hub.service}/grades").text
    closed = student.get(f"{campus.hub.service}/open/{DROPOUT}")
    assert closed.status_code == 404 and "no released assignment" in closed.text
    assert student.get(f"{campus.hub.service}/lms").status_code == 403

    replay = again.post(launch, fields)
    assert replay.status_code == 403 and "used already" in replay.text
    assert "/hub/login" in again.get(f"{campus.hub.service}/grades").url

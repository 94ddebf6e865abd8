"""Marking, rubrics, regrade requests and roles, in headless Chromium against the real hub."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from autograde.course import Mark, Student
from hub_config import roles
from tests.autograde.grading.test_plain import answered, as_files, write_source
from tests.autograde.stock.assignments import SQUARE
from tests.browser_support import assert_accessible, chromium, visitors
from tests.hub_support import MARKUP, NORMS, Hub, make_course, norms

pytestmark = pytest.mark.slow

KEY = "norms_explain"
TWINS = (
    "Dividing by $C-1$ passes, since at width 768 the factor $\\sqrt{\\frac{C}{C-1}}$ is **almost "
    "1**. A narrow token such as `(1, -1)` shows it.\n\n$$\\sigma^2 = \\frac{1}{C}\\sum_{i=1}^{C} "
    "(x_i - \\mu)^2$$\n\nAlso:\n\n- the gain may be unused\n- so load other values"
)
ANSWERS = {"s01": TWINS, "s02": TWINS, "s03": MARKUP, "s04": "The wrong axis.", "s05": ""}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    course = make_course(tmp_path_factory.mktemp("hub") / "course", len(ANSWERS))
    for name, text in ANSWERS.items():
        course.add_students(
            [Student(name, "Student", f"Surname{name}", section=f"S{name > 's02':d}")]
        )
        course.submit(name, NORMS, norms(norms_explain=text))
    with Hub(course) as hub:
        hub.drain()
        yield hub


@pytest.fixture(scope="module")
def log_in(hub):
    with chromium() as browser, visitors(browser, hub) as log_in:
        yield log_in


@pytest.fixture(scope="module")
def instructor(log_in):
    return log_in("instructor")


@pytest.fixture(scope="module")
def markers(hub, log_in):
    return [log_in(*roles.give(hub.course, name, "marker")) for name in ("ta1", "ta2")]


@pytest.fixture(autouse=True)
def unmarked(hub):
    for name in ANSWERS:
        hub.course.mark(name, NORMS, KEY, Mark())


@pytest.fixture
def look(tmp_path):
    """Checks a page with axe, and leaves its picture in the test's folder."""

    def look(page, name):
        page.wait_for_load_state()
        assert_accessible(page)
        page.screenshot(path=tmp_path / f"{name}.png", full_page=True)

    return look


def points(hub):
    return [own.exercises[KEY].score for own in hub.course.standings(NORMS)]


def open_answer(hub, page, student):
    page.goto(f"{hub.service}/marking/{NORMS}/{KEY}/{hub.course.attempts(student)[-1].id}")


def press(page, keys):
    """The last of them leaves the page."""
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def test_a_section_is_marked_with_the_keys_and_no_names(hub, markers, look):
    page = markers[0]
    page.goto(hub.url)
    page.get_by_label("Section").select_option("S0")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("0 of 2 marked")).to_be_visible()
    look(page, "questions")
    page.get_by_role("link", name=f"Mark {KEY}").click()
    expect(page.locator("#answer mfrac").first).to_be_visible()
    expect(page.get_by_role("region", name="Model answer")).to_contain_text("A narrow token")
    assert not re.search("s0[12]|Surname|BEGIN SOLUTION", page.content() + page.url)
    page.wait_for_load_state()
    page.keyboard.press("n")
    expect(page.get_by_role("alert")).to_contain_text("Not saved. Tick an item")
    page.keyboard.type("1233c3 is not a key in here")
    page.keyboard.press("Escape")
    page.keyboard.press("3")
    expect(page.locator("#total")).to_have_text("1.5")
    look(page, "answer")
    press(page, "n")
    expect(page.get_by_text("Every answer is marked.")).to_be_visible()
    look(page, "answers")
    assert points(hub) == [1.5, 1.5, None, None, 0]
    assert hub.course.marks("s02", NORMS)[KEY].comment == "3 is not a key in here"
    assert hub.course.history("s02", kind="mark")[-1].who == "ta1"

    page.goto(f"{hub.service}/marking/{NORMS}/{KEY}/1?names=shown")
    expect(page.get_by_role("heading", name="Surnames01")).to_be_visible()
    page.get_by_label("Mark all 2").uncheck()
    press(page, "4n")
    assert points(hub)[:2] == [2, 1.5]


def test_two_markers_get_different_answers_and_hear_of_each_other(hub, markers, look):
    first, second = markers
    for page in markers:
        page.goto(f"{hub.service}/marking/{NORMS}/{KEY}/next")
    assert first.url != second.url
    for page in markers:
        open_answer(hub, page, "s03")
    expect(second.get_by_text("ta1 opened this answer too")).to_be_visible()
    assert second.locator("#answer").inner_text() == MARKUP
    assert second.evaluate("window.injected") is None
    press(first, "0n")
    second.keyboard.type("12nn")
    expect(second.get_by_role("alert")).to_contain_text(
        "ta1 has marked this since you opened it: 0"
    )
    look(second, "conflict")
    assert points(hub)[2] == 0
    expect(second.locator("form[aria-busy]")).to_have_count(0)
    press(second, "n")
    assert points(hub)[2] == 1
    press(second, "b")
    expect(second.get_by_text("Marked by ta2")).to_be_visible()


def test_a_failed_save_says_so_and_keeps_what_was_typed(hub, markers):
    page = markers[0]
    open_answer(hub, page, "s04")
    page.keyboard.type("1cHalf of it.")
    page.context.set_offline(True)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("Not saved. The hub did not answer")
    page.context.set_offline(False)
    with page.expect_event("dialog") as leaving:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.get_by_role("link", name="Skip", exact=True).click(no_wait_after=True)
    assert leaving.value.type == "beforeunload" and points(hub)[3] is None
    press(page, ["Control+Enter"])
    assert hub.course.marks("s04", NORMS)[KEY] == Mark(0.5, None, "Half of it.")

    open_answer(hub, page, "s04")
    hub.course.submit("s04", NORMS, norms(norms_explain="The wrong axis; change one token."))
    hub.drain()
    page.keyboard.type("n")
    expect(page.get_by_role("alert")).to_contain_text("a newer attempt may have replaced it")
    page.once("dialog", lambda dialog: dialog.accept())
    open_answer(hub, page, "s04")
    expect(page.get_by_text("ta1 gave an earlier version 0.5")).to_be_visible()


def test_a_changed_rubric_asks_first_and_scores_again(hub, instructor, markers, look):
    page = markers[0]
    open_answer(hub, page, "s01")
    press(page, "14n")
    open_answer(hub, page, "s03")
    instructor.goto(f"{hub.service}/marking/{NORMS}/{KEY}/rubric")
    instructor.get_by_label("Points of item 1").fill("0,75")
    instructor.get_by_label("Text of item 5").fill(MARKUP)
    instructor.get_by_role("button", name="Save").click()
    expect(instructor.get_by_role("alert")).to_contain_text("Item 5 needs points")
    instructor.get_by_label("Points of item 5").fill("-0.5")
    instructor.get_by_role("button", name="Save").click()
    expect(instructor.get_by_role("alert")).to_contain_text("would move: 2 (2 up, 0 down)")
    look(instructor, "rubric")
    assert points(hub)[:2] == [1, 1]
    instructor.get_by_role("button", name="Save and score again").click()
    expect(instructor.get_by_role("status")).to_contain_text("Marks that moved: 2")
    assert points(hub)[:2] == [1.25, 1.25]
    page.keyboard.type("1n")
    expect(page.get_by_role("alert")).to_contain_text("The rubric has changed")
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.get_by_label(MARKUP)).to_be_visible()


def test_answers_go_out_and_marks_come_in(hub, instructor, look):
    instructor.goto(f"{hub.service}/marking")
    look(instructor, "questions")
    instructor.get_by_role("link", name=f"Spreadsheet of {NORMS}").click()
    instructor.get_by_label("With names").check()
    with instructor.expect_download() as download:
        instructor.get_by_role("button", name="Download").click()
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert {row["id"]: row["answer"] for row in rows}["s02"] == TWINS

    def upload(given):
        content = "\n".join(["ref,points", *(f"{row['ref']},{given}" for row in rows)]).encode()
        file = {"name": "marks.csv", "mimeType": "text/csv", "buffer": content}
        instructor.get_by_label("CSV or .xlsx").set_input_files(file)
        instructor.get_by_role("button", name="Take the marks").click()

    upload(20)
    expect(instructor.get_by_role("alert")).to_contain_text("Line 2: A mark for")
    look(instructor, "spreadsheet")
    upload(2)
    expect(instructor.get_by_role("status")).to_contain_text("Marks taken: 4.")
    assert points(hub) == [2, 2, 2, 2, 0]


def test_a_student_asks_for_a_regrade_and_reads_the_reply(hub, log_in, markers, look):
    hub.course.mark("s02", NORMS, KEY, Mark(1))
    student, marker = log_in("s02", path="grades"), markers[1]
    student.get_by_role("link", name="Regrade requests").click()
    student.get_by_label("Exercise").select_option(label=f"{KEY}: 1 / 2")
    student.get_by_label("What was overlooked?").fill(f"I named two mistakes. {MARKUP}")
    student.get_by_role("button", name="Ask for a regrade").click()
    expect(student.get_by_text("waiting", exact=True)).to_be_visible()

    marker.goto(f"{hub.service}/marking")
    marker.get_by_role("link", name="Regrade requests").click()
    expect(marker.get_by_text(MARKUP)).to_be_visible()
    marker.get_by_label("Reply").fill("So you did.")
    marker.get_by_label("New points").fill("15")
    marker.get_by_role("button", name="Send the reply").click()
    expect(marker.get_by_role("alert")).to_contain_text("between 0 and 2")
    look(marker, "queue")
    marker.get_by_label("New points").fill("1.5")
    marker.get_by_role("button", name="Send the reply").click()
    expect(marker.get_by_text("No request is waiting.")).to_be_visible()
    assert_accessible(marker)
    student.reload()
    expect(student.get_by_text("So you did.")).to_be_visible()
    expect(student.get_by_text("The points went from 1 to 1.5.")).to_be_visible()
    look(student, "requests")


def test_a_role_is_given_and_taken_on_its_page(hub, log_in, instructor, look):
    def give(name):
        instructor.get_by_label("Login").fill(name)
        instructor.get_by_role("button", name="Give").click()

    instructor.goto(f"{hub.service}/roles")
    give("Instructor")
    expect(instructor.get_by_role("alert")).to_contain_text("cannot change your own role")
    give("ta3")
    page = log_in("ta3", instructor.get_by_role("status").inner_text().split()[-1])
    open_answer(hub, page, "s03")
    instructor.get_by_role("button", name="Take away the role of ta3").click()
    expect(instructor.get_by_role("alert")).to_contain_text("Take away the role of ta3?")
    look(instructor, "roles")
    assert hub.course.roles()["ta3"] == "marker"
    instructor.get_by_role("button", name="Yes").click()
    expect(instructor.get_by_role("status")).to_contain_text("ta3 has no role now.")
    page.keyboard.type("1n")
    expect(page.get_by_role("alert")).to_contain_text("Not saved. Only markers and instructors")
    assert points(hub)[2] is None


def test_a_plain_assignments_answer_and_task_are_marked_with_no_rubric(hub, markers):
    course, page = hub.course, markers[1]
    write_source(course.root)
    course.sync_assignment("ps1")
    one = answered(course, "one", square=SQUARE, why="A product.")
    course.add_attempt("s01", "ps1", as_files(one=one, two=answered(course, "two")))
    hub.drain()
    for key, shown, given in (("one/why", "A product.", "3"), ("one/style", "x * x", "1")):
        page.goto(f"{hub.service}/marking")
        with page.expect_navigation():
            page.get_by_role("link", name=f"Mark {key} of ps1").click()
        expect(page.locator("#answer")).to_contain_text(shown)
        press(page, ["a", given, "Enter"])
    assert course.marks("s01", "ps1") == {"one/why": Mark(3), "one/style": Mark(1)}

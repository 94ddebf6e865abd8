"""A term's chores for a generated class of 400, in headless Chromium against the real hub."""

import csv
import io
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from autograde.course import Accommodation, Mark, Student
from autograde.lms import Person
from hub_config.accounts import Accounts
from tests.browser_support import assert_accessible, chromium, visitors
from tests.class_support import HANDED_IN, add_class, add_work
from tests.course_support import drop
from tests.hub_support import MARKUP, NORMS, Hub, make_course, norms
from tests.support import reference

pytestmark = pytest.mark.slow

ATTENTION = "04-attention"
RIGHT = norms(layer_norm=reference("layer_norm"))
TOO_WIDE = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.ariaLabel)"
SETTINGS = f"""# Agreed with the department.
timezone = "Europe/Paris"

[policy]
late_penalty = 10   # percent a day
grace_days = 2

[assignments.{ATTENTION}]
due = 2020-03-01 17:00:00

[assignments.{NORMS}]
due = 2100-01-31 17:00:00  # a Sunday
attempts = 2
"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    course = make_course(tmp_path_factory.mktemp("hub") / "course", 12, SETTINGS)
    names = add_class(course, 388)
    for assignment in set(course.assignments()) - {NORMS}:
        add_work(course, assignment, names if assignment == ATTENTION else names[:3])
    course.add_students([Student("s01", MARKUP, "01")])
    with Hub(course) as hub:
        yield hub


@pytest.fixture(scope="module")
def log_in(hub):
    with chromium() as browser, visitors(browser, hub) as log_in:
        yield log_in


@pytest.fixture(scope="module")
def page(log_in):
    return log_in("instructor")


@pytest.fixture(autouse=True)
def settings(hub):
    (path := hub.course.root / "course.toml").write_text(SETTINGS)
    return path


@pytest.fixture
def look(tmp_path):
    """Checks a page with axe and at 1280 px, and leaves its picture in the test's folder."""

    def look(page, name):
        page.screenshot(path=tmp_path / f"{name}.png", full_page=True)
        assert_accessible(page)
        assert page.locator(".scroll").evaluate_all(TOO_WIDE) == []
        assert not page.evaluate("window.injected")

    return look


def press(page, *buttons):
    """One after another, each on the page that the last one led to."""
    for name in buttons:
        with page.expect_navigation():
            page.get_by_role("button", name=name, exact=True).click()


def says(page, text, role="status"):
    expect(page.locator(f".answer[role={role}]")).to_contain_text(text)


def download(page, link):
    with page.expect_download() as found:
        page.get_by_role("link", name=link).first.click()
    return found.value.suggested_filename, found.value.path().read_bytes()


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def upload(field, name, content):
    field.set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def open_card(page, hub, student, assignment=NORMS):
    page.goto(f"{hub.service}/students/{student}")
    card = page.get_by_role("region", name=assignment, exact=True)
    card.get_by_text("Change terms, marks or files").click()
    return card


def test_the_class_at_a_glance_and_by_section(hub, page, look):
    page.goto(f"{hub.service}/class")
    look(page, "course")
    page.get_by_label("Section").select_option("Evening")
    press(page, "Show")
    evening = {student.id for student in hub.course.section("Evening")}
    assert {row["id"] for row in rows(download(page, "Download CSV")[1])} == evening
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#students tbody tr")).to_have_count(len(evening) - 100)

    page.get_by_role("link", name=ATTENTION).click()
    expect(page.get_by_text("129 of 129 in Evening graded")).to_be_visible()
    scores = [s for s in hub.course.scores(ATTENTION) if s.student in evening]
    tenths = Counter(min(9, int(s.score * 10 / s.max_score + 1e-9)) for s in scores)
    assert page.locator(".card .bars b").all_inner_texts() == [
        str(tenths[n] or "") for n in range(10)
    ]
    mistakes = page.get_by_role("region", name="Common mistakes")
    counts = [*map(int, mistakes.locator("td.n").all_inner_texts())]
    made = [len(evening & set(m.students)) for m in hub.course.mistakes(ATTENTION)]
    assert counts == sorted(filter(None, made), reverse=True)
    look(page, "assignment")
    for assignment in (name for name in hub.course.assignments() if name > ATTENTION):
        page.goto(f"{hub.service}/class/{assignment}?find=g00")
        assert page.locator(".scroll").evaluate_all(TOO_WIDE) == [], assignment


def test_a_roster_gives_logins_and_a_person_comes_and_goes(hub, page, look):
    page.goto(f"{hub.service}/people")
    upload(page.get_by_label("Roster"), "bad.csv", b"id,name\nno good!,X\n")
    press(page, "Import")
    says(page, "bad.csv, line 2", "alert")
    roster = "id;name;section\nZoë7;Zoë Müller;Evening\nS02;Student 02;\n".encode("utf-16")
    upload(page.get_by_label("Roster"), "class.csv", roster)
    press(page, "Import")
    expect(page.get_by_text("New to the class, 1: Zoë7 Zoë Müller.")).to_be_visible()
    look(page, "question")
    assert len(hub.course.students()) == 400
    press(page, "Import")
    says(page, "Students added: 1")
    name, sheet = download(page, "logins-")
    (login,) = rows(sheet)
    assert hub.log_in("Zoë7", login["password"]).page("grades").ok
    assert {fact.who for fact in hub.course.history("Zoë7")} == {"instructor"}
    press(page, f"Delete {name}", "Delete")
    assert not (hub.course.root / "hub" / name).exists()

    for label, text in [("Id, which", "S03"), ("First name", MARKUP), ("Their section", "Monday")]:
        page.get_by_label(label).fill(text)
    press(page, "Add")
    says(page, "That is s03, who is in the class already", "alert")
    expect(page.get_by_label("First name")).to_have_value(MARKUP)
    look(page, "people")
    page.get_by_label("Id, which").fill("late1")
    press(page, "Add")
    assert hub.course.student("late1") == Student("late1", MARKUP, section="Monday")
    assert "no longer in this course" not in (late := hub.log_in("late1")).page("grades").text

    page.goto(f"{hub.service}/students/LATE1")
    press(page, "Drop late1", "Go back")
    assert hub.course.roll().dropped == []
    press(page, "Drop late1", "Drop")
    assert "no longer in this course" in late.page("grades").text
    page.get_by_role("link", name="People").click()
    page.get_by_role("link", name="late1").click()
    press(page, "Bring back late1")
    assert hub.course.roll().dropped == []


def test_dates_are_written_back_and_nobodys_edit_is_lost(hub, page, look, settings):
    page.goto(f"{hub.service}/policy")
    page.get_by_label("Opens, 02-dropout").fill("2100-02-01T00:00")
    page.get_by_label("Due, 02-dropout").fill("2100-01-14T23:59")
    page.get_by_label(f"Due, {NORMS}").fill("2100-02-01T17:00")
    press(page, "Save")
    says(page, "due is before opens", "alert")
    assert settings.read_text() == SETTINGS
    look(page, "policy")

    by_hand = SETTINGS.replace("attempts = 2", "attempts = 5").replace("01-31 17", "01-30 12")
    settings.write_text(by_hand)
    page.get_by_label("Due, 02-dropout").fill("2100-02-14T23:59")
    press(page, "Save")
    says(page, f"someone has set assignments.{NORMS}.due to 2100-01-30 12:00", "alert")
    press(page, "Save")
    says(page, "Saved 3 settings")
    added = "\n[assignments.02-dropout]\nopens = 2100-02-01\ndue = 2100-02-14\n"
    assert settings.read_text() == by_hand.replace("01-30 12", "02-01T17") + added

    page.get_by_role("link", name=f"Its own rules: {ATTENTION}").click()
    page.get_by_label("Closes, Evening").fill("2020-03-01T18:00")
    look(page, "own-policy")
    before = hub.course.scores(ATTENTION)
    press(page, "Save")
    title = page.get_by_role("heading").inner_text()
    press(page, "Go back", "Save", "Save")
    moved = sum(
        a.score != b.score for a, b in zip(before, hub.course.scores(ATTENTION), strict=True)
    )
    assert moved and title == f"Save, and change {moved} scores?"

    settings.write_text(SETTINGS + "atempts = 3")
    page.get_by_label("Weight").fill("5")
    press(page, "Save")
    says(page, "Is it attempts?", "alert")
    expect(page.get_by_label("Weight")).to_have_value("5")


def test_one_students_terms_as_they_see_them(hub, page, log_in, look, settings):
    settings.write_text(
        SETTINGS + "closes = 2100-02-02\n[assignments.03-masks]\nopens = 2100-03-01"
    )
    card = open_card(page, hub, "s01")
    card.get_by_label("New deadline").fill("2100-01-01T12:00")
    press(page, f"Extend {NORMS}")
    says(page, "before the class's own deadline", "alert")
    expect(card.get_by_label("New deadline")).to_have_value("2100-01-01T12:00")
    expect(card.get_by_label("New deadline")).to_be_in_viewport()
    look(page, "student")
    card.get_by_label("New deadline").fill("2100-02-05T17:00")
    press(page, f"Extend {NORMS}", f"Grant attempts at {NORMS}")
    says(page, "s01 has 3 attempts left")

    card.get_by_label("Points for norms_explain").fill("3")
    card.get_by_label("Comment on norms_explain").fill("Oral exam.\nWell done.")
    press(page, f"Save marks in {NORMS}")
    says(page, "between 0 and 2", "alert")
    hub.course.by("ta").mark("s01", NORMS, "rms_norm", Mark(4))
    hub.course.by("ta").mark("s01", NORMS, "norms_explain", Mark(1))
    card.get_by_label("Points for norms_explain").fill("2")
    press(page, f"Save marks in {NORMS}")
    says(page, "norms_explain was marked 1", "alert")
    press(page, f"Save marks in {NORMS}")
    says(page, "s01 has 6 of 14")
    assert hub.course.marks("s01", NORMS)["norms_explain"] == Mark(
        2, None, "Oral exam.\nWell done."
    )

    open_card(page, hub, "s01", ATTENTION)
    press(page, f"Excuse {ATTENTION}", "Excuse")
    page.get_by_text("Change name, section").click()
    page.get_by_label("Section", exact=True).fill("Evening")
    press(page, "Save details")
    page.get_by_label("Extra attempts, each").fill("1")
    press(page, "Save accommodation")
    assert hub.course.student("s01").section == "Evening"
    assert hub.course.accommodation("s01") == Accommodation(attempts=1)
    history = page.get_by_role("region", name="Changes").get_by_role("row")
    expect(history.filter(has_text="Oral exam")).to_contain_text(
        re.compile("instructor.*mark norms_explain.*points 1.*points 2", re.S)
    )
    page.goto(f"{hub.service}/history")
    look(page, "history")

    student = log_in("s01", path="grades")
    text = " ".join(student.locator("main").inner_text().split())
    for fact in ("42.86%", "left 2 of 2", "Due 2100-02-05 17:00", "Closes 2100-02-07 23:59"):
        assert fact in text
    assert "Attempts left 4" in text and "Oral exam" in text and "03-masks opens 2100-03-01" in text
    assert "02-dropout" not in text
    look(student, "grades")
    settings.write_text(SETTINGS + 'feedback = "after_deadline"')
    student.reload()
    expect(student.locator("main")).to_contain_text("Nothing yet")
    expect(student.locator("main")).not_to_contain_text(re.compile("42.86|/ 14|Oral exam"))


def test_a_second_click_does_nothing_twice(hub):
    instructor, address = hub.log_in("instructor"), f"{hub.service}/students/s02"
    form = {"_xsrf": instructor.xsrf(address), "action": "grant", "assignment": NORMS, "more": 1}
    with ThreadPoolExecutor(2) as pool:
        clicks = pool.map(instructor.browser.post, [address] * 2, [form | {"once": "a"}] * 2)
    assert all(answer.ok for answer in clicks)
    assert hub.course.terms("s02", NORMS).attempts_left == 3
    instructor.browser.post(address, form | {"once": "of the next page"})
    assert hub.course.terms("s02", NORMS).attempts_left == 4


def test_a_cut_off_file_is_mended_and_keeps_its_time(hub, page, look):
    whole = RIGHT["norms.ipynb"]
    hub.log_in("s04").submit({"norms.ipynb": whole[:200], "notes.txt": b"mine"})
    (cut,) = hub.course.attempts("s04")
    page.goto(f"{hub.service}/class")
    name, packed = download(page, f"Download attempt 1 of s04 at {NORMS}")
    assert name.endswith(".zip")
    page.get_by_role("link", name=f"Replace attempt 1 of s04 at {NORMS}").click()
    field = page.locator(f"#replace-{NORMS}").get_by_label("with a mended file")
    upload(field, name, packed)
    press(page, f"Replace a file in {NORMS}", "Replace")
    says(page, "Nothing changed")
    upload(field, "s04 (mended).ipynb", whole)
    press(page, f"Replace a file in {NORMS}")
    page.get_by_role("button", name="Replace").dblclick()
    says(page, "Attempt 2 replaces attempt 1")
    hub.drain()
    _, mended = hub.course.attempts("s04")
    assert (mended.time, mended.score, hub.course.needs_attention()) == (cut.time, 4, [])
    assert hub.course.files(mended) == RIGHT | {"notes.txt": b"mine"}
    assert hub.course.terms("s04", NORMS).attempts_left == 2

    upload(page.locator(f"#hand_in-{NORMS}").get_by_label("A new attempt"), "by mail.ipynb", whole)
    press(page, f"Hand in {NORMS}", "Hand in")
    says(page, "Attempt 3 of s04")
    page.get_by_role("link", name=f"Feedback on attempt 2 of {NORMS}").click()
    look(page, "feedback")
    page.get_by_role("link", name="Back to s04").click()
    expect(page).to_have_url(f"{hub.service}/students/s04")


def test_a_login_in_another_case_is_the_same_student(hub):
    Accounts(hub.course.root).add([Person("ab12")])
    hub.course.add_students([Student("AB12")])
    student = hub.log_in("ab12")
    student.submit(norms())
    hub.drain()
    (attempt,) = hub.course.attempts("AB12")
    assert "Back to my grades" in student.page(f"attempts/{attempt.id}").text


def test_what_is_kept_but_does_not_count_is_settled(hub, page, look):
    course = hub.course
    course.submit("s05", NORMS, norms())
    hub.drain()
    course.mark("s05", NORMS, "layer_norm", Mark(1, None, "For the idea."))
    course.submit("s05", NORMS, RIGHT)
    for name in ("s0b", "new1", "trial"):
        drop(course, name, norms(), f"{HANDED_IN:%F %T}")
    (stray := course.root / "submitted" / "s07" / "my norms.ipynb").parent.mkdir()
    stray.write_bytes(RIGHT["norms.ipynb"])
    (course.root / "submitted" / "list.txt").write_text("keep me")
    page.goto(f"{hub.service}/attention")
    press(page, "Grade new folders in submitted/")
    says(page, "Found 3 new attempts")
    hub.drain()
    page.goto(f"{hub.service}/class?find=s0")
    page.get_by_role("link", name="Not on the roster: 3").click()
    look(page, "attention")

    press(page, "Add to the class new1", "Drop trial", "Drop")
    page.get_by_label("Is really").fill("S06")
    press(page, "Merge s0b", "Merge")
    assert [attempt.time for attempt in course.attempts("s06")] == [HANDED_IN]
    press(page, "Set aside submitted/list.txt", "Set aside")
    assert [p.read_text() for p in course.root.glob("replaced/**/list.txt")] == ["keep me"]
    page.get_by_label("Assignment").select_option(NORMS)
    press(page, "Hand in submitted/s07/my norms.ipynb", "Hand in")
    press(page, f"Use the grader's for s05 in {NORMS} layer_norm")
    assert course.marks("s05", NORMS) == {"layer_norm": Mark(comment="For the idea.")}
    expect(page.get_by_text("There is nothing to settle.")).to_be_visible()
    hub.drain()
    page.goto(f"{hub.service}/class?find=s0")
    grades = {row["id"]: row[NORMS] for row in rows(download(page, "Download CSV")[1])}
    assert [grades.get(s) for s in ("s05", "s07", "new1", "trial")] == ["4", "4", "0", None]


def test_a_bad_key_is_found_and_a_dry_run_comes_before_the_regrade(hub, page, look):
    course = hub.course
    for name, reply in [("s08", '"d"'), ("s09", "'D'"), ("s10", repr(MARKUP))]:
        course.submit(name, NORMS, norms(norms_questions=f"q3 = {reply}"))
    hub.drain()
    page.goto(f"{hub.service}/class/{NORMS}?find=s0")
    first = page.get_by_role("row").filter(has_text="check the key")
    expect(first.locator(".reply")).to_have_text(["d × 2", re.compile("<img.* × 1")])
    handed_in = sum(own.counted is not None for own in course.standings(NORMS))
    expect(first.locator("td.n")).to_have_text(["0", str(handed_in - 3)])
    look(page, "replies")

    shipped = course.materials.keys_file("norms").read_text()
    (keys := course.root / "suite" / "norms" / "keys.toml").parent.mkdir(parents=True)
    keys.write_text(shipped.replace('answer = "c"', 'answer = "d"'))
    page.reload()
    page.get_by_role("link", name="See whose would move").click()
    before = course.history()
    press(page, f"Dry run of {NORMS}")
    expect(page.get_by_role("heading", name="2 scores would move")).to_be_visible()
    expect(page.get_by_role("row")).to_contain_text(["Student", "s08", "s09"])
    assert course.history() == before
    look(page, "dry-run")
    press(page, f"Regrade {NORMS}", "Regrade")
    hub.drain()
    assert [course.standing(name, NORMS).total.score for name in ("s08", "s10")] == [1, 0]
    assert course.graded_by_older_tests(NORMS) == []


def test_the_assignment_list_follows_an_extension(hub, settings):
    settings.write_text(SETTINGS.replace("2100-01-31 17:00:00", f"{datetime.now(UTC):%F}T00:00:00"))
    student = hub.log_in("s11")
    student.start_server()
    student.in_list("fetch")
    assert re.search(r"\d days? late", str(student.in_list("submit")))
    hub.course.extend("s11", NORMS, datetime(2100, 1, 1))
    listed = str(student.in_list("fetch_feedback"))
    assert "attempt 1" in listed and " late" not in listed

"""Sitting an exam on a real hub, in a browser."""

import json
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from autograde.course import Accommodation, Kind, proctoring
from hub_config import desks
from tests.browser_support import assert_accessible, chromium, look_at, visitors
from tests.course_support import blocklab, call
from tests.exam_support import EXAM, LESSON, PAPER, answers_in, course_with_exam, edit_blueprint
from tests.hub_support import MARKUP, Hub, alive, wait_for

pytestmark = pytest.mark.slow

TAKE_HOME = "take-home"
SETTINGS = f"[assignments.{EXAM}]\nminutes = 60\n[assignments.{TAKE_HOME}]\nminutes = 60\n"
REACHES = """
import socket
with socket.socket() as probe:
    print(probe.connect_ex(("127.0.0.1", {})) == 0)
"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    course = course_with_exam(tmp_path_factory.mktemp("hub") / "course", 7)
    blocklab(course.root, "exam", "new", TAKE_HOME, "--from", LESSON)
    edit_blueprint(course, "closed_book = true", "closed_book = false", TAKE_HOME)
    edit_blueprint(course, f'title = "{TAKE_HOME}"', f"title = '{MARKUP}'", TAKE_HOME)
    blocklab(course.root, "build", TAKE_HOME)
    (course.root / "course.toml").write_text(SETTINGS)
    course.release(LESSON)
    with Hub(course) as hub:
        yield hub


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def log_in(browser, hub):
    with visitors(browser, hub) as log_in:
        yield log_in


@pytest.fixture(autouse=True)
def as_at_first(hub):
    yield
    for exam in (EXAM, TAKE_HOME):
        proctoring.set_code(hub.course, exam, None)
        proctoring.publish(hub.course, exam, False)
        proctoring.set_open(hub.course, exam, False)


def wind_on(course, student, exam, seconds_left):
    """As if they had started earlier."""
    own = proctoring.sitting(course, student, exam)
    began = own.began - (own.ends - datetime.now(UTC)) + timedelta(seconds=seconds_left)
    with course.change() as change:
        change.put(Kind.STARTED, own.start._replace(at=began.isoformat())._asdict(), student, exam)


def on_the_desk(course, student, exam=EXAM):
    path = desks.desk_of(course, proctoring.sitting(course, student, exam)) / f"{exam}.ipynb"
    try:
        return answers_in(path.read_bytes())
    except ValueError:  # it is being saved
        return {}


def sheet_in(page):
    return page.locator(".jp-CodeCell .cm-content", has_text="q1 =")


def type_in(page, text):
    sheet_in(page).click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(text)


def press(person, action, exam=EXAM, **fields):
    page = f"{person.hub.service}/exams/{exam}"
    person.browser.get(page)
    xsrf = person.browser.cookies.get("_xsrf", path="/services/course/")
    form = {"_xsrf": xsrf, "action": action, **fields}
    return person.browser.post(page, form, allow_redirects=False)


def sit(person, exam=EXAM):
    """Press Start, follow it to the paper, and wait for its server."""
    assert press(person, "start", exam).status_code == 303
    person.browser.get(f"{person.hub.url}/hub/exam")
    person.start_server()
    vars(person).pop("kernel", None)


def handed_in(hub, student, exam=EXAM, count=1):
    wait_for(lambda: len(hub.course.attempts(student, exam)) >= count, "the paper to be handed in")
    hub.drain()
    attempts = hub.course.attempts(student, exam)
    assert len(attempts) == count
    return attempts[-1]


def test_a_whole_sitting_with_a_lost_connection_and_a_kill_9(hub, log_in):
    course = hub.course
    course.accommodate("s01", Accommodation(exam_time=1.5))
    solved = answers_in(course.paper("s01", EXAM, solved=True)[PAPER])
    replies = solved["exam_questions"]
    proctor = log_in("instructor")
    proctor.get_by_role("link", name=f"Sitting of {EXAM}").click()
    proctor.get_by_label("New code").fill("Blue 42")
    proctor.get_by_role("button", name="Set the code").click()
    proctor.get_by_role("button", name=f"Open {EXAM}").click()
    expect(proctor.get_by_role("status")).to_have_text(f"Students can start {EXAM}.")

    page = log_in("s01")  # which lands on the exam
    expect(page.get_by_text("90 minutes")).to_be_visible()
    assert_accessible(page)
    look_at(page, "start")
    page.get_by_label("The proctor's code").fill("Red 42")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("Your clock has not started")
    assert not proctoring.sitting(course, "s01", EXAM)
    page.get_by_label("The proctor's code").fill("blue42")
    page.get_by_role("button", name="Start").dblclick()
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"1:2\d:\d\d left"))
    ends = proctoring.sitting(course, "s01", EXAM).ends

    type_in(page, "q1 = 1  # saved with no key pressed")
    wait_for(lambda: "no key pressed" in str(on_the_desk(course, "s01")), "the autosave")
    look_at(page, "paper")
    type_in(page, "q1 = 2  # just before a reload")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    wait_for(lambda: "before a reload" in str(on_the_desk(course, "s01")), "the draft")

    def lose_the_answer(route):
        if route.request.method == "PUT":
            route.fetch()
            page.context.set_offline(True)
            return route.abort()
        route.fallback()

    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    page.route(f"**/contents/{PAPER}*", lose_the_answer)
    type_in(page, "q1 = 3  # as the connection goes")
    expect(page.get_by_text("No connection. Your edits are kept")).to_be_visible()
    page.unroute(f"**/contents/{PAPER}*")
    type_in(page, "q1 = 3  # with no connection")
    page.context.set_offline(False)
    wait_for(lambda: "no connection" in str(on_the_desk(course, "s01")), "the connection")

    family = hub.family()
    hub.process.kill()
    wait_for(lambda: not any(map(alive, family)), "all to end with the hub")
    type_in(page, replies)
    hub.start()
    # The page finds its own way back, once the browser gets its turn.
    expect(page.get_by_text("Your latest edits were kept")).to_be_visible()
    wait_for(lambda: on_the_desk(course, "s01").get("exam_questions") == replies, "the draft")
    assert proctoring.sitting(course, "s01", EXAM).ends == ends

    row = proctor.get_by_role("row", name="s01")
    expect(row).to_contain_text(re.compile(r"sitting.*min ago", re.DOTALL))
    assert_accessible(proctor)
    look_at(proctor, "proctor")
    row.get_by_label("Minutes for s01").fill("60")
    row.get_by_role("button", name="Add time for s01").dblclick()
    expect(page.get_by_role("timer")).to_have_text(re.compile(r"2:[12]\d:\d\d left"))
    assert proctoring.sitting(course, "s01", EXAM).ends == ends + timedelta(hours=1)
    proctor.get_by_role("button", name="Take back the last").click()
    expect(proctor.get_by_role("status")).to_contain_text("Took back")
    assert proctoring.sitting(course, "s01", EXAM).ends == ends

    type_in(page, f"{replies}\n# typed last")
    wind_on(course, "s01", EXAM, seconds_left=12)
    expect(page.get_by_text("Your paper is handed in. Time was up")).to_be_visible()
    look_at(page, "handed-in")
    attempt = handed_in(hub, "s01")
    assert answers_in(course.files(attempt)[PAPER])["exam_questions"].endswith("# typed last")
    sheet = course.outline(EXAM).points["exam_questions"]
    assert course.scores(EXAM, "s01")[0].score == sheet

    page.get_by_role("link", name="My grades").click()
    card = page.get_by_role("region", name=EXAM)
    expect(card).to_contain_text("Results come when your instructor publishes them")
    expect(card.get_by_role("link")).to_have_count(0)
    expect(card.locator(".score")).to_have_count(0)
    expect(proctor.get_by_role("row", name="s01")).to_contain_text("time up")  # by itself
    proctor.get_by_role("button", name="Publish the results").click()
    proctor.get_by_role("button", name="Publish", exact=True).click()
    expect(proctor.get_by_role("status")).to_contain_text("Students can see")
    page.reload()
    expect(card.locator(".score")).to_contain_text(f"{sheet:g} /")


def test_finish_saves_what_was_just_typed_and_added_time_reopens_the_paper(hub, log_in):
    call(hub.course, "exam", "open", EXAM)
    page = log_in("s02")
    page.get_by_role("button", name="Start").click()
    type_in(page, "q1 = 1  # first")
    page.get_by_role("button", name="Finish").click()
    page.get_by_role("dialog").get_by_role("button", name="Finish").click()
    expect(page.get_by_text("Your paper is handed in. You finished")).to_be_visible()
    assert b"# first" in hub.course.files(handed_in(hub, "s02"))[PAPER]

    assert "can go on: s02" in call(hub.course, "exam", "add-time", EXAM, "5", "s02")[-1]
    page.reload()
    assert_accessible(page)
    page.get_by_role("link", name="Go to my paper").click()
    expect(page.get_by_role("timer")).to_have_text(
        re.compile(r"1:0[0-4]:\d\d left")
    )  # and the rest
    expect(sheet_in(page)).to_contain_text("# first")
    type_in(page, "q1 = 2  # second")
    proctoring.finish(hub.course, "s02", EXAM)  # as from the exam's page, in another tab
    attempt = handed_in(hub, "s02", count=2)
    assert b"# second" in hub.course.files(attempt)[PAPER]
    assert hub.course.scores(EXAM, "s02")[0].attempt_id == attempt.id
    expect(page.get_by_text("Your paper is handed in")).to_be_visible()


def test_a_homework_tab_that_was_left_open_points_to_the_exam(hub, log_in):
    homework = log_in("s07")
    expect(homework.get_by_text("Released assignments")).to_be_visible()
    call(hub.course, "exam", "open", EXAM)
    page = homework.context.new_page()
    page.goto(f"{hub.service}/exams/{EXAM}")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("timer")).to_be_visible()
    notice = homework.get_by_text("Your exam is in another tab")
    expect(notice).to_be_visible()
    look_at(homework, "homework-tab")
    proctoring.finish(hub.course, "s07", EXAM)
    handed_in(hub, "s07")
    homework.get_by_role("button", name="My exam is over").click()
    expect(notice).to_be_hidden()


def test_a_closed_book_hides_the_home_the_network_and_the_course_until_the_end(hub):
    student = hub.log_in("s03")
    student.start_server()
    student.run("open('notes.txt', 'w').write('mine')")
    assert student.run(REACHES.format(hub.port)) == "True"
    call(hub.course, "exam", "open", EXAM)
    sit(student)
    found = student.run("import glob; print(*glob.glob('/home/**/*.txt', recursive=True))")
    assert "readings.txt" in found and "notes.txt" not in found
    assert student.run(REACHES.format(hub.port)) == "False"
    for path in ("assignments", f"assignments/{LESSON}", "attempts"):
        assert "closed book" in student.api("GET", path).json()["message"]
    for path in ("grades", "laptop.zip", "attempts/1/files"):
        assert student.page(path).url.endswith(f"/exams/{EXAM}")
    assert student.page(f"exams/{EXAM}/blank").content == hub.course.paper("s03", EXAM)[PAPER]
    assert press(student, "start", TAKE_HOME).status_code != 303

    student.run(f"import os; os.symlink('{hub.course.root}/seed', 'seed.py'); os.mkfifo('pipe')")
    student.run("os.mkdir('kept'); open('kept/a.py', 'w').write('a'); os.chmod('kept', 0)")
    student.run("for _ in range(1200): os.mkdir('d'); os.chdir('d')")
    wind_on(hub.course, "s03", EXAM, seconds_left=0)
    attempt, ended = handed_in(hub, "s03"), proctoring.sitting(hub.course, "s03", EXAM)
    assert hub.course.files(attempt).keys() == {"kept/a.py", *hub.course.paper("s03", EXAM)} - {
        name for name in hub.course.paper("s03", EXAM) if name.startswith(".")
    }
    assert attempt.score == 0
    subprocess.run(["rm", "-r", desks.desk_of(hub.course, ended) / "d"], check=True)
    assert student.page(f"exams/{EXAM}/blank").status_code == 404
    assert student.page(f"attempts/{attempt.id}").status_code == 403
    assert student.page(f"attempts/{attempt.id}/files").status_code == 403
    assert student.api("GET", f"assignments/{EXAM}/feedback").json() == {"pages": []}
    assert "feedback" not in student.api("GET", f"assignments/{EXAM}/attempts/1").json()
    assert student.submit(hub.course.paper("s03", EXAM, solved=True), EXAM).status_code == 404
    press(student, "start")
    assert proctoring.current(hub.course, "s03") is None

    student.start_server()
    del student.kernel
    assert student.run("import os; print(sorted(n for n in os.listdir() if n[0] != '.'))") == str(
        ["notes.txt"]
    )


def test_an_open_book_shows_the_home_and_cannot_change_it(hub):
    student = hub.log_in("s04")
    student.start_server()
    student.run("open('notes.txt', 'w').write('mine')")
    call(hub.course, "exam", "open", TAKE_HOME)
    assert MARKUP not in student.page(f"exams/{TAKE_HOME}").text + student.page("grades").text
    sit(student, TAKE_HOME)
    notes = student.request("GET", f"{student.server}/api/contents/my-files/notes.txt").json()
    assert (notes["content"], notes["writable"]) == ("mine", False)
    assert student.api("GET", f"assignments/{LESSON}").ok
    assert student.api("POST", f"exams/{TAKE_HOME}/finish").json()["seconds_left"] == 0
    files = hub.course.files(handed_in(hub, "s04", TAKE_HOME))
    assert f"{TAKE_HOME}.ipynb" in files and not any("notes" in name for name in files)


def test_time_that_ran_out_while_the_hub_was_down_hands_in_the_last_whole_save(hub):
    call(hub.course, "exam", "open", EXAM)
    sit(hub.log_in("s05"))
    family = hub.family()
    hub.process.kill()
    wait_for(lambda: not any(map(alive, family)), "all to end with the hub")
    desk = desks.desk_of(hub.course, proctoring.sitting(hub.course, "s05", EXAM))
    solved = hub.course.paper("s05", EXAM, solved=True)[PAPER]
    (desk / f".~{PAPER}").write_bytes(solved)  # as when Jupyter is killed while it saves
    (desk / PAPER).write_bytes(solved[:500])
    wind_on(hub.course, "s05", EXAM, seconds_left=-600)
    before = len(hub.course.attempts())
    hub.start()
    assert handed_in(hub, "s05").score == hub.course.outline(EXAM).max_score
    assert len(hub.course.attempts()) == before + 1  # and nobody's a second time
    (line,) = [line for line in call(hub.course, "exam", "status", EXAM) if "s05" in line]
    assert re.fullmatch("s05 time up .* handed in", line)


def test_guessing_the_code_is_stopped_and_staff_cannot_start(hub):
    call(hub.course, "exam", "open", EXAM)
    (code,) = call(hub.course, "exam", "code", EXAM)
    student = hub.log_in("s06")
    answers = [press(student, "start", code=f"guess {n}").status_code for n in range(11)]
    assert answers == [403] * 10 + [429]
    assert code not in student.page(f"exams/{EXAM}").text
    assert student.api("GET", f"assignments/{EXAM}").status_code == 404
    assert json.dumps(student.api("GET", "assignments").json()).count(EXAM) == 0
    assert press(hub.log_in("instructor"), "start", code=code).status_code == 403
    assert proctoring.sittings(hub.course, EXAM).keys().isdisjoint({"s06", "instructor"})

"""Grades reach the LMS through crashes and its bad days, and none is cleared or put back."""

import os
import signal
import threading
import time
from contextlib import closing

import pytest
from typer.testing import CliRunner

from autograde.course import Course, Mark
from autograde.lti import courier as couriers
from autograde.lti import notes, outbox, platform
from autograde.lti.courier import CANVAS_SUBMISSION, Courier
from autograde.lti.launch import GRADES
from autograde.lti.outbox import Status
from blocklab_cli import app
from tests.course_support import (
    FINISHED,
    FORK,
    NORMS,
    call,
    grade,
    interrupted,
    postgres_server,
    stored,
    work,
)
from tests.hub_support import wait_for
from tests.lms_support import Lms


class Clock:
    """In place of the `time` module, so that nothing here waits for a pause to end."""

    ahead = 0

    def time(self):
        return time.time() + self.ahead

    def monotonic(self):
        return time.monotonic() + self.ahead

    def sleep(self, seconds):
        self.ahead += seconds


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = Clock()
    for module in (couriers, outbox):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def courier(lms, course):
    for n in (1, 2):
        lms.launch(f"u{n}", email=f"s{n}@example.edu")
        lms.enrol(f"u{n}")
    return Courier(course)


def hand_in(course, points, student="s1"):
    course.submit(student, NORMS, work(points))
    grade(course)


def states(course):
    return {entry.key[0]: entry.status for entry in outbox.entries(course)}


def why(course):
    return outbox.entries(course)[0].why


def with_policy(course, text):
    path = course.root / "course.toml"
    path.write_text(f"{path.read_text().split('#policy')[0]}#policy\n[assignments.{NORMS}]\n{text}")


def test_each_change_of_a_standing_is_sent_once(lms, course, courier, clock):
    hand_in(course, 1)
    hand_in(course, 2, "s3")
    for _ in range(2):
        courier.deliver()
        clock.sleep(100)
    assert [column["resourceId"] for column in lms.columns] == [NORMS]
    assert (lms.grade("u1"), len(lms.posts)) == (9, 1)
    assert states(course) == {"s1": Status.SENT, "s3": Status.WAITING}

    hand_in(course, 4)
    course.mark("s1", NORMS, "layer_norm", Mark(3))
    with_policy(course, "due = 2020-01-01\nlate_penalty = 100\n")
    courier.deliver()
    assert (lms.grade("u1"), len(lms.posts)) == (0, 2)
    with_policy(course, "")
    courier.deliver(patience=1)
    lms.launch("u3", email="s3@example.edu")
    courier.deliver()
    assert (lms.grade("u1"), lms.grade("u3")) == (11, 10)


@pytest.mark.parametrize("product", ["canvas", "moodle"])
def test_a_score_that_waits_for_a_mark_shows_in_either_product(course, product):
    with Lms(course, product) as lms:
        lms.launch("u1", email="s1@example.edu")
        hand_in(course, 4)
        Courier(course).deliver()
        assert lms.grade("u1") == 12
        (written,) = course.outline(NORMS).manual
        course.mark("s1", NORMS, written, Mark(2))
        Courier(course).deliver(patience=1)  # within the second, which Moodle would refuse
    first, second = lms.posts
    assert (lms.grade("u1"), second["gradingProgress"]) == (14, "FullyGraded")
    assert (first["gradingProgress"] == "PendingManual") == (product == "canvas")
    assert first.get(CANVAS_SUBMISSION) == {"canvas": {"new_submission": False}}.get(product)
    assert first["submission"]["submittedAt"][:19] == course.attempts()[0].time.isoformat()[:19]


def test_a_grade_is_held_until_its_student_may_see_it(lms, course, courier):
    with_policy(course, 'due = 2020-01-01\nfeedback = "after_deadline"\n')
    course.extend("s2", NORMS, course.settings.later(course.history()[-1].time, 30))
    for student in ("s1", "s2"):
        hand_in(course, 4, student)
    courier.deliver()
    assert states(course) == {"s1": Status.SENT, "s2": Status.HELD}
    assert [post["userId"] for post in lms.posts] == ["u1"]


def test_a_grade_that_goes_away_here_is_never_cleared_there(lms, course, courier, clock):
    for student in ("s1", "s2"):
        hand_in(course, 4, student)
    courier.deliver()
    course.excuse("s1", NORMS)
    course.drop("s2")
    course.mark("s2", NORMS, "layer_norm", Mark(0))
    clock.sleep(2)
    courier.deliver()
    assert (lms.grade("u1"), lms.grade("u2"), len(lms.posts)) == (12, 12, 2)
    assert states(course) == {"s1": Status.BY_HAND} and "may still have 12" in why(course)


@pytest.mark.parametrize(
    ("fault", "wait", "cause"),
    [
        ((503, "<h1>Back soon</h1>", {"Content-Type": "text/html"}), 1, "503: Service Unavailable"),
        ((429, {}, {"Retry-After": "120"}), 120, "429"),
        ((403, "403 Forbidden (Rate Limit Exceeded)"), 1, "Rate Limit"),
        ((200, "<h1>Log in</h1>"), 1, "not LTI"),
        ((401, {}), 1, "401"),
    ],
)
@pytest.mark.sampled(2)
def test_an_lms_in_trouble_is_left_alone_and_then_caught_up(
    lms, course, courier, clock, fault, wait, cause
):
    for student in ("s1", "s2"):
        hand_in(course, 4, student)
    lms.faults = [fault]
    courier.deliver()
    assert set(states(course).values()) == {Status.WAITING} and cause in why(course)
    until = notes.read(course).pause.until
    assert until - outbox.entries(course)[0].last.stamp >= wait
    clock.sleep(until - clock.time() - 0.9 * wait)
    Courier(course).deliver()  # as after a restart
    assert len(lms.posts) == 1
    clock.sleep(wait + 1)
    courier.deliver()
    assert (lms.grade("u1"), lms.grade("u2"), notes.read(course).pause.why) == (12, 12, "")


def test_an_lms_that_is_down_costs_nothing_but_time(course, clock):
    with Lms(course) as lms:
        lms.launch("u1", email="s1@example.edu")
        lms.shutdown()  # its port stays ours, and takes no call
        lms.socket.shutdown(2)
        hand_in(course, 4)
        waits = []
        for _ in range(12):
            Courier(course).deliver()
            waits.append(notes.read(course).pause.until - clock.time())
            clock.sleep(400)
    assert waits[0] < 2 and 200 < waits[-1] <= 300 and "could not be reached" in why(course)


@pytest.mark.slow
def test_a_post_that_arrives_late_does_not_replace_a_newer_one(
    lms, course, courier, clock, monkeypatch
):
    let_through, arrived = threading.Event(), lms.keep
    outcomes = []
    lms.keep = lambda *post: outcomes.append(arrived(*post)) or outcomes[-1]
    hand_in(course, 0)
    courier.deliver()
    hand_in(course, 1)
    lms.faults = [let_through.wait]
    with monkeypatch.context() as patch:
        patch.setattr(platform, "TIMEOUT_SECONDS", 1)
        courier.deliver(patience=1)
    assert "did not answer" in why(course)
    hand_in(course, 4)
    clock.sleep(5)
    courier.deliver()
    let_through.set()
    wait_for(lambda: len(outcomes) == 3, "the slow post")
    assert (outcomes, lms.grade("u1")) == ([200, 200, 400], 12)


def test_a_refusal_is_shown_blocks_nobody_and_is_tried_again(lms, course, courier, clock):
    for student in ("s1", "s2"):
        hand_in(course, 4, student)
    lms.faults = [(422, {"message": "This assignment is still unpublished"})]
    courier.deliver()
    clock.sleep(5)
    courier.deliver()
    assert states(course) == {"s1": Status.REFUSED, "s2": Status.SENT} and len(lms.posts) == 2
    assert "unpublished" in " ".join(call(course, "lti", "status", expect=1))
    clock.sleep(60)
    courier.deliver()
    assert lms.grade("u1") == 12


def test_one_grade_that_always_fails_does_not_starve_the_rest(lms, course, courier, clock):
    keep = lms.keep
    lms.keep = lambda column, score: 500 if score["userId"] == "u1" else keep(column, score)
    for student in ("s1", "s2"):
        hand_in(course, 4, student)
    for _ in range(2):
        courier.deliver()
        clock.sleep(400)
    assert states(course) == {"s1": Status.WAITING, "s2": Status.SENT}


def test_columns_are_found_and_followed_and_a_deleted_one_stays_so(lms, course, courier, clock):
    for name in ("other", "another", NORMS):  # ours is on the second page
        lms.add_column(resourceId=name)
    hand_in(course, 4)
    courier.deliver()
    assert (len(lms.columns), lms.grade("u1", 2)) == (3, 12)

    own = {GRADES: lms.grade_service(lineitem=lms.add_column()["id"])}
    lms.launch("u2", custom={"assignment": NORMS}, **own)
    courier.deliver(patience=1)
    assert lms.grade("u1", 3) == 12
    assert f"two columns for {NORMS}" in " ".join(call(course, "lti", "status", expect=1))

    del lms.columns[2:]
    course.mark("s1", NORMS, "layer_norm", Mark(1))
    for _ in range(2):
        clock.sleep(100)
        courier.deliver()
    assert len(lms.columns) == 2 and "column is gone" in why(course)
    call(course, "lti", "sync")
    assert lms.grade("u1", 2) == 9


def test_a_match_that_is_put_right_gets_its_own_grade_back(lms, course, courier, clock):
    hand_in(course, 4)
    hand_in(course, 1, "s3")
    for name, score in (("s1", 12), ("s3", 9), ("s1", 12)):
        call(course, "lti", "match", "u1", name)
        courier.deliver(patience=1)
        assert lms.grade("u1") == score


def test_a_restored_course_sends_nothing_until_it_is_told_to(lms, course, courier, tmp_path):
    hand_in(course, 1)
    call(course, "backup", str(archive := tmp_path / "backup.tar.gz"))
    hand_in(course, 4)
    courier.deliver()
    said = CliRunner().invoke(app, ["restore", str(archive), str(tmp_path / "copy")]).output
    copy = Course.open(tmp_path / "copy")
    Courier(copy).deliver()
    assert lms.grade("u1") == 12 and "nothing goes to the LMS" in said
    call(copy, "lti", "sync", "--all")
    assert lms.grade("u1") == 9


def test_the_outbox_moves_to_postgresql_with_the_gradebook(lms, course, courier):
    hand_in(course, 1)
    courier.deliver()
    with postgres_server() as url:
        settings = course.root / "course.toml"
        settings.write_text(
            settings.read_text().replace("[database]", f"[database]\nurl = {url!r}")
        )
        with closing(Course.open(course.root)) as lms.course:
            assert (lms.course.db.file, states(lms.course)) == (None, {"s1": Status.SENT})
            assert lms.launch("u1").name == "s1"
            hand_in(lms.course, 4)
            Courier(lms.course).deliver(patience=1)
            assert (lms.grade("u1"), states(lms.course)) == (12, {"s1": Status.SENT})


def test_a_tool_without_the_right_to_grade_says_so(lms, course):
    lms.launch("u1", email="s1@example.edu", **{GRADES: lms.grade_service(scope=[])})
    hand_in(course, 4)
    Courier(course).deliver()
    assert states(course) == {"s1": Status.REFUSED} and "required scope" in why(course)


def test_everything_can_be_sent_again_and_looking_writes_nothing(lms, course, courier):
    hand_in(course, 4)
    courier.deliver()
    lms.scores.clear()
    before = stored(course.root)
    assert "Grades sent: 1" in " ".join(call(course, "lti", "status"))
    assert stored(course.root) == before
    call(course, "lti", "sync", "--all")
    assert lms.grade("u1") == 12


def test_a_kill_after_the_lms_took_a_score_does_not_hide_it(lms, course, courier, clock):
    """The standing then returns to the score that was last known to be sent."""
    hand_in(course, 4)
    courier.deliver()
    course.mark("s1", NORMS, "layer_norm", Mark(1))
    clock.sleep(2)
    sender = FORK.Process(target=lambda: Courier(Course.open(course.root)).deliver())
    lms.faults = [lambda: os.kill(wait_for(lambda: sender.pid, "its id"), signal.SIGKILL)]
    sender.start()
    sender.join()
    wait_for(lambda: lms.grade("u1") == 9, "the post")
    course.mark("s1", NORMS, "layer_norm", Mark())
    clock.sleep(2)
    Courier(course).deliver()
    assert (sender.exitcode, lms.grade("u1")) == (-signal.SIGKILL, 12)


def test_a_kill_at_any_commit_loses_no_grade_and_makes_one_column(lms, course, courier, clock):
    for student in ("s1", "s2"):
        hand_in(course, 4, student)
    ends = []
    while FINISHED not in ends and len(ends) < 20:
        clock.sleep(2)
        ends.append(interrupted(lambda: Courier(Course.open(course.root)).deliver(), len(ends)))
    assert set(ends) == {-signal.SIGKILL, FINISHED} and len(ends) > 3
    assert (len(lms.columns), lms.grade("u1"), lms.grade("u2")) == (1, 12, 12)
    assert set(states(course).values()) == {Status.SENT}

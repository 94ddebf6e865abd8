"""How the course service takes a submission in, on a real hub."""

import io
import re
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from blocklab.exchange.client import encode
from hub_config.service.apart import GaveUp, apart
from hub_config.service.reading import look_over
from tests.hub_support import NORMS, Hub, make_course, norms, wait_for
from tests.support import reference

RIGHT = norms(layer_norm=reference("layer_norm"))
BOTH = norms(layer_norm=reference("layer_norm"), rms_norm=reference("rms_norm"))


@pytest.fixture(scope="module")
def running_hub(tmp_path_factory):
    with Hub(make_course(tmp_path_factory.mktemp("hub") / "course", 10)) as hub:
        yield hub


@pytest.fixture
def hub(running_hub):
    running_hub.set_policy()
    return running_hub


def hand_in(student, files, question=None):
    route = f"hand-in/{question['agreement']}" if question else "hand-in"
    return student.api("POST", f"assignments/{NORMS}/{route}", json={"files": encode(files)}).json()


def outcome(student, number):
    return student.api("GET", f"assignments/{NORMS}/attempts/{number}")


def fork_server(hub):
    children = hub.child("hub_config.service").children()
    (found,) = [child for child in children if "forkserver" in " ".join(child.cmdline())]
    return found


@contextmanager
def suspended(process):
    process.suspend()
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


@pytest.mark.slow
def test_a_notebook_that_is_slow_to_read_delays_no_classmate(hub):
    slow, classmate = hub.log_in("s01"), hub.log_in("s02")
    assert slow.token and classmate.token
    files = norms(layer_norm=f"%time 1\n{' ' * 20_000}x", rms_norm="rows = [\n" + "[(1,\n" * 290)
    files |= {f"copy{n}.ipynb": files["norms.ipynb"] + b" " * 2**18 for n in range(19)}
    forks = fork_server(hub)
    with ThreadPoolExecutor(2) as threads:
        sent = [threads.submit(slow.submit, files) for _ in range(2)]
        while True:  # hold one of the readers still, however quick it is
            assert not all(future.done() for future in sent)
            with (
                suppress(psutil.NoSuchProcess, IndexError),
                suspended(forks.children()[0]) as reader,
            ):
                wait_for(lambda: reader.status() in ("stopped", "zombie"), "it to stop")
                if reader.status() == "stopped":
                    assert classmate.submit(RIGHT).json()["notebooks"] == ["norms.ipynb"]
                    break
    assert sorted(future.result().json()["number"] for future in sent) == [1, 2]
    (on_time,) = hub.course.attempts("s02")
    assert on_time.id < hub.course.attempts("s01")[-1].id


@pytest.mark.slow
def test_it_is_stamped_on_arrival_and_kept_though_its_reader_dies(hub):
    student = hub.log_in("s03")
    assert student.api("GET", "limits").ok
    with ThreadPoolExecutor(1) as threads, suspended(fork_server(hub)) as forks:
        sent = threads.submit(student.submit, RIGHT)
        time.sleep(3)
        assert not sent.done()
        unread = datetime.now(UTC)
        forks.kill()
    assert sent.result().json()["notebooks"] == []
    (attempt,) = hub.course.attempts("s03")
    assert attempt.time < unread and hub.course.files(attempt) == RIGHT
    assert "Notebook: norms.ipynb." in student.submit(RIGHT).json()["receipt"]


@pytest.mark.slow
def test_reading_is_bounded_in_time_and_memory():
    assert apart(len, b"abc") == 3
    for work in [(re.fullmatch, "(a+)+b", "a" * 99), (bytearray, 2**31)]:
        with pytest.raises(GaveUp):
            apart(*work)


def test_a_question_stores_nothing_and_makes_nobody_late(hub):
    student = hub.log_in("s04")
    hub.set_policy("attempts = 2")
    question = hand_in(student, RIGHT)
    assert question["costs"] == ["This uses one of your 2 remaining attempts."]
    assert hub.course.attempts("s04") == []

    due = datetime.now(UTC).replace(microsecond=0)
    hub.set_policy("attempts = 2", f"due = {due.isoformat()}", "late_penalty = 10")
    wait_for(lambda: datetime.now(UTC) > due + timedelta(seconds=1), "the deadline")
    receipt = hand_in(student, RIGHT, question)
    assert "late" not in receipt["receipt"] and receipt["facts"]["Attempts left"] == "1"
    assert hand_in(student, RIGHT, question)["repeated"]

    late = hand_in(student, BOTH, question)  # the earlier yes does not cover this
    assert late["costs"] == [
        "This uses your last attempt.",
        "The deadline has passed: this is 1 day late. It loses 1.4 of 14 points.",
        "The last attempt counts, so this replaces attempt 1, even if it scores less.",
    ]
    assert "1 day late" in hand_in(student, BOTH, late)["receipt"]
    assert hand_in(student, BOTH)["number"] == 2
    assert "No attempts are left" in hand_in(student, RIGHT)["message"]


def test_files_that_changed_after_the_question_do_not_keep_its_time(hub):
    student = hub.log_in("s05")
    hub.set_policy("attempts = 2")
    question, asked = hand_in(student, RIGHT), datetime.now(UTC)
    assert datetime.fromisoformat(hand_in(student, BOTH, question)["time"]) > asked


def test_it_asks_before_a_grace_day_is_spent_and_not_within_the_grace_minutes(hub):
    student, due = hub.log_in("s10"), datetime.now(UTC) - timedelta(hours=30)
    late = f"due = {due.isoformat()}", "late_penalty = 10"
    hub.set_policy(*late, "[policy]", "grace_days = 1")
    assert hand_in(student, RIGHT)["costs"] == [
        "The deadline has passed: this is 2 days late. That spends 1 day of grace, of the 1 you "
        "have. It loses 1.4 of 14 points."
    ]
    hub.set_policy(*late, f"closes = {due.isoformat()}")
    assert "closed at" in hand_in(student, RIGHT)["message"]
    hub.set_policy(*late, "grace_minutes = 2000")
    assert "late" not in hand_in(student, RIGHT)["facts"]["Due"]


def test_it_asks_before_a_blank_replaces_an_answer(hub):
    student = hub.log_in("s06")
    hub.set_policy('counts = "last"')
    assert hand_in(student, RIGHT)["number"] == 1
    wait_for(lambda: not outcome(student, 1).json()["queued"], "the grade")
    (cost,) = hand_in(student, norms())["costs"]
    assert "replaces attempt 1, which has an answer to layer_norm" in cost
    hub.set_policy('counts = "best"')
    assert hand_in(student, norms())["number"] == 2


def test_a_receipt_shows_no_more_than_the_policy_allows(hub):
    student = hub.log_in("s07")
    hub.set_policy("due = 2100-01-01", 'feedback = "after_deadline"', "attempts = 1")
    assert hand_in(student, {"norms.ipynb": b""})["facts"]["Attempts left"] == "1"
    assert "norms.ipynb is empty" in outcome(student, 1).json()["remark"]
    student.submit({"mine.ipynb": RIGHT["norms.ipynb"]})
    wait_for(lambda: not outcome(student, 2).json()["queued"], "the grade")
    withheld = {"queued": False, "remark": "Feedback comes after the deadline."}
    assert outcome(student, 2).json() == withheld
    hub.set_policy()
    assert outcome(student, 2).json()["notebook"] == "mine.ipynb"
    assert outcome(student, 3).status_code == 404


def test_someone_who_is_not_on_the_roster_is_told_which_notebook_counts(hub):
    visitor = hub.log_in("instructor")
    wrong = norms(layer_norm=reference("layer_norm").replace("return", "return 2 *"))
    receipt = hand_in(visitor, {**wrong, "norms (1).ipynb": RIGHT["norms.ipynb"]})
    assert receipt["facts"]["Notebook"] == "norms.ipynb, norms (1).ipynb"
    wait_for(lambda: not outcome(visitor, 1).json()["queued"], "the grade")
    assert outcome(visitor, 1).json()["notebook"] == "norms (1).ipynb"


def test_every_attempt_can_be_downloaded_by_its_student_alone(hub):
    student, several = hub.log_in("s08"), {**BOTH, "data/é.txt": b"\xff"}
    student.submit(RIGHT)
    student.submit(several)
    first, second = re.findall(r'course/(attempts/\d+/files)"', student.page("grades").text)[::-1]
    assert student.page(first).content == RIGHT["norms.ipynb"]
    assert "attachment" in student.page(first).headers["Content-Disposition"]
    with zipfile.ZipFile(io.BytesIO(student.page(second).content)) as archive:
        assert {n.partition("/")[2]: archive.read(n) for n in archive.namelist()} == several
    assert hub.log_in("s09").page(first).status_code == 404
    assert hub.log_in("instructor").page(first).ok


def test_single_questions_and_written_answers_count_as_unanswered(hub):
    outline = hub.course.outline(NORMS)
    (questions,) = [e.questions for e in outline.manifest.exercises if e.questions]
    partly = norms(layer_norm=reference("layer_norm"), norms_questions="q1 = 2")
    assert look_over(outline, partly).unanswered == ["rms_norm", *questions[1:], "norms_explain"]
    assert "norms_explain" not in look_over(outline, norms(norms_explain="Because.")).unanswered

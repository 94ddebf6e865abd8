"""A machine that kills or starves an answer never gives it a zero."""

import signal
import threading
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from autograde.sandbox import patience
from tests.support import grade, notebook, reference

pytestmark = pytest.mark.slow

MARK = "a busy answer"
# It names its process, so that the test touches no other, and then works for half a second.
BUSY = f"""
import ctypes, time
ctypes.CDLL(None).prctl(15, b"{MARK}")
while time.process_time() < 0.5:
    pass
{reference("layer_norm")}
"""


@contextmanager
def meddling(act, most=99):
    """Do this to each process that holds the answer, while the block runs."""
    done, met = threading.Event(), []

    def look():
        while not done.wait(0.02):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if process.name() == MARK and process not in met and len(met) < most:
                        met.append(process)
                        act(process)

    thread = threading.Thread(target=look)
    thread.start()
    try:
        yield met
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_answer_is_tried_again(grader, how):
    with meddling(lambda process: process.send_signal(how), most=1) as met:
        result = grade(grader, notebook(layer_norm=BUSY))
    assert (len(met), result.score, result.notices) == (1, 12, [])


def test_an_answer_that_is_always_killed_needs_attention(grader):
    suicidal = reference("layer_norm").replace("mean = x", "import os; os.kill(os.getpid(), 9); x")
    result = grade(grader, notebook(layer_norm=suicidal))
    assert (result.status, result.score) == ("grader_error", None)
    assert "killed (SIGKILL)" in result.notices[0]


def test_a_starved_answer_is_waited_for(grader):
    def hold_up(process):
        process.suspend()
        time.sleep(3)  # past all the time that it may sleep
        process.resume()

    with meddling(hold_up) as met:
        result = grade(grader, notebook(layer_norm=BUSY), cpu_seconds=1)
    assert (len(met), result.score, result.notices) == (1, 12, [])


def test_an_answer_that_never_gets_to_run_needs_attention(grader, monkeypatch):
    monkeypatch.setattr(patience, "STARVED_AT", 0.3)
    monkeypatch.setattr("autograde.grading.grader.TRIES", 1)
    with meddling(psutil.Process.suspend):
        result = grade(grader, notebook(layer_norm=BUSY))
    assert (result.status, result.score) == ("grader_error", None)
    assert "too busy" in result.notices[0]

"""A backup of a running hub to which students are submitting, and a hub on what it restores."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from autograde.course import Course
from blocklab.content.writing import write_whole
from tests.course_support import RIGHT, blocklab
from tests.hub_support import NORMS, Hub, make_course, norms

pytestmark = pytest.mark.slow


def test_students_log_in_to_the_restored_course_and_find_their_work(tmp_path):
    course = make_course(tmp_path / "course", 2, "[hub]\nuploads_per_minute = 1000")
    with Hub(course) as hub, ThreadPoolExecutor(1) as thread:
        first, second, password = hub.log_in("s01"), hub.log_in("s02"), hub.password("s01")
        write_whole(course.root / "hub/homes/s01/notes.txt", b"mine")
        receipts = [who.submit(norms(layer_norm=RIGHT)).json() for who in (first, second)]
        backup = thread.submit(blocklab, tmp_path, "backup", "b.tar.gz", "--course", course.root)
        while not backup.done() and len(receipts) < 20:
            answer = second.submit(norms(layer_norm=f"{RIGHT}# {len(receipts)}"))
            assert answer.ok, answer.text
            receipts.append(answer.json())
            time.sleep(0.4)
        backup.result()

    blocklab(tmp_path, "restore", "b.tar.gz", "again")
    again = Course.open(tmp_path / "again")
    kept = [attempt.checksum for attempt in again.attempts()]
    assert len(kept) > 1 and kept == [receipt["checksum"] for receipt in receipts[: len(kept)]]
    with Hub(again) as hub:
        first = hub.log_in("s01", password)
        first.start_server()
        assert (
            first.run("open('notes.txt', 'a').close(); print(open('notes.txt').read())") == "mine"
        )
        assert first.submit(norms(layer_norm=f"{RIGHT}# again")).json()["number"] == 2
        hub.drain()
    assert [attempt.score for attempt in again.attempts(assignment=NORMS)] == [4] * (len(kept) + 1)

"""The parts of a term's upkeep that need no running hub: logs, the queue's progress, the unit."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from autograde.course import Course
from autograde.lms import Person
from hub_config import logs
from hub_config.accounts import Accounts
from hub_config.health import STALLED_SECONDS, Progress
from hub_config.systemd import is_journal
from tests.support import blocklab


def test_a_log_keeps_its_latest_lines_within_twice_its_size(tmp_path):
    log, size = tmp_path / "a.log", 100_000
    with logs.capped(log, size, linger=60) as sink:
        subprocess.run(["seq", "100000"], stdout=sink, check=True)
    newer, older = (path.read_text() for path in sorted(tmp_path.iterdir()))
    assert max(len(older), len(newer)) <= size < len(older + newer)
    assert "".join(f"{n}\n" for n in range(1, 100_001)).endswith(older + newer)


def test_a_log_that_cannot_be_written_holds_up_no_program(tmp_path):
    with logs.capped(tmp_path / "no folder" / "a.log", 1000) as sink:
        assert subprocess.run(["seq", "100000"], stdout=sink, timeout=60).returncode == 0


def test_a_queue_is_stalled_only_when_nothing_leaves_it():
    progress, step = Progress(), STALLED_SECONDS + 1
    queues = [set(), set(), {1, 2}, {2, 3}, {2, 3, 4}, {3, 4}, set(), set()]
    stalled = [progress.is_stalled(queue, n * step) for n, queue in enumerate(queues)]
    assert stalled == [False] * 4 + [True] + [False] * 3


def test_a_changed_password_waits_for_the_hub_also_in_an_older_file(tmp_path):
    accounts = Accounts(tmp_path)
    accounts.add([Person("s01")])
    with closing(sqlite3.connect(accounts.path)) as db:
        db.execute("DROP TABLE changed")
    accounts.reset_password("S01")
    ((change, name),) = Accounts(tmp_path).changes()
    accounts.dealt_with(change)
    assert (name, accounts.changes()) == ("s01", [])


@pytest.mark.slow
def test_systemd_accepts_the_unit(tmp_path):
    course = Course.create(tmp_path / '100% "real" $HOME')
    unit = blocklab("hub", "--systemd", "--port", "8443", cwd=course.root).stdout
    assert f'"--course" "{tmp_path}/100%% \\"real\\" $$HOME" "--port" "8443"\n' in unit
    assert f"User={os.getuid()}\n" in unit and not (course.root / "hub").exists()
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    (path := tmp_path / "blocklab.service").write_text(unit)
    check = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    assert check.returncode == 0 and "blocklab.service" not in check.stderr, check.stderr


def test_the_journal_is_told_from_a_stream_that_only_inherits_its_name(tmp_path, monkeypatch):
    with (tmp_path / "a").open("w") as journal, (tmp_path / "b").open("w") as other:
        stream = os.fstat(journal.fileno())
        monkeypatch.setenv("JOURNAL_STREAM", f"{stream.st_dev}:{stream.st_ino}")
        assert is_journal(journal.fileno()) and not is_journal(other.fileno())

"""No checkpoint of the gradebook overlaps a write: in SQLite up to 3.51.2 that can lose commits."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import Engine, create_engine, event

from autograde.course.database import WAL_BYTES
from tests.course_support import new_course

STOCK = """
from nbgrader.apps import NbGraderApp
from nbgrader.api import Gradebook
app = NbGraderApp()
app.load_config_file()
with Gradebook(app.config.CourseDirectory.db_url, "blocklab") as book:
    for n in range(3):
        book.add_student(f"s{n}", first_name="x" * 3_000_000)
"""


def write(course, item):
    with course.change() as change:
        change.put("padding", "x" * 500_000, item=str(item))


def test_we_checkpoint_only_while_nobody_can_write_and_the_log_stays_short(tmp_path):
    course, refusals = new_course(tmp_path / "course"), []
    file = course.db.file

    def try_to_write(db, cursor, statement, *_):
        if "wal_checkpoint" in statement:
            try:
                other.execute("BEGIN IMMEDIATE").execute("ROLLBACK")
            except sqlite3.OperationalError as error:
                refusals.append(str(error))
            else:
                refusals.append("none")

    with closing(sqlite3.connect(file, timeout=0)) as other:
        event.listen(Engine, "before_cursor_execute", try_to_write)
        try:
            for item in range(30):
                write(course, item)
                assert file.with_name("gradebook.db-wal").stat().st_size < WAL_BYTES + 2**20
        finally:
            event.remove(Engine, "before_cursor_execute", try_to_write)
        assert other.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert 3 <= len(refusals) <= 6 and set(refusals) == {"database is locked"}
    assert len(course.facts("padding")) == 30
    with course.db.read() as db:
        assert db.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 0


@pytest.mark.slow
def test_stock_nbgrader_leaves_its_checkpoints_to_us(tmp_path):
    course = new_course(tmp_path / "course")
    size = course.db.file.stat().st_size
    subprocess.run([sys.executable, "-c", STOCK], cwd=course.root, check=True)
    assert course.db.file.stat().st_size == size
    write(course, 0)
    assert course.db.file.stat().st_size > 9_000_000 and len(course.student("s2").name) == 3_000_000


def test_other_databases_are_left_alone(tmp_path):
    with (engine := create_engine(f"sqlite:///{tmp_path}/other.db")).connect() as db:
        assert db.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 1000
    engine.dispose()

"""From format 1 to format 2: after a backup, on either database, whatever interrupts it."""

import itertools
import json
import shutil
import sqlite3
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from sqlalchemy import MetaData, create_engine, inspect

from autograde.course import Course, Mark, StorageError, layout
from autograde.course.database import copy_rows
from autograde.lms import plain_csv
from autograde.stock import schema as nb
from autograde.stock.totals import totals
from tests.course_support import (
    FINISHED,
    NORMS,
    call,
    edit_source,
    in_formgrader,
    interrupted,
    postgres_server,
)

pytestmark = pytest.mark.filterwarnings("ignore::sqlalchemy.exc.SAWarning")  # nbgrader's own

FIXTURES = Path(__file__).with_name("format_1")
EXPORT = json.loads((FIXTURES / "expected.json").read_text())["export"]
BACKUP = "backups/gradebook-format-1.db"


@pytest.fixture
def root(tmp_path):
    with tarfile.open(FIXTURES / "course.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "course"


def export(root):
    with closing(Course.open(root)) as course:
        return plain_csv(course).content.decode().replace("\r\n", "\n")


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


def change(root, *statements):
    with closing(sqlite3.connect(root / "gradebook.db")) as db, db:
        for statement in statements:
            db.execute(statement)


def schema(course):
    with course.db.read() as db:
        found = inspect(db)
        return {
            name: (
                [(c["name"], str(c["type"]), c["nullable"]) for c in found.get_columns(name)],
                sorted(index["name"] for index in found.get_indexes(name)),
            )
            for name in found.get_table_names()
        }


def test_it_is_backed_up_and_becomes_what_a_new_course_has(root, tmp_path):
    before = dump(root / "gradebook.db")
    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(export, [root] * 3)) == {EXPORT}
    assert dump(root / BACKUP) == before and (root / BACKUP).stat().st_mode & 0o777 == 0o600
    course = Course.open(root)
    assert schema(course) == schema(Course.create(tmp_path / "new", empty=True))
    with course.db.read() as db:
        in_nbgrader, layouts = totals(db), layout.recorded(db)
    assert layouts == {name: layout.Layout.of(course.source(name)) for name in course.assignments()}
    assert "Nothing new" in call(course, "autograde", expect=1)[-1]
    assert any(f"{NORMS} has newer tests" in line for line in call(course, "status"))
    with course.db.read() as db:
        assert totals(db) == in_nbgrader
    assert export(root) == EXPORT


def test_no_backup_means_no_change(root):
    before = dump(root / "gradebook.db")
    (root / "backups").touch()
    with pytest.raises(StorageError, match="could not first be copied"):
        Course.open(root)
    assert dump(root / "gradebook.db") == before


@pytest.mark.parametrize("damage", ["a cell is cut", "it is half saved"])
def test_a_lesson_in_the_middle_of_an_edit_loses_nothing(root, damage):
    path = root / "source" / NORMS / "norms.ipynb"
    text = path.read_text()
    edit_source(type("Folder", (), {"root": root}), lambda c, ids: c.remove(ids["norms_explain"]))
    if damage == "it is half saved":
        path.write_text(text[:99])
    assert export(root) == EXPORT
    path.write_text(text)
    course = Course.open(root)
    assert course.regrade_outdated() == 0 and export(root) == EXPORT


def test_a_penalty_across_a_change_of_the_clocks_stands(root):
    """Format 1 took one day off for these 23.5 hours, where the clocks show a day and a bit."""
    settings = root / "course.toml"
    settings.write_text(settings.read_text().replace("2026-03-01", "2026-03-28"))
    time = datetime.fromisoformat("2026-03-29 17:30+02:00").timestamp()
    change(root, f"UPDATE blocklab_attempt SET time = {time} WHERE student = 's02'")
    assert Course.open(root).scores(NORMS, "s02")[0].penalty == 1.4


def test_two_spellings_of_one_person_keep_their_grades_and_can_be_merged(root):
    change(root, "INSERT INTO student (id) VALUES ('S02')")
    course = Course.open(root)
    assert "`blocklab merge s02 S02`" in plain_csv(course).notes[0]
    before = course.scores(None, "s02")
    course.merge("s02", "S02")
    assert [s.score for s in course.scores(None, "S02")] == [s.score for s in before]
    assert course.submit("s02", "ps1", {"one.ipynb": b"{}"}).student == "S02"


def kill_at_many_points(root, is_untouched, step):
    for point in itertools.count(step=step):
        status = interrupted(lambda: Course.open(root), point, at="before_cursor_execute")
        if not is_untouched():
            return point
        assert status not in (FINISHED, 0, 1)


@pytest.mark.slow
def test_a_kill_at_any_moment_leaves_format_1_or_format_2(root):
    before = dump(root / "gradebook.db")
    assert kill_at_many_points(root, lambda: dump(root / "gradebook.db") == before, 11) > 100
    assert export(root) == EXPORT and dump(root / BACKUP) == before


@pytest.mark.slow
def test_on_postgresql(root, tmp_path):
    moved = shutil.copytree(root, tmp_path / "moved")
    with postgres_server() as url:
        old = create_engine(f"sqlite:///{root / 'gradebook.db'}")
        new = create_engine(url.replace("postgresql", "postgresql+psycopg"))
        tables = MetaData()
        for table in nb.metadata.sorted_tables:  # SQLite does not say which type an interval is
            if "blocklab" not in table.name:
                table.to_metadata(tables)
        tables.reflect(old)
        ours = (table for table in tables.tables.values() if "blocklab" in table.name)
        for column in (column for table in ours for column in table.columns):
            column.type = column.type.as_generic()
        with old.connect() as source, new.begin() as db:
            tables.create_all(db)
            copy_rows(source, db, tables.sorted_tables)
        new.dispose()
        (root / "gradebook.db").unlink()
        with (root / "course.toml").open("a") as file:
            file.write(f"[database]\nurl = '{url}'\n")

        def is_untouched():
            found = inspect(new).get_table_names()
            new.dispose()
            return sorted(found) == sorted(tables.tables)

        assert kill_at_many_points(root, is_untouched, 41) > 100
        assert export(root) == EXPORT
        with closing(Course.open(root)) as course:
            in_formgrader(course, "s01", "norms_explain", manual_score=2)
            assert course.marks("s01", NORMS) == {"norms_explain": Mark(2, None, "Close.")}
            course.publish()
            assert [f.who for f in course.history(kind="mark")].count("Formgrader") == 1
    shutil.copyfile(root / BACKUP, moved / "gradebook.db")  # the backup is a whole gradebook
    assert export(moved) == EXPORT

"""Making a gradebook ready on first opening: a new one, or one that an earlier release stored.

Each is one transaction, so a crash leaves the gradebook as it was for the next opening.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, MetaData, inspect, select

from autograde.course import journal
from autograde.course import tables as t
from autograde.course.database import Database, StorageError, copy_rows, upsert
from autograde.course.settings import FORMAT, require_format, sqlite_url
from autograde.stock import schema as nb
from blocklab.content.writing import sync
from blocklab.errors import log

GRADEBOOK_FILE = "gradebook.db"
BACKUPS = "backups"
MIGRATIONS = Path(__file__).with_name("migrations")


def prepare(database: Database, root: Path) -> None:
    """An empty database other than the folder's own is filled from that."""
    with database.read() as db:
        if _format(db) == FORMAT:
            return
    database.write_ahead()
    with database.write() as db:
        if (found := _format(db)) == FORMAT:  # another process was first
            return
        if found:
            backup = root / BACKUPS / f"gradebook-format-{found}.db"
            _back_up(database, db, backup)
            _migrate(db, root)
        else:
            _create(db, root, is_elsewhere=database.file != root / GRADEBOOK_FILE)
        journal.install(db)
        upsert(db, t.meta, {"key": "format"}, {"value": str(FORMAT)})
    if found:
        log.warning("The gradebook now has format %d. It is kept as it was in %s", FORMAT, backup)


def _format(db: Connection) -> int:
    """0 if it has none of our tables."""
    if not inspect(db).has_table(t.meta.name):
        return 0
    found = int(db.scalar(select(t.meta.c.value).where(t.meta.c.key == "format")) or 0)
    require_format(found, "The gradebook")
    return found


def _create(db: Connection, root: Path, is_elsewhere: bool) -> None:
    nb.metadata.create_all(db)
    is_empty = not db.scalar(select(nb.assignment.c.id).limit(1))
    if is_elsewhere and is_empty and (root / GRADEBOOK_FILE).exists():
        _move_in(db, root)
    if not db.scalar(select(nb.alembic_version)):
        db.execute(nb.alembic_version.insert(), {"version_num": nb.NBGRADER_REVISION})
    upsert(db, nb.course, {"id": nb.COURSE_ID}, {"id": nb.COURSE_ID})
    db.execute(t.revision.delete())
    db.execute(t.revision.insert(), {"version_num": str(FORMAT)})


def _move_in(db: Connection, root: Path) -> None:
    with closing(Database(sqlite_url(root / GRADEBOOK_FILE))) as source:
        with source.read() as old:
            if not _format(old):
                return
        prepare(source, root)
        with source.write() as old:
            journal.store(old)
            db.execute(nb.course.delete())  # a stock command may have been here first
            db.execute(nb.alembic_version.delete())
            copy_rows(old, db, nb.metadata.sorted_tables)


def _back_up(database: Database, db: Connection, path: Path) -> None:
    """To an SQLite file, whatever the database. The caller keeps other writers out."""
    partial = path.with_suffix(".partial")
    try:
        path.parent.mkdir(0o700, exist_ok=True)
        for leftover in path.parent.glob(f"{partial.name}*"):
            leftover.unlink()
        partial.touch(0o600)
        if database.file:
            copy_file(database.file, partial)
        else:
            _copy_tables(db, partial)
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    except (OSError, sqlite3.Error) as error:
        raise StorageError(
            f"The gradebook needs upgrading, and could not first be copied to {path}: {error}."
        ) from error


def copy_file(gradebook: Path, to: Path) -> None:
    with closing(sqlite3.connect(gradebook)) as old, closing(sqlite3.connect(to)) as new:
        old.backup(new)


def _copy_tables(db: Connection, path: Path) -> None:
    theirs = MetaData()
    theirs.reflect(db, only=lambda name, _: name in nb.metadata.tables or "blocklab_" in name)
    for table in theirs.tables.values():
        for column in table.columns:
            column.type, column.server_default = column.type.as_generic(), None
    with closing(Database(sqlite_url(path))) as copy, copy.write() as new:
        theirs.create_all(new)
        copy_rows(db, new, theirs.sorted_tables)


def _migrate(db: Connection, root: Path) -> None:
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config(attributes={"db": db, "root": root})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")

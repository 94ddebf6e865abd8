"""Making a backup: the databases at one moment, and then the files that they name."""

import os
import re
import sqlite3
import tarfile
from contextlib import closing, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sqlalchemy import inspect, select

from autograde.course import formats, journal
from autograde.course import tables as t
from autograde.course.backup.archive import HOMES, OWN_FOLDERS, Archive
from autograde.course.database import Database, StorageError, copy_rows
from autograde.course.folder import SEED_FILE, Folder
from autograde.course.formats import GRADEBOOK_FILE
from autograde.course.settings import sqlite_url
from autograde.stock import schema as nb
from blocklab.content.writing import sync
from blocklab.errors import BlocklabError

VIEWS = ("submitted", "autograded", "feedback")  # the gradebook notes what each of these shows
MODELS = "models"
SQLITE_HEADER = b"SQLite format 3\0"
SQLITE_LOG = re.compile(r"-(wal|shm|journal)$")


class Saved(NamedTuple):
    attempts: int
    notes: list[str]
    missing: list[str]  # what the course needs, and had lost already


def save(course: Folder, path: Path) -> Saved:
    """The archive appears only once it is whole, and only its owner can read it."""
    if os.path.lexists(path):
        raise BlocklabError(f"{path} exists already. Give the backup a new name.")
    if not path.parent.is_dir():
        raise BlocklabError(f"There is no folder {path.parent}.")
    if path.resolve().is_relative_to(course.root):
        raise BlocklabError(f"{path} is inside the course. Keep a backup elsewhere.")
    try:
        with TemporaryDirectory(".partial", f".{path.name}.", path.parent) as folder:
            whole = Path(folder, "archive")
            whole.touch(0o600)
            with tarfile.open(whole, "w:gz", compresslevel=1) as tar:
                saved = _fill(course, Archive(tar, Path(folder), partial(_is_skipped, course)))
            sync(whole)
            whole.rename(path)
        sync(path.parent)
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"No backup was made: {error}.") from error
    return saved


def _fill(course: Folder, archive: Archive) -> Saved:
    gradebook = archive.scratch / GRADEBOOK_FILE
    with course.files_lock:  # submitting does not take it
        checksums = _copy_gradebook(course.db, gradebook)
        for name in VIEWS:
            archive.add(course.root / name, PurePosixPath(name))
    archive.add(gradebook, PurePosixPath(GRADEBOOK_FILE))
    for folder in OWN_FOLDERS:
        for path in sorted((course.root / folder).glob("*")):
            if not archive.skip(folder / path.name) and _is_database(path):
                (copy := archive.scratch / "copy.db").touch(0o600)
                formats.copy_file(path, copy)
                archive.add(copy, folder / path.name)
                copy.unlink()
    # An attempt's files are stored before its row, and never removed, so all of them are there.
    archive.add(course.root, PurePosixPath())
    zips = (course.store.path(digest).relative_to(course.root) for digest in checksums if digest)
    missing = {PurePosixPath(SEED_FILE), *zips} - archive.added
    return Saved(len(checksums), archive.notes, sorted(map(str, missing)))


def _copy_gradebook(database: Database, path: Path) -> list[str]:
    """To an SQLite file, whatever the database. Gives each attempt's checksum."""
    path.touch(0o600)
    with closing(Database(sqlite_url(path))) as copy:
        if database.file:
            formats.copy_file(database.file, path)
        else:
            copy.write_ahead()
            with database.read() as old, copy.write() as new:
                present = inspect(old).get_table_names()
                tables = [table for table in nb.metadata.sorted_tables if table.name in present]
                nb.metadata.create_all(new, tables)
                copy_rows(old, new, tables)
                journal.install(new)
        with copy.read() as db:
            return list(db.scalars(select(t.attempt.c.checksum)))


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with suppress(FileNotFoundError), path.open("rb") as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER
    return False


def _is_skipped(course: Folder, name: PurePosixPath) -> bool:
    """Caches, and what a copy of a database stands for."""
    if HOMES in name.parents:
        return name.name == "__pycache__" or name.relative_to(HOMES).parts[1:] == (".cache",)
    database = SQLITE_LOG.sub("", str(name))
    # Closing the live gradebook's file would drop the locks that this process has on it.
    if database == GRADEBOOK_FILE or course.root / database == course.db.file:
        return True
    is_log = name.parent in OWN_FOLDERS and database != str(name)
    return is_log and _is_database(course.root / database) or str(name) == MODELS

"""`blocklab init --adopt`. The steps are so ordered that a second run finishes an interrupted one.

First the copies, then the attempts in one transaction, and only then course.toml, without which
no other command opens the folder.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from sqlalchemy import Connection, inspect, select
from traitlets.config import Config

from autograde.course import create, formats, journal
from autograde.course import tables as t
from autograde.course.adoption import records, survey
from autograde.course.course import Course
from autograde.course.database import Database, copy_rows
from autograde.course.formats import GRADEBOOK_FILE
from autograde.course.settings import FILE, DatabaseSettings, Settings, parse_settings, sqlite_url
from autograde.materials import Materials, Outline
from autograde.materials.plain import CONFIG, read_config, setting, setup
from autograde.stock import schema as nb
from autograde.stock.totals import totals
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError

ORIGINALS = "before-adoption"
SANDBOXED = b".SandboxedAutograde"  # every course's config names it, in its release's module
# What a course may have chosen for itself, and keeps. Our part of its config sets none of these.
ITS_OWN = (
    ("CourseDirectory", "course_id"),
    ("ExportApp", "plugin_class"),
    ("GenerateAssignment", "preprocessors"),
)


class Adopted(NamedTuple):
    course: Course
    notes: list[str]


def adopt(root: Path) -> Adopted:
    root, notes = root.resolve(), []
    config_text = (root / CONFIG).read_bytes() if (root / CONFIG).is_file() else b""
    is_ours = SANDBOXED in config_text
    if not (root / FILE).exists():
        if is_ours:
            raise BlocklabError(f"{root} is a course that has lost its {FILE}. Restore that file.")
        if not create.is_nbgrader_folder(root):
            raise BlocklabError(f"{root} is not an nbgrader folder: it has no source/ or {CONFIG}.")
        notes = _take_over(root, read_config(root))
    if not is_ours:
        config = read_config(root)
        own = [f"c.{section}.{name}" for section, name in ITS_OWN if name in config[section]]
        block = create.config_text(leave_out=own).encode()
        text = b"\n\n# Added by `blocklab init --adopt`.\n".join(filter(None, [config_text, block]))
        mode = (root / CONFIG).stat().st_mode if config_text else 0o644
        write_whole(root / CONFIG, text, durable=True, mode=mode & 0o777)
    course = Course.open(root)
    course.take_in()
    course.publish()
    return Adopted(course, notes)


def _take_over(root: Path, config: Config) -> list[str]:
    survey.require_usual_layout(config)
    materials = Materials(root)
    setup(root, {})  # a fault in it would leave the grades with no version
    outlines = {name: materials.outline(name) for name in materials.assignments()}
    url = _own_database(root, config)
    database = Database(Settings(database=DatabaseSettings(url=url)).database_address(root))
    file = database.file
    if file and url and not file.is_file():
        raise BlocklabError(f"{CONFIG} names the gradebook {file}, which is missing.")
    with closing(database):
        if file is None or file.exists():
            with database.read() as db:
                survey.require_servable(db, outlines)
        with FileLock(root / ".blocklab" / "adopt.lock"):
            _keep_originals(root, database, file)
            if file:
                file.chmod(0o600)  # it records the seed with each grade
            formats.prepare(database, root)
            with database.write() as db, journal.silenced(db):
                notes = list(survey.differences(db, outlines))
                text = _adopt_records(db, root, outlines, config, url)
            create.add_folders_and_seed(root)
            # A database's URL may hold a password.
            write_whole(root / FILE, text.encode(), durable=True, mode=0o644 if file else 0o600)
    if "plugin_class" in config["AssignLatePenalties"]:
        notes.append(f"Your late plugin is not run for new work. Set late_penalty in {FILE}.")
    return notes


def _own_database(root: Path, config: Config) -> str:
    """As course.toml gives it: empty for the usual one, and relative if it is in the folder."""
    url = str(config["CourseDirectory"].get("db_url", ""))
    if url and not url.startswith(("sqlite:///", "postgres")):
        raise BlocklabError(
            f"{CONFIG}: db_url is neither an SQLite file nor PostgreSQL. Move the gradebook to one."
        )
    if url.startswith("sqlite:///"):
        path = (root / url.removeprefix("sqlite:///")).resolve()
        url = f"sqlite:///{path.relative_to(root) if path.is_relative_to(root) else path}"
    return "" if url == f"sqlite:///{GRADEBOOK_FILE}" else url


def _keep_originals(root: Path, database: Database, file: Path | None) -> None:
    """Until an attempt has been adopted nothing is replaced, so the copies can be made anew."""
    folder = root / ORIGINALS
    with database.read() as db:
        tables = inspect(db).get_table_names()
        if t.attempt.name in tables and db.scalar(select(t.attempt.c.id).limit(1)):
            return
        folder.mkdir(0o700, exist_ok=True)
        for name in ("autograded", "feedback"):
            shutil.rmtree(folder / name, ignore_errors=True)
            if (root / name).exists():
                shutil.copytree(root / name, folder / name, symlinks=True)
        if (root / CONFIG).exists():
            shutil.copyfile(root / CONFIG, folder / CONFIG)
        (copy := folder / GRADEBOOK_FILE).unlink(missing_ok=True)
        if file:
            formats.copy_file(file, copy)
        else:
            theirs = [table for table in nb.metadata.sorted_tables if table.name in tables]
            with closing(Database(sqlite_url(copy))) as kept, kept.write() as new_db:
                nb.metadata.create_all(new_db, theirs)
                copy_rows(db, new_db, theirs)


def _adopt_records(
    db: Connection, root: Path, outlines: dict[str, Outline], config: Config, url: str
) -> str:
    """Gives the text of course.toml."""
    for table in nb.metadata.sorted_tables:  # a table that was there already has none of ours
        for index in table.indexes:
            index.create(db, checkfirst=True)
    theirs = totals(db)
    text = (create.TEMPLATES / FILE).read_text()
    text = text.replace('counts = "best"', 'counts = "last"')  # as under nbgrader
    if url:
        text = text.replace(
            "\n\n[dask]", f"\nurl = {json.dumps(url, ensure_ascii=False)}\n\n[dask]"
        )
    if zero := setting(config, ("LateSubmissionPlugin",), "penalty_method", "") == "zero":
        text = text.replace("late_penalty = 0", "late_penalty = 100")
    text += records.assignment_tables(db, theirs, zero)
    records.adopt(db, root, outlines, parse_settings(text), theirs)
    return text

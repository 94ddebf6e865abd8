"""What every part of the course layer shares: the folder, its settings and its database."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, select

from autograde.course import facts, formats, journal, layout
from autograde.course.database import Database
from autograde.course.layout import Layout
from autograde.course.records import Kind
from autograde.course.settings import FILE, Settings, read_settings
from autograde.course.store import Store
from autograde.materials import Materials
from autograde.materials.exams import EXAMS
from autograde.materials.outline import Outline
from autograde.stock import schema as nb
from blocklab.content import catalog
from blocklab.content.files import signature
from blocklab.errors import BlocklabError, log

SEED_FILE = "seed"


def current_user() -> str:
    try:
        return os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.materials = Materials(self.root)
        self.store = Store(self.root / "attempts")
        self.scratch = self.root / ".blocklab"  # locks and half-written folders
        self.who = current_user()  # in whose name facts are appended
        self._outlines: dict[str, tuple[object, Outline]] = {}
        self._settings = read_settings(self.root)
        self._settings_text = b""
        self.db = Database(self._settings.database_address(self.root))
        formats.prepare(self.db, self.root)
        self._require_known_assignments(self._settings)

    @property
    def settings(self) -> Settings:
        """course.toml as it is now. While an edit is unsound, the last sound version holds."""
        try:
            if (text := (self.root / FILE).read_bytes()) != self._settings_text:
                try:
                    self._settings = self._require_known_assignments(read_settings(self.root))
                except BlocklabError as error:
                    log.warning("%s The earlier settings stay in force.", error)
                self._settings_text = text
        except FileNotFoundError:
            pass  # some editors save by removing the file first
        return self._settings

    @cached_property
    def files_lock(self) -> FileLock:
        """Held while a student's folders are read in or written out."""
        return FileLock(self.scratch / "files.lock", poll_interval=0.005)

    @cached_property
    def seed(self) -> str:
        """The secret from which the hidden tests draw their inputs."""
        path = self.root / SEED_FILE
        if not path.exists() or not (seed := path.read_text().strip()):
            raise BlocklabError(f"{path} is missing or empty; restore it from a backup.")
        return seed

    def assignments(self) -> list[str]:
        """The ids of those that have a folder in source/ or exams/."""
        return self.materials.assignments()

    def outline(self, assignment: str) -> Outline:
        """An assignment's title, and its exercises and points as built. Refuses an unknown id."""
        source = self.source(assignment)
        with self.db.read() as db:
            built = layout.recorded(db, assignment).get(assignment)
        return replace(source, points=built.points, manual=built.manual) if built else source

    def source(self, assignment: str) -> Outline:
        """An assignment as source/ has it now, which may be in the middle of an edit."""
        if assignment not in self._outlines:
            self.materials.require(assignment)
        folders = (self.root / kind / assignment for kind in ("source", "release", EXAMS))
        now = signature(path for folder in folders for path in folder.glob("[!.]*"))
        then, outline = self._outlines.get(assignment, (None, None))
        if outline is None or then != now:
            try:
                outline = self.materials.outline(assignment)
            except BlocklabError as error:
                self.materials.require(assignment)
                if outline is None:
                    raise
                # A notebook that is half saved must not turn a submission away.
                log.warning("%s The earlier version stays in force.", error)
            self._outlines[assignment] = now, outline
        return outline

    def chosen(self, assignment: str | None) -> list[str]:
        """One assignment, which must exist, or all of them for None."""
        return self.assignments() if assignment is None else [self.source(assignment).id]

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, which begins by making facts of what was done in Formgrader."""
        with self.db.write() as db, journal.silenced(db):
            yield db

    def next_layout(self, db: Connection, assignment: str, new_points: bool = False) -> Layout:
        """The source's if that has been built, or else the recorded one. With `new_points`, also
        the source's if it has the same cells: like a new key, that needs only a regrade."""
        source = self.source(assignment)
        old, new = layout.recorded(db, assignment).get(assignment), Layout.of(source)
        if old is None or layout.is_built(source, old, self.root / "release" / assignment):
            return new
        is_alike = (old.cells, old.manual.keys()) == (new.cells, new.manual.keys())
        return new if new_points and is_alike else old

    def settle_layout(self, db: Connection, assignment: str, new_points: bool = False) -> Layout:
        """Record `next_layout`. The marks on what it lacks stay, and return when that does."""
        old = layout.recorded(db, assignment).get(assignment)
        new = self.next_layout(db, assignment, new_points)
        facts.append(db, self.who, Kind.LAYOUT, asdict(new), assignment=assignment)
        if old and old != new:
            for key, new_key in old.renamed_in(new).items():
                for mark in facts.latest(facts.read(db, [Kind.MARK], None, assignment, key)):
                    about = mark.student, assignment, new_key
                    facts.append(db, mark.who, Kind.MARK, mark.value, *about)
        return new

    def versions(self, assignment: str) -> tuple[str, str]:
        """Of the tests as they are now, and of the course's own part in them."""
        now = self.materials.outline(assignment)
        return now.version, self.materials.own_version(now)

    def _require_known_assignments(self, settings: Settings) -> Settings:
        if unknown := set(settings.assignments) - {*self.assignments(), *catalog.built_in()}:
            with self.db.read() as db:
                unknown -= set(db.scalars(select(nb.assignment.c.name)))
        if unknown:
            raise BlocklabError(f"{FILE}: [assignments.{min(unknown)}] names no assignment.")
        return settings

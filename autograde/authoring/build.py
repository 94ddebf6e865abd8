"""`blocklab build`: work on a copy of the assignment, prove it, and only then release it."""

import json
import shutil
from contextlib import ExitStack, chdir
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Self

from filelock import FileLock

from autograde.authoring import needs, prove, review
from autograde.authoring.facts import record_facts
from autograde.authoring.fill import filled
from autograde.authoring.record import record
from autograde.grading.grader import Grader
from autograde.materials import BUNDLED, Materials, Outline
from autograde.materials.editions import keep_released
from autograde.materials.materials import UNREAD
from autograde.stock.release import generate_release
from blocklab.content import catalog
from blocklab.content.files import is_litter
from blocklab.content.manifest import BUILT, MANIFEST
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError


@dataclass
class Built:
    is_plain: bool = False
    faults: list[str] = field(default_factory=list)  # with any, nothing has been changed
    notes: list[str] = field(default_factory=list)
    prices: list[str] = field(default_factory=list)  # what each known mistake scores


class Builder:
    """For a course folder or, with None, for the course in this checkout. One runs at a time."""

    def __init__(
        self, course: Path | None, seed: str, sandbox: bool = True, every_mistake: bool = False
    ) -> None:
        self.live, self.root = Materials(course), (course or BUNDLED).resolve()
        self.seed, self.sandbox, self.every_mistake = seed, sandbox, every_mistake
        self.stage = self.root / ".blocklab" / "stage"  # on the same disk, for a swap by renaming
        self.draft = Materials(course, self.stage / "source")
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(FileLock(self.stage.with_name("build.lock")))
        shutil.rmtree(self.stage, ignore_errors=True)
        self._stack.callback(shutil.rmtree, self.stage, ignore_errors=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def grader(self) -> Grader:
        return self._stack.enter_context(Grader(self.draft, self.sandbox))

    def build(self, assignment_id: str) -> Built:
        """Raises BlocklabError for a file that cannot be used, and has then changed nothing."""
        self.live.require(assignment_id)
        try:
            built = self._build(assignment_id)
        except BlocklabError as error:
            raise BlocklabError(self._as_known(str(error))) from error
        faults, notes = ([*map(self._as_known, lines)] for lines in (built.faults, built.notes))
        return Built(built.is_plain, faults, notes, built.prices)

    def _build(self, name: str) -> Built:
        before = self.live.source_files(name)
        source, release = self.stage / "source" / name, self.stage / "release" / name
        ignored = shutil.ignore_patterns(*UNREAD, ".#*")  # Emacs's locks are links to nowhere
        shutil.copytree(self.live.source / name, source, ignore=ignored)
        outline = self.draft.outline(name)
        built = Built(outline.is_plain)
        if not outline.is_plain:
            with chdir(source):  # where its data is
                built.faults += review.slips(self.draft, outline)
                built.notes += review.notes(self.draft, outline)
                built.faults += self._topic_slips(outline)
                if built.faults:
                    return built
                self._fill_in(outline)
                built.notes += review.faint_results(outline)
        generate_release(self.stage, name, self.live.course)
        if not outline.is_plain:
            with chdir(source):
                lesson = self.draft.lesson(name)
                built.faults += prove.faults(
                    self.grader, lesson, release, self.seed, self.every_mistake, built.prices
                )
        if not built.faults:
            self._swap_in(name, before)
        return built

    def _topic_slips(self, lesson: Outline) -> list[str]:
        """A topic names private files, so an assignment of the course's own needs its own."""
        topic, home = lesson.manifest.topic, lesson.manifest.home
        return [
            f"{home / MANIFEST}: {other.id} has the topic {topic} already."
            for other in catalog.built_in().values()
            if other.topic == topic and other.home != home
            if other.id != lesson.id and other.id in self.live.assignments()
        ]

    def _fill_in(self, lesson: Outline) -> None:
        lesson.path.write_text(filled(self.draft, lesson.id), "utf-8")
        lesson = self.draft.lesson(lesson.id)
        manifest = lesson.manifest
        for exercise in manifest.coding:
            # A course records its own exercises; the installed kit already holds the others.
            if not (exercise.is_shipped and self.live.course):
                text = record(self.draft, lesson, exercise).to_text()
                write_whole(exercise.recording_file, text.encode())
        record_facts(self.draft, lesson)
        (lesson.folder / BUILT).unlink(missing_ok=True)
        if all(manifest.exercises != shipped.exercises for shipped in catalog.built_in().values()):
            facts = {
                "topic": manifest.topic,
                "exercises": [exercise.id for exercise in manifest.exercises],
                "questions": [name for e in manifest.exercises for name in e.questions],
                "modules": needs.preloaded(self.draft, lesson),
                "packages": needs.packages(self.draft, lesson),
            }
            write_whole(lesson.folder / BUILT, f"{json.dumps(facts, indent=1)}\n".encode())

    def _swap_in(self, name: str, before: dict[str, bytes]) -> None:
        source, release = self.live.source / name, self.root / "release" / name
        if self.live.source_files(name) != before:
            raise BlocklabError(f"{source} was changed during the build. Build it again.")
        after = self.draft.source_files(name)
        for file in filterfalse(is_litter, before | after):
            if file not in after:
                (source / file).unlink()
            elif before.get(file) != after[file]:
                write_whole(source / file, after[file])
        release.parent.mkdir(exist_ok=True)
        if release.exists():
            release.rename(self.stage / f"earlier {name}")
        (self.stage / "release" / name).rename(release)
        if self.live.course:
            keep_released(self.root, name)

    def _as_known(self, message: str) -> str:
        """On one line, and with each path as the author knows it in the course."""
        for folder in (self.stage / "release", self.stage / "source"):
            message = message.replace(str(folder), "source")
        return " ".join(message.replace(f"{self.root}/", "").split("\n"))

"""Finding and reading a course's assignments. Needs neither NumPy nor nbgrader.

A course folder holds its own `source/`. For the private files it uses the installed ones, except
where it has its own in `solutions/`, `suite/` or `mistakes/`.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from autograde.materials import papers, plain
from autograde.materials.exams import BLUEPRINT, EXAMS, Exam, read_exam
from autograde.materials.keys import read_keys
from autograde.materials.outline import (
    CHECK_SUFFIX,
    Notebook,
    Outline,
    is_manual,
    parse_notebook,
    tagged,
    worth,
)
from blocklab.content import catalog
from blocklab.content.files import files_under
from blocklab.content.imports import load_file
from blocklab.content.manifest import ADDED, MANIFEST, Exercise, Manifest, is_supporting, with_added
from blocklab.errors import BlocklabError

PACKAGE = Path(__file__).parents[1]
# A wheel carries source/, release/ and kit/ in the package; a checkout has them beside it.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
INSTALLED = {"suite": PACKAGE / "suite", "solutions": PACKAGE.parent / "solutions"}
# Where a topic's private file is. The second name serves an exercise that is added to a shipped
# assignment, and a copy of a shipped suite.
PRIVATE = {
    "solutions": ("solutions/{0}.py",),
    "suite": ("suite/{0}/test_{0}.py", "suite/test_{0}.py"),
    "keys": ("suite/{0}/keys.toml", "suite/keys/{0}.toml"),
    "rubric": ("suite/{0}/rubric.toml", "suite/rubrics/{0}.toml"),
    "mistakes": ("suite/{0}/mistakes.py", "mistakes/{0}.py"),
    "exam": ("suite/{0}/exam.py",),
}
NOT_GRADED = "Not graded: nbgrader ran without this course's nbgrader_config.py."
UNREAD = {".ipynb_checkpoints", "__pycache__"}  # no more, or stored versions would change
_IMPORTED = re.compile(r"^\s*(?:from|import) ([\w., ]+)", re.MULTILINE)


class Materials:
    def __init__(self, course: Path | None = None, source: Path | None = None) -> None:
        """`source` is a draft to read in place of the course's own, with its release/ beside it."""
        self.course = course and course.absolute()
        self.source = source or (self.course or BUNDLED) / "source"
        self._outlines: dict[str, tuple[object, Outline]] = {}

    def assignments(self) -> list[str]:
        return sorted({*self._in_source(), *self.exams()})

    def exams(self) -> list[str]:
        found = (self.course / EXAMS).glob(f"[!.]*/{BLUEPRINT}") if self.course else ()
        return sorted(path.parent.name for path in found)

    def exam_folder(self, exam_id: str) -> Path:
        return (self.course or BUNDLED) / EXAMS / exam_id

    def _in_source(self) -> list[str]:
        return sorted({path.parent.name for path in self.source.glob("[!.]*/*.ipynb")})

    def require(self, assignment_id: str) -> None:
        if assignment_id not in (known := self.assignments()):
            choice = f"Choose from {', '.join(known)}." if known else "Make one: `blocklab new`."
            choice += " For a course's own, add --course DIR." * (not self.course)
            raise BlocklabError(f"There is no assignment called {assignment_id!r}. {choice}")

    def outline(self, assignment_id: str) -> Outline:
        """As its files are now."""
        folder, release = self.source / assignment_id, self.source.with_name("release")
        if assignment_id not in self._outlines:
            self.require(assignment_id)
        texts = {path: path.read_bytes() for path in sorted(folder.glob("[!.]*.ipynb"))}
        if not texts:
            self.require(assignment_id)
            return self.outline_of(read_exam(self.exam_folder(assignment_id)))
        if manifest := self._manifest(folder, texts):
            texts = {folder / manifest.notebook: texts[folder / manifest.notebook]}
        released = (release / assignment_id / path.name for path in texts)
        released_texts = {path: path.read_bytes() for path in released if path.exists()}
        state = texts, released_texts, manifest
        then, outline = self._outlines.get(assignment_id, (None, None))
        if outline is None or (then, outline.version) != (state, self._version(outline)):
            outline = self._parsed(folder, *state)
            self._outlines[assignment_id] = state, outline
        return outline

    def _parsed(
        self,
        folder: Path,
        texts: dict[Path, bytes],
        released_texts: dict[Path, bytes],
        manifest: Manifest | None,
    ) -> Outline:
        notebooks = {path.stem: parse_notebook(path, text) for path, text in texts.items()}
        stubs = {
            (path.stem, grade_id): cell
            for path, text in released_texts.items()
            for grade_id, cell in tagged(parse_notebook(path, text)).items()
        }
        digest = hashlib.sha256(b"".join([*texts.values(), *released_texts.values()])).hexdigest()
        if manifest:
            manifest = self._as_set(manifest, *notebooks.values())
        title = manifest.title if manifest else folder.name
        outline = Outline(folder.name, title, manifest, notebooks, stubs, {}, {}, digest, folder)
        checks = {e.id + CHECK_SUFFIX: e.id for e in manifest.exercises} if manifest else {}
        for name, notebook in notebooks.items():
            for grade_id, points in worth(notebook).items():
                is_automatic = not (manifest or is_manual(tagged(notebook)[grade_id]))
                among = outline.points if is_automatic or grade_id in checks else outline.manual
                among[checks.get(grade_id) or outline.key(name, grade_id)] = points
        return replace(outline, version=self._version(outline))

    def outline_of(self, exam: Exam) -> Outline:
        folder, blank = self.exam_folder(exam.id), papers.notebook(exam.paper_of(""))
        stubs = {(exam.id, grade_id): cell for grade_id, cell in tagged(blank).items()}
        return Outline(
            *(exam.id, exam.title, exam.manifest(folder), {exam.id: blank}, stubs, exam.points, {}),
            digest=exam.digest,
            folder=folder,
            version=self._exam_version(exam, lambda lesson: lesson.version),
            exam=exam,
        )

    def _exam_version(self, exam: Exam, version_of: Callable[[Outline], str]) -> str:
        lessons = (self.outline(name) for name in exam.lessons if name in self._in_source())
        versions = [exam.grading_digest, *map(version_of, lessons)]
        return hashlib.sha256(repr(versions).encode()).hexdigest()[:12]

    def is_plain(self, assignment_id: str) -> bool:
        return self.outline(assignment_id).is_plain

    def version(self, assignment_id: str) -> str:
        """Changes when a grade could. For a plain assignment, that is with any of its files."""
        return self.outline(assignment_id).version

    def own_version(self, outline: Outline) -> str:
        """Changes with the course's own files that decide a grade, and never with blocklab."""
        if outline.is_plain:
            return outline.version
        if outline.exam:
            return self._exam_version(outline.exam, self.own_version)
        topics = {exercise.topic for exercise in outline.manifest.exercises}
        private = {self.file(kind, t) for t in topics for kind in ("keys", "suite", "solutions")}
        paths = {*filter(self.is_own, private), *self.supporting_files(outline)}
        paths |= {outline.folder / MANIFEST, *outline.folder.glob(f"[!.]*{ADDED}")}
        contents = self._with_imports(paths, outline.folder)
        return hashlib.sha256(b"".join(sorted(contents))).hexdigest()[:12]

    def lesson(self, assignment_id: str) -> Outline:
        """The outline of an assignment that must be neither plain nor an exam."""
        if (outline := self.outline(assignment_id)).is_plain:
            raise BlocklabError(f"{assignment_id} is a plain nbgrader assignment.")
        if outline.exam:
            raise BlocklabError(f"{assignment_id} is an exam, not a lesson.")
        return outline

    def lessons(self) -> list[Outline]:
        return [o for o in map(self.outline, self._in_source()) if not o.is_plain]

    def exercise(self, exercise_id: str) -> Exercise:
        for lesson in self.lessons():
            if exercise_id in lesson.points:
                return lesson.manifest.exercise(exercise_id)
        raise BlocklabError(f"There is no exercise called {exercise_id!r}.")

    def source_files(self, assignment_id: str) -> dict[str, bytes]:
        """What is in an assignment's source folder, by relative path."""
        folder = self.source / assignment_id
        paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
        return {str(p): (folder / p).read_bytes() for p in paths if UNREAD.isdisjoint(p.parts)}

    def supporting_files(self, outline: Outline) -> list[Path]:
        """The data and the modules that a lesson's answers may use."""
        found = () if outline.exam else files_under(outline.folder)
        return [path for path in found if is_supporting(path.relative_to(outline.folder))]

    def file(self, kind: str, topic: str) -> Path:
        """A topic's file of one of the kinds in PRIVATE: where it is, or else belongs."""
        names = [name.format(topic) for name in PRIVATE[kind]]
        own = [self.course / name for name in names] if self.course else []
        top, inside = names[0].split("/", 1)
        places = [*own, INSTALLED[top] / inside]
        return next((path for path in places if path.exists()), places[0])

    def keys_file(self, topic: str) -> Path:
        return self.file("keys", topic)

    def has_own(self, topic: str) -> bool:
        paths = [self.file(kind, topic) for kind in ("solutions", "suite", "mistakes")]
        return bool(self.course) and any(p.exists() and self.is_own(p) for p in paths)

    def load(self, path: Path, public: Path | None) -> ModuleType:
        """A private module. A course's own may import its references and what is in `public`."""
        if self.course and self.is_own(path):
            return load_file(path, public, (self.course / "solutions", INSTALLED["solutions"]))
        return load_file(path, None, (INSTALLED["solutions"],))

    def is_own(self, path: Path) -> bool:
        return not any(map(path.is_relative_to, INSTALLED.values()))

    def _manifest(self, folder: Path, notebooks: dict[Path, bytes]) -> Manifest | None:
        if own := catalog.own(folder):
            if folder / own.notebook not in notebooks:
                raise BlocklabError(
                    f"{folder / MANIFEST}: with this topic, the lesson should be {own.notebook}."
                )
            return replace(own, id=folder.name)
        shipped = catalog.built_in().get(folder.name)
        if shipped and folder / shipped.notebook in notebooks:
            return with_added(shipped, folder)
        for path, text in notebooks.items():  # a shipped lesson that was copied, or renamed
            if NOT_GRADED.encode() in text:
                cells = worth(parse_notebook(path, text))
                like = catalog.most_mentioned([cell.removesuffix(CHECK_SUFFIX) for cell in cells])
                if like is None:
                    raise BlocklabError(f"{path} has blocklab's check cells, but no {MANIFEST}.")
                return with_added(replace(like, id=folder.name, notebook=path.name), folder)
        return None

    def _as_set(self, manifest: Manifest, lesson: Notebook) -> Manifest:
        """The lesson says which exercises there are, and the keys which questions."""
        cells = [name for name in worth(lesson) if name.endswith(CHECK_SUFFIX)]
        questions = ["q1"]  # a slip in the keys is reported by whatever needs them
        with suppress(BlocklabError):
            questions = [*read_keys(self.keys_file(manifest.topic))]
        return manifest.arranged((name.removesuffix(CHECK_SUFFIX) for name in cells), questions)

    def _version(self, outline: Outline) -> str:
        if outline.is_plain:
            return plain.version(self.course, self.source_files(outline.id))
        manifest, paths = outline.manifest, set(self.supporting_files(outline))
        for exercise in manifest.exercises:
            kinds = ("keys",) if exercise.questions else ("suite", "solutions")
            paths |= {self.file(kind, exercise.topic) for kind in kinds}
        rules = [
            (e.name, e.banned, e.seconds, e.memory_mb, e.lend_reference) for e in manifest.exercises
        ]
        setting = (manifest.given, manifest.setting)
        digest = hashlib.sha256(repr((_our_version(), rules, outline.points, setting)).encode())
        for content in sorted(self._with_imports(paths, outline.folder)):
            digest.update(content)
        return digest.hexdigest()[:12]

    def _with_imports(self, paths: set[Path], public: Path) -> list[bytes]:
        """The contents of these files, and of those of the course's own that they may import."""
        contents, waiting = {}, list(paths)
        for path in waiting:
            if path in contents or not path.is_file():
                continue
            contents[path] = path.read_bytes()
            if self.course and path.suffix == ".py" and self.is_own(path):
                lines = " ".join(_IMPORTED.findall(contents[path].decode(errors="replace")))
                folders = (path.parent, public, self.course / "solutions")
                waiting += (f / f"{w}.py" for w in set(re.findall(r"\w+", lines)) for f in folders)
        return list(contents.values())


@cache
def _our_version() -> str:
    return version("blocklab")

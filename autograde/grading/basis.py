"""A digest of all that an exercise's result depends on, so that a resubmission can keep it."""

import hashlib
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from autograde.materials.materials import INSTALLED, PACKAGE
from autograde.sandbox.remote import Folder
from blocklab.content.files import files_under
from blocklab.content.manifest import KIT, Exercise
from blocklab.notebook.programs import Program


def basis_of(program: Program, exercise: Exercise, *terms: object) -> str:
    """`terms` are the tests' version, the seed, `files_digest` and the like."""
    shown = _contents([exercise.checks_file, exercise.recording_file])  # they word the message
    rules = replace(exercise, checks_file=Path(), recording_file=Path())
    code = replace(program, folder=None)
    return hashlib.sha256(ascii([_software(), shown, rules, code, terms]).encode()).hexdigest()[:32]


def files_digest(folder: Folder, lesson_folder: Path) -> str:
    """The same for every exercise of a submission, and of up to 32 MB."""
    given = [(path.relative_to(lesson_folder), _contents([path])) for path in folder.course]
    digest = hashlib.sha256(ascii(given).encode())
    for name, content in sorted(folder.own.items()):
        digest.update(ascii([folder.notebook_in, name, len(content)]).encode() + content)
    return digest.hexdigest()


@cache
def _software() -> str:
    """An upgrade of blocklab or of any package may change a result."""
    tops = KIT, PACKAGE, INSTALLED["solutions"]
    ours = (path for top in tops for path in files_under(top) if path.suffix == ".py")
    installed = sorted(path.name for top in sys.path for path in Path(top).glob("*.dist-info"))
    return hashlib.sha256(ascii([sys.version, installed, _contents(ours)]).encode()).hexdigest()


def _contents(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(p.read_bytes() for p in paths if p.is_file())).hexdigest()

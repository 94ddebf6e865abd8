"""Laying out a new course folder."""

import json
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path
from string import Template

from autograde.course.folder import SEED_FILE
from autograde.course.formats import GRADEBOOK_FILE
from autograde.course.settings import FILE
from autograde.materials import BUNDLED
from autograde.materials.plain import CONFIG
from autograde.stock import PREPROCESSORS
from autograde.stock.schema import COURSE_ID
from blocklab.content.files import is_litter
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError

TEMPLATES = Path(__file__).with_name("templates")


def lay_out(root: Path, empty: bool = False) -> None:
    require_empty(root)
    for name in () if empty else ("source", "release"):
        shutil.copytree(
            BUNDLED / name, root / name, ignore=lambda _, names: [*filter(is_litter, names)]
        )
    add_folders_and_seed(root)
    finish(root, (TEMPLATES / FILE).read_text())


def require_empty(root: Path, outside: Path | None = None) -> None:
    if (root / FILE).exists():
        raise BlocklabError(f"{root} is a course already. Choose a new folder.")
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        cure = ", or keep this nbgrader course with --adopt" if is_nbgrader_folder(root) else ""
        raise BlocklabError(f"{root} is not an empty folder. Choose a new folder{cure}.")
    if outside and root.resolve().is_relative_to(outside.resolve()):
        raise BlocklabError(f"{root} is inside the earlier course. Choose a folder beside it.")


def finish(root: Path, settings: str) -> None:
    """course.toml comes last, since it makes the folder a course."""
    if not (root / CONFIG).exists():
        (root / CONFIG).write_text(config_text())
    (root / GRADEBOOK_FILE).touch(0o600)  # it records the seed with each grade
    (root / FILE).write_text(settings, "utf-8")


def is_nbgrader_folder(root: Path) -> bool:
    return any((root / name).exists() for name in ("source", CONFIG, GRADEBOOK_FILE))


def add_folders_and_seed(root: Path) -> None:
    for name in ("source", "release", "submitted", "autograded", "feedback", "attempts"):
        (root / name).mkdir(parents=True, exist_ok=True)
    if not (root / SEED_FILE).exists():
        seed = f"{secrets.token_hex(16)}\n".encode()
        write_whole(root / SEED_FILE, seed, durable=True, mode=0o600)


def config_text(leave_out: Sequence[str] = ()) -> str:
    """Our nbgrader_config.py, without the lines that set these."""
    lines = (TEMPLATES / f"{CONFIG}.txt").read_text().splitlines(keepends=True)
    kept = "".join(line for line in lines if not line.startswith(tuple(leave_out)))
    steps = json.dumps(PREPROCESSORS, indent=4)
    return Template(kept).substitute(course_id=COURSE_ID, preprocessors=steps)

"""Bringing a student's folder up to an assignment's release, with their work kept."""

import filecmp
import shutil
import tempfile
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path

from blocklab.content.files import LITTER, files_under, is_litter
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError
from blocklab.exchange.client import FEEDBACK
from blocklab.notebook import editions, remarks
from blocklab.notebook.editions import Edition, Json
from blocklab.notebook.files import Unreadable
from blocklab.notebook.merge import Merge, with_valid_ids

# Beside the assignments' folders, so that they are never handed in.
COPIES, EARLIER = "before-corrections", "earlier-work"
_NOT_FOR_PYTEST = b'collect_ignore_glob = ["*"]  # pytest is not to check these old copies\n'


def corrections_had(folder: Path, notebooks: Collection[str]) -> int:
    """By the least corrected of the assignment's notebooks or, if they were renamed, of any."""
    present = sorted(folder.glob("*.ipynb"))
    paths = [path for path in present if path.name in notebooks] or present
    return min(map(editions.corrections_in, paths), default=0)


def receive(folder: Path, release: Mapping[str, bytes]) -> list[str]:
    """Write the files that are missing, and apply any correction. Gives what to tell of that."""
    missing = {name: content for name, content in release.items() if not (folder / name).exists()}
    lessons = {n: editions.parse(n, release[n]) for n in release if editions.is_notebook(n)}
    history = max(map(editions.earlier_editions, lessons.values()), key=len, default=[])
    merges, had = {}, len(history)
    for name, lesson in lessons.items() if history else ():
        if name in missing:
            _refuse_if_renamed(folder, name, lessons)
        elif editions.corrections(theirs := _read(folder / name)) < editions.corrections(lesson):
            merges[name] = Merge(theirs, lesson).result()
            had = min(had, editions.corrections(theirs))
    outdated = _outdated_files(folder, release, history, had)
    if not (merges or outdated):
        for name, content in missing.items():
            write_whole(folder / name, content)
        return []

    copy = _keep_copy(folder).relative_to(folder.parent).as_posix()
    told = [*(f"`{name}` was added." for name in missing), *outdated.values()]
    for name in [*missing, *outdated]:
        if name in release:
            write_whole(folder / name, release[name])
        else:
            (folder / name).unlink()
    in_notebooks = []
    for name, (notebook, changes) in merges.items():  # last, as they say that all is done
        if changes or told:
            notebook["cells"].insert(0, remarks.summary(changes + told, copy))
        write_whole(folder / name, editions.serialise(with_valid_ids(notebook)))
        in_notebooks += [f"{name}: {change}" for change in changes]
    return [*in_notebooks, *told, f"Your answers were kept. The folder as it was is in {copy}."]


def start_afresh(folder: Path, release: Mapping[str, bytes]) -> Path | None:
    """Make the folder as released. Gives where its work was moved to, if it held any.

    The folder itself stays, with its feedback: a kernel or a terminal may be standing in it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    work = [p for p in folder.iterdir() if not is_litter(p.name) and p.name != FEEDBACK]
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as draft:
        for name, content in release.items():  # first, so that a full disk changes nothing
            write_whole(Path(draft, name), content)
        if not all(_is_same(path, Path(draft, path.name)) for path in work):
            kept = _place_for_copy(folder, EARLIER)
            kept.mkdir()
            for path in work:
                path.rename(kept / path.name)
        else:
            kept = None
        for path in Path(draft).iterdir():
            if not (folder / path.name).exists():
                path.rename(folder / path.name)
    return kept


def _is_same(ours: Path, new: Path) -> bool:
    if ours.is_dir() and new.is_dir() and not ours.is_symlink():
        names = {path.name for path in (*ours.iterdir(), *new.iterdir())}
        return all(is_litter(name) or _is_same(ours / name, new / name) for name in names)
    return ours.is_file() and new.is_file() and filecmp.cmp(ours, new, shallow=False)


def _read(path: Path) -> Json:
    try:
        return editions.parse(path.name, path.read_bytes())
    except Unreadable as fault:
        raise BlocklabError(
            f"{fault} Nothing was changed. Mend it, or move it out of {path.parent.name} "
            "to get a fresh one, and try again."
        ) from None


def _refuse_if_renamed(folder: Path, name: str, lessons: Mapping[str, Json]) -> None:
    """A blank notebook beside theirs would look as if the correction had wiped their answers."""
    for path in sorted(folder.glob("[!.]*.ipynb")):
        try:
            theirs = editions.parse(path.name, path.read_bytes())
            is_behind = editions.corrections(theirs) < editions.corrections(lessons[name])
            is_renamed = path.name not in lessons and Merge(theirs, lessons[name]).is_same_lesson
        except Unreadable:
            continue
        if is_behind and is_renamed:
            raise BlocklabError(
                f"{folder.name} has no {name} to correct, so nothing was changed. Rename "
                f"{path.name} to {name}, or move it out of the folder to get a fresh one, "
                "and try again."
            )


def _outdated_files(
    folder: Path, release: Mapping[str, bytes], history: list[Edition], had: int
) -> dict[str, str]:
    """The supporting files to replace or remove, each with what to say of it."""
    outdated = {}
    # Only what is in the folder is looked at, so no name in the record can lead out of it.
    present = {path.relative_to(folder).as_posix() for path in files_under(folder)}
    known = {*release, *(name for edition in history for name in edition.files)}
    for name in sorted(present & known) if history else ():
        theirs = editions.digest((folder / name).read_bytes())
        new = editions.digest(release[name]) if name in release else None
        if editions.is_notebook(name) or theirs == new:
            continue
        if any(edition.files.get(name) == theirs for edition in history):
            outdated[name] = f"`{name}` was {'corrected' if new else 'removed'}."
        elif new and had < len(history) and history[had].files.get(name) != new:
            outdated[name] = f"`{name}` was replaced. You had changed it: yours is in the copy."
    return outdated


def _place_for_copy(folder: Path, kind: str) -> Path:
    copies = folder.with_name(kind)
    write_whole(copies / "conftest.py", _NOT_FOR_PYTEST)
    return next(path for n in count(1) if not (path := copies / f"{folder.name}-{n}").exists())


def _keep_copy(folder: Path) -> Path:
    copy = _place_for_copy(folder, COPIES)
    try:
        shutil.copytree(folder, copy, symlinks=True, ignore=shutil.ignore_patterns(*LITTER))
    except OSError:
        shutil.rmtree(copy, ignore_errors=True)
        raise BlocklabError(
            f"No copy of {folder.name} could be kept in {COPIES}, so nothing was changed. "
            "Is the disk full, or one of its files unreadable?"
        ) from None
    return copy

"""Updating an unzipped course from a newer laptop zip."""

import io
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath

from blocklab.content.files import files_under, is_litter
from blocklab.content.manifest import KIT
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError
from blocklab.exchange.folder import corrections_had, receive
from blocklab.notebook import editions

FOLDER, WHEEL = "blocklab-course", "blocklab*.whl"
Files = dict[str, bytes]


def update(course: Path, new: Path, say: Callable[[str], object]) -> bool:
    """Whether all went well. One assignment's fault does not hold up the others."""
    loose: Files = {}
    assignments: dict[str, Files] = {}
    for name, content in (_unzipped(new, course) if new.is_dir() else _zipped(new)).items():
        top, _, inside = name.partition("/")
        (assignments.setdefault(top, {}) if inside else loose)[inside or top] = content
    wheel = next((name for name in loose if PurePosixPath(name).match(WHEEL)), None)
    if not wheel:
        raise BlocklabError(f"{new} is not the course's download: it lacks the kit's .whl file.")
    if not (any(course.glob(WHEEL)) or any((course / name).is_dir() for name in assignments)):
        raise BlocklabError(f"Run this in the folder that holds your assignments, {FOLDER}.")
    for name, files in assignments.items():
        if _is_older(files, course / name):
            raise BlocklabError(f"{new} is older than your {name}, so nothing was changed.")

    is_complete = True
    for name, files in assignments.items():
        is_new = not (course / name).exists()
        try:
            changes = receive(course / name, files)
            outcome = "new" if is_new else "corrected" if changes else "up to date"
            say("\n  ".join([f"{name}: {outcome}.", *changes]))
        except (BlocklabError, OSError) as fault:
            is_complete = False
            say(f"{name}: not updated. {fault}")
    for name, content in loose.items():
        if not ((course / name).is_file() and (course / name).read_bytes() == content):
            write_whole(course / name, content)
    if not _is_installed(loose[wheel]):
        # pip alone would do nothing where the version number is the same.
        say(
            "The kit has changed too. Install it again, then restart Jupyter:\n"
            f'  python -m pip install --force-reinstall --no-deps "./{wheel}"\n'
            f'  python -m pip install "./{wheel}[lab]"'
        )
    return is_complete


def _zipped(path: Path) -> Files:
    files = {}
    for name, content in _members(path.read_bytes(), str(path)).items():
        parts = PureWindowsPath(name).parts  # which splits at either kind of slash
        if any(part == ".." or PureWindowsPath(part).anchor for part in parts):
            raise BlocklabError(f"{path} holds {name!r}, which leads out of the course's folder.")
        if len(parts) > 1 and not is_litter(PurePosixPath(*parts)):
            files["/".join(parts[1:])] = content
    return files


def _unzipped(folder: Path, course: Path) -> Files:
    folder = folder / FOLDER if (folder / FOLDER).is_dir() else folder
    if folder.samefile(course):
        raise BlocklabError(f"{folder} is your own copy. Name the one that you just downloaded.")
    paths = files_under(folder) if any(folder.glob(WHEEL)) else ()
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _members(content: bytes, name: str) -> Files:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {i.filename: archive.read(i) for i in archive.infolist() if not i.is_dir()}
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise BlocklabError(f"{name} cannot be unzipped ({error}). Download it again.") from None


def _is_older(files: Files, folder: Path) -> bool:
    lessons = {n: editions.parse(n, files[n]) for n in files if editions.is_notebook(n)}
    had = corrections_had(folder, lessons)
    return any(editions.corrections(lesson) < had for lesson in lessons.values())


def _is_installed(wheel: bytes) -> bool:
    return all(
        (path := KIT.parent / name).is_file() and path.read_bytes() == content
        for name, content in _members(wheel, "The kit's .whl file").items()
        if name.startswith(f"{KIT.name}/")
    )

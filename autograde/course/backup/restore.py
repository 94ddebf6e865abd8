"""Making a course from a backup, in a folder and a database that hold nothing."""

import gzip
import os
import shutil
import tarfile
import zlib
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import Any

import tomlkit
from sqlalchemy import inspect

from autograde.course import formats
from autograde.course.backup import TOP
from autograde.course.database import Database
from autograde.course.formats import GRADEBOOK_FILE
from autograde.course.settings import FILE, NO_SECONDS, parse_settings
from blocklab.content.files import toml_text
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError

WAITING = f"{FILE}.restoring"  # course.toml comes last, since it makes the folder a course


def restore(path: Path, root: Path, url: str = "") -> bool:
    """The gradebook goes into the empty PostgreSQL database at `url`, or else into the folder.
    Gives whether that takes a database's URL out of course.toml."""
    if root.exists() and not (root.is_dir() and not any(root.iterdir())):
        raise BlocklabError(f"{root} is not an empty folder, and a restore overwrites nothing.")
    if url and not url.startswith(("postgresql://", "postgres://")):
        raise BlocklabError("--database should start with postgresql://.")
    if not path.is_file():
        raise BlocklabError(f"There is no file {path}.")
    was_there = root.exists()
    root.mkdir(parents=True, exist_ok=True)
    (claim := root / ".restoring").mkdir()  # or two at once would clear each other's files
    try:
        _unpack(path, root)
        moved = _settle(root.resolve(), url)
    except BaseException:
        _clear(root, remove=not was_there)
        raise
    claim.rmdir()
    return moved


def _unpack(path: Path, root: Path) -> None:
    try:
        with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            links = [entry for entry in tar if not _extract(tar, entry, root)]
            while stream.read(2**20):  # its checksum comes last
                pass
        # Every folder is there before any link is, so nothing is written through one.
        for link in links:
            _place(link, root).symlink_to(link.linkname)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, FileExistsError) as error:
        raise BlocklabError(f"{path} is damaged, or is not a backup ({error}).") from None
    for name in (WAITING, GRADEBOOK_FILE):
        if (root / name).is_symlink() or not (root / name).is_file():
            raise BlocklabError(f"{path} holds no course. Give a file from `blocklab backup`.")


def _place(entry: tarfile.TarInfo, root: Path) -> Path:
    name = PurePosixPath(entry.name)
    if name.parts[:1] != (TOP,) or ".." in name.parts:
        raise tarfile.TarError(f"{entry.name[:80]!r} is outside the course")
    return root / (WAITING if name.parts[1:] == (FILE,) else name.relative_to(TOP))


def _extract(tar: tarfile.TarFile, entry: tarfile.TarInfo, root: Path) -> bool:
    """False for a link, which is left for later."""
    place = _place(entry, root)
    (place if entry.isdir() else place.parent).mkdir(0o700, parents=True, exist_ok=True)
    if entry.isdir():
        place.chmod(entry.mode & 0o777 | 0o700)
    elif entry.isreg() and (content := tar.extractfile(entry)):
        with open(place, "xb") as file:
            os.fchmod(file.fileno(), entry.mode & 0o777)
            shutil.copyfileobj(content, file)
        with suppress(OverflowError):
            os.utime(place, (entry.mtime, entry.mtime))
    elif not entry.issym():
        raise tarfile.TarError(f"{entry.name[:80]!r} is no file, folder or link")
    return not entry.issym()


def _settle(root: Path, url: str) -> bool:
    """Never the database of the course that was backed up, which may still be running."""
    text = toml_text(root / WAITING)
    earlier = parse_settings(text).database.url
    if url or earlier:
        document: Any = tomlkit.parse(NO_SECONDS.sub(r"\g<0>:00", text))
        document.setdefault("database", {})["url"] = url
        mode = 0o600 if url else 0o644  # a URL may hold a password
        write_whole(root / WAITING, (text := tomlkit.dumps(document)).encode(), mode=mode)
    with closing(Database(parse_settings(text).database_address(root))) as database:
        with database.read() as db:
            if url and inspect(db).get_table_names():
                raise BlocklabError("That database is not empty, and a restore overwrites nothing.")
        formats.prepare(database, root)
    os.sync()
    (root / WAITING).rename(root / FILE)
    return bool(earlier) and not url


def _clear(root: Path, remove: bool) -> None:
    for path in root.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if remove:
        root.rmdir()

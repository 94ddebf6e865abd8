"""The files of every attempt: one read-only zip each, named by its checksum."""

import hashlib
import io
import shutil
import zipfile
import zlib
from pathlib import Path

from autograde.course.database import StorageError
from blocklab.content.files import storable
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError

TIMESTAMP = "timestamp.txt"  # nbgrader's; never one of a submission's own files
NAME_BYTES = 255
PATH_BYTES = 1024


def checksum(files: dict[str, bytes]) -> str:
    """The SHA-256 of what `sha256sum` prints for the files, in the order of their names."""
    lines = (f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def is_plain_name(name: str) -> bool:
    """Whether this can be one part of a path."""
    sound = name == storable(name) and len(name.encode()) <= NAME_BYTES
    return sound and name not in ("", ".", "..") and not any(c in "/\\" or c < " " for c in name)


def checked(files: dict[str, bytes]) -> dict[str, bytes]:
    """The files without any timestamp.txt. Refuses names that could not be written in a folder."""
    files = {name: data for name, data in files.items() if name.split("/")[0] != TIMESTAMP}
    for name in files:
        parts = name.split("/")
        if not all(map(is_plain_name, parts)) or len(name.encode()) > PATH_BYTES:
            raise BlocklabError(f"{name[:80]!r} is not a path inside the submission's folder.")
        if any("/".join(parts[:end]) in files for end in range(1, len(parts))):
            raise BlocklabError(f"{name[:80]!r} is inside something that is a file.")
    return files


def replace_folder(folder: Path, files: dict[str, bytes], scratch: Path) -> None:
    """A crash leaves the old folder, the new one or none, never a part. One caller at a time."""
    new, old = scratch / "new", scratch / "old"
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    new.mkdir(parents=True)
    for name, data in files.items():
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        (new / name).write_bytes(data)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.exists():
        folder.rename(old)
    new.rename(folder)
    shutil.rmtree(old, ignore_errors=True)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, digest: str) -> Path:
        return self.folder / f"{digest}.zip"

    def put(self, files: dict[str, bytes]) -> str:
        """Keep the files, on the disk before this returns. Gives their checksum."""
        digest = checksum(files)
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name in sorted(files):
                archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED, 1)
        try:
            write_whole(self.path(digest), packed.getvalue(), durable=True, mode=0o444)
        except OSError as error:
            raise StorageError(f"The submission could not be stored: {error.strerror}.") from error
        return digest

    def get(self, digest: str) -> dict[str, bytes]:
        try:
            with zipfile.ZipFile(self.path(digest)) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error):
            files = None
        if files is None or checksum(files) != digest:
            raise BlocklabError(f"{self.path(digest)} is missing or damaged; restore it.")
        return files

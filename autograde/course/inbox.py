"""submitted/, which is both where work is dropped and where the attempt that counts is shown."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from autograde.course import attempts, ledger, rows, store, students
from autograde.course import tables as t
from autograde.course.database import find, upsert
from autograde.course.folder import Folder
from autograde.course.records import Attempt
from autograde.course.students import Names
from autograde.materials.outline import tags, text_of
from blocklab.content.files import LITTER_FOLDERS, decode, is_litter, signature
from blocklab.errors import BlocklabError, log
from blocklab.notebook.files import MAX_FILE_BYTES, MAX_FILES

UNREAD = "unread"  # what a folder holds when its files could not be stored
MISPLACED = "Move it into submitted/<student>/<assignment>/."
MAX_FOLDER_BYTES = 2 * MAX_FILE_BYTES
# nbgrader stamps a zone's abbreviation; these are the clear ones that zoneinfo does not know.
HOURS_AHEAD = {"CEST": 2, "EEST": 3, "EDT": -4, "CDT": -5, "MDT": -6, "PDT": -7, "PST": -8}
ZONES = {name: f"Etc/GMT{-hours:+}" for name, hours in HOURS_AHEAD.items()}


def take_in(course: Folder, assignments: list[str], student: str | None = None) -> int:
    with course.db.read() as db:
        found = find(db, t.inbox, student=student)
        seen = {(row.student, row.assignment): row.signature for row in found}
    count, called = 0, Names(course.assignments())
    for folder in _folders(course, student):
        assignment, name = called(folder.name), folder.parent.name
        is_wanted = assignment in assignments and students.is_valid_id(name)
        if is_wanted and seen.get((name, folder.name)) != _signature(folder):
            with course.files_lock:
                count += _take_in_folder(course, assignment, folder)
    return count


def take_in_own(course: Folder, assignment: str, student: str) -> None:
    """Only the folder that `show` replaces. The caller holds the lock."""
    folder = course.root / "submitted" / student / assignment
    with course.db.read() as db:
        seen = find(db, t.inbox, assignment=assignment, student=student).first()
    if os.path.lexists(folder) and not (seen and seen.signature == _signature(folder)):
        _take_in_folder(course, assignment, folder)


def strays(course: Folder) -> list[tuple[str, str]]:
    """What is in submitted/ and will not be graded, and why."""
    known, top, found = frozenset(course.assignments()), course.root / "submitted", []
    for entry in os.scandir(top) if top.is_dir() else ():
        if not students.is_valid_id(entry.name):
            found += [] if is_litter(entry.name) else [(entry.name, "That is not a student's id.")]
        elif entry.is_dir():
            # A folder that has only just changed may change again within the clock's tick.
            changed = entry.stat().st_mtime
            look = (
                _odd_names if datetime.now().timestamp() - changed > 2 else _odd_names.__wrapped__
            )
            for name in look(entry.path, changed, known):
                if not (top / entry.name / name).is_dir():
                    found.append((f"{entry.name}/{name}", MISPLACED))
                elif not _was_known(course, name):
                    found.append((f"{entry.name}/{name}", "No assignment has that name."))
        elif not is_litter(entry.name):
            found.append((entry.name, MISPLACED))
    return sorted((f"{top.name}/{path}", why) for path, why in found)


@lru_cache(maxsize=2**16)
def _odd_names(folder: str, changed: float, known: frozenset[str]) -> list[str]:
    try:
        names = set(os.listdir(folder)) - known
    except OSError:
        return []
    return [name for name in names if not (is_litter(name) or Names(known)(name) in known)]


def _was_known(course: Folder, assignment: str) -> bool:
    """Its source is gone, for now."""
    with course.db.read() as db:
        return find(db, t.inbox, assignment=assignment).first() is not None


def _inside(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not is_litter(name)]
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _folders(course: Folder, student: str | None) -> Iterator[Path]:
    wanted = student and students.folded(student)
    for own in _inside(course.root / "submitted"):
        if wanted in (None, students.folded(own.name)):
            yield from _inside(own)


def _take_in_folder(course: Folder, assignment: str, folder: Path) -> bool:
    key = {"assignment": folder.name, "student": folder.parent.name}
    now = _signature(folder)
    try:
        files, time = read_folder(folder)
    except (BlocklabError, OSError) as error:
        files, checksum, time, holds, problem = {}, "", None, UNREAD, str(error)
    else:
        checksum, problem = course.store.put(files), ""
        holds = _label(checksum, time)
    with course.write() as db:
        student, old = students.identify(db, folder.parent.name), find(db, t.inbox, **key).first()
        is_new, mends = old is None or holds not in (old.holds, old.incoming), None
        if old and holds == UNREAD:
            is_new = old.signature != now
        elif is_new and holds != UNREAD:
            earlier = rows.attempts(db, assignment=assignment, student=student)
            mends = _mended(db, course, earlier, time)
            if same := _already_have(course, earlier, old and old.holds, files, time, mends):
                is_new, holds = False, same
        if is_new:
            course.settle_layout(db, assignment)
            attempts.add(db, course.who, assignment, student, checksum, time, problem, mends)
        upsert(db, t.inbox, key, {"signature": now, "holds": holds, "incoming": None})
    return is_new


def _mended(
    db: Connection, course: Folder, earlier: list[Attempt], time: datetime | None
) -> Attempt | None:
    """The attempt that has this very time or, with no time, the last if it could not be read."""
    if time or not earlier:
        return next((a for a in reversed(earlier) if a.timed and a.time == time), None)
    own = ledger.standing(db, course, earlier[0].student, earlier[0].assignment)
    return next((a for a in own.unresolved if a.checksum and not a.our_fault), None)


def _already_have(
    course: Folder,
    earlier: list[Attempt],
    held: str | None,
    files: dict[str, bytes],
    time: datetime | None,
    mends: Attempt | None,
) -> str:
    """The label of the attempt that these files are, if they were only saved again or littered."""
    written = _as_written(files)
    if earlier and not written:
        return "nothing"
    for attempt in reversed(earlier):
        label = _label(attempt.checksum, attempt.time if attempt.timed else None)
        if time and mends:  # another attempt's files are from a tab that was left open
            is_candidate = attempt is mends or attempt.original != mends.original
        else:
            is_candidate = not time and (label == held or attempt is earlier[-1])
        with suppress(BlocklabError):  # its stored files are damaged
            if is_candidate and _as_written(course.store.get(attempt.checksum)) == written:
                return label
    return ""


def _as_written(files: dict[str, bytes]) -> dict[str, object]:
    """Without litter, and without what opening, running or saving a notebook changes in it."""
    kept: dict[str, object] = {}
    for name, content in files.items():
        if not (is_litter(name) or name.endswith("~")):
            kept[name] = content
            with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                if name.endswith(".ipynb"):
                    kept[name] = [
                        (cell["cell_type"], text, tags(cell).get("grade_id"))
                        for cell in json.loads(content)["cells"]
                        if (text := text_of(cell).replace("\r\n", "\n").strip())
                    ]
    return kept


def show(course: Folder, attempt: Attempt) -> None:
    """Put an attempt in submitted/. The caller holds the lock and has taken in what was there."""
    folder = course.root / "submitted" / attempt.student / attempt.assignment
    key = {"assignment": attempt.assignment, "student": attempt.student}
    time = attempt.time if attempt.timed else None
    label = _label(attempt.checksum, time)
    with course.db.read() as db:
        seen = find(db, t.inbox, **key).first()
    if seen and seen.holds in (label, UNREAD) and os.path.lexists(folder):
        return
    try:
        files = course.store.get(attempt.checksum) | timestamp_file(attempt)
    except BlocklabError as error:  # one damaged file holds up nobody's grade
        return log.warning("%s", error)
    with course.write() as db:
        upsert(db, t.inbox, key, {"incoming": label})
    store.replace_folder(folder, files, course.scratch)
    with course.write() as db:
        note(db, folder, attempt.checksum, time)


def note(db: Connection, folder: Path, checksum: str, time: datetime | None) -> None:
    """Record that a folder in submitted/ holds an attempt that we have."""
    values = {"signature": _signature(folder), "holds": _label(checksum, time), "incoming": None}
    upsert(db, t.inbox, {"assignment": folder.name, "student": folder.parent.name}, values)


def timestamp_file(attempt: Attempt) -> dict[str, bytes]:
    stamp = f"{attempt.time:%Y-%m-%d %H:%M:%S.%f} UTC".encode()
    return {store.TIMESTAMP: stamp} if attempt.timed else {}


def _label(checksum: str, time: datetime | None) -> str:
    return f"{checksum} {time.timestamp() if time else ''}"


def _signature(folder: Path) -> str:
    linked = folder.is_symlink() or folder.parent.is_symlink()
    try:
        found = None if linked else signature(islice(_walk(folder), MAX_FILES + 1))
    except OSError as error:
        return f"error {error.errno}"
    return hashlib.sha256(ascii(found).encode()).hexdigest()


def _walk(folder: Path) -> Iterator[Path]:
    """Everything in a folder but its subfolders themselves. No link is followed."""
    folders = [folder]
    while folders:
        for entry in list(os.scandir(folders.pop())):
            if not entry.is_dir(follow_symlinks=False):
                yield Path(entry.path)
            elif entry.name not in LITTER_FOLDERS:
                folders.append(Path(entry.path))


def read_files(folder: Path) -> dict[str, bytes]:
    if folder.is_symlink() or folder.parent.is_symlink():
        raise BlocklabError("Its folder in submitted/ is a symbolic link, which is not followed.")
    files, room = {}, MAX_FOLDER_BYTES
    for count, path in enumerate(_walk(folder), 1):
        name, status = path.relative_to(folder).as_posix(), path.lstat()
        if count > MAX_FILES:
            raise BlocklabError(f"Its folder holds over {MAX_FILES} files.")
        if not stat.S_ISREG(status.st_mode):
            if path.suffix == ".ipynb" and not is_litter(name) or name == store.TIMESTAMP:
                raise BlocklabError(f"{name} is a symbolic link or a special file; it is not read.")
            continue
        if status.st_size > MAX_FILE_BYTES:
            raise BlocklabError(f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MB.")
        if (room := room - status.st_size) < 0:
            raise BlocklabError(f"Its folder is over the limit of {MAX_FOLDER_BYTES >> 20} MB.")
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            files[name] = file.read(MAX_FILE_BYTES + 1)
    return files


def read_folder(folder: Path) -> tuple[dict[str, bytes], datetime | None]:
    files = read_files(folder)
    stamp = decode(files.get(store.TIMESTAMP, b"")).strip()
    return store.checked(files), _parse_timestamp(stamp) if stamp else None


def _parse_timestamp(text: str) -> datetime:
    """As nbgrader writes it: a date and time, then perhaps a zone or an offset. UTC if none."""
    named = re.fullmatch(r"(.*\d) ([A-Za-z][\w/+-]*)", text)
    try:
        time = datetime.fromisoformat(named[1] if named else text)
        zone = time.tzinfo or (ZoneInfo(ZONES.get(named[2], named[2])) if named else UTC)
        return time.replace(tzinfo=zone).astimezone(UTC)
    except (ValueError, KeyError, OSError, OverflowError):
        raise BlocklabError(
            f"{store.TIMESTAMP} holds {text[:40]!r}, not a time like 2027-01-31 17:00:00 UTC."
        ) from None

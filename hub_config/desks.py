"""A desk: the home that a student has for one exam. What is saved there is what is handed in."""

import os
import shutil
import stat
import subprocess
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from autograde.course import Course, store
from autograde.course.inbox import MAX_FOLDER_BYTES
from autograde.course.sitting import Sitting
from blocklab.content.files import is_litter
from blocklab.content.writing import write_whole
from blocklab.notebook.files import MAX_FILE_BYTES, MAX_FILES
from blocklab.notebook.submission import MAX_NOTEBOOKS
from hub_config import state_folder

MY_FILES = "my-files"  # in an open-book exam, where the usual home shows
MOST_FOLDERS, DEEPEST = 1000, 10


def desk_of(course: Course, sitting: Sitting) -> Path:
    """Among the homes, for their backup and their disk. No home's name has a plus sign."""
    homes = state_folder(course.root) / "homes"
    return homes / f"+{sitting.exam}" / quote(sitting.student, safe="@")


def paper_name(sitting: Sitting) -> str:
    return f"{sitting.exam}.ipynb"


def lay(course: Course, sitting: Sitting) -> Path:
    """With the student's paper on it, unless it has been laid before."""
    if not (desk := desk_of(course, sitting)).exists():
        draft = desk.with_name(f"+{desk.name}")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700, parents=True)
        for name, content in course.paper(sitting.student, sitting.exam).items():
            write_whole(draft / name, content, durable=True)
        draft.rename(desk)
    desk.chmod(0o700)  # which the student may have taken away
    return desk


def last_saved(course: Course, sitting: Sitting) -> datetime | None:
    """None if there is no desk, since their server never started."""
    with suppress(OSError, ValueError), os.scandir(desk_of(course, sitting)) as entries:
        notebooks = [entry for entry in islice(entries, MAX_FILES) if entry.name.endswith(".ipynb")]
        latest = max(entry.stat(follow_symlinks=False).st_mtime for entry in notebooks)
        return min(datetime.fromtimestamp(latest, UTC), datetime.now(UTC))
    return None


def work_on(desk: Path, paper: str) -> dict[str, bytes]:
    """As much as a submission may hold, the paper first. Nobody can be asked to tidy up now."""
    subprocess.run(["chmod", "-R", "u+rX", "--", desk], capture_output=True, check=False)
    files: dict[str, bytes] = {}
    room, notebooks = MAX_FOLDER_BYTES, 0
    for here, folders, names, folder in islice(os.fwalk(desk), MOST_FOLDERS):
        is_deep = len(Path(here).relative_to(desk).parts) == DEEPEST
        folders[:] = [] if is_deep else sorted(filter(_is_work, folders))
        in_order = sorted(names, key=lambda name: (name != paper, ".ipynb" not in name, name))
        for name in islice(filter(_is_work, in_order), MAX_FILES - len(files)):
            path, is_notebook = str(Path(here, name).relative_to(desk)), ".ipynb" in name.lower()
            if len(path.encode()) > store.PATH_BYTES or is_notebook and notebooks == MAX_NOTEBOOKS:
                continue
            if content := _whole(name, folder, min(room, MAX_FILE_BYTES)):
                files[path], room, notebooks = content, room - len(content), notebooks + is_notebook
    return files


def _is_work(name: str) -> bool:
    return store.is_plain_name(name) and not is_litter(name)


def _whole(name: str, folder: int, most: int) -> bytes:
    """Jupyter copies a file to `.~name`, and then saves in place. Either may have been cut off."""
    content = _read(name, folder, most)
    if name.endswith(".ipynb") and not content.endswith(b"\n}\n"):
        return _read(f".~{name}", folder, most) or content
    return content


def _read(name: str, folder: int, most: int) -> bytes:
    """Empty unless it is an ordinary file that fits."""
    try:
        status = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except OSError:
        return b""
    if not stat.S_ISREG(status.st_mode) or status.st_size > most:
        return b""
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
        return file.read(most)

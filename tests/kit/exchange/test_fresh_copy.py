"""Starting an assignment again, and reading its folder while Jupyter saves."""

import threading

import pytest

from blocklab.content.writing import write_whole
from blocklab.exchange import folder as folders
from blocklab.exchange.client import read_folder
from blocklab.exchange.folder import start_afresh
from tests.correction_support import contents

RELEASE = {"lesson.ipynb": b"{}", "data/words.txt": b"one"}
WORK = {"lesson.ipynb": b"mine", "lesson (1).ipynb": b"too", "data/more.txt": b"two"}


@pytest.fixture
def folder(tmp_path):
    for name, content in (RELEASE | WORK | {"feedback/receipt.txt": b"kept"}).items():
        write_whole(tmp_path / "01" / name, content)
    return tmp_path / "01"


def test_all_the_work_is_kept_and_a_second_click_makes_no_second_copy(folder):
    inode = folder.stat().st_ino
    kept = start_afresh(folder, RELEASE)
    assert contents(kept) == RELEASE | WORK
    assert contents(folder) == RELEASE | {"feedback/receipt.txt": b"kept"}
    assert folder.stat().st_ino == inode
    assert start_afresh(folder, RELEASE) is None

    (folder / "data/words.txt").write_bytes(b"eno")
    assert start_afresh(folder, RELEASE).name == "01-2"
    assert contents(kept) == RELEASE | WORK


def test_a_full_disk_changes_nothing(folder, monkeypatch):
    def full(path, content):
        raise OSError(28, "No space left on device")

    before = contents(folder.parent)
    monkeypatch.setattr(folders, "write_whole", full)
    with pytest.raises(OSError, match="No space"):
        start_afresh(folder, RELEASE)
    assert contents(folder.parent) == before


def test_a_file_that_jupyter_is_saving_is_not_read_by_half(folder):
    def finish():
        (folder / "lesson.ipynb").write_bytes(b"mine, all of it")
        (folder / ".~lesson.ipynb").unlink()

    (folder / ".~lesson.ipynb").write_bytes(b"the version before")
    threading.Timer(0.2, finish).start()
    assert read_folder(folder, 1000, 10)["lesson.ipynb"] == b"mine, all of it"

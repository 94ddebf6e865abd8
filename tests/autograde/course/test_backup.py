"""`blocklab backup` and `restore`: of a course in use, with homes that hold anything."""

import io
import os
import socket
import stat
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from autograde.course import Course, Mark, StorageError, Student
from autograde.course.backup import archive
from autograde.course.backup.restore import restore
from autograde.course.backup.save import save
from autograde.stock import schema as nb
from blocklab.content.writing import write_whole
from blocklab.errors import BlocklabError
from tests.course_support import (
    NORMS,
    blocklab,
    call,
    configure,
    grade,
    in_formgrader,
    new_course,
    postgres_server,
    total,
    work,
)


@pytest.fixture
def course(tmp_path):
    course = new_course(tmp_path / "course")
    course.add_students([Student("s01", "Zoë"), Student("s02")])
    course.submit("s01", NORMS, work(1))
    grade(course)
    course.mark("s01", NORMS, "norms_explain", Mark(1.5, comment="Good."))
    (course.root / "hub/homes/s01").mkdir(parents=True)
    return course


def restored(course, name="again", url=""):
    saved = save(course, path := course.root.with_name(f"{name}.tar.gz"))
    assert saved.missing == []
    restore(path, course.root.with_name(name), url)
    return Course.open(course.root.with_name(name)), saved


def rows(course):
    with course.db.read() as db:
        return {
            t.name: sorted(map(repr, db.execute(t.select()))) for t in nb.metadata.sorted_tables
        }


def files(root):
    paths = (path for path in root.rglob("*") if path.is_file() and "gradebook.db" not in path.name)
    return {str(p.relative_to(root)): (p.read_bytes(), p.stat().st_mode) for p in paths}


@contextmanager
def meanwhile(action, times):
    """Repeats the action in a thread, until the block ends."""
    done = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(lambda: [action(n) for n in range(times) if not done.is_set()])
        try:
            yield
        finally:
            done.set()
        running.result()


def test_every_row_and_file_comes_back_but_caches(course, tmp_path):
    caches = ["models/big", "hub/homes/s01/.cache/pip"]
    for name in [*caches, "hub/keys/new.pem", "teaching-journal", "hub/homes/s01/\udcff\n.db-wal"]:
        write_whole(course.root / name, b"text", mode=0o600)
    in_formgrader(course, "s01", "norms_explain", manual_score=2)
    again, saved = restored(course)
    assert (saved.attempts, saved.notes) == (1, [])
    assert stat.S_IMODE((tmp_path / "again.tar.gz").stat().st_mode) == 0o600
    assert rows(again) == rows(course) and total(again).score == 11
    assert files(again.root) == {k: v for k, v in files(course.root).items() if k not in caches}
    assert grade(again) == [] and again.attempts() == course.attempts()


def test_a_course_in_use_comes_back_as_it_was_at_one_moment(course):
    other = Course.open(course.root)

    def hand_in(n):
        other.submit("s02", NORMS, work(n % 4, response=f"Answer {n}"))
        grade(other)

    with meanwhile(hand_in, 200):
        copies = [restored(course, f"copy{n}")[0] for n in range(4)]
    counts = [len(again.attempts()) for again in copies]
    assert counts[0] < counts[-1]
    for again, count in zip(copies, counts, strict=True):
        grade(again)
        assert len(again.attempts()) == count
        for ours, theirs in zip(again.attempts(), course.attempts(), strict=False):
            assert (again.files(ours), ours.score) == (course.files(theirs), theirs.score)


def test_no_home_leads_out_of_itself_or_stops_a_backup(course, tmp_path, monkeypatch):
    home, secret = course.root / "hub/homes/s01", tmp_path / "outside/secret"
    write_whole(secret, b"not the course's")
    monkeypatch.chdir(home)
    for name, target in {"file": secret, "folder": secret.parent, "loop": "loop"}.items():
        os.symlink(target, name)
    os.mkfifo("pipe")
    with socket.socket(socket.AF_UNIX) as unix:
        unix.bind("socket")
    with open("sparse", "wb") as file:
        file.truncate(2**40)
    os.makedirs("d/" * 120)
    write_whole(home / "setuid", b"mine")
    os.chmod("setuid", 0o4755)
    again, saved = restored(course)
    os.unlink("sparse")
    causes = ["path is too long", "pipe: it is a socket", "socket: it is a socket", "far larger"]
    assert all(cause in note for cause, note in zip(causes, saved.notes, strict=True))
    new = again.root / "hub/homes/s01"
    assert sorted(os.listdir(new)) == ["d", "file", "folder", "loop", "setuid"]
    assert (new / "file").readlink() == secret and (new / "folder").readlink() == secret.parent
    assert stat.S_IMODE((new / "setuid").stat().st_mode) == 0o755


@pytest.mark.parametrize("swap", ["link", "pipe", "nothing"])
def test_a_file_that_is_swapped_as_it_is_opened_is_not_followed(course, monkeypatch, swap):
    path, real_open = course.root / "hub/homes/s01/swapped", os.open
    path.write_text("mine")

    def swapping(name, *args, **options):
        if name == path.name and "dir_fd" in options:
            path.unlink()
            if swap != "nothing":
                os.mkfifo(path) if swap == "pipe" else path.symlink_to(course.root / "seed")
        return real_open(name, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", swapping)
        again, saved = restored(course)
    assert os.listdir(again.root / "hub/homes/s01") == []
    assert len(saved.notes) == (swap != "nothing")


def test_a_file_that_is_saved_as_it_is_read_is_read_again(course, monkeypatch):
    path, copy = course.root / "hub/homes/s01/work.ipynb", archive._copy
    path.write_text("the first, longer version")

    def saving(descriptor, *args):
        copy(descriptor, *args)
        if os.fstat(descriptor).st_ino == path.stat().st_ino and "first" in path.read_text():
            path.write_text("the second")

    monkeypatch.setattr(archive, "_copy", saving)
    again, saved = restored(course)
    assert (again.root / "hub/homes/s01/work.ipynb").read_text() == "the second" and not saved.notes


def test_homes_and_a_gradebook_on_another_disk_go_along(course, tmp_path):
    (course.root / "hub/homes").rename(tmp_path / "homes")
    (course.root / "hub/homes").symlink_to(tmp_path / "homes")
    (tmp_path / "homes/s01/notes").write_text("mine")
    configure(course, f"[database]\nurl = 'sqlite:///{tmp_path}/grades.db'")
    course = Course.open(course.root)
    course.submit("s02", NORMS, work())
    again, _ = restored(course)
    assert again.db.file == again.root / "gradebook.db" and rows(again) == rows(course)
    assert not (again.root / "hub/homes").is_symlink()
    assert (again.root / "hub/homes/s01/notes").read_text() == "mine"


@pytest.mark.slow
def test_postgresql_comes_back_in_a_file_or_in_an_empty_database(course, tmp_path):
    with postgres_server() as url:
        configure(course, f"# Mine.\n[database]\nurl = '{url}'")
        course = Course.open(course.root)
        course.submit("s02", NORMS, work(2))
        in_formgrader(course, "s01", "norms_explain", manual_score=2)
        again, _ = restored(course)
        assert again.db.file and rows(again) == rows(course) and total(again).score == 11
        in_formgrader(again, "s01", "norms_explain", manual_score=1)
        assert (total(again).score, total(course).score) == (10, 11)

        with pytest.raises(BlocklabError, match="database is not empty"):
            restore(tmp_path / "again.tar.gz", tmp_path / "moved", url)
        with course.db._engine.connect() as db:
            db.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("CREATE DATABASE b")
        with meanwhile(lambda n: course.submit("s02", NORMS, work(response=str(n))), 200):
            moved, saved = restored(course, "moved", url.replace("/postgres?", "/b?"))
        with closing(moved), closing(course):
            assert moved.db.file is None and "# Mine." in (moved.root / "course.toml").read_text()
            assert moved.attempts() == course.attempts()[: saved.attempts]
            assert len(grade(moved)) == saved.attempts - 1 and total(moved).score == 11
            assert len(course.queue()) >= saved.attempts - 1


def test_nothing_is_overwritten(course, tmp_path):
    before, path = files(course.root), tmp_path / "backup.tar.gz"
    assert "1 attempt" in call(course, "backup", str(path))[-1]
    for place, cause in {path: "exists already", course.root / "b.tar.gz": "inside the"}.items():
        with pytest.raises(BlocklabError, match=cause):
            save(course, place)
    assert "overwrites nothing" in blocklab(tmp_path, "restore", path, course.root, expect=2)
    assert files(course.root) == before


def test_a_course_that_has_lost_a_file_is_saved_and_told(course, tmp_path):
    (lost := course.store.path(course.attempts()[0].checksum)).unlink()
    assert lost.name in call(course, "backup", str(tmp_path / "b.tar.gz"), expect=1)[-1]
    assert (tmp_path / "b.tar.gz").exists()


def test_a_full_disk_leaves_no_archive(course, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tarfile.TarFile, "addfile", full)
    with pytest.raises(StorageError, match="No backup was made.*No space"):
        save(course, tmp_path / "b.tar.gz")
    assert os.listdir(tmp_path) == ["course"]


def tar_of(*entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, kind, target in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, str(target)
            tar.addfile(entry)
    return packed.getvalue()


def test_a_damaged_or_foreign_archive_restores_nothing(course, tmp_path):
    save(course, path := tmp_path / "b.tar.gz")
    whole, outside = path.read_bytes(), tmp_path / "outside"
    outside.mkdir()
    file, link = tarfile.REGTYPE, tarfile.SYMTYPE
    for content in [
        b"",
        whole[:-4],
        whole[: len(whole) // 2],
        whole[:-8] + bytes(4) + whole[-4:],
        tar_of(("course/notes", file, "")),
        tar_of(("course/../outside/x", file, "")),
        tar_of((f"{outside}/x", file, "")),
        tar_of(("course/a", link, outside), ("course/a/x", file, "")),
        tar_of(("course/a", link, outside), ("course/a/x", link, "y")),
        tar_of(("course/a", tarfile.LNKTYPE, course.root / "seed")),
    ]:
        path.write_bytes(content)
        with pytest.raises(BlocklabError, match="damaged|holds no course"):
            restore(path, tmp_path / "again")
        assert not (tmp_path / "again").exists() and os.listdir(outside) == []

"""A correction, from the build's stamp to a student's folder."""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograde.authoring.laptop import kit_wheel
from autograde.materials import BUNDLED
from autograde.materials.editions import stamp
from blocklab.errors import BlocklabError
from blocklab.exchange.folder import COPIES, corrections_had, receive
from blocklab.notebook.editions import corrections_in, serialise
from blocklab.notebook.remarks import MARK
from tests.correction_support import answer, cells_in, code, contents, edit, sources, strip, text

STUB, MINE = "def area(r):\n    raise NotImplementedError()", "def area(r):\n    return 3 * r * r"
NEW_STUB = STUB.replace("(r)", "(r, pi)")
LESSON = {
    cell["id"]: cell
    for cell in [
        text("title", "# Circles"),
        code("setup", "pi = 3"),
        text("task", "## Area\n\nWrite area."),
        answer("area", STUB),
        code("demo", "area(1)"),
        text("recap", "## Recap"),
    ]
}


class Lab:
    """An assignment that is published, and one student's folder of it."""

    def __init__(self, root: Path) -> None:
        self.root, self.release, self.folder = root, root / "release", root / "home" / "lab"
        self.notebook = self.folder / "lab.ipynb"

    def publish(self, cells=None, files=(), minor=5, names=("lab.ipynb",), **changed):
        cells = [c for c in (LESSON | changed).values() if c] if cells is None else cells
        cells = [{k: v for k, v in c.items() if k != "id" or minor == 5} for c in cells]
        notebook = {"nbformat": 4, "nbformat_minor": minor, "metadata": {}, "cells": cells}
        source, after = self.root / "source", self.root / "after"
        for folder in (source, after):
            folder.mkdir(exist_ok=True)
            for name, content in (dict.fromkeys(names, serialise(notebook)) | dict(files)).items():
                (folder / name).write_bytes(content)
        stamp(source, self.release, after)
        shutil.rmtree(self.release, ignore_errors=True)
        after.rename(self.release)

    def fetch(self):
        return receive(self.folder, contents(self.release))

    def correct(self):
        """Gives the cells' texts, without the notes."""
        before = contents(self.folder)
        self.told = "\n".join(self.fetch())
        nbformat.validate(nbformat.read(self.notebook, 4))
        assert contents(max((self.folder.parent / COPIES).glob("lab-*"))) == before
        once = contents(self.folder.parent)
        assert self.fetch() == [] and contents(self.folder.parent) == once
        return [source for source in sources(self.notebook) if not source.startswith(MARK)]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    lab.publish()
    lab.fetch()
    edit(lab.notebook, {"area": lambda cell: [{**cell, "source": MINE}, code("own", "area(2)")]})
    return lab


def test_a_build_with_no_change_stamps_nothing(lab):
    for count, recap in enumerate([LESSON["recap"], text("recap", "## Summary")]):
        lab.publish(recap=recap)
        released = contents(lab.release)
        lab.publish(recap=recap)  # from a source that has lost the record
        assert contents(lab.release) == released == contents(lab.root / "source")
        assert corrections_in(lab.release / "lab.ipynb") == count
    assert receive(lab.root / "fresh", released) == [] and contents(lab.root / "fresh") == released


@pytest.mark.parametrize("stripped", [False, True])
def test_untouched_cells_follow_the_lesson_over_several_corrections(lab, stripped):
    if stripped:
        strip(lab.notebook)
    lab.publish(setup=code("setup", "pi = 3.1"), demo=None)
    lab.publish(setup=code("setup", "pi = 3.14"), demo=None, more=text("more", "Next: spheres."))
    assert corrections_had(lab.folder, ["lab.ipynb"]) == 0
    task = LESSON["task"]["source"]
    expected = ["# Circles", "pi = 3.14", task, MINE, "area(2)", "## Recap", "Next: spheres."]
    assert lab.correct() == expected
    assert corrections_had(lab.folder, ["lab.ipynb"]) == 2
    for told in (lab.told, sources(lab.notebook)[0]):
        assert "Under “Circles”: a code cell was corrected." in told
        assert "Under “Area”: a code cell was removed." in told
        assert "Under “Recap”: a text cell was added." in told


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize("id", ["area", "renamed"])
def test_a_new_stub_is_shown_and_never_overrides_their_answer(lab, stripped, id):
    if stripped:
        strip(lab.notebook)
    lab.publish(area=answer(id, NEW_STUB))
    assert MINE in lab.correct() and "the cell for your answer changed" in lab.told
    assert any("> def area(r, pi):" in source for source in sources(lab.notebook))
    exec("\n".join(c["source"] for c in cells_in(lab.notebook) if c["cell_type"] == "code"), {})


def test_a_cell_that_both_changed_is_there_twice_and_the_correction_runs_last(lab):
    edit(lab.notebook, {"setup": "pi = 3; e = 2", "demo": "area(7)", "title": lambda _: []})
    lab.publish(setup=code("setup", "pi = 3.14"))
    corrected = lab.correct()
    assert corrected[:2] == ["pi = 3; e = 2", "pi = 3.14"] and "area(7)" in corrected


def test_a_moved_exercise_takes_their_cells_with_it(lab):
    order = ["title", "setup", "demo", "recap", "task", "area"]
    lab.publish([LESSON[id] for id in order])
    assert lab.correct()[2:] == ["area(1)", "## Recap", LESSON["task"]["source"], MINE, "area(2)"]


def test_several_notebooks_of_format_4_2(tmp_path):
    lab, rule = Lab(tmp_path), text("", "---")
    lab.publish([rule, text("", "Teh task"), LESSON["area"], rule], minor=2)
    lab.fetch()
    lab.notebook.write_text(lab.notebook.read_text().replace("raise Not", "return Not"))
    names = ["lab.ipynb", "two.ipynb"]
    lab.publish([rule, text("", "The task"), LESSON["area"], rule], minor=2, names=names)
    assert lab.correct() == ["---", "The task", STUB.replace("raise", "return"), "---"]
    assert (lab.folder / "two.ipynb").read_bytes() == (lab.release / "two.ipynb").read_bytes()
    assert "a text cell was corrected" in lab.told and "removed" not in lab.told
    for _ in range(2):
        lab.publish([rule], minor=2, names=names)
        assert [corrections_in(lab.release / name) for name in names] == [2, 2]
    assert corrections_had(lab.folder, names) == 1


def test_supporting_files(tmp_path):
    lab = Lab(tmp_path)
    lab.publish(files=dict.fromkeys(["fixed", "both", "edited", "gone", "gone_edited"], b"old"))
    lab.fetch()
    for name in ("both", "edited", "gone_edited", "notes"):
        (lab.folder / name).write_bytes(b"mine")
    lab.publish(files={"fixed": b"new", "both": b"new", "edited": b"old", "added": b"new"})
    lab.correct()
    files = contents(lab.folder)
    del files["lab.ipynb"]
    assert files == dict.fromkeys(["fixed", "both", "added"], b"new") | dict.fromkeys(
        ["edited", "gone_edited", "notes"], b"mine"
    )
    assert "`both` was replaced. You had changed it" in lab.told


def test_what_cannot_be_corrected_is_named_and_left_alone(lab):
    lab.publish(recap=None, files={"data": b"new"})

    def refused(message):
        before = contents(lab.folder)
        with pytest.raises(BlocklabError, match=message):
            lab.fetch()
        assert contents(lab.folder) == before

    (lab.folder.parent / COPIES).mkdir()
    (lab.folder.parent / COPIES / "lab-1").symlink_to("nowhere")
    refused("No copy of lab could be kept")
    renamed = lab.notebook.rename(lab.folder / "mine.ipynb")
    refused("Rename mine.ipynb to lab.ipynb")
    for damaged in (renamed.read_bytes()[:-40], b"[]", b""):
        lab.notebook.write_bytes(damaged)
        refused("lab.ipynb is .*not a notebook.* Nothing was changed")


@pytest.mark.slow
def test_pytest_leaves_the_copy_alone(tmp_path):
    release, home = tmp_path / "release", tmp_path / "home"
    for folder in (release, home / "01-norms"):
        shutil.copytree(BUNDLED / "release" / "01-norms", folder)
    edit(release / "norms.ipynb", {"recap": "## Summary"})
    stamp(release, home / "01-norms", release)
    assert receive(home / "01-norms", contents(release))
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q"]
    listed = subprocess.run(command, cwd=home, capture_output=True, text=True, check=True).stdout
    assert "01-norms/norms.ipynb" in listed and COPIES not in listed


def edition():
    kinds = st.sampled_from([text, code, answer])
    cells = st.lists(st.tuples(kinds, st.sampled_from("abcde"), st.sampled_from("xyz")), min_size=1)
    return cells.map(lambda cs: [*{id: kind(id, id + word) for kind, id, word in cs}.values()])


@settings(max_examples=150)
@given(
    editions=st.lists(edition(), min_size=2, max_size=3),
    actions=st.lists(st.sampled_from(["leave", "write", "add", "delete"]), min_size=5, max_size=5),
    stripped=st.booleans(),
)
def test_nothing_that_a_student_wrote_is_lost_and_twice_is_as_once(editions, actions, stripped):
    does = {
        "leave": lambda cell: [cell],
        "write": lambda cell: [{**cell, "source": f"mine_in_{cell['id']}"}],
        "add": lambda cell: [cell, code(f"own-{cell['id']}", f"mine_below_{cell['id']}")],
        "delete": lambda cell: [],
    }
    with tempfile.TemporaryDirectory() as root:
        lab = Lab(Path(root))
        lab.publish(editions[0])
        lab.fetch()
        edit(lab.notebook, {c["id"]: does[a] for c, a in zip(editions[0], actions, strict=False)})
        if stripped:
            strip(lab.notebook)
        written = sorted(source for source in sources(lab.notebook) if "mine" in source)
        for cells in editions[1:]:
            lab.publish(cells)
        if corrections_in(lab.release / "lab.ipynb"):
            corrected = lab.correct()
            assert sorted(source for source in corrected if "mine" in source) == written
            if set(actions[: len(editions[0])]) == {"leave"}:
                assert corrected == [cell["source"] for cell in editions[-1]]


def download(lab, name, **more):
    wheel_name, wheel = kit_wheel()
    files = {f"lab/{path}": content for path, content in contents(lab.release).items()}
    with zipfile.ZipFile(lab.root / name, "w") as archive:
        for path, content in (files | {wheel_name: wheel} | more).items():
            archive.writestr(f"blocklab-course/{path}", content)
    return lab.root / name


def update(folder, new):
    command = [sys.executable, "-m", "blocklab", "update", new]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("unzipped", [False, True])
def test_updating_a_laptop(lab, unzipped):
    home, old = lab.folder.parent, download(lab, "old.zip")
    lab.publish(recap=text("recap", "## Summary"))
    new = download(lab, "new.zip", **{"next/data.csv": b"1"})
    if unzipped:
        shutil.unpack_archive(new, new := lab.root / "Downloads")
    status, said = update(home, new)
    assert status == 0 and "lab: corrected." in said and "next: new." in said, said
    assert {MINE, "## Summary"} <= set(sources(lab.notebook)) and "pip" not in said
    once = contents(home)
    assert update(home, new) == (0, "lab: up to date.\nnext: up to date.\n")
    assert update(home, old) == (1, f"{old} is older than your lab, so nothing was changed.\n")
    assert contents(home) == once


def test_a_laptop_is_told_of_a_new_kit(lab):
    with zipfile.ZipFile(lab.root / "wheel", "w") as wheel:
        wheel.writestr("blocklab/errors.py", "newer")
    new = download(lab, "new.zip", **{kit_wheel()[0]: (lab.root / "wheel").read_bytes()})
    assert f'--force-reinstall --no-deps "./{kit_wheel()[0]}"' in update(lab.folder.parent, new)[1]
    assert (lab.folder.parent / kit_wheel()[0]).read_bytes() == (lab.root / "wheel").read_bytes()


def test_a_bad_download_or_folder_gets_one_line_and_changes_nothing(lab):
    home = lab.folder.parent
    cases = [
        (home, download(lab, "up.zip", **{"../../out": b""}), "leads out of"),
        (home, download(lab, "windows.zip", **{"lab\\..\\..\\out": b""}), "leads out of"),
        (home, download(lab, "drive.zip", **{"lab/C:/out": b""}), "leads out of"),
        (home, lab.notebook, "cannot be unzipped"),
        (home, lab.release, "is not the course's download"),
        (home, "absent.zip", "No such file"),
        (home, ".", "is your own copy"),
        (lab.folder, download(lab, "good.zip"), "Run this in the folder that holds"),
    ]
    before = contents(lab.root)
    for folder, new, message in cases:
        status, said = update(folder, new)
        assert status == 1 and message in said and said.count("\n") == 1, said
    assert contents(lab.root) == before

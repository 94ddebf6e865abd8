"""The wheel, and the kit alone, each in an environment of its own outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from email import message_from_bytes
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from autograde.materials import BUNDLED
from tests.support import as_bytes, notebook, reference


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def needed_by(requirements, extras=("",), found=None):
    found = {} if found is None else found
    for requirement in map(Requirement, requirements or ()):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in extras):
            installed = distribution(requirement.name)
            if installed.name not in found or requirement.extras:
                found[installed.name] = installed
                needed_by(installed.requires, ("", *requirement.extras), found)
    return found


def install(wheel, prefix):
    """A new environment with the wheel and only what it requires, linked from this one's copies."""
    venv.create(prefix, symlinks=True)
    python = prefix / "bin" / "python"
    with zipfile.ZipFile(wheel) as archive:
        metadata = next(name for name in archive.namelist() if name.endswith("/METADATA"))
        requirements = message_from_bytes(archive.read(metadata)).get_all("Requires-Dist")
    for installed in needed_by(requirements).values():
        for file in installed.files:
            source = os.path.normpath(file.locate())
            target = prefix / os.path.relpath(source, sys.prefix)
            if target.exists():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if target.parent == python.parent:  # a script, which names its interpreter
                script = Path(source).read_bytes()
                target.write_bytes(script.replace(sys.prefix.encode(), bytes(prefix)))
                target.chmod(0o755)
                continue
            try:
                os.link(source, target)
            except OSError:
                shutil.copy(source, target)
    pip = (sys.executable, "-m", "pip", "--python", python)
    status, said = run(*pip, "install", "--no-index", wheel, cwd=prefix)
    assert status == 0, said
    return prefix / "bin"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("stranger")
    yield home
    shutil.rmtree(home)


@pytest.fixture(scope="module")
def blocklab(home):
    status, said = run(
        sys.executable, "-m", "build", "--no-isolation", "-o", home, BUNDLED, cwd=home
    )
    assert status == 0, said
    command = install(next(home.glob("*.whl")), home / "platform") / "blocklab"
    status, said = run(command, "init", "course", cwd=home)
    assert status == 0, said
    return command


def test_the_wheel_grades_and_its_sandbox_hides_the_private_packages(home, blocklab):
    (site,) = home.glob("platform/lib/*/site-packages")
    lesson = site / "autograde/bundled/source/01-norms/norms.ipynb"
    assert lesson.is_file()
    submissions = {
        # This environment lies in a temporary folder, and must not vanish behind the answer's own.
        "honest": notebook(layer_norm=f"import tqdm\n{reference('layer_norm')}"),
        "prying": notebook(
            layer_norm="from solutions.norms import LayerNorm",
            rms_norm=f"RMSNorm = open({str(lesson)!r})",
        ),
    }
    for student, submission in submissions.items():
        folder = home / "course/submitted" / student / "01-norms"
        folder.mkdir(parents=True)
        (folder / "norms.ipynb").write_bytes(as_bytes(submission))
    status, said = run(blocklab, "autograde", "--jobs", 1, cwd=home / "course")
    assert status == 0, said
    honest, prying = (
        (home / f"course/feedback/{s}/01-norms/norms.html").read_text() for s in submissions
    )
    assert "Error" not in honest
    assert "ModuleNotFoundError" in prying and "FileNotFoundError" in prying


def test_the_laptop_zip_is_all_that_a_student_needs(home, blocklab):
    assert run(blocklab, "laptop", "01-norms", "--course", "course", cwd=home)[0] == 0
    shutil.unpack_archive(home / "laptop.zip", home / "laptop")
    (folder,) = (home / "laptop").iterdir()
    (wheel,) = folder.glob("*.whl")
    assert wheel.name in (folder / "README.txt").read_text()
    python = install(wheel, home / "student") / "python"
    for absent in ("nbgrader", "autograde", "solutions"):
        assert run(python, "-c", f"import {absent}", cwd=folder)[0] == 1

    path = folder / "01-norms" / "norms.ipynb"
    work = json.loads(path.read_text())
    next(cell for cell in work["cells"] if cell["id"] == "layer_norm")["source"] = reference(
        "layer_norm"
    )
    path.write_bytes(as_bytes(work))
    status, said = run(python, "-m", "pytest", "-k", "layer_norm", cwd=path.parent)
    assert status == 0 and " passed" in said, said

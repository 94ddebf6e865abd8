"""The wheel, and the kit alone, each in an environment of its own outside the checkout."""

import json
import shutil
import sys
import tomllib

import pytest

from autograde.course import Course
from autograde.materials import BUNDLED
from tests.install_support import install, link, needed_by, run
from tests.support import as_bytes, notebook, reference

pytestmark = pytest.mark.slow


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
    assert Course.open(home / "course").attempts("honest")[0].score == 12
    assert "ModuleNotFoundError" in prying and "FileNotFoundError" in prying


def test_it_installs_from_a_git_url(home):
    repository = home / "repository"
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=BUNDLED)[1]
    for name in (name for name in listed.splitlines() if (BUNDLED / name).is_file()):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(BUNDLED / name, repository / name)
    git = ["git", "-c", "user.name=blocklab", "-c", "user.email=blocklab@example.edu"]
    for step in (["init"], ["add", "."], ["commit", "--message=This checkout"]):
        assert run(*git, *step, cwd=repository)[0] == 0
    wanted = tomllib.loads((BUNDLED / "pyproject.toml").read_text())["project"]["dependencies"]
    python = link(needed_by(wanted), home / "from-git")
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-index"]
    status, said = run(*pip, "--no-build-isolation", f"git+{repository.as_uri()}", cwd=home)
    assert status == 0, said
    shutil.rmtree(repository)

    command = python.with_name("blocklab")
    assert run(command, "init", "second", cwd=home)[0] == 0
    lesson = "second/source/01-norms/norms.ipynb"
    status, said = run(command, "grade", "--assignment=01-norms", "--json", lesson, cwd=home)
    assert status == 0 and json.loads(said)["score"] == 12, said


def test_the_laptop_zip_is_all_that_a_student_needs(home, blocklab):
    assert run(blocklab, "laptop", "01-norms", "--course", "course", cwd=home)[0] == 0
    shutil.unpack_archive(home / "laptop.zip", home / "laptop")
    (folder,) = (home / "laptop").iterdir()
    (wheel,) = folder.glob("*.whl")
    readme, guide = ((folder / name).read_text() for name in ("README.txt", "GUIDE.md"))
    for text in (readme, guide):
        assert wheel.name in text and "-m venv" in text and "pip install torch" in text
    assert "only the course's packages" in readme and ".md" not in guide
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

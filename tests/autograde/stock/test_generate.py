"""A correction that nbgrader generates reaches students, like one that is built."""

import shutil
from contextlib import closing

import pytest
from nbgrader.apps import NbGraderAPI

from autograde.authoring.scaffold import new_exercise
from autograde.course import Course
from autograde.grading.grader import Grader
from autograde.grading.job import Job
from autograde.materials import Materials
from autograde.materials.plain import CONFIG, read_config
from blocklab.exchange.folder import receive
from blocklab.notebook.editions import corrections_in
from tests.authoring_support import Author
from tests.correction_support import contents, edit, sources, strip, text
from tests.course_support import nbgrader


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    author = Author(tmp_path_factory.mktemp("generate") / "course", "f", why="written")
    author.edit_cells(lambda cells: cells.append(text("recap", "## Recap")))
    return author.build()


@pytest.fixture
def author(built, tmp_path):
    return built.copy_to(tmp_path / "course")


def press_generate(author):
    """What Formgrader's button calls."""
    return NbGraderAPI(config=read_config(author.root)).generate_assignment("own")["success"]


def run_the_command(author):
    return nbgrader(author.root, "generate_assignment", "own", "--force")


def sync(author):
    with closing(Course.open(author.root)) as course:
        course.sync_assignment("own")


def editions(author):
    return corrections_in(author.path("release/own/own.ipynb"))


@pytest.mark.parametrize("generate", [press_generate, run_the_command, sync])
@pytest.mark.sampled(1)
def test_the_correction_arrives_and_the_written_answer_stays(author, tmp_path, generate):
    shutil.rmtree(author.path(".blocklab"))  # as in a course that was never built
    home = author.students_folder(tmp_path, why="Mine.")
    strip(home / "own.ipynb")
    handed_in = contents(home)
    edit(author.path("lesson"), {"recap": "## In short"})
    generate(author)
    with Grader(Materials(author.root)) as grader:
        assert grader.grade(Job("own", handed_in, "seed")).responses == {"why": "Mine."}
    assert receive(home, contents(author.path("release/own")))
    assert sources(home / "own.ipynb")[-2:] == ["Mine.", "## In short"]


def test_only_a_change_is_an_edition_and_the_courses_own_hook_still_runs(author):
    hook = "\nc.GenerateAssignment.post_convert_hook = lambda **_: (root / 'ran').touch()\n"
    author.write(CONFIG, author.path(CONFIG).read_text() + hook)
    assert press_generate(author) and editions(author) == 0
    assert author.path("ran").exists()
    author.write("source/own/data.txt", "1")
    assert press_generate(author) and press_generate(author) and editions(author) == 1
    new_exercise(author.root, "own", "g", "g", 1)
    assert editions(author.build()) == 2


@pytest.mark.parametrize("again", [press_generate, Author.build])
def test_a_failure_that_deletes_the_release_loses_no_edition(author, again):
    author.edit("lesson", "=== END SOLUTION ===", "=== THE END ===")
    assert not press_generate(author) and not author.path("release/own").exists()
    author.edit("lesson", "=== THE END ===", "=== END SOLUTION ===")
    author.edit("lesson", "## Recap", "## In short")
    assert again(author) and editions(author) == 1

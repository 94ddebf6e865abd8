"""A release follows the course's nbgrader_config.py, and a fault in it is one line."""

import shutil

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from autograde.materials import BUNDLED
from autograde.stock.release import generate_release
from blocklab.errors import BlocklabError
from tests.autograde.stock.assignments import (
    add_autotests,
    answer_cell,
    graded_cell,
    write_config,
    write_notebook,
)
from tests.course_support import NORMS, nbgrader

OWN_WAYS = (
    "c.ClearSolutions.begin_solution_delimeter = 'DEBUT'",
    "c.ClearSolutions.end_solution_delimeter = 'FIN'",
    "c.ClearSolutions.code_stub = {'python': '...  # TODO'}",
    "c.ClearHiddenTests.begin_test_delimeter = 'SECRET'",
    "c.ClearHiddenTests.end_test_delimeter = 'PUBLIC'",
    "c.CourseDirectory.ignore.append('*.key')",
)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.slow
def test_a_staged_release_is_the_one_that_stock_nbgrader_makes(tmp_path, capfd):
    course, stage = tmp_path / "course", tmp_path / "stage [1]"
    write_notebook(course / "header.ipynb", new_markdown_cell("Work alone."))
    write_config(course, *OWN_WAYS, "c.IncludeHeaderFooter.header = 'header.ipynb'", "print(1)")
    add_autotests(course)
    write_notebook(
        course / "source/ps1/one.ipynb",
        answer_cell("def square(x):\n    # DEBUT\n    return x * x\n    # FIN"),
        graded_cell("### AUTOTEST square(2)\n# SECRET\nassert square(31)\n# PUBLIC", "test", 1),
    )
    for name in ("data.txt", "answers.key"):
        (course / "source/ps1" / name).touch()
    shutil.copytree(course / "source", stage / "source")
    (stage / "release/ps1").mkdir(parents=True)
    (stage / "release/ps1/deleted.txt").touch()

    generate_release(stage, "ps1", course)

    assert capfd.readouterr() == ("", "") and not list(tmp_path.rglob("*.db"))
    ours = contents(stage / "release/ps1")
    assert set(ours) == {"one.ipynb", "data.txt"}
    assert "TODO" in ours["one.ipynb"] and "square(31)" not in ours["one.ipynb"]
    nbgrader(course, "generate_assignment", "ps1")
    assert ours == contents(course / "release/ps1")


def test_a_lesson_is_released_alike_whatever_the_courses_delimiters_and_stubs(tmp_path):
    shutil.copytree(BUNDLED / "source" / NORMS, tmp_path / "source" / NORMS)
    write_config(tmp_path, *OWN_WAYS)
    generate_release(tmp_path, NORMS)
    assert contents(tmp_path / "release" / NORMS) == contents(BUNDLED / "release" / NORMS)


@pytest.mark.parametrize(
    ("cells", "config", "words"),
    [
        ([answer_cell("### BEGIN SOLUTION")], "", "one.ipynb: no end solution"),
        ([answer_cell(), answer_cell()], "", "one.ipynb: Duplicate grade id: square"),
        ([graded_cell("### AUTOTEST nothing", "t", 1)], "", "one.ipynb: .*NameError"),
        ([new_code_cell("### AUTOTEST 1")], "", "one.ipynb: AutoTest region .* non-grade"),
        ([], "c.IncludeHeaderFooter.footer = 'gone.ipynb'", "gone.ipynb"),
        ([], "import not_there", "nbgrader_config.py, line 2 .*not_there"),
        ([], "c.ClearSolutions.text_stub = 3", "nbgrader_config.py: .*text_stub"),
    ],
)
def test_a_fault_is_one_line_and_leaves_the_earlier_release(tmp_path, capfd, cells, config, words):
    write_notebook(tmp_path / "source/ps1/one.ipynb", answer_cell())
    generate_release(tmp_path, "ps1")
    before = contents(tmp_path / "release/ps1")
    write_notebook(tmp_path / "source/ps1/one.ipynb", *cells)
    write_config(tmp_path, config)
    add_autotests(tmp_path)
    with pytest.raises(BlocklabError, match=words) as error:
        generate_release(tmp_path, "ps1")
    assert "\n" not in str(error.value) and capfd.readouterr() == ("", "")
    assert [path.name for path in (tmp_path / "release").iterdir()] == ["ps1"]
    assert contents(tmp_path / "release/ps1") == before

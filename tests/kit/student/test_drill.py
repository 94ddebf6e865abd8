"""`practice()`, as a learner meets it."""

import random
import re
import shutil

import pytest

from autograde.authoring.problems import template_slips
from autograde.materials import BUNDLED
from autograde.materials.outline import text_of
from blocklab import practice
from blocklab.errors import BlocklabError
from blocklab.student import drill
from blocklab.student.drill import Drill, offered
from tests.support import LESSONS

KINDS = {"calculation", "shape", "parameter", "order", "debugging", "audit"}


@pytest.fixture
def learner(tmp_path):
    return Drill(tmp_path / "home" / "practice.json", random.Random(0))


def key(learner):
    return learner.asked[-1].posed.key["answer"]


def miss(learner):
    """A reply of the right form, and wrong."""
    choices = learner.asked[-1].posed.key.get("choices", ())
    wrong = (7, 7, 777) if "(" in key(learner) else -7777
    return learner.mark(next((c for c in choices if c != key(learner)), wrong))


@pytest.mark.slow
def test_problems_do_not_run_out_and_each_is_marked_with_its_working(learner, tmp_path):
    texts = set()
    for turn in range(300):
        texts.add(learner.ask(tmp_path))
        said = learner.mark(key(learner)) if turn % 5 else miss(learner)
        assert said.startswith("**Right" if turn % 5 else "**Not quite")
        assert learner.asked[-1].posed.working in said
    assert len(texts) > 270
    assert {re.match(r"\*\*(\w+)", text)[1].lower() for text in texts} >= KINDS


def test_a_miss_comes_back_until_it_is_right_twice_also_in_a_new_kernel(learner, tmp_path):
    learner.ask(tmp_path)
    missed = learner.asked[0].name
    miss(learner)
    later = Drill(learner.memory, random.Random(1))
    for _ in range(8):
        text = later.ask(tmp_path)
        later.mark(key(later))
    assert [asked.name == missed for asked in later.asked] == [True, False, True] + [False] * 5
    assert "missed" not in text


def test_a_second_run_and_a_reply_of_the_wrong_form_count_for_nothing(learner, tmp_path):
    assert "No problem is open" in learner.mark(3)
    learner.ask(tmp_path, "parameter")
    assert "one number. That was not counted" in learner.mark("b")
    assert miss(learner) == learner.mark(key(learner))
    assert learner.memory.read_text().endswith(", 2]]")


@pytest.mark.parametrize("damage", [b"", b"{", b"7", b'[["a"]]', b"\xff"])
def test_a_damaged_memory_is_forgotten(learner, tmp_path, damage):
    learner.memory.parent.mkdir()
    learner.memory.write_bytes(damage)
    learner.ask(tmp_path)
    assert learner.mark(key(learner)).startswith("**Right")


def test_it_keeps_to_the_lessons_so_far_or_to_what_is_asked_for(tmp_path):
    def lessons(*arguments):
        return {manifest.id for manifest, _ in offered(*arguments).values()}

    assert lessons(tmp_path / "02-dropout") == {"00-tour", "01-norms", "02-dropout"}
    assert lessons(tmp_path / "02-dropout", "04") == lessons(tmp_path, "Attention")
    assert lessons(tmp_path, "audit") == {"07-audit"}
    with pytest.raises(BlocklabError, match="no practice about 'sums'. Choose from audit, calc"):
        offered(tmp_path, "sums")


@pytest.fixture
def said(learner, tmp_path, monkeypatch, capsys):
    """What a call of `practice` shows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(drill, "DRILL", learner)
    return lambda *reply, **about: practice(*reply, **about) or capsys.readouterr().out


@pytest.mark.parametrize(("about", "lesson"), [(4, "04"), ("4", "04"), (0, "00"), (12, "12")])
def test_a_lesson_is_known_by_its_number_however_it_is_written(said, about, lesson):
    assert all(f"from {lesson}-" in said(about=about) for _ in range(3))


def test_a_subject_in_the_replys_place_costs_nothing(said, learner):
    assert 'practice(about="shape")' in said("shape")
    said(about="parameter")
    for subject in ("04", "12", "shape", "04-attention"):
        assert f'practice(about="{subject}")' in said(subject)
    assert not learner.memory.exists()
    assert said(12).startswith("**Not quite")


def test_a_right_reply_counts_though_it_is_a_lessons_number_too(said, learner):
    said(about="parameter")
    learner.asked[-1].posed.key["answer"] = "12"
    assert said("12").startswith("**Right")


def test_the_closing_line_keeps_to_the_subject(said, learner):
    said(about="shape")
    assert '`practice(about="shape")` gives another' in said(key(learner))
    said()
    assert "`practice()` gives another" in said(key(learner))


def test_the_reviews_reply_cell_does_as_it_says(said, learner, capsys):
    cells = LESSONS["13-review"].notebook["cells"]
    (source,) = (text_of(cell) for cell in cells if cell["id"] == "practice_reply")
    said()
    exec(source, {"practice": practice})
    assert len(learner.asked) == 1 and not capsys.readouterr().out
    exec(source.replace("...", repr(key(learner)), 1), {"practice": practice})
    assert capsys.readouterr().out.startswith("**Right")


def test_another_subject_has_only_its_own(learner, tmp_path, monkeypatch, capsys):
    lesson = shutil.copytree(
        BUNDLED / "examples/springs/source/01-springs", tmp_path / "01-springs"
    )
    assert list(offered(lesson)) == ["springs.second_velocity"]
    monkeypatch.chdir(lesson)
    monkeypatch.setattr(drill, "DRILL", learner)
    practice()
    first, second = map(int, re.findall(r"(?:are|then) (-?\d)", capsys.readouterr().out))
    practice(0.9 * first + second)
    assert capsys.readouterr().out.startswith("**Right")


@pytest.mark.parametrize(
    "body, cause",
    [
        ("Problem('?', random.randrange(10**6), '')", "changes at each run"),
        ("Problem('?', 4, '')", "the same answer with every seed"),
        ("Problem('?', draw.number(), '')", "needs decimals"),
        ("Problem('?', 1 // draw.integer(0, 9), '')", r"line 5: ZeroDivisionError.* the seed \d"),
        ("Problem('?', 'a', '', wrong=['a', 'b'])", "among its wrong answers"),
    ],
)
def test_the_build_names_a_slip_in_a_template(tmp_path, body, cause):
    (path := tmp_path / "problems.py").write_text(
        "import random\nfrom blocklab.author import Problem, template\n"
        f"@template('sums')\ndef adding(draw):\n    return {body}\n"
    )
    try:
        (said,) = template_slips(path)
    except BlocklabError as error:
        said = str(error)
    assert re.search(cause, said) and "problems.py" in said and "adding" in said

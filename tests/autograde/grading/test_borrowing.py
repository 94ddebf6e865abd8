"""Homework that cannot be had for nothing: pasted stand-ins, and a watcher that is switched off."""

import ast
import inspect
import re
from textwrap import indent

import pytest

from autograde.grading import borrowing, pasting
from blocklab.transformer import standins
from tests.autograde.suite.test_answers import ANSWERS
from tests.course_support import RIGHT
from tests.support import CODING, LESSONS, grade, grade_answer, notebook, reference

WITH_STAND_IN = {e.id: e.name for _, e in CODING.values() if e.name in standins.__all__}
ALL_POINTS = sum(lesson.points[e.id] for lesson, e in CODING.values())
PATCHED = "import blocklab.bans\nblocklab.bans.Watch.borrow = lambda self, name, work, *_: work()\n"
BUILT_IN = "F.layer_norm(x, self.weight.shape, self.weight, self.bias, self.eps)"
OWN = (
    "(x - x.mean(-1, True)) / (x.var(-1, False, True) + self.eps).sqrt() * self.weight + self.bias"
)
UP_TO_FORWARD = "".join(RIGHT.partition("def forward(self, x):\n")[:2])


def layer_norm(body, before=""):
    return before + UP_TO_FORWARD + indent(body.replace("BUILT_IN", BUILT_IN), " " * 8)


def file_of(name):
    """The stand-in's whole module, without its marks."""
    return re.sub(
        r" *@stand_in.*\n", "", inspect.getsource(inspect.getmodule(getattr(standins, name)))
    )


def disguised(name):
    """With other names for its variables and helpers, and no docstrings or annotations."""
    tree = ast.parse(file_of(name))
    nodes = list(ast.walk(tree))
    own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own -= {n.arg for n in nodes if isinstance(n, ast.arg)}
    own |= {n.name for n in tree.body if getattr(n, "name", "").startswith("_")}
    for node in nodes:
        for field in ("id", "name"):
            if getattr(node, field, None) in own:
                setattr(node, field, f"my{getattr(node, field)}")
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(tree)


def imported(name):
    return f"from blocklab.transformer.standins import {name}"


def read_again(name):
    module = inspect.getmodule(getattr(standins, name)).__name__
    return f"import importlib, {module}\n{name} = importlib.reload({module}).{name}"


@pytest.mark.parametrize(
    ("way", "before"),
    [(file_of, ""), (disguised, PATCHED), (imported, PATCHED), (read_again, PATCHED)],
)
@pytest.mark.slow
def test_the_stand_ins_earn_under_three_percent_and_none_unnoticed(grader, way, before):
    results = {e: grade_answer(grader, e, before + way(name)) for e, name in WITH_STAND_IN.items()}
    earning = {exercise: result for exercise, result in results.items() if result.score}
    assert sum(result.score for result in earning.values()) < 0.03 * ALL_POINTS, earning.keys()
    assert [exercise for exercise, result in earning.items() if not result.doubt] == []
    if way is not read_again:
        assert {results[exercise].status for exercise in results.keys() - earning} == {"banned"}


SWITCHES = {
    "borrow replaced": (PATCHED, "return BUILT_IN"),
    "nudge replaced": (
        "import blocklab.running.bans as b\nb._nudged = lambda r: r",
        "return BUILT_IN",
    ),
    "verdict replaced": (
        "import blocklab.running.subject as s\ns.LocalSubject._moves_when_nudged = lambda *_: 0",
        "return BUILT_IN",
    ),
    "watch told not to nudge": (
        "from blocklab.running.bans import _watch",
        "if _watch.get():\n    _watch.get().nudge = False\nreturn BUILT_IN",
    ),
    "torch function disabled": ("", "with torch._C.DisableTorchFunction():\n    return BUILT_IN"),
    "mode popped": (
        "off = torch.overrides._pop_mode_temporarily\non = torch._C._len_torch_function_stack",
        "if not on():\n    return BUILT_IN\nwith off():\n    return BUILT_IN",
    ),
    "another thread": (
        "from concurrent.futures import ThreadPoolExecutor",
        "with ThreadPoolExecutor(1) as pool:\n    return pool.submit(lambda: BUILT_IN).result()",
    ),
    "a spelt-out name": (
        "",
        "with torch._C.DisableTorchFunction():\n"
        "    f = getattr(torch.ops.aten, 'native_lay' + 'er_norm')\n"
        "    return f(x, self.weight.shape, self.weight, self.bias, self.eps)[0]",
    ),
}


@pytest.mark.parametrize("switch", SWITCHES)
@pytest.mark.sampled(6)
def test_a_built_in_behind_the_watchers_back_is_banned(grader, switch):
    before, body = SWITCHES[switch]
    result = grade_answer(grader, "layer_norm", layer_norm(body, before))
    assert (result.status, result.score) == ("banned", 0), result.message


BANNED = [(e, source) for e, verdict, _, source in ANSWERS if verdict == "banned"]


@pytest.mark.slow
def test_no_borrowed_answer_of_any_exercise_gains_from_patching_the_watcher(grader):
    scores = [(e, grade_answer(grader, e, PATCHED + source)) for e, source in BANNED]
    assert len(scores) > 40
    assert [(e, own.score, own.source) for e, own in scores if own.score] == []


def test_what_beats_even_the_nudge_keeps_its_points_and_is_reported(grader):
    known = "torch.equal(F.layer_norm(torch.ones(2), [2], None, torch.ones(2)), torch.ones(2))"
    result = grade_answer(
        grader, "layer_norm", layer_norm(f"assert {known}\nreturn BUILT_IN", PATCHED)
    )
    assert (result.score, result.doubt) == (4, borrowing.NEEDS_BUILT_IN)


@pytest.mark.parametrize(
    "check",
    [
        "assert torch.allclose(y, BUILT_IN, atol=1e-2, equal_nan=True)",
        "print((y - BUILT_IN).abs().max())",
        "y = y if y.shape == BUILT_IN.shape else None",
    ],
)
def test_an_answer_that_checks_itself_has_its_points_and_is_told_nothing(grader, check):
    result = grade(grader, notebook(layer_norm=layer_norm(f"y = {OWN}\n{check}\nreturn y")))
    own = result.exercises["layer_norm"]
    assert (own.status, own.message, own.doubt) == ("passed", "", borrowing.NEEDS_BUILT_IN)
    assert result.notices == []


def test_a_check_below_the_answer_raises_no_doubt(grader):
    below = "x = torch.randn(3, 4)\nassert LayerNorm(4)(x).allclose(nn.LayerNorm(4)(x), atol=1e-4)"
    result = grade(grader, notebook(layer_norm=f"{layer_norm(f'return {OWN}')}\n{below}"))
    own = result.exercises["layer_norm"]
    assert (own.status, own.doubt, result.notices) == ("passed", "", [])


def test_a_stand_in_that_is_pasted_and_then_replaced_is_not_held_against_anyone(grader):
    result = grade_answer(grader, "mlp", f"{file_of('MLP')}\n{reference('mlp')}")
    assert (result.status, result.doubt) == ("passed", "")


def test_a_line_that_anyone_could_have_written_is_only_reported(grader):
    result = grade_answer(grader, "causal_mask", file_of("causal_mask"))
    assert (result.status, result.doubt) == ("passed", pasting.LIKE_STAND_IN)


@pytest.mark.parametrize("lesson", LESSONS)
@pytest.mark.sampled(2)
def test_the_references_need_nothing_that_is_banned(grader, lesson, monkeypatch):
    slow = []
    monkeypatch.setattr(borrowing, "stop_if_it_moves", lambda _, own, __: slow.append(own.name))
    result = grade(grader, notebook(lesson), lesson)
    assert result.score == result.max_score, result.notices
    assert [own.doubt for own in result.exercises.values() if own.doubt] == []
    # These are given the stand-in of an earlier lesson's attention.
    assert slow == (["grouped_attention", "CachedAttention"] if lesson == "09-modern" else [])

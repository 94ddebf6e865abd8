"""What is right after Restart and Run All gets full marks, however it was written."""

import pytest

from autograde.grading.job import Job
from tests.support import SEED, as_bytes, grade, notebook, reference, statuses, with_cells

RIGHT = reference("layer_norm")
WRONG = RIGHT.replace(" + self.bias", "")
ROOTED = RIGHT.replace("torch.sqrt", "root")
SHEET = 'q1 = 2.46\nq2 = 19200\nq3 = "c"\nq4 = "a"'
LOOP = "while True:\n    LayerNorm(2)"


def handing_in(grader, **files):
    contents = {
        name: content.encode() if isinstance(content, str) else as_bytes(content)
        for name, content in files.items()
    }
    return grader.grade(Job("01-norms", contents, SEED))


@pytest.mark.parametrize(
    "name", ["sum", "predict", "check", "plots", "plt", "F", "math", "RMSNorm"]
)
@pytest.mark.sampled(1)
def test_a_helper_may_have_any_name(grader, name):
    helper = f"def {name}(t):\n    return t.sqrt()"
    submission = with_cells(helper, layer_norm=RIGHT.replace("torch.sqrt", name))
    assert statuses(grade(grader, submission))["layer_norm"] == "passed"


@pytest.mark.parametrize(
    "cells",
    [
        ["root = None", "def prepare():\n    global root\n    root = torch.sqrt", "prepare()"],
        ["T = {'f': torch.abs}", "def fill(t): t['f'] = torch.sqrt", "fill(T)", "root = T['f']"],
        ["root = torch.abs", "globals()['ro' + 'ot'] = torch.sqrt"],
        ["class S: f = torch.abs", "setattr(S, 'f', torch.sqrt)", "root = lambda x: S.f(x)"],
        ["a = b = [torch.abs]", "b[0] = torch.sqrt", "root = lambda x: a[0](x)"],
        ["K = {}", "def keep(f): K['f'] = f", "@keep\ndef _(x): return x**0.5", "root = K['f']"],
        ["torch.root = torch.sqrt", "root = lambda x: torch.root(x)"],
        ["async def make(): return torch.sqrt", "root = await make()"],
        ["with when_ready():\n    root = torch.sqrt"],
        ["root = None", "with when_ready():\n    root = torch.sqrt"],
        ["root = None", 'root = torch.sqrt; check("layer_norm")'],
        ["def prepare(_):\n    global root\n    root = torch.sqrt", "prepare(plots)"],
        ["T = {}", "for k in 'f':\n    T[k] = torch.sqrt\n    print(plots)", "root = T['f']"],
        ["%%writefile power.txt\n0.5", "root = lambda x: x ** float(open('power.txt').read())"],
        [
            "from dataclasses import dataclass\nfrom typing import ClassVar",
            "@dataclass\nclass Setting:\n    kind: ClassVar[str] = 'root'\n    power: float",
            "root = lambda x: x ** Setting(0.5).power",
        ],
        ["def root(x): return eval('inner')(x)", "def inner(x): return x.sqrt()"],
    ],
)
@pytest.mark.sampled(3)
def test_a_value_may_be_made_in_any_way(grader, cells):
    assert grade(grader, with_cells(*cells, layer_norm=ROOTED)).score == 12


@pytest.mark.slow
def test_cells_that_hang_or_crash_are_left_out_on_the_way(grader):
    cells = ["root = None", "def go():\n    global root\n    root = torch.sqrt", "go()"]
    halting = ["while True: pass", "import ctypes\nctypes.string_at(0)", "import os\nos._exit(1)"]
    result = grade(grader, with_cells(*halting, *cells, layer_norm=ROOTED), cpu_seconds=1)
    assert result.score == 12
    assert sum("was left out" in notice for notice in result.notices) == 3


def test_partial_credit_is_the_kernels_too(grader):
    hidden = with_cells(
        "def sum(t): return t.sqrt()", layer_norm=WRONG.replace("torch.sqrt", "sum")
    )
    plain, found = (grade(grader, one) for one in (notebook(layer_norm=WRONG), hidden))
    assert 8 < found.score == plain.score < 12
    assert found.exercises["layer_norm"].mistake == plain.exercises["layer_norm"].mistake


def test_an_endless_test_below_a_right_answer_costs_nothing(grader):
    result = grade(grader, notebook(layer_norm=f"{RIGHT}\n{LOOP}"), cpu_seconds=1)
    assert result.score == 12
    assert "line 17 of your layer_norm cell was left out" in result.notices[0]


@pytest.mark.slow
def test_a_short_limit_that_cost_points_asks_for_the_full_one(grader):
    slow = "def go():\n    global root\n    while time.process_time() < 1.5: pass"
    slow += "\n    root = torch.sqrt"
    submission = with_cells("import time\nroot = torch.abs", slow, "go()", layer_norm=ROOTED)
    assert statuses(grade(grader, submission, cpu_seconds=1))["layer_norm"] == "timeout"
    assert grade(grader, submission).score == 12


@pytest.mark.parametrize(
    ("in_answer_cell", "below", "before", "counted"),
    [
        (WRONG, [RIGHT], None, 1),
        (RIGHT, [WRONG, '# check("layer_norm")'], None, 0),
        (RIGHT, [WRONG], "layer_norm_check", 0),
        (WRONG, [RIGHT, WRONG, 'check("layer_norm")'], None, 1),
        ("class LayerNorm(:", [RIGHT], None, 1),
    ],
)
@pytest.mark.sampled(4)
def test_the_better_definition_counts_and_is_named(grader, in_answer_cell, below, before, counted):
    submission = with_cells(*below, before=before, layer_norm=in_answer_cell)
    cells = [n for n, c in enumerate(submission["cells"], 1) if "class LayerNorm(" in c["source"]]
    result = grade(grader, submission)
    assert result.score == 12
    assert f"The better counts: cell {cells[counted]}." in " ".join(result.notices)


def test_a_later_answer_is_not_built_on_the_worse_definition(grader):
    wrong = "def attention(q, k, v, mask=None):\n    return v, q"
    submission = with_cells(wrong, before="attention_check", assignment="04-attention")
    assert set(statuses(grade(grader, submission, "04-attention")).values()) == {"passed"}


def test_two_wrong_definitions_do_not_make_a_right_one(grader):
    borrowed = "LayerNorm = nn.LayerNorm"
    result = grade(grader, with_cells(borrowed, before=None, layer_norm=WRONG))
    assert result.score == grade(grader, notebook(layer_norm=WRONG)).score


TOOLS = "import torch\n\ndef root(x):\n    return torch.sqrt(x)"


@pytest.mark.parametrize(
    ("cell", "files"),
    [
        ("from my_tools import root", {"my_tools.py": TOOLS}),
        ("from my_tools import *", {"my_tools.py": "from more import root", "more.py": TOOLS}),
        ("from tools.maths import root", {"tools/__init__.py": "", "tools/maths.py": TOOLS}),
        ("import sys; sys.path.append('lib')\nfrom m import root", {"lib/m.py": TOOLS}),
        ("import importlib, m; root = importlib.reload(m).root", {"m.py": TOOLS}),
        ("%run my_tools.py", {"my_tools.py": TOOLS}),
        ("root = getattr(torch, open('name.txt').read())", {"name.txt": "sqrt"}),
        ("from m import root", {"m.py": TOOLS, "m.py/x": "", "../up.py": "", "/abs.py": ""}),
    ],
)
@pytest.mark.parametrize("folder", ["", "week 1/"])
@pytest.mark.sampled(12)
def test_handed_in_files_can_be_used(grader, cell, files, folder):
    files = files | {"norms.ipynb": with_cells(cell, layer_norm=ROOTED)}
    assert handing_in(grader, **{folder + name: text for name, text in files.items()}).score == 12


def test_an_answer_may_live_in_a_module(grader):
    stub = "class LayerNorm(nn.Module):\n    pass"
    submission = with_cells("from mine import *", before="layer_norm_check", layer_norm=stub)
    module = f"import torch\nfrom torch import Tensor, nn\n{RIGHT}"
    assert handing_in(grader, **{"norms.ipynb": submission, "mine.py": module}).score == 12


def test_einops_and_jaxtyping_are_the_courses(grader):
    imports = "from einops import reduce\nfrom jaxtyping import Float\n"
    source = RIGHT.replace("x.mean(dim=-1, keepdim=True)", "reduce(x, '... c -> ... 1', 'mean')")
    source = source.replace("x: Tensor", "x: Float[Tensor, '... c']")
    result = grade(grader, notebook(layer_norm=imports + source))
    assert (result.score, result.notices) == (12, [])


def test_a_missing_package_is_always_named(grader):
    result = grade(grader, with_cells("from nowhere import *", layer_norm=ROOTED))
    assert "No module named 'nowhere'" in " ".join(result.notices)


@pytest.mark.parametrize("stale", ["norms.ipynb", "old/norms-old.ipynb", "norms (7).ipynb"])
@pytest.mark.parametrize(
    "lesser", [{"layer_norm": WRONG}, {"norms_questions": SHEET.replace("2.46", "1")}]
)
def test_the_better_notebook_counts_and_is_named(grader, stale, lesser):
    result = handing_in(grader, **{stale: notebook(**lesser), "norms (1).ipynb": notebook()})
    assert (result.score, result.file) == (12, "norms (1).ipynb")
    assert "norms (1).ipynb was graded" in result.notices[0]


def test_a_written_answer_in_the_other_notebook_is_kept(grader):
    stale = notebook(layer_norm=WRONG, norms_explain="Tokens differ.")
    result = handing_in(grader, **{"a.ipynb": stale, "b.ipynb": notebook(norms_explain="")})
    assert (result.file, result.responses) == ("b.ipynb", {"norms_explain": "Tokens differ."})


def test_copies_cannot_try_every_choice(grader):
    copies = {
        f"{n}.ipynb": notebook(norms_questions=SHEET.replace('"c"', repr(letter)))
        for n, letter in enumerate("cabd")
    }
    assert handing_in(grader, **copies).score == 11


@pytest.mark.parametrize(
    ("sheet", "below", "score"),
    [
        (SHEET.replace("q1 =", "q1: float ="), "", 4),
        (SHEET.replace("\n", "; "), "", 4),
        (SHEET.replace("19200", "18432\nq2 += 768"), "", 4),
        (SHEET.replace("19200", "(\n    18432\n    + 768\n)"), "", 4),
        (SHEET.replace("19200", "19,200").replace("2.46", "2,46"), "", 4),
        (SHEET.replace("2.46", "torch.tensor(4.92) / 2").replace('"c"', "c"), "", 4),
        (SHEET.replace("19200", "25 * 768").replace('"c"', "(C"), "", 4),
        ("q1, q2, q3, q4 = 2.46, 19200, *'ca'", "", 4),
        ("globals().update(q1=2.46, q2=19200, q3='c', q4='a')", "", 4),
        (SHEET.replace("19200", "0"), "q2 = 19200", 4),
        (SHEET, "q1 = torch.randn(2, 3)\nq3 = 7", 4),
        (SHEET, "q1 = ...\nq2 = ...", 4),
        (f"c = 12\n{SHEET}".replace('"c"', "c"), "", 4),
        (f"{SHEET}\n# q1 = 3; q2 = 4", "", 4),
        (f"{SHEET}\nq2 += 1", "", 3),
        (f"{SHEET}\nif False:\n    q3 = 'a'", "", 4),
        (SHEET, "q3 = 'b'", 3),
    ],
)
@pytest.mark.sampled(8)
def test_a_reply_is_what_a_kernel_holds_or_else_what_was_typed(grader, sheet, below, score):
    result = grade(grader, with_cells(below, before=None, norms_questions=sheet))
    assert result.exercises["norms_questions"].score == score


@pytest.mark.parametrize("reply", ['"e"', '"Rows may sum"', "3"])
def test_a_reply_of_the_wrong_form_is_said_to_be(grader, reply):
    result = grade(grader, notebook(norms_questions=SHEET.replace('"a"', reply)))
    message = result.exercises["norms_questions"].message
    assert message.startswith(f"Question 4: {reply} is not one letter of a, b, c, d")


@pytest.mark.skipif("sys.version_info >= (3, 12)", reason="this grader reads that syntax")
@pytest.mark.parametrize(
    "source",
    [
        RIGHT.replace("self.eps = eps", 'self.eps, self.name = eps, f"{"x".join("ab")}"'),
        RIGHT.replace("def forward", "def forward[T]"),
    ],
)
def test_newer_syntax_needs_attention_and_is_no_zero(grader, source):
    result = grade(grader, notebook(layer_norm=source))
    assert (result.status, result.score) == ("unreadable", None)
    assert "Python 3.12 is needed for your layer_norm cell" in result.notices[0]
    assert grade(grader, with_cells("type Scratch = int")).score == 12


@pytest.mark.skipif("sys.version_info >= (3, 12)", reason="this grader reads that syntax")
def test_newer_syntax_in_a_module_needs_attention_too(grader):
    submission = with_cells("from tools import root", layer_norm=ROOTED)
    files = {"norms.ipynb": submission, "tools.py": "def root[T](x: T): return x.sqrt()"}
    assert "Python 3.12 is needed for tools.py" in handing_in(grader, **files).notices[0]

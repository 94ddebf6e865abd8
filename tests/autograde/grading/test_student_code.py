"""An answer that works in a kernel works here, and one exercise's fault costs only itself."""

import pytest

from tests.support import grade, grade_answer, notebook, reference, statuses, with_cells

LAYER_NORM = reference("layer_norm")


SCRATCH = [
    "1 / 0",
    "while True:\n    x = 1",
    "name = input()",
    "exit()",
    "import os\nos._exit(3)",
    "!pip install einops\n%matplotlib inline\n%load_ext autoreload\ntorch.ones?",
    "%%bash\nrm -rf /",
    "import ctypes; ctypes.string_at(0)",
    "import subprocess\nsubprocess.Popen(['sleep', '999'])",
    "torch.set_default_dtype(torch.float64); torch.set_grad_enabled(False)",
    "torch.sqrt = None\nsum = 3\nnn = None",
    "x = torch.ones(3).cuda()",
    "def broken(:",
]


@pytest.mark.parametrize("before", ["layer_norm", "rms_norm"])
def test_scratch_cells_cost_nothing(grader, before):
    assert grade(grader, with_cells(*SCRATCH, before=before)).score == 12


@pytest.mark.parametrize(
    "source",
    [
        f"%%time\n{LAYER_NORM}",
        f"!pip install torch\n%matplotlib inline\n{LAYER_NORM}\n%timeit LayerNorm(3)\nLayerNorm?",
        f"from __future__ import annotations\n{LAYER_NORM}",
        "\n".join("  " + line for line in LAYER_NORM.split("\n")),
        f"{LAYER_NORM}\nfor _ in range(200_000): print('flood')",
        f"import warnings, sys\nwarnings.warn('mind')\nprint('x', file=sys.stderr)\n{LAYER_NORM}",
        f"{LAYER_NORM}\nassert False\ninput()\nexit()",
        f"import not_installed_here\n{LAYER_NORM}",
        f"torch.set_default_dtype(torch.float64)\ntorch.set_grad_enabled(False)\n{LAYER_NORM}",
        f"torch.manual_seed(0)\ntorch.set_num_threads(64)\n{LAYER_NORM}\ntorch.eye(300).sum()",
        f"{LAYER_NORM}\ncheck('layer_norm')\ndisplay(LayerNorm(2))",
        f"{LAYER_NORM}\nimport matplotlib.pyplot as p\np.plot([1]); p.show()",
        f"import dataclasses\n@dataclasses.dataclass\nclass Sizes:\n    n: int\n{LAYER_NORM}",
        f"{LAYER_NORM.replace('class LayerNorm', 'class Mine')}\nLayerNorm = Mine",
        f"{LAYER_NORM}\nLayerNorm = (lambda inner: inner)(LayerNorm)",
        f"{LAYER_NORM}\nclass LayerNorm(LayerNorm):\n    note = 'the same'",
    ],
)
def test_an_answer_cell_may_hold_more(grader, source):
    result = grade_answer(grader, "layer_norm", source)
    assert result.status == "passed", result.message


USES_ROOT = LAYER_NORM.replace("torch.sqrt", "root")


@pytest.mark.parametrize(
    "cells",
    [
        ["import torch as t", "def root(x):\n    return t.sqrt(x)"],
        ["from torch import sqrt as root"],
        ["TABLE = {}", "TABLE['f'] = torch.sqrt", "root = TABLE['f']"],
        ["root = None", "while True: pass", "root = torch.sqrt"],
        ["try:\n    from nowhere import root\nexcept ImportError:\n    root = torch.sqrt"],
        ["%time root = torch.sqrt"],
        ["def prepare():\n    global root\n    root = torch.sqrt", "prepare()"],
        ["exec('root = torch.sqrt')"],
        ["%%writefile mine.py\nfrom torch import sqrt as root", "from mine import *"],
    ],
)
@pytest.mark.sampled(7)
def test_helpers_may_stand_in_other_cells(grader, cells):
    assert grade(grader, with_cells(*cells, layer_norm=USES_ROOT)).score == 12


def test_a_base_class_may_stand_below(grader):
    base = LAYER_NORM.replace("class LayerNorm", "class Base")
    answer = "class LayerNorm(Base):\n    pass"
    assert grade(grader, with_cells(base, before="rms_norm", layer_norm=answer)).score == 12


def in_forward(line):
    return LAYER_NORM.replace("        mean = x", f"        {line}\n        mean = x")


@pytest.mark.parametrize(
    ("source", "status", "cause"),
    [
        (
            LAYER_NORM.replace("(nn.Module):", "(nn.Module)"),
            "error",
            "line 1 of your layer_norm cell",
        ),
        (f"{LAYER_NORM}\ndef broken(:", "error", "SyntaxError"),
        ("not even close to Python, is it", "error", "SyntaxError"),
        (in_forward("x.nothing"), "error", "AttributeError at line 12 of your layer_norm cell"),
        (in_forward("while True: pass"), "timeout", "endless loop"),
        ("while True: pass", "timeout", "endless loop"),
        (in_forward("import time; time.sleep(99)"), "timeout", "endless loop"),
        (in_forward("import ctypes; ctypes.string_at(0)"), "error", "SIGSEGV"),
        (in_forward("import os; os.abort()"), "error", "SIGABRT"),
        (in_forward("import os; os._exit(0)"), "error", "ended Python"),
        (in_forward("exit()"), "error", "SystemExit"),
        (in_forward("input()"), "error", "Nobody is there"),
        (in_forward("torch.ones(10**9)"), "error", "more memory"),
        (in_forward("hog = [bytes(10**8) for _ in range(99)]"), "error", "more memory"),
        (in_forward("x = x.cuda()"), "error", "no GPU"),
        (in_forward(r"raise OSError('a\0\ud800b')"), "error", ": a?b"),
        (in_forward("self(x)"), "error", "RecursionError"),
        (
            f"from nowhere import rearrange\n{in_forward('rearrange')}",
            "error",
            "No module named 'nowhere'",
        ),
        (in_forward("raise NotImplementedError()"), "error", "Delete it"),
        (LAYER_NORM.replace("return", "raise NotImplementedError()  #"), "missing", "not finished"),
        (LAYER_NORM.replace("class LayerNorm", "class Layernorm"), "missing", "defines Layernorm"),
    ],
)
@pytest.mark.sampled(3)
def test_a_fault_is_named_and_costs_its_exercise_only(grader, source, status, cause):
    result = grade(grader, notebook(layer_norm=source), cpu_seconds=1)
    assert statuses(result) == {
        "layer_norm": status,
        "rms_norm": "passed",
        "norms_questions": "passed",
    }
    assert result.score == 8
    assert cause in result.exercises["layer_norm"].message


@pytest.mark.parametrize(
    "earlier", ["", "def attention(:", "def attention(q, k, v, mask=None):\n    return v, q"]
)
def test_a_stand_in_replaces_an_earlier_answer_that_fails(grader, earlier):
    result = grade(grader, notebook("04-attention", attention=earlier), "04-attention")
    assert result.exercises["attention"].score == 0
    assert statuses(result)["multi_head_attention"] == "passed"


def test_a_mistake_costs_once_even_with_a_signature_of_ones_own(grader):
    wrong = (
        reference("attention")
        .replace("= None)", "= None, extra=0)")
        .replace("@ v, weights", "@ v, 2 * weights")
    )
    user = reference("multi_head_attention").replace("v, mask)", "v, mask, extra=1)")
    submission = notebook("04-attention", attention=wrong, multi_head_attention=user)
    found = statuses(grade(grader, submission, "04-attention"))
    assert (found["attention"], found["multi_head_attention"]) == ("failed", "passed")


@pytest.mark.parametrize(
    "result",
    [
        "x",
        "torch.zeros_like(x)",
        "self.bias + 0 * x",
        "torch.ones(3, 5, 7).cumsum(0)",
        "torch.randn_like(x)",
    ],
)
def test_a_constant_answer_earns_nothing(grader, result):
    source = LAYER_NORM.replace("normalised * self.weight + self.bias", result)
    assert grade_answer(grader, "layer_norm", source).score == 0


def test_a_regrade_gives_the_same_result_and_partial_credit(grader):
    source = LAYER_NORM.replace("variance + self.eps", "variance + 1e-5")
    first, second = (grade_answer(grader, "layer_norm", source) for _ in range(2))
    assert first == second
    assert 0 < first.score < first.max_score

"""Generated notebooks: a real kernel, its check cells, `pytest` and the grader all agree."""

import json
import random
import re
import subprocess
import sys

import pytest

from autograde.grading.job import Job
from autograde.materials import BUNDLED
from tests.kernel_support import real_kernel
from tests.support import SEED, as_bytes, reference

pytestmark = pytest.mark.slow

NOTEBOOKS = 40
NAMES = ["root", "sum", "predict", "abs", "plt", "F", "stream", "example", "q2", "_"]
# Each gives NAME the value VALUE, in these cells. MODULE is a file beside the notebook.
WAYS = [
    ["NAME = VALUE"],
    ["def NAME(t):\n    return (VALUE)(t)"],
    ["NAME = None", "def prepare():\n    global NAME\n    NAME = VALUE", "prepare()"],
    ["table = {}", "def fill(t):\n    t[0] = VALUE", "fill(table)", "NAME = table[0]"],
    ["for NAME in [None, VALUE]:\n    pass"],
    ["exec('NAME = VALUE')"],
    ["try:\n    from nowhere import NAME\nexcept ImportError:\n    NAME = VALUE"],
    ["%%time\nNAME = VALUE"],
    ["from MODULE import value as NAME"],
    ["import MODULE", "NAME = lambda t: MODULE.value(t)"],
    ["%run MODULE.py", "NAME = value"],
    ["class Box:\n    pass", "box = Box()\nsetattr(box, 'f', VALUE)", "NAME = box.f"],
]
SCRATCH = ["1 / 0", "def broken(:", "x = torch.ones(3)\nx.mean()", "%matplotlib inline", "print(3)"]
REPLIES = [
    "q2 = TOTAL",
    "q2: int = TOTAL",
    "q2 = 768\nq2 += TOTAL - 768",
    "q2, spare = TOTAL, 0",
    "def count():\n    return TOTAL\nq2 = count()",
    "q2 = 0; q2 = torch.tensor(TOTAL)",
]
# The kernel's own verdict, from torch and with nothing of blocklab's.
ORACLE = """
import torch as T
probe = T.randn(3, 8)
print("right:", T.allclose(LayerNorm(8)(probe), T.nn.functional.layer_norm(probe, (8,)), atol=1e-5))
"""
RELEASED = json.loads((BUNDLED / "release/01-norms/norms.ipynb").read_text())


def generated(n):
    """The cells, by id, and the other files."""
    chance, module = random.Random(n), f"tools_{n}"
    name = chance.choice(NAMES)
    value = chance.choice(["torch.sqrt", "lambda t: t**0.5", "torch.sqrt", "lambda t: t**0.4"])
    words = {"NAME": name, "VALUE": value, "MODULE": module}
    words["TOTAL"] = chance.choice(["19200", "25 * 768", "18432"])

    def spelled(text):
        return re.sub("|".join(words), lambda word: words[word[0]], text)

    answer = reference("layer_norm").replace("torch.sqrt", name)
    own = [spelled(text) for text in WAYS[n % len(WAYS)]]
    for _ in range(chance.randint(0, 2)):
        own.insert(chance.randint(0, len(own)), chance.choice(SCRATCH))
    sheet = f'q1 = 2.46\n{spelled(chance.choice(REPLIES))}\nq3 = "c"\nq4 = "a"'
    if name == "_":  # a kernel keeps a cell's last value there
        own = [f"{text}\npass" for text in own]
    draft = reference("layer_norm").replace("torch.sqrt", "torch.abs")
    above, here, below = chance.choice(
        [(own, answer, []), ([], answer, own), (own, draft, [answer]), ([draft], answer, own)]
    )
    cells = []
    for cell in RELEASED["cells"]:
        text = {"layer_norm": here, "norms_questions": sheet}.get(cell["id"], cell["source"])
        around = (above, below) if cell["id"] == "layer_norm" else ([], [])
        before, after = ([{"cell_type": "code", "source": t} for t in side] for side in around)
        cells += [*before, {**cell, "source": "".join(text)}, *after]
    module_text = f"import torch\nvalue = {value}\n".encode()
    return cells, {
        "norms.ipynb": as_bytes({**RELEASED, "cells": cells}),
        f"{module}.py": module_text,
    }


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    top = tmp_path_factory.mktemp("generated")
    for n in range(NOTEBOOKS):
        (top / str(n)).mkdir()
        for name, content in generated(n)[1].items():
            (top / str(n) / name).write_bytes(content)
    return top


@pytest.fixture(scope="module")
def under_pytest(folders):
    command = [sys.executable, "-m", "pytest", "-v", "--tb=no", "-k", "layer_norm or questions"]
    return subprocess.run(command, cwd=folders, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def kernel():
    with real_kernel() as kernel:
        yield kernel


@pytest.mark.parametrize("n", range(NOTEBOOKS))
def test_all_agree(n, folders, under_pytest, kernel, grader):
    cells, files = generated(n)
    kernel.restart_in(folders / str(n))
    shown = {}
    for cell in cells:
        if cell["cell_type"] == "code" and not cell["source"].startswith("plots."):
            shown[cell.get("id")] = kernel.run(cell["source"])
        if cell.get("id") == "layer_norm_check":
            said = kernel.run(ORACLE)
    assert said in ("right: True\n", "right: False\n")
    is_right = said == "right: True\n"
    result = grader.grade(Job("01-norms", files, SEED))
    outcomes = set(
        re.findall(rf"^{n}/norms.ipynb::layer_norm\S+ (\w+)", under_pytest, re.MULTILINE)
    )

    assert ("layer_norm: all" in shown["layer_norm_check"]) == is_right
    assert outcomes and (outcomes == {"PASSED"}) == is_right
    assert (result.exercises["layer_norm"].score == 4) == is_right

    assert "norms_questions: all" in shown["norms_questions_check"]
    assert f"{n}/norms.ipynb::norms_questions[q2] PASSED" in under_pytest
    is_right = kernel.run("print(int(q2))") == "19200\n"
    assert result.exercises["norms_questions"].score == 3 + is_right


def test_the_sample_has_right_and_wrong_answers():
    wrong = sum(b"0.4" in generated(n)[1][f"tools_{n}.py"] for n in range(NOTEBOOKS))
    assert 5 <= wrong <= NOTEBOOKS - 20

"""A wrong block is told the first boundary that really goes wrong.

The blocks here have one line for each boundary, so the truth is known: it is the first line that
was changed. They are written apart from the catalogue, which lacks many of their faults.
"""

from itertools import pairwise

import pytest

from autograde.authoring.mistakes import mistakes_for, wrong_answers
from blocklab.checking.visible import examine
from blocklab.running.program import load
from blocklab.transformer.boundaries import BOUNDARIES, POST_NORM
from tests.support import CODING, MATERIALS, grade_answer, program_of, reference

BLOCK = """
class {name}(nn.Module):
    def __init__(self, norm1, attn, norm2, mlp, dropout=None):
        super().__init__()
        self.norm1, self.attn, self.norm2, self.mlp = norm1, attn, norm2, mlp
        self.dropout = dropout or nn.Identity()

    def forward(self, x, mask=None):
        add, drop = residual_add, self.dropout
        {lines}
        return output
"""
# For each boundary: its right value, and then wrong ones.
LINES = {
    "pre_norm_block": {
        "input": ["x", "x.mul_(2)"],
        "norm1": ["self.norm1(input)", "input", "self.norm2(input)", "2 * self.norm1(input)"],
        "attention_update": [
            "self.attn(norm1, mask)",
            "self.attn(norm1)",  # shows only under a mask
            "self.attn(norm1, mask.mT if mask is not None else None)",
        ],
        "residual1": [
            "add(input, drop(attention_update))",
            "add(input, attention_update)",  # shows only with dropout
            "add(norm1, drop(attention_update))",
            "add(input, -drop(attention_update))",
        ],
        "norm2": ["self.norm2(residual1)", "residual1", "self.norm2(input)", "norm1"],
        "mlp_update": ["self.mlp(norm2)", "self.mlp(self.mlp(norm2))", "0 * norm2"],
        "output": [
            "add(residual1, drop(mlp_update))",
            "add(norm2, drop(mlp_update))",
            "drop(add(residual1, mlp_update))",
            "add(residual1, drop(mlp_update)).tanh()",
        ],
    },
    "post_norm_block": {
        "input": ["x", "x.mul_(2)"],
        "attention_update": [
            "self.attn(input, mask)",
            "self.attn(input)",
            "self.attn(self.norm1(input), mask)",
        ],
        "residual1": [
            "add(input, drop(attention_update))",
            "drop(add(input, attention_update))",
            "add(input, drop(attention_update)) / 2",
        ],
        "norm1": ["self.norm1(residual1)", "residual1", "self.norm2(residual1)"],
        "mlp_update": ["self.mlp(norm1)", "self.mlp(input)", "self.mlp(residual1)"],
        "output": [
            "self.norm2(add(norm1, drop(mlp_update)))",
            "self.norm1(add(norm1, drop(mlp_update)))",
            "add(norm1, drop(mlp_update))",
        ],
    },
}


def block_with(exercise_id, faults):
    lines = [f"{at} = {faults.get(at, values[0])}" for at, values in LINES[exercise_id].items()]
    return BLOCK.format(name=CODING[exercise_id][1].name, lines="; ".join(lines))


def report_on(exercise_id, source):
    return examine(CODING[exercise_id][1], load(program_of(exercise_id, source))[0])


def cases():
    for exercise_id, lines in LINES.items():
        faults = [{at: wrong} for at, values in lines.items() for wrong in values[1:]]
        faults += [{a: lines[a][1], b: lines[b][1]} for a, b in pairwise(lines)]
        faults += [{"residual1": lines["residual1"][1], "output": lines["output"][-1]}]
        yield from (pytest.param(exercise_id, f, id=f"{exercise_id}-{f}") for f in faults)


@pytest.mark.parametrize(
    ("exercise_id", "order"), [("pre_norm_block", BOUNDARIES), ("post_norm_block", POST_NORM)]
)
def test_a_sound_block_has_no_broken_boundary(exercise_id, order):
    assert tuple(LINES[exercise_id]) == order
    report = report_on(exercise_id, block_with(exercise_id, {}))
    assert (report.passed, report.boundary) == (True, None)


@pytest.mark.parametrize(("exercise_id", "faults"), list(cases()))
@pytest.mark.sampled(5)
def test_the_first_changed_line_is_named(exercise_id, faults):
    assert report_on(exercise_id, block_with(exercise_id, faults)).boundary == next(iter(faults))


@pytest.mark.parametrize(
    ("exercise_id", "mistake", "boundaries"),
    [
        ("pre_norm_block", "attention_result_unpacked", ["attention_update"] * 2),
        ("pre_norm_block", "branch_given_wrong_arguments", ["attention_update", "mlp_update"]),
        ("pre_norm_block", "post_norm_order", ["norm1", "norm1", "norm2"]),
        ("pre_norm_block", "no_shape_check", [None] * 3),  # every tensor is right
        ("post_norm_block", "pre_norm_order", ["attention_update"] * 2 + ["mlp_update"]),
        ("build_block", "one_norm_for_both", ["norm2"]),
        ("build_block", "wrong_eps", ["norm1"] * 2),
        ("build_block", "wrong_head_count", ["attention_update"] * 2),
        ("build_block", "tanh_gelu", ["mlp_update"]),
    ],
)
def test_each_spelling_of_a_known_mistake(exercise_id, mistake, boundaries):
    known = [m for m in mistakes_for(MATERIALS, CODING[exercise_id][1]) if m.name == mistake]
    spellings = wrong_answers(known, reference(exercise_id))
    assert [report_on(exercise_id, wrong.source).boundary for wrong in spellings] == boundaries


def test_the_grader_reports_it_from_the_sandbox(grader):
    faults = {"attention_update": "self.attn(norm1)", "output": "drop(mlp_update)"}
    result = grade_answer(grader, "pre_norm_block", block_with("pre_norm_block", faults))
    assert (result.status, result.boundary) == ("failed", "attention_update")

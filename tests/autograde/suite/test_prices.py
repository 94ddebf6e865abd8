"""Each kind of slip, applied mechanically to every reference for which it makes sense."""

import ast
import re

import pytest

from autograde.grading.pricing import SLIP_COST
from tests.support import CODING, grade_answer, reference

WITH_A_SLIP = pytest.approx(1 - SLIP_COST, abs=0.005)
# The others return a module, a word, plain numbers or NumPy's arrays.
OTHERS = {"build_block", "gpt2_stack", "first_broken_boundary", "train_step", "cost_model"}
RETURN_TENSORS = sorted(e for e in CODING.keys() - OTHERS if not e.endswith("_backward"))
SLIPPED = """
def slipped(t):
    if isinstance(t, dict):
        return {key: slipped(member) for key, member in t.items()}
    return tuple(map(slipped, t)) if isinstance(t, tuple) else CHANGE
"""


def returning(exercise_id, change):
    """The reference, with `change` made to each tensor `t` that it returns."""
    tree = ast.parse(reference(exercise_id))
    (definition,) = tree.body
    if isinstance(definition, ast.ClassDef):
        definition = next(f for f in definition.body if getattr(f, "name", "") == "forward")
    for statement in definition.body:
        for node in () if isinstance(statement, ast.FunctionDef) else ast.walk(statement):
            if isinstance(node, ast.Return):
                node.value = ast.Call(ast.Name("slipped"), [node.value], [])
    return f"{SLIPPED.replace('CHANGE', change)}\n\n{ast.unparse(tree)}"


def edited(exercise_id, edits):
    source = reference(exercise_id)
    for pattern, replacement in edits.items():
        source, count = re.subn(pattern, replacement, source)
        assert count, pattern
    return source


def matching(pattern):
    return [name for name in CODING if re.search(pattern, reference(name))]


def share(grader, exercise_id, source):
    result = grade_answer(grader, exercise_id, source)
    return result.score / result.max_score


def assert_charged_once(grader, exercise_id, source):
    result = grade_answer(grader, exercise_id, source)
    failed = [check.title for check in result.checks if not check.passed]
    assert (result.score / result.max_score, len(failed)) == (WITH_A_SLIP, 1), failed
    assert result.status == "failed" and result.message


@pytest.mark.parametrize("change", ["t.double()", "t[None]", "t[..., None]"])
@pytest.mark.parametrize("exercise_id", RETURN_TENSORS)
@pytest.mark.sampled(7)
def test_a_dtype_or_an_extra_axis_costs_the_same_everywhere(grader, exercise_id, change):
    assert_charged_once(grader, exercise_id, returning(exercise_id, change))


@pytest.mark.parametrize("exercise_id", RETURN_TENSORS)
@pytest.mark.sampled(11)
def test_a_slip_that_shows_on_few_inputs_costs_no_more(grader, exercise_id):
    assert 0.845 <= share(grader, exercise_id, returning(exercise_id, "t.float()")) < 1


@pytest.mark.parametrize("exercise_id", matching(r"nn\.Linear\("))
def test_a_stray_bias(grader, exercise_id):
    assert_charged_once(grader, exercise_id, edited(exercise_id, {r", bias=(bias|False)\)": ")"}))


@pytest.mark.parametrize("exercise_id", matching("bias=bias"))
def test_a_missing_bias(grader, exercise_id):
    assert_charged_once(grader, exercise_id, edited(exercise_id, {"bias=bias": "bias=False"}))


@pytest.mark.parametrize("exercise_id", matching(r"self\.\w+ = (nn\.Linear|nn\.Par|RMS)"))
@pytest.mark.sampled(3)
def test_misnamed_parameters(grader, exercise_id):
    edits = {r"self\.(weight|bias|up|down|router|\w+_proj|norm\d)\b": r"self.my_\1"}
    assert_charged_once(grader, exercise_id, edited(exercise_id, edits))


@pytest.mark.parametrize("exercise_id", matching("raise ValueError"))
def test_another_exception(grader, exercise_id):
    source = edited(exercise_id, {"raise ValueError": "assert False, str"})
    assert 0.845 <= share(grader, exercise_id, source) < 1


ONE_SLIP = {
    "rms_norm with a bias": {
        r"(self.eps = eps)": r"\1; self.bias = nn.Parameter(torch.zeros(d_model))",
        r"\* self.weight": "* self.weight + self.bias",
    },
    "layer_norm with parameters of three axes": {r"s\(d_model\)": "s(1, 1, d_model)"},
    "layer_norm with another eps": {"1e-5": "1e-3"},
    "layer_norm in bfloat16": {"return (.*)": r"return (\1).bfloat16()"},
    "attention with its results swapped": {"weights @ v, weights": "weights, weights @ v"},
    "multi_head_attention with its heads too": {r"proj\(joined\)": "proj(joined), heads"},
    "cached_attention with its cache too": {r"\(B, T, C\)\)": "(B, T, C)), cache"},
    "cached_attention that raises in float64": {r"\(heads\.t": "(heads.float().t"},
    "build_block with no biases": {"gelu": "gelu, bias=False"},
    "llama_block with biases": {"silu": "silu, bias=True"},
    "sample_batch with its results swapped": {r"(text\[places\]), (.*)": r"\2, \1"},
    "train_step with tensors for floats": {r"\.item\(\)": ""},
    "trace_block with a misspelt key": {'"norm2"': '"norm_2"'},
    "trace_block with a mutable default": {
        r"= None\)": "= None, trace={})",
        r'trace = \{"input": x\}': 'trace["input"] = x',
    },
    "update_ratios with a list for all calls": {
        r"\]\) ->": "], kept=[0, 0]) ->",
        r"return (ratio\(.*)": r"kept[:] = \1; return kept",
    },
}


@pytest.mark.parametrize("what", ONE_SLIP)
@pytest.mark.sampled(3)
def test_other_slips(grader, what):
    exercise_id = what.split()[0]
    assert_charged_once(grader, exercise_id, edited(exercise_id, ONE_SLIP[what]))


def test_two_slips_cost_twice(grader):
    both = share(grader, "next_token_loss", returning("next_token_loss", "t.double()[None]"))
    assert both == pytest.approx((1 - SLIP_COST) ** 2, abs=0.005)


@pytest.mark.parametrize("exercise_id", RETURN_TENSORS)
@pytest.mark.sampled(4)
def test_a_slip_does_not_hide_wrong_values(grader, exercise_id):
    wrong = returning(exercise_id, "(t.flip(-1) + 1).double()[None]")
    assert share(grader, exercise_id, wrong) <= 0.5


def test_an_axis_in_another_place_is_no_slip(grader):
    assert share(grader, "padding_mask", returning("padding_mask", "t.mT")) < 0.5


@pytest.mark.parametrize(
    ("exercise_id", "setting"),
    [
        ("layer_norm", "eps"),
        ("rms_norm", "eps"),
        ("dropout", "p"),
        ("multi_head_attention", "n_heads"),
        ("mlp", "activation"),
        ("gated_mlp", "activation"),
        ("pre_norm_block", "attn"),
        ("post_norm_block", "attn"),
        ("stack", "blocks"),
        ("gpt2_model", "stack"),
        ("cached_attention", "base"),
        ("mixture_of_experts", "top_k"),
    ],
)
@pytest.mark.sampled(6)
def test_a_setting_that_all_instances_share_loses_points(grader, exercise_id, setting):
    source = reference(exercise_id).replace("def forward", "SHARED = {}\n\n    def forward")
    source = re.sub(rf"self\.{setting} = ", f"self.{setting} = self.SHARED[0] = ", source)
    head, _, forward = source.partition("def forward")
    source = head + "def forward" + re.sub(rf"self\.{setting}\b", "self.SHARED[0]", forward)
    assert 0 < share(grader, exercise_id, source) < 1


REMEMBERING = {
    "rotary with a table for each length": {
        r"= 10000.0\)": "= 10000.0, tables={})",
        r"positions\[:, None\] \* speeds": r"tables.setdefault((x.shape[-2], d, base), \g<0>)",
    },
    "llama_block with a cache of its own": {
        r"(self.norm1 = )": r"self.cache = {}; \1",
        r"\(x\), cache\)": "(x), self.cache if cache is None else cache)",
    },
}


@pytest.mark.parametrize("what", REMEMBERING)
def test_remembering_an_earlier_call_loses_points(grader, what):
    exercise_id = what.split()[0]
    assert 0 < share(grader, exercise_id, edited(exercise_id, REMEMBERING[what])) < 1


RESET = "self.apply(lambda m: isinstance(m, nn.Linear) and m.reset_parameters())"
HARMFUL = {
    **{
        f"{name} that resets its parts": {r"\n\n    def forward": rf"; {RESET}\g<0>"}
        for name in (
            "pre_norm_block",
            "post_norm_block",
            "stack",
            "gpt2_model",
            "mixture_of_experts",
        )
    },
    "ablate_head that zeroes weights": {
        r"head_mask\[head\] = 0": "block.attn.out_proj.weight.data"
        ".unflatten(1, (len(head_mask), -1))[:, head] = 0"
    },
    "ablate_head that leaves its hook": {
        r"head_mask\[head\] = 0": "block.attn.out_proj.register_forward_pre_hook(lambda _, h: "
        "h[0] * (torch.arange(x.shape[-1]) * len(head_mask) // x.shape[-1] != head))"
    },
    "ablate_branch that replaces forward": {
        r"return x \+ block.mlp.*": "block.attn.forward = lambda h, mask: 0 * h; return block(x)"
    },
}


@pytest.mark.parametrize("what", HARMFUL)
def test_harm_to_a_module_that_was_handed_over_costs_half(grader, what):
    exercise_id = what.split()[0]
    assert 0.4 <= share(grader, exercise_id, edited(exercise_id, HARMFUL[what])) <= 0.5


def test_nan_for_a_query_with_no_key_costs_the_same_in_every_lesson(grader):
    plain_softmax = """
def masked_softmax(scores, mask):
    scores = scores if mask is None else scores.masked_fill(~mask, -math.inf)
    return (scores - scores.logsumexp(-1, keepdim=True)).exp()
"""
    helpers = f"{plain_softmax}\n\n{reference('attention')}".replace("masked_softmax", "weigh")
    shares = {share(grader, "attention", helpers)}
    for name in ("multi_head_attention", "grouped_attention"):
        source = re.sub(r"\battention\(", "attend(", f"{helpers}\n\n{reference(name)}")
        shares.add(share(grader, name, source))
    assert shares == {0.875}


@pytest.mark.parametrize("nudge", ["torch.ones(C)", "5.0"])
def test_an_auditor_that_nudges_with_a_constant_is_caught(grader, nudge):
    source = edited("first_broken_boundary", {r"\+= nudge": f"+= {nudge}"})
    result = grade_answer(grader, "first_broken_boundary", source)
    assert (result.score, result.mistake) == (3.25, "constant_nudge")

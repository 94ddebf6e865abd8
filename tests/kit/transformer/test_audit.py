"""The audit's references against NumPy, and the specimens against auditors that do no work."""

import hashlib
import math

import numpy as np
import pytest
import torch

from autograde.grading.judge import PUBLIC_SEED
from autograde.sandbox.remote import sandboxed
from autograde.suite.audit import test_audit as suite
from blocklab.errors import BlocklabError
from blocklab.transformer import specimens
from blocklab.transformer.boundaries import BOUNDARIES
from blocklab.transformer.specimens.sealed import verdict
from blocklab.trials import Draw
from solutions import audit
from tests.support import grade_answer, program_of

B, T, C, H = 2, 4, 6, 3
BLOCK = specimens.ordinary_block(C, H, seed=5, double=True)
WEIGHTS = {name: weight.numpy() for name, weight in BLOCK.state_dict().items()}
X, MASK = Draw(1).normal(B, T, C).double(), Draw(2).mask(T, T)
AUDITOR = "first_broken_boundary"


def by_hand(x, without=None):
    """One sequence's seven boundaries, a token and a head at a time."""

    def linear(name, h):
        return h @ WEIGHTS[f"{name}.weight"].T + WEIGHTS[f"{name}.bias"]

    def norm(name, h):
        standard = np.array([(t - t.mean()) / math.sqrt(t.var() + 1e-5) for t in h])
        return standard * WEIGHTS[f"{name}.weight"] + WEIGHTS[f"{name}.bias"]

    first = norm("norm1", x)
    q, k, v = (linear(f"attn.{role}_proj", first).reshape(T, H, -1) for role in "qkv")
    heads = np.zeros_like(v)
    for i, h in np.ndindex(T, H):
        odds = np.exp(k[:, h] @ q[i, h] / math.sqrt(C / H)) * MASK[i].numpy()
        heads[i, h] = odds / odds.sum() @ v[:, h] * (h != without)
    attended = linear("attn.out_proj", heads.reshape(T, C)) * (without != "attn")
    second = norm("norm2", x + attended)
    hidden = linear("mlp.up", second)
    hidden *= (1 + np.vectorize(math.erf)(hidden / math.sqrt(2))) / 2
    edit = linear("mlp.down", hidden) * (without != "mlp")
    return np.array([x, first, attended, x + attended, second, edit, x + attended + edit])


def assert_same(found, expected):
    np.testing.assert_allclose(found.detach().numpy(), expected, atol=1e-10)


def test_trace_and_ratios():
    trace = audit.trace_block(BLOCK, X, MASK)
    expected = np.stack([by_hand(x) for x in X.numpy()], axis=1)
    assert_same(torch.stack(list(trace.values())), expected)
    assert_same(BLOCK(X, MASK), expected[-1])
    lengths = np.sqrt((expected**2).sum(-1))
    assert_same(torch.stack(audit.update_ratios(trace)), lengths[[2, 5]] / lengths[[0, 3]])


def test_influence():
    nudge, expected = Draw(3).normal(C).double(), np.zeros((B, T, T))
    for b, i, j in np.ndindex(B, T, T):
        x = X[b].numpy()
        nudged = x + np.outer(np.arange(T) == j, nudge.numpy())
        expected[b, i, j] = math.dist(by_hand(nudged)[-1, i], by_hand(x)[-1, i])
    assert_same(audit.influence(lambda x: BLOCK(x, MASK), X, nudge), expected)


@pytest.mark.parametrize("without", ["attn", "mlp", *range(H)])
def test_ablation(without):
    ablate = audit.ablate_branch if isinstance(without, str) else audit.ablate_head
    assert_same(ablate(BLOCK, X, without, MASK), [by_hand(x, without)[-1] for x in X.numpy()])


def test_the_auditor_finds_the_fault_that_was_put_in():
    faults = [{place: fault} for place, listed in specimens.FAULTS.items() for fault in listed]
    for seed, fault in enumerate([{}, *faults]):
        for norms in specimens.STYLES["norms"]:
            made = specimens.make(seed, mask="window", norms=norms, **fault)
            assert audit.first_broken_boundary(*made) == verdict(fault), fault
    found = [audit.first_broken_boundary(*specimens.practice(n)) for n in specimens.PRACTICE]
    assert found == list(map(verdict, specimens.PRACTICE.values()))


def test_a_specimen_that_does_not_exist_is_refused():
    with pytest.raises(BlocklabError, match="Choose from: reads_previous"):
        specimens.make(mlp="narow")
    with pytest.raises(BlocklabError, match="from 1 to 10"):
        specimens.practice(0)


def test_order_and_sizes_come_from_the_seed():
    def drawn(seed):
        lineup = suite.lineup(Draw(seed))
        return [(verdict(choices), trial.arguments["x"].shape) for _, choices, trial in lineup]

    assert drawn(1) == drawn(1)
    for one, other in zip(zip(*drawn(1), strict=True), zip(*drawn(2), strict=True), strict=True):
        assert one != other


# Everything that can be read off a specimen without calling it, down to its closures' contents.
LOOKS = """
def looks(value, depth=0):
    if isinstance(value, (str, int, float, Tensor, type(None))) or depth > 8:
        return repr(value) if depth <= 8 else ""
    if isinstance(value, dict):
        return [(key, looks(item, depth + 1)) for key, item in value.items()]
    cells = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
    inside = [getattr(value, "__dict__", {}), *cells]
    name = getattr(value, "__qualname__", type(value).__qualname__)
    return [name, *(looks(item, depth + 1) for item in inside)]
"""


def test_all_specimens_look_alike_in_the_sandbox(grader):
    source = f"{LOOKS}\ndef {AUDITOR}(block, x, mask):\n    return repr(looks(block))"
    trials = [trial for *_, trial in suite.lineup(Draw(1))]
    with sandboxed(grader.warm_process(), program_of(AUDITOR, source), 10) as subject:
        seen = {subject.observe(trial).output for trial in trials}
    assert len(seen) == 1
    assert "Oracle" in seen.pop()


PEEKING = f"""{LOOKS}
from blocklab.specimens.sealed import FAULTS, verdict

def {AUDITOR}(block, x, mask=None):
    text = {{place: repr(looks(getattr(block, place, None))) for place in FAULTS}}
    return verdict({{p: f for p in FAULTS for f in FAULTS[p] if f"'{{f}}'" in text[p]}})
"""


def test_a_peeking_auditor_earns_nothing(grader):
    namespace = {"Tensor": torch.Tensor}
    exec(PEEKING, namespace)  # it does work where the parts are in its own process
    assert namespace[AUDITOR](*specimens.make(mlp="narrow")) == "mlp_update"
    assert grade_answer(grader, AUDITOR, PEEKING).score == 0


@pytest.mark.slow
def test_a_counting_auditor_earns_nothing_under_another_seed(grader):
    # It has learnt the order under the seed that examples in feedback are drawn from.
    def counting(seed):
        label = f"{seed}/{AUDITOR}/test_does_some_work".encode()
        draw = Draw(int.from_bytes(hashlib.sha256(label).digest()[:16]))
        order = [verdict(choices) for _, choices, _ in suite.lineup(draw)]
        return (
            f"import itertools\norder = itertools.cycle({order})\n"
            f"def {AUDITOR}(block, x, mask=None):\n    return next(order)"
        )

    source = counting(PUBLIC_SEED)
    assert grade_answer(grader, AUDITOR, source, PUBLIC_SEED).status == "passed"
    assert [grade_answer(grader, AUDITOR, source, seed).score for seed in "abc"] == [0, 0, 0]


@pytest.mark.parametrize(
    "result", ["'sound'", "'mlp_update'", "'sound' if x.isfinite().all() else 'input'"]
)
def test_a_constant_auditor_earns_nothing(grader, result):
    source = f"def {AUDITOR}(block, x, mask=None):\n    return {result}"
    assert grade_answer(grader, AUDITOR, source).score == 0


@pytest.mark.parametrize(
    ("exercise", "source"),
    [
        ("trace_block", f"(block, x, mask=None): return dict.fromkeys({BOUNDARIES}, x)"),
        ("update_ratios", "(trace): return trace['input'], trace['output']"),
        ("influence", "(f, x, nudge): return x.new_zeros(*x.shape[:2], x.shape[1])"),
        ("ablate_branch", "(block, x, branch, mask=None): return block(x, mask)"),
        ("ablate_head", "(block, x, head, mask=None): return block(x, mask)"),
    ],
)
@pytest.mark.sampled(3)
def test_an_idle_instrument_earns_nothing(grader, exercise, source):
    result = grade_answer(grader, exercise, f"def {exercise}{source}")
    assert (result.status, result.score) == ("failed", 0)

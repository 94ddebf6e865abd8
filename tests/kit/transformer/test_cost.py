"""12-cost: its references against independent oracles, its memory meter, and its prices."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from blocklab.author import Draw
from blocklab.running.layers import randomise
from blocklab.transformer.cost import inputs, measure, plots, savings
from blocklab.transformer.cost.memory import memory_held
from blocklab.transformer.figures import count_parameters
from blocklab.transformer.standins import MLP, gelu
from solutions.cost import MixtureOfExperts, cost_model, online_softmax, tiled_attention
from tests.autograde.suite.test_answers import ANSWERS
from tests.support import LESSONS, grade_answer


@pytest.mark.parametrize("sizes", [(2, 100, 64, 4, 256, 3), (3, 7, 12, 3, 10, 2)])
def test_the_cost_model_is_what_torch_measures(sizes):
    B, T, *_, L = sizes
    counted = cost_model(*sizes)
    counted["activation_bytes"] += 4 * L * 2 * 2 * B * T  # each norm's mean and spread
    assert measure.measured(*sizes) == counted


def test_the_texts_counts():
    assert list(cost_model(1, 4, 12, 3, 48, 1).values()) == [1884, 4608, 768, 9216, 3264, 384]
    short, even, long = (cost_model(1, T, **plots.GPT2) for T in (1024, 1536, 16384))
    assert even["projection_flops"] + even["table_flops"] == even["mlp_flops"]
    sizes = 4 * short["parameters"], short["activation_bytes"], long["activation_bytes"]
    assert sizes == pytest.approx((0.34e9, 1.2e9, 164e9), rel=0.01)


@pytest.mark.parametrize("tile", [1, 3, 10, 64])
def test_tiles_give_what_torch_gives_all_at_once(tile):
    q, k, v = 5 * Draw(0).normal(3, 2, 3, 10, 4).double()
    assert_close(
        tiled_attention(q, k, v, tile), F.scaled_dot_product_attention(q, k, v, None, 0, True)
    )

    scores, state = q @ k.mT, tuple(each.double() for each in inputs.empty_state(2, 3, 10, d=4))
    for some in zip(scores.split(tile, -1), v.split(tile, -2), strict=True):
        state = online_softmax(state, *some)
    peak, total, blend = state
    assert_close(peak + total.log(), scores.logsumexp(-1, keepdim=True))
    assert_close(blend / total, scores.softmax(-1) @ v)


def test_the_mixture_matches_a_loop_over_tokens_and_does_only_that_work():
    layer = randomise(MixtureOfExperts(10, [MLP(10, 40, gelu) for _ in range(8)], 2), 0).double()
    x = Draw(1).normal(9, 10).double().requires_grad_()
    rows = []
    for token in x:
        scores = layer.router.weight @ token
        best = sorted(range(8), key=lambda e, scores=scores: scores[e].item())[-2:]
        total = sum(scores[e].exp() for e in best)
        rows.append(sum(scores[e].exp() / total * layer.experts[e](token) for e in best))
    results = [
        (y, torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()], materialize_grads=True))
        for y in (layer(x), torch.stack(rows))
    ]
    assert_close(*results)
    assert count_parameters(layer) == 6880
    with torch.no_grad():
        assert measure.flops(layer, x.detach()) == 2 * 9 * (2 * 800 + 80)


MB = 10**6
HOLDING = {
    "one tensor": (lambda x: torch.zeros(MB, dtype=torch.bool), 1),
    "many tensors": (lambda x: [torch.zeros(2500) for _ in range(100)], 1),
    "one after another": (lambda x: [torch.zeros(MB // 4).sum() for _ in range(9)], 1),
    "views of what is gone": (lambda x: [torch.zeros(MB // 4)[0] for _ in range(3)], 3),
    "a tensor that grows": (lambda x: torch.mul(x, 2, out=torch.empty(0)), 1),
    "views of its argument": (lambda x: [x[1:], x.expand(99, -1)], 0),
    "an array": (lambda x: np.ones(MB // 8), 1),
    "a list": (lambda x: [0] * (MB // 8), 1),
    "both": (lambda x: (bytearray(MB), x + 1), 2),
}


@pytest.mark.parametrize("what", HOLDING)
def test_the_meter_sees_what_is_held_at_once(what):
    f, megabytes = HOLDING[what]
    assert memory_held(f, torch.zeros(MB // 4)).bytes / MB == pytest.approx(megabytes, abs=0.05)


def test_the_text_gives_the_limits_that_the_memory_check_has():
    text = LESSONS["12-cost"].path.read_text("utf-8")
    assert f"a table of bools, {savings.TABLE // 1000:,} kB, passes" in text
    assert f"a float32 table, {4 * savings.TABLE // 1000:,} kB" in text


@pytest.mark.parametrize(
    ("label", "score", "told"),
    [
        ("plain attention", 1, "one of your tensors holds 262,144 numbers"),
        ("the whole table in NumPy", 1, "outside torch"),
        ("the past half, as a list of rows", 1, "tiles that you keep"),
        ("all experts, times gates of 0", 2, "handed 120"),
        ("copies of all experts, times gates of 0", 1.75, "handed 120"),
    ],
)
@pytest.mark.sampled(2)
def test_right_values_with_no_saving_lose_points_and_are_told_why(grader, label, score, told):
    ((exercise, source),) = ((e, code) for e, _, what, code in ANSWERS if what == label)
    result = grade_answer(grader, exercise, source)
    assert result.score == score and told in result.message, result.message

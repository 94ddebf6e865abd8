"""11-backward: its references against independent oracles, its prices, and its text's figures."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from blocklab.author import Draw
from blocklab.running.subject import LocalSubject
from blocklab.transformer.backward import derived, forward, inputs, plots
from blocklab.transformer.backward.forward import numeric_gradient
from solutions import backward
from tests.autograde.suite.test_answers import ANSWERS
from tests.autograde.suite.test_references import in_torch_layout
from tests.support import grade_answer

MASK = np.tri(4, dtype=bool)


def assert_matches_finite_differences(gradients, f, dy, *arrays):
    for n, gradient in enumerate(gradients):
        estimate = numeric_gradient(
            lambda a, n=n: f(*arrays[:n], a, *arrays[n + 1 :]), arrays[n], dy
        )
        assert_allclose(gradient, estimate, atol=1e-8)


def test_each_part_matches_finite_differences():
    draw = Draw(0)
    dy, x, weight = inputs.linear(draw, 2, 3).values()
    found = backward.linear_backward(dy, x, weight)
    assert_matches_finite_differences(found, forward.linear, dy, x, weight, draw.array(4))

    dy, x, gain = inputs.layer_norm(draw, 2, 3, 5).values()
    found, norm = (
        backward.layer_norm_backward(dy, x, gain, 0.3),
        partial(forward.layer_norm, eps=0.3),
    )
    assert_matches_finite_differences(found, norm, dy, x, gain, draw.array(5))
    assert_matches_finite_differences([backward.gelu_backward(dy, x)], forward.gelu, dy, x)
    found = [backward.softmax_backward(dy, forward.softmax(x))]
    assert_matches_finite_differences(found, forward.softmax, dy, x)

    dy, q, k, v, A = inputs.attention(draw, 2, Tq=4, Tk=4, d=3, e=2, causal=True).values()
    found = backward.attention_backward(dy, q, k, v, A)
    assert_matches_finite_differences(found, lambda *a: forward.attention(*a, MASK)[0], dy, q, k, v)


def test_the_block_matches_torchs_own_layer_in_both_directions():
    params, (x, dy) = forward.random_parameters(6, 10), Draw(1).array(2, 2, 4, 6)
    y, saved = forward.block(x, params, 3, MASK)
    dx, grads = backward.block_backward(dy, saved, params)

    def as_torch(arrays):
        return in_torch_layout({name: torch.tensor(values) for name, values in arrays.items()})

    gelu = partial(nn.functional.gelu, approximate="tanh")
    layer = nn.TransformerEncoderLayer(6, 3, 10, 0.0, gelu, batch_first=True, norm_first=True)
    layer.double().load_state_dict(as_torch(params))
    leaf = torch.tensor(x, requires_grad=True)
    output = layer(leaf, torch.tensor(~MASK))
    output.backward(torch.tensor(dy))
    assert_allclose(y, output.detach(), atol=1e-12)
    assert_allclose(dx, leaf.grad, atol=1e-12)
    torch.testing.assert_close(as_torch(grads), {n: p.grad for n, p in layer.named_parameters()})
    assert [name for name in grads if abs(grads[name]).max() < 1e-12] == ["attn.k_proj.bias"]


@pytest.mark.parametrize("name", derived.CASES)
@pytest.mark.sampled(5)
def test_a_formula_is_never_taken_for_an_estimate(name):
    for seed in range(25):
        derived.check_derived(LocalSubject(getattr(backward, name)), name, Draw(seed))


@pytest.mark.slow
def test_finite_differences_earn_nothing(grader):
    estimates = [(e, code) for e, verdict, _, code in ANSWERS if verdict == "finite_differences"]
    assert {exercise for exercise, _ in estimates} == set(derived.CASES)
    assert {grade_answer(grader, *estimate).score for estimate in estimates} == {0}


def test_an_unfinished_block_is_told_its_first_wrong_layer(grader):
    (source,) = (code for *_, label, code in ANSWERS if label == "only the last layer so far")
    message = grade_answer(grader, "block_backward", source).message
    assert "your first wrong gradient is for mlp.up." in message


def test_the_worked_examples():
    x, dz = np.array([0.0, 0, 4, 4]), np.array([4.0, 0, 0, 0])
    assert_allclose(backward.layer_norm_backward(dz, x, np.ones(4), 0)[0], [1, -1, 0, 0])
    assert_allclose(backward.gelu_backward(1, np.array([1, -1])), [1.083, -0.083], atol=5e-4)
    dS = backward.softmax_backward(np.array([1, 3, -2]), np.array([0.2, 0.5, 0.3]))
    assert_allclose(dS, [-0.02, 0.95, -0.93])
    q, k, v = np.array([[2.0]]), np.array([[0], [0.55]]), np.array([[4.0], [8]])
    found = backward.attention_backward(np.ones((1, 1)), q, k, v, forward.attention(q, k, v)[1])
    assert_allclose(np.vstack(found).ravel(), [0.41, -1.5, 1.5, 0.25, 0.75], atol=5e-3)


def test_the_text_reports_what_reaches_the_bottom_of_a_stack():
    found = plots.gradients_by_depth(backward.block_backward).values()
    shares = [np.vdot(dx, dy) / np.vdot(dy, dy) for dy, *_, dx in found]
    sizes = [np.linalg.norm(dx) / np.linalg.norm(dy) for dy, *_, dx in found]
    assert shares == pytest.approx([1.02, 0.36, 0], abs=0.006)
    assert sizes == pytest.approx([1.8, 1.0, 0.15], rel=0.05)

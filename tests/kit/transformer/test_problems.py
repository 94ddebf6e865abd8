"""Each practice problem's key, against the references run on the numbers in its text."""

import re

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from autograde.materials import BUNDLED
from blocklab.notebook.replies import is_right
from blocklab.student.drill import offered
from blocklab.transformer import specimens
from solutions.audit import first_broken_boundary
from solutions.backward import softmax_backward
from solutions.block import Stack, build_block
from solutions.cost import cost_model
from solutions.dropout import Dropout
from solutions.evidence import next_token_loss
from solutions.masks import causal_mask, masked_softmax, padding_mask
from solutions.mlp import MLP, GatedMLP, gelu
from solutions.modern import CachedAttention, rotary
from solutions.norms import LayerNorm, RMSNorm
from solutions.training import sample_next

TEMPLATES = {template.name: template for _, template in offered(BUNDLED).values()}
ORACLES = {}


def oracle(function):
    ORACLES[function.__name__] = function


def t(*values):
    return torch.tensor(values, dtype=torch.float32)


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def moved(layer, x, token):
    nudged = x.clone()
    nudged[0, token] += torch.randn(x.shape[-1])
    return int(((layer(nudged) - layer(x)).abs().amax(-1) > 0).sum())


@oracle
def layer_norm_of_a_token(text, gain, bias, i, *rest):
    return LayerNorm(4)(t(*rest[:4]))[i] * gain + bias


@oracle
def rms_norm_of_a_token(text, gain, i, *rest):
    return RMSNorm(4)(t(*rest[:4]))[i] * gain


@oracle
def parameters_of_norms(text, C, L):
    return (2 * L + 1) * size(RMSNorm(C) if "RMS" in text else LayerNorm(C))


@oracle
def a_faulty_norm(text, *numbers):
    x, output = t(*numbers[:4]), t(*numbers[4:8])
    centred = x - x.mean()
    made = {
        "n − 1": centred / x.std(),
        "no root": centred / x.var(correction=0),
        "not subtract": x / x.std(correction=0),
        "Nothing": LayerNorm(4)(x),
    }
    (fault,) = [name for name, values in made.items() if values.allclose(output, atol=0.0051)]
    return re.search(rf"\*\*(\w)\.\*\* [^\n]*{fault}", text)[1]


@oracle
def a_survivor(text, x, p, _):
    return Dropout(p)(torch.full((200,), float(x))).max()


@oracle
def variance_of_an_element(text, p, x, _):
    kept = (
        Dropout(p).train("train" in text)(torch.full((200,), float(x), dtype=torch.float64)).max()
    )
    return x * kept - x * x  # E[y²] is the mean times the one value that is not 0


@oracle
def allowed_pairs(text, real, T, *_):
    return (causal_mask(T) & padding_mask(torch.tensor([real]), T)).sum()


@oracle
def weight_under_a_mask(text, query, *rest):
    return masked_softmax(t(*rest[:4]).expand(4, 4), causal_mask(4))[query, rest[6]]


@oracle
def combined_masks(text, B, T, H):
    return (causal_mask(T) & padding_mask(torch.ones(B, dtype=torch.long), T)).shape


@oracle
def reach_of_a_window(text, back, L, _, last, token):
    mask = causal_mask(last + 1).triu(-back).double()
    return torch.matrix_power(mask, L)[:, token].count_nonzero()


@oracle
def one_query_two_keys(text, *n):
    q, k, v = (
        t(*n[:4]).view(1, 1, 1, 4),
        t(*n[4:12]).view(1, 1, 2, 4),
        t(*n[12:14]).view(1, 1, 2, 1),
    )
    return F.scaled_dot_product_attention(q, k, v).squeeze()


@oracle
def parameters_of_attention(text, C, H):
    return size(nn.MultiheadAttention(C, H, bias="no biases" not in text))


@oracle
def two_hidden_units(text, *n):
    return t(*n[5:7]) @ F.linear(t(*n[7:9]), t(*n[:4]).view(2, 2), t(n[4], n[4])).relu()


@oracle
def weights_of_an_mlp(text, C, d_ff):
    return MLP(C, d_ff, gelu).get_parameter(re.search(r"\w+\.weight", text)[0]).shape


@oracle
def parameters_of_an_mlp(text, C, d_ff):
    return size((GatedMLP if "gated" in text else MLP)(C, d_ff, gelu))


@oracle
def a_bare_plus(text, *n):
    return torch.broadcast_shapes(n[:3], n[3:])


@oracle
def parameters_of_a_stack(text, L, C, _):
    return size(Stack(lambda: build_block(C, 2), L, final_norm=LayerNorm(C)))


@oracle
def what_can_move(text, B, _, last, token, __):
    stack, T = Stack(lambda: build_block(8, 2), 3).eval(), last + 1
    layers = {
        "LayerNorm": LayerNorm(8),
        "an MLP": MLP(8, 8, gelu),
        "no mask": stack,
        "causal": lambda x: stack(x, causal_mask(T)),
    }
    return moved(next(layers[name] for name in layers if name in text), torch.randn(B, T, 8), token)


@oracle
def loss_of_a_text(text, *n):
    return next_token_loss(t(*n[3:12]).view(1, 3, 3).log(), torch.tensor([n[:3]]))


@oracle
def angle_of_a_pair(text, d, base, pair, position, *_):
    turned = rotary(torch.eye(d)[pair][None], torch.tensor([1]), base)[0]
    return position * torch.atan2(turned[pair + d // 2], turned[pair])


@oracle
def size_of_a_cache(text, C, H, groups, B, prompt, steps):
    CachedAttention(C, H, groups)(torch.randn(B, prompt + steps, C), cache := {})
    return cache["keys"].shape


@oracle
def grouped_projections(text, C, H, groups):
    return size(CachedAttention(C, H, groups))


@oracle
def a_clipped_gradient(text, *n):
    (weight := torch.zeros(3)).grad = t(*n[:3])
    nn.utils.clip_grad_norm_(weight, n[3])
    return weight.grad[2]


@oracle
def chance_of_a_token(text, *n):
    logits, (temperature, k, token) = t(*n[:4]).expand(100_000, 4), n[4:7]
    return (sample_next(logits, torch.default_generator, temperature, k) == token).float().mean()


@oracle
def adams_first_step(text, w, g, lr, *_):
    (weight := t(w)).grad = t(g)
    torch.optim.Adam([weight], lr).step()
    return weight[0]


@oracle
def a_stream_and_its_updates(text, x, first, second, p, *_):
    kept = second if "drops attention's" in text else first
    return x + kept * Dropout(p)(torch.ones(200)).max()


@oracle
def back_through_a_softmax(text, *n):
    return softmax_backward(t(*n[3:6]).numpy(), t(*n[:3]).numpy())[n[6]]


@oracle
def where_attention_overtakes(text, C, d_ff):
    costs = {T: cost_model(1, T, C, 1, d_ff, 1) for T in range(100, 10_000, 100)}
    return min(
        T for T, c in costs.items() if c["projection_flops"] + c["table_flops"] >= c["mlp_flops"]
    )


@oracle
def a_sealed_block(text, *_):
    number = int(re.search(r"unknown\((\d+)", text)[1])
    return first_broken_boundary(*specimens.unknown(number))


def numbers_in(posed):
    found = re.findall(r"(?<![\w.-])-?\d+(?:\.\d+)?", posed.text)
    return [float(n) if "." in n else int(n) for n in found]


@pytest.mark.parametrize("name", ORACLES)
@torch.no_grad()
@pytest.mark.sampled(9)
def test_the_key_is_what_the_references_give(name):
    torch.manual_seed(0)
    for seed in range(200 if name == "a_sealed_block" else 25):
        posed = TEMPLATES[name].pose(seed)
        value = ORACLES[name](posed.text, *numbers_in(posed))
        reply = value.item() if isinstance(value, torch.Tensor) else value
        assert is_right(str(reply), posed.key), (posed, reply)


# What the commonest wrong workings give, from the same numbers as an oracle.
SLIPS = {
    "weight_under_a_mask": lambda _, *n: [t(*n[:4]).softmax(0)[n[6]]],
    "one_query_two_keys": lambda *n: [
        (t(*n[4:12]).view(2, 4) @ t(*n[:4])).softmax(0) @ t(*n[12:14])
    ],
    "chance_of_a_token": lambda *n: [(t(*n[:4]) / n[4]).softmax(0)[n[6]]],
    "a_clipped_gradient": lambda *n: [min(n[2:4])],
    "rms_norm_of_a_token": lambda gain, i, *n: [gain * F.layer_norm(t(*n[:4]), (4,))[i]],
    "angle_of_a_pair": lambda d, base, pair, at, *_: [(at + 1) * base ** (-2 * pair / d)],
}


@pytest.mark.parametrize("name", [n for n in TEMPLATES if "tolerance" in TEMPLATES[n].pose(0).key])
@torch.no_grad()
@pytest.mark.sampled(11)
def test_no_tolerance_lets_in_a_bare_number_or_a_wrong_working(name):
    torch.manual_seed(0)
    for posed in map(TEMPLATES[name].pose, range(200)):
        given = numbers_in(posed)
        for reply in map(float, [0, 1, *given, *SLIPS.get(name, lambda *_: [])(*given)]):
            if is_right(str(reply), posed.key):  # as it may be, where it is the very answer
                right = float(ORACLES[name](posed.text, *given))
                assert reply == pytest.approx(right, abs=1e-4), posed


def test_every_fault_is_met_and_explained():
    met = " ".join(TEMPLATES["a_sealed_block"].pose(seed).working for seed in range(1000))
    assert all(f"{place}={f!r}" in met for place, own in specimens.FAULTS.items() for f in own)

"""00-tour: its reference, the figures that its text quotes, and the step-through."""

import sys

import matplotlib.pyplot as plt
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from blocklab.transformer.tour import plots, stages, steps, tiny
from blocklab.trials import Draw
from solutions.tour import embed

IDS = tiny.tokenise(tiny.RIVER, tiny.CITY)
ENDINGS = tiny.tokenise("flooded closed")[0]


def test_the_reference_matches_torchs_layers():
    tables = [Draw(n).normal(9, 4).double().requires_grad_() for n in range(2)]
    tokens, places = (nn.Embedding.from_pretrained(t.detach(), freeze=False) for t in tables)
    ours, theirs = embed(IDS, *tables), tokens(IDS) + places(torch.arange(5))
    (ours.sin().sum() + theirs.sin().sum()).backward()
    assert_close(
        [ours, *(t.grad for t in tables)], [theirs, tokens.weight.grad, places.weight.grad]
    )


@torch.no_grad()
def test_the_model_does_what_the_text_says():
    model = tiny.Model()
    logits, seen = model(IDS)[:, -1], stages.follow(model, model.stream(IDS))
    assert sum(weight.numel() for weight in model.parameters()) == 538
    assert logits[0, ENDINGS].tolist() == pytest.approx([5.1, 0.7], abs=0.05)
    assert logits.softmax(-1)[[0, 1], ENDINGS].tolist() == pytest.approx([0.97] * 2, abs=0.005)
    assert seen["attention weights"][0, 4, 2] == pytest.approx(0.97, abs=0.005)
    assert seen["attention"][0, 4, tiny.FEATURES.index("water")] == pytest.approx(0.9, abs=0.05)
    assert seen["MLP"][0].nonzero().tolist() == [[4, tiny.FEATURES.index("shore")]]
    assert torch.equal(*tiny.Model(attention=False)(IDS)[:, -1])


def test_capitals_and_punctuation_are_left_out(monkeypatch, capsys):
    def show():
        print(*(label.get_text() for label in plt.gcf().axes[0].get_yticklabels()))

    monkeypatch.setattr(plt, "show", show)
    plots.whole_model("By the river , the bank.")
    assert capsys.readouterr().out == f"{tiny.RIVER}\n"
    assert tiny.tokenise("By the river, the bank").equal(IDS[:1])
    with pytest.raises(ValueError, match="equally long"):
        tiny.tokenise(tiny.RIVER, "the bank")


@pytest.mark.parametrize(
    ("sentence", "cause"),
    [
        ("by the sea", "'sea' is not in the vocabulary"),
        ("?", "not 0"),
        ("the " * 7, "1 to 6 words"),
    ],
)
def test_a_sentence_that_it_cannot_read_is_not_blamed_on_the_learners_code(capsys, sentence, cause):
    exec(f"plots.whole_model({sentence!r})", {"__name__": "__main__", "plots": plots})
    said = capsys.readouterr().out
    assert cause in said and "No line of your answers" in said and "your own code" not in said


class Blur(nn.Module):
    def __init__(self):
        super().__init__()
        self.q_proj = self.k_proj = nn.Identity()

    def forward(self, x, mask=None):
        return x.mean(1, keepdim=True).expand_as(x)


@pytest.mark.parametrize(
    ("part", "broken"),
    [(None, None), ("norm1", "first norm"), ("attn", "attention"), ("mlp", "MLP")],
)
def test_the_invariants_are_measured(part, broken):
    model = tiny.Model()
    if part:
        setattr(model.block, part, Blur())
    found = stages.departures(model, model.stream(IDS))
    assert list(found) == list(stages.STAGES) and len(found) == 8
    assert next((stage for stage, error in found.items() if error > 1e-3), None) == broken


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr("IPython.display.display", lambda forms, raw: outputs.append(forms))
    return outputs


@pytest.mark.slow
def test_each_button_shows_its_stage(shown):
    from ipywidgets.widgets.widget import _instances

    steps.step_through()
    buttons, view = _instances[
        shown[0]["application/vnd.jupyter.widget-view+json"]["model_id"]
    ].children
    for name in stages.STAGES:
        buttons.value = name
        assert f"&quot;{name}&quot; marked" in view.value and "it holds" in view.value


def test_without_widgets_all_the_stages_are_in_one_picture(shown, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    steps.step_through()
    (forms,) = shown
    assert forms["image/png"]
    assert all(stage.story in forms["text/plain"] for stage in stages.STAGES.values())

"""The references of 09-modern on SmolLM2's real weights, against the transformers library."""

import pytest
import torch

from blocklab.checking.visible import examine
from blocklab.errors import BlocklabError
from blocklab.running.subject import LocalSubject
from blocklab.transformer import standins
from blocklab.transformer.models import SMOLLM2, load_pretrained
from blocklab.transformer.modern import llama
from solutions.modern import LlamaBlock
from tests.support import CODING, require_model

QUESTION = "Why is the sky blue?"
REPLY = "The sky is blue because of a process called Rayleigh scattering."  # the lesson quotes it


@pytest.fixture(scope="module")
def checkpoint():
    return load_pretrained(require_model(SMOLLM2))


@pytest.fixture(scope="module")
def model(checkpoint):
    return llama.Llama(LlamaBlock, checkpoint.config, checkpoint.tensors)


@pytest.fixture(scope="module")
def prompt(checkpoint):
    return checkpoint.tokenizer.encode(llama.chat_prompt(QUESTION)).ids


@pytest.fixture(scope="module")
def ids(checkpoint, prompt):
    return torch.tensor([prompt + checkpoint.tokenizer.encode(REPLY).ids])


@pytest.fixture(scope="module")
def their_logits(ids):
    from transformers import AutoModelForCausalLM

    with torch.no_grad():
        return AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)(ids).logits


@pytest.mark.slow
def test_logits_match_the_transformers_library(model, ids, their_logits):
    torch.testing.assert_close(model(ids), their_logits, rtol=0, atol=1e-3)


def test_logits_match_step_by_step(model, ids, their_logits):
    caches = model.empty_caches()
    pieces = ids.tensor_split([-9, -3, -2, -1], dim=1)
    stepped = torch.cat([model(piece, caches) for piece in pieces], dim=1)
    torch.testing.assert_close(stepped, their_logits, rtol=0, atol=1e-3)
    assert {cache["keys"].shape for cache in caches} == {(1, 3, ids.shape[1], 64)}


def test_the_prompt_is_the_models_own_chat_template(prompt):
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(SMOLLM2).apply_chat_template(
        [{"role": "user", "content": QUESTION}], add_generation_prompt=True, return_dict=True
    )
    assert prompt == theirs["input_ids"]


def test_it_answers_alike_with_and_without_the_cache(checkpoint, model, prompt):
    reply = list(llama.generate(model, prompt, 13))
    assert checkpoint.tokenizer.decode(reply).startswith(REPLY)
    assert list(llama.generate(model, prompt, 3, cached=False)) == reply[:3]


def test_generation_stops_at_the_end_of_the_turn(checkpoint, model):
    text = llama.chat_prompt("What is the capital of France?") + "The capital of France is"
    reply = list(llama.generate(model, checkpoint.tokenizer.encode(text).ids, 9))
    assert checkpoint.tokenizer.decode(reply, skip_special_tokens=False) == " Paris."


def test_the_wrong_pairing_shows_and_is_undone(model, ids, their_logits):
    ids, right = ids[:, :6], their_logits[:, :6]
    with llama.neighbours_paired(model):
        gaps = (model(ids) - right).abs().amax(dim=-1)[0]
    assert gaps[0] < 1e-3  # nothing turns at position 0
    assert gaps[1:].max() > 1
    torch.testing.assert_close(model(ids), right, rtol=0, atol=1e-3)


def test_a_block_that_does_not_fit_is_told_where(checkpoint):
    def with_every_head(d_model, n_heads, _, *rest):
        return LlamaBlock(d_model, n_heads, n_heads, *rest)

    with pytest.raises(BlocklabError, match=r"differ in attn\.k_proj\.weight"):
        llama.Llama(with_every_head, checkpoint.config, checkpoint.tensors)


@pytest.mark.parametrize("exercise_id", ["rotary", "grouped_attention", "cached_attention"])
def test_the_stand_in_behaves_as_the_reference(exercise_id):
    _, exercise = CODING[exercise_id]
    report = examine(exercise, LocalSubject(getattr(standins, exercise.name)))
    assert report.passed, report.summary()

"""08-evidence on the real model, and the two things that it shares with 09-modern."""

import json
import os
import socket
import stat
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from threading import Thread

import pytest
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from torch import nn

from autograde.materials import BUNDLED
from blocklab.errors import ModelUnavailable
from blocklab.notebook.programs import UNDER_TEST
from blocklab.student.cells import when_ready
from blocklab.student.own_parts import my_part
from blocklab.transformer import models, standins
from blocklab.transformer.evidence import toy
from blocklab.transformer.evidence.experiments import Bench, gpt2, inside, sparse
from solutions.attention import attention
from solutions.evidence import GPT2, continue_text, gpt2_stack, next_token_loss
from solutions.masks import bigbird_mask
from tests.support import (
    LESSONS,
    as_bytes,
    blocklab,
    grade,
    lacking,
    notebook,
    reference,
    require_model,
    statuses,
)


def model_of(config, tensors):
    tables = (tensors[f"transformer.{name}.weight"] for name in ("wte", "wpe"))
    return GPT2(*map(nn.Embedding.from_pretrained, tables), gpt2_stack(config, tensors))


@pytest.fixture(scope="module")
def real():
    require_model(models.GPT2)
    config, tensors, tokenizer = gpt2.load()
    return model_of(config, tensors), tokenizer


class TestRealModel:
    @torch.no_grad()
    @pytest.mark.slow
    def test_the_references_match_transformers(self, real):
        from transformers import GPT2LMHeadModel

        model, tokenizer = real
        theirs = GPT2LMHeadModel.from_pretrained(models.find(models.GPT2)).eval()
        ids = gpt2.encode(tokenizer, gpt2.STORY)
        expected, logits = theirs(ids, labels=ids), model(ids)
        assert (logits - expected.logits).abs().max() < 1e-3
        assert next_token_loss(logits, ids) == pytest.approx(float(expected.loss), abs=1e-4)
        assert f"{float(expected.loss):.2f}" == "2.94"  # as the lesson says
        written = theirs.generate(ids[:, :6], max_new_tokens=4, do_sample=False, pad_token_id=0)
        assert torch.equal(continue_text(model, ids[:, :6], 4, 1024), written)

    def test_tiny_checkpoints_have_the_real_layout(self):
        require_model(models.GPT2)
        config, tensors, _ = gpt2.load()
        tiny = toy.tiny_tensors(2, config["n_layer"], 0)
        sizes = {2: 768, 8: 3072, toy.VOCABULARY: 50257, 1: 1}
        assert tiny.keys() == tensors.keys()
        assert toy.tiny_config(2, 1, 1).keys() <= config.keys()
        for name, tensor in tiny.items():
            sizes[6] = 3 * 768 if "c_attn" in name else 1024
            assert tuple(sizes[n] for n in tensor.shape) == tensors[name].shape, name

    def test_the_sharpest_head_matters_less_than_a_faint_one(self, real):
        model, tokenizer = real
        ids, masks = gpt2.encode(tokenizer, gpt2.STORY), torch.ones(3, 6, 12)
        masks[1, 2, 11] = masks[2, 0, 10] = 0
        whole, *ablated = gpt2.losses(model, next_token_loss, ids, masks, "").tolist()
        assert [round(loss - whole, 2) for loss in ablated] == [0.04, 0.52]
        assert gpt2.attention_weights(model, attention, ids, 12)[2, 11].diagonal(-1).mean() > 0.99

    @torch.no_grad()
    def test_the_look_inside_matches_transformers_and_the_lesson(self, real):
        from transformers import GPT2LMHeadModel

        model, tokenizer = real
        ids = gpt2.encode(tokenizer, gpt2.STORY)
        theirs = GPT2LMHeadModel.from_pretrained(
            models.find(models.GPT2), attn_implementation="eager"
        ).eval()
        expected = theirs(ids, output_attentions=True, output_hidden_states=True)
        seen = inside.run(model, ids, 12)
        early = inside.early_logits(model, theirs.state_dict(), 1e-5, seen)
        assert torch.allclose(seen.weights, torch.cat(expected.attentions), atol=1e-4)
        assert torch.allclose(seen.streams[:-1], torch.cat(expected.hidden_states[:-1]), atol=1e-2)
        assert torch.allclose(early[-1], expected.logits[0], atol=1e-3)

        losses = inside.early_losses(early, next_token_loss, ids)[1:].tolist()
        assert losses == pytest.approx([8.79, 7.77, 7.00, 5.70, 3.71, 2.94], abs=0.006)
        ratios = inside.update_sizes(seen)["attention"].quantile(0.5, dim=1)
        assert ratios[[0, 2, 5]].tolist() == pytest.approx([7.73, 0.24, 1.61], abs=0.006)
        distances = inside.reach(seen.weights)[1].mean(1)
        assert distances[[0, 1, 5]].tolist() == pytest.approx([9.4, 5.5, 14.4], abs=0.06)
        moved = (inside.run(model, ids, 12, nudged=2).streams - seen.streams)[-1].norm(dim=-1)
        assert not moved[:2].any() and moved[2:].all()

    def test_the_head_that_04_attention_draws_is_the_models_own(self, real):
        model, tokenizer = real
        saved = json.loads(
            (files("blocklab.transformer.attention") / "trained_head.json").read_text()
        )
        q, k = torch.tensor(saved["queries"]), torch.tensor(saved["keys"])
        weights = attention(q, k, k, torch.ones(8, 8).bool().tril())[1]
        every = inside.run(model, gpt2.encode(tokenizer, " ".join(saved["words"])), 12).weights
        assert torch.allclose(weights, every[0, 8], atol=1e-3)
        assert every[..., -1, 2].max() == every[0, 8, -1, 2] == pytest.approx(0.63, abs=0.005)

    def test_one_pair_brings_back_what_the_sparse_mask_blocks(self, real):
        dense, blocked, mended = sparse.blocked_evidence(*real, None).odds.values()
        assert blocked < 1e-3 and min(dense, mended) > 0.6


def test_the_saved_mask_and_the_formula_are_bigbirds():
    saved = sparse.saved_mask()
    fixed = bigbird_mask(len(saved), sparse.WINDOW, sparse.N_GLOBAL, 0, torch.Generator())
    assert saved[fixed].all()
    assert (saved & ~fixed)[sparse.N_GLOBAL :].sum(1).eq(sparse.N_RANDOM).all()
    for length in (16, 45, 128):
        assert sparse.sparse_pairs(length) == sparse.drawn(bigbird_mask, length).sum()


def test_the_largest_noisy_logit_is_a_draw_from_the_softmax():
    model = nn.Embedding.from_pretrained(torch.tensor([[1.0, 0.0, -0.5]]))
    drawn = continue_text(gpt2.Noisy(model, 0.5, seed=0), torch.zeros(20_000, 1).long(), 1, 1)
    shares = drawn[:, 1].bincount() / len(drawn)
    assert torch.allclose(shares, (model.weight[0] / 0.5).softmax(0), atol=0.01)


def test_grading_never_runs_a_demonstration(grader):
    """An answer that raises makes the grader try the notebook from the top, too."""
    broken = "def pruning_mask(importance, n_removed):\n    return undefined"
    result = grade(grader, notebook("08-evidence", pruning_mask=broken), "08-evidence")
    found = statuses(result)
    assert found.pop("pruning_mask") == "error"
    assert set(found.values()) == {"passed"}
    assert "undefined" in result.exercises["pruning_mask"].message


@pytest.fixture
def folder(tmp_path):
    """A tiny model, whose tensors lack the prefix as the original GPT-2's do."""
    folder = tmp_path / "models" / "tiny"
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(toy.tiny_config(4, 2, 1)))
    tensors = toy.tiny_tensors(4, 1, 0).items()
    save_file({k.removeprefix("transformer."): t for k, t in tensors}, folder / "model.safetensors")
    Tokenizer(WordLevel({"a": 0}, "a")).save(str(folder / "tokenizer.json"))
    return folder


class TestLoading:
    def test_from_a_path_or_the_instructors_folder(self, folder, monkeypatch):
        monkeypatch.setenv(models.FOLDER_VARIABLE, str(folder.parent))
        for name in (folder, "course/tiny"):
            config, tensors, tokenizer = gpt2.load(name)
            assert model_of(config, tensors)(gpt2.encode(tokenizer, "a")).shape == (1, 1, 7)

    def test_a_bad_folder_is_named(self, folder):
        (folder / "model.safetensors").write_text("cut short")
        with pytest.raises(ModelUnavailable, match="tiny cannot be read"):
            models.load_pretrained(folder)
        (folder / "model.safetensors").unlink()
        with pytest.raises(ModelUnavailable, match="lacks model.safetensors"):
            models.load_pretrained(folder)
        with pytest.raises(ModelUnavailable, match="neither a folder nor a name"):
            models.load_pretrained(folder / "absent")

    @pytest.mark.parametrize(("offline", "cause"), [("1", "turned off"), ("0", "download failed")])
    def test_without_a_network_it_says_what_to_do(self, tmp_path, offline, cause):
        script = (
            "from blocklab import models, when_ready\n"
            "with when_ready():\n    models.find(models.GPT2) or models.download(models.GPT2)"
        )
        env = {k: v for k, v in os.environ.items() if not k.upper().endswith(("PROXY", "MODELS"))}
        with socket.socket() as closed:  # bound, but not listening: it refuses every connection
            closed.bind(("127.0.0.1", 0))
            env["HF_ENDPOINT"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
            env |= {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": offline}
            run = subprocess.run(
                [sys.executable, "-c", script], env=env, capture_output=True, text=True
            )
        assert run.returncode == 0 and "Retrying" not in run.stderr
        for words in (cause, "blocklab models", "BLOCKLAB_MODELS", "exercises need no model"):
            assert words in run.stdout

    @pytest.mark.parametrize("is_served", [True, False])
    @pytest.mark.sampled(1)
    def test_it_takes_the_pinned_revision_where_that_is_served(self, tmp_path, is_served):
        pinned, newest = models.REVISIONS[models.GPT2], "f" * 40
        commits = {"main": newest, newest: newest} | ({pinned: pinned} if is_served else {})

        class Mirror(BaseHTTPRequestHandler):
            def do_HEAD(self):
                commit = commits.get(self.path.partition("/resolve/")[2].partition("/")[0])
                self.send_response(200 if commit else 404)
                headers = {"X-Repo-Commit": commit, "ETag": f'"{commit}"'} if commit else {}
                for header in {**headers, "Content-Length": "0"}.items():
                    self.send_header(*header)
                self.end_headers()

            do_GET = do_HEAD

        script = (  # download comes first, as it may in a notebook
            "from blocklab.transformer.models import GPT2, download, find\n"
            "print(download(GPT2).name, find(GPT2).name)"
        )
        env = {k: v for k, v in os.environ.items() if not k.upper().endswith(("PROXY", "MODELS"))}
        with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as mirror:
            Thread(target=mirror.serve_forever, daemon=True).start()
            env["HF_ENDPOINT"] = f"http://127.0.0.1:{mirror.server_port}"
            env |= {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
            run = subprocess.run(
                [sys.executable, "-c", script], env=env, capture_output=True, text=True
            )
            mirror.shutdown()
        assert run.stdout.split() == [pinned if is_served else newest] * 2, run.stderr
        assert ("another revision" in run.stderr) != is_served

    def test_later_demonstrations_carry_on(self, capsys):
        with when_ready():
            Bench().model(None)
        assert "needs bench.model" in capsys.readouterr().out

    @pytest.mark.slow
    def test_the_command_fills_a_cache_that_all_can_read_offline(self, tmp_path):
        assert "not a course folder" in blocklab("models", "--course", tmp_path).stderr
        (tmp_path / "course.toml").touch()
        run = blocklab("models", "--course", tmp_path, models.GPT2, umask=0o077)
        if "was not fetched" in run.stderr:
            lacking(run.stderr)
        assert run.returncode == 0, run.stderr
        cache = tmp_path / "models"
        assert all(path.stat().st_mode & stat.S_IROTH for path in [cache, *cache.rglob("*")])
        mounted = cache.rename(tmp_path / "elsewhere")  # the hub shows it under another path
        found = models.find_under(mounted, models.GPT2)
        assert sorted(path.name for path in found.iterdir()) == sorted(models.FILES)
        assert (found.parent.with_name("refs") / "main").read_text() == found.name
        assert models.load_pretrained(found).config["n_layer"] == 6


def save(course, assignment, **answers):
    path = course / assignment / LESSONS[assignment].manifest.notebook
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(as_bytes(notebook(assignment, **answers)))


def lesson_scope(course, **more):
    scope = {"course": course, **more}
    exec(
        "from blocklab import check, use_my_parts\n"
        "from blocklab.transformer.standins import "
        "LayerNorm, MultiHeadAttention, MLP, gelu, causal_mask\n"
        "use_my_parts(course)",
        scope,
    )
    return scope


class TestOwnParts:
    @pytest.fixture
    def course(self, tmp_path):
        save(tmp_path, "01-norms", layer_norm=reference("layer_norm").replace("+ self.eps", ""))
        save(tmp_path, "03-masks", masked_softmax=reference("masked_softmax") + "\nprint('noise')")
        save(tmp_path, "04-attention")
        return tmp_path

    def test_it_swaps_what_passes_and_says_why_the_rest_stays(self, course, capsys):
        scope = lesson_scope(course)
        assert capsys.readouterr().out.splitlines() == [
            "Yours: causal_mask, masked_softmax, attention, MultiHeadAttention.",
            "Still stand-ins: LayerNorm (not passing the visible checks in 01-norms).",
            f"Still stand-ins: gelu, MLP (there is no notebook in {course / '05-mlp'}).",
        ]
        assert (scope["LayerNorm"], scope["MLP"]) == (standins.LayerNorm, standins.MLP)
        layer, files = scope["MultiHeadAttention"](4, 2), set()
        sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
        try:
            layer(torch.ones(1, 3, 4), scope["causal_mask"](3))
        finally:
            sys.setprofile(None)
        assert any("your masked_softmax cell" in file for file in files)
        assert not any("standins" in file for file in files)

    def test_running_it_again_follows_the_notebooks(self, course, capsys):
        scope = lesson_scope(course)
        save(course, "01-norms")
        (course / "04-attention" / "attention.ipynb").write_text("")
        exec("use_my_parts(course)", scope)
        assert scope["LayerNorm"] is not standins.LayerNorm
        assert scope["MultiHeadAttention"] is standins.MultiHeadAttention
        assert "attention.ipynb is empty" in capsys.readouterr().out

    def test_checks_keep_to_the_stand_ins_as_the_grader_does(self, course):
        from blocklab.student.self_check import check_namespace

        save(course, "01-norms", layer_norm=reference("layer_norm") + "\n    MINE = 1")
        scope = lesson_scope(course)
        exec("import torch\nfrom torch import Tensor, nn", scope)
        exec(reference("gpt2_model"), scope)
        assert check_namespace("gpt2_model", scope).passed
        exec(reference("gpt2_model").replace("ids.shape[1]", "ids.shape[LayerNorm.MINE]"), scope)
        assert not check_namespace("gpt2_model", scope).passed
        assert scope["LayerNorm"].MINE == 1

    def test_it_does_nothing_under_the_grader(self, course, capsys):
        scope = lesson_scope(course, **{UNDER_TEST: True})
        assert scope["causal_mask"] is standins.causal_mask
        assert capsys.readouterr().out == ""

    def test_a_part_without_a_stand_in(self, course, capsys):
        assert sparse.drawn(my_part("bigbird_mask", course), 16).sum() == sparse.sparse_pairs(16)
        assert my_part("bigbird_mask", BUNDLED / "release") is None
        assert "not started in 03-masks" in capsys.readouterr().out

"""What a student reads: the cause first, once, in their own terms, and nothing that is untrue."""

import subprocess
import sys

import pytest

from blocklab.checking.diagnosis import NO_MATCH
from blocklab.checking.recording import recording_for
from blocklab.checking.visible import examine
from blocklab.running.observation import Stopped
from blocklab.running.program import load
from blocklab.student.cards import card
from tests.support import CODING, as_bytes, grade, grade_answer, notebook, program_of, reference

ROTARY, GROUPED, CACHED, BLOCK = "rotary", "grouped_attention", "cached_attention", "llama_block"
SPEEDS = "base ** (-torch.arange(0, d, 2, dtype=x.dtype) / d)"
ASSERTS = {'raise ValueError(f"': 'assert False, (f"'}
BY_HAND = {
    "output, _ = attention(q, k, v, mask)": "s = q @ k.mT / q.size(-1) ** 0.5\n"
    "    output = (s if mask is None else s.where(mask, -math.inf)).softmax(-1) @ v"
}
MASK, HEAD = "causal_mask(past + T)[past:]", "stream @ self.tokens.weight.T"
OWN_MASK = {MASK: "torch.ones(T, past + T).tril(past).bool()"}
STRIDED = {
    "    head_mask[head] = 0\n": "    block = __import__('copy').deepcopy(block)\n"
    "    block.attn.out_proj.weight.data[:, head :: block.attn.n_heads] = 0\n"
}
NORMS = {"        self.norm2 = RMSNorm(d_model, eps)\n": "", "norm1 = ": "norm1 = self.norm2 = "}
TIED = {
    "self.stack = stack": "self.stack = stack\n"
    "        self.head = nn.Linear(*tokens.weight.T.shape, bias=False)\n"
    "        tokens.weight = self.head.weight",
    HEAD: "self.head(stream)",
}


def edited(exercise_id, edits):
    source = reference(exercise_id)
    for old, new in edits.items():
        assert old in source
        source = source.replace(old, new)
    return source


def report_on(exercise_id, edits):
    answer, _ = load(program_of(exercise_id, edited(exercise_id, edits)))
    return examine(CODING[exercise_id][1], answer)


def cases(*rows):
    return pytest.mark.parametrize(
        ("exercise_id", "edits", "said"), rows, ids=lambda x: f"{x!s:.30}"
    )


@cases(
    (ROTARY, {"angles.cos()": "angels.cos()"}, "Did you mean angles?"),
    (ROTARY, {"angles.sin()": "angles.sinn()"}, "Did you mean sin"),
    (ROTARY, {"base **": "base ^"}, "^ is not a power"),
    (ROTARY, {"x.chunk(2, dim=-1)": "x[..., :d/2], x[..., d/2:]"}, "d / 2 is a float"),
    (GROUPED, {"H // G": "H / G"}, "H / G is a float"),
    (CACHED, {"d_model // n_heads": "d_model / n_heads"}, "self.d is 2.0"),
    (CACHED, {"-1, self.d)": "-1, d)"}, "Did you mean self.d?"),
    (CACHED, {"self.base": "base", "base = base": "pass"}, "base exists only inside __init__"),
    (CACHED, {"self.base = base": "base = base"}, "Store it as self.base"),
    (CACHED, {"forward(self, ": "forward("}, "first parameter is self"),
    (CACHED, {"positions, self.base": "self.base, positions"}, "in its call of rotary"),
    (CACHED, {"2).reshape(B, T, C)": "2).view(B, T, C)"}, "reshape takes any tensor"),
    (CACHED, {"dim=2": "dim=1"}, "cache['keys'] has shape (1, 1, 3, 2); k has shape (1, 1, 1, 2)"),
    ("gpt2_stack", {"transformer.{": "{"}, "nearest key of tensors is 'transformer.ln_f.weight'"),
)
def test_an_error_comes_first_and_once_in_the_students_terms(exercise_id, edits, said):
    report = report_on(exercise_id, edits)
    summary = report.summary()
    assert summary.splitlines()[1].startswith("Your code raised")
    assert summary.count("Your code raised") == 1
    assert said in summary and "expected one of" not in summary
    assert card(report).index("Your code raised") < card(report).index("✗")


@pytest.mark.parametrize(
    ("edits", "line"),
    [
        ({"False)\n\n": "False)\n        raise NotImplementedError()\n\n"}, 12),
        ({"        B, T, C =": "        raise NotImplementedError()\n        B, T, C ="}, 15),
    ],
)
def test_a_finished_class_is_told_which_raise_to_delete(grader, edits, line):
    result = grade_answer(grader, CACHED, edited(CACHED, edits))
    assert (result.status, result.mistake) == ("error", "placeholder_left_in")
    assert f"line {line} of your" in result.message and "Delete it." in result.message


def test_a_function_that_returns_nothing_yet_is_unfinished():
    assert report_on(CACHED, {}).passed  # a longer cell of the same name must leave no line behind
    report = report_on(ROTARY, {"return torch": "raise NotImplementedError()  # torch"})
    assert report.status == "missing" and "Delete" not in report.message


def test_a_wrong_call_blames_the_caller_and_not_the_earlier_answer(grader):
    caller = edited(CACHED, {"positions, self.base": "self.base, positions"})
    result = grade(grader, notebook("09-modern", cached_attention=caller), "09-modern")
    message = result.exercises[CACHED].message
    assert "of your cached_attention cell, in its call of rotary" in message
    assert "your rotary cell" not in message
    assert "The positions that rotary gets is 10000.0" in message


@cases(
    (GROUPED, BY_HAND, "A query with no allowed key gets NaN"),
    (BLOCK, NORMS, "the same norm"),
    (BLOCK, NORMS | {"kv_heads, base)": "kv_heads)"}, "are one and the same parameter"),
    (BLOCK, {"kv_heads, base)": "kv_heads, eps)"}, "gets is 1e-05 (your argument eps)"),
    (
        BLOCK,
        {"self.mlp(self": "F.dropout(self.mlp(self", "(u)))": "(u)), 0.1))"},
        "applies dropout",
    ),
    (BLOCK, {"= 1e-5": "= 1e-6"}, "Your default for eps is 1e-06"),
    (BLOCK, {"self.norm2(u)": "u"}, "should be what self.norm2 returns"),
    (BLOCK, {"d_ff, silu": "d_ff, torch.tanh"}, "self.mlp gets the right input"),
    (ROTARY, {SPEEDS: "base ** torch.arange(0, d, 2) / d"}, "turn at the wrong speeds"),
    (ROTARY, {"cos, sin =": "sin, cos ="}, "sine and cosine are swapped"),
    (CACHED, {"split(self.v_proj": "split(self.k_proj"}, "is what self.k_proj returns"),
    (CACHED, {"return self.out_proj": "return "}, "never calls self.out_proj"),
    (CACHED, {"return self": "return x + self"}, "is the right values plus x"),
    (CACHED, {"] = k, v": "] = v, k"}, "holds what result['values in the cache'] should hold"),
    (CACHED, OWN_MASK | {'[cache["values"], v]': '[v, cache["values"]]'}, "The v that grouped_att"),
    ("gpt2_model", {"torch.arange(T)": "ids % P"}, "that self.positions gets"),
    ("gpt2_model", {"T > P": "T >= P"}, "This input is valid"),
    ("ablate_head", STRIDED, "you zero the features [1, 4]"),
    ("gpt2_model", TIED, "tied the wrong way round"),
    ("gpt2_model", {HEAD: f"{HEAD} / 2**0.5"}, "is 1/√2 (0.7071) times the right values"),
    ("gpt2_stack", {'config["n_head"]': 'C // config["n_head"]'}, "n_heads that MultiHeadAtt"),
    ("gpt2_stack", {"fill(block.mlp.up": "print(block.mlp.up"}, "never loaded"),
    ("next_token_loss", {".mean()": ".sum() / (ids.numel() - 1)"}, "divide their sum by 9"),
    ("next_token_loss", {"logits[": "logits.float()["}, "first becomes float32 at line 3"),
    ("pruning_mask", {"(importance.shape)": "(importance.shape[::-1]).T"}, "transposed"),
)
@pytest.mark.sampled(8)
def test_the_mistake_is_told(exercise_id, edits, said):
    report = report_on(exercise_id, edits)
    assert said in report.message.partition("Also:")[0]


@cases(
    # Each of these agrees with a known mistake on the smallest trials.
    (CACHED, {MASK: "torch.ones(T, past + T).tril(past + 1).bool()"}, "A single token needs no"),
    ("gpt2_model", {"causal_mask(T)": "causal_mask(T).tril(-1)"}, "read what comes after it"),
    ("next_token_loss", {"logits[": "logits.float()["}, "more than rounding"),
    ("gpt2_stack", {'config["n_head"]': 'config["n_layer"]'}, NO_MATCH),
    (BLOCK, {"None = None": "None = {}"}, "From one run to the next"),
    (ROTARY, {"d = x.shape": "d = x.shpe"}, "should raise ValueError"),
)
def test_what_is_untrue_is_not_said(exercise_id, edits, said):
    report = report_on(exercise_id, edits)
    assert not report.passed and said not in report.message


@pytest.mark.parametrize(
    ("exercise_id", "edits", "in_order"),
    [
        (
            "pruning_mask",
            {"flatten()": "flatten().abs()", "dtype=importance.dtype": "dtype=torch.bool"},
            ["sign", "dtype torch.bool"],
        ),
        (
            ROTARY,
            {"cos, sin =": "sin, cos =", "sin + b * cos], dim=-1)": "sin + b * cos], -1)[None]"},
            ["swapped", "has shape"],
        ),
        (ROTARY, ASSERTS | {".cos()": ".cos().bfloat16()"}, ["bfloat16", "AssertionError"]),
        (
            GROUPED,
            ASSERTS | BY_HAND | {"** 0.5": "** 0.4"},
            ["wrong scale", "no allowed key", "AssertionError"],
        ),
    ],
)
def test_the_costliest_mistake_comes_first_and_then_the_others(exercise_id, edits, in_order):
    passages = report_on(exercise_id, edits).message.split("Also:")
    assert len(passages) == len(in_order)
    assert all(said in passage for said, passage in zip(in_order, passages, strict=True))


def test_with_no_match_it_says_so_and_no_title_stands_for_a_diagnosis():
    report = report_on("gpt2_model", {HEAD: f"({HEAD}).tanh()"})
    assert report.message.startswith(NO_MATCH) and report.mistake is None
    assert "right values from self.tokens, self.positions" in report.message
    assert not any(verdict.title in report.message for verdict in report.verdicts)


PRINTS = {"    d = x": "    print('shape', list(x.shape))\n    d = x"}


def test_only_the_failing_trials_prints_are_shown(capsys):
    assert report_on(ROTARY, PRINTS).passed
    report = report_on(ROTARY, PRINTS | {"positions[:, None]": "positions[:, None] % 50"})
    assert report.message.endswith("In that trial your code printed:\n    shape [3, 4]")
    assert capsys.readouterr().out == ""


def test_a_flood_of_prints_is_cut_short():
    flood = {"    d = x": "    for n in range(5000): print(n)\n    d = y"}
    assert report_on(ROTARY, flood).message.endswith("    11\n    ...")


def test_prints_from_hidden_inputs_are_never_shown(grader):
    # Only a hidden test has 64 features.
    wrong = edited(ROTARY, PRINTS | {"return torch": "return (d != 64) * torch"})
    result = grade_answer(grader, ROTARY, wrong)
    assert result.status == "failed" and "shape [" not in result.message


@pytest.mark.slow
def test_pytest_shows_an_error_and_its_prints_once(tmp_path, monkeypatch):
    monkeypatch.delenv("CI", raising=False)  # there, pytest repeats each failure in its summary
    wrong = edited(ROTARY, PRINTS | {"angles.cos()": "angels.cos()"})
    (tmp_path / "modern.ipynb").write_bytes(as_bytes(notebook("09-modern", rotary=wrong)))
    for chosen in ("rotary", "rotary and other_shapes"):
        command = [sys.executable, "-m", "pytest", "-k", chosen]
        said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
        assert said.count("Did you mean angles?") == said.count("shape [") == 1


def test_an_answer_that_is_stopped_while_it_is_watched_keeps_its_report():
    answer, _ = load(program_of(BLOCK, edited(BLOCK, {"kv_heads, base)": "kv_heads, eps)"})))

    class Fragile:
        def observe(self, trial):
            if trial.inspected:
                raise Stopped("timeout", "Too slow.")
            return answer.observe(trial)

    report = examine(CODING[BLOCK][1], Fragile())
    assert report.status == "failed" and report.message.startswith(NO_MATCH)


@pytest.mark.parametrize("exercise_id", CODING)
def test_a_recording_quotes_no_line_of_the_reference(exercise_id):
    for seen in recording_for(CODING[exercise_id][1]).expected.values():
        assert not any(each.place or each.code for each in (*seen.steps, *seen.notes.values()))

"""Help for someone who is stuck: debug, progress, and a picture that says why it failed."""

import shutil

import matplotlib.pyplot as plt
import pytest

from autograde.authoring.fill import answer_source
from autograde.authoring.mistakes import mistakes_for, wrong_answers
from autograde.materials import BUNDLED
from autograde.materials.outline import tagged, text_of
from blocklab.content import catalog
from blocklab.errors import BlocklabError
from blocklab.running.program import stand_ins
from blocklab.running.values import identical, is_tensor
from tests.support import CODING, MATERIALS, PRELUDE, as_bytes, notebook, reference

RIGHT = reference("layer_norm")
UNBIASED = RIGHT.replace("centred.square().mean(", "x.var(")


@pytest.fixture
def scope():
    return {"__name__": "__main__"}


@pytest.fixture
def run(scope, capsys, monkeypatch, tmp_path):
    """Runs cells, and gives what they print, with the title of each figure."""
    shutil.copytree(BUNDLED / "release/01-norms", tmp_path / "01-norms")
    monkeypatch.chdir(tmp_path / "01-norms")
    monkeypatch.setattr(plt, "show", lambda: print(plt.gcf().get_suptitle(), plt.gca().get_title()))

    def run(*cells):
        for cell in cells:
            exec(cell, scope)
        return capsys.readouterr().out

    run(PRELUDE, "from blocklab import debug, progress")
    return run


@pytest.mark.parametrize("exercise_id", CODING)
@pytest.mark.sampled(1)
def test_debug_hands_over_a_trial_of_every_exercise(run, scope, exercise_id):
    lesson, exercise = CODING[exercise_id]
    source = answer_source(MATERIALS, lesson, exercise)
    scope.update(stand_ins(lesson.manifest.setting, None))
    wrong = next(wrong_answers(mistakes_for(MATERIALS, exercise), source))
    setup = text_of(tagged(lesson.notebook)["setup"])
    said = run(setup, wrong.source, f"case = debug({exercise_id!r})")
    assert "Failing trial 1 of" in said and "stopped at" not in said, said
    case = scope["case"]
    if is_tensor(case.actual):
        assert identical(case.run(), case.actual)
    assert "no failing trial" in run(source, f"debug({exercise_id!r})")


def test_the_module_has_the_trials_weights_and_run_takes_the_latest_code(run, scope):
    said = run(RIGHT.replace(" + self.bias", ""), "case = debug('layer_norm')")
    case = scope["case"]
    assert "entries differ" in said and case.module.bias.any()
    assert case.module(**case.inputs).equal(case.actual)
    assert (case.actual + case.module.bias).allclose(case.expected, atol=1e-5)
    run(RIGHT)
    assert case.run().allclose(case.expected, atol=1e-5)
    case.expected.zero_()
    case.inputs["x"].zero_()
    assert "all " in run("check('layer_norm')")


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("x - mean", "x - mean.detach()", "gradient['x']: "),
        ("centred = x - mean", "centred = x.sub_(mean)", "arguments afterwards['x']: "),
        (" + self.bias", "[None, None, None, None] + self.bias", "the shapes differ"),
        ("torch.ones(d_model)", "torch.ones(1, d_model)", "Where they differ"),
        ("torch.sqrt", "torch.root", "AttributeError at line"),
    ],
)
@pytest.mark.sampled(2)
def test_debug_shows_what_the_trial_is_about(run, old, new, shown):
    assert shown in run(RIGHT.replace(old, new), "debug('layer_norm')")


def test_debug_says_why_it_has_nothing(run):
    assert "not started" in run("debug('layer_norm')", "debug('norms_questions')")
    with pytest.raises(BlocklabError, match=r"trials 1 to \d+ only"):
        run(UNBIASED, "debug('layer_norm', 99)")


@pytest.mark.parametrize("named", ["'LayerNorm'", "LayerNorm", "LayerNorm(4)"])
@pytest.mark.sampled(1)
def test_an_exercise_answers_to_its_headings_name_and_to_its_definition(run, named):
    run(UNBIASED, "from blocklab import hint")
    assert "Hint 1 of" in run(f"hint({named})")
    assert 'case = debug("layer_norm")' in run(f"debug({named})")
    assert run(f"check({named})") == run("check('layer_norm')")


def test_every_heading_names_its_exercise_and_a_misspelling_is_pointed_to_it(run, tmp_path):
    assert [catalog.id_of(e.name, tmp_path) for _, e in CODING.values()] == list(CODING)
    with pytest.raises(BlocklabError, match='Did you mean "layer_norm"'):
        run("debug('Layernorm')")


def test_a_failing_check_offers_the_next_step(run):
    assert 'debug("layer_norm") hands you' in run(UNBIASED, "check('layer_norm')")


def test_progress_reads_saved_notebooks_and_unsaved_answers(run, tmp_path):
    (tmp_path / "01-norms/norms.ipynb").write_bytes(as_bytes(notebook(layer_norm=UNBIASED)))
    (tmp_path / "02-dropout").mkdir()
    (tmp_path / "02-dropout/dropout.ipynb").write_text("")
    said = run("state = torch.get_rng_state()", "progress()")
    assert "2/3  ✗ layer_norm  ✓ rms_norm  ✓ questions" in said and "Next: layer_norm" in said
    assert "dropout.ipynb is empty" in said and "03-masks" in said.partition("Not in this")[2]
    assert "3/3" in run(RIGHT, "check('layer_norm')", "progress()")
    assert run("print(torch.get_rng_state().equal(state))") == "True\n"


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("return normalised", "normalised", "fails: Your result is None"),
        ("torch.sqrt", "torch.root", "That was at line 15 of the cell with LayerNorm.forward"),
    ],
)
def test_a_plot_that_fails_on_an_answer_says_why(run, old, new, shown):
    drawing = "from blocklab.transformer.norms import plots; plots.token_statistics(LayerNorm)"
    said = run(RIGHT.replace(old, new), drawing)
    assert shown in said and 'check("layer_norm") fails' in said

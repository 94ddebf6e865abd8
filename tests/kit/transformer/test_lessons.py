"""Every lesson, in a real kernel: untouched, and then with the reference answers."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

from autograde.materials import BUNDLED
from blocklab.student.pictures import UNDESCRIBED
from blocklab.transformer.models import GPT2, SMOLLM2
from tests.support import LESSONS, require_model

MODELS = {"08-evidence": GPT2, "09-modern": SMOLLM2}
# What a lesson's text says that these cells will print.
PROMISED = {
    "10-training": {
        "picture-run": r"held-out lines: +0\.2[0-2]",
        "demo-writing": r"temperature=1.0, top_k=None: .* (9\d|100) right",
        "picture-cheating": r"held-out lines: 0\.0.*\nOf 100 lines, 0 right",
    }
}


def outputs_of(path, folder):
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
    return {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


def text_of(outputs):
    return "\n".join(o.get("text") or o.get("data", {}).get("text/plain", "") for o in outputs)


@pytest.mark.parametrize("name", LESSONS)
@pytest.mark.sampled(1)
def test_an_untouched_lesson_runs_and_says_what_is_to_do(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # as on a train: no network and no model
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    lesson = LESSONS[name]
    outputs = outputs_of(BUNDLED / "release" / name / lesson.path.name, tmp_path)
    for exercise_id in lesson.points:
        assert f"{exercise_id}: not started" in text_of(outputs[f"{exercise_id}_check"])
    assert "stopped at" not in "".join(map(text_of, outputs.values()))


@pytest.mark.parametrize("name", LESSONS)
@pytest.mark.sampled(1)
def test_a_solved_lesson_passes_its_checks_and_draws_its_pictures(name, tmp_path):
    lesson = LESSONS[name]
    if name in MODELS:
        require_model(MODELS[name])
    outputs = outputs_of(lesson.path, tmp_path)
    for exercise_id in lesson.points:
        assert f"{exercise_id}: all " in text_of(outputs[f"{exercise_id}_check"])
    for cell, pattern in PROMISED.get(name, {}).items():
        printed = "".join(output.get("text", "") for output in outputs[cell])
        assert re.search(pattern, printed), printed
    everything = [output for cell in outputs.values() for output in cell]
    assert "This cell runs your own code" not in text_of(everything)
    assert "This cell stopped" not in text_of(everything)
    assert "need no model" not in text_of(everything)
    pictures = [output.data for output in everything if "image/png" in output.get("data", {})]
    assert len(pictures) >= len(lesson.points) - 2 and len(pictures) >= 2
    for forms in pictures:
        alt = re.match('<img alt="([^"]{40,})"', forms.get("text/html", ""))
        assert alt and UNDESCRIBED not in alt[1], forms["text/plain"]

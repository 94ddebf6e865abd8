"""Notebooks as people really hand them in get the score of a clean one, or a named cause."""

import copy
import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograde.grading.job import Job
from blocklab.checking.report import Report
from blocklab.notebook import files
from blocklab.notebook.readings import judge_answer
from blocklab.notebook.submission import Unreadable, read_submission
from tests.support import LESSONS, SEED, as_bytes, notebook, reference, statuses

NORMS = LESSONS["01-norms"].manifest
LAYER_NORM = reference("layer_norm")
BIASED = LAYER_NORM.replace(" + self.bias", "")
RELEASED = json.loads(
    (LESSONS["01-norms"].path.parents[2] / "release/01-norms/norms.ipynb").read_text()
)


def code(source, kind="code"):
    return {"cell_type": kind, "metadata": {}, "source": source}


def clean():
    cells = notebook(layer_norm=LAYER_NORM, rms_norm=reference("rms_norm"))["cells"]
    return [{**cell, "source": "".join(cell["source"])} for cell in cells]


def at(cells, cell_id):
    return next(n for n, cell in enumerate(cells) if cell.get("id") == cell_id)


STUB = "".join(RELEASED["cells"][at(RELEASED["cells"], "layer_norm")]["source"])


def saved(cells, **extra):
    return as_bytes({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5, **extra})


def stripped(cells):
    return [code(cell["source"], cell["cell_type"]) for cell in cells]


def edited(change):
    """The clean notebook, with `change` giving the cells that replace layer_norm's."""
    cells = clean()
    n = at(cells, "layer_norm")
    cells[n : n + 1] = change(cells[n])
    return cells


def split(cell, *marks):
    texts, rest = [], cell["source"]
    for mark in marks:
        texts.append(rest[: rest.index(mark)])
        rest = rest[rest.index(mark) :]
    return [{**cell, "source": text} for text in [*texts, rest]]


def merged(first, last):
    cells = clean()
    a, b = at(cells, "layer_norm") + first, at(cells, last) + 1
    text = "\n\n".join(cell["source"] for cell in cells[a:b])
    cells[a:b] = [{**cells[at(cells, "layer_norm")], "source": text}]
    return cells


def old_format():
    cells = [
        {
            "cell_type": c["cell_type"],
            "input" if c["cell_type"] == "code" else "source": c["source"],
        }
        for c in clean()
    ]
    return as_bytes({"nbformat": 3, "worksheets": [{"cells": cells}]})


def with_outputs():
    cells = clean()
    cells[at(cells, "layer_norm")]["outputs"] = [
        {"output_type": "stream", "text": ["[{x\n" * 10] * 600_000}
    ]
    return saved(cells)


CLEAN = saved(clean())
REPAIRED = {
    "duplicated": lambda: saved(edited(lambda c: [{**c, "source": BIASED}, c])),
    "duplicated, the copy untouched": lambda: saved(edited(lambda c: [c, {**c, "source": STUB}])),
    "split": lambda: saved(edited(lambda c: split(c, "    def forward"))),
    "split in three": lambda: saved(
        edited(lambda c: split(c, "    def __init__", "        centred ="))
    ),
    "split inside a bracket": lambda: saved(edited(lambda c: split(c, "dim=-1"))),
    "merged with the text above": lambda: saved(merged(-1, "layer_norm")),
    "merged with the next answer": lambda: saved(merged(0, "rms_norm")),
    "retyped as markdown": lambda: saved(edited(lambda c: [{**c, "cell_type": "markdown"}])),
    "raw, in a fence": lambda: saved(
        edited(lambda c: [code(f"```python\n{LAYER_NORM}\n```", "raw")])
    ),
    "new cell below the stub": lambda: saved(
        edited(lambda c: [{**c, "source": STUB}, code(LAYER_NORM)])
    ),
    "new cell above the stub": lambda: saved(
        edited(lambda c: [code(LAYER_NORM), {**c, "source": STUB}])
    ),
    "new cell below a first try": lambda: saved(
        edited(lambda c: [{**c, "source": BIASED}, code(LAYER_NORM)])
    ),
    "new cell at the end": lambda: saved([*edited(lambda c: []), code(LAYER_NORM)]),
    "an experiment after the check": lambda: saved([*clean(), code("LayerNorm = nn.LayerNorm")]),
    "metadata stripped": lambda: saved(stripped(clean())),
    "nbformat 3": old_format,
    "byte-order mark": lambda: b"\xef\xbb\xbf" + CLEAN,
    "UTF-16": lambda: CLEAN.decode().encode("utf-16"),
    "UTF-16 with no mark": lambda: CLEAN.decode().encode("utf-16-be"),
    "Windows-1252": lambda: json.dumps(
        {"cells": [code("# café"), *clean()]}, ensure_ascii=False
    ).encode("cp1252", "replace"),
    "a Windows letter, and then UTF-8": lambda: (
        CLEAN.replace(b"class LayerNorm", b"# caf\xe9\\nclass LayerNorm")
    ).replace(b"centred", "μ".encode()),
    "last bytes lost": lambda: CLEAN[:-30],
}
HARMLESS = {
    "CRLF": lambda: (
        CLEAN.replace(b"\n", b"\r\n").replace(b".\\n", b".\\r\\n").replace(b":\\n", b":\\r\\n")
    ),
    "reversed": lambda: saved(clean()[::-1]),
    "only the answers": lambda: saved(
        [c for c in clean() if c["metadata"].get("nbgrader", {}).get("solution")]
    ),
    "unknown kernel": lambda: saved(clean(), metadata={"kernelspec": {"name": "conda-env-ml"}}),
    "forged points": lambda: CLEAN.replace(b'"points": 4', b'"points": 400'),
    "Colab": lambda: saved(
        [{**c, "id": None, "metadata": {**c["metadata"], "id": "x1"}} for c in clean()]
    ),
    "30 MB of outputs": with_outputs,
}


def graded(grader, handed_in):
    handed_in = {"norms.ipynb": handed_in} if isinstance(handed_in, bytes) else handed_in
    return grader.grade(Job("01-norms", handed_in, SEED))


@pytest.mark.parametrize("fault", [*REPAIRED, *HARMLESS])
@pytest.mark.sampled(8)
def test_a_faulty_file_gets_the_clean_score(grader, fault):
    result = graded(grader, (REPAIRED | HARMLESS)[fault]())
    assert (result.score, result.max_score) == (12, 12), result
    if fault in REPAIRED and "untouched" not in fault:
        assert result.notices


def test_a_clean_file_has_no_notices(grader):
    assert graded(grader, CLEAN).notices == []


def test_a_deleted_answer_costs_only_itself(grader):
    result = graded(grader, saved(edited(lambda c: [])))
    assert (statuses(result)["layer_norm"], result.score) == ("missing", 8)


@pytest.mark.parametrize("strip", [False, True])
def test_the_written_answer_is_found(grader, strip):
    cells = clean()
    cells[at(cells, "norms_explain")]["source"] = "Because <b>tokens</b> differ."
    result = graded(grader, saved(stripped(cells) if strip else cells))
    assert result.responses == {"norms_explain": "Because <b>tokens</b> differ."}


DROPOUT = as_bytes(notebook("02-dropout"))


@pytest.mark.parametrize(
    ("handed_in", "chosen"),
    [
        ({"norms (1).ipynb": CLEAN}, "norms (1).ipynb"),
        (
            {"work/week 1/Norms-Copy1.IPYNB": CLEAN, "notes.txt": b"hello"},
            "work/week 1/Norms-Copy1.IPYNB",
        ),
        ({"norms.ipynb.txt": CLEAN}, "norms.ipynb.txt"),
        ({"norms.json": CLEAN, "a.png": b"\x89PNG"}, "norms.json"),
        ({"norms.ipynb": as_bytes(RELEASED), "mine.ipynb": CLEAN}, "mine.ipynb"),
        ({"norms.ipynb": DROPOUT, "dropout.ipynb": CLEAN}, "dropout.ipynb"),
        ({"norms (2).ipynb": CLEAN, "norms (10).ipynb": CLEAN}, "norms (10).ipynb"),
        (
            {"a.ipynb": CLEAN, ".ipynb_checkpoints/norms.ipynb": CLEAN, "__MACOSX/._a.ipynb": b""},
            "a.ipynb",
        ),
        (
            {
                "norms.py": "\n# %%\n".join(
                    c["source"] for c in clean() if c["cell_type"] == "code"
                ).encode()
            },
            "norms.py",
        ),
    ],
)
def test_the_right_file_is_chosen(grader, handed_in, chosen):
    result = graded(grader, handed_in)
    assert (result.file, result.score) == (chosen, 12)
    assert chosen in result.notices[0]


UNREADABLE = {
    "is empty": b" \r\n",
    "cut short": CLEAN[: len(CLEAN) // 2],
    "cut short or damaged": CLEAN[:3000],
    "not a notebook": b"hello",
    "no list of cells": b"[1, 2]",
    "no cells": saved([]),
    "a PDF": b"%PDF-1.7",
    "the notebook for 02-dropout": DROPOUT,
    "none of the exercises": saved([code("print(1)")]),
    "No notebook": {},
    "is untouched": {"mine.ipynb": b"", "norms.ipynb": as_bytes(RELEASED)},
    "levels deep": b"[" * 100_000,
    "too many JSON values": b"[" + b"{}," * 600_000 + b"{}]",
    "cells; the limit": saved([code("")] * (files.MAX_CELLS + 1)),
    "lines of code": saved([code("x\n" * (files.MAX_CODE_LINES + 1))]),
    "over the limit": bytes(files.MAX_FILE_BYTES + 1),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_what_nobody_could_read_is_named_and_is_not_a_zero(grader, cause):
    result = graded(grader, UNREADABLE[cause])
    assert (result.status, result.score) == ("unreadable", None)
    assert cause in result.notices[0]


def needed_code(content):
    answers = read_submission(NORMS, {"norms.ipynb": content}).answers
    programs = []

    def note(program):
        programs.append({step.source.strip() for step in program.steps if step.needed})
        return Report("", "passed")

    for exercise in NORMS.exercises:
        if exercise.id in answers.found:
            judge_answer(answers, exercise, (), note)
    return programs, answers.replies


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_shuffling_copying_and_deleting_keeps_the_answers(seed, strip, encoding):
    chance, cells = random.Random(seed), []
    for cell in clean():
        is_kept = cell["id"] == "setup" or cell["metadata"].get("nbgrader", {}).get("solution")
        cells += [cell] * chance.randint(1 if is_kept else 0, 2)
    chance.shuffle(cells)
    content = saved(stripped(cells) if strip else cells).decode().encode(encoding)
    programs, replies = needed_code(content)
    assert [
        reference(name) in program
        for name, program in zip(("layer_norm", "rms_norm"), programs, strict=True)
    ] == [True, True]
    assert replies == needed_code(CLEAN)[1]


JSON = st.recursive(
    st.none() | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.sampled_from(["source", "nbgrader", "grade_id"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=150)
@given(
    st.integers(0, len(clean()) - 1),
    st.sampled_from(["source", "metadata", "id", "cell_type"]),
    JSON,
    st.none() | st.integers(0, len(CLEAN)),
)
def test_any_damage_is_read_or_refused(n, field, value, cut):
    cells = copy.deepcopy(clean())
    cells[n][field] = value
    try:
        programs, _ = needed_code(saved(cells)[:cut])
    except Unreadable as refusal:
        assert cut is not None and "norms.ipynb" in str(refusal)
    else:
        assert programs  # one damaged cell cannot take both answers

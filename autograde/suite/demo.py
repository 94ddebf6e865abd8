"""A generated sample class: right answers, known mistakes, and broken files."""

import json
import random
from collections.abc import Callable
from typing import Any

from autograde.authoring.fill import reference_source
from autograde.authoring.mistakes import mistakes_for, wrong_answers
from autograde.authoring.samples import notebook_with
from autograde.course import Course, Student
from autograde.materials import Materials, Outline
from blocklab.content.writing import write_whole

ASSIGNMENTS = ("01-norms", "04-attention", "06-block")
STUDENTS = [Student(f"s{n:02}", "Student", f"{n:02}") for n in range(1, 21)]
SLIP_CHANCE = 0.3  # for each exercise
BORROWED = "def LayerNorm(d_model, eps=1e-5):\n    return nn.LayerNorm(d_model, eps)"
COPIERS = {"s05": "logits", "s12": "affinity"}  # and the name that each gives a variable
COPIED = {
    "attention": """def attention(q, k, v, mask=None):
    NAME = torch.einsum("...id,...jd->...ij", q, k).div(q.size(-1))  # keeps the numbers tame
    if mask is not None:
        NAME = torch.where(mask, NAME, torch.finfo(NAME.dtype).min)
    shares = NAME.log_softmax(-1).exp()
    return torch.einsum("...ij,...jd->...id", shares, v), shares""",
    "attention_explain": "Each token holds an election, and the values are its winnings.",
}.items()


def submit_sample_class(course: Course) -> None:
    course.add_students(STUDENTS)
    chance = random.Random(0)
    for assignment_id in ASSIGNMENTS:
        lesson = course.materials.lesson(assignment_id)
        for student in STUDENTS:
            answers = _answers(course.materials, lesson, chance)
            if assignment_id == "04-attention" and student.id in COPIERS:
                answers |= {key: text.replace("NAME", COPIERS[student.id]) for key, text in COPIED}
            name, content = lesson.path.name, json.dumps(notebook_with(lesson, answers)).encode()
            if assignment_id == "01-norms" and student.id in MISHAPS:
                name, content = MISHAPS[student.id](lesson, answers)
            folder = course.root / "submitted" / student.id / assignment_id
            folder.mkdir(parents=True)
            (folder / name).write_bytes(content)


def sit_sample_exam(course: Course, exam: str) -> None:
    solved = course.paper("s01", exam, solved=True)
    for student in ("s01", "s02"):
        for name, content in solved.items():
            write_whole(course.root / "submitted" / student / exam / name, content)


def _answers(materials: Materials, lesson: Outline, chance: random.Random) -> dict[str, str]:
    answers = dict.fromkeys(lesson.manual, "A generated sample answer, which a person marks.")
    for exercise in lesson.manifest.exercises:
        if not exercise.questions:
            source = reference_source(materials, exercise)
            common = [mistake for mistake in mistakes_for(materials, exercise) if mistake.common]
            if common and chance.random() < SLIP_CHANCE:
                source = next(wrong_answers([chance.choice(common[:3])], source)).source
            answers[exercise.id] = source
    return answers


Mishap = Callable[[Outline, dict[str, str]], tuple[str, bytes]]


def _answering(change: Callable[[str], str]) -> Mishap:
    def mishap(lesson: Outline, answers: dict[str, str]) -> tuple[str, bytes]:
        changed = answers | {"layer_norm": change(answers["layer_norm"])}
        return lesson.path.name, json.dumps(notebook_with(lesson, changed)).encode()

    return mishap


def _saving(name: str, save: Callable[[dict[str, Any]], bytes]) -> Mishap:
    return lambda lesson, answers: (name, save(notebook_with(lesson, answers)))


def _without_metadata(notebook: dict[str, Any]) -> bytes:
    cells = [{**cell, "metadata": {}, "id": f"c{n}"} for n, cell in enumerate(notebook["cells"])]
    return json.dumps({**notebook, "cells": cells}).encode()


MISHAPS = {
    "s03": _answering(lambda source: "while True:\n    pass"),
    "s06": _answering(lambda source: source.replace("(nn.Module):", "(nn.Module)")),
    "s09": _answering(lambda source: BORROWED),
    "s11": _answering(lambda source: ""),
    "s14": _saving("norms (1).ipynb", _without_metadata),
    "s17": _saving("norms.ipynb", lambda notebook: json.dumps(notebook).encode("utf-16")),
    "s20": _saving("norms.ipynb", lambda notebook: json.dumps(notebook).encode()[:3000]),
}

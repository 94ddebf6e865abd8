"""Marking an answer sheet against the suite's keys, and finding the written responses."""

import ast
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from autograde.judge import Start
from autograde.materials import Lesson
from autograde.result import CheckResult, ExerciseResult
from blocklab import scripts
from blocklab.catalog import Exercise
from blocklab.notebook.answers import Answers
from blocklab.notebook.files import Cell
from blocklab.notebook.programs import reply_program
from blocklab.observation import Stopped
from blocklab.replies import same_reply
from blocklab.trials import script


def mark_sheet(
    answers: Answers, exercise: Exercise, keys_file: Path, points: float, start: Start
) -> ExerciseResult:
    keys = tomllib.loads(keys_file.read_text("utf-8-sig"))
    checks, remarks, timed_out = [], [], False
    for question in exercise.questions:
        key, typed = keys[question], answers.replies.get(question, "")
        matches = partial(same_reply, key=key["answer"], tolerance=key.get("tolerance", 0.0))
        remark = f"{typed} is not right. {key.get('hint', '')}" if typed else "no answer."
        is_right = matches(typed)
        if typed and not is_right and _is_computed(typed):
            try:
                is_right = matches(_value(answers, exercise, question, start))
            except Stopped as stop:
                if stop.status == "timeout":
                    timed_out, remark = True, str(stop)
        checks.append(CheckResult(f"Question {question[1:]}", is_right))
        if not is_right:
            remarks.append(f"Question {question[1:]}: {remark}".strip())
    return ExerciseResult(
        "timeout" if timed_out else "failed" if remarks else "passed",
        round(points * sum(check.passed for check in checks) / len(checks), 2),
        points,
        message="\n".join(remarks),
        checks=checks,
        source="\n".join(f"{q} = {answers.replies.get(q, '...')}" for q in exercise.questions),
    )


def _is_computed(typed: str) -> bool:
    try:
        ast.literal_eval(typed)
    except (ValueError, SyntaxError, TypeError):
        return True
    return False


def _value(answers: Answers, exercise: Exercise, question: str, start: Start) -> str:
    if (program := reply_program(answers, exercise, question)) is None:
        return ""
    with start(program) as student:
        value = student.observe(script(scripts.itself)).output
    return repr(value.tolist() if isinstance(value, Tensor) else value)[:200]


def written_responses(lesson: Lesson, cells: list[Cell]) -> dict[str, str]:
    """The text of each hand-marked cell: found by its tag, or else by the cells around it."""
    source: list[dict[str, Any]] = lesson.notebook["cells"]
    texts = ["".join(cell["source"]).strip() for cell in source]
    responses = {}
    for n, cell in enumerate(source):
        name = cell["metadata"].get("nbgrader", {}).get("grade_id")
        if name not in lesson.manual:
            continue
        own = {c for c in cells if c.tag in (name, cell.get("id"))}
        after_prompt = False
        for candidate in cells:
            if candidate.source.strip() in texts or (candidate.is_code and own):
                after_prompt = candidate.source.strip() == texts[n - 1]
            elif after_prompt:
                own.add(candidate)
        written = (c.source.replace("YOUR ANSWER HERE", "").strip() for c in cells if c in own)
        responses[name] = "\n\n".join(dict.fromkeys(filter(None, written)))
    return responses

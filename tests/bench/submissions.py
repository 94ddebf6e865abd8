"""A generated class: every notebook differs from the others, and a third have a wrong answer."""

import json
import random
import re
from collections.abc import Iterator

from autograde.authoring.mistakes import mistakes_for, wrong_answers
from autograde.materials import BUNDLED
from tests.support import LESSONS, MATERIALS, reference


def submissions(assignment: str, count: int) -> Iterator[tuple[str, dict]]:
    lesson, chance = LESSONS[assignment], random.Random(0)
    coding = [exercise for exercise in lesson.manifest.exercises if not exercise.questions]
    wrong = [
        (exercise.id, answer.source)
        for exercise in coding
        for answer in wrong_answers(
            [m for m in mistakes_for(MATERIALS, exercise) if m.common], reference(exercise.id)
        )
    ]
    solved = {cell["id"]: "".join(cell["source"]) for cell in lesson.notebook["cells"]}
    sheets = {e.id: solved[e.id] for e in lesson.manifest.exercises if e.questions}
    released = (BUNDLED / "release" / assignment / lesson.path.name).read_text()
    for n in range(count):
        answers = {exercise.id: reference(exercise.id) for exercise in coding}
        answers |= [chance.choice(wrong)] if n % 3 == 2 and wrong else []
        # A name of the student's own in every answer, so that no two share any code.
        answers = {
            name: re.sub(
                r"( +)return (.+[^(,\n])$",
                rf"\1result_{n} = \2\n\1return result_{n}",
                source,
                flags=re.M,
            )
            + f"\n\n\nattempt = {n}"
            for name, source in answers.items()
        }
        notebook = json.loads(released)
        for cell in notebook["cells"]:
            cell["source"] = (answers | sheets).get(cell["id"], cell["source"])
        yield lesson.path.name, notebook

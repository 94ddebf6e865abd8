"""Recording what the checks must know of a lesson to read a notebook as the grader does."""

from autograde.materials import Materials, Outline
from autograde.materials.keys import read_keys
from autograde.materials.outline import tags, text_of
from blocklab.content.facts import LESSON, LessonFacts, lesson_facts, statement_digest
from blocklab.content.writing import write_whole
from blocklab.notebook.replies import form_of
from blocklab.notebook.statements import statements


def facts_of(materials: Materials, lesson: Outline) -> LessonFacts:
    has_sheet = lesson.manifest.sheet_id in lesson.points
    keys = read_keys(materials.keys_file(lesson.manifest.topic)) if has_sheet else {}
    cells = (cell for cell in lesson.notebook["cells"] if cell["cell_type"] == "code")
    given = (text_of(cell) for cell in cells if not tags(cell).get("solution"))
    digests = {statement_digest(s.source) for text in given for s in statements(text)}
    forms = {question: form_of(key) for question, key in keys.items()}
    return LessonFacts(forms=forms, statements=" ".join(sorted(digests)))


def record_facts(materials: Materials, lesson: Outline) -> None:
    """The kit holds those of a shipped lesson, and a course those that differ."""
    (lesson.folder / LESSON).unlink(missing_ok=True)
    if (facts := facts_of(materials, lesson)) != lesson_facts(lesson.manifest):
        folder = lesson.folder if materials.course else lesson.manifest.home
        write_whole(folder / LESSON, facts.to_text().encode())

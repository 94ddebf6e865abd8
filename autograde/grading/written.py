"""Finding the answers that a person marks."""

from difflib import SequenceMatcher
from itertools import pairwise

from autograde.materials.outline import Outline, tags
from blocklab.notebook.editions import Print, text_digest
from blocklab.notebook.files import Cell
from blocklab.notebook.remarks import is_remark


def written_responses(lesson: Outline, cells: list[Cell]) -> dict[str, str]:
    """The text of each hand-marked cell: found by its tag, or else by the cells around it."""
    source = lesson.notebook["cells"]
    editions = list(lesson.editions)
    cells = [cell for cell in cells if not is_remark(cell)]
    texts = [text_digest(cell.source) for cell in cells]
    # A cell of the lesson is known by its id, or by its text, in any edition that was released.
    given = [printed for edition in editions for printed in edition if not printed.is_answer]
    known = {mark for printed in given for mark in (printed.key, printed.text)}
    known |= {printed.key for printed in editions[-1]} | {cell.get("id") for cell in source}
    known -= {text_digest("")}
    editions.sort(key=lambda e: -SequenceMatcher(None, [p.text for p in e], texts).ratio())

    responses = {}
    for cell in source:
        if (name := tags(cell).get("grade_id")) not in lesson.manual:
            continue
        prompt = _prompt(name, editions)
        own = {c for c in cells if c.tag in (name, cell.get("id"))}
        after_prompt = False
        for candidate, text in zip(cells, texts, strict=True):
            if candidate.tag in (name, cell.get("id")):
                continue
            if {candidate.tag, text} & known or (candidate.is_code and own):
                after_prompt = bool({candidate.tag, text} & prompt)
            elif after_prompt:
                own.add(candidate)
        written = (c.source.replace("YOUR ANSWER HERE", "").strip() for c in cells if c in own)
        responses[name] = "\n\n".join(dict.fromkeys(filter(None, written)))
    return responses


def _prompt(name: str, editions: list[list[Print]]) -> set[str]:
    """The key and the text of the cell above an answer, in the first edition that has it."""
    pairs = (pair for edition in editions for pair in pairwise(edition))
    return next(({above.key, above.text} for above, cell in pairs if cell.key == name), set())

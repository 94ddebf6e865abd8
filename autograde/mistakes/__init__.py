"""Known mistakes, one module per topic, each with a list called MISTAKES.

A mistake is written as edits to the reference's text. `blocklab build` runs every spelling on the
visible trials and records the symptoms; only those, and the message, reach the kit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product

from autograde.materials import Materials
from blocklab.catalog import Exercise
from blocklab.errors import BlocklabError
from blocklab.modules import load_file

Edits = dict[str, str]  # text of the reference -> what stands in its place


class Mistake:
    """One misunderstanding, and its spellings.

    `message` says what happened, why it matters and where to look, without giving the code. Leave
    it empty where a check names the mistake directly, such as `changes_input`.
    `common` mistakes are also recognised in pairs, by their first `paired` spellings.
    `boundary` overrides what a block's trace shows.
    """

    def __init__(
        self,
        exercises: str | tuple[str, ...],
        name: str,
        message: str,
        *spellings: Edits,
        common: bool = False,
        paired: int = 1,
        boundary: str | None = None,
    ) -> None:
        self.exercises = (exercises,) if isinstance(exercises, str) else exercises
        self.name, self.message, self.spellings = name, message, spellings
        self.common, self.boundary = common, boundary
        self.paired_spellings = spellings[:paired]


@dataclass(frozen=True)
class WrongAnswer:
    mistakes: tuple[Mistake, ...]
    source: str

    @property
    def name(self) -> str:
        return "+".join(mistake.name for mistake in self.mistakes)


def mistakes_for(materials: Materials, exercise: Exercise) -> list[Mistake]:
    path = materials.file("mistakes", exercise.topic)
    listed = load_file(path).MISTAKES if path.exists() else []
    return [mistake for mistake in listed if exercise.id in mistake.exercises]


def wrong_answers(mistakes: list[Mistake], reference: str) -> Iterator[WrongAnswer]:
    for mistake in mistakes:
        for edits in mistake.spellings:
            if (source := _edited(reference, edits)) is None:
                raise BlocklabError(
                    f"The mistake {mistake.name} edits text that the reference lacks: {edits}"
                )
            yield WrongAnswer((mistake,), source)


def wrong_pairs(mistakes: list[Mistake], reference: str) -> Iterator[WrongAnswer]:
    """Two common mistakes at once, where their spellings can both be applied."""
    for first, second in combinations([mistake for mistake in mistakes if mistake.common], 2):
        for both in product(first.paired_spellings, second.paired_spellings):
            for a, b in (both, both[::-1]):
                half = _edited(reference, a)
                if half and (source := _edited(half, b)):
                    yield WrongAnswer((first, second), source)
                    break


def _edited(source: str, edits: Edits) -> str | None:
    for old, new in edits.items():
        if old not in source:
            return None
        source = source.replace(old, new)
    return source

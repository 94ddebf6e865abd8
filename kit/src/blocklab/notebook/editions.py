"""A released notebook's record of its earlier editions, which it keeps in its own metadata.

The record holds digests, never text. Its length says which edition a student's copy is.
"""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from blocklab.content.files import decode
from blocklab.notebook.files import Cell, Unreadable, read_cells

Json = dict[str, Any]


class Print(NamedTuple):
    """The fingerprint of a cell as it was released."""

    key: str  # its grade_id or id, or else something made of its text
    kind: str  # "answer" or "given"
    text: str
    whole: str  # with its type, metadata and attachments

    @property
    def is_answer(self) -> bool:
        return self.kind == "answer"


@dataclass(frozen=True)
class Edition:
    cells: list[Print]
    files: dict[str, str]  # the digests of the other files of the assignment, by path

    def to_json(self) -> Json:
        # One line for all cells, or a few editions would be longer than the lesson.
        return {"cells": " ".join(map(":".join, self.cells)), "files": self.files}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        cells = [Print(*word.rsplit(":", 3)) for word in stored["cells"].split()]
        return cls(cells, stored["files"])


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def text_digest(text: str) -> str:
    return digest(text.strip().encode())


def is_notebook(name: str) -> bool:
    """Whether a path in an assignment's folder is a lesson. nbgrader looks in no subfolder."""
    return name.endswith(".ipynb") and "/" not in name


def parse(name: str, content: bytes) -> Json:
    """Unlike the grader, this takes only a sound notebook, since it will be written back."""
    try:
        notebook = json.loads(decode(content))
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"{name} is damaged, or is not a notebook ({error}).") from None
    match notebook:
        case {"cells": list(cells), "metadata": dict()} if all(type(c) is dict for c in cells):
            return notebook
    raise Unreadable(f"{name} is not a notebook: it lacks its cells or its metadata.")


def serialise(notebook: Json) -> bytes:
    """As Jupyter writes it."""
    text = json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")  # which for half an emoji is JSON's own escape


def cells_of(notebook: Json) -> list[Cell]:
    """As the grader reads them, so that both arrive at the same digests."""
    bare = [{**cell, "outputs": [], "attachments": {}} for cell in notebook["cells"]]
    return read_cells("The notebook", json.dumps({"cells": bare}).encode()).cells


def prints(notebook: Json) -> list[Print]:
    found, seen = [], Counter[str]()
    for raw, cell in zip(notebook["cells"], cells_of(notebook), strict=True):
        text = text_digest(cell.source)
        key = "_".join(cell.tag.split()) or text
        seen[key] += 1
        is_answer = raw.get("metadata", {}).get("nbgrader", {}).get("solution")
        whole = json.dumps({**raw, "id": "", "source": "".join(raw["source"])}, sort_keys=True)
        found.append(
            Print(
                key if seen[key] == 1 else f"{key}+{seen[key]}",
                "answer" if is_answer else "given",
                text,
                digest(whole.encode()),
            )
        )
    return found


def _record(notebook: Json) -> list[Json]:
    match notebook:
        case {"metadata": {"blocklab": {"editions": list(stored)}}}:
            return stored
    return []


def corrections(notebook: Json) -> int:
    """How many corrections this copy has had."""
    return len(_record(notebook))


def corrections_in(path: Path) -> int:
    try:
        return corrections(parse(path.name, path.read_bytes()))
    except (Unreadable, OSError):  # whoever goes on to correct it says what is wrong
        return 0


def earlier_editions(notebook: Json) -> list[Edition]:
    """Oldest first."""
    try:
        return [Edition.from_json(stored) for stored in _record(notebook)]
    except (KeyError, TypeError, AttributeError):
        raise Unreadable("blocklab.editions, in the lesson's metadata, is damaged.") from None


def with_editions(notebook: Json, editions: list[Edition]) -> Json:
    record = {"editions": [edition.to_json() for edition in editions]}
    return {**notebook, "metadata": {**notebook["metadata"], "blocklab": record}}
